//! What an operation does when it runs.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};

use crate::clock::Operation;
use crate::error::{Code, Result};
use crate::execute::{self, Counts, Shape};
use crate::machine::MACHINE;
use crate::memory::Memory;
use crate::pinned::PinnedRange;
use crate::program::Program;
use crate::ptx::Space;
use crate::race::Mode;

#[derive(Clone)]
pub enum Work {
    /// A point in a stream, which does nothing and costs nothing.
    Mark,
    /// The point from which an allocation of a pool may be used.
    Allocate,
    Free(u64),
    Kernel {
        function: usize,
        program: Weak<Program>,
        shape: Shape,
        parameters: Vec<u8>,
    },
    Transfer(Transfer),
}

#[derive(Clone)]
pub struct Transfer {
    pub kind: TransferKind,
    pub from: Source,
    pub to: Destination,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TransferKind {
    Upload,
    Download,
    Copy,
    Memset,
    PeerCopy,
    PeerCopyThroughHost,
}

#[derive(Clone)]
pub enum Source {
    Device(u64),
    Pinned(PinnedRange),
    /// The bytes that pageable memory held at the call.
    Staged(Vec<u8>),
    /// The bytes of one element, which fill the destination.
    Repeated(Vec<u8>),
}

#[derive(Clone)]
pub enum Destination {
    Device(u64),
    Pinned(PinnedRange),
    /// The call waits for the bytes.
    Pageable(Sender<Vec<u8>>),
}

impl Work {
    pub fn copy(kind: TransferKind, to: u64, from: u64, size: usize) -> Self {
        Self::Transfer(Transfer { kind, from: Source::Device(from), to: Destination::Device(to), size })
    }

    pub fn memset(to: u64, element: &[u8], size: usize) -> Self {
        let from = Source::Repeated(element.to_vec());
        Self::Transfer(Transfer { kind: TransferKind::Memset, from, to: Destination::Device(to), size })
    }

    /// What an error calls it.
    pub fn name(&self) -> String {
        match self {
            Self::Mark => "a mark".to_owned(),
            Self::Allocate => "cuMemAllocAsync".to_owned(),
            Self::Free(_) => "cuMemFreeAsync".to_owned(),
            Self::Kernel { program, .. } => program
                .upgrade()
                .map_or("a kernel".to_owned(), |program| format!("kernel `{}`", program.name)),
            Self::Transfer(transfer) => format!("the {}", transfer.kind.name()),
        }
    }

    /// Its kind and its bytes, if it has a line in the log.
    pub fn log_entry(&self) -> Option<(&'static str, usize)> {
        match self {
            Self::Mark | Self::Allocate | Self::Free(_) => None,
            Self::Kernel { .. } => Some(("kernel", 0)),
            Self::Transfer(transfer) => Some((transfer.kind.name(), transfer.size)),
        }
    }

    /// Returns its cost.
    pub fn run(self, operation: &Arc<Operation>, memory: &mut Memory) -> Result<u64> {
        // The owners of a transfer's memory were checked when it was queued.
        memory.begin(operation, matches!(self, Self::Transfer(_)));
        match self {
            Self::Mark | Self::Allocate => Ok(0),
            Self::Free(address) => memory.free_in_stream(address).map(|()| 0),
            Self::Kernel { program, shape, parameters, .. } => {
                let unloaded = || Code::LAUNCH_FAILED.because("a kernel's module was unloaded before it ran");
                let program = program.upgrade().ok_or_else(unloaded)?;
                let counts = execute::launch(&program, shape, parameters, memory, MACHINE.seed)?;
                let unlogged = |error| Code::LAUNCH_FAILED.because(format_args!("MATOG_SIM_COUNTS: {error}"));
                counts.log().map_err(unlogged)?;
                Ok(counts.cost())
            }
            Self::Transfer(transfer) => {
                let sectors = transfer.device_addresses().len() * transfer.size.div_ceil(32);
                transfer.run(operation, memory).map_err(|error| error.within("a queued transfer"))?;
                Ok(Counts { instructions: 0, sectors: sectors as u64 }.cost())
            }
        }
    }
}

impl TransferKind {
    fn name(self) -> &'static str {
        match self {
            Self::Upload => "upload",
            Self::Download => "download",
            Self::Copy => "copy",
            Self::Memset => "memset",
            Self::PeerCopy => "peer_copy",
            Self::PeerCopyThroughHost => "peer_copy_through_host",
        }
    }
}

impl Transfer {
    /// The starts of its ranges of device memory.
    pub fn device_addresses(&self) -> Vec<u64> {
        let mut addresses = Vec::new();
        if let Destination::Device(address) = self.to {
            addresses.push(address);
        }
        if let Source::Device(address) = self.from {
            addresses.push(address);
        }
        addresses
    }

    fn run(self, operation: &Arc<Operation>, memory: &mut Memory) -> Result<()> {
        let Self { from, to, size, .. } = self;
        let bytes = match from {
            Source::Device(address) => memory.access(address, size, Space::Generic, Mode::Read)?.to_vec(),
            Source::Pinned(range) => range.read(operation)?,
            Source::Staged(bytes) | Source::Repeated(bytes) => bytes,
        };
        match to {
            Destination::Device(address) => {
                let range = memory.access(address, size, Space::Generic, Mode::Write)?;
                match bytes[..] {
                    [] => {}
                    [byte] => range.fill(byte),
                    _ => range.chunks_mut(bytes.len()).for_each(|chunk| chunk.copy_from_slice(&bytes)),
                }
            }
            Destination::Pinned(range) => range.write(operation, &bytes)?,
            Destination::Pageable(sender) => sender.send(bytes).expect("the call is waiting"),
        }
        Ok(())
    }
}
