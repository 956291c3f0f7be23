//! Lays out a graph by moving each node towards its neighbours.
//!
//! Records make the gather drag cold fields through the cache, and columns make it miss once for each
//! field. The tuner finds the group of fields that the gather reads.

use std::array::from_fn;

use clap::Parser;
use matog::{Device, GpuArray};

const RATE: f32 = 0.25;

#[derive(GpuArray, Clone, Copy, Default)]
struct Node {
    id: u64,
    pos: [f32; 3],
    colour: [f32; 4],
    weight: f32,
    goal: [f32; 3],
    label: [u32; 5],
}

/// Smooths a random graph, and checks the result against plain Rust
#[derive(Parser)]
pub struct Options {
    /// The number of nodes, each with four edges
    #[arg(long, default_value_t = 500_000, value_parser = clap::value_parser!(u32).range(1..))]
    nodes: u32,
    /// How often each node moves
    #[arg(long, default_value_t = 20)]
    steps: u32,
}

fn reference(mut nodes: Vec<Node>, edges: &[u32], steps: u32) -> Vec<Node> {
    for _ in 0..steps {
        let before: Vec<_> = nodes.iter().map(|node| (node.pos, node.weight)).collect();
        for (i, node) in nodes.iter_mut().enumerate() {
            let others: [_; 4] = from_fn(|k| before[edges[k * before.len() + i] as usize]);
            let total: f32 = others.iter().map(|(_, weight)| weight).sum();
            node.goal = from_fn(|d| others.iter().map(|(pos, weight)| weight * pos[d]).sum::<f32>() / total);
            node.pos = from_fn(|d| node.pos[d] + RATE * (node.goal[d] - node.pos[d]));
        }
    }
    nodes
}

/// Panics if the device disagrees with the reference.
pub fn run(device: &Device, options: &Options) -> matog::Result<()> {
    let count = options.nodes as usize;
    let mut rng = fastrand::Rng::with_seed(1);
    let node = |id| Node { id, pos: from_fn(|_| rng.f32()), weight: 1.0 + rng.f32(), ..Node::default() };
    let start: Vec<_> = (0..count as u64).map(node).collect();
    let links: Vec<_> = (0..4 * count).map(|_| rng.u32(..options.nodes)).collect();

    let source = matog::source!("kernels.cu");
    let aim = device.kernel(&source, "aim").build()?;
    let approach = device.kernel(&source, "approach").build()?;
    let mut nodes = device.array("nodes", &start)?;
    let edges = device.array_nd("edges", &[4, count], &links)?;
    for _ in 0..options.steps {
        // SAFETY: every edge names a node, and no thread writes a field that another reads.
        unsafe {
            aim.launch(count, (&mut nodes, &edges))?;
            approach.launch(count, (&mut nodes, RATE))?;
        }
    }

    for (node, expected) in nodes.to_vec()?.iter().zip(reference(start, &links, options.steps)) {
        let close = node.pos.iter().zip(expected.pos).all(|(a, b)| (a - b).abs() < 1e-4);
        assert!(
            close && node.id == expected.id,
            "node {} is at {:?}, not {:?}",
            node.id,
            node.pos,
            expected.pos
        );
    }
    println!("{count} nodes agree with the reference; the layout is `{}`", nodes.layout());
    Ok(())
}

fn main() -> matog::Result<()> {
    let options = Options::parse();
    run(&Device::open()?, &options)
}
