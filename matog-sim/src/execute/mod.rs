//! Runs a launch: one block at a time, and within it one warp at a time from barrier to barrier. Blocks and
//! warps take their turns in a seeded random order.

mod access;
mod collective;
mod registers;
mod state;
mod warp;

use fastrand::Rng;

use self::state::State;
pub use self::state::{Counts, Shape};
use self::warp::Warp;
use crate::arithmetic::LANES;
use crate::error::{Code, Result};
use crate::memory::{JUNK, Memory};
use crate::program::{Barrier, Operation, Program, Vote};

pub fn launch(
    program: &Program,
    shape: Shape,
    parameters: Vec<u8>,
    memory: &mut Memory,
    seed: u64,
) -> Result<Counts> {
    let mut shared: Vec<_> = program.shared.iter().map(|&bytes| vec![JUNK; bytes]).collect();
    shared[0] = vec![JUNK; shape.shared_bytes as usize];
    let mut state =
        State { program, shape, block: [0; 3], parameters, shared, memory, counts: Counts::default() };
    let mut rng = Rng::with_seed(seed);
    let mut spare = Vec::new();
    for block in permutation(state::volume(shape.blocks), &mut rng) {
        state.block = state::coordinates(block, shape.blocks);
        state.shared.iter_mut().for_each(|variable| variable.fill(JUNK));
        run_block(&mut state, &mut spare, &mut rng).map_err(|error| {
            error.within(format_args!("kernel `{}`, block {:?}", program.name, state.block))
        })?;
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

/// Releases the threads, each of which is at a barrier. As on a GPU, none waits for a thread that has exited.
fn pass_barrier(program: &Program, warps: &mut [Warp]) -> Result<()> {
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
