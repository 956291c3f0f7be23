//! The value of an expression.

use std::fmt::{self, Display};
use std::rc::Rc;

use anyhow::{Result, bail};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    /// `True` and `False` are 1 and 0.
    Integer(i64),
    /// It is finite.
    Float(f64),
    Text(Rc<str>),
    /// A list, a tuple or a range. Its items are no lists.
    List(Rc<[Value]>),
}

impl Value {
    pub fn from_json(value: &serde_json::Value) -> Option<Self> {
        match value {
            serde_json::Value::Bool(flag) => Some(Self::from(*flag)),
            serde_json::Value::Number(number) => {
                number.as_i64().map(Self::Integer).or(number.as_f64().map(Self::Float))
            }
            serde_json::Value::String(text) => Some(Self::Text(text.as_str().into())),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Integer(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
        }
    }

    /// Python's `==`, under which 1 is 1.0.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(integer), Self::Float(float)) | (Self::Float(float), Self::Integer(integer)) => {
                *integer as f64 == *float
            }
            _ => self == other,
        }
    }

    pub fn float(&self) -> Result<f64> {
        match self {
            Self::Integer(number) => Ok(*number as f64),
            Self::Float(number) => Ok(*number),
            _ => bail!("{self} is no number"),
        }
    }

    pub fn integer(&self) -> Result<i64> {
        let Self::Integer(number) = self else { bail!("{self} is no integer") };
        Ok(*number)
    }

    /// Python's `int`, which drops a fraction.
    pub fn truncated(&self) -> Result<i64> {
        match self {
            Self::Float(number) if number.abs() < i64::MAX as f64 => Ok(*number as i64),
            _ => self.integer(),
        }
    }

    pub fn items(&self) -> Result<&[Self]> {
        let Self::List(items) = self else { bail!("{self} is no list") };
        Ok(items)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::List(items) => write!(f, "a list of {}", items.len()),
        }
    }
}
