//! Runs a block whose threads wait for each other: each thread on a fiber, all on one system thread.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::abi::{Call, Work};

const STACK_BYTES: usize = 256 << 10;
const WARP: usize = 32;

/// What a thread waits for: a barrier if `lanes` is zero, or else those lanes of its warp.
#[derive(Clone, Copy)]
struct Wait {
    lanes: u32,
    value: u64,
}

#[derive(Clone, Copy)]
enum State {
    /// It resumes with this answer.
    Ready(u32),
    Waiting(Wait),
    Done,
}

/// A stack whose top is lowered a little. The tops are all that fibers touch, and at equal offsets
/// in their pages they would evict each other from the cache.
struct Staggered {
    stack: DefaultStack,
    shift: usize,
}

// SAFETY: this is a part of a valid stack that keeps its guard page. The shift is a small multiple
// of 16, so the base stays aligned and far more than the minimum size remains.
unsafe impl Stack for Staggered {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.stack.base().get() - self.shift).expect("a stack is not at zero")
    }

    fn limit(&self) -> StackPointer {
        self.stack.limit()
    }
}

thread_local! {
    static STACKS: RefCell<Vec<Staggered>> = const { RefCell::new(Vec::new()) };
    /// Empty lists, which are kept so that a launch need not allocate them again.
    static LISTS: Cell<(Vec<Fiber>, Vec<State>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

type Fiber = Coroutine<u32, Wait, (), Staggered>;

unsafe extern "C-unwind" fn wait(fiber: *const c_void, lanes: u32, value: u64) -> u32 {
    // SAFETY: the kernel passes back the yielder of the fiber that it is running on.
    unsafe { &*fiber.cast::<Yielder<u32, Wait>>() }.suspend(Wait { lanes, value })
}

/// A stack from an earlier block, or else a new one.
fn take_stack(thread: u32) -> Result<Staggered, String> {
    if let Some(stack) = STACKS.with_borrow_mut(Vec::pop) {
        return Ok(stack);
    }
    let stack = DefaultStack::new(STACK_BYTES).map_err(|error| format!("no stack for a thread: {error}"))?;
    Ok(Staggered { stack, shift: thread as usize * 448 % 4096 })
}

/// Runs block `work.first` to its end.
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
        fibers.push(Fiber::with_stack(stack, move |yielder, _| {
            // SAFETY: the caller vouches for the call. No fiber outlives `posted`.
            unsafe { call.run(&Work { fiber: std::ptr::from_ref(yielder).cast(), ..work }) }
        }));
    }
    states.resize(fibers.len(), State::Ready(0));
    loop {
        for (fibers, states) in fibers.chunks_mut(WARP).zip(states.chunks_mut(WARP)) {
            run_warp(fibers, states, &posted);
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
            STACKS.with_borrow_mut(|stacks| stacks.extend(fibers.drain(..).map(Fiber::into_stack)));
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
fn run_warp(fibers: &mut [Fiber], states: &mut [State], posted: &[Cell<u64>; WARP]) {
    loop {
        // These are masks of lanes: those that have not returned, and those that are at a warp operation.
        let mut live = 0_u32;
        let mut unmatched = 0_u32;
        for (lane, (fiber, state)) in fibers.iter_mut().zip(&mut *states).enumerate() {
            if let State::Ready(answer) = *state {
                *state = match fiber.resume(answer) {
                    CoroutineResult::Yield(wait) => State::Waiting(wait),
                    CoroutineResult::Return(()) => State::Done,
                };
            }
            if let State::Waiting(wait) = state {
                live |= 1 << lane;
                unmatched |= u32::from(wait.lanes != 0) << lane;
            }
        }
        if !complete_warp_operations(states, live, unmatched, posted) {
            return;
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
