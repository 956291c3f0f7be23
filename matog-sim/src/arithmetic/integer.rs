//! Integer arithmetic.

use super::lanes::{Function, binary, quaternary, ternary, unary};
use crate::ptx::Opcode;
use crate::scalar::Integer;

pub fn function(opcode: &mut Opcode, ty: Integer) -> Option<Function> {
    let narrow = Integer { bits: 24, ..ty };
    let name = opcode.name;
    Some(match name {
        "add" if opcode.take("sat") => binary(move |a, b| ty.saturate(ty.value(a) + ty.value(b))),
        "sub" if opcode.take("sat") => binary(move |a, b| ty.saturate(ty.value(a) - ty.value(b))),
        "add" => binary(u64::wrapping_add),
        "sub" => binary(u64::wrapping_sub),
        // An operand that an instruction lacks is zero, so a product is a multiply-add.
        "mul" | "mad" => match opcode.take_any(&["lo", "hi", "wide"])? {
            "lo" => ternary(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
            "hi" => ternary(move |a, b, c| high_product(ty, a, b).wrapping_add(c)),
            _ => ternary(move |a, b, c| ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c)),
        },
        "mul24" | "mad24" if opcode.take("lo") => {
            ternary(move |a, b, c| narrow.extend(a).wrapping_mul(narrow.extend(b)).wrapping_add(c))
        }
        // Division by zero is unspecified, and no fault.
        "div" => binary(move |a, b| ty.value(a).checked_div(ty.value(b)).unwrap_or(-1) as u64),
        "rem" => binary(move |a, b| ty.value(a).checked_rem(ty.value(b)).unwrap_or(-1) as u64),
        "sad" => ternary(move |a, b, c| (ty.value(a).abs_diff(ty.value(b)) as u64).wrapping_add(c)),
        "dp2a" | "dp4a" => dot_product(opcode, ty)?,
        "abs" => unary(move |a| ty.value(a).unsigned_abs() as u64),
        "neg" => unary(u64::wrapping_neg),
        "min" => binary(move |a, b| ty.min(a, b)),
        "max" => binary(move |a, b| ty.max(a, b)),
        _ => return None,
    })
}

/// Adds to the third operand the products of the first's halves or bytes with the second's bytes.
fn dot_product(opcode: &mut Opcode, first: Integer) -> Option<Function> {
    let terms = if opcode.name == "dp2a" { 2 } else { 4 };
    let skipped_bytes = if opcode.take_any(&["lo", "hi"]) == Some("hi") { 2 } else { 0 };
    let part = Integer { bits: 32 / terms, ..first };
    let byte = Integer { bits: 8, ..opcode.take_type()?.storage() };
    Some(ternary(move |a, b, c| {
        let product = |i: u32| {
            part.extend(a >> (i * part.bits)).wrapping_mul(byte.extend(b >> (8 * (skipped_bytes + i))))
        };
        (0..terms).map(product).fold(c, u64::wrapping_add)
    }))
}

fn high_product(ty: Integer, a: u64, b: u64) -> u64 {
    (ty.value(a).wrapping_mul(ty.value(b)) >> ty.bits) as u64
}

/// The result of an instruction such as `addc`, or with `is_carry` the carry that it leaves. The fourth
/// operand is the carry that it starts with.
pub fn with_carry(opcode: &mut Opcode, is_carry: bool) -> Option<Function> {
    let ty = opcode.take_type()?.storage();
    let term = move |register: u64| u128::from(register & ty.mask());
    let part = move |total: u128| if is_carry { (total >> ty.bits) as u64 & 1 } else { total as u64 };
    Some(match opcode.name {
        "add" | "addc" => quaternary(move |a, b, _, carry| part(term(a) + term(b) + term(carry & 1))),
        "sub" | "subc" => {
            quaternary(move |a, b, _, borrow| part(term(a).wrapping_sub(term(b) + term(borrow & 1))))
        }
        "mad" | "madc" => {
            let is_high = opcode.take_any(&["lo", "hi"])? == "hi";
            quaternary(move |a, b, c, carry| {
                let product = if is_high { high_product(ty, a, b) } else { a.wrapping_mul(b) };
                part(term(product) + term(c) + term(carry & 1))
            })
        }
        _ => return None,
    })
}
