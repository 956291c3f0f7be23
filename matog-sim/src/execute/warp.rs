//! Runs a warp. Its lanes split into paths at a divergent branch, and paths join when they are at the same
//! instruction.

use super::registers::{Mask, Registers, lanes, select};
use super::state::{self, State};
use super::{access, collective, texture};
use crate::arithmetic::LANES;
use crate::error::{Code, Result};
use crate::memory::JUNK;
use crate::program::{Collective, CollectiveKind, Operation, Program, Special};

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Ready,
    /// At a warp operation whose other lanes have not come yet.
    AtCollective,
    AtBarrier,
}

/// Lanes that are at the same instruction.
#[derive(Clone, Copy)]
struct Path {
    position: usize,
    mask: Mask,
    status: Status,
}

pub struct Warp {
    pub registers: Registers,
    /// The local memory of each lane in turn.
    local: Vec<u8>,
    /// Its number within the block.
    index: u64,
    /// The lanes that have not exited.
    alive: Mask,
    /// All paths but the one that is running.
    paths: Vec<Path>,
}

impl Warp {
    pub fn new(program: &Program) -> Self {
        let local = vec![JUNK; LANES * program.local_bytes];
        Self { registers: Registers::new(program), local, index: 0, alive: 0, paths: Vec::new() }
    }

    /// Makes this the warp of that number in the current block.
    pub fn start(&mut self, index: u64, state: &State) {
        let shape = state.shape;
        let first = index * LANES as u64;
        let mut next = state::coordinates(first, shape.threads);
        let threads: [_; LANES] = std::array::from_fn(|_| {
            let thread = next;
            for (coordinate, extent) in next.iter_mut().zip(shape.threads) {
                *coordinate += 1;
                if *coordinate < extent {
                    break;
                }
                *coordinate = 0;
            }
            thread
        });
        for &(register, special) in &state.program.specials {
            self.registers[register] = match special {
                Special::Thread(axis) => threads.map(|thread| thread[axis].into()),
                Special::Threads(axis) => [shape.threads[axis].into(); LANES],
                Special::Block(axis) => [state.block[axis].into(); LANES],
                Special::Blocks(axis) => [shape.blocks[axis].into(); LANES],
                Special::Lane => std::array::from_fn(|lane| lane as u64),
                Special::LowerLanes => std::array::from_fn(|lane| (1 << lane) - 1),
                Special::Workspace { shift } => [u64::from((state.workspace >> shift) as u32); LANES],
                Special::DynamicSharedBytes => [shape.shared_bytes.into(); LANES],
            };
        }
        let count = (state::volume(shape.threads) - first).min(LANES as u64);
        self.index = index;
        self.alive = Mask::MAX >> (LANES as u64 - count);
        self.park(0, self.alive, Status::Ready);
    }

    pub fn alive(&self) -> Mask {
        self.alive
    }

    pub fn has_finished(&self) -> bool {
        self.alive == 0
    }

    pub fn is_at_barrier(&self) -> bool {
        self.paths.iter().all(|path| path.status == Status::AtBarrier)
    }

    /// The instructions at which its lanes wait.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.paths.iter().map(|path| path.position)
    }

    pub fn leave_barrier(&mut self) {
        for path in &mut self.paths {
            path.position += 1;
            path.status = Status::Ready;
        }
    }

    /// Runs until each lane has exited or is at a barrier, or until its turn ends.
    pub fn run(&mut self, state: &mut State) -> Result<()> {
        loop {
            while let Some(path) = self.take_first(state.program) {
                self.run_path(path, state)?;
                if state.counts.instructions >= state.end_of_turn {
                    return Ok(());
                }
            }
            if self.is_at_barrier() {
                return Ok(());
            }
            self.pass_warp_barriers(state.program)?;
        }
    }

    fn park(&mut self, position: usize, mask: Mask, status: Status) {
        if mask != 0 {
            self.paths.push(Path { position, mask, status });
        }
    }

    /// The position of the path that is ready and has the lowest rank.
    fn first_ready(&self, program: &Program) -> Option<usize> {
        let ready = self.paths.iter().filter(|path| path.status == Status::Ready);
        ready.map(|path| path.position).min_by_key(|&position| program.ranks[position])
    }

    /// Takes the path that runs next, joined with all others at its instruction.
    fn take_first(&mut self, program: &Program) -> Option<Path> {
        let position = self.first_ready(program)?;
        let joining =
            self.paths.extract_if(.., |path| path.position == position && path.status != Status::AtBarrier);
        let mask = joining.fold(0, |mask, path| mask | path.mask);
        Some(Path { position, mask, status: Status::Ready })
    }

    /// Runs a path until it splits, ends, waits, or has to let another one run.
    fn run_path(&mut self, path: Path, state: &mut State) -> Result<()> {
        let program = state.program;
        let Path { mut position, mask, .. } = path;
        let rival_rank = self.first_ready(program).map_or(usize::MAX, |rival| program.ranks[rival]);
        loop {
            let instruction = &program.instructions[position];
            let active = instruction.guard.map_or(mask, |guard| mask & self.registers.holds(guard));
            state.counts.instructions += 1;
            let outcome = match &instruction.operation {
                _ if active == 0 => Ok(0),
                operation => self.step(operation, position, active, state),
            };
            let place = |error: crate::error::Error| {
                error.within(format_args!("warp {}, `{}`", self.index, instruction.opcode))
            };
            let diverted = outcome.map_err(place)?;
            position += 1;
            if diverted != 0 || program.ranks[position] >= rival_rank {
                self.park(position, mask & !diverted, Status::Ready);
                return Ok(());
            }
        }
    }

    /// Runs one instruction, and returns the lanes that do not go on to the next.
    #[inline]
    fn step(
        &mut self,
        operation: &Operation,
        position: usize,
        active: Mask,
        state: &mut State,
    ) -> Result<Mask> {
        match operation {
            Operation::Assign(assignments) => self.registers.assign(assignments, active),
            Operation::Access(access) => {
                access::request(access, active, &mut self.registers, &mut self.local, state)?
            }
            Operation::Texture(read) => texture::request(read, active, &mut self.registers, state)?,
            Operation::ActiveMask(target) => self.registers.write(*target, &[active.into(); LANES], active),
            Operation::Clock(target) => {
                // The clock runs fast, so that a kernel that waits on it ends soon.
                self.registers.write(*target, &[1000 * state.counts.instructions; LANES], active);
            }
            Operation::Collective(collective) => return self.collective(collective, position, active),
            Operation::Branch(label) => {
                self.park(state.program.labels[*label], active, Status::Ready);
                return Ok(active);
            }
            Operation::Switch(index, labels) => {
                for lane in lanes(active) {
                    let label = labels.get(self.registers[*index][lane] as u32 as usize);
                    let label =
                        label.ok_or_else(|| Code::ILLEGAL_INSTRUCTION.because("a jump outside its table"))?;
                    self.park(state.program.labels[*label], 1 << lane, Status::Ready);
                }
                return Ok(active);
            }
            Operation::Barrier(_) => {
                self.park(position, active, Status::AtBarrier);
                return Ok(active);
            }
            Operation::Exit => {
                self.alive &= !active;
                for path in self.paths.iter_mut().filter(|path| path.status == Status::AtCollective) {
                    path.status = Status::Ready;
                }
                return Ok(active);
            }
            Operation::Trap { is_assertion: true } => return Err(Code::ASSERT.because("an assertion failed")),
            Operation::Trap { is_assertion: false } => {
                return Err(Code::LAUNCH_FAILED.because("the kernel trapped"));
            }
        }
        Ok(0)
    }

    /// The living lanes that a lane waits for at a warp operation.
    fn members(&self, collective: &Collective, lane: usize) -> Mask {
        self.registers[collective.members][lane] as Mask & self.alive
    }

    /// Runs a warp operation for the groups that are complete, and returns the lanes that have to wait.
    fn collective(&mut self, collective: &Collective, position: usize, active: Mask) -> Result<Mask> {
        if let Some(lane) = lanes(active).find(|&lane| self.members(collective, lane) >> lane & 1 == 0) {
            return Err(Code::ILLEGAL_INSTRUCTION.because(format_args!("lane {lane} is not in its own mask")));
        }
        let waiting = select(active, |lane| self.members(collective, lane) & !active != 0);
        collective::exchange(collective, active & !waiting, &mut self.registers);
        self.park(position, waiting, Status::AtCollective);
        Ok(waiting)
    }

    /// When no path is ready, lets lanes go on that wait for each other at different `__syncwarp`s.
    fn pass_warp_barriers(&mut self, program: &Program) -> Result<()> {
        let warp_barrier = |path: &Path| match &program.instructions[path.position].operation {
            Operation::Collective(barrier @ Collective { kind: CollectiveKind::Synchronize, .. }) => {
                Some(barrier)
            }
            _ => None,
        };
        let arrived = self.paths.iter().filter(|path| warp_barrier(path).is_some());
        let arrived = arrived.fold(0, |mask, path| mask | path.mask);
        for path in std::mem::take(&mut self.paths) {
            let is_free =
                |lane| warp_barrier(&path).is_some_and(|barrier| self.members(barrier, lane) & !arrived == 0);
            let free = select(path.mask, is_free);
            self.park(path.position + 1, free, Status::Ready);
            self.park(path.position, path.mask & !free, path.status);
        }
        if self.first_ready(program).is_none() {
            let reason =
                format!("warp {}: a divergent warp operation: lanes in its mask never come", self.index);
            return Err(Code::ILLEGAL_INSTRUCTION.because(reason));
        }
        Ok(())
    }
}
