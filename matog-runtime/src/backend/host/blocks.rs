//! Runs blocks on one system thread. Where a block's threads wait for each other, each has a fiber.

use std::cell::{Cell, RefCell};

use super::abi::{Call, Work};
use super::fiber::{Fiber, StaggeredStack, Wait, wait};

const THREAD_STACK_BYTES: usize = 256 << 10;

/// As much as a main thread has on Linux. Only the pages that a kernel touches take memory.
const LOOP_STACK_BYTES: usize = 8 << 20;

const WARP: usize = 32;

#[derive(Clone, Copy)]
enum State {
    /// It resumes with this answer.
    Ready(u32),
    Waiting(Wait),
    Done,
}

thread_local! {
    static LOOP_STACK: Cell<Option<StaggeredStack>> = const { Cell::new(None) };
    static THREAD_STACKS: RefCell<Vec<StaggeredStack>> = const { RefCell::new(Vec::new()) };
    /// Empty lists, which are kept so that a launch need not allocate them again.
    static LISTS: Cell<(Vec<Fiber>, Vec<State>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

/// Runs blocks whose threads never wait, all in one call of the kernel's loop. An error is a fault's message.
///
/// # Safety
///
/// As for [`Call::run`].
pub(super) unsafe fn run_loop(call: Call, work: Work) -> Result<(), String> {
    let stack = LOOP_STACK.take().map_or_else(|| StaggeredStack::new(LOOP_STACK_BYTES, 0), Ok)?;
    // SAFETY: the caller's.
    let mut fiber = unsafe { Fiber::new(stack, call, work) };
    let outcome = fiber.resume(0);
    LOOP_STACK.set(Some(fiber.into_stack()));
    outcome.map(drop)
}

/// A stack from an earlier block, or else a new one.
fn take_stack(thread: u32) -> Result<StaggeredStack, String> {
    THREAD_STACKS
        .with_borrow_mut(Vec::pop)
        .map_or_else(|| StaggeredStack::new(THREAD_STACK_BYTES, thread), Ok)
}

/// Runs block `work.first` to its end. An error is a fault's message.
///
/// # Safety
///
/// As for [`Call::run`], for every thread of the block.
pub(super) unsafe fn run_block(call: Call, work: Work) -> Result<(), String> {
    let threads: u32 = work.block.iter().product();
    // Lanes read their warp's values as soon as they resume, and warps take turns.
    let posted = [const { Cell::new(0_u64) }; WARP];
    let (mut fibers, mut states) = LISTS.take();
    for thread in 0..threads {
        let stack = take_stack(thread)?;
        let work = Work { thread, wait: Some(wait), posted: posted.as_ptr().cast(), ..work };
        // SAFETY: the caller vouches for the call. No fiber outlives `posted`.
        fibers.push(unsafe { Fiber::new(stack, call, work) });
    }
    states.resize(fibers.len(), State::Ready(0));
    loop {
        for (fibers, states) in fibers.chunks_mut(WARP).zip(states.chunks_mut(WARP)) {
            run_warp(fibers, states, &posted)?;
        }
        // A thread that has returned counts as having arrived, as on a GPU.
        let mut waiting = 0;
        let mut votes = 0;
        for state in &states {
            match state {
                State::Waiting(Wait { lanes: 0, value }) => {
                    waiting += 1;
                    votes += *value as u32;
                }
                State::Waiting(Wait { lanes, .. }) => {
                    return Err(format!(
                        "deadlock: not every thread in the mask {lanes:#010x} reaches a warp operation with that mask"
                    ));
                }
                _ => {}
            }
        }
        if waiting == 0 {
            THREAD_STACKS.with_borrow_mut(|stacks| stacks.extend(fibers.drain(..).map(Fiber::into_stack)));
            states.clear();
            LISTS.set((fibers, states));
            return Ok(());
        }
        for state in &mut states {
            if let State::Waiting(_) = state {
                *state = State::Ready(votes);
            }
        }
    }
}

/// Runs a warp until every lane is done, at a barrier, or waiting for one that is.
fn run_warp(fibers: &mut [Fiber], states: &mut [State], posted: &[Cell<u64>; WARP]) -> Result<(), String> {
    loop {
        // These are masks of lanes: those that have not returned, and those that are at a warp operation.
        let mut live = 0_u32;
        let mut unmatched = 0_u32;
        for (lane, (fiber, state)) in fibers.iter_mut().zip(&mut *states).enumerate() {
            if let State::Ready(answer) = *state {
                *state = fiber.resume(answer)?.map_or(State::Done, State::Waiting);
            }
            if let State::Waiting(wait) = state {
                live |= 1 << lane;
                unmatched |= u32::from(wait.lanes != 0) << lane;
            }
        }
        if !complete_warp_operations(states, live, unmatched, posted) {
            return Ok(());
        }
    }
}

/// Releases the lanes of each warp operation that all its `live` lanes have reached. `unmatched` are the
/// lanes that are at any such operation. Returns whether a lane was released.
fn complete_warp_operations(
    states: &mut [State],
    live: u32,
    mut unmatched: u32,
    posted: &[Cell<u64>; WARP],
) -> bool {
    let mut has_released = false;
    while unmatched != 0 {
        let State::Waiting(Wait { lanes, .. }) = states[unmatched.trailing_zeros() as usize] else {
            unreachable!("an unmatched lane is waiting");
        };
        let mut arrived = 0_u32;
        for (lane, state) in states.iter().enumerate() {
            let has_arrived = matches!(state, State::Waiting(wait) if wait.lanes == lanes);
            arrived |= u32::from(has_arrived) << lane;
        }
        unmatched &= !arrived;
        if arrived != lanes & live {
            continue;
        }
        for (state, posted) in states.iter_mut().zip(posted) {
            if let State::Waiting(wait) = *state
                && wait.lanes == lanes
            {
                posted.set(wait.value);
                *state = State::Ready(arrived);
            }
        }
        has_released = true;
    }
    has_released
}
