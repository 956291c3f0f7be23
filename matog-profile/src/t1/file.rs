//! The keys of a T1 file, as it is written. Any other key is refused.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, expecting = "the object of a T1 file")]
pub(super) struct File {
    pub configuration_space: ConfigurationSpace,
    pub kernel_specification: KernelSpecification,
    pub budget: Option<Vec<Budget>>,
    pub search: Option<IgnoredAny>,
    #[serde(rename = "$schema")]
    _schema: Option<IgnoredAny>,
    _general: Option<IgnoredAny>,
    _benchmark_config: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct ConfigurationSpace {
    pub tuning_parameters: Vec<Parameter>,
    pub conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Parameter {
    pub name: String,
    pub r#type: ParameterType,
    pub values: Value,
    pub default: Option<Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ParameterType {
    Int,
    Uint,
    Float,
    Bool,
    String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Condition {
    pub expression: String,
    _parameters: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Budget {
    pub r#type: BudgetType,
    pub budget_value: f64,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum BudgetType {
    ConfigurationCount,
    TuningDuration,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct KernelSpecification {
    pub language: Language,
    pub kernel_name: String,
    pub kernel_file: String,
    pub compiler_options: Option<Vec<String>>,
    pub local_size: Axes,
    pub global_size: Option<Axes>,
    pub global_size_type: Option<Language>,
    pub problem_size: Option<Value>,
    pub grid_div_x: Option<Vec<Value>>,
    pub grid_div_y: Option<Vec<Value>>,
    pub grid_div_z: Option<Vec<Value>>,
    pub shared_memory: Option<Value>,
    pub arguments: Option<Vec<Argument>>,
    pub device: Option<IgnoredAny>,
    pub stream: Option<IgnoredAny>,
    pub profiling: Option<bool>,
    pub simulation_input: Option<IgnoredAny>,
    pub reference_arguments: Option<Vec<IgnoredAny>>,
    _benchmark_name: Option<IgnoredAny>,
    _misc: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum Language {
    #[serde(rename = "CUDA")]
    Cuda,
    #[serde(rename = "OpenCL")]
    OpenCl,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Axes {
    pub x: Value,
    pub y: Option<Value>,
    pub z: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Argument {
    pub name: Option<String>,
    pub r#type: String,
    pub type_size: Option<usize>,
    pub memory_type: MemoryType,
    pub mem_type: Option<MemorySpace>,
    pub access_type: Option<AccessType>,
    pub size: Option<Value>,
    pub fill_type: Option<FillType>,
    pub fill_value: Option<Value>,
    pub data_source: Option<String>,
    pub random_seed: Option<u64>,
    pub output: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum MemoryType {
    Scalar,
    Vector,
    Symbol,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum MemorySpace {
    Constant,
    Global,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum AccessType {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum FillType {
    Constant,
    Random,
    BinaryRaw,
}

/// Reads a text file, which is UTF-8 unless a byte order mark says otherwise.
pub(super) fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    // The file is read again by other processes, which a pipe would not bear.
    ensure!(std::fs::metadata(path)?.is_file(), "it is no regular file");
    std::fs::File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= max_bytes, "it has more than {} MiB, which is the limit", max_bytes >> 20);
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !text.contains('\0'),
        "it holds a NUL byte; save it as UTF-8, or as UTF-16 with a byte order mark"
    );
    Ok(text.into_owned())
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MAX_BYTES)?;
        // This limits the nesting, also under the keys that are skipped.
        serde_json::from_str::<Value>(&text).context("it is not JSON")?;
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
            let cause = error.inner().to_string();
            let cause = cause
                .replace("unknown variant", "unsupported value")
                .replace("unknown field", "unsupported key");
            match error.path().iter().next() {
                Some(_) => anyhow::anyhow!("{}: {cause}", error.path()),
                None => anyhow::anyhow!("it is no T1 input file: {cause}"),
            }
        })
    }
}
