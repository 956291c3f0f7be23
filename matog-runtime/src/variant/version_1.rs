//! Kernels, calls and settings as format version 1 stored them, and their migration. These structs must not change.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::settings::KnobValue;
use super::{Operand, call, settings, spec};
use crate::layout::Layout;
use crate::schema::{Schema, Type};
use crate::source;

/// Migrates each item of a list.
pub(crate) fn migrate_all<Old, New: From<Old>, List: FromIterator<New>>(items: Vec<Old>) -> List {
    items.into_iter().map(New::from).collect()
}

#[derive(Deserialize)]
struct Source {
    name: String,
    text: String,
    headers: Vec<(String, String)>,
    defines: Vec<(String, String)>,
    options: Vec<String>,
    uses: Vec<Type>,
}

#[derive(Deserialize)]
pub(crate) struct KernelSpec {
    source: Source,
    name: String,
    blocks: Vec<Vec<String>>,
    parameters: Vec<(String, Vec<i64>)>,
    restrictions: Vec<String>,
    grid: Option<Vec<String>>,
    shared_bytes: Option<String>,
    shared: Vec<(Type, Vec<String>)>,
    tolerances: Vec<(String, f64)>,
    base: Vec<(String, i64)>,
    explored: Vec<String>,
    choices: Vec<String>,
    reference: Option<Box<KernelSpec>>,
}

impl From<KernelSpec> for spec::KernelSpec {
    fn from(old: KernelSpec) -> Self {
        let Source { name, text, headers, defines, options, uses } = old.source;
        let mut source = source::Source::new(name, text);
        source.headers = headers.into_iter().map(|(name, text)| (name, text.into())).collect();
        source.defines = defines;
        source.options = options;
        source.uses = uses;
        Self {
            source,
            overload: None,
            is_known_by_reach: false,
            words: Vec::new(),
            tunes_only_parameters: false,
            name: old.name,
            blocks: old.blocks,
            parameters: old.parameters,
            restrictions: old.restrictions,
            grid: old.grid,
            shared_bytes: old.shared_bytes,
            shared: old.shared,
            tolerances: old.tolerances,
            base: old.base,
            explored: old.explored,
            choices: old.choices,
            reference: old.reference.map(|reference| Box::new(Self::from(*reference))),
        }
    }
}

#[derive(Deserialize)]
struct ArrayShape {
    schema: Arc<Schema>,
    extents: Vec<usize>,
    spare: usize,
    writable: bool,
}

impl From<ArrayShape> for call::ArrayShape {
    fn from(old: ArrayShape) -> Self {
        Self { schema: old.schema, extents: old.extents.into(), spare: old.spare, writable: old.writable }
    }
}

#[derive(Deserialize)]
pub(crate) struct Call {
    size: Vec<usize>,
    arrays: Vec<ArrayShape>,
    symbols: Vec<Arc<str>>,
    operands: Vec<Operand>,
}

impl From<Call> for call::Call {
    fn from(old: Call) -> Self {
        Self {
            size: old.size.into(),
            arrays: migrate_all(old.arrays),
            symbols: old.symbols.into(),
            operands: old.operands.into(),
            repeating: 0,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum MemoryPath {
    Cached,
    Plain,
    Constant,
}

/// Settings in a plan or a profile store of version 1.
#[derive(Deserialize)]
pub struct Settings {
    block: usize,
    parameters: Vec<i64>,
    shared: Vec<Layout>,
    paths: Vec<MemoryPath>,
    narrow: bool,
    carveout: Option<u8>,
}

impl From<Settings> for settings::Settings {
    fn from(old: Settings) -> Self {
        let mut named = settings::NamedValues::default();
        for (array, path) in old.paths.into_iter().enumerate() {
            let value = match path {
                MemoryPath::Cached => None,
                MemoryPath::Plain => Some("plain".into()),
                MemoryPath::Constant => Some("constant".into()),
            };
            named.set("path", Some(array), value);
        }
        if old.narrow {
            named.set("index.bits", None, Some(32.into()));
        }
        if let Some(percent) = old.carveout {
            named.set("shared.carveout", None, Some(i64::from(percent).into()));
        }
        Self { block: old.block, parameters: old.parameters.into(), shared: old.shared.into(), named }
    }
}

/// The last three fields of [`Settings`], which a variant's identity still hashes in this form.
#[derive(Serialize)]
pub(super) struct GpuKnobs {
    paths: Vec<MemoryPath>,
    narrow: bool,
    carveout: Option<u8>,
}

impl GpuKnobs {
    /// The defaults, for a launch with this many distinct arrays.
    pub fn new(arrays: usize) -> Self {
        Self { paths: vec![MemoryPath::Cached; arrays], narrow: false, carveout: None }
    }

    /// Takes the value of a named knob, unless version 1 had no place for it. Returns whether it did.
    pub fn set(&mut self, name: &str, array: Option<usize>, value: &KnobValue) -> bool {
        let path = array.and_then(|array| self.paths.get_mut(array));
        let byte = value.number().and_then(|number| u8::try_from(number).ok());
        match (name, path, value.text(), byte) {
            ("path", Some(path), Some("plain"), _) => *path = MemoryPath::Plain,
            ("path", Some(path), Some("constant"), _) => *path = MemoryPath::Constant,
            ("index.bits", None, _, Some(32)) => self.narrow = true,
            ("shared.carveout", None, _, Some(percent)) => self.carveout = Some(percent),
            _ => return false,
        }
        true
    }
}
