//! The choices of one open region.

use crate::capture::Visit;
use crate::choice::{Assignment, Declared, holds, permits};
use crate::error::ensure;
use crate::plan::{Observed, Section};
use crate::{Error, Result};

pub(crate) struct Scope {
    pub visit: Visit,
    planned: Assignment,
    pub tolerance: Option<f64>,
}

impl Scope {
    pub(super) fn new(name: &str, size: usize, observed: Observed, plan: Option<&Section>) -> Self {
        let region = plan.and_then(|plan| plan.regions.iter().find(|region| region.name == name));
        let planned = match region {
            Some(region) => region.choices.find(|feature| feature.of_array(&[size], &observed)).1.clone(),
            None => Assignment::new(),
        };
        let visit = Visit { name: name.to_owned(), size, observed, ..Visit::default() };
        Self { visit, planned, tolerance: None }
    }

    pub fn find(&self, name: &str) -> Option<&Declared> {
        self.visit.choices.iter().find(|choice| choice.name == name)
    }

    pub fn restrict(&mut self, text: &str) -> Result<()> {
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
    pub fn choose(&mut self, name: &str, values: &[String]) -> Result<usize> {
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
