//! The knobs that matog adds to a kernel's own. Files hold their values by name.
//!
//! To add one, write its [`Declaration`] and list it in [`DECLARATIONS`].

use super::declaration::{Declaration, Scope, Setting};
use super::entry::{ALTERNATING, BLOCK_ORDER, CONSTANTS, ELEMENTS, LAUNCH_BOUNDS};
use super::knob::{Knob, Subject};
use super::memory::{CARVEOUT, INDEX_BITS, MEMORY_PATH, STORES};
use crate::variant::settings::NamedValues;
use crate::variant::{Build, Call, KnobValue, LaunchShape, Program, Settings, Variant};
use crate::{Error, Result};

/// In the order in which the search and reports list them.
const DECLARATIONS: &[&Declaration] =
    &[&MEMORY_PATH, &CONSTANTS, &ELEMENTS, &BLOCK_ORDER, &LAUNCH_BOUNDS, &STORES, &INDEX_BITS, &CARVEOUT];

impl Declaration {
    fn find(name: &str) -> Option<&'static Self> {
        DECLARATIONS.iter().copied().find(|declaration| declaration.name == name)
    }

    /// Whether the launch has this knob: for one array, or with `None` for the whole launch.
    fn has_effect(&self, subject: &Subject, array: Option<usize>) -> bool {
        match (&self.scope, array) {
            (Scope::Launch(has_effect), None) => has_effect(subject),
            (Scope::EachArray(has_effect), Some(array)) => {
                array < subject.call.passed() && has_effect(subject, array)
            }
            _ => false,
        }
    }

    fn knob(&'static self, subject: &Subject, array: Option<usize>) -> Knob {
        let mut values = vec![self.default.clone()];
        values.extend((self.alternatives)(subject, array));
        let get = move |variant: &Variant| {
            variant.settings.named.get(self.name, array).unwrap_or(&self.default).clone()
        };
        let set = move |variant: &mut Variant, value: &KnobValue| {
            variant.settings.set_named(self.name, array, value.clone());
        };
        let mut knob = Knob::new(label(subject.program, subject.call, self.name, array), values, get, set);
        knob.safety = (self.safety)(subject);
        knob
    }
}

/// A knob's name in reports.
fn label(program: &Program, call: &Call, name: &str, array: Option<usize>) -> String {
    match array {
        Some(array) if array < call.arrays.len() => format!("{}.{name}", program.array_name(call, array)),
        _ => name.to_owned(),
    }
}

/// The knobs of one array, or with `None` those of the whole launch.
pub(super) fn knobs(subject: &Subject, array: Option<usize>) -> Vec<Knob> {
    let declarations = DECLARATIONS.iter().filter(|declaration| declaration.has_effect(subject, array));
    declarations.map(|declaration| declaration.knob(subject, array)).collect()
}

/// Makes the change of each value that has an effect on this launch.
///
/// A plan from a later release may have a knob or a value that this one lacks. That is an error, since no profile
/// has checked the variant without it.
#[inline]
pub(crate) fn apply_named_knobs(
    subject: &Subject,
    values: &NamedValues,
    shape: &LaunchShape,
    bytes: &[usize],
    row_alignments: &[usize],
    build: &mut Build,
) -> Result<()> {
    for (name, array, value) in values.iter() {
        let unknown =
            || Error::invalid(format_args!("this matog does not know `{name}={value}`; upgrade matog"));
        let declaration = Declaration::find(name).ok_or_else(unknown)?;
        if declaration.has_effect(subject, array) {
            let setting = Setting { value, array, subject, shape, all: values, bytes, row_alignments };
            (declaration.apply)(&setting, build).ok_or_else(unknown)?;
        }
    }
    Ok(())
}

impl Program {
    /// The name in reports and the value of each named knob that is not at its default.
    pub(crate) fn named_values(&self, call: &Call, settings: &Settings) -> Vec<(String, KnobValue)> {
        let values = settings.named.iter();
        values.map(|(name, array, value)| (label(self, call, name, array), value.clone())).collect()
    }
}

impl Settings {
    /// Whether a launch's time depends on where in its arrays the launch before it stopped.
    pub fn depends_on_launch_before(&self) -> bool {
        self.named.get(BLOCK_ORDER.name, None) == Some(&ALTERNATING)
    }

    /// Sets a named knob: that of one distinct array, or with `None` that of the whole launch.
    pub fn set_named(&mut self, name: &str, array: Option<usize>, value: impl Into<KnobValue>) {
        let value = value.into();
        let is_default = Declaration::find(name).is_some_and(|declaration| declaration.default == value);
        self.named.set(name, array, if is_default { None } else { Some(value) });
    }
}
