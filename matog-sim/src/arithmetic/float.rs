//! Floating-point arithmetic. Where the GPU approximates, the result here is the accurate one.

use super::lanes::{Function, binary, ternary, unary};
use crate::ptx::Opcode;
use crate::rounding::{Format, Rounding};

/// What an instruction does to its operands and its result, beside its operation.
#[derive(Clone, Copy)]
pub struct Treatment {
    pub format: Format,
    pub flushes: bool,
    pub saturates: bool,
}

impl Treatment {
    #[inline]
    pub fn operand(self, bits: u64) -> f64 {
        self.format.value(if self.flushes { self.format.flush(bits) } else { bits })
    }

    #[inline]
    pub fn result(self, bits: u64) -> u64 {
        if self.saturates {
            let value = self.operand(bits);
            self.format.encode(if value > 0.0 { value.min(1.0) } else { 0.0 }, Rounding::Nearest)
        } else if self.flushes {
            self.format.flush(bits)
        } else {
            bits
        }
    }

    /// A function from values to the bits of a result.
    fn apply(self, f: impl Fn(f64, f64, f64) -> u64 + Send + Sync + 'static) -> Function {
        ternary(move |a, b, c| self.result(f(self.operand(a), self.operand(b), self.operand(c))))
    }

    fn nearest(self, f: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Function {
        self.apply(move |a, b, _| self.format.encode(f(a, b), Rounding::Nearest))
    }
}

pub fn function(opcode: &mut Opcode, format: Format) -> Option<Function> {
    let rounding = opcode.take_rounding("").unwrap_or(Rounding::Nearest);
    let treatment = Treatment { format, flushes: opcode.take("ftz"), saturates: opcode.take("sat") };
    opcode.take_any(&["approx", "full"]);
    let is_plain = rounding == Rounding::Nearest && !treatment.flushes && !treatment.saturates;
    if is_plain && let Some(function) = native(opcode.name, format) {
        return Some(function);
    }
    let sign = format.sign_bit();
    Some(match opcode.name {
        "add" => treatment.apply(move |a, b, _| format.fma(a, 1.0, b, rounding)),
        "sub" => treatment.apply(move |a, b, _| format.fma(a, 1.0, -b, rounding)),
        "mul" => treatment.apply(move |a, b, _| format.multiply(a, b, rounding)),
        "fma" | "mad" => treatment.apply(move |a, b, c| format.fma(a, b, c, rounding)),
        "div" => treatment.apply(move |a, b, _| format.divide(a, b, rounding)),
        "rcp" => treatment.apply(move |a, _, _| format.divide(1.0, a, rounding)),
        "sqrt" => treatment.apply(move |a, _, _| format.sqrt(a, rounding)),
        "rsqrt" => treatment.nearest(|a, _| a.sqrt().recip()),
        "ex2" => treatment.nearest(|a, _| a.exp2()),
        "lg2" => treatment.nearest(|a, _| a.log2()),
        "sin" => treatment.nearest(|a, _| a.sin()),
        "cos" => treatment.nearest(|a, _| a.cos()),
        "tanh" => treatment.nearest(|a, _| a.tanh()),
        // A NaN gives way to a number, and -0 is less than +0.
        "min" => treatment
            .nearest(|a, b| if a == b && a.is_sign_negative() || a < b || b.is_nan() { a } else { b }),
        "max" => treatment
            .nearest(|a, b| if a == b && b.is_sign_negative() || a > b || b.is_nan() { a } else { b }),
        "abs" => unary(move |a| treatment.result(a & !sign)),
        "neg" => unary(move |a| treatment.result(a ^ sign)),
        "copysign" => binary(move |a, b| a & sign | b & !sign),
        "testp" => match opcode.take_any(&["finite", "infinite", "number", "notanumber"])? {
            "finite" => unary(move |a| format.value(a).is_finite().into()),
            "infinite" => unary(move |a| format.value(a).is_infinite().into()),
            "number" => unary(move |a| (!format.value(a).is_nan()).into()),
            _ => unary(move |a| format.value(a).is_nan().into()),
        },
        _ => return None,
    })
}

pub fn nearest_sum(format: Format, a: u64, b: u64) -> u64 {
    format.fma(format.value(a), 1.0, format.value(b), Rounding::Nearest)
}

/// The operations that the CPU has, which are many times faster.
fn native(name: &str, format: Format) -> Option<Function> {
    macro_rules! operations {
        ($float:ty, $format:expr) => {{
            let get = |bits: u64| <$float>::from_bits(bits as _);
            let put = |value: $float| if value.is_nan() { $format.nan() } else { value.to_bits().into() };
            Some(match name {
                "add" => binary(move |a, b| put(get(a) + get(b))),
                "sub" => binary(move |a, b| put(get(a) - get(b))),
                "mul" => binary(move |a, b| put(get(a) * get(b))),
                "div" => binary(move |a, b| put(get(a) / get(b))),
                "fma" => ternary(move |a, b, c| put(get(a).mul_add(get(b), get(c)))),
                "rcp" => unary(move |a| put(get(a).recip())),
                "sqrt" => unary(move |a| put(get(a).sqrt())),
                _ => return None,
            })
        }};
    }
    match format {
        Format::F32 => operations!(f32, Format::F32),
        Format::F64 => operations!(f64, Format::F64),
        _ => None,
    }
}
