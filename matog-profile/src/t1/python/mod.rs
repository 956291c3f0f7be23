//! The Python expressions that T1 files hold. matog reads them itself, and they can do nothing but arithmetic.

mod arithmetic;
mod evaluate;
mod lexer;
mod parser;
#[cfg(test)]
mod tests;
mod translate;
mod tree;
mod value;

pub(super) use self::evaluate::{Budget, Scope};
pub(super) use self::parser::parse;
pub(super) use self::translate::Translator;
pub(super) use self::tree::Node;
pub(super) use self::value::Value;
