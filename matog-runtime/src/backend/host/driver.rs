//! The CPU as a device: its memory, its copies and its clock.

use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use super::compiler::SystemCompiler;
use super::entry::Entry;
use super::features::features;
use super::machine;
use super::pool::Pool;
use crate::backend::driver::GUESSED_CACHE_BYTES;
use crate::backend::{Address, Allocation, Compiler, Driver, Mark, Module, Properties, Stream, TextureView};
use crate::codegen::Unit;
use crate::{Error, ErrorKind, Result};

/// Below this size, one thread copies faster than several can be started.
const PARALLEL_BYTES: usize = 1 << 20;

/// A typical compile takes a core from the kernels for this long.
const COMPILE_SECONDS: f64 = 0.5;

/// The CPU.
pub struct Host {
    properties: Properties,
    pool: Arc<Mutex<Pool>>,
}

pub(in crate::backend) fn describe() -> Properties {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let model = machine::cpu_model().unwrap_or(std::env::consts::ARCH.to_owned());
    Properties {
        name: format!("{model}, {threads} thread{}", if threads == 1 { "" } else { "s" }),
        features: features("native").unwrap_or_default(),
        memory: machine::memory_bytes().unwrap_or(usize::MAX),
        multiprocessors: threads,
        ..Properties::default()
    }
}

impl Host {
    pub(in crate::backend) fn open() -> Result<Self> {
        let properties = describe();
        let pool = Pool::new(properties.multiprocessors).map_err(|error| {
            Error::new(ErrorKind::Unavailable, format_args!("cannot start a thread: {error}"))
        })?;
        Ok(Self { properties, pool: Arc::new(Mutex::new(pool)) })
    }

    /// Calls `part` with the start and length of disjoint parts that cover `bytes`.
    fn spread(&self, bytes: usize, part: impl Fn(usize, usize) + Sync) {
        if bytes < PARALLEL_BYTES {
            return part(0, bytes);
        }
        let mut pool = self.pool.lock();
        let share = bytes.div_ceil(pool.threads()).next_multiple_of(4096);
        let parts = bytes.div_ceil(share);
        let claimed: Vec<_> = (0..parts).map(|_| AtomicBool::new(false)).collect();
        pool.run(&|thread| {
            // Each thread starts with its own part, and then takes any that the others have not begun.
            for offset in 0..parts {
                let index = (thread + offset) % parts;
                if !claimed[index].swap(true, Ordering::Relaxed) {
                    let start = index * share;
                    part(start, share.min(bytes - start));
                }
            }
        });
    }
}

impl Driver for Host {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn cache_bytes(&self) -> usize {
        machine::cache_bytes().unwrap_or(GUESSED_CACHE_BYTES)
    }

    fn seconds_lost_to_compile(&self) -> f64 {
        COMPILE_SECONDS / self.properties.multiprocessors as f64
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        static COMPILER: OnceLock<Result<SystemCompiler>> = OnceLock::new();
        let compiler = COMPILER.get_or_init(|| SystemCompiler::find("native"));
        Ok(compiler.as_ref().map_err(Error::clone)?)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        let map =
            memmap2::MmapMut::map_anon(bytes).map_err(|error| Error::new(ErrorKind::OutOfMemory, error))?;
        // Only a hint: huge pages make first touches and random access several times faster.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Box::new(memmap2::MmapRaw::from(map)))
    }

    unsafe fn load(&self, _: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        // SAFETY: the caller vouches for the image.
        Ok(Box::new(unsafe { Entry::load(image, self.pool.clone()) }?))
    }

    fn has_passed(&self, _: &Mark) -> Result<bool> {
        Ok(true)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        let instant = |mark: &Mark| *mark.downcast_ref::<Instant>().expect("the mark is this driver's");
        Ok((instant(end) - instant(start)).as_secs_f64())
    }

    fn stream(&self) -> &dyn Stream {
        self
    }
}

impl Stream for Host {
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, and each part of it has one writer.
        self.spread(bytes, |at, len| unsafe { pointer::<u8>(to as usize + at).write_bytes(0, len) });
        Ok(())
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges, and each part of them has one writer.
        self.spread(bytes, |at, len| unsafe {
            pointer::<u8>(to as usize + at).copy_from_nonoverlapping(pointer(from as usize + at), len);
        });
        Ok(())
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for `to`, and `from` is only read.
        unsafe { self.copy(to, from.as_ptr().expose_provenance() as Address, from.len()) }
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.copy(to.expose_provenance() as Address, from, bytes) }
    }

    fn mark(&self) -> Result<Mark> {
        Ok(Box::new(Instant::now()))
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        *mark.downcast_mut().expect("the mark is this driver's") = Instant::now();
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        // A launch on another thread holds the pool until it is done.
        drop(self.pool.lock());
        Ok(())
    }
}

impl Allocation for memmap2::MmapRaw {
    fn address(&self) -> Address {
        self.as_mut_ptr().expose_provenance() as Address
    }

    /// A kernel on the CPU reads the array itself, and needs no object.
    fn texture(&self, _: &TextureView, _: &dyn Fn() -> Result<()>) -> Result<u64> {
        Ok(0)
    }
}
