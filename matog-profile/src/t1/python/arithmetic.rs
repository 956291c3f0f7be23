//! Python's operators on numbers.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail};

use super::value::Value;

pub(super) fn apply(operator: &str, left: &Value, right: &Value) -> Result<Value> {
    let result = match (operator, left, right) {
        ("**", Value::Integer(_), Value::Integer(..0)) | ("/", ..) => {
            on_floats(operator, left.float()?, right.float()?)
        }
        (_, Value::Integer(a), Value::Integer(b)) => on_integers(operator, *a, *b).map(Value::Integer),
        _ => on_floats(operator, left.float()?, right.float()?),
    };
    result.with_context(|| format!("`{left} {operator} {right}` has no value of 64 bits"))
}

fn on_integers(operator: &str, a: i64, b: i64) -> Option<i64> {
    // Rust rounds a quotient towards zero, and Python rounds it down.
    let is_rounded_up = || Some(a.checked_rem(b)?.signum() * b.signum() < 0);
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "//" => Some(a.checked_div(b)? - i64::from(is_rounded_up()?)),
        "%" => Some(a.checked_rem(b)? + if is_rounded_up()? { b } else { 0 }),
        "**" => a.checked_pow(b.try_into().ok()?),
        "<<" => a.checked_mul(2_i64.checked_pow(b.try_into().ok()?)?),
        ">>" => a.checked_shr(b.try_into().ok()?),
        "&" => Some(a & b),
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        _ => None,
    }
}

fn on_floats(operator: &str, a: f64, b: f64) -> Option<Value> {
    let result = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => (a / b).floor(),
        "%" => a - b * (a / b).floor(),
        "**" => a.powf(b),
        _ => return None,
    };
    result.is_finite().then_some(Value::Float(result))
}

pub(super) fn order(left: &Value, right: &Value) -> Result<Ordering> {
    if let (Value::Integer(a), Value::Integer(b)) = (left, right) {
        return Ok(a.cmp(b));
    }
    left.float()?.partial_cmp(&right.float()?).context("a value is no number")
}

pub(super) fn compare(operator: &str, left: &Value, right: &Value) -> Result<bool> {
    Ok(match operator {
        "==" => left.equals(right),
        "!=" => !left.equals(right),
        "in" => right.items()?.iter().any(|item| item.equals(left)),
        "not in" => !compare("in", left, right)?,
        "<" => order(left, right)?.is_lt(),
        "<=" => order(left, right)?.is_le(),
        ">" => order(left, right)?.is_gt(),
        ">=" => order(left, right)?.is_ge(),
        _ => bail!("`{operator}` is no comparison"),
    })
}
