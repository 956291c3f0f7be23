//! `setp`.

use super::float::Treatment;
use super::lanes::{Function, binary};
use crate::ptx::Opcode;
use crate::scalar::Type;

// A comparison is the set of outcomes for which it holds.
const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

fn outcomes(name: &str) -> Option<u64> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => outcomes(name.strip_suffix('u')?)? | UNORDERED,
    })
}

#[inline]
fn outcome<T: PartialOrd>(a: T, b: T) -> u64 {
    let ordered = u64::from(a < b) * LESS + u64::from(a == b) * EQUAL + u64::from(a > b) * GREATER;
    if ordered == 0 { UNORDERED } else { ordered }
}

pub fn function(opcode: &mut Opcode, ty: Type) -> Option<Function> {
    let accepted = opcode.take_with(outcomes)?;
    let holds = move |outcome: u64| u64::from(outcome & accepted != 0);
    Some(match ty {
        Type::Integer(ty) => binary(move |a, b| holds(outcome(ty.key(a), ty.key(b)))),
        Type::Float(format) => {
            let treatment = Treatment { format, flushes: opcode.take("ftz"), saturates: false };
            binary(move |a, b| holds(outcome(treatment.operand(a), treatment.operand(b))))
        }
    })
}
