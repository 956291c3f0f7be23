//! Holds back the commands of a step that repeats, and runs each sequence that has settled as a graph.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use crate::Result;
use crate::backend::{Command, Graph, Module, Parameters, Stream};
use crate::properties::Grid;

/// A sequence gets a graph once it has been seen this often.
const SIGHTINGS: i32 = 3;

/// If the driver refuses a graph, its sequence must be seen this much more often before the next attempt.
const SIGHTINGS_AFTER_REFUSAL: i32 = 32;

/// A sequence is forgotten after so many runs of the step without it. One that has a graph is kept for longer.
const RUNS_KEPT: u64 = 8;
const RUNS_KEPT_WITH_GRAPH: u64 = 256;

const MOST_SEQUENCES: usize = 64;

/// A longer sequence is divided, so that the device is not kept waiting for the host.
const MOST_COMMANDS: usize = 1024;

/// A graph, with the commands that it would run now.
struct Built {
    graph: Box<dyn Graph>,
    commands: Vec<Command>,
}

impl Built {
    fn is_like(&self, commands: &[Command]) -> bool {
        self.commands.len() == commands.len()
            && self.commands.iter().zip(commands).all(|(own, other)| own.is_like(other))
    }

    /// After an error nothing has run, and the graph is of no more use.
    ///
    /// # Safety
    ///
    /// It is like these commands, which are fit to run on the stream.
    unsafe fn launch(&mut self, commands: &[Command], stream: &dyn Stream) -> Result<()> {
        for (index, (own, command)) in self.commands.iter_mut().zip(commands).enumerate() {
            if own.follow(command) {
                // SAFETY: the caller's.
                unsafe { self.graph.update(index, command) }?;
            }
        }
        // SAFETY: the graph now holds just these commands.
        unsafe { self.graph.launch(stream) }
    }
}

/// Commands that follow each other with no other work between them.
struct Sequence {
    /// A hash of their kinds.
    key: usize,
    sightings: i32,
    /// The run of the step in which it was last seen.
    latest_run: u64,
    built: Option<Built>,
}

impl Sequence {
    /// Queues the commands as a graph if they have settled, and says whether it has.
    ///
    /// # Safety
    ///
    /// The commands are fit to run on the stream.
    unsafe fn try_launch(&mut self, commands: &[Command], stream: &dyn Stream) -> Result<bool> {
        self.sightings = self.sightings.saturating_add(1);
        let Some(concurrent) = stream.concurrent().filter(|_| self.sightings >= SIGHTINGS) else {
            return Ok(false);
        };
        let mut built = match self.built.take().filter(|built| built.is_like(commands)) {
            Some(built) => built,
            // SAFETY: the caller's.
            None => Built { graph: unsafe { concurrent.graph(commands) }?, commands: commands.to_vec() },
        };
        // SAFETY: the caller's, and it was built from commands like these.
        unsafe { built.launch(commands, stream) }?;
        self.built = Some(built);
        Ok(true)
    }
}

#[derive(Default)]
pub(crate) struct Step {
    /// The first `held` are held back. The others are left from earlier, to be overwritten.
    commands: Vec<Command>,
    held: usize,
    sequences: Vec<Sequence>,
    runs: u64,
    /// The thread that runs it. The work of any other is not held back.
    thread: Option<ThreadId>,
    /// How many graphs it has launched.
    pub graph_launches: u64,
    /// The first failure of a command that was held back.
    failure: Option<crate::Error>,
}

impl Step {
    /// Starts a run on this thread.
    pub(super) fn begin(&mut self) {
        self.runs += 1;
        self.thread = Some(thread::current().id());
    }

    /// Ends a run whose commands have been flushed, and reports the first failure among them.
    pub(super) fn end(&mut self) -> Result<()> {
        self.sequences.retain(|sequence| {
            let kept = if sequence.built.is_some() { RUNS_KEPT_WITH_GRAPH } else { RUNS_KEPT };
            self.runs - sequence.latest_run < kept
        });
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Whether it has room for one more command of this thread's.
    pub(super) fn takes_commands(&self) -> bool {
        thread_local! {
            static THREAD: ThreadId = thread::current().id();
        }
        self.held < MOST_COMMANDS && self.thread == Some(THREAD.with(|id| *id))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held == 0
    }

    /// # Safety
    ///
    /// The command is fit to run on the stream until the step is next flushed.
    pub(super) unsafe fn hold(&mut self, command: Command) {
        match self.commands.get_mut(self.held) {
            Some(earlier) => *earlier = command,
            None => self.commands.push(command),
        }
        self.held += 1;
    }

    /// As [`Self::hold`], but in a step that has settled it copies only the parameters' own bytes.
    ///
    /// # Safety
    ///
    /// As for [`Self::hold`].
    pub(super) unsafe fn hold_launch(
        &mut self,
        module: &Arc<dyn Module>,
        grid: &Grid,
        parameters: &Parameters,
    ) {
        if let Some(Command::Launch { module: own_module, grid: own_grid, parameters: own_parameters }) =
            self.commands.get_mut(self.held)
            && Arc::ptr_eq(own_module, module)
        {
            *own_grid = *grid;
            own_parameters.copy_from(parameters);
            self.held += 1;
            return;
        }
        let command = Command::Launch { module: module.clone(), grid: *grid, parameters: parameters.clone() };
        // SAFETY: the caller's.
        unsafe { self.hold(command) }
    }

    /// Queues the commands that are held back.
    pub(super) fn flush(&mut self, stream: &dyn Stream) -> Result<()> {
        let commands = &self.commands[..std::mem::take(&mut self.held)];
        if commands.len() > 1
            && let Some(sequence) = find_or_add(&mut self.sequences, commands)
        {
            sequence.latest_run = self.runs;
            // SAFETY: whoever held each command back has vouched for it.
            match unsafe { sequence.try_launch(commands, stream) } {
                Ok(false) => {}
                Ok(true) => {
                    self.graph_launches += 1;
                    return Ok(());
                }
                Err(error) => {
                    tracing::warn!(%error, "a step runs without its graph");
                    sequence.sightings = SIGHTINGS - SIGHTINGS_AFTER_REFUSAL;
                }
            }
        }
        // SAFETY: as above.
        let outcome = commands.iter().try_for_each(|command| unsafe { command.run(stream) });
        if let Err(error) = &outcome {
            self.failure.get_or_insert_with(|| error.clone());
        }
        outcome
    }
}

/// `None` if the sequence is new, and there is no room for it.
fn find_or_add<'a>(sequences: &'a mut Vec<Sequence>, commands: &[Command]) -> Option<&'a mut Sequence> {
    let key = commands.iter().fold(commands.len(), |key, command| key.wrapping_mul(31) ^ command.kind());
    let index = sequences.iter().position(|sequence| sequence.key == key).unwrap_or(sequences.len());
    if index == sequences.len() && index < MOST_SEQUENCES {
        sequences.push(Sequence { key, sightings: 0, latest_run: 0, built: None });
    }
    sequences.get_mut(index)
}
