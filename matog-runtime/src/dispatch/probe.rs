//! Finds the leaves that a kernel touches, by compiling it with a symbol in place of each column.

use super::cache::VariantCache;
use crate::codegen::{Streams, generate, probe_symbol};
use crate::layout::Layout;
use crate::schema::Schema;
use crate::source::tokens::tokenize;
use crate::variant::{Call, MemorySpace, Settings};
use crate::{ErrorKind, Result};

impl VariantCache {
    /// The leaves of each array that the optimised code reads or writes.
    pub fn touched(&self, call: &Call, settings: &Settings) -> Result<Vec<Vec<usize>>> {
        let device = self.context.properties();
        let mappings = call.mappings(&self.runnable(call, vec![Layout::soa(); call.arrays.len()]))?;
        let shape = self.program.shape(call, settings, device)?;
        let mut build = self.program.build(call, &Vec::from_iter(&mappings), settings, &shape, device)?;
        for access in &mut build.arrays {
            access.space = MemorySpace::Probe;
        }
        let unit = generate(&self.program, call, &build)?;
        let assembly = match self.context.driver.compiler()?.assembly(&unit) {
            Ok(assembly) => assembly,
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                return Ok(call
                    .arrays
                    .iter()
                    .map(|array| named_leaves(&array.schema, unit.user_text()))
                    .collect());
            }
            Err(error) => return Err(error),
        };
        let code = instructions(&assembly);
        let mut touched = Vec::new();
        for (index, (mapping, array)) in mappings.iter().zip(&call.arrays).enumerate() {
            let streams = Streams::new(mapping, array.writable);
            let symbol = |leaf: usize| probe_symbol(index, streams.of_group[mapping.places[leaf].group]);
            touched.push((0..mapping.places.len()).filter(|&leaf| code.contains(&symbol(leaf))).collect());
        }
        Ok(touched)
    }
}

/// The assembly without its directives, labels and comments, which name a symbol without using it.
fn instructions(assembly: &str) -> String {
    let is_instruction = |line: &&str| !line.starts_with(['.', '/', '#']) && !line.ends_with(':');
    assembly.lines().map(str::trim).filter(is_instruction).collect()
}

/// The leaves whose fields a text names, which is a guess at those that it touches.
fn named_leaves(schema: &Schema, text: &str) -> Vec<usize> {
    let words = tokenize(text);
    let is_named = |field: &str| {
        words.iter().any(|word| word.text == field || word.text.ends_with(&format!("_{field}")))
    };
    let fields = schema.fields().into_iter().filter(|(field, _)| is_named(field));
    fields.flat_map(|(_, leaves)| leaves).collect()
}
