//! The arguments and the constant memory of a T1 file's kernel.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use matog_runtime::__profiler::DEFAULT_CAPTURE_BYTES;

use super::element::{ScalarType, element_type};
use super::file::{self, AccessType, FillType, MemorySpace, MemoryType};
use super::python::Value;
use super::space::{Space, parse_json};

const MAX_ARGUMENTS: usize = 64;

/// The most bytes of all arguments together.
pub(super) const MAX_BYTES: u64 = DEFAULT_CAPTURE_BYTES;

/// Random integers are below this, unless the file gives a `FillValue`.
const RANDOM_END: u64 = 100;

enum Fill {
    /// The bytes of each scalar.
    Constant(Vec<u8>),
    Random {
        end: u64,
        seed: u64,
    },
    File(PathBuf),
}

pub(super) struct Argument {
    pub name: String,
    pub memory: MemoryType,
    /// The kernel's source has a variable of its name, which gets its contents.
    pub is_symbol: bool,
    pub is_writable: bool,
    /// Every configuration must leave the same values in it.
    pub is_compared: bool,
    /// Its `Type`, as the file spells it.
    pub type_name: String,
    pub scalar: &'static dyn ScalarType,
    /// The scalars of one element.
    lanes: usize,
    /// Its number of elements.
    pub len: usize,
    fill: Fill,
}

fn len(stated: &file::Argument, space: &Space) -> Result<usize> {
    let Some(size) = &stated.size else {
        ensure!(stated.memory_type != MemoryType::Vector, "a `Vector` needs one");
        return Ok(1);
    };
    let advice = "a parameter stands for the list of its values here, as in `max(name)`";
    let size = space.evaluate_over_lists(&parse_json(size)?).and_then(|size| size.truncated());
    let size = size.map_err(|error| anyhow::anyhow!("{error}; {advice}"))?;
    ensure!(size >= 1, "it is {size}, but must be at least 1");
    ensure!(
        size == 1 || stated.memory_type != MemoryType::Scalar,
        "it is {size}, but that of a `Scalar` is 1"
    );
    ensure!(
        size as u64 <= MAX_BYTES,
        "it is {size}, and the limit of all arguments is {} GiB",
        MAX_BYTES >> 30
    );
    Ok(size as usize)
}

/// An error starts with the key that it is about.
fn fill(stated: &file::Argument, scalar: &dyn ScalarType, position: usize, directory: &Path) -> Result<Fill> {
    let value = stated.fill_value.as_ref();
    match stated.fill_type.unwrap_or(FillType::Constant) {
        FillType::Constant => {
            let is_needed =
                stated.memory_type == MemoryType::Scalar || stated.access_type == Some(AccessType::ReadOnly);
            ensure!(value.is_some() || !is_needed, "FillValue: it is missing");
            let value = value.cloned().unwrap_or(0.into());
            let bytes = scalar
                .encode(&value)
                .with_context(|| format!("FillValue: {value} is no `{}`", stated.r#type))?;
            Ok(Fill::Constant(bytes))
        }
        FillType::Random => {
            let end =
                value.map(|value| value.as_f64().with_context(|| format!("FillValue: {value} is no number")));
            let end = end.transpose()?.map_or(RANDOM_END, |end| end as u64);
            Ok(Fill::Random { end, seed: stated.random_seed.unwrap_or(position as u64) })
        }
        FillType::BinaryRaw => {
            let name = stated.data_source.as_ref().context("DataSource: `BinaryRaw` needs one")?;
            Ok(Fill::File(directory.join(name)))
        }
    }
}

impl Argument {
    /// An error starts with the key that it is about.
    fn new(stated: &file::Argument, position: usize, space: &Space, directory: &Path) -> Result<Self> {
        let ty = &stated.r#type;
        let (scalar, lanes) = element_type(ty).with_context(|| format!("Type: `{ty}` is not supported"))?;
        let memory = stated.memory_type;
        ensure!(lanes == 1 || memory != MemoryType::Scalar, "Type: `{ty}` is not supported for a `Scalar`");
        let element_bytes = lanes * scalar.size();
        ensure!(
            stated.type_size.is_none_or(|size| size == element_bytes),
            "TypeSize: a `{ty}` has {element_bytes} bytes"
        );
        let is_symbol = memory == MemoryType::Symbol || stated.mem_type == Some(MemorySpace::Constant);
        ensure!(!is_symbol || stated.name.is_some(), "Name: constant memory needs the name of its variable");
        let is_output = match stated.output.as_ref().map(Value::from_json) {
            None => None,
            Some(Some(Value::Integer(flag @ (0 | 1)))) => Some(flag == 1),
            Some(_) => bail!("Output: it must be 0 or 1"),
        };
        let may_be_written = is_output == Some(true) || stated.access_type != Some(AccessType::ReadOnly);
        let is_writable = memory == MemoryType::Vector && may_be_written;
        let argument = Self {
            name: stated.name.clone().unwrap_or_else(|| format!("Arguments[{position}]")),
            memory,
            is_symbol,
            is_writable,
            is_compared: is_writable && is_output != Some(false),
            type_name: ty.clone(),
            scalar,
            lanes,
            len: len(stated, space).context("Size")?,
            fill: fill(stated, scalar, position, directory)?,
        };
        argument.check_file().context("DataSource")?;
        Ok(argument)
    }

    /// All of a file's arguments. `directory` is where its data files are.
    pub fn all(stated: &[file::Argument], space: &Space, directory: &Path) -> Result<Vec<Self>> {
        let key = "KernelSpecification.Arguments";
        ensure!(
            stated.len() <= MAX_ARGUMENTS,
            "{key}: there are more than {MAX_ARGUMENTS}, which is the limit"
        );
        let mut arguments = Vec::new();
        let mut bytes = 0;
        for (position, stated) in stated.iter().enumerate() {
            let argument = Self::new(stated, position, space, directory);
            let argument = argument.map_err(|error| anyhow::anyhow!("{key}[{position}].{error:#}"))?;
            bytes += argument.bytes() as u64;
            ensure!(
                bytes <= MAX_BYTES,
                "{key}[{position}].Size: the arguments have more than {} GiB, which is the limit",
                MAX_BYTES >> 30
            );
            arguments.push(argument);
        }
        Ok(arguments)
    }

    fn check_file(&self) -> Result<()> {
        let Fill::File(path) = &self.fill else { return Ok(()) };
        let metadata = std::fs::metadata(path).with_context(|| path.display().to_string())?;
        ensure!(metadata.is_file(), "{} is no regular file", path.display());
        let bytes = self.bytes() as u64;
        ensure!(
            metadata.len() == bytes,
            "{} has {} bytes, but the `Size` needs {bytes}",
            path.display(),
            metadata.len()
        );
        Ok(())
    }

    pub fn element_bytes(&self) -> usize {
        self.lanes * self.scalar.size()
    }

    pub fn bytes(&self) -> usize {
        self.len * self.element_bytes()
    }

    /// Its bytes before the launch, which are the same in every run.
    pub fn contents(&self) -> Result<Vec<u8>> {
        let scalars = self.len * self.lanes;
        match &self.fill {
            Fill::Constant(bytes) => Ok(bytes.repeat(scalars)),
            Fill::Random { end, seed } => Ok(self.scalar.random(scalars, *end, *seed)),
            Fill::File(path) => {
                let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
                ensure!(bytes.len() == self.bytes(), "{} has changed its size", path.display());
                Ok(bytes)
            }
        }
    }
}
