//! Any device with OpenCL's shared virtual memory, which gives its buffers addresses.

use std::ffi::c_void;
use std::ptr::{null, with_exposed_provenance_mut as pointer};
use std::sync::Arc;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::error_codes::*;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::{Kernel, set_kernel_arg, set_kernel_arg_svm_pointer};
use opencl3::memory::{CL_MEM_READ_WRITE, svm_alloc, svm_free};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use parking_lot::Mutex;

use super::{
    Address, Allocation, Backend, Compiler, Driver, Grid, Mark, Module, Parameters, Properties, Stream,
};
use crate::codegen::Unit;
use crate::{Error, ErrorKind, Result};

/// A part of the name of the device to use.
const DEVICE_VARIABLE: &str = "MATOG_OPENCL_DEVICE";

/// Every allocation starts at a multiple of this many bytes.
const ALIGNMENT: usize = 256;

fn check<T>(action: &str, outcome: Result<T, impl Into<ClError>>) -> Result<T> {
    outcome.map_err(|error| {
        let error = error.into();
        let kind = match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => ErrorKind::OutOfMemory,
            CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE | CL_OUT_OF_RESOURCES => {
                ErrorKind::Invalid
            }
            _ => ErrorKind::Fault,
        };
        Error::new(kind, format_args!("OpenCL could not {action}: {error}"))
    })
}

/// The caller runs ahead of the device by at most twice this many commands.
const BATCH: u32 = 64;

struct Queue {
    queue: CommandQueue,
    context: Context,
    batch: Mutex<Batch>,
}

/// The batch of commands that is being filled.
#[derive(Default)]
struct Batch {
    len: u32,
    /// The last command of the batch before.
    previous_end: Option<Event>,
}

impl Queue {
    /// Counts a queued command, and may wait for an old one. OpenCL sets no limit to a queue, so a loop that
    /// never waits would fill the host's memory, and its timings would come too late to be of use.
    fn throttle(&self, command: Event) -> Result<()> {
        let mut batch = self.batch.lock();
        batch.len += 1;
        if batch.len < BATCH {
            return Ok(());
        }
        batch.len = 0;
        let previous_end = batch.previous_end.replace(command);
        drop(batch);
        match previous_end {
            Some(event) => check("finish earlier work", event.wait()),
            None => Ok(()),
        }
    }
}

/// One device, which is also its own compiler.
pub struct OpenCl {
    queue: Arc<Queue>,
    properties: Properties,
    /// In bytes.
    max_allocation: usize,
    description: String,
    identity: String,
}

/// The devices that can be used, with the CPUs last. There is at least one.
fn usable_devices() -> Result<Vec<Device>> {
    let unavailable = |cause: String| Error::new(ErrorKind::Unavailable, cause);
    let wanted = std::env::var(DEVICE_VARIABLE).unwrap_or_default();
    // Finding the devices is not safe on several threads at once in every driver.
    static FINDING: Mutex<()> = Mutex::new(());
    let _alone = FINDING.lock();
    let ids = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let all = Vec::from_iter(ids.into_iter().map(Device::new));
    if all.is_empty() {
        return Err(unavailable(
            "no OpenCL device was found; install libOpenCL and a driver, such as PoCL".into(),
        ));
    }
    let name = |device: &Device| device.name().unwrap_or_default();
    let is_usable = |device: &&Device| device.svm_mem_capability() != 0 && name(device).contains(&wanted);
    let is_cpu = |device: &Device| device.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0);
    let mut usable = Vec::from_iter(all.iter().filter(is_usable).copied());
    if usable.is_empty() {
        let names = Vec::from_iter(all.iter().map(name)).join(", ");
        return Err(unavailable(format!(
            "none of {names} has shared virtual memory and {DEVICE_VARIABLE}=`{wanted}` in its name"
        )));
    }
    usable.sort_by_key(is_cpu);
    Ok(usable)
}

fn compiler_description(device: &Device) -> Result<String, ClError> {
    Ok(format!("OpenCL driver {}", device.driver_version()?))
}

fn describe(device: &Device) -> Result<Properties, ClError> {
    let name = device.name()?;
    let threads = device.max_work_group_size()?;
    Ok(Properties {
        backend: Backend::OpenCl,
        name: format!("{name} (OpenCL)"),
        architecture: "opencl".to_owned(),
        features: vec![format!("{name} with {}", compiler_description(device)?)],
        gpu: device.dev_type()? & CL_DEVICE_TYPE_CPU == 0,
        carveout: false,
        memory: device.global_mem_size()? as usize,
        shared_memory: device.local_mem_size()? as usize,
        multiprocessors: device.max_compute_units()? as usize,
        warp_size: 32,
        wavefront: device.wavefront_width_amd().map_or(32, |width| width as usize),
        block_threads: threads.min(1024),
        multiprocessor_threads: threads,
    })
}

pub(super) fn list() -> Result<Vec<Properties>> {
    usable_devices()?.iter().map(|device| check("describe its device", describe(device))).collect()
}

impl OpenCl {
    /// The [list] has a device at this place.
    pub(super) fn open(ordinal: usize) -> Result<Self> {
        check("open its device", Self::on_device(&usable_devices()?[ordinal]))
    }

    fn on_device(device: &Device) -> Result<Self, ClError> {
        let context = Context::from_device(device)?;
        let queue = CommandQueue::create_default_with_properties(&context, CL_QUEUE_PROFILING_ENABLE, 0)?;
        let properties = describe(device)?;
        Ok(Self {
            queue: Arc::new(Queue { queue, context, batch: Mutex::default() }),
            max_allocation: device.max_mem_alloc_size()? as usize,
            description: compiler_description(device)?,
            identity: properties.features[0].clone(),
            properties,
        })
    }

    fn marker(&self) -> Result<Event> {
        // SAFETY: there are no events to wait for.
        check("queue a marker", unsafe { self.queue.queue.enqueue_marker_with_wait_list(&[]) })
    }

    /// # Safety
    ///
    /// Both ranges are valid until the copy is done, and do not overlap.
    unsafe fn transfer(&self, to: *mut c_void, from: *const c_void, bytes: usize, waits: bool) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let blocking = if waits { CL_BLOCKING } else { CL_NON_BLOCKING };
        // SAFETY: the caller's.
        let command = unsafe { self.queue.queue.enqueue_svm_mem_cpy(blocking, to, from, bytes, &[]) };
        self.queue.throttle(check("copy", command)?)
    }
}

impl Compiler for OpenCl {
    fn description(&self) -> &str {
        &self.description
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, unit: &Unit) -> Result<Vec<u8>> {
        let headers = tempfile::tempdir().map_err(|error| Error::file(&std::env::temp_dir(), error))?;
        for (name, text) in unit.supplied() {
            crate::file::write_below(headers.path(), name, text)?;
        }
        let directory = headers.path().to_string_lossy();
        // A user's directory on Windows often has a space. Not every driver takes quotes, so no other path gets them.
        let quote = if directory.contains(' ') { "\"" } else { "" };
        let options = format!("-I {quote}{directory}{quote} {}", unit.options.join(" "));
        let program = Program::create_and_build_from_source(&self.queue.context, &unit.text(), &options);
        let program = program.map_err(|log| Error::new(ErrorKind::Compile, log))?;
        Ok(check("save a kernel", program.get_binaries())?.swap_remove(0))
    }

    fn assembly(&self, _: &Unit) -> Result<String> {
        Err(Error::new(ErrorKind::Unsupported, "OpenCL gives no assembly"))
    }
}

impl Driver for OpenCl {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        Ok(self)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        // A driver need not align to more than 128 bytes, so there is room to round the address up.
        // SAFETY: the context is live.
        let start = unsafe { svm_alloc(self.queue.context.get(), CL_MEM_READ_WRITE, bytes + ALIGNMENT, 0) };
        let Ok(start) = start else {
            let message = format!("OpenCL gives at most {} at once", self.max_allocation);
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        };
        Ok(Box::new(Memory { queue: self.queue.clone(), start: start.expose_provenance() }))
    }

    unsafe fn load(&self, _: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        let program = Program::create_and_build_from_binary(&self.queue.context, &[image], "");
        let kernel =
            check("load a kernel", program.and_then(|program| Kernel::create(&program, "matog_entry")))?;
        Ok(Box::new(Entry { queue: self.queue.clone(), kernel: Mutex::new(kernel) }))
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        check("start its queue", self.queue.queue.flush())?;
        let status = check("ask about a marker", event(mark).command_execution_status())?;
        Ok(status.0 <= CL_COMPLETE)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        let nanoseconds = |mark| {
            check("read its timer", event(mark).wait())?;
            check("read its timer", event(mark).profiling_command_end())
        };
        Ok(nanoseconds(end)?.saturating_sub(nanoseconds(start)?) as f64 / 1e9)
    }

    fn stream(&self) -> &dyn Stream {
        self
    }
}

impl Stream for OpenCl {
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the pattern is copied at once.
        let command =
            unsafe { self.queue.queue.enqueue_svm_mem_fill(pointer(to as usize), &[0_u8], bytes, &[]) };
        self.queue.throttle(check("clear memory", command)?)
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.transfer(pointer(to as usize), pointer(from as usize), bytes, false) }
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's, and `from` outlives the copy, which is waited for.
        unsafe { self.transfer(pointer(to as usize), from.as_ptr().cast(), from.len(), true) }
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's, and the copy is waited for.
        unsafe { self.transfer(to.cast(), pointer(from as usize), bytes, true) }
    }

    fn mark(&self) -> Result<Mark> {
        Ok(Box::new(self.marker()?))
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        *mark.downcast_mut().expect("the mark is this driver's") = self.marker()?;
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        check("finish its queue", self.queue.queue.finish())
    }
}

fn event(mark: &Mark) -> &Event {
    mark.downcast_ref().expect("the mark is this driver's")
}

struct Memory {
    queue: Arc<Queue>,
    /// The address that the driver gave, before it is aligned.
    start: usize,
}

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.start.next_multiple_of(ALIGNMENT) as Address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.queue.queue.finish().is_ok() {
            // SAFETY: the queue is empty, and the address is not used again.
            let _ = unsafe { svm_free(self.queue.context.get(), pointer(self.start)) };
        }
    }
}

struct Entry {
    queue: Arc<Queue>,
    /// A kernel holds its arguments until it is queued, so it has one user at a time.
    kernel: Mutex<Kernel>,
}

/// # Safety
///
/// The kernel is an entry that takes these parameters.
unsafe fn set_arguments(kernel: &Kernel, parameters: &Parameters, shared_bytes: u32) -> Result<()> {
    let values = parameters.pointers().into_iter().zip(&parameters.spans);
    for (index, (value, span)) in (0..).zip(values) {
        // SAFETY: the caller vouches for the parameters, which OpenCL copies at once.
        let outcome = unsafe {
            if span.is_address {
                set_kernel_arg_svm_pointer(kernel.get(), index, value.cast::<*const c_void>().read())
            } else {
                set_kernel_arg(kernel.get(), index, span.bytes as usize, value)
            }
        };
        check("pass an argument", outcome)?;
    }
    let last = parameters.spans.len() as u32;
    let bytes = shared_bytes.max(16) as usize;
    // SAFETY: an entry's last parameter is its local memory, which has a size and no value.
    check("reserve local memory", unsafe { set_kernel_arg(kernel.get(), last, bytes, null()) })
}

impl Module for Entry {
    unsafe fn launch(&self, _: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let kernel = self.kernel.lock();
        let local = grid.threads.map(|threads| threads as usize);
        let global: [usize; 3] = std::array::from_fn(|axis| grid.blocks[axis] as usize * local[axis]);
        let queue = &self.queue.queue;
        // SAFETY: the caller vouches for the kernel and its parameters, and both sizes have three axes.
        let command = unsafe {
            set_arguments(&kernel, parameters, grid.shared_bytes)?;
            queue.enqueue_nd_range_kernel(kernel.get(), 3, null(), global.as_ptr(), local.as_ptr(), &[])
        };
        self.queue.throttle(check("launch", command)?)
    }

    fn symbol(&self, _: &str) -> Result<Option<Address>> {
        Ok(None)
    }
}
