//! Copies arrays between layouts on the device, with a kernel generated for each pair.

mod listed;
mod scheme;
mod side;
mod tables;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use self::scheme::Scheme;
pub(crate) use self::side::Side;
use super::loader::{Code, Loader};
use super::queues::Commands;
use crate::backend::{Address, Allocation, Driver, Parameters};
use crate::codegen::Unit;
use crate::file::Digest;
use crate::layout::{FieldOrigin, Layout, MAX_RANK, Mapping};
use crate::properties::{Grid, Properties};
use crate::schema::{Scalar, Schema};
use crate::{Error, Result};

/// A CPU writes arrays from this size on past its cache, where they would not stay anyway.
const STREAMING_BYTES: usize = 12 << 20;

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
    // This one transfers single fields.
    if let Some(listed) = Scheme::listed(device).filter(|_| schema.leaves.len() > 1) {
        units.push(listed.unit(&outside[0], &outside[0]));
    }
    for own in &mappings {
        let direct = Scheme::direct(own, device);
        for other in mappings.iter().filter(|other| other.layout != own.layout) {
            units.push(Scheme::new(own, other, device).unit(own, other));
        }
        for other in outside.iter().filter(|other| other.layout != own.layout) {
            units.extend([direct.unit(own, other), direct.unit(other, own)]);
        }
    }
    Ok(units)
}

/// The element type, the rank, the layouts to and from, the scheme, and the field if only one is copied.
type Key = (Digest, usize, [Layout; 2], Scheme, Option<FieldOrigin>);

fn key(scheme: Scheme, to: &Mapping, from: &Mapping) -> Key {
    (to.schema.id, to.rank(), [to.layout.clone(), from.layout.clone()], scheme, to.origin.or(from.origin))
}

pub(crate) struct Converter {
    driver: Arc<dyn Driver>,
    loader: Arc<Loader>,
    /// Ranges are copied by the one kernel that serves all layouts, since each is needed only a few times.
    saves_compiles: bool,
    known: Mutex<HashMap<Key, Arc<Code>>>,
    /// That kernel, and its list of leaves for each pair of mappings.
    listed: OnceLock<Arc<Code>>,
    lists: Mutex<HashMap<Key, Box<dyn Allocation>>>,
}

impl Converter {
    pub(super) fn new(driver: Arc<dyn Driver>, loader: Arc<Loader>, saves_compiles: bool) -> Self {
        Self {
            driver,
            loader,
            saves_compiles,
            known: Mutex::default(),
            listed: OnceLock::new(),
            lists: Mutex::default(),
        }
    }

    /// A field takes the one kernel too, so that a plan can hold the code for any.
    fn range_scheme(&self, to: &Mapping, from: &Mapping) -> Scheme {
        let device = self.driver.properties();
        let is_listed = self.saves_compiles || to.origin.or(from.origin).is_some();
        Scheme::listed(device).filter(|_| is_listed).unwrap_or_else(|| Scheme::direct(to, device))
    }

    fn code_of(&self, scheme: Scheme, to: &Mapping, from: &Mapping) -> Arc<Code> {
        let new = || Code::new(scheme.unit(to, from));
        match scheme {
            Scheme::Listed { .. } => self.listed.get_or_init(new).clone(),
            _ => self.known.lock().entry(key(scheme, to, from)).or_insert_with(new).clone(),
        }
    }

    /// Where the device has the list of leaves for a pair of mappings.
    fn list(&self, scheme: Scheme, to: &Mapping, from: &Mapping) -> Result<Address> {
        Ok(match self.lists.lock().entry(key(scheme, to, from)) {
            Entry::Occupied(known) => known.get().address(),
            Entry::Vacant(new) => {
                let bytes = listed::leaves(to, from);
                let allocation = self.driver.allocate(bytes.len())?;
                // SAFETY: the allocation has room for the bytes.
                unsafe { self.driver.stream().upload(allocation.address(), &bytes) }?;
                new.insert(allocation).address()
            }
        })
    }

    /// The code that copies a whole array, unless a plain copy does.
    pub fn code(&self, to: &Mapping, from: &Mapping) -> Option<Arc<Code>> {
        if to.layout == from.layout {
            return None;
        }
        Some(self.code_of(Scheme::new(to, from, self.driver.properties()), to, from))
    }

    /// Gets all that a copy of a range needs, so that queueing one neither compiles nor allocates.
    pub fn prepare_range(&self, to: &Mapping, from: &Mapping) -> Result<()> {
        let scheme = self.range_scheme(to, from);
        self.loader.load(&self.code_of(scheme, to, from))?;
        if let Scheme::Listed { .. } = scheme {
            self.list(scheme, to, from)?;
        }
        Ok(())
    }

    /// Queues a copy of a whole array.
    ///
    /// # Safety
    ///
    /// The sides are distinct live buffers of this device, of one schema and these extents.
    pub unsafe fn copy(
        &self,
        commands: &mut Commands,
        to: Side,
        from: Side,
        extents: &[usize],
    ) -> Result<()> {
        let count = extents.iter().product();
        if count == 0 {
            Ok(())
        } else if to.mapping.layout == from.mapping.layout {
            // SAFETY: the caller's. One layout gives both buffers the same size.
            unsafe { commands.copy(to.address, from.address, to.geometry.bytes) }
        } else {
            let scheme = Scheme::new(to.mapping, from.mapping, self.driver.properties());
            // SAFETY: the caller's.
            unsafe { self.run(commands, scheme, to, from, extents, count) }
        }
    }

    /// Queues a copy of `count` elements, which is not zero.
    ///
    /// # Safety
    ///
    /// The sides are distinct live buffers of this device and of one schema and rank, which hold the
    /// range. One that is not row-major has these extents.
    pub unsafe fn copy_range(
        &self,
        commands: &mut Commands,
        to: Side,
        from: Side,
        extents: &[usize],
        count: usize,
    ) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.run(commands, self.range_scheme(to.mapping, from.mapping), to, from, extents, count) }
    }

    /// Whether two whole arrays are surely equal, but for floats that are within a relative tolerance.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy`].
    pub unsafe fn are_close(
        &self,
        commands: &mut Commands,
        one: Side,
        other: Side,
        extents: &[usize],
        tolerance: &dyn Fn(Scalar) -> f64,
    ) -> Result<bool> {
        let count = extents.iter().product();
        let Some(scheme) = Scheme::listed(self.driver.properties()).filter(|_| count > 0) else {
            return Ok(count == 0);
        };
        let mut differs = [0; 4];
        let flag = self.driver.allocate(differs.len())?;
        let more = [self.list(scheme, one.mapping, other.mapping)?, flag.address()];
        let job = listed::job(one, other, extents, count, Some(tolerance));
        // SAFETY: the flag has these bytes, and the caller vouches for the arrays, which are only read.
        unsafe {
            commands.zero(flag.address(), differs.len())?;
            self.launch(commands, scheme, [one, other], parameters(one, other, &more, job), extents, count)?;
            commands.stream()?.download(differs.as_mut_ptr(), flag.address(), differs.len())?;
        }
        Ok(differs == [0; 4])
    }

    /// # Safety
    ///
    /// As for [`Self::copy_range`] under a scheme for ranges, and for [`Self::copy`] under the others.
    unsafe fn run(
        &self,
        commands: &mut Commands,
        scheme: Scheme,
        to: Side,
        from: Side,
        extents: &[usize],
        count: usize,
    ) -> Result<()> {
        if let Scheme::Listed { .. } = scheme {
            // A copy sets no flag.
            let more = [self.list(scheme, to.mapping, from.mapping)?, 0];
            let job = listed::job(to, from, extents, count, None);
            // SAFETY: the caller's.
            return unsafe {
                self.launch(commands, scheme, [to, from], parameters(to, from, &more, job), extents, count)
            };
        }
        // The words of `Job` in `common.h`.
        let mut job = Vec::new();
        for side in [to, from] {
            job.extend([&[side.geometry.capacity], &side.geometry.strides[..], &[side.first]].concat());
        }
        job.extend((0..MAX_RANK).map(|d| extents.get(d).map_or(1, |&extent| extent)));
        job.extend([count, usize::from(to.geometry.bytes >= STREAMING_BYTES)]);
        // SAFETY: the caller's.
        unsafe { self.launch(commands, scheme, [to, from], parameters(to, from, &[], job), extents, count) }
    }

    /// # Safety
    ///
    /// As for [`Self::run`]. The parameters are those of the scheme's kernel.
    unsafe fn launch(
        &self,
        commands: &mut Commands,
        scheme: Scheme,
        [to, from]: [Side; 2],
        parameters: Parameters,
        extents: &[usize],
        count: usize,
    ) -> Result<()> {
        let code = self.code_of(scheme, to.mapping, from.mapping);
        let (blocks, threads) = scheme.grid(to.mapping, from.mapping, to.geometry, extents, count);
        let blocks =
            i32::try_from(blocks).map_err(|_| Error::invalid("the array is too large to convert"))?;
        let grid = Grid::new([blocks as u32, 1, 1], [threads, 1, 1]);
        // SAFETY: with its own grid, each scheme writes each slot of `to` at most once, and touches
        // only slots within the two capacities.
        unsafe { commands.launch(self.loader.load(&code)?, &grid, &parameters) }
    }
}

/// A kernel takes `more` addresses after those of the arrays, and then its job.
fn parameters(to: Side, from: Side, more: &[Address], job: Vec<usize>) -> Parameters {
    let mut parameters = Parameters::default();
    for &address in [to.address, from.address].iter().chain(more) {
        parameters.push_address(address);
    }
    parameters.push_words(job);
    parameters
}
