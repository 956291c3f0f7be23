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

impl KernelSpec {
    /// The kernel's identity in captures and plans.
    pub(super) fn id(&self) -> Digest {
        self.identity().digest()
    }

    /// An identity that changes with an edit, and not with the value of a choice.
    pub fn version(&self) -> Digest {
        self.with_choices(std::iter::repeat(0)).id()
    }

    fn identity(&self) -> Identity {
        let Self {
            source,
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
            reference,
        } = self;
        let Source { name: file, text, headers, defines, options, uses } = source;
        let mut identity = Identity::default();
        identity.positional(&(file, text, headers, defines, options, uses));
        identity.positional(&(name, blocks, parameters, restrictions, grid, shared_bytes, shared));
        identity.positional(&(tolerances, base, explored, choices));
        identity.positional(&reference.as_deref().map(Self::identity));
        identity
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
        let Self { size, arrays, symbols, operands } = self;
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
