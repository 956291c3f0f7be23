//! AMD GPUs, through the HIP runtime and hiprtc.

mod hiprtc;
mod library;
mod presence;

use std::ffi::{CString, c_int};
use std::sync::{Arc, OnceLock};

pub use self::hiprtc::Hiprtc;
pub(super) use self::hiprtc::TARGET;
use self::library::{Handle, Runtime};
pub(super) use self::presence::is_present;
use super::{
    Address, Allocation, Backend, Compiler, Driver, Grid, Mark, Module, Parameters, Properties, Stream,
};
use crate::codegen::Unit;
use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// Values of `hipError_t`.
const INVALID: [c_int; 3] = [1, 9, 701];
const OUT_OF_MEMORY: c_int = 2;
const UNLOADABLE: [c_int; 3] = [200, 209, 218];
const NOT_FOUND: c_int = 500;
const NOT_READY: c_int = 600;
const LAUNCH_FAILURE: c_int = 719;

/// Values of `hipDeviceAttribute_t`.
const BLOCK_THREADS: c_int = 56;
const MULTIPROCESSOR_THREADS: c_int = 57;
const MULTIPROCESSORS: c_int = 63;
const SHARED_MEMORY: c_int = 74;
const WAVEFRONT: c_int = 87;

fn check(action: &str, status: c_int) -> Result<()> {
    let kind = match status {
        0 => return Ok(()),
        OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ if INVALID.contains(&status) => ErrorKind::Invalid,
        _ if UNLOADABLE.contains(&status) => ErrorKind::Unavailable,
        _ => ErrorKind::Fault,
    };
    Err(Error::new(kind, format_args!("HIP could not {action}: hipError_t {status}")))
}

/// The one stream of a GPU.
struct Queue {
    hip: &'static Runtime,
    ordinal: c_int,
    stream: Handle,
}

impl Queue {
    /// Makes the GPU current on this thread.
    fn enter(&self) -> Result<()> {
        // SAFETY: this has no preconditions.
        check("choose its GPU", unsafe { (self.hip.hipSetDevice)(self.ordinal) })
    }

    /// Calls the runtime, with the GPU current.
    fn call(&self, action: &str, call: impl FnOnce(&Runtime, Handle) -> c_int) -> Result<()> {
        self.enter()?;
        check(action, call(self.hip, self.stream))
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.call("finish its queue", |hip, stream| unsafe { (hip.hipStreamSynchronize)(stream) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        let _ = self.call("end its queue", |hip, stream| unsafe { (hip.hipStreamDestroy)(stream) });
    }
}

/// One GPU.
pub struct Hip {
    queue: Arc<Queue>,
    properties: Properties,
    hiprtc: OnceLock<Result<Hiprtc>>,
}

/// The name of the architecture in a `hipDeviceProp_t`, whose fields have moved between versions.
fn architecture(properties: &[u8]) -> Option<String> {
    // The first 256 bytes are the GPU's name.
    let mut words = properties[256..].split(|byte| !byte.is_ascii_alphanumeric());
    words.find_map(|word| {
        let (_, number) = str::from_utf8(word).ok()?.split_once("gfx")?;
        Some(format!("gfx{number}"))
    })
}

/// An error in opening the GPU.
fn unavailable(cause: impl std::fmt::Display) -> Error {
    let advice = presence::advice_for_opening();
    Error::new(
        ErrorKind::Unavailable,
        format_args!("{cause}; {advice}; MATOG_BACKEND=host runs on the CPU instead"),
    )
}

fn describe(hip: &Runtime, ordinal: c_int) -> Result<Properties> {
    let mut name = [0_u8; 256];
    let mut memory = 0;
    let mut properties = [0_u64; 1024];
    // SAFETY: each pointer is to a live value, and no version of `hipDeviceProp_t` comes near 8 KiB.
    unsafe {
        check("describe the GPU", (hip.hipDeviceGetName)(name.as_mut_ptr(), 255, ordinal))?;
        check("describe the GPU", (hip.hipDeviceTotalMem)(&mut memory, ordinal))?;
        check("describe the GPU", (hip.hipGetDeviceProperties)(properties.as_mut_ptr(), ordinal))?;
    }
    let attribute = |which| -> Result<usize> {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer.
        check("describe the GPU", unsafe { (hip.hipDeviceGetAttribute)(&mut value, which, ordinal) })?;
        Ok(value as usize)
    };
    let name = String::from_utf8_lossy(&name);
    let architecture = architecture(properties.map(u64::to_ne_bytes).as_flattened());
    let architecture = architecture.ok_or_else(|| Error::invalid("the GPU names no architecture"))?;
    Ok(Properties {
        backend: Backend::Hip,
        name: format!("{} ({architecture})", name.trim_end_matches('\0')),
        features: vec![architecture.clone()],
        architecture,
        gpu: true,
        carveout: false,
        memory,
        shared_memory: attribute(SHARED_MEMORY)?,
        multiprocessors: attribute(MULTIPROCESSORS)?,
        warp_size: 32,
        wavefront: attribute(WAVEFRONT)?,
        block_threads: attribute(BLOCK_THREADS)?,
        multiprocessor_threads: attribute(MULTIPROCESSOR_THREADS)?,
    })
}

/// The visible GPUs.
pub(super) fn list() -> Result<Vec<Properties>> {
    let hip = Runtime::get()?;
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    check("find a GPU", unsafe { (hip.hipGetDeviceCount)(&mut count) }).map_err(unavailable)?;
    (0..count).map(|ordinal| describe(hip, ordinal).map_err(unavailable)).collect()
}

impl Hip {
    pub(super) fn open(ordinal: usize) -> Result<Self> {
        let hip = Runtime::get()?;
        let ordinal = ordinal as c_int;
        // SAFETY: this has no preconditions.
        check("find a GPU", unsafe { (hip.hipSetDevice)(ordinal) }).map_err(unavailable)?;
        let properties = describe(hip, ordinal).map_err(unavailable)?;
        let mut stream = Handle::default();
        // SAFETY: the pointer is to a live handle.
        check("create a stream", unsafe { (hip.hipStreamCreate)(&mut stream) }).map_err(unavailable)?;
        Ok(Self { queue: Arc::new(Queue { hip, ordinal, stream }), properties, hiprtc: OnceLock::new() })
    }
}

impl Driver for Hip {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        let hiprtc = self.hiprtc.get_or_init(|| Hiprtc::new(&self.properties.architecture));
        Ok(hiprtc.as_ref().map_err(Error::clone)?)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        let mut address = 0;
        // SAFETY: the pointer is to a live integer. HIP aligns every allocation to at least 256 bytes.
        self.queue.call("allocate", |hip, _| unsafe { (hip.hipMalloc)(&mut address, bytes) })?;
        Ok(Box::new(Memory { queue: self.queue.clone(), address }))
    }

    unsafe fn load(&self, _: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        // The runtime may read the image only when a function is first used.
        let image = Box::<[u8]>::from(image);
        let mut module = Handle::default();
        // SAFETY: the caller vouches that the image is a code object, and it is kept with the module.
        self.queue.call("load a kernel", |hip, _| unsafe {
            (hip.hipModuleLoadData)(&mut module, image.as_ptr())
        })?;
        let mut entry =
            Entry { queue: self.queue.clone(), module, function: Handle::default(), _image: image };
        // SAFETY: the module is loaded, and the name ends in NUL.
        let find = |hip: &Runtime, _| unsafe {
            (hip.hipModuleGetFunction)(&mut entry.function, module, c"matog_entry".as_ptr())
        };
        self.queue.call("find a kernel", find)?;
        Ok(Box::new(entry))
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        // SAFETY: the event is live.
        let status = unsafe { (self.queue.hip.hipEventQuery)(event(mark)) };
        if status == NOT_READY {
            return Ok(false);
        }
        check("ask about an event", status)?;
        Ok(true)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        let start = event(start);
        let end = event(end);
        let mut milliseconds = 0.0;
        // SAFETY: the event is live.
        self.queue.call("wait for its timer", |hip, _| unsafe { (hip.hipEventSynchronize)(end) })?;
        // SAFETY: the events are live, and the pointer is to a live number.
        self.queue.call("read its timer", |hip, _| unsafe {
            (hip.hipEventElapsedTime)(&mut milliseconds, start, end)
        })?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    fn stream(&self) -> &dyn Stream {
        self
    }
}

impl Stream for Hip {
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.queue.call("clear memory", |hip, stream| unsafe { (hip.hipMemsetD8Async)(to, 0, bytes, stream) })
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        self.queue.call("copy", |hip, stream| unsafe { (hip.hipMemcpyDtoDAsync)(to, from, bytes, stream) })
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and `from` outlives the wait below.
        self.queue.call("upload", |hip, stream| unsafe {
            (hip.hipMemcpyHtoDAsync)(to, from.as_ptr(), from.len(), stream)
        })?;
        self.queue.synchronize()
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, which outlive the wait below.
        let copy = |hip: &Runtime, stream| unsafe { (hip.hipMemcpyDtoHAsync)(to, from, bytes, stream) };
        self.queue.call("download", copy)?;
        self.queue.synchronize()
    }

    fn mark(&self) -> Result<Mark> {
        let mut event = Handle::default();
        // SAFETY: the pointer is to a live handle.
        self.queue.call("create an event", |hip, _| unsafe { (hip.hipEventCreate)(&mut event) })?;
        let mut mark: Mark = Box::new(Event { queue: self.queue.clone(), handle: event });
        self.mark_again(&mut mark)?;
        Ok(mark)
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        // SAFETY: the event is live.
        self.queue.call("record an event", |hip, stream| unsafe { (hip.hipEventRecord)(event(mark), stream) })
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }
}

struct Event {
    queue: Arc<Queue>,
    handle: Handle,
}

fn event(mark: &Mark) -> Handle {
    mark.downcast_ref::<Event>().expect("the mark is this driver's").handle
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is not used again.
        let _ = self.queue.call("end an event", |hip, _| unsafe { (hip.hipEventDestroy)(self.handle) });
    }
}

struct Memory {
    queue: Arc<Queue>,
    address: Address,
}

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.queue.synchronize().is_ok() {
            // SAFETY: the queue is empty, and the address is not used again.
            let _ = self.queue.call("free", |hip, _| unsafe { (hip.hipFree)(self.address) });
        }
    }
}

struct Entry {
    queue: Arc<Queue>,
    module: Handle,
    function: Handle,
    _image: Box<[u8]>,
}

/// HIP counts threads and not blocks, in 32 bits. Only x has enough blocks to overflow that.
fn check_size(grid: &Grid) -> Result<()> {
    let blocks = grid.blocks[0];
    let threads = grid.threads[0];
    ensure!(
        blocks.checked_mul(threads).is_some(),
        "{blocks} blocks of {threads} threads along x are more than HIP's 2^32 - 1 threads; give each thread \
         several elements"
    );
    Ok(())
}

impl Module for Entry {
    unsafe fn launch(&self, _: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let Grid { blocks, threads, shared_bytes, .. } = *grid;
        check_size(grid)?;
        let mut pointers = parameters.pointers();
        self.queue.enter()?;
        // SAFETY: the caller vouches for the kernel and its parameters, which HIP copies at once.
        let status = unsafe {
            (self.queue.hip.hipModuleLaunchKernel)(
                self.function,
                blocks[0],
                blocks[1],
                blocks[2],
                threads[0],
                threads[1],
                threads[2],
                shared_bytes,
                self.queue.stream,
                pointers.as_mut_ptr(),
                std::ptr::null_mut(),
            )
        };
        // In CUDA this status means a fault. Here it means that nothing ran, and the device is unharmed.
        ensure!(
            status != LAUNCH_FAILURE,
            "HIP refused a block of {threads:?} threads, which is past the kernel's `__launch_bounds__`"
        );
        check("launch", status)
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        self.queue.enter()?;
        let name = CString::new(name).map_err(Error::invalid)?;
        let mut address = 0;
        let mut bytes = 0;
        // SAFETY: the module is loaded, the pointers are to live integers, and the name ends in NUL.
        let status = unsafe {
            (self.queue.hip.hipModuleGetGlobal)(&mut address, &mut bytes, self.module, name.as_ptr())
        };
        if status == NOT_FOUND {
            return Ok(None);
        }
        check("find a symbol", status)?;
        Ok(Some(address))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if self.queue.synchronize().is_ok() {
            // SAFETY: no launch is in flight, and the module is not used again.
            let _ =
                self.queue.call("unload a kernel", |hip, _| unsafe { (hip.hipModuleUnload)(self.module) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ErrorKind, Grid, check_size};

    #[test]
    fn x_has_fewer_than_2_to_the_32_threads() {
        let grid = |blocks, threads| Grid {
            blocks: [blocks, 2, 1],
            threads: [threads, 1, 1],
            shared_bytes: 0,
            is_reversed: false,
            part: None,
        };
        assert!(check_size(&grid(u32::MAX / 255, 255)).is_ok());
        assert_eq!(check_size(&grid(1 << 24, 256)).unwrap_err().kind(), ErrorKind::Invalid);
    }

    #[test]
    fn the_architecture_is_found_past_the_name() {
        let described = [&b"not gfx1"[..], &[0; 300], b"\x01Agfx90a:sramecc+:xnack-\0"].concat();
        assert_eq!(super::architecture(&described).as_deref(), Some("gfx90a"));
    }
}
