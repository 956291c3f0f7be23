//! The order in which the diverged parts of a warp run, so that they reconverge as early as they can.

use crate::program::{Operation, Program};

/// Ranks each instruction below every instruction that all of its paths to the exit go through. Lanes that
/// get to such a point then wait there for the others. The post-order of a search backwards from the exit
/// has this property.
pub fn ranks(program: &Program) -> Vec<usize> {
    let exit = program.instructions.len();
    let mut predecessors = vec![Vec::new(); exit + 1];
    for (position, instruction) in program.instructions.iter().enumerate() {
        let mut successors = match &instruction.operation {
            Operation::Branch(label) => vec![program.labels[*label]],
            Operation::Switch(_, labels) => labels.iter().map(|&label| program.labels[label]).collect(),
            Operation::Exit | Operation::Trap { .. } => vec![exit],
            _ => vec![position + 1],
        };
        if instruction.guard.is_some() {
            successors.push(position + 1);
        }
        for successor in successors {
            predecessors[successor].push(position);
        }
    }

    let mut ranks = vec![0; exit + 1];
    let mut is_seen = vec![false; exit + 1];
    let mut stack = vec![exit];
    let mut finished = 0;
    while let Some(&position) = stack.last() {
        match predecessors[position].pop() {
            Some(predecessor) if is_seen[predecessor] => {}
            Some(predecessor) => {
                is_seen[predecessor] = true;
                stack.push(predecessor);
            }
            None => {
                finished += 1;
                ranks[position] = finished;
                stack.pop();
            }
        }
    }
    ranks
}
