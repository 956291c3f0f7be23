//! Decodes one instruction. `None` means that the simulator does not know it.

use super::names::{Binding, Names};
use super::{synchronization, texture};
use crate::arithmetic::{self, Function, quaternary, unary};
use crate::memory;
use crate::program::{Access, AccessKind, Assignment, Operation, ZERO};
use crate::ptx::{Opcode, Operand, Space};

/// Modifiers about caches and ordering. They change nothing where one access happens at a time.
const ORDERINGS: [&str; 19] = [
    "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "volatile", "weak", "relaxed", "acquire", "release",
    "acq_rel", "sc", "cta", "gl", "gpu", "sys",
];

pub fn operation(names: &mut Names, opcode: &mut Opcode, operands: &[Operand]) -> Option<Operation> {
    Some(match (opcode.name, operands) {
        ("ret" | "exit", []) => Operation::Exit,
        ("trap", []) => Operation::Trap { is_assertion: false },
        ("bra", [label]) => Operation::Branch(names.label(label)?),
        ("brx", [index, table]) if opcode.take("idx") => match names.binding(table)? {
            Binding::Table(labels) => Operation::Switch(names.register(index)?, labels),
            _ => return None,
        },
        ("membar" | "fence", []) => {
            take_orderings(opcode);
            Operation::Assign(Vec::new())
        }
        ("ld" | "ldu" | "st" | "atom" | "red", _) => Operation::Access(access(names, opcode, operands)?),
        ("tex", _) => Operation::Texture(texture::read(names, opcode, operands)?),
        ("bar" | "barrier", [members]) if opcode.take("warp") => {
            synchronization::warp_barrier(names, opcode, members)?
        }
        ("bar" | "barrier", _) => synchronization::barrier(names, opcode, operands)?,
        ("shfl" | "vote" | "match" | "redux", _) => synchronization::collective(names, opcode, operands)?,
        ("activemask", [target]) if opcode.take("b32") => Operation::ActiveMask(names.register(target)?),
        ("mov", [target, Operand::Name("%clock" | "%clock64" | "%globaltimer")]) => {
            opcode.take_type()?;
            Operation::Clock(names.register(target)?)
        }
        ("mov", [Operand::List(parts), whole]) => Operation::Assign(unpack(names, opcode, parts, whole)?),
        ("mov", [whole, Operand::List(parts)]) => {
            let function = pack(opcode, parts.len())?;
            Operation::Assign(vec![assignment(names, function, whole, parts)?])
        }
        ("cvta" | "isspacep", [target, sources @ ..]) => {
            let function = address_function(opcode)?;
            Operation::Assign(vec![assignment(names, function, target, sources)?])
        }
        (_, [target, sources @ ..]) => Operation::Assign(compute(names, opcode, target, sources)?),
        _ => return None,
    })
}

fn assignment(
    names: &mut Names,
    function: Function,
    target: &Operand,
    sources: &[Operand],
) -> Option<Assignment> {
    Some(Assignment { function, target: names.register(target)?, sources: names.sources(sources)? })
}

fn compute(
    names: &mut Names,
    opcode: &mut Opcode,
    target: &Operand,
    sources: &[Operand],
) -> Option<Vec<Assignment>> {
    let writes_carry = opcode.take("cc");
    let reads_carry = matches!(opcode.name, "addc" | "subc" | "madc");
    if !writes_carry && !reads_carry {
        return Some(vec![assignment(names, arithmetic::function(opcode)?, target, sources)?]);
    }
    let mut sources = names.sources(sources)?;
    sources[3] = if reads_carry { names.carry } else { ZERO };
    let carry = Assignment {
        function: arithmetic::with_carry(&mut opcode.clone(), true)?,
        target: if writes_carry { names.carry } else { names.discard },
        sources,
    };
    let function = arithmetic::with_carry(opcode, false)?;
    Some(vec![carry, Assignment { function, target: names.register(target)?, sources }])
}

fn pack(opcode: &mut Opcode, parts: usize) -> Option<Function> {
    let bits = opcode.take_type()?.storage().bits.checked_div(parts as u32)?;
    let place = move |part: u64, index: u32| (part & u64::MAX >> (64 - bits)).unbounded_shl(index * bits);
    Some(quaternary(move |a, b, c, d| place(a, 0) | place(b, 1) | place(c, 2) | place(d, 3)))
}

fn unpack(
    names: &mut Names,
    opcode: &mut Opcode,
    parts: &[Operand],
    whole: &Operand,
) -> Option<Vec<Assignment>> {
    let bits = opcode.take_type()?.storage().bits.checked_div(parts.len() as u32)?;
    let extract = |(index, part): (u32, _)| {
        assignment(names, unary(move |whole| whole >> (index * bits)), part, std::slice::from_ref(whole))
    };
    (0..).zip(parts).map(extract).collect()
}

/// Converts an address to or from a generic one, or tests its space.
fn address_function(opcode: &mut Opcode) -> Option<Function> {
    let space = opcode.take_with(Space::named)?;
    let window = memory::window(space);
    if opcode.name == "isspacep" {
        return (space != Space::Constant)
            .then(|| unary(move |address| (memory::space_of(address) == space).into()));
    }
    opcode.take_any(&["u64"])?;
    let offset = if opcode.take("to") { window.wrapping_neg() } else { window };
    Some(unary(move |address| address.wrapping_add(offset)))
}

fn take_orderings(opcode: &mut Opcode) {
    let is_ordering =
        |word: &str| ORDERINGS.contains(&word) || word.starts_with("L1::") || word.starts_with("L2::");
    while opcode.take_with(|modifier| is_ordering(modifier).then_some(())).is_some() {}
}

fn access(names: &mut Names, opcode: &mut Opcode, operands: &[Operand]) -> Option<Access> {
    take_orderings(opcode);
    opcode.take_any(&["v2", "v4", "v8"]);
    let name = opcode.name;
    let ty = opcode.take_type()?;
    let space = opcode.take_with(Space::named).unwrap_or(Space::Generic);
    let mut atomic = |rest| Some(AccessKind::Atomic(arithmetic::update(opcode, ty)?, names.sources(rest)?));
    let (kind, address, values) = match operands {
        [address @ Operand::Address(_), values] if name == "st" => (AccessKind::Store, address, values),
        [values, address] if name.starts_with("ld") => (AccessKind::Load, address, values),
        [old @ Operand::Name(_), address, rest @ ..] if name == "atom" => (atomic(rest)?, address, old),
        [address, rest @ ..] if name == "red" => (atomic(rest)?, address, &Operand::Name("_")),
        _ => return None,
    };
    let (space, base, offset) = names.address(address, space)?;
    let values = values.members().iter().map(|value| names.register(value)).collect::<Option<_>>()?;
    Some(Access { kind, space, base, offset, element: ty.storage(), values })
}
