//! Graphs, and the executable copies that are launched and updated.

use std::sync::Arc;

use crate::clock::Operation;
use crate::error::{Code, Result, require};
use crate::handles::new_handle;
use crate::work::{Source, Transfer, Work};

#[derive(Clone)]
pub struct Node {
    handle: usize,
    pub work: Work,
    /// Whether each range of a transfer is from a pool.
    pooled: Vec<bool>,
    /// The positions of earlier nodes.
    pub dependencies: Vec<usize>,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Graph {
    /// Returns the new node's handle.
    pub fn add(&mut self, work: Work, pooled: Vec<bool>, dependencies: &[usize]) -> Result<usize> {
        let mut positions = Vec::new();
        for &dependency in dependencies {
            let position = self.position(dependency)?;
            require(!positions.contains(&position), "a node lists a dependency twice")?;
            positions.push(position);
        }
        let handle = new_handle();
        self.nodes.push(Node { handle, work, pooled, dependencies: positions });
        Ok(handle)
    }

    /// Replaces a node's work. It refuses every change that the manual lets a driver refuse.
    pub fn update(&mut self, node: usize, work: Work, pooled: &[bool]) -> Result<()> {
        let position = self.position(node)?;
        let node = &mut self.nodes[position];
        let kind = |work: &Work| work.log_entry().map(|(kind, _)| kind);
        require(kind(&node.work) == kind(&work), "an update cannot change the kind of a node")?;
        require(node.pooled == pooled, "an update cannot change between memory of a pool and other memory")?;
        require(
            memset_shape(&node.work) == memset_shape(&work),
            "an update cannot change the width or the element size of a memset",
        )?;
        node.work = work;
        Ok(())
    }

    /// Handles only grow, so the nodes are sorted by them.
    fn position(&self, node: usize) -> Result<usize> {
        let found = self.nodes.binary_search_by_key(&node, |node| node.handle);
        found.map_err(|_| Code::INVALID_VALUE.because(format_args!("{node:#x} is no node of this graph")))
    }
}

/// The bytes of a memset's element, and of its whole range.
fn memset_shape(work: &Work) -> Option<(usize, usize)> {
    match work {
        Work::Transfer(Transfer { from: Source::Repeated(element), size, .. }) => {
            Some((element.len(), *size))
        }
        _ => None,
    }
}

pub struct Executable {
    /// The handle of the graph that it was instantiated from.
    pub original: usize,
    pub graph: Graph,
    /// The end of its latest launch, which the next one waits for.
    pub last_launch: Option<Arc<Operation>>,
}
