//! Runs a launch: one block at a time, and within it one warp at a time from barrier to barrier. Blocks and
//! warps take their turns in a seeded random order. In a cooperative launch all blocks run at once instead.

mod access;
mod block;
mod collective;
mod cooperative;
mod registers;
mod state;
mod texture;
mod warp;

use fastrand::Rng;

use self::block::pass_barrier;
use self::state::State;
pub use self::state::{Counts, Shape};
use self::warp::Warp;
use crate::arithmetic::LANES;
use crate::error::Result;
use crate::memory::{JUNK, Memory};
use crate::program::Program;
use crate::ptx::Space;

const WORKSPACE_BYTES: usize = 8;

pub fn launch(
    program: &Program,
    shape: Shape,
    parameters: Vec<u8>,
    memory: &mut Memory,
    seed: u64,
) -> Result<Counts> {
    let mut shared: Vec<_> = program.shared.iter().map(|&bytes| vec![JUNK; bytes]).collect();
    shared[0] = vec![JUNK; shape.shared_bytes as usize];
    let mut state = State {
        program,
        shape,
        block: [0; 3],
        parameters,
        shared,
        memory,
        counts: Counts::default(),
        end_of_turn: u64::MAX,
        workspace: 0,
    };
    let mut rng = Rng::with_seed(seed);
    if shape.is_cooperative {
        let gpu = state.memory.running().gpu;
        state.workspace = state.memory.allocate(gpu, WORKSPACE_BYTES, Space::Global)?;
        state.memory.fresh(state.workspace)?.fill(0);
        cooperative::run_grid(&mut state, &mut rng)?;
        state.memory.free_in_stream(state.workspace)?;
        return Ok(state.counts);
    }
    let mut spare = Vec::new();
    for block in permutation(state::volume(shape.blocks), &mut rng) {
        state.block = state::coordinates(block, shape.blocks);
        state.shared.iter_mut().for_each(|variable| variable.fill(JUNK));
        run_block(&mut state, &mut spare, &mut rng).map_err(|error| state.locate(error))?;
    }
    Ok(state.counts)
}

/// The numbers below `count` in a scattered order, without a list of them.
fn permutation(count: u64, rng: &mut Rng) -> impl Iterator<Item = u64> + use<> {
    let period = count.next_power_of_two();
    let start = rng.u64(..);
    let odd_stride = rng.u64(..) | 1;
    let scatter = move |turn: u64| start.wrapping_add(turn.wrapping_mul(odd_stride)) % period;
    (0..period).map(scatter).filter(move |&number| number < count)
}

/// Warps that have finished go to `spare`, so that their registers are allocated only once.
fn run_block(state: &mut State, spare: &mut Vec<Warp>, rng: &mut Rng) -> Result<()> {
    let mut waiting = Vec::new();
    for index in permutation(state::volume(state.shape.threads).div_ceil(LANES as u64), rng) {
        let mut warp = spare.pop().unwrap_or_else(|| Warp::new(state.program));
        warp.start(index, state);
        warp.run(state)?;
        if warp.has_finished() { spare.push(warp) } else { waiting.push(warp) }
    }
    while !waiting.is_empty() {
        pass_barrier(state.program, &mut waiting)?;
        rng.shuffle(&mut waiting);
        for warp in &mut waiting {
            warp.run(state)?;
        }
        spare.extend(waiting.extract_if(.., |warp| warp.has_finished()));
    }
    Ok(())
}
