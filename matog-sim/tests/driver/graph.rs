//! The driver's calls on graphs, in the form that the tests use.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUfunction, CUgraph, CUgraphExec, CUgraphNode};

use crate::gpu::{Gpu, Outcome};

#[derive(Clone, Copy)]
pub enum Node {
    /// A kernel, the threads of its one block, and its two arguments.
    Kernel(CUfunction, u32, [u64; 2]),
    /// A copy of one integer.
    Copy { to: u64, from: u64 },
    /// A memset of elements of two bytes.
    Memset { to: u64, value: u16, width: usize },
}

fn kernel(
    function: CUfunction,
    threads: u32,
    arguments: &mut [*mut c_void; 2],
) -> sys::CUDA_KERNEL_NODE_PARAMS {
    sys::CUDA_KERNEL_NODE_PARAMS {
        func: function,
        gridDimX: 1,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: threads,
        blockDimY: 1,
        blockDimZ: 1,
        kernelParams: arguments.as_mut_ptr(),
        ..unsafe { std::mem::zeroed() }
    }
}

fn pointers(arguments: &mut [u64; 2]) -> [*mut c_void; 2] {
    arguments.each_mut().map(|argument| std::ptr::from_mut(argument).cast())
}

fn copy(to: u64, from: u64) -> sys::CUDA_MEMCPY3D {
    // Zero is no type of memory.
    let mut zeroed = std::mem::MaybeUninit::<sys::CUDA_MEMCPY3D>::zeroed();
    let rest = unsafe {
        (&raw mut (*zeroed.as_mut_ptr()).srcMemoryType).write(sys::CUmemorytype::CU_MEMORYTYPE_DEVICE);
        (&raw mut (*zeroed.as_mut_ptr()).dstMemoryType).write(sys::CUmemorytype::CU_MEMORYTYPE_DEVICE);
        zeroed.assume_init()
    };
    sys::CUDA_MEMCPY3D { srcDevice: from, dstDevice: to, WidthInBytes: 4, Height: 1, Depth: 1, ..rest }
}

fn memset(to: u64, value: u16, width: usize) -> sys::CUDA_MEMSET_NODE_PARAMS {
    sys::CUDA_MEMSET_NODE_PARAMS { dst: to, pitch: 0, value: value.into(), elementSize: 2, width, height: 1 }
}

#[derive(Clone, Copy)]
pub struct Graph {
    gpu: Gpu,
    handle: CUgraph,
}

impl Graph {
    pub fn new(gpu: Gpu) -> Self {
        let mut handle = null_mut();
        unsafe { sys::cuGraphCreate(&mut handle, 0) }.result().unwrap();
        Self { gpu, handle }
    }

    pub fn add(self, node: Node, dependencies: &[CUgraphNode]) -> Outcome<CUgraphNode> {
        let mut added = null_mut();
        let count = dependencies.len();
        let list = if count == 0 { std::ptr::null() } else { dependencies.as_ptr() };
        let context = self.gpu.context;
        let status = match node {
            Node::Kernel(function, threads, mut arguments) => {
                let mut pointers = pointers(&mut arguments);
                let description = kernel(function, threads, &mut pointers);
                unsafe { sys::cuGraphAddKernelNode_v2(&mut added, self.handle, list, count, &description) }
            }
            Node::Copy { to, from } => unsafe {
                sys::cuGraphAddMemcpyNode(&mut added, self.handle, list, count, &copy(to, from), context)
            },
            Node::Memset { to, value, width } => unsafe {
                sys::cuGraphAddMemsetNode(
                    &mut added,
                    self.handle,
                    list,
                    count,
                    &memset(to, value, width),
                    context,
                )
            },
        };
        status.result().map(|()| added)
    }

    pub fn instantiate(self) -> Outcome<Executable> {
        let mut handle = null_mut();
        unsafe { sys::cuGraphInstantiateWithFlags(&mut handle, self.handle, 0) }.result()?;
        Ok(Executable { gpu: self.gpu, handle })
    }

    pub fn destroy(self) -> Outcome {
        unsafe { sys::cuGraphDestroy(self.handle) }.result()
    }
}

#[derive(Clone, Copy)]
pub struct Executable {
    gpu: Gpu,
    handle: CUgraphExec,
}

impl Executable {
    pub fn update(self, old: CUgraphNode, new: Node) -> Outcome {
        let context = self.gpu.context;
        let status = match new {
            Node::Kernel(function, threads, mut arguments) => {
                let mut pointers = pointers(&mut arguments);
                let description = kernel(function, threads, &mut pointers);
                unsafe { sys::cuGraphExecKernelNodeSetParams_v2(self.handle, old, &description) }
            }
            Node::Copy { to, from } => unsafe {
                sys::cuGraphExecMemcpyNodeSetParams(self.handle, old, &copy(to, from), context)
            },
            Node::Memset { to, value, width } => unsafe {
                sys::cuGraphExecMemsetNodeSetParams(self.handle, old, &memset(to, value, width), context)
            },
        };
        status.result()
    }

    pub fn launch(self, gpu: Gpu) -> Outcome {
        unsafe { sys::cuGraphLaunch(self.handle, gpu.stream) }.result()
    }

    pub fn destroy(self) -> Outcome {
        unsafe { sys::cuGraphExecDestroy(self.handle) }.result()
    }
}
