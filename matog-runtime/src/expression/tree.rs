//! A parsed expression, and its value.

use super::names::Variable;

#[derive(Debug)]
pub(super) enum Node {
    Number(i128),
    /// A word in quotes, and its number.
    Word(String, i64),
    Variable(Variable),
    /// It is kept because parentheses settle what a comparison applies to.
    Parenthesised(Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
    /// The first operand of a chain of comparisons that must all hold, and the rest of the chain.
    Comparison(Box<Node>, Vec<Link>),
    /// Whether a value is among others.
    Member(Box<Node>, Vec<Node>),
    Not(Box<Node>),
    /// A condition, and the values where it holds and where it does not.
    Conditional(Box<[Node; 3]>),
}

/// One comparison of a chain: between the operand before it and its own.
#[derive(Debug)]
pub(super) struct Link {
    pub operator: &'static str,
    pub operand: Node,
}

impl Link {
    pub fn is_equality(&self) -> bool {
        self.operator == "==" || self.operator == "!="
    }
}

impl Node {
    pub fn comparison(operator: &'static str, left: Self, right: Self) -> Self {
        Self::Comparison(Box::new(left), vec![Link { operator, operand: right }])
    }

    pub fn binary(operator: &'static str, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    /// Returns `None` where the arithmetic has no integer result.
    pub fn evaluate(&self, value: &dyn Fn(Variable) -> i128) -> Option<i128> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Word(_, number) => Some((*number).into()),
            Self::Variable(variable) => Some(value(*variable)),
            Self::Parenthesised(inner) => inner.evaluate(value),
            Self::Not(inner) => Some((inner.evaluate(value)? == 0).into()),
            Self::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                if condition.evaluate(value)? != 0 { then.evaluate(value) } else { otherwise.evaluate(value) }
            }
            Self::Comparison(first, links) => {
                let mut left = first.evaluate(value)?;
                for Link { operator, operand } in links {
                    let right = operand.evaluate(value)?;
                    if !compare(operator, left, right) {
                        return Some(0);
                    }
                    left = right;
                }
                Some(1)
            }
            Self::Member(sought, items) => {
                let sought = sought.evaluate(value)?;
                let mut is_found = false;
                for item in items {
                    is_found |= item.evaluate(value)? == sought;
                }
                Some(is_found.into())
            }
            Self::Binary(operator, operands) => {
                let left = operands[0].evaluate(value)?;
                match (*operator, left != 0) {
                    ("||", true) => Some(1),
                    ("or", true) | ("&&" | "and", false) => Some(left),
                    _ => apply(operator, left, operands[1].evaluate(value)?),
                }
            }
        }
    }
}

fn compare(operator: &str, a: i128, b: i128) -> bool {
    match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        "<=" => a <= b,
        ">" => a > b,
        ">=" => a >= b,
        _ => unreachable!("the parser makes no other comparison"),
    }
}

fn apply(operator: &str, a: i128, b: i128) -> Option<i128> {
    // The sign of the fraction that truncating the quotient drops.
    let fraction_sign = || Some(a.checked_rem(b)?.signum() * b.signum());
    match operator {
        "||" | "&&" => Some((b != 0).into()),
        "or" | "and" => Some(b),
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        "&" => Some(a & b),
        "<<" => a.checked_mul(2_i128.checked_pow(b.try_into().ok()?)?),
        ">>" => a.checked_shr(b.try_into().ok()?),
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "**" => a.checked_pow(b.try_into().ok()?),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        "//" => Some(a.checked_div(b)? - i128::from(fraction_sign()? < 0)),
        "floor_mod" => Some(a.checked_rem(b)? + if fraction_sign()? < 0 { b } else { 0 }),
        "ceil_div" => Some(a.checked_div(b)? + i128::from(fraction_sign()? > 0)),
        "min" => Some(a.min(b)),
        "max" => Some(a.max(b)),
        _ => unreachable!("the parser makes no other operator"),
    }
}
