//! Modules, their functions, and launches.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

use super::call::{Out, Status, in_context, logged, put};
use crate::context::Current;
use crate::cubin;
use crate::error::{Code, Error, Result, require};
use crate::execute::Shape;
use crate::module::Image;
use crate::work::Work;

// Values of `CUfunction_attribute`.
const MAX_THREADS_PER_BLOCK: c_int = 0;
const SHARED_SIZE_BYTES: c_int = 1;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
const PREFERRED_SHARED_MEMORY_CARVEOUT: c_int = 9;

pub const NEEDS_POINTERS: &str = "the simulator needs a list of pointers to the arguments";

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<usize>, image: *const c_char) -> Status {
    in_context("cuModuleLoadData", |current| {
        // SAFETY: an image is either text that ends in NUL, or an ELF file, whose header has a NUL too.
        let text = unsafe { CStr::from_ptr(image) };
        let image = if text.to_bytes().starts_with(cubin::MAGIC) {
            // SAFETY: an ELF file starts with a whole header.
            let header = unsafe { std::slice::from_raw_parts(image.cast(), cubin::HEADER_BYTES) };
            // SAFETY: the file holds the tables that its header places.
            Image::Cubin(unsafe { std::slice::from_raw_parts(image.cast(), cubin::length(header)) })
        } else {
            Image::Ptx(&text.to_string_lossy())
        };
        put(module, current.load(&image)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: usize) -> Status {
    in_context("cuModuleUnload", |current| current.unload(module))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(function: Out<usize>, module: usize, name: *const c_char) -> Status {
    // SAFETY: the caller passes a string that ends in NUL.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    in_context("cuModuleGetFunction", |current| put(function, current.function(module, &name)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    size: Out<usize>,
    module: usize,
    name: *const c_char,
) -> Status {
    // SAFETY: the caller passes a string that ends in NUL.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    in_context("cuModuleGetGlobal", |current| {
        let &(start, bytes) =
            current.context.modules.get(module)?.variables.get(&*name).ok_or(Code::NOT_FOUND)?;
        // The caller may leave out either result.
        put(address, start).or(put(size, bytes))
    })
}

fn unknown_attribute(attribute: c_int) -> Error {
    Code::NOT_SUPPORTED.because(format_args!("the simulator does not know function attribute {attribute}"))
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<c_int>, attribute: c_int, function: usize) -> Status {
    in_context("cuFuncGetAttribute", |current| {
        let function = current.context.functions.get(function)?;
        match attribute {
            MAX_THREADS_PER_BLOCK => put(value, function.max_threads() as c_int),
            SHARED_SIZE_BYTES => put(value, function.static_shared() as c_int),
            MAX_DYNAMIC_SHARED_SIZE_BYTES => put(value, function.max_dynamic_shared as c_int),
            _ => Err(unknown_attribute(attribute)),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: usize, attribute: c_int, value: c_int) -> Status {
    in_context("cuFuncSetAttribute", |current| {
        let function = current.context.functions.get(function)?;
        let allowed = match attribute {
            MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                0..=function.card.shared_bytes() as c_int - function.static_shared() as c_int
            }
            PREFERRED_SHARED_MEMORY_CARVEOUT => -1..=100,
            _ => return Err(unknown_attribute(attribute)),
        };
        if !allowed.contains(&value) {
            let reason = format!("{value} is outside {allowed:?} for function attribute {attribute}");
            return Err(Code::INVALID_VALUE.because(reason));
        }
        if attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES {
            function.max_dynamic_shared = value as usize;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: usize,
    blocks_x: u32,
    blocks_y: u32,
    blocks_z: u32,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    shared_bytes: u32,
    stream: usize,
    arguments: *const *const u8,
    extra: *const c_void,
) -> Status {
    logged("cuLaunchKernel", |current| {
        require(extra.is_null(), NEEDS_POINTERS)?;
        let blocks = [blocks_x, blocks_y, blocks_z];
        let threads = [threads_x, threads_y, threads_z];
        let shape = Shape { blocks, threads, shared_bytes, is_cooperative: false };
        // SAFETY: the caller passes a pointer to a value of each of the kernel's parameters.
        let work = unsafe { kernel_work(current, function, shape, arguments) }?;
        current.submit(stream, work).map(drop)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchCooperativeKernel(
    function: usize,
    blocks_x: u32,
    blocks_y: u32,
    blocks_z: u32,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    shared_bytes: u32,
    stream: usize,
    arguments: *const *const u8,
) -> Status {
    logged("cuLaunchCooperativeKernel", |current| {
        let blocks = [blocks_x, blocks_y, blocks_z];
        let threads = [threads_x, threads_y, threads_z];
        let shape = Shape { blocks, threads, shared_bytes, is_cooperative: true };
        // SAFETY: the caller passes a pointer to a value of each of the kernel's parameters.
        let work = unsafe { kernel_work(current, function, shape, arguments) }?;
        current.submit(stream, work).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<c_int>,
    function: usize,
    threads: c_int,
    shared_bytes: usize,
) -> Status {
    in_context("cuOccupancyMaxActiveBlocksPerMultiprocessor", |current| {
        put(
            blocks,
            current.context.functions.get(function)?.resident_blocks(threads as u32, shared_bytes) as c_int,
        )
    })
}

/// A launch, with a copy of its arguments.
///
/// # Safety
///
/// `arguments` is null, or lists a pointer to a value of each of the kernel's parameters.
pub unsafe fn kernel_work(
    current: &mut Current,
    function: usize,
    shape: Shape,
    arguments: *const *const u8,
) -> Result<Work> {
    let program = &current.context.functions.get(function)?.program;
    let places = &program.parameters;
    if arguments.is_null() && !places.is_empty() {
        return Err(Code::INVALID_VALUE.because(NEEDS_POINTERS));
    }
    let mut parameters = vec![0; places.last().map_or(0, |last| last.end)];
    for (index, place) in places.iter().enumerate() {
        // SAFETY: the caller's.
        let argument = unsafe { std::slice::from_raw_parts(*arguments.add(index), place.len()) };
        parameters[place.clone()].copy_from_slice(argument);
    }
    Ok(Work::Kernel { function, program: Arc::downgrade(program), shape, parameters })
}
