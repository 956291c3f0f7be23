//! What the warps of a block do together.

use super::warp::Warp;
use crate::arithmetic::LANES;
use crate::error::{Code, Result};
use crate::program::{Barrier, Operation, Program, Vote};

/// Releases the threads, each of which is at a barrier. As on a GPU, none waits for a thread that has exited.
pub fn pass_barrier(program: &Program, warps: &mut [Warp]) -> Result<()> {
    let barrier_at = |position: usize| -> &Barrier {
        match &program.instructions[position].operation {
            Operation::Barrier(barrier) => barrier,
            _ => unreachable!("a warp stops only at barriers"),
        }
    };
    let positions = || warps.iter().flat_map(Warp::positions);
    let first = positions().next().expect("a warp that has not finished has a thread");
    let is_strict = |position| barrier_at(position).is_aligned || barrier_at(position).reduction.is_some();
    if positions().any(|position| position != first) && positions().any(is_strict) {
        return Err(
            Code::ILLEGAL_INSTRUCTION.because("a divergent barrier: threads wait at different barriers")
        );
    }
    if let Some((vote, predicate, target)) = barrier_at(first).reduction {
        let threads: u32 = warps.iter().map(|warp| warp.alive().count_ones()).sum();
        let ayes: u32 =
            warps.iter().map(|warp| (warp.registers.holds(predicate) & warp.alive()).count_ones()).sum();
        let result = match vote {
            Vote::All => u64::from(ayes == threads),
            Vote::Any => u64::from(ayes > 0),
            _ => u64::from(ayes),
        };
        for warp in warps.iter_mut() {
            warp.registers[target] = [result; LANES];
        }
    }
    warps.iter_mut().for_each(Warp::leave_barrier);
    Ok(())
}
