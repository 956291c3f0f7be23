//! Runs a few blocks of a launch on the CPU with every access logged, and finds the elements and leaves that they use.

use std::collections::HashMap;

use super::cache::{Prepared, VariantCache};
use crate::error::ensure;
use crate::layout::{Accesses, ElementUse, LeafSet, Mapping, WARP};
use crate::properties::{Backend, Part};
use crate::services::ArrayBuffer;
use crate::variant::{Call, Settings};
use crate::{Error, Result};

/// Where the runs of traced blocks start, as shares of the grid. Its edges are seldom typical.
const STARTS: [f64; 2] = [0.37, 0.61];

/// Each run has at least this many threads.
const RUN_THREADS: u64 = 512;

/// The most uses that are kept of one array.
const MAX_USES: usize = 4096;

/// The first part of `matog_log` in `trace.h`. The accesses follow it.
#[repr(C)]
struct Log {
    arrays: u64,
    count: u64,
    address: [u64; MAX_ARRAYS],
    bytes: [u64; MAX_ARRAYS],
    seen: [u64; MAX_ARRAYS],
    logged: [[u16; 1024]; MAX_ARRAYS],
}

const MAX_ARRAYS: usize = 64;

/// The same as `matog_logged_access` in `trace.h`.
#[repr(C)]
struct LoggedAccess {
    offset: u64,
    bytes: u32,
    thread: u16,
    array: u8,
    is_store: u8,
}

/// Gathers the uses of one array of whole structs.
struct Decoder {
    /// The leaf that starts at each byte of an element.
    leaf_at: Vec<Option<usize>>,
    uses: Vec<(ElementUse, LeafSet)>,
    /// The index in `uses` of each thread and position.
    known: HashMap<(u32, usize), usize>,
    turns: HashMap<u32, u32>,
    logged: u64,
    seen: u64,
}

impl Decoder {
    fn new(mapping: &Mapping) -> Option<Self> {
        let placement = mapping.as_structs()?;
        let mut leaf_at = vec![None; placement.size];
        for (leaf, offset) in placement.offsets.into_iter().enumerate() {
            leaf_at[offset] = Some(leaf);
        }
        Some(Self {
            leaf_at,
            uses: Vec::new(),
            known: HashMap::new(),
            turns: HashMap::new(),
            logged: 0,
            seen: 0,
        })
    }

    fn add(&mut self, thread: u32, access: &LoggedAccess) {
        self.logged += 1;
        let size = self.leaf_at.len();
        for byte in access.offset as usize..access.offset as usize + access.bytes as usize {
            let Some(leaf) = self.leaf_at[byte % size] else { continue };
            let position = byte / size;
            let index = *self.known.entry((thread, position)).or_insert_with(|| {
                let turn = self.turns.entry(thread).or_default();
                self.uses.push((ElementUse { thread, turn: *turn, position, leaves: 0 }, LeafSet::default()));
                *turn += 1;
                self.uses.len() - 1
            });
            let LeafSet { loaded, stored } = &mut self.uses[index].1;
            let leaves = if access.is_store == 0 { loaded } else { stored };
            if let Err(place) = leaves.binary_search(&leaf) {
                leaves.insert(place, leaf);
            }
        }
    }

    /// The launch has `scale` times as many blocks as were traced.
    fn finish(mut self, scale: f64) -> Accesses {
        let count = self.uses.len();
        self.uses.sort_by_key(|(used, _)| (used.request(), used.thread));
        self.uses.truncate(MAX_USES);
        let kept =
            self.logged as f64 / self.seen.max(1) as f64 * self.uses.len() as f64 / count.max(1) as f64;
        let mut accesses =
            Accesses { scale: if count == 0 { 0.0 } else { scale / kept }, ..Accesses::default() };
        let mut numbers = HashMap::new();
        for (used, set) in self.uses {
            let leaves = *numbers.entry(set).or_insert_with_key(|set| {
                accesses.leaf_sets.push(set.clone());
                accesses.leaf_sets.len() - 1
            });
            accesses.uses.push(ElementUse { leaves, ..used });
        }
        accesses
    }
}

/// The blocks to trace, of a grid of this many.
fn traced_blocks(blocks: u64, block_threads: u64) -> Vec<u64> {
    let length = RUN_THREADS.div_ceil(block_threads).min(blocks);
    let mut traced = Vec::new();
    for start in STARTS {
        let first = ((start * blocks as f64) as u64).min(blocks - length);
        traced.extend(first..first + length);
    }
    traced.sort_unstable();
    traced.dedup();
    traced
}

impl VariantCache {
    /// The variant with these settings that logs its accesses.
    pub fn prepare_traced(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        settings: &Settings,
    ) -> Result<Prepared> {
        let device = self.context.properties();
        ensure!(device.backend == Backend::Host, "only the CPU can trace a kernel");
        let shape = self.program.shape(call, settings, device)?;
        let mut build = self.program.build(call, mappings, settings, &shape, device)?;
        build.is_traced = true;
        self.find_or_add(call, mappings, settings, shape, build)
    }

    /// How a few blocks use each array argument that is laid out as whole structs.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], with a variant from [`Self::prepare_traced`] that no other thread runs meanwhile.
    pub unsafe fn trace(
        &self,
        call: &Call,
        mut prepared: Prepared,
        arrays: &[&ArrayBuffer],
    ) -> Result<Vec<Option<Accesses>>> {
        let traced_arrays = &arrays[..call.passed().min(MAX_ARRAYS)];
        let mut decoders = Vec::from_iter(traced_arrays.iter().map(|array| Decoder::new(&array.mapping)));
        let mut grid = prepared.shape.grid.ok_or_else(|| Error::invalid("the launch has no threads"))?;
        let module = self.context.loader.load(prepared.code())?;
        let address = module.symbol("matog_trace")?.ok_or_else(|| Error::invalid("the code has no log"))?;
        let log = std::ptr::with_exposed_provenance_mut::<Log>(address as usize);

        let block_threads: u32 = grid.threads.iter().product();
        let blocks = traced_blocks(grid.block_count(), block_threads.into());
        for (number, &block) in (0..).zip(&blocks) {
            // SAFETY: the CPU's module has this variable, which is all integers, and no kernel is running.
            let empty = unsafe {
                log.write_bytes(0, 1);
                &mut *log
            };
            empty.arrays = traced_arrays.len() as u64;
            for (index, array) in traced_arrays.iter().enumerate() {
                empty.address[index] = array.address();
                empty.bytes[index] = array.geometry.bytes as u64;
            }
            grid.part = Some(Part { first: block, count: 1 });
            prepared.shape.grid = Some(grid);
            // SAFETY: the caller's. One block runs on one thread, so the log has one writer.
            unsafe { self.replay(call, &prepared, arrays) }?;
            // SAFETY: a launch on the CPU has ended when it returns, and has put this many accesses after the rest.
            let (filled, accesses) = unsafe {
                (&*log, std::slice::from_raw_parts(log.add(1).cast::<LoggedAccess>(), (*log).count as usize))
            };
            let first_thread = number * block_threads.next_multiple_of(WARP);
            for access in accesses {
                if let Some(Some(decoder)) = decoders.get_mut(usize::from(access.array)) {
                    decoder.add(first_thread + u32::from(access.thread), access);
                }
            }
            for (decoder, seen) in decoders.iter_mut().zip(filled.seen) {
                if let Some(decoder) = decoder {
                    decoder.seen += seen;
                }
            }
        }
        let scale = grid.block_count() as f64 / blocks.len() as f64;
        Ok(decoders.into_iter().map(|decoder| Some(decoder?.finish(scale))).collect())
    }
}
