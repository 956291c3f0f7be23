//! Turns a compiler's log into an error that says what to do.

use super::entry::{Generator, MISMATCH};
use super::log::{Complaint, UNDECLARED, complaints, summary};
use super::structs::FIELD_MISMATCH;
use super::text::emit;
use super::textures;
use super::unit::Unit;
use super::vendor::CURE;
use crate::schema::{Scalar, Type};
use crate::source::Language;
use crate::source::signature::{Binding, Parameter};
use crate::variant::{Access, Build, Call, Operand, Program};
use crate::{Error, ErrorKind};

/// Compiles a unit, and returns the compiler's error if there is one.
type TryCompile<'a> = &'a dyn Fn(&Unit) -> Option<Error>;

/// What compilers say if an unknown name is the type of a function's first parameter.
const MISREAD_KERNEL: [&str; 2] = ["declared void", "incomplete type \"void\" is not allowed"];

/// How they say that a function has no definition.
const UNDEFINED: [&str; 3] =
    ["undefined reference to", "Unresolved extern function", "undefined hidden symbol"];

const READ_ONLY: [&str; 4] = ["read-only", "modifiable lvalue", "const-qualified", "returns a const value"];

const NOT_WRITABLE: &str =
    "pass it as `&mut`, or make the pointer `const`, or if it is only read, wrap it in `matog::NonConst`";

/// The most missing headers that an error names.
const MAX_HEADERS: usize = 3;

pub(super) fn wrong_argument(
    call: &Call,
    position: usize,
    Parameter { text, place, .. }: &Parameter,
) -> String {
    let given =
        call.operands.get(position).map_or("a shared array".to_owned(), |operand| describe(call, operand));
    format!("argument {} is {given} in Rust but `{text}` in {place}", position + 1)
}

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
    if says(&READ_ONLY) {
        return vec!["an array that a kernel writes must be passed as `&mut`".to_owned()];
    }
    if !says(&UNDECLARED) && !says(&MISREAD_KERNEL) {
        return Vec::new();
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
    if let Some(name) = names.iter().find(|word| word.starts_with(char::is_uppercase)) {
        let may_be_macro = !name.contains(char::is_lowercase);
        if !may_be_macro || !name.contains('_') {
            advice.push(match call {
                Some(call) => format!(
                    "no argument of ({}) is a `{name}`: if that is a derived struct, add `.uses::<{name}>()` to the source",
                    argument_types(call)
                ),
                None => format!("if `{name}` is a struct that only Rust declares, the kernel needs its program"),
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

fn argument_types(call: &Call) -> String {
    call.operands.iter().map(|operand| describe(call, operand)).collect::<Vec<_>>().join(", ")
}

fn describe(call: &Call, operand: &Operand) -> String {
    let reference = |access| if access == Access::Write { "&mut " } else { "&" };
    match operand {
        Operand::Value(schema, _) => schema.ty.to_string(),
        Operand::Null(schema, access) => format!("Option<{}Array<{}>>", reference(*access), schema.ty),
        Operand::Struct(_) => "a struct of arguments".to_owned(),
        Operand::Texture(array, _) => format!("Texture<{}>", call.arrays[*array].schema.ty),
        Operand::Surface(array) => format!("Surface<{}>", call.arrays[*array].schema.ty),
        Operand::Array(array, window) => {
            let array = &call.arrays[*array];
            let rank =
                if array.extents.len() > 1 { format!("{}-D ", array.extents.len()) } else { String::new() };
            format!("{rank}{}Array<{}>", reference(window.access), array.schema.ty)
        }
    }
}

/// Questions about the kernel's signature. Each is a `static_assert` on a line of its own, which the compiler's log
/// shows if the answer is yes.
struct Questions<'a> {
    generator: &'a Generator<'a>,
    declarations: String,
    text: String,
}

impl<'a> Questions<'a> {
    fn new(generator: &'a Generator<'a>) -> Self {
        Self {
            generator,
            declarations: "using matog_any = matog::Anything;\n".to_owned(),
            text: String::new(),
        }
    }

    /// Asks whether it is as `accepts` says that the kernel takes a type at one position.
    fn ask(&mut self, position: usize, ty: &str, accepts: bool, name: &str) {
        let count = self.generator.arguments.len();
        let types = Vec::from_iter((0..count).map(|at| if at == position { ty } else { "matog_any" }));
        emit!(self.text, "static_assert(matog_accepts<{}> != {accepts}, \"<{name}>\");", types.join(", "));
    }

    /// The compiler's log, which is empty if every answer is no.
    fn answers(&self, try_compile: TryCompile) -> String {
        let unit = self.generator.unit_ending(&self.declarations, &self.text).ok();
        unit.and_then(|unit| try_compile(&unit)).map(|log| log.to_string()).unwrap_or_default()
    }
}

/// Finds the argument at fault by asking the compiler about each alone.
fn mismatch(generator: &Generator, try_compile: TryCompile) -> Option<String> {
    let given = &generator.call.operands;
    let count = generator.arguments.len();
    let mut questions = Questions::new(generator);
    questions.ask(count, "", false, "count");
    for (position, argument) in generator.arguments.iter().enumerate() {
        questions.ask(position, &argument.ty, false, &format!("wrong {position}"));
    }
    let log = questions.answers(try_compile);
    if log.contains("<count>") {
        return Some(wrong_count(generator));
    }
    let position = (0..count).find(|position| log.contains(&format!("<wrong {position}>")))?;
    let declared = generator
        .analysis()
        .parameter(position)
        .map_or("another type in the kernel".to_owned(), |parameter| {
            format!("`{}` in {}", parameter.text, parameter.place)
        });
    let Some(operand) = given.get(position) else {
        return Some(format!("shared array {} does not match {declared}", position - given.len() + 1));
    };
    let cure = cure(generator, position, try_compile).map(|cure| format!("; {cure}")).unwrap_or_default();
    Some(format!(
        "argument {} is {} in Rust but {declared}{cure}",
        position + 1,
        describe(generator.call, operand)
    ))
}

fn wrong_count(generator: &Generator) -> String {
    let given = generator.call.operands.len();
    let count = generator.arguments.len();
    let shared = match count - given {
        0 => String::new(),
        arrays => format!(" and {arrays} shared array(s)"),
    };
    let plural = if given == 1 { "" } else { "s" };
    let start = format!("the launch gives {given} argument{plural}{shared}");
    match generator.analysis().parameters() {
        Some(parameters) if parameters.len() == count => format!(
            "it cannot be called with ({}); give a template its arguments in the kernel's name, such as `sum<float>`",
            argument_types(generator.call)
        ),
        Some(parameters) => {
            let place = parameters.first().map(|first| format!(" in {}", first.place)).unwrap_or_default();
            let texts = Vec::from_iter(parameters.iter().map(|parameter| &*parameter.text));
            format!("{start}, but it takes {}{place}: ({})", texts.len(), texts.join(", "))
        }
        None => format!("{start}, which is not the number that it takes"),
    }
}

/// What to do about the argument at a position, which the kernel does not take.
fn cure(generator: &Generator, position: usize, try_compile: TryCompile) -> Option<String> {
    let operand = &generator.call.operands[position];
    if let Some(maker) = generator.analysis().parameter(position).and_then(textures::maker_of) {
        return Some(format!("pass `array.{maker}()`"));
    }
    let scalars = || Scalar::ALL.into_iter().filter(|scalar| !matches!(scalar, Scalar::F16 | Scalar::Bf16));
    let mut questions = Questions::new(generator);
    for scalar in scalars() {
        emit!(
            questions.declarations,
            "using matog_{} = matog::Exactly<{}>;",
            scalar.rust_name(),
            scalar.cuda_name()
        );
        questions.ask(position, &format!("matog_{}", scalar.rust_name()), true, scalar.rust_name());
    }
    if let Operand::Array(array, _) = operand {
        emit!(questions.declarations, "using matog_mut = matog::Pointer<matog::Writable<matog_map{array}>>;");
        questions.ask(position, "matog_mut", true, "mut");
    }
    questions.declarations += &generator.structs.explanations();
    let explainer = &generator.arguments[position].ty;
    emit!(questions.declarations, "template <class T> using matog_explainer = matog::Explainer<T>;");
    questions.ask(position, &format!("matog_explainer<{explainer}>"), true, "explained");
    if let (Some(parameter), Some(schema)) =
        (generator.analysis().parameter(position), generator.call.schema(operand))
        && parameter.binding == Binding::Array
    {
        let rust = generator.structs.spelling(&schema.ty);
        emit!(
            questions.declarations,
            "template <class T> using matog_explained = matog::Explained<matog::Plain<T>, {rust}, false>;"
        );
        emit!(questions.text, "static_assert(sizeof(matog_explained<{}>) > 0);", parameter.type_text);
    }
    let log = questions.answers(try_compile);
    let fits = |name: &str| log.contains(&format!("<{name}>"));
    if let Some(scalar) = scalars().find(|scalar| fits(scalar.rust_name())) {
        let article = if scalar.rust_name().starts_with(['f', 'i']) { "an" } else { "a" };
        return Some(format!("pass {article} {}", Type::Scalar(scalar)));
    }
    if fits("mut") {
        return Some(NOT_WRITABLE.to_owned());
    }
    let explained =
        log.lines().filter(|line| line.contains("error")).find_map(|line| line.split_once(FIELD_MISMATCH));
    if let Some((sentence, _)) = explained.and_then(|(_, rest)| rest.rsplit_once('.')) {
        // NVRTC prints a question mark for a backtick.
        return Some(sentence.replace('?', "`"));
    }
    let is_pointer =
        generator.analysis().parameter(position).is_some_and(|parameter| parameter.ty.is_address());
    match operand {
        Operand::Array(..) if is_pointer => {
            Some("a pointer binds to an array of the same scalars or fields".to_owned())
        }
        Operand::Value(schema, _) if is_pointer && matches!(schema.ty, Type::Array(..)) => {
            Some("C++ cannot pass an array by value, so pass an `Array`, or put it in a struct".to_owned())
        }
        _ => None,
    }
}
