//! An array's elements in one layout.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::convert::Side;
use super::memory::{Buffer, Memory};
use crate::backend::{Address, TextureView};
use crate::layout::{Geometry, Mapping};
use crate::{Error, Result};

pub(crate) struct ArrayBuffer {
    pub mapping: Arc<Mapping>,
    pub geometry: Geometry,
    buffer: Buffer,
    revision: AtomicU64,
}

fn next_revision() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl ArrayBuffer {
    /// One with arbitrary contents.
    pub fn new(memory: &Arc<Memory>, mapping: Arc<Mapping>, extents: &[usize]) -> Result<Self> {
        let geometry = mapping.geometry(extents)?;
        let buffer = memory.allocate(geometry.bytes)?;
        Ok(Self { mapping, geometry, buffer, revision: next_revision().into() })
    }

    /// A number that changes with its contents, if it is the value of a variable. It is never 0.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }

    pub fn mark_changed(&self) {
        self.revision.store(next_revision(), Ordering::Relaxed);
    }

    pub fn address(&self) -> Address {
        self.buffer.address()
    }

    /// The handle of a texture object over its elements.
    pub fn texture(&self, view: &TextureView) -> Result<u64> {
        self.buffer.allocation().ok_or_else(|| Error::invalid("it is empty"))?.texture(view)
    }

    /// It as one end of a copy that starts at this row-major position.
    pub fn side(&self, first: usize) -> Side<'_> {
        Side { mapping: &self.mapping, geometry: &self.geometry, address: self.address(), first }
    }
}
