//! The queued work of all GPUs. It runs only when something waits, and then in a seeded order that respects its
//! dependencies.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use fastrand::Rng;

use crate::clock::{Clock, Operation};
use crate::error::{Code, Error, Result};
use crate::log;
use crate::memory::Memory;
use crate::work::Work;

/// Which of the work that could start runs next. Among equals the choice is random.
#[derive(Clone, Copy)]
enum Preference {
    None,
    /// Nothing runs but what the awaited operation depends on.
    Needed,
    /// What the awaited operation depends on runs only when nothing else can.
    Unneeded,
}

struct Task {
    work: Work,
    operation: Arc<Operation>,
    after: Vec<Arc<Operation>>,
    /// The host's time when it was queued.
    queued_at: u64,
}

impl Task {
    fn can_start(&self) -> bool {
        self.after.iter().all(|earlier| earlier.has_run())
    }
}

#[derive(Default)]
struct Chain {
    /// Those that have not run.
    tasks: VecDeque<Task>,
    /// How many it has ever had.
    length: u64,
}

pub struct Queue {
    chains: Vec<Chain>,
    operations: u64,
    /// What the host has waited for. Its threads count as one, because their own order cannot be seen.
    host: Clock,
    /// The latest end of what the host has waited for.
    host_time: u64,
    rng: Rng,
    preference: Preference,
    /// By GPU. Once some work has failed, the rest of that GPU's is skipped.
    faults: HashMap<usize, Code>,
    /// Work may fail during a call on another GPU, which reports the reason and still succeeds.
    pub unreported: Vec<Error>,
}

impl Queue {
    pub fn new(seed: u64) -> Self {
        let mut queue = Self {
            chains: Vec::new(),
            operations: 0,
            host: Clock::default(),
            host_time: 0,
            rng: Rng::with_seed(0),
            preference: Preference::None,
            faults: HashMap::new(),
            unreported: Vec::new(),
        };
        queue.seed(seed);
        queue
    }

    pub fn seed(&mut self, seed: u64) {
        self.rng.seed(seed);
        self.preference = [Preference::None, Preference::Needed, Preference::Unneeded][(seed % 3) as usize];
    }

    pub fn host(&self) -> &Clock {
        &self.host
    }

    pub fn check_fault(&self, gpu: usize) -> Result<()> {
        self.faults.get(&gpu).map_or(Ok(()), |&code| Err(code.into()))
    }

    pub fn clear_fault(&mut self, gpu: usize) {
        self.faults.remove(&gpu);
    }

    /// Queues work behind `after`, and behind all that the host has waited for.
    pub fn push(
        &mut self,
        gpu: usize,
        stream: usize,
        work: Work,
        after: Vec<Arc<Operation>>,
    ) -> Arc<Operation> {
        let mut clock = self.host.clone();
        for earlier in &after {
            clock.join(&earlier.clock);
        }
        let chain = self.chain_behind(&clock);
        clock.advance(chain);
        self.chains[chain].length += 1;
        self.operations += 1;
        let number = self.operations;
        let end = OnceLock::new();
        let operation = Arc::new(Operation { number, name: work.name(), gpu, stream, chain, clock, end });
        let task = Task { work, operation: operation.clone(), after, queued_at: self.host_time };
        self.chains[chain].tasks.push_back(task);
        operation
    }

    /// A chain whose every operation a clock includes. It may be a new one.
    fn chain_behind(&mut self, clock: &Clock) -> usize {
        let found = (0..self.chains.len()).find(|&chain| clock.get(chain) == self.chains[chain].length);
        found.unwrap_or_else(|| {
            self.chains.push(Chain::default());
            self.chains.len() - 1
        })
    }

    /// The host waits for an operation, which then happens before all that is queued later.
    pub fn wait(&mut self, awaited: &Operation, memory: &mut Memory) -> Result<()> {
        let end = self.run_until(awaited, memory);
        self.host.join(&awaited.clock);
        self.host_time = self.host_time.max(end);
        self.check_fault(awaited.gpu)
    }

    /// Runs work until an operation has ended, and returns when that was. This orders nothing.
    pub fn run_until(&mut self, awaited: &Operation, memory: &mut Memory) -> u64 {
        loop {
            if let Some(&end) = awaited.end.get() {
                return end;
            }
            let task = self.take_next(awaited);
            self.run(task, memory);
        }
    }

    fn take_next(&mut self, awaited: &Operation) -> Task {
        let ready =
            self.chains.iter().filter_map(|chain| chain.tasks.front()).filter(|task| task.can_start());
        let is_preferred = |task: &&Task| match self.preference {
            Preference::None => true,
            Preference::Needed => awaited.clock.includes(&task.operation),
            Preference::Unneeded => !awaited.clock.includes(&task.operation),
        };
        let (preferred, others): (Vec<_>, Vec<_>) = ready.partition(is_preferred);
        let candidates = if preferred.is_empty() { others } else { preferred };
        let chain = self.rng.choice(candidates).expect("the oldest task waits for no other").operation.chain;
        self.chains[chain].tasks.pop_front().expect("it was just found")
    }

    fn run(&mut self, task: Task, memory: &mut Memory) {
        let Task { work, operation, after, queued_at } = task;
        let start = after.iter().filter_map(|earlier| earlier.end.get().copied()).fold(queued_at, u64::max);
        let mut end = start;
        if self.check_fault(operation.gpu).is_ok() {
            let entry = work.log_entry();
            match work.run(&operation, memory) {
                Ok(cost) => {
                    end += cost;
                    if let Some((kind, bytes)) = entry {
                        log::work(kind, &operation, start..end, bytes);
                    }
                }
                Err(error) => {
                    self.faults.insert(operation.gpu, error.code);
                    self.unreported.push(error);
                }
            }
        }
        operation.end.get_or_init(|| end);
    }
}
