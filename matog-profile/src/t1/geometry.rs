//! The block, the grid and the dynamic shared memory of a T1 file's launch.

use anyhow::{Context, Result, bail, ensure};

use super::file::{Axes, KernelSpecification, Language};
use super::python::{Node, Scope};
use super::space::{Expression, Space, parse_json, problem_size};

const AXES: [&str; 3] = ["X", "Y", "Z"];

/// What every GPU permits.
const MAX_BLOCK: [i64; 3] = [1024, 1024, 64];
const MAX_BLOCK_THREADS: i64 = 1024;
const MAX_GRID: [i64; 3] = [i32::MAX as i64, 65535, 65535];

const MAX_THREADS: u128 = 1 << 36;

pub(super) struct Geometry {
    /// The threads of a block, and the blocks of the grid, along each axis.
    pub block: Vec<Expression>,
    pub grid: Vec<Expression>,
    pub shared_bytes: Option<Expression>,
    /// The grid that `GlobalSize` gives, where `ProblemSize` overrides that.
    overridden_grid: Option<Vec<Node>>,
}

fn key_of(name: &str) -> String {
    format!("KernelSpecification.{name}")
}

/// Python's way to round a quotient up.
fn ceil_div(dividend: Node, divisor: Node) -> Node {
    let floor = Node::binary("//", Node::unary("-", dividend), divisor);
    Node::call("int", [Node::unary("-", floor)])
}

fn parse_axes(axes: &Axes, name: &str) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for (axis, size) in AXES.iter().zip([Some(&axes.x), axes.y.as_ref(), axes.z.as_ref()]) {
        let node = size
            .map_or(Ok(Node::integer(1)), parse_json)
            .with_context(|| key_of(&format!("{name}.{axis}")))?;
        nodes.push(node);
    }
    Ok(nodes)
}

fn translate_axes(space: &Space, nodes: Vec<Node>, key: impl Fn(&str) -> String) -> Result<Vec<Expression>> {
    nodes.into_iter().zip(AXES).map(|(node, axis)| space.size(node, &key_of(&key(axis)))).collect()
}

/// `GlobalSize` counts blocks in CUDA's convention, and threads in OpenCL's.
fn global_grid(kernel: &KernelSpecification, block: &[Node]) -> Result<Vec<Node>> {
    let Some(global) = &kernel.global_size else {
        bail!("KernelSpecification: it needs `ProblemSize` or `GlobalSize`")
    };
    let sizes = parse_axes(global, "GlobalSize")?;
    Ok(match kernel.global_size_type.unwrap_or(kernel.language) {
        Language::Cuda => sizes,
        Language::OpenCl => {
            sizes.into_iter().zip(block).map(|(size, side)| ceil_div(size, side.clone())).collect()
        }
    })
}

fn divisors(kernel: &KernelSpecification) -> [&[serde_json::Value]; 3] {
    [&kernel.grid_div_x, &kernel.grid_div_y, &kernel.grid_div_z]
        .map(|list| list.as_deref().unwrap_or_default())
}

/// Kernel Tuner's grid: the problem's size over the product of the divisors, or else over the block's side.
fn problem_grid(kernel: &KernelSpecification, size: &serde_json::Value, block: &[Node]) -> Result<Vec<Node>> {
    let mut sizes = problem_size(size).with_context(|| key_of("ProblemSize"))?;
    sizes.resize(3, Node::integer(1));
    let mut grid = Vec::new();
    for (axis, (size, listed)) in sizes.into_iter().zip(divisors(kernel)).enumerate() {
        let factors = listed.iter().map(|factor| Ok(("*", parse_json(factor)?))).collect::<Result<Vec<_>>>();
        let factors = factors.with_context(|| key_of(&format!("GridDiv{}", AXES[axis])))?;
        let divisor = if factors.is_empty() {
            block[axis].clone()
        } else {
            Node::Operations(Box::new(Node::integer(1)), factors)
        };
        grid.push(ceil_div(size, divisor));
    }
    Ok(grid)
}

fn evaluate<'a>(nodes: impl IntoIterator<Item = &'a Node>, scope: &mut Scope) -> Result<[i64; 3]> {
    let mut values = [1; 3];
    for (value, node) in values.iter_mut().zip(nodes) {
        *value = scope.evaluate(node)?.truncated()?;
    }
    Ok(values)
}

fn is_within(sizes: [i64; 3], limits: [i64; 3]) -> bool {
    sizes.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
}

impl Geometry {
    pub fn new(kernel: &KernelSpecification, space: &Space) -> Result<Self> {
        let sides = parse_axes(&kernel.local_size, "LocalSize")?;
        let block = translate_axes(space, sides.clone(), |axis| format!("LocalSize.{axis}"))?;
        let mut overridden_grid = None;
        let grid = if let Some(size) = &kernel.problem_size {
            overridden_grid = global_grid(kernel, &sides).ok();
            translate_axes(space, problem_grid(kernel, size, &sides)?, |axis| {
                format!("ProblemSize and GridDiv{axis}")
            })?
        } else {
            ensure!(
                divisors(kernel).iter().all(|list| list.is_empty()),
                "KernelSpecification: `GridDiv` needs `ProblemSize`"
            );
            translate_axes(space, global_grid(kernel, &sides)?, |axis| format!("GlobalSize.{axis}"))?
        };
        let mut shared_bytes = None;
        if let Some(bytes) = kernel.shared_memory.as_ref().filter(|bytes| **bytes != 0) {
            let key = key_of("SharedMemory");
            shared_bytes = Some(space.size(parse_json(bytes).context(key.clone())?, &key)?);
        }
        Ok(Self { block, grid, shared_bytes, overridden_grid })
    }

    fn blocks(&self, scope: &mut Scope) -> Result<[i64; 3]> {
        evaluate(self.grid.iter().map(|size| &size.node), scope)
    }

    /// The threads of the launch along each axis. It is an error if no GPU could run them.
    pub fn threads(&self, scope: &mut Scope) -> Result<[usize; 3]> {
        let block =
            evaluate(self.block.iter().map(|side| &side.node), scope).with_context(|| key_of("LocalSize"))?;
        ensure!(
            is_within(block, MAX_BLOCK) && block.iter().product::<i64>() <= MAX_BLOCK_THREADS,
            "KernelSpecification.LocalSize: a block of {block:?} threads is impossible; it has 1 to {MAX_BLOCK_THREADS} in all"
        );
        let key = "KernelSpecification.ProblemSize or GlobalSize";
        let grid = self.blocks(scope).context(key)?;
        ensure!(
            is_within(grid, MAX_GRID),
            "{key}: a grid of {grid:?} blocks is outside the limits of 1 to {MAX_GRID:?}"
        );
        let threads = std::array::from_fn(|axis| (block[axis] * grid[axis]) as usize);
        let total: u128 = threads.iter().map(|&threads| threads as u128).product();
        ensure!(
            total <= MAX_THREADS,
            "{key}: the launch has {total} threads, and the limit is {MAX_THREADS}"
        );
        Ok(threads)
    }

    /// Says how `GlobalSize` contradicts the grid that is launched.
    pub fn contradiction(&self, scope: &mut Scope) -> Option<String> {
        let overridden = evaluate(self.overridden_grid.as_ref()?, scope).ok()?;
        let grid = self.blocks(scope).ok().filter(|grid| *grid != overridden)?;
        Some(format!(
            "`GlobalSize` gives a grid of {overridden:?} blocks, but `ProblemSize` and `GridDiv` give {grid:?}; those are \
             followed, as in Kernel Tuner"
        ))
    }
}
