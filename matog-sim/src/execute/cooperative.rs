//! Runs a cooperative launch. All blocks are resident, and their warps take short turns, so that one may wait for
//! another.

use fastrand::Rng;

use super::block::pass_barrier;
use super::state::{self, State};
use super::warp::Warp;
use crate::arithmetic::LANES;
use crate::error::{Code, Result};

/// A turn ends at the first branch after this many instructions.
const TURN: u64 = 64;

/// After this many rounds in which no block passes a barrier and no warp ends, the blocks count as deadlocked.
const PATIENCE: usize = 1 << 16;

struct Block {
    coordinates: [u32; 3],
    shared: Vec<Vec<u8>>,
    /// Those that have not finished.
    warps: Vec<Warp>,
}

pub fn run_grid(state: &mut State, rng: &mut Rng) -> Result<()> {
    let mut blocks = Vec::new();
    for number in 0..state::volume(state.shape.blocks) {
        state.block = state::coordinates(number, state.shape.blocks);
        let mut warps = Vec::new();
        for index in 0..state::volume(state.shape.threads).div_ceil(LANES as u64) {
            let mut warp = Warp::new(state.program);
            warp.start(index, state);
            warps.push(warp);
        }
        blocks.push(Block { coordinates: state.block, shared: state.shared.clone(), warps });
    }

    let mut idle_rounds = 0;
    while !blocks.is_empty() {
        idle_rounds += 1;
        if idle_rounds > PATIENCE {
            return Err(Code::LAUNCH_FAILED
                .because("the blocks of a cooperative launch wait for each other for ever"));
        }
        rng.shuffle(&mut blocks);
        for block in &mut blocks {
            state.block = block.coordinates;
            std::mem::swap(&mut state.shared, &mut block.shared);
            let has_advanced =
                take_turns(&mut block.warps, state, rng).map_err(|error| state.locate(error))?;
            std::mem::swap(&mut state.shared, &mut block.shared);
            if has_advanced {
                idle_rounds = 0;
            }
        }
        blocks.retain(|block| !block.warps.is_empty());
    }
    Ok(())
}

/// Returns whether a warp has ended, or the block has passed a barrier.
fn take_turns(warps: &mut Vec<Warp>, state: &mut State, rng: &mut Rng) -> Result<bool> {
    rng.shuffle(warps);
    for warp in warps.iter_mut() {
        state.end_of_turn = state.counts.instructions + TURN;
        warp.run(state)?;
    }
    let before = warps.len();
    warps.retain(|warp| !warp.has_finished());
    if !warps.is_empty() && warps.iter().all(Warp::is_at_barrier) {
        pass_barrier(state.program, warps)?;
        return Ok(true);
    }
    Ok(warps.len() < before)
}
