//! A context: the memory, streams, events and modules behind the handles that the driver gives out.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Code, Error, Result};
use crate::execute::{self, Counts, Shape};
use crate::machine::{
    self, DEFAULT_SHARED_BYTES, MACHINE, MAX_BLOCK, MAX_GRID, MAX_THREADS, MULTIPROCESSOR_BLOCKS,
    MULTIPROCESSOR_THREADS, MULTIPROCESSORS,
};
use crate::memory::Memory;
use crate::module::{Image, Module};
use crate::program::Program;
use crate::ptx::Space;
use crate::queue::{End, Streams, Work};

/// No handle is given out twice, so a stale one is always found out.
pub fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

/// The objects of one kind, by their handles.
pub struct Handles<T> {
    kind: &'static str,
    objects: HashMap<usize, T>,
}

impl<T> Handles<T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, objects: HashMap::new() }
    }

    pub fn add(&mut self, object: T) -> usize {
        let handle = new_handle();
        self.objects.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: usize) -> Result<&mut T> {
        let stale = || Code::INVALID_HANDLE.because(format_args!("{handle:#x} is no live {}", self.kind));
        self.objects.get_mut(&handle).ok_or_else(stale)
    }

    pub fn remove(&mut self, handle: usize) -> Result<T> {
        self.get(handle)?;
        Ok(self.objects.remove(&handle).expect("it was just found"))
    }
}

pub struct Event {
    /// `None` until it is recorded.
    pub end: Option<End>,
    pub is_timed: bool,
    /// It has been asked about since it was recorded.
    pub is_polled: bool,
}

pub struct Function {
    module: usize,
    pub program: Arc<Program>,
    pub max_dynamic_shared: usize,
}

impl Function {
    pub fn static_shared(&self) -> usize {
        self.program.shared.iter().sum()
    }

    pub fn max_threads(&self) -> u64 {
        self.bound().min(self.program.machine_registers.map_or(u64::MAX, machine::threads_that_fit))
    }

    fn bound(&self) -> u64 {
        self.program.max_threads.unwrap_or(u64::MAX).min(MAX_THREADS.into())
    }

    /// The blocks that one multiprocessor holds at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: usize) -> u64 {
        let by_registers = self.program.machine_registers.map_or(u64::MAX, machine::threads_that_fit);
        let by_threads =
            by_registers.min(MULTIPROCESSOR_THREADS.into()) / u64::from(threads.max(1).next_multiple_of(32));
        let by_memory = MACHINE.shared_bytes() / (self.static_shared() + shared_bytes).max(1);
        by_threads.min(by_memory as u64).min(MULTIPROCESSOR_BLOCKS.into())
    }

    fn check(&self, shape: Shape) -> Result<()> {
        let Shape { blocks, threads, shared_bytes, is_cooperative } = shape;
        let resident = || {
            self.resident_blocks(threads.iter().product(), shared_bytes as usize) * u64::from(MULTIPROCESSORS)
        };
        let fits =
            |extents: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&extents[axis]));
        let reason = if !fits(blocks, MAX_GRID) {
            format!("a grid of {blocks:?} is outside the limits of {MAX_GRID:?}")
        } else if !fits(threads, MAX_BLOCK) {
            format!("a block of {threads:?} is outside the limits of {MAX_BLOCK:?}")
        } else if u64::from(threads.iter().product::<u32>()) > self.bound() {
            format!("a block of {threads:?} is past the kernel's bound of {} threads", self.bound())
        } else if shared_bytes as usize > self.max_dynamic_shared {
            format!("{shared_bytes} bytes of shared memory are past the kernel's {}", self.max_dynamic_shared)
        } else if u64::from(threads.iter().product::<u32>()) > self.max_threads() {
            let reason = format!("a block of {threads:?} needs more registers than a multiprocessor has");
            return Err(Code::LAUNCH_OUT_OF_RESOURCES.because(reason));
        } else if is_cooperative && blocks.into_iter().map(u64::from).product::<u64>() > resident() {
            let reason =
                format!("a grid of {blocks:?} is past the {} blocks that can be resident", resident());
            return Err(Code::COOPERATIVE_LAUNCH_TOO_LARGE.because(reason));
        } else {
            return Ok(());
        };
        Err(Code::INVALID_VALUE.because(reason))
    }
}

pub struct Context {
    pub memory: Memory,
    pub streams: Streams,
    pub events: Handles<Event>,
    pub modules: Handles<Module>,
    pub functions: Handles<Function>,
    /// Once queued work has failed, every call fails with its code.
    pub fault: Option<Code>,
}

impl Context {
    pub fn new() -> Self {
        Self {
            memory: Memory::default(),
            streams: Streams::new(MACHINE.seed),
            events: Handles::new("event"),
            modules: Handles::new("module"),
            functions: Handles::new("function"),
            fault: None,
        }
    }

    pub fn wait(&mut self, end: &End) -> Result<()> {
        self.streams.run_until(end, &mut self.memory).inspect_err(|error| self.fault = Some(error.code))
    }

    pub fn enqueue(&mut self, stream: usize, work: Work) -> Result<End> {
        if let Some(oldest) = self.streams.overflow() {
            self.wait(&oldest)?;
        }
        self.streams.push(stream, work, None)
    }

    /// Queues a point that costs nothing.
    pub fn mark(&mut self, stream: usize, after: Option<End>) -> Result<End> {
        self.streams.push(stream, Box::new(|_| Ok(0)), after)
    }

    /// Queues work that reads or writes each of some ranges of `size` bytes. They must be live now, and when it runs.
    pub fn transfer(
        &mut self,
        stream: usize,
        addresses: &[u64],
        size: usize,
        work: impl FnOnce(&mut Memory) -> Result<()> + Send + 'static,
    ) -> Result<End> {
        for &address in addresses {
            let range = self.memory.range(address, size, Space::Generic);
            range.map_err(|error| Error { code: Code::INVALID_VALUE, ..error })?;
        }
        let counts = Counts { instructions: 0, sectors: (addresses.len() * size.div_ceil(32)) as u64 };
        let counted = move |memory: &mut Memory| {
            work(memory).map_err(|error| error.within("a queued transfer"))?;
            Ok(counts.cost())
        };
        self.enqueue(stream, Box::new(counted))
    }

    pub fn load(&mut self, image: &Image) -> Result<usize> {
        let mut module = Module::load(image, &mut self.memory)?;
        let programs = std::mem::take(&mut module.programs);
        let handle = self.modules.add(module);
        for program in programs {
            let mut function = Function { module: handle, program: Arc::new(program), max_dynamic_shared: 0 };
            function.max_dynamic_shared = DEFAULT_SHARED_BYTES.saturating_sub(function.static_shared());
            self.functions.add(function);
        }
        Ok(handle)
    }

    pub fn unload(&mut self, module: usize) -> Result<()> {
        self.functions.objects.retain(|_, function| function.module != module);
        self.modules.remove(module)?.unload(&mut self.memory)
    }

    pub fn function(&mut self, module: usize, name: &str) -> Result<usize> {
        self.modules.get(module)?;
        let mut functions = self.functions.objects.iter();
        let found =
            functions.find(|(_, function)| function.module == module && function.program.name == name);
        Ok(*found.ok_or(Code::NOT_FOUND)?.0)
    }

    pub fn launch(
        &mut self,
        function: usize,
        shape: Shape,
        parameters: Vec<u8>,
        stream: usize,
    ) -> Result<()> {
        let function = self.functions.get(function)?;
        function.check(shape)?;
        let program = Arc::downgrade(&function.program);
        let run = move |memory: &mut Memory| {
            let unloaded = || Code::LAUNCH_FAILED.because("a kernel's module was unloaded before it ran");
            let program = program.upgrade().ok_or_else(unloaded)?;
            let counts = execute::launch(&program, shape, parameters, memory, MACHINE.seed)?;
            counts
                .log()
                .map_err(|error| Code::LAUNCH_FAILED.because(format_args!("MATOG_SIM_COUNTS: {error}")))?;
            Ok(counts.cost())
        };
        self.enqueue(stream, Box::new(run)).map(drop)
    }
}
