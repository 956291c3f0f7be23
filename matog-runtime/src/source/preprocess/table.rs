//! What is known of each macro at one point of the text.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::macros::Macro;
use crate::source::description::Language;

/// Names with these starts may be defined by a compiler, by matog or by a library's header.
const FOREIGN_STARTS: &str = "MATOG_ M_ FLT_ DBL_ FP_ HUGE_VAL CUDA_VERSION CUDART_ CUB_ CCCL_ _CCCL _CG_ _LIBCUDACXX \
    INT_LEAST UINT_LEAST INT_FAST UINT_FAST CURAND_ HIP_VERSION CL_ CLK_ cl_ _LP64";

/// The same goes for these names.
const FOREIGN_NAMES: &str = "NULL NAN INFINITY MAXFLOAT CHAR_BIT assert offsetof";

/// The limits of these integer types, such as `INT_MAX`.
const INTEGER_TYPES: &str = "CHAR SCHAR UCHAR SHRT USHRT INT UINT LONG ULONG LLONG ULLONG SIZE PTRDIFF INT8 INT16 \
    INT32 INT64 UINT8 UINT16 UINT32 UINT64 INTPTR UINTPTR INTMAX UINTMAX";

/// Reserved names with these starts belong to other systems, to editors and to retired parts of CUDA.
const ABSENT_STARTS: &str = "__APPLE __MACH __WIN __CYGWIN __MINGW __ANDROID __QNX __FreeBSD __sun __INTEL __BORLAND \
    __EMSCRIPTEN __INTELLISENSE __CLION __JETBRAINS __CDT __DEVICE_EMULATION";

/// Reserved names with these ends guard users' headers.
const GUARD_ENDS: &str = "_H _HPP _CUH _CU _INCLUDED";

/// Every backend defines these for CUDA C++.
const CUDA_KEYWORDS: &str = "__global__ __device__ __host__ __shared__ __constant__ __forceinline__ __launch_bounds__ \
    __align__";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Undefined,
    Defined(Arc<Macro>),
    /// It is defined as an unknown number.
    Number,
    /// It is defined, as something unknown.
    Opaque,
    /// It may or may not be defined.
    Unknown,
}

impl State {
    pub fn is_defined(&self) -> Option<bool> {
        match self {
            Self::Undefined => Some(false),
            Self::Unknown => None,
            _ => Some(true),
        }
    }

    /// What is known if either may hold.
    fn or(self, other: Self) -> Self {
        if self == other {
            self
        } else if self.is_defined() == Some(true) && other.is_defined() == Some(true) {
            Self::Opaque
        } else {
            Self::Unknown
        }
    }
}

/// The macros that one branch of a conditional has changed.
pub(super) type Changes = HashMap<Arc<str>, State>;

pub(super) struct Table {
    language: Language,
    /// The macros that the text or the tuner has set.
    states: HashMap<Arc<str>, State>,
    /// Each change with the state before it, so that a branch can be undone.
    log: Vec<(Arc<str>, Option<State>)>,
}

fn is_listed(list: &str, fits: impl Fn(&str) -> bool) -> bool {
    list.split(' ').any(fits)
}

impl Table {
    pub fn new(language: Language) -> Self {
        Self { language, states: HashMap::new(), log: Vec::new() }
    }

    /// The state that the text or the tuner has given a macro.
    pub fn own_state(&self, name: &str) -> Option<&State> {
        self.states.get(name)
    }

    pub fn state(&self, name: &str) -> State {
        self.states.get(name).cloned().unwrap_or_else(|| self.initial_state(name))
    }

    fn initial_state(&self, name: &str) -> State {
        if matches!(name, "__LINE__" | "__COUNTER__") {
            return State::Number;
        }
        if self.language == Language::Cuda && is_listed(CUDA_KEYWORDS, |keyword| keyword == name) {
            return State::Opaque;
        }
        let is_foreign = if name.starts_with("__") {
            name != "__cplusplus"
                && !is_listed(ABSENT_STARTS, |start| name.starts_with(start))
                && !is_listed(GUARD_ENDS, |end| name.trim_end_matches('_').ends_with(end))
        } else {
            let limited = name.strip_suffix("_MAX").or(name.strip_suffix("_MIN")).or(name.strip_suffix("_C"));
            is_listed(FOREIGN_STARTS, |start| name.starts_with(start))
                || is_listed(FOREIGN_NAMES, |known| known == name)
                || is_listed(INTEGER_TYPES, |known| Some(known) == limited)
        };
        if is_foreign { State::Unknown } else { State::Undefined }
    }

    pub fn set(&mut self, name: &Arc<str>, state: State) {
        let before = self.states.insert(name.clone(), state);
        self.log.push((name.clone(), before));
    }

    /// A point to [return](Self::undo) to.
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Takes back all changes since a mark, and returns them.
    pub fn undo(&mut self, mark: usize) -> Changes {
        let mut changes = Changes::new();
        for (name, before) in self.log.drain(mark..).rev() {
            let after = match before {
                Some(before) => self.states.insert(name.clone(), before),
                None => self.states.remove(&name),
            };
            if let Some(after) = after {
                changes.entry(name).or_insert(after);
            }
        }
        changes
    }

    /// Applies what holds after any one of these branches.
    pub fn merge(&mut self, branches: &[Changes]) {
        let names = HashSet::<&Arc<str>>::from_iter(branches.iter().flat_map(Changes::keys));
        for name in names {
            let before = self.state(name);
            let states = branches.iter().map(|changes| changes.get(name).unwrap_or(&before).clone());
            if let Some(after) = states.reduce(State::or).filter(|after| *after != before) {
                self.set(name, after);
            }
        }
    }
}
