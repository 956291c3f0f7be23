//! The choices of one open region.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Visit;
use crate::device::Context;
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
    pub(super) fn number(&self) -> Option<i64> {
        number(&self.values[self.chosen])
    }

    /// The index of its value, when it is asked for again.
    pub(super) fn among(&self, values: &[String]) -> Result<usize> {
        ensure!(self.values == values, "it has been made already, among {}", self.values.join(", "));
        Ok(self.chosen)
    }
}

/// Whether a restriction holds, or `None` while a name in it has no value.
fn holds(text: &str, size: usize, assignment: &Assignment) -> Result<Option<bool>> {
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
    restrictions.iter().try_fold(true, |all, text| Ok(all && holds(text, size, assignment)? != Some(false)))
}

pub(crate) struct Scope {
    pub(super) visit: Visit,
    planned: Assignment,
    pub(super) tolerance: Option<f64>,
}

impl Scope {
    pub(super) fn open(context: &Context, name: &str, size: usize) -> Self {
        let observed = context.tuner.lock().observed.clone();
        let plan = context.plan.iter().flat_map(|plan| &plan.regions).find(|region| region.name == name);
        let planned =
            plan.map(|plan| plan.choices.find(|feature| feature.of_array(&[size], &observed)).1.clone());
        let mut visit = Visit { name: name.to_owned(), size, observed, ..Visit::default() };
        context.journal.iter().for_each(|journal| visit.seconds = -journal.now(context));
        Self { visit, planned: planned.unwrap_or_default(), tolerance: None }
    }

    pub(super) fn find(&self, name: &str) -> Option<&Declared> {
        self.visit.choices.iter().find(|choice| choice.name == name)
    }

    pub(super) fn restrict(&mut self, text: &str) -> Result<()> {
        let Visit { name, size, choices, restrictions, .. } = &mut self.visit;
        ensure!(choices.is_empty(), "region `{name}`: restrict it before its first choice");
        let is_broken = holds(text, *size, &Assignment::new())? == Some(false);
        ensure!(!is_broken, "region `{name}`: the restriction `{text}` does not hold");
        // The plan's values were measured together, so none is taken if they are not permitted together.
        if holds(text, *size, &self.planned).ok().flatten() == Some(false) {
            self.planned.clear();
        }
        restrictions.push(text.to_owned());
        Ok(())
    }

    /// The index of a value.
    pub(super) fn choose(&mut self, name: &str, values: &[String]) -> Result<usize> {
        if let Some(made) = self.find(name) {
            return made.among(values);
        }
        let planned = values.iter().position(|value| Some(value) == self.planned.get(name));
        let mut assignment = self.visit.assignment();
        for chosen in planned.into_iter().chain(0..values.len()) {
            assignment.insert(name.to_owned(), values[chosen].clone());
            if permits(&self.visit.restrictions, self.visit.size, &assignment)? {
                self.visit.choices.push(Declared { name: name.to_owned(), values: values.to_vec(), chosen });
                return Ok(chosen);
            }
        }
        Err(Error::invalid(format_args!("no value meets `{}`", self.visit.restrictions.join("` and `"))))
    }
}
