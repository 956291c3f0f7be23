//! `cvt`.

use super::float::Treatment;
use super::lanes::{Function, unary};
use crate::ptx::Opcode;
use crate::rounding::{Format, Rounding};
use crate::scalar::Type;

pub fn function(opcode: &mut Opcode, to: Type) -> Option<Function> {
    let from = opcode.take_type()?;
    let saturates = opcode.take("sat");
    let flushes = opcode.take("ftz");
    let treatment = |format| Treatment { format, flushes: flushes && format == Format::F32, saturates };
    let to_whole = opcode.take_rounding("i");
    let rounding = opcode.take_rounding("").unwrap_or(Rounding::Nearest);
    Some(match (from, to) {
        (Type::Integer(from), Type::Integer(to)) if saturates => unary(move |a| to.saturate(from.value(a))),
        (Type::Integer(from), Type::Integer(to)) => unary(move |a| to.extend(from.extend(a))),
        (Type::Integer(from), Type::Float(to)) => {
            let output = treatment(to);
            unary(move |a| output.result(to.encode_integer(from.value(a), rounding)))
        }
        (Type::Float(from), Type::Integer(to)) => {
            let input = treatment(from);
            let for_nan =
                if from == Format::F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
            unary(move |a| {
                let value = whole(input.operand(a), to_whole);
                if value.is_nan() { for_nan } else { to.saturate(value as i128) }
            })
        }
        (Type::Float(from), Type::Float(to)) => {
            let input = treatment(from);
            let output = treatment(to);
            unary(move |a| output.result(to.encode(whole(input.operand(a), to_whole), rounding)))
        }
    })
}

fn whole(value: f64, rounding: Option<Rounding>) -> f64 {
    match rounding {
        None => value,
        Some(Rounding::Nearest) => value.round_ties_even(),
        Some(Rounding::Zero) => value.trunc(),
        Some(Rounding::Down) => value.floor(),
        Some(Rounding::Up) => value.ceil(),
    }
}
