//! Copies arrays between layouts on the device, with a kernel generated for each pair.

mod scheme;
mod tables;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use self::scheme::Scheme;
use super::loader::{Code, Loader};
use crate::backend::{Address, Driver, Parameters};
use crate::codegen::Unit;
use crate::file::Digest;
use crate::layout::{Geometry, Layout, MAX_RANK, Mapping};
use crate::properties::{Grid, Properties};
use crate::schema::Schema;
use crate::{Error, Result};

/// A CPU writes arrays from this size on past its cache, where they would not stay anyway.
const STREAMING_BYTES: usize = 12 << 20;

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub mapping: &'a Mapping,
    pub geometry: &'a Geometry,
    pub address: Address,
    /// The row-major position at which a range starts.
    pub first: usize,
}

/// The units that convert arrays between any two of these layouts, and transfer them in any.
pub fn conversion_units(
    schema: &Arc<Schema>,
    rank: usize,
    layouts: &[Layout],
    device: &Properties,
) -> Result<Vec<Unit>> {
    let mappings: Vec<_> =
        layouts.iter().map(|layout| Mapping::new(schema, rank, layout)).collect::<Result<_>>()?;
    let outside = [Mapping::new(schema, rank, &Layout::aos())?, Mapping::structs(schema, rank)?];
    let mut units = Vec::new();
    let direct = Scheme::direct(device.backend.language());
    for own in &mappings {
        for other in mappings.iter().filter(|other| other.layout != own.layout) {
            units.push(Scheme::new(own, other, device).unit(own, other));
        }
        for other in outside.iter().filter(|other| other.layout != own.layout) {
            units.extend([direct.unit(own, other), direct.unit(other, own)]);
        }
    }
    Ok(units)
}

/// The element type, the rank, the layouts to and from, and the scheme.
type Key = (Digest, usize, [Layout; 2], Scheme);

pub(crate) struct Converter {
    driver: Arc<dyn Driver>,
    loader: Arc<Loader>,
    direct: Scheme,
    known: Mutex<HashMap<Key, Arc<Code>>>,
}

impl Converter {
    pub(super) fn new(driver: Arc<dyn Driver>, loader: Arc<Loader>) -> Self {
        let direct = Scheme::direct(driver.properties().backend.language());
        Self { driver, loader, direct, known: Mutex::default() }
    }

    fn code_of(&self, scheme: Scheme, to: &Mapping, from: &Mapping) -> Arc<Code> {
        let key = (to.schema.id, to.rank(), [to.layout.clone(), from.layout.clone()], scheme);
        self.known.lock().entry(key).or_insert_with(|| Code::new(scheme.unit(to, from))).clone()
    }

    /// The code that copies a whole array, unless a plain copy does.
    pub fn code(&self, to: &Mapping, from: &Mapping) -> Option<Arc<Code>> {
        if to.layout == from.layout {
            return None;
        }
        Some(self.code_of(Scheme::new(to, from, self.driver.properties()), to, from))
    }

    /// The code that copies a range.
    pub fn range_code(&self, to: &Mapping, from: &Mapping) -> Arc<Code> {
        self.code_of(self.direct, to, from)
    }

    /// Queues a copy of a whole array.
    ///
    /// # Safety
    ///
    /// The sides are distinct live buffers of this device, of one schema and these extents.
    pub unsafe fn copy(&self, to: Side, from: Side, extents: &[usize]) -> Result<()> {
        let count = extents.iter().product();
        if count == 0 {
            Ok(())
        } else if to.mapping.layout == from.mapping.layout {
            // SAFETY: the caller's. One layout gives both buffers the same size.
            unsafe { self.driver.copy(to.address, from.address, to.geometry.bytes) }
        } else {
            let scheme = Scheme::new(to.mapping, from.mapping, self.driver.properties());
            // SAFETY: the caller's.
            unsafe { self.run(scheme, to, from, extents, count) }
        }
    }

    /// Queues a copy of `count` elements, which is not zero.
    ///
    /// # Safety
    ///
    /// The sides are distinct live buffers of this device and of one schema and rank, which hold the
    /// range. One that is not row-major has these extents.
    pub unsafe fn copy_range(&self, to: Side, from: Side, extents: &[usize], count: usize) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.run(self.direct, to, from, extents, count) }
    }

    /// # Safety
    ///
    /// As for [`Self::copy_range`] under the direct scheme, and for [`Self::copy`] under the others.
    unsafe fn run(
        &self,
        scheme: Scheme,
        to: Side,
        from: Side,
        extents: &[usize],
        count: usize,
    ) -> Result<()> {
        let code = self.code_of(scheme, to.mapping, from.mapping);
        let (blocks, threads) = scheme.grid(to.mapping, from.mapping, to.geometry, extents, count);
        let blocks =
            i32::try_from(blocks).map_err(|_| Error::invalid("the array is too large to convert"))?;

        // The words of `Job` in `common.h`.
        let mut job = Vec::new();
        for side in [to, from] {
            job.extend([&[side.geometry.capacity], &side.geometry.strides[..], &[side.first]].concat());
        }
        job.extend((0..MAX_RANK).map(|d| extents.get(d).map_or(1, |&extent| extent)));
        job.extend([count, usize::from(to.geometry.bytes >= STREAMING_BYTES)]);

        let mut parameters = Parameters::default();
        parameters.push_address(to.address);
        parameters.push_address(from.address);
        parameters.push_words(job);
        let grid = Grid {
            blocks: [blocks as u32, 1, 1],
            threads: [threads, 1, 1],
            shared_bytes: 0,
            is_reversed: false,
        };
        // SAFETY: with its own grid, each scheme writes each slot of `to` at most once, and touches
        // only slots within the two capacities.
        unsafe { self.loader.load(&code)?.launch(&grid, &parameters) }
    }
}
