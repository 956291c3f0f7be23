//! What a kernel does once its parameters have values, or its target is known.
//!
//! This reads the kernel's excerpt again, with more of its conditionals decided. Most kernels have none, and need no
//! second reading.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::description::Source;
use super::excerpt::Excerpt;
use super::kernels::{Declarations, KernelName};
use super::reading::Reading;
use super::signature::Signature;
use super::usage::Usage;
use crate::Result;

/// The macros of GPU compilers, which the CPU's does not define.
const GPU_MACROS: &str = "__CUDA_ARCH__ __CUDACC__ __CUDACC_RTC__ __NVCC__ __HIP__ __HIPCC__ __HIP_DEVICE_COMPILE__ __HIP_PLATFORM_AMD__";

pub(crate) struct Specialised {
    pub usage: Usage,
    pub signatures: Vec<Signature>,
}

/// What the CPU's compiler sees.
#[derive(Clone)]
pub(crate) struct OnCpu {
    pub usage: Usage,
    /// `__CUDACC__` is defined for it, as in nvcc's pass over host code. It is not if that would select code that only
    /// a GPU can run.
    pub poses_as_nvcc: bool,
}

pub(crate) struct Specialisations {
    /// The excerpt, unless it has nothing left to decide.
    excerpt: Option<Source>,
    kernel: String,
    tuned: Vec<String>,
    depends_on_values: bool,
    pub tests_for_nvcc: bool,
    pub tests_for_hip: bool,
    by_values: Mutex<HashMap<Vec<i64>, Arc<Specialised>>>,
}

/// One for each definition of the kernel, or none if any is hidden.
pub(super) fn signatures_of(declarations: &Declarations, name: &KernelName) -> Vec<Signature> {
    let signature = |item| Signature::new(declarations.reading, item, name.template_arguments);
    declarations.definitions().map(signature).collect::<Option<_>>().unwrap_or_default()
}

impl Specialisations {
    pub(super) fn new(source: &Source, kernel: &str, tuned: &[&str], excerpt: &Excerpt, text: &str) -> Self {
        let is_open = excerpt.has_conditionals || excerpt.may_paste();
        Self {
            excerpt: is_open.then(|| Source::new(&source.name, text)),
            kernel: kernel.to_owned(),
            tuned: tuned.iter().map(|name| (*name).to_owned()).collect(),
            depends_on_values: is_open && tuned.iter().any(|name| excerpt.words.contains(name)),
            tests_for_nvcc: excerpt.words.contains("__CUDACC__"),
            tests_for_hip: excerpt.words.iter().any(|word| word.starts_with("__HIP")),
            by_values: Mutex::default(),
        }
    }

    fn read(&self, excerpt: &Source, values: &[i64], target_macros: &str) -> Result<Specialised> {
        // The values are part of the text, since the excerpt redefines a parameter that has words.
        let mut text = String::new();
        for (name, value) in self.tuned.iter().zip(values) {
            text.push_str(&format!("#define {name} {}\n", macro_value(*value)));
        }
        text.extend([target_macros, &excerpt.text]);
        let reading = Reading::new(&excerpt.with_text(&text), &[])?;
        let name = KernelName::parse(&self.kernel)?;
        let declarations = Declarations::find(&reading, &name);
        let usage = Usage::of(&declarations.reach(&name, &[]));
        Ok(Specialised { usage, signatures: signatures_of(&declarations, &name) })
    }

    /// `None` if the values change nothing about what the kernel does.
    #[inline]
    pub fn for_values(&self, values: &[i64]) -> Result<Option<Arc<Specialised>>> {
        let Some(excerpt) = self.excerpt.as_ref().filter(|_| self.depends_on_values) else { return Ok(None) };
        if let Some(known) = self.by_values.lock().get(values) {
            return Ok(Some(known.clone()));
        }
        let specialised = Arc::new(self.read(excerpt, values, "")?);
        self.by_values.lock().insert(values.to_vec(), specialised.clone());
        Ok(Some(specialised))
    }

    /// `usage` is what the variant may do on any target.
    pub fn on_cpu(&self, values: &[i64], usage: &Usage) -> Result<OnCpu> {
        let may_do_less = usage.gpu_only.is_some() || usage.pastes || usage.waits();
        let Some(excerpt) = self.excerpt.as_ref().filter(|_| may_do_less) else {
            return Ok(OnCpu { usage: usage.clone(), poses_as_nvcc: true });
        };
        let undefined = String::from_iter(GPU_MACROS.split(' ').map(|name| format!("#undef {name}\n")));
        let as_nvcc = self.read(excerpt, values, &format!("{undefined}#define __CUDACC__ 1\n"))?.usage;
        if as_nvcc.gpu_only.is_some() && self.tests_for_nvcc {
            let usage = self.read(excerpt, values, &undefined)?.usage;
            if usage.gpu_only.is_none() {
                return Ok(OnCpu { usage, poses_as_nvcc: false });
            }
        }
        Ok(OnCpu { usage: as_nvcc, poses_as_nvcc: true })
    }
}

/// What the macro of a parameter is defined as. Brackets would keep a value from being pasted into a name.
pub(crate) fn macro_value(value: i64) -> String {
    if value < 0 { format!("({value})") } else { value.to_string() }
}
