//! The choices that a program makes above its kernels, and the restrictions on them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::expression::{Expression, Names, Variable};
use crate::{Error, Result};

/// The text of a value for each choice.
pub type Assignment = BTreeMap<String, String>;

/// A choice that has been made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Declared {
    /// Its name.
    pub name: String,
    /// The text of each value.
    pub values: Vec<String>,
    /// An index into those.
    pub chosen: usize,
}

fn number(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| text.parse::<bool>().ok().map(i64::from))
}

impl Declared {
    pub(crate) fn number(&self) -> Option<i64> {
        number(&self.values[self.chosen])
    }

    /// The index of its value, when it is asked for again.
    pub(crate) fn among(&self, values: &[String]) -> Result<usize> {
        ensure!(self.values == values, "it has been made already, among {}", self.values.join(", "));
        Ok(self.chosen)
    }
}

/// Whether a restriction holds, or `None` while a name in it has no value.
pub(crate) fn holds(text: &str, size: usize, assignment: &Assignment) -> Result<Option<bool>> {
    let names = Names::undeclared(text);
    let expression = Expression::parse(text, &names)?;
    let mut values = vec![size as i128; names.parameters.len()];
    for variable in &expression.variables {
        let &Variable::Parameter(index) = variable else {
            return Err(Error::invalid(format_args!("`{text}` may name only choices and `size`")));
        };
        let name = names.parameters[index];
        match assignment.get(name).map(|value| number(value)) {
            Some(Some(value)) => values[index] = value.into(),
            Some(None) => {
                return Err(Error::invalid(format_args!("`{text}` names `{name}`, which is no number")));
            }
            None if name == "size" => {}
            None => return Ok(None),
        }
    }
    let value = |variable| if let Variable::Parameter(index) = variable { values[index] } else { 0 };
    Ok(Some(expression.evaluate(&value).is_ok_and(|value| value != 0)))
}

/// Whether these values break none of a region's restrictions.
pub fn permits(restrictions: &[String], size: usize, assignment: &Assignment) -> Result<bool> {
    for text in restrictions {
        if holds(text, size, assignment)? == Some(false) {
            return Ok(false);
        }
    }
    Ok(true)
}
