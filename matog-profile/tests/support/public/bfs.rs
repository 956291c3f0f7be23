//! Rodinia's `bfs`: the depth of each node of a graph.

use std::collections::VecDeque;

use matog::{Device, GpuArray, NonConst, Source};

use super::port::Port;
use super::setup::{Setup, hash};

pub const PORT: Port = Port {
    directory: "rodinia/bfs",
    main: "bfs.cu",
    edited: "kernel.cu",
    edits: &[("Node* ", "matog::Array<Node> auto ")],
};

#[derive(GpuArray, Clone, Copy)]
struct Node {
    starting: i32,
    no_of_edges: i32,
}

fn depths(nodes: &[Node], edges: &[i32]) -> Vec<i32> {
    let mut depths = vec![-1; nodes.len()];
    depths[0] = 0;
    let mut queue = VecDeque::from([0]);
    while let Some(from) = queue.pop_front() {
        let Node { starting, no_of_edges } = nodes[from];
        for &to in &edges[starting as usize..][..no_of_edges as usize] {
            if depths[to as usize] < 0 {
                depths[to as usize] = depths[from] + 1;
                queue.push_back(to as usize);
            }
        }
    }
    depths
}

pub fn run(device: &Device, source: &Source, setup: Setup) -> matog::Result<u64> {
    let len = setup.pick([3000, 1 << 22, 1 << 24]);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut nodes = Vec::new();
    let mut edges = Vec::new();
    for _ in 0..len {
        let degree = rng.i32(1..7);
        nodes.push(Node { starting: edges.len() as i32, no_of_edges: degree });
        edges.extend((0..degree).map(|_| rng.i32(0..len as i32)));
    }
    let only_root = Vec::from_iter((0..len).map(|node| node == 0));
    let node_array = device.array("nodes", &nodes)?;
    let edge_array = device.array("edges", &edges)?;
    let mut frontier = device.array("frontier", &only_root)?;
    let mut next = device.zeroed::<bool>("next", len)?;
    let mut visited = device.array("visited", &only_root)?;
    let mut costs =
        device.array("costs", &Vec::from_iter(only_root.iter().map(|&is_root| i32::from(is_root) - 1)))?;

    let expand = device.kernel(source, "Kernel").block(512).build()?;
    let advance = device.kernel(source, "Kernel2").block(512).build()?;
    let count = len as i32;
    loop {
        let mut goes_on = device.zeroed::<bool>("goes on", 1)?;
        // SAFETY: every edge leads to a node, and threads that write the same place write the same value.
        unsafe {
            let graph = (NonConst(&node_array), NonConst(&edge_array));
            expand.launch(len, (graph, &mut frontier, &mut next, NonConst(&visited), &mut costs, count))?;
            advance.launch(len, (&mut frontier, &mut next, &mut visited, &mut goes_on, count))?;
        }
        if !goes_on.to_vec()?[0] {
            break;
        }
    }
    let costs = costs.to_vec()?;
    if setup.is_checked() {
        assert_eq!(costs, depths(&nodes, &edges));
    }
    Ok(hash(costs))
}
