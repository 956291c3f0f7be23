//! The streams of a device, each of which runs its work in order.

use std::any::Any;
use std::mem::replace;
use std::sync::Arc;

use super::allocation::Allocation;
use super::parameters::{Address, Parameters};
use crate::Result;
use crate::properties::Grid;

/// Every operation takes effect after all earlier ones of the same stream.
///
/// # Safety
///
/// For each unsafe method, every range of device memory must lie in a live allocation of this
/// device. Ranges that are read must be initialised, and a copy's two ranges must not overlap.
#[expect(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait Stream: Any + Send + Sync {
    /// Queues clearing a range.
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()>;

    /// Queues a copy within the device.
    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()>;

    /// Copies to the device, and waits for it.
    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()>;

    /// Copies from the device to `to`, which is valid for writing `bytes`, and waits for it.
    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()>;

    /// Queues a time stamp.
    fn mark(&self) -> Result<Mark>;

    /// Queues a time stamp in one of this device's marks, which allocates nothing.
    fn mark_again(&self, mark: &mut Mark) -> Result<()>;

    /// Waits until the stream is empty.
    fn synchronize(&self) -> Result<()>;

    /// The stream again, if its device can run several at once.
    fn concurrent(&self) -> Option<&dyn ConcurrentStream> {
        None
    }

    /// The driver's handle, which its modules launch on. A driver with one stream needs none.
    fn handle(&self) -> usize {
        0
    }
}

/// A point in a stream, known only to the driver that made it.
pub type Mark = Box<dyn Any + Send>;

/// A stream that runs beside the host, and beside the other streams of its device.
///
/// # Safety
///
/// As for [`Stream`].
pub trait ConcurrentStream: Stream {
    /// One more stream of this device.
    fn sibling(&self) -> Result<Arc<dyn Stream>>;

    /// An event that counts as complete until it is recorded.
    fn new_event(&self) -> Result<Box<dyn Event>>;

    /// Makes one of this device's events stand for the work queued so far. Earlier waits for it are not affected.
    fn record(&self, event: &dyn Event) -> Result<()>;

    /// Makes later work wait for an event, which may be another device's.
    fn wait(&self, event: &dyn Event) -> Result<()>;

    /// As [`Driver::allocate`](super::Driver::allocate), but only work that comes after this point may use the memory.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>>;

    /// Frees memory of this device without waiting. All work that uses it must come before this point.
    unsafe fn free(&self, allocation: Box<dyn Allocation>);

    /// Host memory that the device can copy by itself. Dropping it frees it at once.
    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn Allocation>>;

    /// Queues a copy from pinned memory, which must stay as it is until the copy has run.
    unsafe fn start_upload(&self, to: Address, from: *const u8, bytes: usize) -> Result<()>;

    /// Queues a copy to pinned memory, which nothing else may use until the copy has run.
    unsafe fn start_download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()>;

    /// Queues a copy from the memory of `peer`'s device, which is of the same backend.
    unsafe fn copy_from_peer(
        &self,
        to: Address,
        from: Address,
        bytes: usize,
        peer: &dyn Stream,
    ) -> Result<()>;

    /// A graph that runs these commands in order. Each must be fit to [run](Command::run) now.
    unsafe fn graph(&self, commands: &[Command]) -> Result<Box<dyn Graph>>;
}

/// A point in a stream that others can wait for. Unlike a [`Mark`], it has no time.
pub trait Event: Any + Send + Sync {
    /// Does not wait.
    fn is_complete(&self) -> Result<bool>;

    /// Waits on the host.
    fn synchronize(&self) -> Result<()>;
}

/// Commands that a device starts with one call.
pub trait Graph: Send {
    /// Replaces one command for later launches.
    ///
    /// # Safety
    ///
    /// The command is fit to [run](Command::run) now, and [is like](Command::is_like) the one that it replaces.
    unsafe fn update(&mut self, index: usize, command: &Command) -> Result<()>;

    /// Queues all the commands, or none.
    ///
    /// # Safety
    ///
    /// The stream is of the graph's device, and each command is fit to [run](Command::run) there.
    unsafe fn launch(&self, stream: &dyn Stream) -> Result<()>;
}

/// A loaded entry.
pub trait Module: Any + Send + Sync {
    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// The stream is of the module's device. The parameters are those of the entry, and with them and this grid the
    /// kernel stays in bounds and is free of races.
    unsafe fn launch(&self, stream: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()>;

    /// Whether a launch with this grid can be part of a graph, and is sure not to be refused.
    fn can_defer(&self, _: &Grid) -> bool {
        false
    }

    /// The address of a global variable, if it has one of that name.
    fn symbol(&self, name: &str) -> Result<Option<Address>>;
}

/// Which ends of a copy are in a module's own memory. A graph's copy cannot move between that and a pool's.
#[derive(Clone, Copy, Default)]
pub struct CopyEnds {
    pub(crate) to_module: bool,
    pub(crate) from_module: bool,
}

/// Work that can be part of a graph.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "most are launches, and each is overwritten in place")]
pub enum Command {
    /// As [`Stream::zero`].
    Zero { to: Address, bytes: usize },
    /// As [`Stream::copy`].
    Copy { to: Address, from: Address, bytes: usize, ends: CopyEnds },
    /// As [`Module::launch`].
    Launch { module: Arc<dyn Module>, grid: Grid, parameters: Parameters },
}

impl Command {
    /// What an update cannot change: its kind, a clear's size, a copy's ends, and a launch's module. The address of
    /// that is even, and not small.
    pub(crate) fn kind(&self) -> usize {
        match self {
            Self::Zero { bytes, .. } => 2 * bytes + 1,
            Self::Copy { ends, .. } => 2 * usize::from(ends.to_module) + 4 * usize::from(ends.from_module),
            Self::Launch { module, .. } => Arc::as_ptr(module).addr(),
        }
    }

    /// Whether either can take the other's place in a graph.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.kind() == other.kind()
    }

    /// Becomes a copy of a command that it is like, and says whether that has changed it. It allocates nothing.
    pub(crate) fn follow(&mut self, other: &Self) -> bool {
        match (self, other) {
            (Self::Launch { grid, parameters, .. }, Self::Launch { grid: new_grid, parameters: new, .. }) => {
                let has_changed = grid != new_grid || parameters.words != new.words;
                if has_changed {
                    *grid = *new_grid;
                    parameters.copy_from(new);
                }
                has_changed
            }
            (Self::Zero { to, .. }, Self::Zero { to: new, .. }) => replace(to, *new) != *new,
            (
                Self::Copy { to, from, bytes, .. },
                Self::Copy { to: new_to, from: new_from, bytes: new_bytes, .. },
            ) => {
                let old = (replace(to, *new_to), replace(from, *new_from), replace(bytes, *new_bytes));
                old != (*new_to, *new_from, *new_bytes)
            }
            _ => unreachable!("the commands are alike"),
        }
    }

    /// Queues it by itself.
    ///
    /// # Safety
    ///
    /// As for the method that it stands for.
    pub(crate) unsafe fn run(&self, stream: &dyn Stream) -> Result<()> {
        // SAFETY: the caller's.
        unsafe {
            match self {
                Self::Zero { to, bytes } => stream.zero(*to, *bytes),
                Self::Copy { to, from, bytes, .. } => stream.copy(*to, *from, *bytes),
                Self::Launch { module, grid, parameters } => module.launch(stream, grid, parameters),
            }
        }
    }
}
