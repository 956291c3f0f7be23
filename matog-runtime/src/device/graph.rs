//! Steps that repeat, and run as graphs.

use std::fmt;

use super::handle::Device;
use super::queue::Queue;
use crate::Result;
use crate::services::Step;

/// Runs a step of your program that repeats as one CUDA graph, which saves the time to start each of its kernels. Made
/// by [`Device::graph`] or [`Queue::graph`].
///
/// The step is ordinary code, which runs every time and borrows its arrays as usual. It has the same results with and
/// without a graph. Other backends just run it.
///
/// ```
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("add.cu", "__global__ void add(int* to, const int* from, int n) { *to = *from + n; }");
/// let add = device.kernel(&source, "add").block(1).build()?;
/// let mut a = device.zeroed::<i32>("a", 1)?;
/// let mut b = device.zeroed::<i32>("b", 1)?;
/// let mut graph = device.graph();
/// for turn in 0..10 {
///     graph.run(|| {
///         unsafe { add.launch(1, (&mut b, &a, turn)) }?;
///         unsafe { add.launch(1, (&mut a, &b, 1)) }
///     })?;
/// }
/// assert_eq!(a.to_vec()?, [55]);
/// # Ok::<(), matog::Error>(())
/// ```
pub struct Graph {
    /// `None` while the queue has it.
    step: Option<Box<Step>>,
    queue: Queue,
}

impl Device {
    /// A graph for a step whose work is on the default queue.
    pub fn graph(&self) -> Graph {
        self.default_queue().graph()
    }
}

impl Queue {
    /// A graph for a step whose work is on this queue.
    pub fn graph(&self) -> Graph {
        Graph { step: Some(Box::default()), queue: self.clone() }
    }
}

/// Ends a step even if its code panics.
struct Running<'a>(&'a mut Graph);

impl Running<'_> {
    fn end(&mut self) -> Result<()> {
        let Graph { step, queue } = &mut *self.0;
        if step.is_some() {
            return Ok(());
        }
        let (ended, outcome) = queue.context().queues.end_step(queue.id());
        *step = Some(ended);
        outcome
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // The panic is what the program hears of.
        let _ = self.end();
    }
}

impl Graph {
    /// Calls `step` once, and returns what it returns. All its work is queued when this returns.
    ///
    /// The launches, copies and clears that it gives the graph's queue are held back until it ends, or until something
    /// needs them. Once the same kernels have come in the same order a few times, they start as one graph. Changed
    /// scalars, sizes and arrays update that graph, and changed kernels, layouts or variants get a new one.
    ///
    /// A step with an error type of its own can pass its result through, as in `graph.run(|| Ok(step()))??`.
    ///
    /// # Errors
    ///
    /// `step` fails, or a kernel faulted. The work that came before the failure runs all the same.
    pub fn run<T>(&mut self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        let queues = &self.queue.context().queues;
        self.step = self.step.take().and_then(|step| queues.begin_step(self.queue.id(), step));
        let mut running = Running(self);
        let outcome = step();
        let ended = running.end();
        outcome.and_then(|value| ended.map(|()| value))
    }

    /// How many times it has started work as a CUDA graph. A settled step of two or more operations adds one, or several
    /// if a transfer or a wait divides it.
    pub fn replays(&self) -> u64 {
        self.step.as_ref().map_or(0, |step| step.graph_launches)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Graph").field("replays", &self.replays()).finish_non_exhaustive()
    }
}
