//! A kernel as the user described it, checked, and independent of any device.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::error::ensure;
use crate::expression::{Expression, Names, Variable};
use crate::file::Digest;
use crate::layout::{Layout, MAX_RANK, Mapping};
use crate::schema::{Schema, Type};
use crate::source::Language;
use crate::source::analysis::Analysis;
use crate::source::tokens::is_identifier;
use crate::{Error, Result, Source};

/// The block sizes of a kernel that states none, for launches of one to three dimensions.
pub(super) const BLOCKS: [&[[u32; 3]]; 3] = [
    &[[256, 1, 1], [64, 1, 1], [128, 1, 1], [512, 1, 1], [1024, 1, 1]],
    &[[32, 8, 1], [32, 4, 1], [64, 4, 1], [128, 2, 1], [256, 1, 1], [16, 16, 1], [32, 16, 1], [4, 64, 1]],
    &[[32, 4, 2], [64, 2, 2], [128, 2, 1], [256, 1, 1], [16, 4, 4], [8, 8, 8], [4, 4, 16]],
];

/// The most values of one parameter.
pub(super) const MAX_VALUES: usize = 1024;

/// What a [`KernelBuilder`](crate::KernelBuilder) gathers. Sizes are expressions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelSpec {
    pub(crate) source: Source,
    /// The kernel's name.
    pub name: String,
    pub(crate) blocks: Vec<Vec<String>>,
    /// Each parameter's name and values.
    pub parameters: Vec<(String, Vec<i64>)>,
    pub(crate) restrictions: Vec<String>,
    pub(crate) grid: Option<Vec<String>>,
    pub(crate) shared_bytes: Option<String>,
    pub(crate) shared: Vec<(Type, Vec<String>)>,
    /// By argument name. An infinite one means that the argument is not compared.
    pub(crate) tolerances: Vec<(String, f64)>,
    /// Parameter values that come before all others.
    pub(crate) base: Vec<(String, i64)>,
    /// The parameters whose values may be tried on the application's own launches.
    pub(crate) explored: Vec<String>,
    /// The parameters that take their one value from the program's choices.
    pub(crate) choices: Vec<String>,
    /// The kernel whose output is right by definition. It has no reference of its own.
    pub reference: Option<Box<KernelSpec>>,
}

impl KernelSpec {
    /// What its source is written in.
    pub fn language(&self) -> Language {
        self.source.language()
    }
}

/// A shared array whose layout can be tuned.
pub struct SharedArray {
    /// Its name in the source.
    pub name: String,
    /// Its number of dimensions.
    pub rank: usize,
    /// Its elements may be structs.
    pub has_fields: bool,
}

/// A checked [`KernelSpec`].
pub struct Program {
    /// What it was made from.
    pub spec: KernelSpec,
    /// The kernel's identity in captures and plans.
    pub id: Digest,
    pub(crate) analysis: Analysis,
    pub(super) blocks: Vec<Vec<Expression>>,
    pub(super) restrictions: Vec<Expression>,
    pub(super) grid: Option<Vec<Expression>>,
    pub(super) shared_bytes: Option<Expression>,
    /// The layouts that each dynamic shared array has been given, by its index.
    pub(super) shared_mappings: Mutex<Vec<(usize, Layout, Arc<Mapping>)>>,
    pub(crate) dynamic_shared: Vec<(Arc<Schema>, Vec<Expression>)>,
}

impl Program {
    /// Checks all that can be checked without a compiler or arguments.
    pub fn new(mut spec: KernelSpec) -> Result<Self> {
        for (name, value) in &spec.base {
            let values =
                spec.parameters.iter_mut().find(|(other, values)| other == name && values.contains(value));
            let (_, values) = values.ok_or_else(|| {
                Error::invalid(format_args!("the base `{name} = {value}` is no value of a parameter"))
            })?;
            values.sort_by_key(|other| other != value);
        }
        for name in &spec.explored {
            ensure!(
                spec.parameters.iter().any(|(known, _)| known == name),
                "it has no parameter `{name}` to explore"
            );
        }
        let tuned = Vec::from_iter(spec.parameters.iter().map(|(name, _)| &**name));
        let analysis = Analysis::new(&spec.source, &spec.name, &tuned)?;
        for (name, values) in &spec.parameters {
            ensure!(is_identifier(name), "{name:?} is no name for a parameter");
            ensure!(!values.is_empty(), "the parameter `{name}` has no values");
            ensure!(values.len() <= MAX_VALUES, "the parameter `{name}` has more than {MAX_VALUES} values");
        }
        let flags =
            spec.parameters.iter().filter(|(_, values)| values.iter().all(|value| (0..=1).contains(value)));
        let names = Names {
            flags: flags.map(|(name, _)| &**name).collect(),
            are_undeclared: false,
            parameters: tuned,
            arguments: analysis.parameters.iter().flatten().map(|parameter| &*parameter.name).collect(),
        };
        for (name, tolerance) in &spec.tolerances {
            let is_symbol = analysis.symbols.iter().any(|symbol| *symbol.name == **name);
            ensure!(
                is_symbol || names.arguments.contains(&&**name),
                "it has no argument named `{name}` to compare"
            );
            ensure!(*tolerance >= 0.0, "the tolerance of `{name}` is {tolerance}, but must be 0 or more");
        }
        let usage = &analysis.usage;
        let cooperates = usage.barriers || usage.shared_memory || !spec.shared.is_empty();
        ensure!(
            !spec.blocks.is_empty() || !cooperates && analysis.launch_bounds.is_none(),
            "it has barriers, shared memory or launch bounds, so it must state its block size with \
             `.block(..)`, or its candidates with `.blocks(..)`"
        );
        let parse = |text: &String| Expression::parse(text, &names);
        let list = |texts: &Vec<String>, most: usize| {
            ensure!((1..=most).contains(&texts.len()), "{texts:?} must have 1 to {most} dimensions");
            texts.iter().map(parse).collect::<Result<Vec<_>>>()
        };
        let shared =
            |(ty, extents): &(Type, _)| Ok((Arc::new(ty.clone().try_into()?), list(extents, MAX_RANK)?));
        let blocks: Vec<_> = spec.blocks.iter().map(|block| list(block, 3)).collect::<Result<_>>()?;
        let circular = |size: &&Expression| size.variables.iter().any(|v| matches!(v, Variable::Block(_)));
        if let Some(size) = blocks.iter().flatten().find(circular) {
            return Err(Error::invalid(format_args!("the block size `{}` depends on itself", size.text)));
        }
        Ok(Self {
            id: Digest::of(&spec),
            blocks,
            restrictions: spec.restrictions.iter().map(parse).collect::<Result<_>>()?,
            grid: spec.grid.as_ref().map(|grid| list(grid, 3)).transpose()?,
            shared_bytes: spec.shared_bytes.as_ref().map(parse).transpose()?,
            dynamic_shared: spec.shared.iter().map(shared).collect::<Result<_>>()?,
            shared_mappings: Mutex::default(),
            analysis,
            spec,
        })
    }

    /// The number of block sizes that the call may use.
    pub fn block_count(&self, call: &Call) -> usize {
        if self.blocks.is_empty() { BLOCKS[call.size.len() - 1].len() } else { self.blocks.len() }
    }

    /// Each of those block sizes, as an expression for each axis.
    pub fn block_texts(&self, call: &Call) -> Vec<Vec<String>> {
        let rank = call.size.len();
        let usual = BLOCKS[rank - 1].iter().map(|block| block[..rank].iter().map(u32::to_string).collect());
        if self.blocks.is_empty() { usual.collect() } else { self.spec.blocks.clone() }
    }

    /// The name of the first argument, or of the variable, that is this distinct array.
    pub fn array_name(&self, call: &Call, array: usize) -> String {
        match call.positions(array).next() {
            Some(position) => self.argument_name(position),
            None => call.symbols[array - call.passed()].to_string(),
        }
    }

    /// The name of the argument at this position.
    pub fn argument_name(&self, position: usize) -> String {
        let parameter = self.analysis.parameters.as_ref().and_then(|parameters| parameters.get(position));
        parameter.map_or_else(|| format!("argument {}", position + 1), |parameter| parameter.name.clone())
    }

    /// The tolerance that the user gave for a distinct array.
    pub fn tolerance(&self, call: &Call, array: usize) -> Option<f64> {
        let names = call.positions(array).map(|position| self.argument_name(position));
        let names = Vec::from_iter(names.chain([self.array_name(call, array)]));
        self.spec.tolerances.iter().rfind(|(other, _)| names.contains(other)).map(|(_, tolerance)| *tolerance)
    }

    /// The static shared arrays that the kernel reaches, and then the dynamic ones.
    pub fn shared(&self) -> Vec<SharedArray> {
        let built_in = |word: &String| word.starts_with(char::is_lowercase) || word.starts_with("__");
        let fixed =
            self.analysis.shared_sites.iter().filter(|(_, reached)| *reached).map(|(site, _)| SharedArray {
                name: site.name.clone(),
                rank: site.rank,
                has_fields: !site.element.iter().all(built_in),
            });
        let parameters = self.analysis.parameters.as_deref().unwrap_or_default();
        let first = parameters.len().saturating_sub(self.dynamic_shared.len());
        let dynamic = self.dynamic_shared.iter().enumerate().map(|(i, (schema, extents))| SharedArray {
            name: parameters.get(first + i).map_or("shared".to_owned(), |parameter| parameter.name.clone()),
            rank: extents.len(),
            has_fields: schema.leaves.len() > 1,
        });
        fixed.chain(dynamic).collect()
    }
}
