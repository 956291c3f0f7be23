//! A compiled kernel, loaded into the process and run on the pool.

use std::io::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::abi::{Call, Run, Work};
use super::blocks::{run_block, run_loop};
use super::fiber::fault;
use super::pool::Pool;
use crate::backend::{Address, Grid, Module, Parameters, Stream};
use crate::properties::{HOST_SHARED_MEMORY, Part};
use crate::{Error, ErrorKind, Result};

/// Each fiber's stack is two mappings, and Linux gives a process 65,530 by default.
const MAX_FIBERS: u64 = 16384;

/// Each thread's share of a launch is claimed in this many pieces, so that others can take over.
const PIECES: u64 = 16;

/// A piece runs forward, so where the blocks are reversed it must be small beside the cache.
const REVERSED_PIECES: u64 = 128;

#[repr(align(256))]
#[derive(Clone, Copy)]
struct Line(#[expect(dead_code, reason = "kernels reach it by address")] [u8; 256]);

thread_local! {
    /// Dynamic shared memory. It never moves, since kernels keep references to it.
    static SHARED: std::cell::UnsafeCell<Box<[Line]>> =
        vec![Line([0; 256]); HOST_SHARED_MEMORY / 256].into_boxed_slice().into();
}

pub(super) struct Entry {
    library: libloading::Library,
    run: Run,
    /// Whether a block's threads wait for each other, so that each needs a fiber.
    waits: bool,
    pool: Arc<Mutex<Pool>>,
    /// Windows deletes no library that is loaded, so there its file is kept until `library` has been dropped.
    _file: Option<tempfile::TempPath>,
}

fn load_failure(error: impl std::error::Error) -> Error {
    let cause = error.source().map(|source| format!(": {source}")).unwrap_or_default();
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    let advice = format!("if {variable} does not allow running programs, point it at a directory that does");
    Error::new(ErrorKind::Unavailable, format_args!("cannot load a kernel: {error}{cause}; {advice}"))
}

/// macOS takes one of a process's 512 thread keys for each kernel, and aborts if none is left. This fails before that,
/// while the rest of the program can still have some.
#[cfg(target_os = "macos")]
fn check_thread_keys() -> Result<()> {
    const RESERVE: usize = 32;
    let create = |_| {
        let mut key = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { libc::pthread_key_create(&mut key, None) };
        (status == 0).then_some(key)
    };
    let keys = Vec::from_iter((0..RESERVE).map_while(create));
    for &key in &keys {
        // SAFETY: the key was made above, and is not used.
        unsafe { libc::pthread_key_delete(key) };
    }
    if keys.len() < RESERVE {
        let cause = std::io::Error::from_raw_os_error(libc::EAGAIN);
        let message = format!("cannot load a kernel: {cause}; macOS lets a process load only a few hundred");
        return Err(Error::new(ErrorKind::Unavailable, message));
    }
    Ok(())
}

impl Entry {
    /// # Safety
    ///
    /// The image is a shared library that the host's compiler made of a unit.
    pub unsafe fn load(image: &[u8], pool: Arc<Mutex<Pool>>) -> Result<Self> {
        #[cfg(target_os = "macos")]
        check_thread_keys()?;
        let mut builder = tempfile::Builder::new();
        builder.prefix("matog-").rand_bytes(16).suffix(std::env::consts::DLL_SUFFIX);
        let mut file = builder.tempfile().map_err(load_failure)?;
        file.write_all(image).map_err(load_failure)?;
        // Windows loads no file that is open for writing.
        let path = file.into_temp_path();
        // SAFETY: a unit exports these two symbols with these types, and `run` is kept with the
        // library that holds it.
        unsafe {
            let library = libloading::Library::new(path.as_os_str()).map_err(load_failure)?;
            let run = *library.get::<Run>("matog_run").map_err(load_failure)?;
            let waits = **library.get::<*const bool>("matog_waits").map_err(load_failure)?;
            Ok(Self { library, run, waits, pool, _file: cfg!(windows).then_some(path) })
        }
    }

    /// # Safety
    ///
    /// As for [`Call::run`].
    unsafe fn run_blocks(&self, call: Call, grid: &Grid, blocks: Range<u64>) -> Result<(), String> {
        let work = Work {
            grid: grid.blocks,
            block: grid.threads,
            first: blocks.start,
            end: blocks.end,
            // SAFETY: no reference to this thread's buffer is live, as no kernel is running on it.
            shared: SHARED.with(|shared| unsafe { (*shared.get()).as_mut_ptr().cast() }),
            fault,
            thread: 0,
            fiber: std::ptr::null(),
            wait: None,
            posted: std::ptr::null(),
        };
        if !self.waits {
            // SAFETY: the caller's.
            return unsafe { run_loop(call, work) };
        }
        for first in blocks {
            // SAFETY: the caller's.
            unsafe { run_block(call, Work { first, ..work }) }?;
        }
        Ok(())
    }
}

impl Module for Entry {
    unsafe fn launch(&self, _: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let pointers = parameters.pointers();
        let call = Call { run: self.run, parameters: pointers.as_ptr() };
        let Part { first: skipped, count: blocks } =
            grid.part.unwrap_or(Part { first: 0, count: grid.block_count() });
        let threads: u64 = grid.threads.into_iter().map(u64::from).product();
        let mut pool = self.pool.lock();
        let max_workers = if self.waits { MAX_FIBERS / threads } else { u64::MAX };
        let workers = (pool.threads() as u64).min(blocks).min(max_workers);
        // A thread starts on the same share in every launch, and so finds it in its own cache.
        let share = blocks.div_ceil(workers);
        let piece = share.div_ceil(match (grid.is_reversed, workers) {
            (true, _) => REVERSED_PIECES,
            (false, 1) => 1,
            (false, _) => PIECES,
        });
        let claimed: SmallVec<[_; 256]> = (0..workers).map(|_| AtomicU64::new(0)).collect();
        let failure = OnceLock::new();
        let call = &call;
        let task = |worker: usize| {
            let worker = worker as u64;
            if worker >= workers {
                return;
            }
            // A worker runs its own share first, and then helps with what is left of the others.
            for owner in (worker..workers).chain(0..worker) {
                let start = owner * share;
                let end = blocks.min(start + share);
                while failure.get().is_none() {
                    let first = start + claimed[owner as usize].fetch_add(piece, Ordering::Relaxed);
                    if first >= end {
                        break;
                    }
                    let mut run = first..end.min(first + piece);
                    if grid.is_reversed {
                        run = start + (end - run.end)..start + (end - run.start);
                    }
                    // SAFETY: the caller vouches for the launch, and each block is claimed once.
                    let outcome =
                        unsafe { self.run_blocks(*call, grid, skipped + run.start..skipped + run.end) };
                    if let Err(message) = outcome {
                        failure.get_or_init(|| message);
                    }
                }
            }
        };
        if workers == 1 {
            task(0);
        } else {
            pool.run(&task);
        }
        match failure.into_inner() {
            Some(message) => Err(Error::new(ErrorKind::Fault, message)),
            None => Ok(()),
        }
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        // SAFETY: only the symbol's address is taken.
        let symbol = unsafe { self.library.get::<*mut u8>(name) };
        Ok(symbol.ok().map(|symbol| symbol.expose_provenance() as Address))
    }
}
