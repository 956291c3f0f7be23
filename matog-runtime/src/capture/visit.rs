//! The regions that a run has been through, with their choices, times and outputs.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::contents::kind;
use crate::Result;
use crate::choice::{Assignment, Declared};
use crate::file::{Digest, Format};
use crate::plan::Observed;
use crate::schema::Schema;
use crate::source::tokens::{Kind, tokenize};

/// Names the directory in which each device leaves its [`Visit`]s.
pub const VISITS_VARIABLE: &str = "MATOG_VISITS";

const VISITS: Format = Format::encoded("list of regions", b"MATOGVIS", 1);

/// A result that must not depend on the choices.
#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    /// Its name.
    pub name: String,
    /// Its element type.
    pub schema: Arc<Schema>,
    /// Its elements.
    pub records: Vec<u8>,
    /// The user's own.
    pub tolerance: Option<f64>,
}

/// The first time that a region was open on one [kind](Self::kind) of input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visit {
    /// Empty for the whole program.
    pub name: String,
    /// The size of its input.
    pub size: usize,
    /// The values that were declared when it opened.
    pub observed: Observed,
    /// In the order in which they were made.
    pub choices: Vec<Declared>,
    /// As the user wrote them.
    pub restrictions: Vec<String>,
    /// In the order in which they were declared.
    pub outputs: Vec<Output>,
    /// The time of all visits of its kind, without loading code or reading outputs.
    pub seconds: f64,
}

impl Visit {
    /// Reads the file that a device left.
    pub fn load(path: &Path) -> Result<Vec<Self>> {
        VISITS.load(path)
    }

    pub(crate) fn save(path: &Path, visits: &[&Self]) -> Result<()> {
        VISITS.save(path, &visits)
    }

    /// Its name, and its input to a power of two.
    pub fn kind(&self) -> Digest {
        Digest::of(&(&self.name, kind([self.size], &self.observed)))
    }

    /// The choices that its restrictions name.
    pub fn restricted(&self) -> impl Iterator<Item = &str> {
        let mut names = Vec::new();
        for text in &self.restrictions {
            let tokens = tokenize(text);
            for (index, token) in tokens.iter().enumerate() {
                let is_call = tokens.get(index + 1).is_some_and(|next| next.text == "(");
                if token.kind == Kind::Word && !is_call && !["size", "true", "false"].contains(&token.text) {
                    names.push(token.text);
                }
            }
        }
        names.into_iter()
    }

    /// The values that were chosen.
    pub fn assignment(&self) -> Assignment {
        self.choices
            .iter()
            .map(|choice| (choice.name.clone(), choice.values[choice.chosen].clone()))
            .collect()
    }
}
