//! Reads of textures. One that CUDA leaves undefined is an error.

use super::registers::{Mask, Registers, lanes};
use super::state::State;
use crate::error::{Code, Result};
use crate::memory::JUNK;
use crate::program::{Coordinates, TextureRead};
use crate::ptx::Space;
use crate::race::Mode;

/// Carries out one request of a warp.
pub fn request(read: &TextureRead, mask: Mask, registers: &mut Registers, state: &mut State) -> Result<()> {
    let mut sectors = Vec::new();
    for lane in lanes(mask) {
        let texture = state.memory.texture(registers[read.handle][lane])?;
        if texture.gives_floats() != read.wants_floats {
            return Err(Code::ILLEGAL_INSTRUCTION
                .because("it mistakes a texture's floats for integers, or the reverse"));
        }
        let taps = match read.coordinates {
            Coordinates::Index(index) => texture.fetch(registers[index][lane] as i32)?,
            Coordinates::Position(axes) => {
                texture.sample(axes.map(|axis| f32::from_bits(registers[axis][lane] as u32)))?
            }
        };

        // A sum from minus zero keeps the sign of a single zero.
        let mut sums = [if taps.is_empty() { 0.0 } else { -0.0 }; 4];
        for (element, weight) in taps {
            let address = texture.address_of(element);
            sectors.push(address / 32);
            let bytes = state.memory.access(address, texture.element_bytes(), Space::Global, Mode::Read)?;
            for (sum, channel) in sums.iter_mut().zip(bytes.chunks(texture.ty.bytes())) {
                *sum += weight * texture.value(channel);
            }
        }
        for (channel, (&target, sum)) in read.targets.iter().zip(sums).enumerate() {
            let bits = if read.wants_floats { (sum as f32).to_bits() } else { sum as i64 as u32 };
            let bits = if channel < texture.channels { bits } else { u32::from_ne_bytes([JUNK; 4]) };
            registers[target][lane] = bits.into();
        }
    }
    sectors.sort_unstable();
    state.counts.sectors += sectors.chunk_by(u64::eq).count() as u64;
    Ok(())
}
