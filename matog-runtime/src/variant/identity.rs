//! What identifies a kernel, a call and a variant in plans and profile stores.
//!
//! Each function takes its struct apart, so a new field does not compile until it is added here as a
//! [named](Identity::named) input, or is left out on purpose.

use super::call::{ArrayShape, Call};
use super::settings::{Settings, Variant};
use super::spec::KernelSpec;
use super::version_1;
use crate::file::{Digest, Identity};
use crate::source::Source;
use crate::source::analysis::Analysis;

impl KernelSpec {
    /// The identity that format version 1 gave it, which changes with any edit to its source.
    pub fn id_by_text(&self) -> Digest {
        self.identity_by_text().digest()
    }

    fn identity_by_text(&self) -> Identity {
        let Source { name, text, headers, defines, options, uses, .. } = &self.source;
        let mut identity = Identity::default();
        identity.positional(&(name, text, headers, defines, options, uses));
        self.add_description(&mut identity);
        identity.positional(&self.reference.as_deref().map(Self::identity_by_text));
        identity
    }

    /// Its identity in captures and plans. `reference` is that of its reference.
    pub(super) fn id(&self, analysis: &Analysis, reference: Option<Digest>) -> Digest {
        if !self.is_known_by_reach {
            return self.id_by_text();
        }
        let mut identity = Identity::default();
        identity.named("code", &(analysis.digest, &analysis.library_headers));
        identity.named("options", &self.source.options);
        identity.named("uses", &Vec::from_iter(analysis.used_types(&self.source)));
        self.add_description(&mut identity);
        if let Some(reference) = reference {
            identity.named("reference", &reference);
        }
        if let Some(overload) = self.overload {
            identity.named("overload", &overload);
        }
        identity.digest()
    }

    fn add_description(&self, identity: &mut Identity) {
        let Self {
            name,
            blocks,
            parameters,
            restrictions,
            grid,
            shared_bytes,
            shared,
            tolerances,
            base,
            explored,
            choices,
            words,
            tunes_only_parameters,
            source: _,
            reference: _,
            overload: _,
            is_known_by_reach: _,
        } = self;
        identity.positional(&(name, blocks, parameters, restrictions, grid, shared_bytes, shared));
        identity.positional(&(tolerances, base, explored, choices));
        if !words.is_empty() {
            identity.named("words", words);
        }
        if *tunes_only_parameters {
            identity.named("tunes_only_parameters", &true);
        }
    }
}

impl ArrayShape {
    /// What stands for it in a digest.
    pub fn identity(&self) -> Identity {
        let Self { schema, extents, spare, writable } = self;
        let mut identity = Identity::default();
        identity.positional(&(schema, extents, spare, writable));
        identity
    }
}

impl Call {
    /// What stands for it in a digest.
    pub(crate) fn identity(&self) -> Identity {
        let Self { size, arrays, symbols, operands, repeating: _ } = self;
        let arrays = Vec::from_iter(arrays.iter().map(ArrayShape::identity));
        let mut identity = Identity::default();
        identity.positional(&(size, arrays, symbols, operands));
        identity
    }
}

impl Variant {
    /// Its identity in profile stores.
    pub fn id(&self) -> Digest {
        self.identity().digest()
    }

    /// What stands for it in a digest.
    pub fn identity(&self) -> Identity {
        let Self { layouts, settings } = self;
        let Settings { block, parameters, shared, named } = settings;
        let mut original = version_1::GpuKnobs::new(layouts.len());
        let mut later = Vec::new();
        for (name, array, value) in named.iter() {
            if !original.set(name, array, value) {
                later.push((name, array, value));
            }
        }
        let mut identity = Identity::default();
        identity.positional(&(layouts, block, parameters, shared, original));
        for (name, array, value) in later {
            identity.named(name, &(array, value));
        }
        identity
    }
}
