//! A T1 file that has been checked as far as that takes no device.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use matog_runtime::Source;

use super::argument::{self, Argument};
use super::file::{BudgetType, File, KernelSpecification, Language};
use super::geometry::Geometry;
use super::python::Scope;
use super::source;
use super::space::{Configuration, Space};

pub(crate) struct Problem {
    pub(super) language: Language,
    pub(super) kernel_name: String,
    pub(super) source: Source,
    pub(super) space: Space,
    pub(super) geometry: Geometry,
    pub(super) arguments: Vec<Argument>,
    pub(super) defaults: Configuration,
    /// The file's own limits on the search.
    pub budget: Option<u32>,
    pub seconds: Option<u32>,
    /// What is not taken as it is written.
    pub warnings: Vec<String>,
}

fn refuse_unsupported(kernel: &KernelSpecification) -> Result<()> {
    let has_references = kernel.reference_arguments.as_ref().is_some_and(|list| !list.is_empty());
    for (key, is_used, advice) in [
        ("Stream", kernel.stream.is_some(), "matog launches on a stream of its own"),
        ("Profiling", kernel.profiling == Some(true), "matog reads no hardware counters"),
        ("SimulationInput", kernel.simulation_input.is_some(), "give that file to `matog replay`"),
        ("ReferenceArguments", has_references, "matog compares each output with that of the defaults"),
    ] {
        ensure!(!is_used, "KernelSpecification.{key}: it is not supported; {advice}");
    }
    Ok(())
}

/// The least of the file's budgets of one type.
fn budget(file: &File, wanted: BudgetType) -> Result<Option<u32>> {
    let mut limits = Vec::new();
    for (index, budget) in file.budget.iter().flatten().enumerate() {
        ensure!(budget.budget_value > 0.0, "Budget[{index}].BudgetValue: it must be more than 0");
        if budget.r#type == wanted {
            limits.push(budget.budget_value.ceil() as u32);
        }
    }
    Ok(limits.into_iter().min())
}

/// A kernel that is written for Kernel Tuner's `block_size_x` may use the other two sides even if they are no parameters.
fn with_block_sides(mut source: Source, space: &Space, geometry: &Geometry) -> Source {
    let is_parameter = |name: &str| space.parameters.iter().any(|(known, _)| **known == *name);
    let names = ["block_size_x", "block_size_y", "block_size_z"];
    if names.into_iter().any(is_parameter) {
        for (name, side) in names.into_iter().zip(&geometry.block) {
            if !is_parameter(name) && side.translation.parse::<u32>().is_ok() {
                source = source.define(name, &side.translation);
            }
        }
    }
    source
}

impl Problem {
    /// A capture of its launch needs no more than this.
    pub const MAX_CAPTURE_BYTES: u64 = 2 * argument::MAX_BYTES;

    pub fn load(path: &Path) -> Result<Self> {
        let directory = path.parent().unwrap_or(Path::new(""));
        File::read(path)
            .and_then(|file| Self::new(&file, directory))
            .with_context(|| path.display().to_string())
    }

    fn new(file: &File, directory: &Path) -> Result<Self> {
        let kernel = &file.kernel_specification;
        refuse_unsupported(kernel)?;
        let mut warnings = Vec::new();
        if file.search.is_some() {
            warnings.push("`Search` is not followed; `--strategy` chooses the search".to_owned());
        }
        if kernel.device.is_some() {
            warnings.push(
                "`Device` is not followed; the kernel is tuned for the first device that is visible"
                    .to_owned(),
            );
        }
        let space = Space::new(file, &mut warnings)?;
        let geometry = Geometry::new(kernel, &space)?;
        let arguments = Argument::all(kernel.arguments.as_deref().unwrap_or_default(), &space, directory)?;
        let source = with_block_sides(source::load(kernel, directory)?, &space, &geometry);
        let defaults =
            space.defaults(|scope: &mut Scope| geometry.threads(scope).map(drop), &mut warnings)?;
        warnings.extend(geometry.contradiction(&mut space.scope(&defaults)));
        Ok(Self {
            language: kernel.language,
            kernel_name: kernel.kernel_name.clone(),
            source,
            space,
            geometry,
            arguments,
            defaults,
            budget: budget(file, BudgetType::ConfigurationCount)?,
            seconds: budget(file, BudgetType::TuningDuration)?,
            warnings,
        })
    }

    /// The indices of the parameters that have several values.
    pub fn tuned_parameters(&self) -> impl Iterator<Item = usize> {
        (0..self.space.parameters.len()).filter(|&index| self.space.parameters[index].1.len() > 1)
    }
}
