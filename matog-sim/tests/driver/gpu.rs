//! The driver's calls, in the form that the tests use.

use std::ffi::{CString, c_void};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUcontext, CUevent, CUfunction, CUmodule, CUresult, CUstream};
use cudarc::driver::{DriverError, result};
use cudarc::nvrtc;

pub type Outcome<T = ()> = Result<T, DriverError>;

pub fn is_present() -> bool {
    let has_libraries = unsafe { sys::is_culib_present() && nvrtc::sys::is_culib_present() };
    has_libraries && result::init().is_ok()
}

#[track_caller]
pub fn assert_code<T>(outcome: Outcome<T>, code: CUresult) {
    assert_eq!(outcome.err().map(|DriverError(code)| code), Some(code));
}

/// The CUBIN and the PTX of a source. Both end in NUL or have their own length, as the driver needs.
pub fn compile(source: &str, architecture: i32) -> (Vec<u8>, Vec<u8>) {
    let source = CString::new(source).unwrap();
    let program = nvrtc::result::create_program(&source, None).unwrap();
    let options = [&format!("-arch=sm_{architecture}"), "-std=c++20", "-default-device", "--fmad=false"];
    unsafe {
        if nvrtc::result::compile_program(program, &options).is_err() {
            let log = nvrtc::result::get_program_log(program).unwrap();
            panic!("{}", String::from_iter(log.iter().map(|&byte| byte as u8 as char)));
        }
        let mut size = 0;
        nvrtc::sys::nvrtcGetCUBINSize(program, &mut size).result().unwrap();
        let mut cubin = vec![0_u8; size];
        nvrtc::sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().unwrap();
        (cubin, nvrtc::result::get_ptx(program).unwrap().iter().map(|&byte| byte as u8).collect())
    }
}

pub fn load(image: &[u8]) -> Outcome<CUmodule> {
    unsafe { result::module::load_data(image.as_ptr().cast()) }
}

pub fn function(module: CUmodule) -> CUfunction {
    unsafe { result::module::get_function(module, c"k".into()) }.unwrap()
}

/// Pinned memory for one integer.
pub fn pinned(flags: u32) -> Outcome<*mut i32> {
    Ok(unsafe { result::malloc_host(4, flags) }?.cast())
}

pub fn free_pinned(pointer: *mut i32) -> Outcome {
    unsafe { result::free_host(pointer.cast()) }
}

/// Appends a digit to a number.
pub const APPEND: &str = "__global__ void k(int* number, int digit) { *number = *number * 10 + digit; }";

/// A stream of a GPU.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub context: CUcontext,
    pub stream: CUstream,
}

impl Gpu {
    /// Makes the first GPU's primary context current, and creates a stream.
    pub fn open() -> Self {
        Self::open_device(0)
    }

    pub fn open_device(device: i32) -> Self {
        result::init().unwrap();
        let context = unsafe { result::primary_ctx::retain(device) }.unwrap();
        Self { context, stream: std::ptr::null_mut() }.bind().another_stream()
    }

    /// Makes its context current.
    pub fn bind(self) -> Self {
        unsafe { result::ctx::set_current(self.context) }.unwrap();
        self
    }

    pub fn another_stream(self) -> Self {
        Self { stream: result::stream::create(result::stream::StreamKind::NonBlocking).unwrap(), ..self }
    }

    pub fn module(self, source: &str) -> Outcome<CUmodule> {
        let attribute = |which| unsafe { result::device::get_attribute(0, which) }.unwrap();
        let architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
        load(&compile(&source.replace("__global__", "extern \"C\" __global__"), architecture).0)
    }

    /// The kernel `k` of a source.
    pub fn kernel(self, source: &str) -> CUfunction {
        function(self.module(source).unwrap())
    }

    /// Device memory that holds these values, once this returns.
    pub fn array<T>(self, values: &[T]) -> u64 {
        let address = unsafe { result::malloc_sync(size_of_val(values)) }.unwrap();
        unsafe { result::memcpy_htod_async(address, values, self.stream) }.unwrap();
        self.wait().unwrap();
        address
    }

    pub fn read<T: Clone + Default>(self, address: u64, len: usize) -> Vec<T> {
        let mut values = vec![T::default(); len];
        unsafe { result::memcpy_dtoh_async(&mut values, address, self.stream) }.unwrap();
        self.wait().unwrap();
        values
    }

    /// Each argument is the low bytes of a number.
    pub fn launch_shaped(
        self,
        kernel: CUfunction,
        blocks: [u32; 3],
        threads: [u32; 3],
        shared_bytes: u32,
        arguments: &[u64],
    ) -> Outcome {
        let pointer = |argument: &u64| std::ptr::from_ref(argument) as *mut c_void;
        let mut pointers = Vec::from_iter(arguments.iter().map(pointer));
        unsafe {
            result::launch_kernel(
                kernel,
                blocks.into(),
                threads.into(),
                shared_bytes,
                self.stream,
                &mut pointers,
            )
        }
    }

    pub fn launch(self, kernel: CUfunction, blocks: u32, threads: u32, arguments: &[u64]) -> Outcome {
        self.launch_shaped(kernel, [blocks, 1, 1], [threads, 1, 1], 0, arguments)
    }

    pub fn record(self) -> CUevent {
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).unwrap();
        unsafe { result::event::record(event, self.stream) }.unwrap();
        event
    }

    pub fn wait_for(self, event: CUevent) -> Outcome {
        unsafe {
            result::stream::wait_event(self.stream, event, sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT)
        }
    }

    pub fn memset(self, address: u64, value: u8, size: usize) -> Outcome {
        unsafe { result::memset_d8_async(address, value, size, self.stream) }
    }

    pub fn copy(self, to: u64, from: u64, size: usize) -> Outcome {
        unsafe { result::memcpy_dtod_async(to, from, size, self.stream) }
    }

    /// Queues a copy of one integer from the host.
    pub fn upload(self, to: u64, from: *mut i32) -> Outcome {
        unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), 4, self.stream) }.result()
    }

    /// Queues a copy of one integer to the host.
    pub fn download(self, to: *mut i32, from: u64) -> Outcome {
        unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, 4, self.stream) }.result()
    }

    pub fn allocate_async(self, size: usize) -> Outcome<u64> {
        unsafe { result::malloc_async(self.stream, size) }
    }

    pub fn free_async(self, address: u64) -> Outcome {
        unsafe { result::free_async(address, self.stream) }
    }

    pub fn wait(self) -> Outcome {
        unsafe { result::stream::synchronize(self.stream) }
    }
}
