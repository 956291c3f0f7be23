//! Integer expressions for grids, blocks, shared sizes and restrictions. They are data, so the tuner can
//! evaluate them without the application.
//!
//! People write them in C, or paste them from Kernel Tuner's Python. A form that makes sense in only one of
//! the two has that meaning. One that makes sense in both, with different values, is refused.

mod comparisons;
mod lexer;
mod names;
mod parser;
#[cfg(test)]
mod tests;
mod tree;
mod words;

pub(crate) use self::names::{Names, Variable};
use self::tree::Node;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct Expression {
    pub text: String,
    pub variables: Vec<Variable>,
    root: Node,
}

impl Expression {
    pub fn parse(text: &str, names: &Names) -> Result<Self> {
        let lexed = lexer::lex(text, names)?;
        let in_text = |error: Error| error.context(format_args!("in `{text}`"));
        let (root, variables) = parser::parse(&lexed, names).map_err(in_text)?;
        words::check_number(&root, names).map_err(in_text)?;
        Ok(Self { text: text.to_owned(), variables, root })
    }

    pub fn evaluate(&self, value: &dyn Fn(Variable) -> i128) -> Result<i128> {
        self.root.evaluate(value).ok_or_else(|| {
            Error::invalid(format_args!(
                "`{}` divides by zero, overflows or has a negative exponent",
                self.text
            ))
        })
    }
}
