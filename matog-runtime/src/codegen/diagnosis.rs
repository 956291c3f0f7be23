//! Turns a compiler's log into an error that says what to do.

use super::entry::{Generator, MISMATCH};
use super::log::{Complaint, UNDECLARED, complaints, summary};
use super::mismatch::{TryCompile, argument_types, mismatch, wrong_argument};
use super::vendor::CURE;
use crate::source::Language;
use crate::source::signature::{Binding, Parameter};
use crate::variant::{Build, Call, Program};
use crate::{Error, ErrorKind};

/// What compilers say if an unknown name is the type of a function's first parameter.
const MISREAD_KERNEL: [&str; 2] = ["declared void", "incomplete type \"void\" is not allowed"];

/// How they say that a function has no definition.
const UNDEFINED: [&str; 3] =
    ["undefined reference to", "Unresolved extern function", "undefined hidden symbol"];

const READ_ONLY: [&str; 4] = ["read-only", "modifiable lvalue", "const-qualified", "returns a const value"];

const BINDS_REFERENCE: [&str; 4] =
    ["non-const lvalue reference", "reference to non-const", "non-const reference", "(not const-qualified)"];

const NO_REFERENCE: &str = "a reference cannot refer to an element of a `matog::Array`; for one, write `auto q = p + i` and `q->field`";

/// The most missing headers that an error names.
const MAX_HEADERS: usize = 3;

/// Explains why a kernel's unit did not compile.
pub(crate) fn explain(
    program: &Program,
    call: &Call,
    build: &Build,
    try_compile: TryCompile,
    error: Error,
) -> Error {
    if error.kind() != ErrorKind::Compile {
        return error;
    }
    let log = error.to_string();
    if program.spec.language() == Language::OpenCl {
        let mut parameters = program.analysis.parameters().unwrap_or_default().iter().enumerate();
        return match parameters.find(|(position, _)| log.contains(&format!("{MISMATCH} at {position}."))) {
            Some((position, parameter)) => Error::invalid(wrong_argument(call, position, parameter)),
            None => error.context("does not compile"),
        };
    }
    let Ok(generator) = &Generator::for_launch(program, call, build) else { return error };
    let complaints = complaints(&log, &program.spec.source);
    let first = complaints.first().map_or("", |complaint| &complaint.message);
    if first.contains(MISMATCH)
        && let Some(message) = mismatch(generator, try_compile)
    {
        return Error::invalid(message);
    }
    if !log.contains(CURE)
        && let Some(message) = misdeclared_parameter(generator, first)
    {
        return Error::invalid(message);
    }
    explain_log(program, Some(call), &log)
}

/// A few lines of a compiler's log, after any advice that follows from the first.
pub(super) fn explain_log(program: &Program, call: Option<&Call>, log: &str) -> Error {
    tracing::debug!(kernel = program.spec.name, "the compiler's whole log:\n{log}");
    let source = &program.spec.source;
    let complaints = complaints(log, source);
    let mut message = "does not compile".to_owned();
    for advice in complaints.first().map(|first| advice(program, call, first, log)).unwrap_or_default() {
        message += &format!("; {advice}");
    }
    Error::new(ErrorKind::Compile, format_args!("{message}\n{}", summary(&complaints, log, source)))
}

fn advice(program: &Program, call: Option<&Call>, complaint: &Complaint, log: &str) -> Vec<String> {
    if let Some(cure) = log.lines().find_map(|line| line.strip_prefix(CURE)) {
        return vec![cure.to_owned()];
    }
    let omissions = &program.analysis.omissions;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.message.contains(phrase));
    let quoted = complaint.message.split(['\'', '"', '`']).skip(1).step_by(2);
    let mut names =
        Vec::from_iter(quoted.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_')));
    if says(&MISREAD_KERNEL) {
        let parameters = program.analysis.parameters().unwrap_or_default().iter();
        names = parameters.flat_map(|parameter| &parameter.ty.words).map(String::as_str).collect();
        names.retain(|name| !program.analysis.records.declares(name));
    }
    if let Some(place) = &omissions.launch {
        return vec![format!("{place} launches a kernel from the device, which matog cannot do")];
    }
    if let Some(code) = omissions.host_code.iter().find(|code| names.contains(&&*code.name)) {
        return vec![format!("`{}` was left out as host code, since {}", code.name, code.reason)];
    }
    if says(&UNDEFINED) {
        return vec!["a function is only declared, so include the file that defines it".to_owned()];
    }
    let mut parameters = program.analysis.parameters().unwrap_or_default().iter();
    if says(&BINDS_REFERENCE) && parameters.any(|parameter| parameter.binding != Binding::Declared) {
        return vec![NO_REFERENCE.to_owned()];
    }
    if says(&READ_ONLY) {
        return vec!["an array that a kernel writes must be passed as `&mut`".to_owned()];
    }
    let mut advice = Vec::new();
    if !omissions.headers.is_empty() {
        let shown =
            omissions.headers.iter().take(MAX_HEADERS).map(|(name, place)| format!("`{name}` ({place})"));
        let more = if omissions.headers.len() > MAX_HEADERS { " and more" } else { "" };
        advice.push(format!(
            "{}{more} could not be found; if the kernel needs one, add its directory with `.include_dir` or `-I`",
            Vec::from_iter(shown).join(", ")
        ));
    }
    if !says(&UNDECLARED) && !says(&MISREAD_KERNEL) {
        return advice;
    }
    if let Some(name) = names.iter().find(|word| word.starts_with(char::is_uppercase)) {
        let may_be_macro = !name.contains(char::is_lowercase);
        if !may_be_macro || !name.contains('_') {
            advice.push(match call {
                Some(call) => format!(
                    "no argument of ({}) is a `{name}`: if that is a derived struct, add `.uses::<{name}>()` to the source",
                    argument_types(call)
                ),
                None => format!("if `{name}` is a struct that only Rust declares, only a launch from the program can compile the kernel"),
            });
        }
        if may_be_macro {
            advice.push(format!("if `{name}` is a macro, `.define` it or make it a `.parameter`"));
        }
    }
    advice
}

/// A parameter that is declared so that the compiler stops before the signature is checked.
fn misdeclared_parameter(generator: &Generator, complaint: &str) -> Option<String> {
    let is_unknown = |name: &String| {
        UNDECLARED.iter().any(|phrase| complaint.contains(phrase))
            && complaint.split(['\'', '"']).any(|part| part == name)
    };
    let lacks_headers = !generator.analysis().omissions.headers.is_empty();
    for (position, parameter) in generator.analysis().parameters()?.iter().enumerate() {
        let Parameter { name, text, place, .. } = parameter;
        if text.contains("matog::Array<") && parameter.binding == Binding::Declared {
            return Some(format!("`{text}` in {place} lacks `auto` before `{name}`"));
        }
        let is_given = position < generator.call.operands.len();
        if is_given
            && !lacks_headers
            && parameter.binding == Binding::Array
            && parameter.ty.words.iter().any(is_unknown)
        {
            return Some(wrong_argument(generator.call, position, parameter));
        }
    }
    None
}
