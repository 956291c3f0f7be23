//! Graphs that are built node by node. There is no stream capture.

use std::ffi::c_uint;

use super::call::{Out, Status, logged, put};
use super::node::{self, CopyNode, KernelNode, MemsetNode};
use crate::context::Current;
use crate::error::{Code, Result, require};
use crate::graph::{Executable, Graph};
use crate::work::Work;

/// Whether each range of a transfer is from a pool.
fn pooled(current: &mut Current, work: &Work) -> Vec<bool> {
    let Work::Transfer(transfer) = work else { return Vec::new() };
    transfer.device_addresses().into_iter().map(|address| current.memory.is_pooled(address)).collect()
}

/// Returns the new node's handle.
///
/// # Safety
///
/// `dependencies` is null, or lists `count` handles.
unsafe fn add(
    current: &mut Current,
    graph: usize,
    dependencies: *const usize,
    count: usize,
    work: Work,
) -> Result<usize> {
    let dependencies = if count == 0 {
        &[]
    } else {
        require(!dependencies.is_null(), "the list of dependencies is null")?;
        // SAFETY: the caller's.
        unsafe { std::slice::from_raw_parts(dependencies, count) }
    };
    current.check(&work)?;
    let pooled = pooled(current, &work);
    current.context.graphs.get(graph)?.add(work, pooled, dependencies)
}

fn update(current: &mut Current, executable: usize, node: usize, work: Work) -> Result<()> {
    current.check(&work)?;
    let pooled = pooled(current, &work);
    let executable = current.context.executables.get(executable)?;
    let is_alive = current.context.graphs.get(executable.original).is_ok();
    require(is_alive, "the node was destroyed with its graph")?;
    executable.graph.update(node, work, &pooled)
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphCreate(graph: Out<usize>, flags: c_uint) -> Status {
    logged("cuGraphCreate", |current| {
        require(flags == 0, "the flags must be zero")?;
        put(graph, current.context.graphs.add(Graph::default()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: usize) -> Status {
    logged("cuGraphDestroy", |current| current.context.graphs.remove(graph).map(drop))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddKernelNode_v2(
    node: Out<usize>,
    graph: usize,
    dependencies: *const usize,
    count: usize,
    description: Option<&KernelNode>,
) -> Status {
    logged("cuGraphAddKernelNode", |current| {
        // SAFETY: the caller passes a pointer to a value of each of the kernel's parameters.
        let work = unsafe { node::kernel(current, description) }?;
        // SAFETY: the caller passes `count` dependencies.
        put(node, unsafe { add(current, graph, dependencies, count, work) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddMemcpyNode(
    node: Out<usize>,
    graph: usize,
    dependencies: *const usize,
    count: usize,
    description: Option<&CopyNode>,
    context: usize,
) -> Status {
    logged("cuGraphAddMemcpyNode", |current| {
        let work = node::copy(current, description, context)?;
        // SAFETY: the caller passes `count` dependencies.
        put(node, unsafe { add(current, graph, dependencies, count, work) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddMemsetNode(
    node: Out<usize>,
    graph: usize,
    dependencies: *const usize,
    count: usize,
    description: Option<&MemsetNode>,
    context: usize,
) -> Status {
    logged("cuGraphAddMemsetNode", |current| {
        let work = node::memset(current, description, context)?;
        // SAFETY: the caller passes `count` dependencies.
        put(node, unsafe { add(current, graph, dependencies, count, work) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(executable: Out<usize>, original: usize, flags: u64) -> Status {
    logged("cuGraphInstantiateWithFlags", |current| {
        // This one frees the memory of allocation nodes, of which there are none. cudarc has no name for zero.
        const AUTO_FREE_ON_LAUNCH: u64 = 1;
        if flags & !AUTO_FREE_ON_LAUNCH != 0 {
            return Err(
                Code::NOT_SUPPORTED.because(format_args!("the simulator does not know the flags {flags:#x}"))
            );
        }
        let graph = current.context.graphs.get(original)?.clone();
        graph.nodes.iter().try_for_each(|node| current.check(&node.work))?;
        current.count_allocation()?;
        put(executable, current.context.executables.add(Executable { original, graph, last_launch: None }))
    })
}

/// Launches that are queued still run.
#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(executable: usize) -> Status {
    logged("cuGraphExecDestroy", |current| current.context.executables.remove(executable).map(drop))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphExecKernelNodeSetParams_v2(
    executable: usize,
    node: usize,
    description: Option<&KernelNode>,
) -> Status {
    logged("cuGraphExecKernelNodeSetParams", |current| {
        // SAFETY: the caller passes a pointer to a value of each of the kernel's parameters.
        let work = unsafe { node::kernel(current, description) }?;
        update(current, executable, node, work)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecMemcpyNodeSetParams(
    executable: usize,
    node: usize,
    description: Option<&CopyNode>,
    context: usize,
) -> Status {
    logged("cuGraphExecMemcpyNodeSetParams", |current| {
        let work = node::copy(current, description, context)?;
        update(current, executable, node, work)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecMemsetNodeSetParams(
    executable: usize,
    node: usize,
    description: Option<&MemsetNode>,
    context: usize,
) -> Status {
    logged("cuGraphExecMemsetNodeSetParams", |current| {
        let work = node::memset(current, description, context)?;
        update(current, executable, node, work)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(executable: usize, stream: usize) -> Status {
    logged("cuGraphLaunch", |current| current.launch_graph(executable, stream))
}
