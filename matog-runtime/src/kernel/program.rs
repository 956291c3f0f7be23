//! A kernel as the user described it, checked, and independent of any device.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Call, MemoryPath, Operand, Settings};
use crate::backend::{Grid, Properties};
use crate::error::ensure;
use crate::expression::{Expression, Names, Variable};
use crate::file::Digest;
use crate::layout::{Geometry, Layout, MAX_RANK, Mapping, Spacing};
use crate::schema::{Schema, Type};
use crate::source::analysis::Analysis;
use crate::source::tokens::is_identifier;
use crate::{Error, Result, Source};

/// The block sizes of a kernel that states none, for launches of one to three dimensions.
const BLOCKS: [&[[u32; 3]]; 3] = [
    &[[256, 1, 1], [64, 1, 1], [128, 1, 1], [512, 1, 1], [1024, 1, 1]],
    &[[32, 8, 1], [32, 4, 1], [64, 4, 1], [128, 2, 1], [256, 1, 1], [16, 16, 1], [32, 16, 1], [4, 64, 1]],
    &[[32, 4, 2], [64, 2, 2], [128, 2, 1], [256, 1, 1], [16, 4, 4], [8, 8, 8], [4, 4, 16]],
];

/// CUDA's limits, which hold on every backend so that a program that runs on one runs on all.
const MAX_THREADS: [i128; 3] = [1024, 1024, 64];
const MAX_BLOCKS: [i128; 3] = [i32::MAX as i128, 65535, 65535];

/// The most values of one parameter.
pub(super) const MAX_VALUES: usize = 1024;

/// How many combinations are tried in search of one that meets the restrictions.
const SEARCH_LIMIT: usize = 1 << 20;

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
    /// The kernel whose output is right by definition. It has no reference of its own.
    pub reference: Option<Box<KernelSpec>>,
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

/// The sizes of one launch under some settings.
pub struct Shape {
    /// `None` if the launch has no threads.
    pub grid: Option<Grid>,
    /// A block's threads along x, y and z.
    pub block: [u32; 3],
    /// The byte offset, extents and geometry of each dynamic shared array.
    pub(crate) shared: Vec<(usize, Vec<usize>, Geometry)>,
}

/// A checked [`KernelSpec`].
pub struct Program {
    /// What it was made from.
    pub spec: KernelSpec,
    /// The kernel's identity in captures and plans.
    pub id: Digest,
    pub(crate) analysis: Analysis,
    blocks: Vec<Vec<Expression>>,
    restrictions: Vec<Expression>,
    grid: Option<Vec<Expression>>,
    shared_bytes: Option<Expression>,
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
        let analysis = Analysis::new(&spec.source, &spec.name)?;
        for (name, values) in &spec.parameters {
            ensure!(is_identifier(name), "{name:?} is no name for a parameter");
            ensure!(!values.is_empty(), "the parameter `{name}` has no values");
            ensure!(values.len() <= MAX_VALUES, "the parameter `{name}` has more than {MAX_VALUES} values");
        }
        let names = Names {
            parameters: spec.parameters.iter().map(|(name, _)| &**name).collect(),
            arguments: analysis.parameters.iter().flatten().map(|parameter| &*parameter.name).collect(),
        };
        for (name, tolerance) in &spec.tolerances {
            ensure!(names.arguments.contains(&&**name), "it has no argument named `{name}` to compare");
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

    /// The name of the first argument that is this distinct array.
    pub fn array_name(&self, call: &Call, array: usize) -> String {
        let position =
            call.operands.iter().position(|operand| matches!(operand, Operand::Array(i) if *i == array));
        let position = position.unwrap_or_default();
        let parameter = self.analysis.parameters.as_ref().and_then(|parameters| parameters.get(position));
        parameter.map_or_else(|| format!("argument {}", position + 1), |parameter| parameter.name.clone())
    }

    /// The tolerance that the user gave for a distinct array.
    pub fn tolerance(&self, call: &Call, array: usize) -> Option<f64> {
        let name = self.array_name(call, array);
        self.spec.tolerances.iter().rfind(|(other, _)| *other == name).map(|(_, tolerance)| *tolerance)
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

    /// Checks that each name in an expression means something in calls of this one's types.
    pub(crate) fn check(&self, call: &Call) -> Result<()> {
        let sizes =
            self.blocks.iter().chain(&self.grid).chain(self.dynamic_shared.iter().map(|shared| &shared.1));
        for expression in sizes.flatten().chain(&self.restrictions).chain(&self.shared_bytes) {
            for &variable in &expression.variables {
                let (Variable::Argument(at) | Variable::Size(at) | Variable::Extent(at, _)) = variable else {
                    continue;
                };
                ensure!(
                    argument(call, variable).is_some(),
                    "`{}` needs argument {} to be {}",
                    expression.text,
                    at + 1,
                    match variable {
                        Variable::Argument(_) => "an integer",
                        Variable::Size(_) => "an array",
                        _ => "an array with that dimension",
                    }
                );
            }
        }
        Ok(())
    }

    /// The first block size and parameter values, in the order given, that the call permits.
    pub fn base(&self, call: &Call, device: &Properties) -> Result<Settings> {
        let mut settings = Settings {
            block: 0,
            parameters: self.spec.parameters.iter().map(|(_, values)| values[0]).collect(),
            shared: self.shared().iter().map(|_| Layout::aos()).collect(),
            paths: vec![MemoryPath::Cached; call.arrays.len()],
            narrow: true,
            carveout: None,
        };
        let Err(cause) = self.shape(call, &settings, device) else { return Ok(settings) };
        let blocks = self.block_count(call);
        let count = self.spec.parameters.iter().fold(blocks, |n, (_, values)| n.saturating_mul(values.len()));
        for combination in 1..count.min(SEARCH_LIMIT) {
            settings.block = combination % blocks;
            let mut rest = combination / blocks;
            for (value, (_, values)) in settings.parameters.iter_mut().zip(&self.spec.parameters) {
                (*value, rest) = (values[rest % values.len()], rest / values.len());
            }
            if self.shape(call, &settings, device).is_ok() {
                return Ok(settings);
            }
        }
        Err(match count {
            1 => cause,
            2..=SEARCH_LIMIT => {
                cause.context("no block size and parameter values suit this launch; with the first")
            }
            _ => cause.context(format_args!(
                "none of the first {SEARCH_LIMIT} combinations suits this launch, so list values that do \
                 first; with the first"
            )),
        })
    }

    /// Fails unless the restrictions and the device permit these settings for this call.
    pub fn shape(&self, call: &Call, settings: &Settings, device: &Properties) -> Result<Shape> {
        ensure!(
            settings.block < self.block_count(call)
                && settings.parameters.len() == self.spec.parameters.len()
                && settings.paths.len() == call.arrays.len(),
            "the settings are for another kernel"
        );
        let launch = |axis: usize| call.size.get(axis).map_or(1, |&threads| threads as i128);
        let evaluate = |expression: &Expression, block: [i128; 3]| {
            expression.evaluate(&|variable| match variable {
                Variable::Parameter(i) => settings.parameters[i].into(),
                Variable::Block(axis) => block[axis],
                Variable::Launch(axis) => launch(axis),
                _ => argument(call, variable).unwrap_or_default(),
            })
        };
        let three = |sizes: &[Expression], block| {
            let mut values = [1; 3];
            for (value, size) in values.iter_mut().zip(sizes) {
                *value = evaluate(size, block)?;
            }
            Ok::<_, Error>(values)
        };
        let block = match self.blocks.get(settings.block) {
            Some(sizes) => three(sizes, [0; 3])?,
            None => BLOCKS[call.size.len() - 1][settings.block].map(i128::from),
        };
        ensure!(
            (0..3).all(|axis| (1..=MAX_THREADS[axis]).contains(&block[axis]))
                && block.iter().product::<i128>() <= 1024,
            "a block of {block:?} threads is impossible; it has 1 to 1024 in all, and at most 64 along z"
        );
        for restriction in &self.restrictions {
            ensure!(
                evaluate(restriction, block)? != 0,
                "the restriction `{}` does not hold",
                restriction.text
            );
        }
        let blocks = match &self.grid {
            Some(sizes) => three(sizes, block)?,
            None => std::array::from_fn(|axis| (launch(axis) + block[axis] - 1) / block[axis]),
        };
        ensure!(
            (0..3).all(|axis| (0..=MAX_BLOCKS[axis]).contains(&blocks[axis])),
            "a grid of {blocks:?} blocks is outside the limits of {MAX_BLOCKS:?}"
        );

        let size = |expression: &Expression| {
            let value = evaluate(expression, block)?;
            let size = u32::try_from(value).map(|size| size as usize);
            size.map_err(|_| {
                Error::invalid(format_args!("`{}` is {value}, which is no size", expression.text))
            })
        };
        let mut bytes = self.shared_bytes.as_ref().map_or(Ok(0), size)?;
        let mut shared = Vec::new();
        let first = settings.shared.len().saturating_sub(self.dynamic_shared.len());
        for ((schema, extents), layout) in self.dynamic_shared.iter().zip(&settings.shared[first..]) {
            let extents: Vec<_> = extents.iter().map(size).collect::<Result<_>>()?;
            let geometry = Mapping::new(schema, extents.len(), layout)?.spaced(&extents, Spacing::SHARED)?;
            bytes = bytes.next_multiple_of(16);
            shared.push((bytes, extents, geometry));
            bytes += geometry.bytes;
        }
        ensure!(
            bytes <= device.shared_memory,
            "it needs {bytes} bytes of dynamic shared memory, and the device has {}",
            device.shared_memory
        );
        let (block, blocks) = (block.map(|n| n as u32), blocks.map(|n| n as u32));
        let grid = Grid { blocks, threads: block, shared_bytes: bytes as u32 };
        Ok(Shape { grid: (!blocks.contains(&0) && !call.size.contains(&0)).then_some(grid), block, shared })
    }
}

/// The value of a variable that depends on an argument, if the argument is of that kind.
fn argument(call: &Call, variable: Variable) -> Option<i128> {
    let (Variable::Argument(at) | Variable::Size(at) | Variable::Extent(at, _)) = variable else {
        return None;
    };
    match (call.operands.get(at)?, variable) {
        (Operand::Value(schema, bytes), Variable::Argument(_)) => match schema.ty {
            Type::Scalar(scalar) => scalar.integer(bytes),
            _ => None,
        },
        (Operand::Array(array), Variable::Size(_)) => Some(call.arrays[*array].elements() as i128),
        (Operand::Array(array), Variable::Extent(_, d)) => Some(*call.arrays[*array].extents.get(d)? as i128),
        _ => None,
    }
}
