//! The device memory of all GPUs, and the generic address space.
//!
//! Each allocation has a window of addresses to itself, and no window is used twice. So an access that strays
//! from its allocation, or comes after it was freed, never lands in another one.

use std::collections::HashMap;
use std::sync::Arc;

use crate::clock::{Clock, Operation};
use crate::error::{Code, Error, Result};
use crate::ptx::Space;
use crate::race::{History, Mode};
use crate::texture::Texture;

/// What memory holds before anything is written to it.
pub const JUNK: u8 = 0xa5;

/// The memory of each GPU.
pub const CAPACITY: usize = 16 << 30;

const WINDOW_BITS: u32 = 36;

/// Where an allocation starts in its window. It has no more than the promised alignment, and its addresses
/// soon carry out of their low 32 bits.
const START: u64 = (1 << 32) - 256;

/// The spaces that have the windows 1, 2 and 3.
const PRIVATE_SPACES: [Space; 3] = [Space::Shared, Space::Local, Space::Parameter];

const FIRST_WINDOW: usize = 16;

/// The generic address of a space's address zero.
pub fn window(space: Space) -> u64 {
    let position = PRIVATE_SPACES.iter().position(|&private| private == space);
    position.map_or(0, |position| (position as u64 + 1) << WINDOW_BITS)
}

/// The space that a generic address lies in. Constant memory counts as global.
#[inline]
pub fn space_of(address: u64) -> Space {
    let position = (address >> WINDOW_BITS).wrapping_sub(1);
    PRIVATE_SPACES.get(position as usize).copied().unwrap_or(Space::Global)
}

struct Allocation {
    bytes: Vec<u8>,
    space: Space,
    gpu: usize,
    is_pooled: bool,
    is_free_queued: bool,
    history: History,
    /// By mode, the number of the last operation whose access was recorded. Its further accesses need no check.
    recorded: [u64; 2],
}

impl Allocation {
    #[cold]
    fn record(&mut self, running: &Running, mode: Mode, address: u64) -> Result<()> {
        let operation = running.operation.as_ref().expect("only running work accesses memory");
        if self.gpu != operation.gpu && !running.may_access_peers {
            return Err(foreign(address, self.gpu));
        }
        self.history.record(operation, mode, start_of(split(address).0))?;
        self.recorded[mode as usize] = operation.number;
        Ok(())
    }
}

enum Slot {
    Live(Box<Allocation>),
    /// With the stream, if the free was queued in one.
    Freed(Option<usize>),
}

/// The operation whose work runs.
#[derive(Default)]
struct Running {
    operation: Option<Arc<Operation>>,
    /// A copy of the operation's, which every access compares.
    number: u64,
    may_access_peers: bool,
}

#[derive(Default)]
pub struct Memory {
    /// By window.
    slots: Vec<Slot>,
    /// The allocated bytes of each GPU.
    used: HashMap<usize, usize>,
    running: Running,
    /// The live texture objects, by their handles.
    pub textures: HashMap<u64, Texture>,
}

impl Memory {
    pub fn available(&self, gpu: usize) -> usize {
        CAPACITY - self.used.get(&gpu).unwrap_or(&0)
    }

    /// Allocates global or constant memory.
    pub fn allocate(&mut self, gpu: usize, size: usize, space: Space) -> Result<u64> {
        let mut bytes = Vec::new();
        if size > self.available(gpu) || bytes.try_reserve_exact(size).is_err() {
            return Err(Code::OUT_OF_MEMORY.into());
        }
        bytes.resize(size, JUNK);
        let address = start_of(self.slots.len());
        self.slots.push(Slot::Live(Box::new(Allocation {
            bytes,
            space,
            gpu,
            is_pooled: false,
            is_free_queued: false,
            history: History::default(),
            recorded: [0; 2],
        })));
        *self.used.entry(gpu).or_default() += size;
        Ok(address)
    }

    /// Says that a fresh allocation is from a pool, so that every access must come after this operation.
    pub fn set_pooled(&mut self, address: u64, operation: &Arc<Operation>) -> Result<()> {
        let allocation = find(&mut self.slots, address)?;
        allocation.is_pooled = true;
        allocation.history.record(operation, Mode::Write, address)
    }

    /// The GPU whose live allocation an address lies in.
    pub fn owner(&mut self, address: u64) -> Option<usize> {
        find(&mut self.slots, address).ok().map(|allocation| allocation.gpu)
    }

    pub fn is_pooled(&mut self, address: u64) -> bool {
        find(&mut self.slots, address).is_ok_and(|allocation| allocation.is_pooled)
    }

    /// Frees an allocation at once. `host` is what the host has waited for.
    pub fn free(&mut self, gpu: usize, address: u64, host: &Clock) -> Result<()> {
        self.freeable(gpu, address)?.history.check_awaited(host, address)?;
        self.remove(address, None);
        Ok(())
    }

    /// Checks a free that is about to be queued. No more work may be queued on the allocation.
    pub fn announce_free(&mut self, gpu: usize, address: u64) -> Result<()> {
        self.freeable(gpu, address)?.is_free_queued = true;
        Ok(())
    }

    fn freeable(&mut self, gpu: usize, address: u64) -> Result<&mut Allocation> {
        if split(address).1 != 0 || find(&mut self.slots, address).is_err() {
            return Err(
                Code::INVALID_VALUE.because(format_args!("no live allocation starts at {address:#x}"))
            );
        }
        self.check(gpu, address, 0, Space::Generic)?;
        if self.textures.values().any(|texture| texture.address == address) {
            return Err(
                Code::INVALID_VALUE.because(format_args!("a texture object still reads {address:#x}"))
            );
        }
        find(&mut self.slots, address)
    }

    /// Frees an allocation as a part of the running operation.
    pub fn free_in_stream(&mut self, address: u64) -> Result<()> {
        self.access(address, 0, Space::Generic, Mode::Write)?;
        self.remove(address, Some(self.running().stream));
        Ok(())
    }

    /// Frees all that a GPU has, with its texture objects.
    pub fn free_all(&mut self, gpu: usize) {
        for index in 0..self.slots.len() {
            if matches!(&self.slots[index], Slot::Live(allocation) if allocation.gpu == gpu) {
                self.remove(start_of(index), None);
            }
        }
        self.textures.retain(|_, texture| find(&mut self.slots, texture.address).is_ok());
    }

    fn remove(&mut self, address: u64, stream: Option<usize>) {
        let slot = std::mem::replace(&mut self.slots[split(address).0], Slot::Freed(stream));
        if let Slot::Live(allocation) = slot {
            *self.used.entry(allocation.gpu).or_default() -= allocation.bytes.len();
        }
    }

    pub fn texture(&self, handle: u64) -> Result<Texture> {
        let stale = || Code::ILLEGAL_ADDRESS.because(format_args!("{handle:#x} is no live texture object"));
        self.textures.get(&handle).copied().ok_or_else(stale)
    }

    /// Checks a range that a call names. It must lie within one live allocation of this GPU.
    pub fn check(&mut self, gpu: usize, address: u64, size: usize, space: Space) -> Result<()> {
        let invalid = |error| Error { code: Code::INVALID_VALUE, ..error };
        let allocation = find(&mut self.slots, address).map_err(invalid)?;
        if allocation.gpu != gpu {
            return Err(invalid(foreign(address, allocation.gpu)));
        }
        if allocation.is_free_queued {
            return Err(invalid(stray(address, "an allocation that was freed by cuMemFreeAsync")));
        }
        range(allocation, address, size, space).map(drop).map_err(invalid)
    }

    /// The bytes of an allocation that no work knows of yet.
    pub fn fresh(&mut self, address: u64) -> Result<&mut [u8]> {
        Ok(&mut find(&mut self.slots, address)?.bytes)
    }

    /// Says whose the accesses are from now on.
    pub fn begin(&mut self, operation: &Arc<Operation>, may_access_peers: bool) {
        self.running =
            Running { operation: Some(operation.clone()), number: operation.number, may_access_peers };
    }

    pub fn running(&self) -> &Operation {
        self.running.operation.as_ref().expect("work is running")
    }

    /// A range that the running operation accesses. It must lie within one live allocation, and race with nothing.
    #[inline]
    pub fn access(&mut self, address: u64, size: usize, space: Space, mode: Mode) -> Result<&mut [u8]> {
        let allocation = find(&mut self.slots, address)?;
        if allocation.recorded[mode as usize] != self.running.number {
            allocation.record(&self.running, mode, address)?;
        }
        range(allocation, address, size, space)
    }
}

#[inline]
fn find(slots: &mut [Slot], address: u64) -> Result<&mut Allocation> {
    match slots.get_mut(split(address).0) {
        Some(Slot::Live(allocation)) => Ok(allocation),
        Some(Slot::Freed(stream)) => Err(freed(address, *stream)),
        None => Err(stray(address, "no allocation")),
    }
}

/// The allocation must be of this space, unless that is the generic one.
#[inline]
fn range(allocation: &mut Allocation, address: u64, size: usize, space: Space) -> Result<&mut [u8]> {
    match (allocation.space, space) {
        (Space::Constant, Space::Global) => Err(stray(address, "constant memory")),
        (Space::Global, Space::Constant) => Err(stray(address, "global memory, and not in constant memory")),
        _ => part(&mut allocation.bytes, split(address).1, size, "an allocation"),
    }
}

/// The address of the allocation with this index.
fn start_of(index: usize) -> u64 {
    ((FIRST_WINDOW + index) as u64) << WINDOW_BITS | START
}

/// The index of an address's allocation, and its offset from the start of that.
#[inline]
fn split(address: u64) -> (usize, i64) {
    let index = ((address >> WINDOW_BITS) as usize).wrapping_sub(FIRST_WINDOW);
    (index, (address % (1 << WINDOW_BITS)) as i64 - START as i64)
}

#[cold]
fn stray(address: u64, place: &str) -> Error {
    Code::ILLEGAL_ADDRESS.because(format_args!("address {address:#x} is in {place}"))
}

#[cold]
fn freed(address: u64, stream: Option<usize>) -> Error {
    match stream {
        Some(stream) => {
            stray(address, &format!("an allocation that was freed by cuMemFreeAsync in stream {stream}"))
        }
        None => stray(address, "an allocation that was freed"),
    }
}

#[cold]
fn foreign(address: u64, gpu: usize) -> Error {
    stray(address, &format!("memory of another context, that of GPU {gpu}"))
}

/// `size` bytes from an offset in `bytes`, which the error calls `name`.
#[inline]
pub fn part<'a>(bytes: &'a mut [u8], offset: i64, size: usize, name: &str) -> Result<&'a mut [u8]> {
    let length = bytes.len();
    let part = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size));
    part.ok_or_else(|| outside(offset, size, name, length))
}

#[cold]
fn outside(offset: i64, size: usize, name: &str, length: usize) -> Error {
    Code::ILLEGAL_ADDRESS
        .because(format_args!("{size} bytes at offset {offset} are outside {name} of {length} bytes"))
}
