//! A kernel's code on a stack of its own, so that it can be suspended.
//!
//! A fault suspends the fiber for good. Nothing unwinds, so that also works in a program with `panic = "abort"`, and the
//! kernel's code needs no test for a fault.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::abi::{Call, Work};

/// What a thread waits for: a barrier if `lanes` is zero, or else those lanes of its warp.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub lanes: u32,
    pub value: u64,
}

enum Suspension {
    Wait(Wait),
    Fault(*const c_char),
}

type KernelYielder = Yielder<u32, Suspension>;

thread_local! {
    /// The yielder of the fiber that this thread has resumed last.
    static RUNNING: Cell<*const KernelYielder> = const { Cell::new(std::ptr::null()) };
}

/// Stops the kernel with this message.
pub(super) unsafe extern "C" fn fault(message: *const c_char) -> ! {
    // SAFETY: only a kernel calls this, and it runs on the fiber that was resumed last.
    unsafe { &*RUNNING.get() }.suspend(Suspension::Fault(message));
    unreachable!("a fiber is not resumed after a fault")
}

/// Suspends a kernel's thread, and returns the answer that it is resumed with.
pub(super) unsafe extern "C" fn wait(fiber: *const c_void, lanes: u32, value: u64) -> u32 {
    let yielder = fiber.cast::<KernelYielder>();
    // SAFETY: the kernel passes back the yielder of the fiber that it is running on.
    let answer = unsafe { &*yielder }.suspend(Suspension::Wait(Wait { lanes, value }));
    RUNNING.set(yielder);
    answer
}

/// A stack whose top may be lowered a little. The tops are all that fibers touch, and at equal offsets
/// in their pages they would evict each other from the cache.
pub(super) struct StaggeredStack {
    stack: DefaultStack,
    shift: usize,
}

impl StaggeredStack {
    /// `number` decides how far the top is lowered.
    pub fn new(bytes: usize, number: u32) -> Result<Self, String> {
        let stack = DefaultStack::new(bytes).map_err(|error| format!("no stack for a thread: {error}"))?;
        // Windows commits a stack page by page, and at first only the top one.
        let period = if cfg!(windows) { 2048 } else { 4096 };
        Ok(Self { stack, shift: number as usize * 448 % period })
    }
}

// SAFETY: this is a part of a valid stack that keeps its guard page. The shift is a small multiple
// of 16, so the base stays aligned and far more than the minimum size remains.
unsafe impl Stack for StaggeredStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.stack.base().get() - self.shift).expect("a stack is not at zero")
    }

    fn limit(&self) -> StackPointer {
        self.stack.limit()
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        self.stack.teb_fields()
    }

    #[cfg(windows)]
    fn update_teb_fields(&mut self, stack_limit: usize, guaranteed_stack_bytes: usize) {
        self.stack.update_teb_fields(stack_limit, guaranteed_stack_bytes);
    }
}

/// One call of a kernel. Dropping it abandons the call.
pub(super) struct Fiber {
    /// `None` once its stack has been taken.
    coroutine: Option<Coroutine<u32, Suspension, (), StaggeredStack>>,
}

impl Fiber {
    /// # Safety
    ///
    /// The conditions of [`Call::run`] hold for as long as the fiber is resumed.
    pub unsafe fn new(stack: StaggeredStack, call: Call, work: Work) -> Self {
        let coroutine = Coroutine::with_stack(stack, move |yielder: &KernelYielder, _| {
            RUNNING.set(yielder);
            // SAFETY: the caller's.
            unsafe { call.run(&Work { fiber: std::ptr::from_ref(yielder).cast(), ..work }) }
        });
        Self { coroutine: Some(coroutine) }
    }

    /// Runs until the kernel waits, or with `None` until it returns. An error is a fault's message, after which the
    /// fiber must not be resumed.
    #[inline]
    pub fn resume(&mut self, answer: u32) -> Result<Option<Wait>, String> {
        match self.coroutine.as_mut().expect("a fiber has its stack").resume(answer) {
            CoroutineResult::Return(()) => Ok(None),
            CoroutineResult::Yield(Suspension::Wait(wait)) => Ok(Some(wait)),
            CoroutineResult::Yield(Suspension::Fault(message)) => {
                // SAFETY: the headers pass only string literals.
                Err(unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned())
            }
        }
    }

    /// Abandons the call if it has not returned.
    pub fn into_stack(mut self) -> StaggeredStack {
        self.abandon();
        self.coroutine.take().expect("a fiber has its stack").into_stack()
    }

    fn abandon(&mut self) {
        if let Some(coroutine) = &mut self.coroutine {
            // SAFETY: no Rust frame on the stack has anything to drop. As on a GPU, the kernel's destructors do not run.
            unsafe { coroutine.force_reset() };
        }
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        self.abandon();
    }
}
