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

use super::{Address, Allocation, Backend, Compiler, Driver, Grid, Mark, Module, Parameters, Properties};
use crate::codegen::Unit;
use crate::{Error, ErrorKind, Result};

/// A part of the name of the device to use.
const DEVICE_VARIABLE: &str = "MATOG_OPENCL_DEVICE";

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
    /// The length of the batch that is being filled, and the last command of the one before.
    batch: Mutex<(u32, Option<Event>)>,
}

impl Queue {
    /// Counts a queued command, and may wait for an old one. OpenCL sets no limit to a queue, so a loop that
    /// never waits would fill the host's memory, and its timings would come too late to be of use.
    fn throttle(&self, command: Event) -> Result<()> {
        let mut batch = self.batch.lock();
        batch.0 = (batch.0 + 1) % BATCH;
        let old = if batch.0 == 0 { batch.1.replace(command) } else { None };
        drop(batch);
        old.map_or(Ok(()), |old| check("finish earlier work", old.wait()))
    }
}

/// One device, which is also its own compiler.
pub struct OpenCl {
    queue: Arc<Queue>,
    properties: Properties,
    largest: usize,
    description: String,
    identity: String,
}

/// The first device that is no CPU, or else the first.
fn choose() -> Result<Device> {
    let unavailable = |cause: String| Error::new(ErrorKind::Unavailable, cause);
    let wanted = std::env::var(DEVICE_VARIABLE).unwrap_or_default();
    // Finding the devices is not safe on several threads at once in every driver.
    static FINDING: Mutex<()> = Mutex::new(());
    let _alone = FINDING.lock();
    let all =
        Vec::from_iter(get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().into_iter().map(Device::new));
    if all.is_empty() {
        return Err(unavailable(
            "no OpenCL device was found; install libOpenCL and a driver, such as PoCL".into(),
        ));
    }
    let name = |device: &Device| device.name().unwrap_or_default();
    let usable =
        all.iter().filter(|device| device.svm_mem_capability() != 0 && name(device).contains(&wanted));
    usable
        .min_by_key(|device| device.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0))
        .copied()
        .ok_or_else(|| {
            let names = Vec::from_iter(all.iter().map(name)).join(", ");
            unavailable(format!(
                "none of {names} has shared virtual memory and {DEVICE_VARIABLE}=`{wanted}` in its name"
            ))
        })
}

impl OpenCl {
    pub(super) fn open() -> Result<Self> {
        let device = choose()?;
        let open = || {
            let context = Context::from_device(&device)?;
            let queue = CommandQueue::create_default_with_properties(&context, CL_QUEUE_PROFILING_ENABLE, 0)?;
            let name = device.name()?;
            let description = format!("OpenCL driver {}", device.driver_version()?);
            let identity = format!("{name} with {description}");
            let threads = device.max_work_group_size()?;
            let properties = Properties {
                backend: Backend::OpenCl,
                name: format!("{name} (OpenCL)"),
                architecture: "opencl".to_owned(),
                features: vec![identity.clone()],
                gpu: device.dev_type()? & CL_DEVICE_TYPE_CPU == 0,
                carveout: false,
                memory: device.global_mem_size()? as usize,
                shared_memory: device.local_mem_size()? as usize,
                multiprocessors: device.max_compute_units()? as usize,
                warp_size: 32,
                wavefront: device.wavefront_width_amd().map_or(32, |width| width as usize),
                block_threads: threads.min(1024),
                multiprocessor_threads: threads,
            };
            let queue = Arc::new(Queue { queue, context, batch: Mutex::default() });
            let largest = device.max_mem_alloc_size()? as usize;
            Ok::<_, ClError>(Self { queue, properties, largest, description, identity })
        };
        check("open its device", open())
    }

    fn marker(&self) -> Result<Event> {
        // SAFETY: there are no events to wait for.
        check("queue a marker", unsafe { self.queue.queue.enqueue_marker_with_wait_list(&[]) })
    }

    /// # Safety
    ///
    /// Both ranges are valid until the copy is done, and do not overlap.
    unsafe fn transfer(&self, to: *mut c_void, from: *const c_void, bytes: usize, waits: bool) -> Result<()> {
        let blocking = if waits { CL_BLOCKING } else { CL_NON_BLOCKING };
        // SAFETY: the caller's.
        let copy = || unsafe { self.queue.queue.enqueue_svm_mem_cpy(blocking, to, from, bytes, &[]) };
        if bytes == 0 { Ok(()) } else { self.queue.throttle(check("copy", copy())?) }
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
        unit.supplied().try_for_each(|(name, text)| crate::file::write_below(headers.path(), name, text))?;
        let options = format!("-I {} {}", headers.path().display(), unit.options.join(" "));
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
        // A driver need not align to more than 128 bytes.
        // SAFETY: the context is live.
        let start = unsafe { svm_alloc(self.queue.context.get(), CL_MEM_READ_WRITE, bytes + 256, 0) };
        let refused =
            |_| Error::new(ErrorKind::OutOfMemory, format!("OpenCL gives at most {} at once", self.largest));
        Ok(Box::new(Memory(self.queue.clone(), start.map_err(refused)?.expose_provenance())))
    }

    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the pattern is copied at once.
        check("clear memory", unsafe {
            self.queue.queue.enqueue_svm_mem_fill(pointer(to as usize), &[0_u8], bytes, &[])
        })
        .and_then(|command| self.queue.throttle(command))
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

    unsafe fn load(&self, _: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        let program = Program::create_and_build_from_binary(&self.queue.context, &[image], "");
        let kernel =
            check("load a kernel", program.and_then(|program| Kernel::create(&program, "matog_entry")))?;
        Ok(Box::new(Entry(self.queue.clone(), Mutex::new(kernel))))
    }

    fn mark(&self) -> Result<Mark> {
        Ok(Box::new(self.marker()?))
    }

    fn mark_again(&self, mark: &mut Mark) -> Result<()> {
        self.marker().map(|new| *mark.downcast_mut().expect("the mark is this driver's") = new)
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        check("start its queue", self.queue.queue.flush())?;
        Ok(check("ask about a marker", event(mark).command_execution_status())?.0 <= CL_COMPLETE)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        let nanoseconds = |mark| {
            check("read its timer", event(mark).wait().and_then(|()| event(mark).profiling_command_end()))
        };
        Ok(nanoseconds(end)?.saturating_sub(nanoseconds(start)?) as f64 / 1e9)
    }

    fn synchronize(&self) -> Result<()> {
        check("finish its queue", self.queue.queue.finish())
    }
}

fn event(mark: &Mark) -> &Event {
    mark.downcast_ref().expect("the mark is this driver's")
}

struct Memory(Arc<Queue>, usize);

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.1.next_multiple_of(256) as Address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.0.queue.finish().is_ok() {
            // SAFETY: the queue is empty, and the address is not used again.
            let _ = unsafe { svm_free(self.0.context.get(), pointer(self.1)) };
        }
    }
}

/// A kernel holds its arguments until it is queued, so it has one user at a time.
struct Entry(Arc<Queue>, Mutex<Kernel>);

impl Module for Entry {
    unsafe fn launch(&self, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let kernel = self.1.lock();
        let local = grid.threads.map(|threads| threads as usize);
        let global: [usize; 3] = std::array::from_fn(|axis| grid.blocks[axis] as usize * local[axis]);
        // SAFETY: the caller vouches for the kernel and its parameters, which OpenCL copies at once. An
        // entry's last parameter is its local memory.
        unsafe {
            for (index, (value, span)) in (0..).zip(parameters.pointers().into_iter().zip(&parameters.spans))
            {
                check(
                    "pass an argument",
                    match span.is_address {
                        true => set_kernel_arg_svm_pointer(
                            kernel.get(),
                            index,
                            value.cast::<*const c_void>().read(),
                        ),
                        false => set_kernel_arg(kernel.get(), index, span.bytes as usize, value),
                    },
                )?;
            }
            let last = parameters.spans.len() as u32;
            let bytes = grid.shared_bytes.max(16) as usize;
            check("reserve local memory", set_kernel_arg(kernel.get(), last, bytes, null()))?;
            let queue = &self.0.queue;
            check(
                "launch",
                queue.enqueue_nd_range_kernel(kernel.get(), 3, null(), global.as_ptr(), local.as_ptr(), &[]),
            )
            .and_then(|command| self.0.throttle(command))
        }
    }

    fn symbol(&self, _: &str) -> Result<Option<Address>> {
        Ok(None)
    }
}
