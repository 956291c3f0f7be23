//! Graphs that are built node by node, launched and updated.

use std::collections::BTreeSet;

use cudarc::driver::result;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUresult::*;

use crate::cases;
use crate::controls::{fails_on_every_seed, work_of};
use crate::gpu::{self, APPEND, Gpu, assert_code};
use crate::graph::{Graph, Node};

cases![
    an_update_changes_only_later_launches => portable,
    launches_of_one_graph_follow_each_other_and_outlive_it => portable,
    a_function_gives_its_limits => portable,
    independent_nodes_run_in_any_order,
    nodes_race_without_a_dependency says ["a read by the copy", "a write by the memset"],
    wrong_nodes says ["bound of 64 threads", "outside an allocation", "overlap", "cannot be empty", "twice", "no node of this graph"],
    wrong_updates says ["kind of a node", "width or the element size", "memory of a pool", "no node of this graph", "destroyed with its graph"],
    a_launch_needs_live_memory_and_modules says ["was freed", "no live function", "unloaded before it ran"],
];

fn an_update_changes_only_later_launches() {
    let gpu = Gpu::open();
    let append = gpu.kernel(APPEND);
    let [number, early, late] = [0_i32; 3].map(|value| gpu.array(&[value]));
    let graph = Graph::new(gpu);
    let memset = graph.add(Node::Memset { to: number, value: 1, width: 2 }, &[]).unwrap();
    let kernel = graph.add(Node::Kernel(append, 1, [number, 2]), &[memset]).unwrap();
    let copy = graph.add(Node::Copy { to: early, from: number }, &[kernel]).unwrap();
    let executable = graph.instantiate().unwrap();
    executable.launch(gpu).unwrap();
    executable.update(memset, Node::Memset { to: number, value: 0, width: 2 }).unwrap();
    executable.update(kernel, Node::Kernel(append, 1, [number, 3])).unwrap();
    executable.update(copy, Node::Copy { to: late, from: number }).unwrap();
    executable.launch(gpu).unwrap();
    assert_eq!(gpu.read::<i32>(early, 1), [0x0001_0001 * 10 + 2]);
    assert_eq!(gpu.read::<i32>(late, 1), [3]);

    // The original graph has not changed.
    graph.instantiate().unwrap().launch(gpu).unwrap();
    assert_eq!(gpu.read::<i32>(number, 1), [0x0001_0001 * 10 + 2]);
}

fn launches_of_one_graph_follow_each_other_and_outlive_it() {
    let first = Gpu::open();
    let second = first.another_stream();
    let append = first.kernel(APPEND);
    let number = first.array(&[0_i32]);
    let graph = Graph::new(first);
    graph.add(Node::Kernel(append, 1, [number, 2]), &[]).unwrap();
    let executable = graph.instantiate().unwrap();
    graph.destroy().unwrap();
    first.launch(append, 1, 1, &[number, 1]).unwrap();
    executable.launch(first).unwrap();
    executable.launch(second).unwrap();
    executable.destroy().unwrap();
    second.launch(append, 1, 1, &[number, 3]).unwrap();
    assert_eq!(second.read::<i32>(number, 1), [1223]);
}

fn a_function_gives_its_limits() {
    let kernel = Gpu::open().kernel("__global__ void __launch_bounds__(64) k() {}");
    let attribute = |which| unsafe { result::function::get_function_attribute(kernel, which) }.unwrap();
    let dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    assert_eq!(attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), 64);
    assert_eq!(attribute(dynamic), 48 << 10);
    unsafe { result::function::set_function_attribute(kernel, dynamic, 64 << 10) }.unwrap();
    assert_eq!(attribute(dynamic), 64 << 10);
}

fn independent_nodes_run_in_any_order() {
    let gpu = Gpu::open();
    let graph = Graph::new(gpu);
    let memset = |width| Node::Memset { to: gpu.array(&[0_u16; 3]), value: 0, width };
    let first = graph.add(memset(1), &[]).unwrap();
    graph.add(memset(2), &[first]).unwrap();
    graph.add(memset(3), &[]).unwrap();
    let executable = graph.instantiate().unwrap();
    let order = |_| {
        executable.launch(gpu).unwrap();
        work_of(|| gpu.wait().unwrap()).iter().fold(0, |digits, work| digits * 10 + work.bytes / 2)
    };
    assert_eq!(BTreeSet::from_iter((0..50).map(order)), [123, 132, 312].into());
}

fn nodes_race_without_a_dependency() {
    fails_on_every_seed(&[CUDA_ERROR_LAUNCH_FAILED], |gpu, _, is_right| {
        let [to, from] = [0_i32; 2].map(|value| gpu.array(&[value]));
        let graph = Graph::new(gpu);
        let memset = [graph.add(Node::Memset { to: from, value: 1, width: 2 }, &[])?];
        graph.add(Node::Copy { to, from }, if is_right { &memset } else { &[] })?;
        graph.instantiate()?.launch(gpu)
    });
}

fn wrong_nodes() {
    let gpu = Gpu::open();
    let array = gpu.array(&[0_i32; 2]);
    let graph = Graph::new(gpu);
    let memset = |width| Node::Memset { to: array, value: 0, width };
    let append = gpu.kernel("__global__ void __launch_bounds__(64) k(int*, int) {}");
    let first = graph.add(Node::Kernel(append, 64, [array, 1]), &[]).unwrap();
    graph.add(memset(4), &[first]).unwrap();
    for node in [
        Node::Kernel(append, 65, [array, 1]),
        memset(5),
        memset(0),
        Node::Copy { to: array + 3, from: array },
    ] {
        assert_code(graph.add(node, &[first]), CUDA_ERROR_INVALID_VALUE);
    }
    assert_code(graph.add(memset(4), &[first, first]), CUDA_ERROR_INVALID_VALUE);
    assert_code(Graph::new(gpu).add(memset(4), &[first]), CUDA_ERROR_INVALID_VALUE);
}

fn wrong_updates() {
    let gpu = Gpu::open();
    let [array, other] = [0_i32; 2].map(|value| gpu.array(&[value]));
    let pooled = gpu.allocate_async(4).unwrap();
    let memset = |to, width| Node::Memset { to, value: 0, width };
    let graph = Graph::new(gpu);
    let node = graph.add(memset(array, 2), &[]).unwrap();
    let executable = graph.instantiate().unwrap();
    executable.update(node, memset(other, 2)).unwrap();
    for new in [Node::Copy { to: array, from: other }, memset(array, 1), memset(pooled, 2)] {
        assert_code(executable.update(node, new), CUDA_ERROR_INVALID_VALUE);
    }
    let later = graph.add(memset(array, 2), &[node]).unwrap();
    assert_code(executable.update(later, memset(other, 2)), CUDA_ERROR_INVALID_VALUE);
    graph.destroy().unwrap();
    assert_code(executable.update(node, memset(other, 2)), CUDA_ERROR_INVALID_VALUE);
}

fn a_launch_needs_live_memory_and_modules() {
    let gpu = Gpu::open();
    let module = gpu.module(APPEND).unwrap();
    let [kept, freed] = [0_i32; 2].map(|value| gpu.array(&[value]));
    let graph = Graph::new(gpu);
    let memset = graph.add(Node::Memset { to: freed, value: 0, width: 2 }, &[]).unwrap();
    graph.add(Node::Kernel(gpu::function(module), 1, [kept, 1]), &[memset]).unwrap();
    let executable = graph.instantiate().unwrap();
    unsafe { result::free_sync(freed) }.unwrap();
    assert_code(graph.instantiate(), CUDA_ERROR_INVALID_VALUE);
    assert_code(executable.launch(gpu), CUDA_ERROR_INVALID_VALUE);
    executable.update(memset, Node::Memset { to: kept, value: 0, width: 2 }).unwrap();
    executable.launch(gpu).unwrap();
    unsafe { result::module::unload(module) }.unwrap();
    assert_code(executable.launch(gpu), CUDA_ERROR_INVALID_HANDLE);
    assert_code(gpu.wait(), CUDA_ERROR_LAUNCH_FAILED);
}
