//! Rewrites the runtime's errors, which advise the author of a Rust program, in the terms of a T1 file.

use super::argument::Argument;
use super::file::MemoryType;

/// The runtime's name and T1's for each scalar type.
const TYPE_NAMES: [(&str, &str); 11] = [
    ("bool", "bool"),
    ("i8", "int8"),
    ("u8", "uint8"),
    ("i16", "int16"),
    ("u16", "uint16"),
    ("i32", "int32"),
    ("u32", "uint32"),
    ("i64", "int64"),
    ("u64", "uint64"),
    ("f32", "float"),
    ("f64", "double"),
];

/// Rewrites the first line, whose clauses are separated by semicolons. The other lines are the compiler's.
pub(super) fn for_t1(message: &str, arguments: &[Argument]) -> String {
    let (headline, log) = message.split_at(message.find('\n').unwrap_or(message.len()));
    let clauses = headline.split("; ").filter_map(|clause| rewritten(clause, arguments));
    Vec::from_iter(clauses).join("; ") + log
}

/// `None` if the clause does not apply to a T1 file.
fn rewritten(clause: &str, arguments: &[Argument]) -> Option<String> {
    if clause.contains("`.uses::<") {
        return None;
    }
    if let Some(text) = wrong_argument(clause, arguments).or_else(|| suitable_type(clause)) {
        return Some(text);
    }
    if let Some((start, _)) = clause.split_once("it cannot be called with (") {
        return Some(format!("{start}it cannot be called with the file's `Arguments`"));
    }
    let as_macro =
        "add it to `ConfigurationSpace.TuningParameters`, or define it with `-D` in `CompilerOptions`";
    let clause = clause.replace("`.define` it or make it a `.parameter`", as_macro);
    Some(clause.replace("`.include_dir` or `-I`", "`-I` in `CompilerOptions`"))
}

/// Rewrites "argument 3 is f64 in Rust but `float a`". The runtime counts from 1, and is given no `Symbol`.
fn wrong_argument(clause: &str, arguments: &[Argument]) -> Option<String> {
    let (given, declared) = clause.split_once(" in Rust but ")?;
    let (start, numbered) = given.rsplit_once("argument ")?;
    let number: usize = numbered.split(' ').next()?.parse().ok()?;
    let mut passed =
        arguments.iter().enumerate().filter(|(_, argument)| argument.memory != MemoryType::Symbol);
    let (index, argument) = passed.nth(number.checked_sub(1)?)?;
    let memory = if argument.memory == MemoryType::Vector { "Vector" } else { "Scalar" };
    Some(format!(
        "{start}KernelSpecification.Arguments[{index}] is a `{memory}` whose `Type` is `{}`, but the kernel has {declared}",
        argument.type_name
    ))
}

/// Rewrites "pass an f32".
fn suitable_type(clause: &str) -> Option<String> {
    let wanted = clause.strip_prefix("pass an ").or(clause.strip_prefix("pass a "))?;
    let (_, name) = TYPE_NAMES.iter().find(|(in_rust, _)| *in_rust == wanted)?;
    Some(format!("make it a `Scalar` whose `Type` is `{name}`"))
}
