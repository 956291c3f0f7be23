//! Loads, stores and atomics. Every address is checked, and the sectors of each request are counted.

use super::registers::{Mask, Registers, lanes};
use super::state::State;
use crate::arithmetic::LANES;
use crate::error::{Code, Error, Result};
use crate::memory::{self, part};
use crate::program::{Access, AccessKind, SHARED_SPACING};
use crate::ptx::Space;
use crate::race::Mode;

/// Carries out one request of a warp. `local` is the local memory of all its lanes.
pub fn request(
    access: &Access,
    mask: Mask,
    registers: &mut Registers,
    local: &mut [u8],
    state: &mut State,
) -> Result<()> {
    match access.element.bits {
        8 => request_of::<1>(access, mask, registers, local, state),
        16 => request_of::<2>(access, mask, registers, local, state),
        32 => request_of::<4>(access, mask, registers, local, state),
        _ => request_of::<8>(access, mask, registers, local, state),
    }
}

/// `WIDTH` is the size of an element.
fn request_of<const WIDTH: usize>(
    access: &Access,
    mask: Mask,
    registers: &mut Registers,
    local: &mut [u8],
    state: &mut State,
) -> Result<()> {
    let size = WIDTH * access.values.len();
    let is_load = matches!(access.kind, AccessKind::Load);
    let mode = if is_load { Mode::Read } else { Mode::Write };
    let mut sectors = [0; LANES];
    let mut global_lanes = 0;
    for lane in lanes(mask) {
        let address = registers[access.base][lane].wrapping_add(access.offset);
        let space = if access.space == Space::Generic { memory::space_of(address) } else { access.space };
        let offset = i64::from(address as u32);
        let bytes = match space {
            _ if address & (size as u64 - 1) != 0 => Err(misaligned(address, size)),
            Space::Shared => shared(&mut state.shared, offset as u64, size),
            Space::Local => {
                let frame = state.program.local_bytes;
                part(&mut local[lane * frame..][..frame], offset, size, "a thread's local memory")
            }
            Space::Parameter if is_load => part(&mut state.parameters, offset, size, "the parameters"),
            _ => {
                sectors[global_lanes] = address / 32;
                global_lanes += 1;
                state.memory.access(address, size, if is_load { access.space } else { Space::Global }, mode)
            }
        };
        let bytes = bytes.map_err(|error| error.within(format_args!("lane {lane}")))?;
        for (element, &register) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(&access.values) {
            let mut old = [0; 8];
            old[..WIDTH].copy_from_slice(element);
            let old = access.element.extend(u64::from_le_bytes(old));
            match &access.kind {
                AccessKind::Load => registers[register][lane] = old,
                AccessKind::Store => {
                    element.copy_from_slice(&registers[register][lane].to_le_bytes()[..WIDTH])
                }
                AccessKind::Atomic(update, [b, c]) => {
                    let new = update(old, registers[*b][lane], registers[*c][lane]);
                    element.copy_from_slice(&new.to_le_bytes()[..WIDTH]);
                    registers[register][lane] = old;
                }
            }
        }
    }
    let sectors = &mut sectors[..global_lanes];
    sectors.sort_unstable();
    state.counts.sectors += sectors.chunk_by(u64::eq).count() as u64;
    Ok(())
}

#[inline]
fn shared(variables: &mut [Vec<u8>], address: u64, size: usize) -> Result<&mut [u8]> {
    let variable =
        variables.get_mut((address / SHARED_SPACING) as usize).map_or(&mut [][..], Vec::as_mut_slice);
    let offset = (address % SHARED_SPACING) as i64 - (SHARED_SPACING / 2) as i64;
    part(variable, offset, size, "a shared variable")
}

#[cold]
fn misaligned(address: u64, size: usize) -> Error {
    Code::MISALIGNED_ADDRESS.because(format_args!("address {address:#x} is misaligned for {size} bytes"))
}
