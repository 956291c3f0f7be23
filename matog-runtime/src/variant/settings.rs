//! The value of each knob in one launch.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::file::named_entries;
use crate::layout::Layout;

/// A knob's value, as files and reports give it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KnobValue {
    /// An integer.
    Number(i64),
    /// Anything else.
    Text(Cow<'static, str>),
}

impl KnobValue {
    /// The value of a knob that leaves something as the compiler or the driver has it.
    pub(super) const DEFAULT: Self = Self::word("default");

    pub(super) const fn word(word: &'static str) -> Self {
        Self::Text(Cow::Borrowed(word))
    }

    pub(super) fn number(&self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Number(_) => None,
            Self::Text(text) => Some(text),
        }
    }
}

impl From<i64> for KnobValue {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for KnobValue {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned().into())
    }
}

impl fmt::Display for KnobValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A named knob's name, and the index of its array if each array has one.
type KnobKey = (String, Option<usize>);

/// The named knobs that are not at their defaults. So a new knob changes no settings that exist.
///
/// A clone allocates nothing, since launches make them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<(KnobKey, KnobValue)>", into = "Vec<(KnobKey, KnobValue)>")]
pub struct NamedValues(Arc<BTreeMap<KnobKey, KnobValue>>);

impl NamedValues {
    pub(super) fn get(&self, name: &str, array: Option<usize>) -> Option<&KnobValue> {
        self.0.get(&(name.to_owned(), array))
    }

    /// `None` stands for the knob's default.
    pub(super) fn set(&mut self, name: &str, array: Option<usize>, value: Option<KnobValue>) {
        let values = Arc::make_mut(&mut self.0);
        let key = (name.to_owned(), array);
        match value {
            Some(value) => values.insert(key, value),
            None => values.remove(&key),
        };
    }

    /// Each knob's name, array and value, in the order of the names.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, Option<usize>, &KnobValue)> {
        self.0.iter().map(|((name, array), value)| (name.as_str(), *array, value))
    }
}

impl From<Vec<(KnobKey, KnobValue)>> for NamedValues {
    fn from(values: Vec<(KnobKey, KnobValue)>) -> Self {
        Self(Arc::new(values.into_iter().collect()))
    }
}

impl From<NamedValues> for Vec<(KnobKey, KnobValue)> {
    fn from(values: NamedValues) -> Self {
        Arc::unwrap_or_clone(values.0).into_iter().collect()
    }
}

/// The values of all knobs but the arrays' layouts. These can change from one launch to the next for free.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// An index into the kernel's block sizes.
    pub block: usize,
    /// A value for each of the kernel's parameters.
    pub parameters: SmallVec<[i64; 16]>,
    /// A layout for each shared array.
    pub shared: SmallVec<[Layout; 4]>,
    /// The knobs that `knobs/named.rs` declares.
    pub named: NamedValues,
}
named_entries!(Settings, required: [], defaulted: [block, parameters, shared, named]);

/// One way to run a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// A layout for each distinct array.
    pub layouts: Vec<Layout>,
    /// All else.
    pub settings: Settings,
}
