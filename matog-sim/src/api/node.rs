//! The descriptions of a graph's nodes, and the work that each stands for.

use std::ffi::c_void;

use super::module::{NEEDS_POINTERS, kernel_work};
use crate::context::Current;
use crate::driver::context_handle;
use crate::error::{Code, Result, require};
use crate::execute::Shape;
use crate::work::{TransferKind, Work};

// Values of `CUmemorytype`.
const DEVICE: u32 = 2;
const UNIFIED: u32 = 4;

/// A `CUDA_KERNEL_NODE_PARAMS_v2`. Its last two fields count only if `function` is null.
#[repr(C)]
pub struct KernelNode {
    function: usize,
    blocks: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
    arguments: *const *const u8,
    extra: *const c_void,
    kernel: usize,
    context: usize,
}

/// The fields of a `CUDA_MEMCPY3D` for its source, or those for its destination.
#[repr(C)]
struct Operand {
    x_bytes: usize,
    y: usize,
    z: usize,
    level: usize,
    memory_type: u32,
    host: usize,
    device: u64,
    array: usize,
    reserved: usize,
    pitch: usize,
    height: usize,
}

/// A `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct CopyNode {
    from: Operand,
    to: Operand,
    width_bytes: usize,
    height: usize,
    depth: usize,
}

/// A `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub struct MemsetNode {
    to: u64,
    pitch: usize,
    value: u32,
    element_bytes: u32,
    width: usize,
    height: usize,
}

fn present<T>(description: Option<&T>) -> Result<&T> {
    description.ok_or_else(|| Code::INVALID_VALUE.because("a node's description is null"))
}

fn require_current(current: &Current, context: usize) -> Result<()> {
    require(context == context_handle(current.gpu), "a node's context must be the current one")
}

fn require_one_dimension(holds: bool) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Code::NOT_SUPPORTED.because("the simulator has only nodes of one dimension"))
    }
}

/// # Safety
///
/// The description lists a pointer to a value of each of the kernel's parameters.
pub unsafe fn kernel(current: &mut Current, node: Option<&KernelNode>) -> Result<Work> {
    let &KernelNode { function, blocks, threads, shared_bytes, arguments, extra, .. } = present(node)?;
    require(extra.is_null(), NEEDS_POINTERS)?;
    let shape = Shape { blocks, threads, shared_bytes, is_cooperative: false };
    // SAFETY: the caller's.
    unsafe { kernel_work(current, function, shape, arguments) }
}

impl Operand {
    fn address(&self, width_bytes: usize) -> Result<u64> {
        if !matches!(self.memory_type, DEVICE | UNIFIED) {
            return Err(Code::NOT_SUPPORTED.because("the simulator's nodes copy only device memory"));
        }
        require_one_dimension(self.y == 0 && self.z == 0)?;
        require(self.level == 0 && self.reserved == 0, "a reserved field is not zero")?;
        let row_bytes = self.x_bytes.saturating_add(width_bytes);
        require(self.pitch == 0 || self.pitch >= row_bytes, "a pitch is shorter than its row")?;
        Ok(self.device.wrapping_add(self.x_bytes as u64))
    }
}

pub fn copy(current: &Current, node: Option<&CopyNode>, context: usize) -> Result<Work> {
    let node = present(node)?;
    require_current(current, context)?;
    let size = node.width_bytes;
    require(size > 0 && node.height > 0 && node.depth > 0, "a node cannot be empty")?;
    require_one_dimension(node.height == 1 && node.depth == 1)?;
    Ok(Work::copy(TransferKind::Copy, node.to.address(size)?, node.from.address(size)?, size))
}

pub fn memset(current: &Current, node: Option<&MemsetNode>, context: usize) -> Result<Work> {
    let node = present(node)?;
    require_current(current, context)?;
    require(matches!(node.element_bytes, 1 | 2 | 4), "a memset's element has 1, 2 or 4 bytes")?;
    require(node.to.is_multiple_of(node.element_bytes.into()), "a memset's address is misaligned")?;
    require(node.width > 0 && node.height > 0, "a node cannot be empty")?;
    require_one_dimension(node.height == 1)?;
    let element = &node.value.to_le_bytes()[..node.element_bytes as usize];
    Ok(Work::memset(node.to, element, node.width.saturating_mul(element.len())))
}
