//! Turns a compiler's log into an error that says what to do.

use super::entry::{Generator, MISMATCH};
use super::structs::spelling;
use super::text::emit;
use super::unit::Unit;
use crate::schema::{Scalar, Type};
use crate::source::Language;
use crate::source::analysis::Parameter;
use crate::source::tokens::tokenize;
use crate::variant::{Access, Build, Call, Operand, Program};
use crate::{Error, ErrorKind};

/// Compiles a unit, and returns the compiler's error if there is one.
type TryCompile<'a> = &'a dyn Fn(&Unit) -> Option<Error>;

/// Template errors run to thousands of lines, and the first are the cause.
const LOG_LINES: usize = 40;

/// How GCC, Clang and NVRTC say that a name is unknown.
const UNDECLARED: [&str; 5] = [
    "was not declared",
    "does not name a type",
    "undeclared identifier",
    "unknown type name",
    "is undefined",
];

const READ_ONLY: [&str; 4] = ["read-only", "modifiable lvalue", "const-qualified", "returns a const value"];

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
        let mut parameters = program.analysis.parameters.iter().flatten().enumerate();
        return match parameters.find(|(position, _)| log.contains(&format!("{MISMATCH} at {position}."))) {
            Some((position, parameter)) => Error::invalid(wrong_argument(call, position, parameter)),
            None => error.context("does not compile"),
        };
    }
    let Ok(generator) = &Generator::new(program, call, build) else { return error };
    let first = log.lines().find(|line| line.contains("error")).unwrap_or_default();
    if first.contains(MISMATCH)
        && let Some(message) = mismatch(generator, try_compile)
    {
        return Error::invalid(message);
    }
    if let Some(message) = misdeclared_parameter(generator, first) {
        return Error::invalid(message);
    }
    let mut message = "does not compile".to_owned();
    let quoted = first.split(['\'', '"']).skip(1).step_by(2);
    let mut words = quoted.flat_map(str::split_whitespace);
    if UNDECLARED.iter().any(|phrase| first.contains(phrase)) {
        if let Some(name) = words.find(|word| word.starts_with(char::is_uppercase)) {
            message += &format!(
                "; no argument of ({}) is a `{name}`: if that is a derived struct, add `.uses::<{name}>()` to \
                 the source",
                argument_types(generator)
            );
            if !name.contains(char::is_lowercase) {
                message += ", and if it is a macro, `.define` it or make it a `.parameter`";
            }
        }
    } else if first.contains("redefinition") || first.contains("already been defined") {
        if let Some(name) = words.find(|word| generator.declares(word)) {
            message += &format!("; matog declares `{name}` from the Rust struct, so remove it from the file");
        }
    } else if READ_ONLY.iter().any(|phrase| first.contains(phrase)) {
        message += "; an array that a kernel writes must be passed as `&mut`";
    }
    let shown: Vec<_> = log.trim().lines().take(LOG_LINES).map(shortened).collect();
    Error::new(ErrorKind::Compile, format_args!("{message}\n{}", shown.join("\n")))
}

/// A parameter that is declared so that the compiler stops before the signature is checked.
fn misdeclared_parameter(generator: &Generator, complaint: &str) -> Option<String> {
    let parameters = generator.program.analysis.parameters.as_ref()?;
    parameters.iter().zip(&generator.call.operands).enumerate().find_map(
        |(position, (parameter, operand))| {
            let words = Vec::from_iter(tokenize(&parameter.text).into_iter().map(|token| token.text));
            let element = words
                .windows(5)
                .find(|words| words[..4] == ["matog", "::", "Array", "<"])
                .map(|words| words[4]);
            let declared = format!("`{}` in {}", parameter.text, parameter.place);
            let name = &parameter.name;
            let wrong = wrong_argument(generator.call, position, parameter);
            let is_unknown = |element: &str| {
                UNDECLARED.iter().any(|phrase| complaint.contains(phrase))
                    && complaint.split(['\'', '"']).any(|part| part == element)
            };
            match (element, operand, &generator.call.schema(operand).ty) {
                (Some(_), ..) if !words.contains(&"auto") => {
                    Some(format!("{declared} lacks `auto` before `{name}`"))
                }
                (Some(element), ..) => is_unknown(element).then_some(wrong),
                (None, Operand::Array(..), ty @ Type::Struct(_)) if words.contains(&"*") => Some(format!(
                    "{wrong}; declare it as `matog::Array<{}> auto {name}`",
                    spelling(ty).replace("::", "")
                )),
                _ => None,
            }
        },
    )
}

fn shortened(line: &str) -> String {
    line.char_indices().nth(300).map_or(line.to_owned(), |(end, _)| format!("{} ..", &line[..end]))
}

fn argument_types(generator: &Generator) -> String {
    let operands = generator.call.operands.iter().map(|operand| describe(generator.call, operand));
    operands.collect::<Vec<_>>().join(", ")
}

fn describe(call: &Call, operand: &Operand) -> String {
    match operand {
        Operand::Value(schema, _) => schema.ty.to_string(),
        Operand::Array(array, window) => {
            let array = &call.arrays[*array];
            let rank =
                if array.extents.len() > 1 { format!("{}-D ", array.extents.len()) } else { String::new() };
            format!(
                "{rank}{}Array<{}>",
                if window.access == Access::Write { "&mut " } else { "&" },
                array.schema.ty
            )
        }
    }
}

/// Finds the argument at fault by asking the compiler about each alone.
fn mismatch(generator: &Generator, try_compile: TryCompile) -> Option<String> {
    let given = &generator.call.operands;
    let count = generator.arguments.len();
    let parameters = generator.program.analysis.parameters.as_deref().unwrap_or_default();
    let scalars = || Scalar::ALL.into_iter().filter(|scalar| !matches!(scalar, Scalar::F16 | Scalar::Bf16));

    // A question is a `static_assert` on a line of its own, which the log shows if the answer is yes.
    let mut aliases = "using matog_any = matog::Anything;\n".to_owned();
    let mut questions = String::new();
    let mut ask = |position: usize, ty: &str, fits: bool, name: &str| {
        let types: Vec<_> = (0..count).map(|i| if i == position { ty } else { "matog_any" }).collect();
        emit!(questions, "static_assert(matog_accepts<{}> != {fits}, \"<{name}>\");", types.join(", "));
    };
    ask(count, "", false, "count");
    for scalar in scalars() {
        emit!(aliases, "using matog_{} = matog::Exactly<{}>;", scalar.rust_name(), scalar.cuda_name());
    }
    for (position, (_, ty)) in generator.arguments.iter().enumerate() {
        ask(position, ty, false, &format!("wrong {position}"));
    }
    let log = try_compile(&generator.unit_ending(&aliases, &questions))?.to_string();
    if log.contains("<count>") {
        let first = parameters.first().map(|first| format!(" in {}", first.place)).unwrap_or_default();
        let texts: Vec<_> = parameters.iter().map(|parameter| &*parameter.text).collect();
        let shared = match count - given.len() {
            0 => String::new(),
            arrays => format!(" and {arrays} shared array(s)"),
        };
        let plural = if given.len() == 1 { "" } else { "s" };
        let start = format!("the launch gives {} argument{plural}{shared}", given.len());
        return Some(match &generator.program.analysis.parameters {
            Some(_) if texts.len() == count => {
                format!(
                    "it cannot be called with ({}); give a template its arguments in the kernel's name, \
                         such as `sum<float>`",
                    argument_types(generator)
                )
            }
            Some(_) => format!("{start}, but it takes {}{first}: ({})", texts.len(), texts.join(", ")),
            None => format!("{start}, which is not the number that it takes"),
        });
    }

    let position = (0..count).find(|position| log.contains(&format!("<wrong {position}>")))?;
    let declared = parameters.get(position).map_or("another type in the kernel".to_owned(), |parameter| {
        format!("`{}` in {}", parameter.text, parameter.place)
    });
    let Some(operand) = given.get(position) else {
        return Some(format!("shared array {} does not match {declared}", position - given.len() + 1));
    };
    questions.clear();
    let mut ask = |ty: &str, name: &str| {
        let types: Vec<_> = (0..count).map(|i| if i == position { ty } else { "matog_any" }).collect();
        emit!(questions, "static_assert(!matog_accepts<{}>, \"<{name}>\");", types.join(", "));
    };
    for scalar in scalars() {
        ask(&format!("matog_{}", scalar.rust_name()), scalar.rust_name());
    }
    if let Operand::Array(array, _) = operand {
        emit!(aliases, "using matog_mut = matog::View<matog::Borrowed<matog::Writable<matog_map{array}>>>;");
        ask("matog_mut", "mut");
    }
    let log = try_compile(&generator.unit_ending(&aliases, &questions));
    let fits = |name: &str| log.as_ref().is_some_and(|log| log.to_string().contains(&format!("<{name}>")));
    let cure = match (scalars().find(|scalar| fits(scalar.rust_name())), operand) {
        (Some(scalar), _) => {
            format!(
                "; pass {} {}",
                if scalar.rust_name().starts_with(['f', 'i']) { "an" } else { "a" },
                Type::Scalar(scalar)
            )
        }
        _ if fits("mut") => "; pass it as `&mut`, or make the pointer `const`, or if it is only read, wrap it in `matog::NonConst`".to_owned(),
        (_, Operand::Array(..)) if declared.contains('*') => {
            "; only a one-dimensional array of the same scalar binds to a pointer, or to one to its vectors".to_owned()
        }
        _ => String::new(),
    };
    Some(format!(
        "argument {} is {} in Rust but {declared}{cure}",
        position + 1,
        describe(generator.call, operand)
    ))
}
