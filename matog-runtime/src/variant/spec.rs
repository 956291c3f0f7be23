//! A kernel as the user described it.

use std::sync::Arc;

use super::settings::KnobValue;
use crate::file::named_entries;
use crate::schema::Type;
use crate::source::words::{Words, word_number};
use crate::source::{Language, Source};
use crate::{Error, Result};

/// What a [`KernelBuilder`](crate::KernelBuilder) gathers. Sizes are expressions.
#[derive(Clone, Debug)]
pub struct KernelSpec {
    pub(crate) source: Source,
    /// The kernel's name.
    pub name: String,
    pub(crate) blocks: Vec<Vec<String>>,
    /// Each parameter's name and values.
    pub parameters: Vec<(String, Vec<i64>)>,
    pub(crate) restrictions: Vec<String>,
    pub(crate) grid: Option<Vec<String>>,
    pub(crate) shared_bytes: Option<String>,
    pub(crate) shared: Vec<(Type, Vec<String>)>,
    /// By argument name. An infinite one means that the argument is not compared.
    pub(crate) tolerances: Vec<(String, f64)>,
    /// Parameter values that come before all others.
    pub(crate) base: Vec<(String, i64)>,
    /// The parameters whose values may be tried on the application's own launches.
    pub(crate) explored: Vec<String>,
    /// The parameters that take their one value from the program's choices.
    pub(crate) choices: Vec<String>,
    /// The kernel whose output is right by definition. It has no reference of its own.
    pub reference: Option<Box<KernelSpec>>,
    /// Which of the definitions of its name a launch takes, once that is known and unless it is the first.
    pub(crate) overload: Option<usize>,
    /// Its identity covers only the text that it reaches. Older captures have kernels whose identity covers the
    /// whole source.
    pub is_known_by_reach: bool,
    /// The parameters whose values are the numbers of words, with those words.
    pub(crate) words: Words,
    /// Its variants differ in nothing but its parameters.
    pub(crate) tunes_only_parameters: bool,
}
named_entries!(
    KernelSpec,
    required: [source, name],
    defaulted: [
        blocks, parameters, restrictions, grid, shared_bytes, shared, tolerances, base, explored, choices, reference,
        overload, is_known_by_reach, words, tunes_only_parameters,
    ],
);

impl KernelSpec {
    /// A kernel of which nothing else is stated yet.
    pub(crate) fn new(source: &Source, name: &str) -> Self {
        Self {
            source: source.clone(),
            name: name.to_owned(),
            blocks: Vec::new(),
            parameters: Vec::new(),
            restrictions: Vec::new(),
            grid: None,
            shared_bytes: None,
            shared: Vec::new(),
            tolerances: Vec::new(),
            base: Vec::new(),
            explored: Vec::new(),
            choices: Vec::new(),
            reference: None,
            overload: None,
            is_known_by_reach: true,
            words: Words::new(),
            tunes_only_parameters: false,
        }
    }

    /// A value of a parameter as people know it, which is its word if it has one.
    pub(crate) fn label(&self, parameter: &str, value: i64) -> KnobValue {
        let mut words = self.words.iter().filter(|(name, _)| name == parameter).flat_map(|(_, words)| words);
        words.find(|word| word_number(word) == value).map_or(value.into(), |word| word.as_str().into())
    }

    /// The kernel in which each of its choices is a parameter with this one value.
    pub(crate) fn with_choices(&self, values: impl IntoIterator<Item = i64>) -> Self {
        let mut spec = self.clone();
        for (choice, value) in self.choices.iter().zip(values) {
            for (_, values) in spec.parameters.iter_mut().filter(|(name, _)| name == choice) {
                *values = vec![value];
            }
        }
        spec
    }

    /// Moves each base value to the front of its parameter's values.
    pub(super) fn put_base_first(&mut self) -> Result<()> {
        for (name, value) in &self.base {
            let parameter =
                self.parameters.iter_mut().find(|(other, values)| other == name && values.contains(value));
            let Some((_, values)) = parameter else {
                return Err(Error::invalid(format_args!(
                    "the base `{name} = {value}` is no value of a parameter"
                )));
            };
            values.sort_by_key(|other| other != value);
        }
        Ok(())
    }

    /// The headers that its source has read from a disk, each with its name.
    pub fn files(&self) -> &[(String, Arc<str>)] {
        &self.source.files
    }

    /// What its source is written in.
    pub fn language(&self) -> Language {
        self.source.language()
    }
}
