//! IEEE 754 arithmetic for every format and rounding mode. The CPU's own serves only the commonest of them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const F64: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    pub fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits)
    }

    /// The NaN that a GPU's arithmetic produces.
    pub fn nan(self) -> u64 {
        if self == Self::F64 { 0xfff8 << 48 } else { self.sign_bit() - 1 }
    }

    /// The power of two of the least subnormal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    /// Replaces a subnormal number with a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign_bit() } else { bits }
    }

    /// The value of these bits, which an `f64` always holds exactly.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => {
                let magnitude = match (bits & (self.sign_bit() - 1)).cmp(&self.infinity()) {
                    std::cmp::Ordering::Less => {
                        let finite = self.split(bits);
                        finite.mantissa as f64 * 2_f64.powi(finite.exponent)
                    }
                    std::cmp::Ordering::Equal => f64::INFINITY,
                    std::cmp::Ordering::Greater => f64::NAN,
                };
                if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
            }
        }
    }

    fn split(self, bits: u64) -> Exact {
        let biased = ((bits & self.infinity()) >> self.fraction_bits) as i32;
        let fraction = bits & ((1 << self.fraction_bits) - 1);
        Exact {
            is_negative: bits & self.sign_bit() != 0,
            mantissa: (fraction | u64::from(biased > 0) << self.fraction_bits).into(),
            exponent: self.least_exponent() + (biased - 1).max(0),
        }
    }

    /// The bits of a value in this format.
    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            _ if value.is_nan() => self.nan(),
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::Nearest) => (value as f32).to_bits().into(),
            _ if value == f64::INFINITY => self.infinity(),
            _ if value == f64::NEG_INFINITY => self.infinity() | self.sign_bit(),
            _ => self.round(Exact::of(value), rounding),
        }
    }

    pub fn encode_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.round(Exact { is_negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }, rounding)
    }

    /// `a * b + c`, rounded once.
    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if ![a, b, c].iter().all(|value| value.is_finite()) {
            return self.encode(a.mul_add(b, c), rounding);
        }
        self.round(Exact::of(a).times(Exact::of(b)).plus(Exact::of(c), rounding), rounding)
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || !b.is_finite() {
            return self.encode(a * b, rounding);
        }
        self.round(Exact::of(a).times(Exact::of(b)), rounding)
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0 {
            return self.encode(a / b, rounding);
        }
        let a = Exact::of(a).widened();
        let b = Exact::of(b);
        let quotient = Exact {
            is_negative: a.is_negative != b.is_negative,
            mantissa: (a.mantissa / b.mantissa) | u128::from(!a.mantissa.is_multiple_of(b.mantissa)),
            exponent: a.exponent - b.exponent,
        };
        self.round(quotient, rounding)
    }

    pub fn sqrt(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.encode(a.sqrt(), rounding);
        }
        let a = Exact::of(a).widened();
        let square = a.mantissa << (a.exponent & 1);
        let root = square.isqrt();
        let mantissa = root | u128::from(root * root != square);
        self.round(Exact { is_negative: false, mantissa, exponent: a.exponent >> 1 }, rounding)
    }

    fn round(self, exact: Exact, rounding: Rounding) -> u64 {
        let sign = if exact.is_negative { self.sign_bit() } else { 0 };
        if exact.mantissa == 0 {
            return sign;
        }
        let exact = exact.widened();
        let last_place = (exact.exponent + TOP_BIT - self.fraction_bits as i32).max(self.least_exponent());
        // Two bits stay below the last place: the half, and whether anything is left under it.
        let guarded = shift_sticky(exact.mantissa, last_place - exact.exponent - 2) as u64;
        let is_outward = rounding == if exact.is_negative { Rounding::Down } else { Rounding::Up };
        let increment = match rounding {
            Rounding::Nearest => guarded & 3 == 3 || guarded & 7 == 6,
            _ => is_outward && guarded & 3 != 0,
        };
        // A normal number's leading bit carries into the exponent's field.
        let biased = ((last_place - self.least_exponent()) as u128) << self.fraction_bits;
        let magnitude = biased + u128::from(guarded >> 2) + u128::from(increment);
        let may_overflow = rounding == Rounding::Nearest || is_outward;
        let most = self.infinity() - u64::from(!may_overflow);
        sign | magnitude.min(most.into()) as u64
    }
}

/// Where a widened mantissa has its leading bit, which leaves room for a sum.
const TOP_BIT: i32 = 125;

/// A finite number, `mantissa * 2^exponent`. Its lowest bit is set if any bits below it were dropped.
#[derive(Clone, Copy)]
struct Exact {
    is_negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl Exact {
    fn of(value: f64) -> Self {
        Format::F64.split(value.to_bits())
    }

    fn widened(self) -> Self {
        let shift = TOP_BIT - self.mantissa.ilog2() as i32;
        let mantissa = if shift < 0 { shift_sticky(self.mantissa, -shift) } else { self.mantissa << shift };
        Self { mantissa, exponent: self.exponent - shift, ..self }
    }

    fn times(self, other: Self) -> Self {
        Self {
            is_negative: self.is_negative != other.is_negative,
            mantissa: self.mantissa * other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }

    /// The rounding decides only the sign of a zero.
    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let cancelled = Self { is_negative: rounding == Rounding::Down, mantissa: 0, exponent: 0 };
        match (self.mantissa, other.mantissa) {
            (0, 0) if self.is_negative != other.is_negative => return cancelled,
            (0, _) => return other,
            (_, 0) => return self,
            _ => {}
        }
        let mut terms = [self.widened(), other.widened()];
        terms.sort_by_key(|term| (term.exponent, term.mantissa));
        let [small, large] = terms;
        let aligned = shift_sticky(small.mantissa, large.exponent - small.exponent);
        if small.is_negative == large.is_negative {
            Self { mantissa: large.mantissa + aligned, ..large }
        } else if aligned == large.mantissa {
            cancelled
        } else {
            Self { mantissa: large.mantissa - aligned, ..large }
        }
    }
}

/// Shifts right, and sets the lowest bit if a set bit was lost.
fn shift_sticky(value: u128, by: i32) -> u128 {
    let shifted = value.unbounded_shr(by as u32);
    shifted | u128::from(shifted.unbounded_shl(by as u32) != value)
}
