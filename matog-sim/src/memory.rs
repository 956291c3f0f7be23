//! Device memory, and the generic address space.
//!
//! Each allocation has a window of addresses to itself, and no window is used twice. So an access that strays
//! from its allocation, or comes after it was freed, never lands in another one.

use std::collections::HashMap;

use crate::error::{Code, Error, Result};
use crate::ptx::Space;
use crate::texture::Texture;

/// What memory holds before anything is written to it.
pub const JUNK: u8 = 0xa5;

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
}

#[derive(Default)]
pub struct Memory {
    /// By window, and `None` once freed.
    allocations: Vec<Option<Allocation>>,
    used: usize,
    /// The live texture objects, by their handles.
    pub textures: HashMap<u64, Texture>,
}

impl Memory {
    pub fn available(&self) -> usize {
        CAPACITY - self.used
    }

    /// Allocates global or constant memory.
    pub fn allocate(&mut self, size: usize, space: Space) -> Result<u64> {
        let mut bytes = Vec::new();
        if size > self.available() || bytes.try_reserve_exact(size).is_err() {
            return Err(Code::OUT_OF_MEMORY.into());
        }
        bytes.resize(size, JUNK);
        let window = FIRST_WINDOW + self.allocations.len();
        self.allocations.push(Some(Allocation { bytes, space }));
        self.used += size;
        Ok((window as u64) << WINDOW_BITS | START)
    }

    pub fn free(&mut self, address: u64) -> Result<()> {
        if self.textures.values().any(|texture| texture.address == address) {
            return Err(
                Code::INVALID_VALUE.because(format_args!("a texture object still reads {address:#x}"))
            );
        }
        let (index, offset) = split(address);
        let freed = self.allocations.get_mut(index).and_then(|slot| slot.take_if(|_| offset == 0));
        let reason =
            || Code::INVALID_VALUE.because(format_args!("no live allocation starts at {address:#x}"));
        self.used -= freed.ok_or_else(reason)?.bytes.len();
        Ok(())
    }

    pub fn texture(&self, handle: u64) -> Result<Texture> {
        let stale = || Code::ILLEGAL_ADDRESS.because(format_args!("{handle:#x} is no live texture object"));
        self.textures.get(&handle).copied().ok_or_else(stale)
    }

    /// A range that must lie within one live allocation, of this space unless that is the generic one.
    #[inline]
    pub fn range(&mut self, address: u64, size: usize, space: Space) -> Result<&mut [u8]> {
        let (index, offset) = split(address);
        let slot = self.allocations.get_mut(index).ok_or_else(|| stray(address, "no allocation"))?;
        let allocation = slot.as_mut().ok_or_else(|| stray(address, "an allocation that was freed"))?;
        match (allocation.space, space) {
            (Space::Constant, Space::Global) => Err(stray(address, "constant memory")),
            (Space::Global, Space::Constant) => {
                Err(stray(address, "global memory, and not in constant memory"))
            }
            _ => part(&mut allocation.bytes, offset, size, "an allocation"),
        }
    }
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
