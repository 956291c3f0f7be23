//! Decodes barriers, and the instructions that work across a warp.

use super::names::Names;
use crate::arithmetic;
use crate::program::{Barrier, Collective, CollectiveKind, Operation, Shuffle, Vote, ZERO};
use crate::ptx::{Opcode, Operand};

fn vote(modifier: &str) -> Option<Vote> {
    Some(match modifier {
        "all" | "and" => Vote::All,
        "any" | "or" => Vote::Any,
        "uni" => Vote::Uniform,
        "ballot" => Vote::Ballot,
        "popc" => Vote::Count,
        _ => return None,
    })
}

fn shuffle(modifier: &str) -> Option<Shuffle> {
    Some(match modifier {
        "up" => Shuffle::Up,
        "down" => Shuffle::Down,
        "bfly" => Shuffle::Butterfly,
        "idx" => Shuffle::Index,
        _ => return None,
    })
}

/// Only barrier 0 is known, with the whole block at it.
pub fn barrier(names: &mut Names, opcode: &mut Opcode, operands: &[Operand]) -> Option<Operation> {
    // A cluster is one block.
    if opcode.take("cluster") {
        return Some(match opcode.take_any(&["arrive", "wait"])? {
            "arrive" => Operation::Assign(Vec::new()),
            _ => Operation::Barrier(Barrier { is_aligned: false, reduction: None }),
        });
    }
    opcode.take("cta");
    let is_aligned = opcode.take("aligned") || opcode.name == "bar";
    let reduction = match (opcode.take_any(&["sync", "red"])?, operands) {
        ("sync", [Operand::Number(0)]) => None,
        ("red", [target, Operand::Number(0), predicate]) => {
            opcode.take_type()?;
            Some((opcode.take_with(vote)?, names.predicate(predicate)?, names.register(target)?))
        }
        _ => return None,
    };
    Some(Operation::Barrier(Barrier { is_aligned, reduction }))
}

pub fn warp_barrier(names: &mut Names, opcode: &mut Opcode, members: &Operand) -> Option<Operation> {
    opcode.take_any(&["sync"])?;
    Some(Operation::Collective(Collective {
        kind: CollectiveKind::Synchronize,
        members: names.register(members)?,
        target: names.discard,
        flag: names.discard,
        sources: [ZERO; 3],
    }))
}

pub fn collective(names: &mut Names, opcode: &mut Opcode, operands: &[Operand]) -> Option<Operation> {
    opcode.take_any(&["sync"])?;
    let ty = opcode.take_type()?;
    let [targets, sources @ .., members] = operands else { return None };
    let name = opcode.name;
    let (kind, sources) = match name {
        "shfl" => (CollectiveKind::Shuffle(opcode.take_with(shuffle)?), sources),
        "vote" => {
            (CollectiveKind::Vote(opcode.take_with(vote)?, names.predicate(sources.first()?)?), &[][..])
        }
        "match" if opcode.take("any") => (CollectiveKind::MatchAny(ty.storage()), sources),
        "match" if opcode.take("all") => (CollectiveKind::MatchAll(ty.storage()), sources),
        "redux" => (CollectiveKind::Reduce(arithmetic::update(opcode, ty)?), sources),
        _ => return None,
    };
    let (target, flag) = match targets.members() {
        [target] => (names.register(target)?, names.discard),
        [target, flag] => (names.register(target)?, names.register(flag)?),
        _ => return None,
    };
    let members = names.register(members)?;
    Some(Operation::Collective(Collective { kind, members, target, flag, sources: names.sources(sources)? }))
}
