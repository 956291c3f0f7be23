//! Logic, shifts and bit fields.

use super::lanes::{Function, binary, quaternary, ternary, unary};
use crate::ptx::Opcode;
use crate::scalar::Integer;

pub fn function(opcode: &mut Opcode, ty: Integer) -> Option<Function> {
    let mask = ty.mask();
    let unused = 64 - ty.bits;
    Some(match opcode.name {
        "and" => binary(|a, b| a & b),
        "or" => binary(|a, b| a | b),
        "xor" => binary(|a, b| a ^ b),
        "not" => unary(|a| !a),
        "lop3" => quaternary(look_up),
        "shl" => binary(|a, by| a.unbounded_shl(by as u32)),
        "shr" if ty.is_signed => binary(move |a, by| (ty.extend(a) as i64).unbounded_shr(by as u32) as u64),
        "shr" => binary(move |a, by| (a & mask).unbounded_shr(by as u32)),
        "shf" => {
            let is_left = opcode.take_any(&["l", "r"])? == "l";
            let clamps = opcode.take_any(&["clamp", "wrap"])? == "clamp";
            ternary(move |low, high, by| {
                let by = if clamps { (by & mask).min(32) } else { by & 31 };
                (high << 32 | low & mask) >> if is_left { 32 - by } else { by }
            })
        }
        "popc" => unary(move |a| (a & mask).count_ones().into()),
        "clz" => unary(move |a| ((a & mask).leading_zeros() - unused).into()),
        "brev" => unary(move |a| a.reverse_bits() >> unused),
        "bfind" => {
            let gives_shift = opcode.take("shiftamt");
            unary(move |a| {
                let magnitude = if ty.value(a) < 0 { !a } else { a };
                match (magnitude & mask).checked_ilog2() {
                    Some(position) if gives_shift => (ty.bits - 1 - position).into(),
                    Some(position) => position.into(),
                    None => u64::MAX,
                }
            })
        }
        "fns" => ternary(|bits, base, offset| {
            nth_set_bit(bits as u32, base as u32, offset as i32).map_or(u64::MAX, u64::from)
        }),
        "bfe" => ternary(move |a, start, length| match length as u8 {
            0 => 0,
            length => {
                let field = Integer { bits: u32::from(length).min(64), ..ty };
                field.extend(ty.value(a).unbounded_shr(start as u32 & 0xff) as u64)
            }
        }),
        "bfi" => quaternary(|field, base, start, length| {
            let start = start as u32 & 0xff;
            let place = (!u64::MAX.unbounded_shl(length as u32 & 0xff)).unbounded_shl(start);
            base & !place | field.unbounded_shl(start) & place
        }),
        "prmt" => ternary(permute),
        _ => return None,
    })
}

/// Applies a truth table of three inputs to each bit.
fn look_up(a: u64, b: u64, c: u64, table: u64) -> u64 {
    let literal = |input: u64, is_set: bool| if is_set { input } else { !input };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |all, row| {
        all | literal(a, row & 4 != 0) & literal(b, row & 2 != 0) & literal(c, row & 1 != 0)
    })
}

/// Each nibble of `selectors` picks one of the eight bytes, or with its top bit that byte's sign.
fn permute(low: u64, high: u64, selectors: u64) -> u64 {
    let bytes = (high << 32 | low & 0xffff_ffff).to_le_bytes();
    let picked = [0, 4, 8, 12].map(|shift| {
        let selector = (selectors >> shift) as usize;
        let byte = bytes[selector & 7];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    });
    u32::from_le_bytes(picked).into()
}

/// The position of a set bit, counted from `base` upwards, or with a negative `offset` downwards.
fn nth_set_bit(bits: u32, base: u32, offset: i32) -> Option<u32> {
    let mut set = (0..32).filter(|position| bits >> position & 1 == 1);
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    match offset {
        0 => set.find(|&position| position == base),
        1.. => set.filter(|&position| position >= base).nth(skipped),
        _ => set.rev().filter(|&position| position <= base).nth(skipped),
    }
}
