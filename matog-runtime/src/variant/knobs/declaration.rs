//! All that is said of a named knob. Its name, its default and the meaning of its values are part of the file formats,
//! and must not change.

use super::knob::{Safety, Subject};
use crate::variant::settings::NamedValues;
use crate::variant::{Build, KnobValue, LaunchShape};

/// Where a knob has an effect.
pub(super) enum Scope {
    /// A launch for which this is true has one such knob.
    Launch(fn(&Subject) -> bool),
    /// Each array argument for which this is true has one, which reports name `ARRAY.NAME`.
    EachArray(fn(&Subject, usize) -> bool),
}

pub(super) struct Declaration {
    pub name: &'static str,
    pub scope: Scope,
    /// The value that changes nothing.
    pub default: KnobValue,
    /// The other values that are worth a try, given the knob's array if it has one.
    pub alternatives: fn(&Subject, Option<usize>) -> Vec<KnobValue>,
    pub safety: fn(&Subject) -> Safety,
    /// Changes the build for a value other than the default, or returns `None` for one that it does not know.
    /// It runs at every launch, so it must not allocate.
    pub apply: fn(&Setting, &mut Build) -> Option<()>,
}

/// A knob's value in one launch.
pub(super) struct Setting<'a> {
    pub value: &'a KnobValue,
    pub array: Option<usize>,
    pub subject: &'a Subject<'a>,
    pub shape: &'a LaunchShape,
    /// The values of all named knobs.
    pub all: &'a NamedValues,
    /// The size of each distinct array in its present layout.
    pub bytes: &'a [usize],
    /// For each, a power of two that divides the first slot of every row.
    pub row_alignments: &'a [usize],
}
