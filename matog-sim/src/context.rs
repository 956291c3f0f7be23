//! A GPU's primary context, and what a call can do while it is current.

use std::sync::Arc;

use crate::clock::Operation;
use crate::error::{Code, Result, require};
use crate::function::Function;
use crate::graph::{Executable, Graph};
use crate::handles::Handles;
use crate::injection::Injection;
use crate::machine::MACHINE;
use crate::memory::Memory;
use crate::module::{Image, Module};
use crate::peer::PeerAccess;
use crate::pinned::PinnedMemory;
use crate::ptx::Space;
use crate::queue::Queue;
use crate::stream::{Event, LEGACY, Streams};
use crate::work::Work;

/// The objects that no other context can name.
pub struct Context {
    pub streams: Streams,
    pub modules: Handles<Module>,
    pub functions: Handles<Function>,
    pub graphs: Handles<Graph>,
    pub executables: Handles<Executable>,
}

impl Context {
    pub fn new() -> Self {
        Self {
            streams: Streams::new(),
            modules: Handles::new("module of the current context"),
            functions: Handles::new("function of the current context"),
            graphs: Handles::new("graph of the current context"),
            executables: Handles::new("executable graph of the current context"),
        }
    }
}

/// The current context, with all that it shares with the others.
pub struct Current<'a> {
    pub gpu: usize,
    pub context: &'a mut Context,
    /// How often the context of each GPU is retained.
    pub retains: &'a [usize],
    pub memory: &'a mut Memory,
    pub pinned: &'a mut PinnedMemory,
    pub queue: &'a mut Queue,
    pub events: &'a mut Handles<Event>,
    pub peers: &'a mut PeerAccess,
    pub injection: &'a mut Injection,
}

impl Current<'_> {
    pub fn wait(&mut self, operation: &Operation) -> Result<()> {
        self.queue.wait(operation, self.memory)
    }

    /// Waits for all work of this context.
    pub fn synchronize(&mut self) -> Result<()> {
        let end = self.queue.push(self.gpu, LEGACY, Work::Mark, self.context.streams.last_operations());
        self.wait(&end)
    }

    /// Counts an allocation, and fails if a test has asked for that.
    pub fn count_allocation(&mut self) -> Result<()> {
        if self.injection.refused_allocations.picks_next() { Err(Code::OUT_OF_MEMORY.into()) } else { Ok(()) }
    }

    /// Checks that some work could be queued now. Its memory and its function must still be live when it runs.
    pub fn check(&mut self, work: &Work) -> Result<()> {
        match work {
            Work::Kernel { function, shape, .. } => self.context.functions.get(*function)?.check(*shape),
            Work::Transfer(transfer) => {
                let addresses = transfer.device_addresses();
                if let [to, from] = addresses[..] {
                    require(to.abs_diff(from) >= transfer.size as u64, "the two ranges of a copy overlap")?;
                }
                let check = |address| self.memory.check(self.gpu, address, transfer.size, Space::Generic);
                addresses.into_iter().try_for_each(check)
            }
            Work::Mark | Work::Allocate | Work::Free(_) => Ok(()),
        }
    }

    /// Checks some work, and queues it.
    pub fn submit(&mut self, stream: usize, work: Work) -> Result<Arc<Operation>> {
        self.check(&work)?;
        self.enqueue(stream, work, None)
    }

    /// Queues work behind that of its stream, and behind `after`.
    pub fn enqueue(
        &mut self,
        stream: usize,
        work: Work,
        after: Option<Arc<Operation>>,
    ) -> Result<Arc<Operation>> {
        let mut predecessors = self.make_room(stream)?;
        predecessors.extend(after);
        self.append(stream, work, predecessors)
    }

    /// Runs the oldest work of a stream that is full. Returns what the stream's next operation has to wait for.
    fn make_room(&mut self, stream: usize) -> Result<Vec<Arc<Operation>>> {
        if let Some(oldest) = self.context.streams.get(stream)?.overflow() {
            self.queue.run_until(&oldest, self.memory);
            self.queue.check_fault(self.gpu)?;
        }
        self.context.streams.predecessors(stream)
    }

    fn append(&mut self, stream: usize, work: Work, after: Vec<Arc<Operation>>) -> Result<Arc<Operation>> {
        let operation = self.queue.push(self.gpu, stream.max(LEGACY), work, after);
        self.context.streams.get(stream)?.push(operation.clone());
        Ok(operation)
    }

    /// Queues a copy of each node. The stream sees them as one operation.
    pub fn launch_graph(&mut self, executable: usize, stream: usize) -> Result<()> {
        let Executable { graph, last_launch, .. } = self.context.executables.get(executable)?;
        let nodes = graph.nodes.clone();
        let last_launch = last_launch.clone();
        nodes.iter().try_for_each(|node| self.check(&node.work))?;
        let mut predecessors = self.make_room(stream)?;
        predecessors.extend(last_launch);

        let mut operations: Vec<Arc<Operation>> = Vec::new();
        for node in nodes {
            let mut after = predecessors.clone();
            after.extend(node.dependencies.iter().map(|&position| operations[position].clone()));
            operations.push(self.queue.push(self.gpu, stream.max(LEGACY), node.work, after));
        }
        predecessors.extend(operations);
        let end = self.append(stream, Work::Mark, predecessors)?;
        self.context.executables.get(executable)?.last_launch = Some(end);
        Ok(())
    }

    pub fn load(&mut self, image: &Image) -> Result<usize> {
        let mut module = Module::load(image, self.gpu, self.memory)?;
        let programs = std::mem::take(&mut module.programs);
        let handle = self.context.modules.add(module);
        for program in programs {
            self.context.functions.add(Function::new(handle, MACHINE.cards[self.gpu], program));
        }
        Ok(handle)
    }

    pub fn unload(&mut self, module: usize) -> Result<()> {
        self.context.functions.retain(|function| function.module != module);
        self.context.modules.remove(module)?.unload(self.gpu, self.memory, self.queue.host())
    }

    pub fn function(&mut self, module: usize, name: &str) -> Result<usize> {
        self.context.modules.get(module)?;
        let is_wanted = |function: &Function| function.module == module && function.program.name == name;
        Ok(self.context.functions.find(is_wanted).ok_or(Code::NOT_FOUND)?)
    }
}
