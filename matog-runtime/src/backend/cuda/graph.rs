//! A CUDA graph that is a chain of commands.
//!
//! It is built node by node and not captured, so that a change touches only the nodes that differ.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUgraph, CUgraphExec, CUgraphNode, CUmemorytype};

use super::driver::check;
use super::entry::{Entry, raw_stream};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::{Address, Command, Graph, Module, Stream};
use crate::properties::Grid;

pub(super) struct CudaGraph {
    gpu: Arc<Gpu>,
    /// An update names a node of this graph.
    template: CUgraph,
    nodes: Vec<CUgraphNode>,
    /// Null until all nodes are added.
    executable: CUgraphExec,
}

// SAFETY: the driver's handles may be used on any thread on which their context is current, by one at a time.
unsafe impl Send for CudaGraph {}

fn memset(to: Address, bytes: usize) -> sys::CUDA_MEMSET_NODE_PARAMS {
    sys::CUDA_MEMSET_NODE_PARAMS { dst: to, pitch: 0, value: 0, elementSize: 1, width: bytes, height: 1 }
}

fn memcpy(to: Address, from: Address, bytes: usize) -> sys::CUDA_MEMCPY3D {
    sys::CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcHost: null(),
        srcDevice: from,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: bytes,
        srcHeight: 1,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        dstHost: null_mut(),
        dstDevice: to,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: bytes,
        dstHeight: 1,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
    }
}

fn kernel(module: &dyn Module, grid: &Grid, pointers: &mut [*mut c_void]) -> sys::CUDA_KERNEL_NODE_PARAMS {
    let entry: &Entry = (module as &dyn Any).downcast_ref().expect("the module is this driver's");
    sys::CUDA_KERNEL_NODE_PARAMS {
        func: entry.function,
        gridDimX: grid.blocks[0],
        gridDimY: grid.blocks[1],
        gridDimZ: grid.blocks[2],
        blockDimX: grid.threads[0],
        blockDimY: grid.threads[1],
        blockDimZ: grid.threads[2],
        sharedMemBytes: grid.shared_bytes,
        kernelParams: pointers.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    }
}

impl CudaGraph {
    /// # Safety
    ///
    /// Each command is fit to run on this GPU now.
    pub unsafe fn new(gpu: &Arc<Gpu>, commands: &[Command]) -> Result<Self> {
        gpu.enter()?;
        let mut template = null_mut();
        // SAFETY: the pointer is to a live handle.
        check("create a graph", unsafe { sys::cuGraphCreate(&mut template, 0) }.result())?;
        let mut graph = Self { gpu: gpu.clone(), template, nodes: Vec::new(), executable: null_mut() };
        for command in commands {
            // SAFETY: the caller's.
            unsafe { graph.add(command) }?;
        }
        let mut executable = null_mut();
        // SAFETY: the graph is live, and the pointer is to a live handle.
        let status = unsafe { sys::cuGraphInstantiateWithFlags(&mut executable, template, 0) };
        check("instantiate a graph", status.result())?;
        graph.executable = executable;
        Ok(graph)
    }

    /// Adds a node that follows the last one.
    ///
    /// # Safety
    ///
    /// The context is current, and the command is fit to run.
    unsafe fn add(&mut self, command: &Command) -> Result<()> {
        let context = self.gpu.context().cu_ctx();
        let graph = self.template;
        let after = self.nodes.last().map_or(null(), std::ptr::from_ref);
        let count = self.nodes.len().min(1);
        let mut node = null_mut();
        // SAFETY: the caller's. The driver copies each description, with a kernel's parameters, at once.
        let status = unsafe {
            match command {
                Command::Zero { to, bytes } => {
                    sys::cuGraphAddMemsetNode(&mut node, graph, after, count, &memset(*to, *bytes), context)
                }
                Command::Copy { to, from, bytes, .. } => {
                    let copy = memcpy(*to, *from, *bytes);
                    sys::cuGraphAddMemcpyNode(&mut node, graph, after, count, &copy, context)
                }
                Command::Launch { module, grid, parameters } => {
                    let mut pointers = parameters.pointers();
                    let launch = kernel(&**module, grid, &mut pointers);
                    sys::cuGraphAddKernelNode_v2(&mut node, graph, after, count, &launch)
                }
            }
        };
        check("add to a graph", status.result())?;
        self.nodes.push(node);
        Ok(())
    }
}

impl Graph for CudaGraph {
    unsafe fn update(&mut self, index: usize, command: &Command) -> Result<()> {
        self.gpu.enter()?;
        let context = self.gpu.context().cu_ctx();
        let graph = self.executable;
        let node = self.nodes[index];
        // SAFETY: the caller vouches for the command, which the driver copies at once. The node is of its kind.
        let status = unsafe {
            match command {
                Command::Zero { to, bytes } => {
                    sys::cuGraphExecMemsetNodeSetParams(graph, node, &memset(*to, *bytes), context)
                }
                Command::Copy { to, from, bytes, .. } => {
                    sys::cuGraphExecMemcpyNodeSetParams(graph, node, &memcpy(*to, *from, *bytes), context)
                }
                Command::Launch { module, grid, parameters } => {
                    let mut pointers = parameters.pointers();
                    sys::cuGraphExecKernelNodeSetParams_v2(
                        graph,
                        node,
                        &kernel(&**module, grid, &mut pointers),
                    )
                }
            }
        };
        check("update a graph", status.result())
    }

    unsafe fn launch(&self, stream: &dyn Stream) -> Result<()> {
        self.gpu.enter()?;
        // SAFETY: the caller's.
        check("launch a graph", unsafe { sys::cuGraphLaunch(self.executable, raw_stream(stream)) }.result())
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        if self.gpu.enter().is_err() {
            return;
        }
        // SAFETY: the handles are not used again. The driver lets launches that are queued finish.
        unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            sys::cuGraphDestroy(self.template);
        }
    }
}
