//! The knobs that matog adds to a kernel's own. Files hold their values by name.
//!
//! To add one, write its [`Declaration`] and list it in [`DECLARATIONS`]. Its name, its default and the meaning of
//! its values are then part of the file formats, and must not change.

use super::knob::{Knob, Safety, Subject};
use crate::layout::Mapping;
use crate::variant::settings::NamedValues;
use crate::variant::{Build, Call, KnobValue, MemorySpace, Program, Settings, Variant};
use crate::{Error, Result};

/// In the order in which the search and reports list them.
const DECLARATIONS: &[&Declaration] = &[&MEMORY_PATH, &INDEX_BITS, &CARVEOUT];

/// Where a knob has an effect.
enum Scope {
    /// A launch for which this is true has one such knob.
    Launch(fn(&Subject) -> bool),
    /// Each array argument for which this is true has one, which reports name `ARRAY.NAME`.
    EachArray(fn(&Subject, usize) -> bool),
}

struct Declaration {
    name: &'static str,
    scope: Scope,
    /// The value that changes nothing.
    default: KnobValue,
    /// The other values that are worth a try, given the knob's array if it has one.
    alternatives: fn(&Subject, Option<usize>) -> Vec<KnobValue>,
    safety: Safety,
    /// Changes the build for a value other than the default, or returns `None` for one that it does not know.
    /// It runs at every launch, so it must not allocate.
    apply: fn(&Setting, &mut Build) -> Option<()>,
}

/// A knob's value in one launch.
struct Setting<'a> {
    value: &'a KnobValue,
    array: Option<usize>,
    subject: &'a Subject<'a>,
    /// The values of all named knobs.
    all: &'a NamedValues,
    /// The size of each distinct array in its present layout.
    bytes: &'a [usize],
}

/// A module has 64 KiB of constant memory, and the kernel may need some itself.
const CONSTANT_BYTES: usize = 48 << 10;

/// How a read-only array reaches a GPU's cores: through the read-only cache, by ordinary loads, or from a copy in
/// constant memory. An array that does not fit there stays with the cache.
const MEMORY_PATH: Declaration = Declaration {
    name: "path",
    scope: Scope::EachArray(|subject, array| subject.can_cache(array)),
    default: KnobValue::word("cached"),
    alternatives: |subject, array| {
        let mut paths = vec![KnobValue::word("plain")];
        if let Some(array) = array.map(|array| &subject.call.arrays[array])
            && array.elements() * Mapping::records(&array.schema).element_bytes() <= CONSTANT_BYTES
        {
            paths.push(KnobValue::word("constant"));
        }
        paths
    },
    safety: Safety::NeedsProfile,
    apply: |setting, build| {
        let array = setting.array?;
        build.arrays[array].space = match setting.value.text()? {
            "plain" => MemorySpace::Global,
            "constant" => constant_space(setting, array),
            _ => return None,
        };
        Some(())
    },
};

fn constant_space(setting: &Setting, array: usize) -> MemorySpace {
    // The arrays get equal shares, so that the code does not depend on their sizes.
    let sharers = setting.all.iter().filter(|&(name, _, value)| name == "path" && value == setting.value);
    let share = CONSTANT_BYTES / sharers.count() / 256 * 256;
    // The source's own `__constant__` variables need the room more.
    let has_room = setting.subject.program.analysis.symbols.iter().all(|symbol| symbol.writable);
    if has_room && setting.bytes[array] <= share { MemorySpace::Constant(share) } else { MemorySpace::Cached }
}

/// The width of offsets, in the arrays that are small enough. With 32 bits the compiler can no longer see that two
/// elements are neighbours, so that is not the default.
const INDEX_BITS: Declaration = Declaration {
    name: "index.bits",
    scope: Scope::Launch(|subject| subject.is_cuda_on_gpu()),
    default: KnobValue::Number(64),
    alternatives: |_, _| vec![32.into()],
    safety: Safety::NeedsProfile,
    apply: |setting, build| {
        if setting.value.number()? != 32 {
            return None;
        }
        for (access, &bytes) in build.arrays.iter_mut().zip(setting.bytes) {
            access.narrow = u32::try_from(bytes).is_ok();
        }
        Some(())
    },
};

/// The share of the L1 cache to use as shared memory, in percent.
const CARVEOUT: Declaration = Declaration {
    name: "shared.carveout",
    scope: Scope::Launch(|subject| subject.device.carveout),
    default: KnobValue::DEFAULT,
    alternatives: |_, _| vec![0.into(), 50.into(), 100.into()],
    safety: Safety::NeedsProfile,
    apply: |setting, build| {
        build.load_options.carveout = Some(setting.value.number()?.try_into().ok()?);
        Some(())
    },
};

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
        knob.safety = self.safety;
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
    bytes: &[usize],
    build: &mut Build,
) -> Result<()> {
    for (name, array, value) in values.iter() {
        let unknown =
            || Error::invalid(format_args!("this matog does not know `{name}={value}`; upgrade matog"));
        let declaration = Declaration::find(name).ok_or_else(unknown)?;
        if declaration.has_effect(subject, array) {
            let setting = Setting { value, array, subject, all: values, bytes };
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
    /// Sets a named knob: that of one distinct array, or with `None` that of the whole launch.
    pub fn set_named(&mut self, name: &str, array: Option<usize>, value: impl Into<KnobValue>) {
        let value = value.into();
        let is_default = Declaration::find(name).is_some_and(|declaration| declaration.default == value);
        self.named.set(name, array, if is_default { None } else { Some(value) });
    }
}
