//! Evaluates the expanded condition of an `#if`, of which some parts may be unknown.

use super::lexeme::Lexeme;
use super::limits::MAX_DEPTH;
use crate::source::tokens::Kind;

/// The binary operators, from those that bind least.
const LEVELS: [&[&str]; 10] = [
    &["||", "or"],
    &["&&", "and"],
    &["|", "bitor"],
    &["^", "xor"],
    &["&", "bitand"],
    &["==", "!=", "not_eq"],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// The preprocessor computes in 64 bits.
#[derive(Clone, Copy)]
struct Integer {
    bits: i64,
    is_unsigned: bool,
}

impl From<bool> for Integer {
    fn from(holds: bool) -> Self {
        Self { bits: holds.into(), is_unsigned: false }
    }
}

/// `None` stands for a value that is unknown.
type Value = Option<Integer>;

fn truth(value: Value) -> Option<bool> {
    value.map(|integer| integer.bits != 0)
}

/// The value of a condition. Returns `None` if that is unknown or the condition is malformed, and so for the
/// compiler to judge. `is_defined` tells whether a macro is defined, if that is known.
pub(crate) fn evaluate(condition: &[Lexeme], is_defined: &dyn Fn(&str) -> Option<bool>) -> Option<i64> {
    let mut parser = Parser { rest: condition, is_defined, depth: 0 };
    let value = parser.choice().ok()?;
    value.filter(|_| parser.rest.is_empty()).map(|integer| integer.bits)
}

struct Malformed;

struct Parser<'a> {
    rest: &'a [Lexeme],
    is_defined: &'a dyn Fn(&str) -> Option<bool>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a Lexeme, Malformed> {
        self.rest.split_off_first().ok_or(Malformed)
    }

    fn accept(&mut self, text: &str) -> bool {
        let is_next = self.rest.first().is_some_and(|next| next.is(text));
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    fn expect(&mut self, text: &str) -> Result<(), Malformed> {
        if self.accept(text) { Ok(()) } else { Err(Malformed) }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Result<Value, Malformed>) -> Result<Value, Malformed> {
        if self.depth == MAX_DEPTH {
            return Err(Malformed);
        }
        self.depth += 1;
        let value = parse(self);
        self.depth -= 1;
        value
    }

    fn choice(&mut self) -> Result<Value, Malformed> {
        let condition = self.binary(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let first = self.nested(Self::choice)?;
        self.expect(":")?;
        let second = self.nested(Self::choice)?;
        // The type comes from both sides, so neither may be unknown.
        let (Some(holds), Some(first), Some(second)) = (truth(condition), first, second) else {
            return Ok(None);
        };
        let bits = if holds { first.bits } else { second.bits };
        Ok(Some(Integer { bits, is_unsigned: first.is_unsigned || second.is_unsigned }))
    }

    /// An expression whose operators are all at this level or above it.
    fn binary(&mut self, lowest: usize) -> Result<Value, Malformed> {
        let mut left = self.unary()?;
        while let Some(operator) = self.rest.first()
            && let Some(level) = LEVELS.iter().position(|operators| operators.contains(&&*operator.text))
            && level >= lowest
        {
            self.next()?;
            let right = self.binary(level + 1)?;
            left = apply(&operator.text, left, right);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value, Malformed> {
        let first = self.next()?;
        let with_bits = |value: Value, change: fn(i64) -> i64| {
            value.map(|integer| Integer { bits: change(integer.bits), ..integer })
        };
        Ok(match &*first.text {
            "(" => {
                let value = self.nested(Self::choice)?;
                self.expect(")")?;
                value
            }
            "+" => self.nested(Self::unary)?,
            "-" => with_bits(self.nested(Self::unary)?, i64::wrapping_neg),
            "~" | "compl" => with_bits(self.nested(Self::unary)?, |bits| !bits),
            "!" | "not" => truth(self.nested(Self::unary)?).map(|holds| Integer::from(!holds)),
            "defined" => self.defined()?,
            _ if !first.is_known() => {
                self.skip_arguments()?;
                None
            }
            "true" => Some(true.into()),
            _ if first.kind == Kind::Word => Some(false.into()),
            _ if first.kind == Kind::Number => Some(integer(&first.text).ok_or(Malformed)?),
            text => match text.as_bytes() {
                [b'\'', character, b'\''] => Some(Integer { bits: (*character).into(), is_unsigned: false }),
                _ => return Err(Malformed),
            },
        })
    }

    fn defined(&mut self) -> Result<Value, Malformed> {
        let is_bracketed = self.accept("(");
        let name = self.next()?;
        if is_bracketed {
            self.expect(")")?;
        }
        if name.kind != Kind::Word || !name.is_known() {
            return Err(Malformed);
        }
        Ok((self.is_defined)(&name.text).map(Integer::from))
    }

    /// Passes the arguments of an unknown macro, such as `__has_builtin(x)`.
    fn skip_arguments(&mut self) -> Result<(), Malformed> {
        let mut depth = i32::from(self.accept("("));
        while depth > 0 {
            let next = self.next()?;
            depth += i32::from(next.is("(")) - i32::from(next.is(")"));
        }
        Ok(())
    }
}

fn apply(operator: &str, left: Value, right: Value) -> Value {
    let deciding = match operator {
        "||" | "or" => true,
        "&&" | "and" => false,
        _ => return arithmetic(operator, left?, right?),
    };
    if truth(left) == Some(deciding) || truth(right) == Some(deciding) {
        return Some(deciding.into());
    }
    left.and(right).map(|_| Integer::from(!deciding))
}

/// `None` where C leaves the result undefined.
fn arithmetic(operator: &str, left: Integer, right: Integer) -> Value {
    let is_shift = matches!(operator, "<<" | ">>");
    let is_unsigned = left.is_unsigned || right.is_unsigned && !is_shift;
    let widen = |integer: Integer| {
        if is_unsigned { i128::from(integer.bits.cast_unsigned()) } else { i128::from(integer.bits) }
    };
    let a = widen(left);
    let b = widen(right);
    let distance = u32::try_from(b).ok().filter(|&distance| distance < 64);
    let result = match operator {
        "==" => return Some((a == b).into()),
        "!=" | "not_eq" => return Some((a != b).into()),
        "<" => return Some((a < b).into()),
        ">" => return Some((a > b).into()),
        "<=" => return Some((a <= b).into()),
        ">=" => return Some((a >= b).into()),
        "|" | "bitor" => a | b,
        "^" | "xor" => a ^ b,
        "&" | "bitand" => a & b,
        "<<" => a << distance?,
        ">>" => a >> distance?,
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    };
    Some(Integer { bits: result as i64, is_unsigned })
}

fn integer(literal: &str) -> Option<Integer> {
    let literal = literal.replace('\'', "").to_lowercase();
    let digits = literal.trim_end_matches(['u', 'l']);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0b", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let bits = u64::from_str_radix(digits, radix).ok()?.cast_signed();
    Some(Integer { bits, is_unsigned: literal.contains('u') || bits < 0 })
}
