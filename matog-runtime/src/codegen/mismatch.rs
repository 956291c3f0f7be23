//! Says which argument does not suit its parameter, and what would.

use super::entry::Generator;
use super::enums::DeclaredEnum;
use super::structs::FIELD_MISMATCH;
use super::text::emit;
use super::textures;
use super::unit::Unit;
use crate::Error;
use crate::schema::{Scalar, Type};
use crate::source::signature::{Binding, Parameter};
use crate::variant::{Access, Call, Operand};

/// Compiles a unit, and returns the compiler's error if there is one.
pub(super) type TryCompile<'a> = &'a dyn Fn(&Unit) -> Option<Error>;

const NOT_WRITABLE: &str =
    "pass it as `&mut`, or make the pointer `const`, or if it is only read, wrap it in `matog::NonConst`";

pub(super) fn wrong_argument(
    call: &Call,
    position: usize,
    Parameter { text, place, .. }: &Parameter,
) -> String {
    let given =
        call.operands.get(position).map_or("a shared array".to_owned(), |operand| describe(call, operand));
    format!("argument {} is {given} in Rust but `{text}` in {place}", position + 1)
}

pub(super) fn argument_types(call: &Call) -> String {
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
pub(super) fn mismatch(generator: &Generator, try_compile: TryCompile) -> Option<String> {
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

/// The first sentence in a log that says how two types differ.
fn explanation(log: &str) -> Option<String> {
    let mut errors = log.lines().filter(|line| line.contains("error"));
    let (_, rest) = errors.find_map(|line| line.split_once(FIELD_MISMATCH))?;
    let (sentence, _) = rest.rsplit_once('.')?;
    // NVRTC prints a question mark for a backtick.
    Some(sentence.replace('?', "`"))
}

/// How the kernel's own enum differs from the argument at a position, if that is an enum or an array of one.
fn enum_difference(generator: &Generator, position: usize, try_compile: TryCompile) -> Option<String> {
    let schema = generator.call.schema(&generator.call.operands[position])?;
    let Type::Enum(rust) = &schema.ty else { return None };
    let parameter = generator.analysis().parameter(position)?;
    let mut questions = Questions::new(generator);
    DeclaredEnum::new(rust).explain_parameter(&mut questions.declarations, FIELD_MISMATCH);
    emit!(
        questions.text,
        "static_assert(sizeof(matog_enum_explained<matog_parameter<void({})>>) > 0);",
        parameter.type_text
    );
    explanation(&questions.answers(try_compile))
}

/// What to do about the argument at a position, which the kernel does not take.
fn cure(generator: &Generator, position: usize, try_compile: TryCompile) -> Option<String> {
    let operand = &generator.call.operands[position];
    if let Some(maker) = generator.analysis().parameter(position).and_then(textures::maker_of) {
        return Some(format!("pass `array.{maker}()`"));
    }
    if let Some(difference) = enum_difference(generator, position, try_compile) {
        return Some(difference);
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
        let pointee = match generator.program.takes_pointers(position, operand) {
            true => format!("{}::Pointee", generator.arguments[position].ty),
            false => "matog::NaturalPointee".to_owned(),
        };
        emit!(
            questions.declarations,
            "using matog_mut = matog::Pointer<matog::Writable<matog_map{array}>, {pointee}>;"
        );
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
    if let Some(sentence) = explanation(&log) {
        return Some(sentence);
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
