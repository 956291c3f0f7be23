//! A kernel whose description is checked and whose source is analysed. It is independent of any device.

use std::sync::Arc;

use parking_lot::Mutex;

use super::call::Call;
use super::spec::KernelSpec;
use crate::error::ensure;
use crate::expression::{Expression, Names, Variable};
use crate::file::Digest;
use crate::layout::{Layout, MAX_RANK, Mapping};
use crate::schema::Schema;
use crate::source::Language;
use crate::source::analysis::Analysis;
use crate::source::tokens::is_identifier;
use crate::source::words::check_word;
use crate::{Error, Result};

/// The block sizes of a kernel that states none, for launches of one to three dimensions.
pub(super) const USUAL_BLOCKS: [&[[u32; 3]]; 3] = [
    &[[256, 1, 1], [64, 1, 1], [128, 1, 1], [512, 1, 1], [1024, 1, 1]],
    &[[32, 8, 1], [32, 4, 1], [64, 4, 1], [128, 2, 1], [256, 1, 1], [16, 16, 1], [32, 16, 1], [4, 64, 1]],
    &[[32, 4, 2], [64, 2, 2], [128, 2, 1], [256, 1, 1], [16, 4, 4], [8, 8, 8], [4, 4, 16]],
];

/// The most values of one parameter.
pub(crate) const MAX_VALUES: usize = 1024;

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
    reference_id: Option<Digest>,
    pub(crate) analysis: Analysis,
    pub(super) blocks: Vec<Vec<Expression>>,
    pub(super) restrictions: Vec<Expression>,
    pub(super) grid: Option<Vec<Expression>>,
    pub(super) shared_bytes: Option<Expression>,
    /// The layouts that each dynamic shared array has been given, by its index.
    pub(super) shared_mappings: Mutex<Vec<(usize, Layout, Arc<Mapping>)>>,
    pub(crate) dynamic_shared: Vec<(Arc<Schema>, Vec<Expression>)>,
}

fn check_parameters(spec: &KernelSpec) -> Result<()> {
    for (name, values) in &spec.parameters {
        ensure!(is_identifier(name), "{name:?} is no name for a parameter");
        ensure!(!values.is_empty(), "the parameter `{name}` has no values");
        ensure!(values.len() <= MAX_VALUES, "the parameter `{name}` has more than {MAX_VALUES} values");
    }
    for (name, words) in &spec.words {
        words.iter().try_for_each(|word| check_word(name, word))?;
    }
    Ok(())
}

fn check_tolerances(spec: &KernelSpec, analysis: &Analysis, arguments: &[&str]) -> Result<()> {
    for (name, tolerance) in &spec.tolerances {
        let is_symbol = analysis.symbols.iter().any(|symbol| *symbol.name == **name);
        // A field of a struct of arguments is named as in `data.results`.
        let argument = name.split('.').next().unwrap_or(name);
        ensure!(is_symbol || arguments.contains(&argument), "it has no argument named `{name}` to compare");
        ensure!(*tolerance >= 0.0, "the tolerance of `{name}` is {tolerance}, but must be 0 or more");
    }
    Ok(())
}

/// Parses a size for each of up to `most` dimensions.
fn parse_dimensions(texts: &[String], most: usize, names: &Names) -> Result<Vec<Expression>> {
    ensure!((1..=most).contains(&texts.len()), "{texts:?} must have 1 to {most} dimensions");
    texts.iter().map(|text| Expression::parse(text, names)).collect()
}

fn parse_blocks(spec: &KernelSpec, analysis: &Analysis, names: &Names) -> Result<Vec<Vec<Expression>>> {
    let needs_block = analysis.fixed_block_reason().is_some() || !spec.shared.is_empty();
    ensure!(
        !(needs_block && spec.blocks.is_empty()),
        "it has barriers, shared memory or launch bounds, so it must state its block size with \
         `.block(..)`, or its candidates with `.blocks(..)`"
    );
    let blocks: Vec<_> =
        spec.blocks.iter().map(|block| parse_dimensions(block, 3, names)).collect::<Result<_>>()?;
    for size in blocks.iter().flatten() {
        if size.variables.iter().any(|variable| matches!(variable, Variable::Block(_))) {
            return Err(Error::invalid(format_args!("the block size `{}` depends on itself", size.text)));
        }
    }
    Ok(blocks)
}

impl Program {
    /// Checks all that can be checked without a compiler or arguments.
    pub fn new(mut spec: KernelSpec) -> Result<Self> {
        spec.put_base_first()?;
        let parameters = Vec::from_iter(spec.parameters.iter().map(|(name, _)| &**name));
        for name in &spec.explored {
            ensure!(parameters.contains(&&**name), "it has no parameter `{name}` to explore");
        }
        check_parameters(&spec)?;
        let defaults = Vec::from_iter(spec.parameters.iter().map(|(name, values)| (&**name, values[0])));
        let analysis =
            Analysis::new(&spec.source.with_words(&spec.words), &spec.name, &defaults, spec.overload)?;
        spec.source = spec.source.sealed(analysis.files.clone());
        let reference_id = match spec.reference.as_deref().filter(|_| spec.is_known_by_reach) {
            Some(reference) => {
                Some(Self::new(KernelSpec { is_known_by_reach: true, ..reference.clone() })?.id)
            }
            None => None,
        };
        let is_flag = |values: &[i64]| values.iter().all(|value| (0..=1).contains(value));
        let flags = spec.parameters.iter().filter(|(_, values)| is_flag(values));
        let names = Names {
            flags: flags.map(|(name, _)| &**name).collect(),
            words: &spec.words,
            are_undeclared: false,
            parameters,
            arguments: analysis
                .parameters()
                .unwrap_or_default()
                .iter()
                .map(|parameter| &*parameter.name)
                .collect(),
        };
        check_tolerances(&spec, &analysis, &names.arguments)?;

        let parse = |text: &String| Expression::parse(text, &names);
        let blocks = parse_blocks(&spec, &analysis, &names)?;
        let restrictions = spec.restrictions.iter().map(parse).collect::<Result<_>>()?;
        let grid = spec.grid.as_ref().map(|grid| parse_dimensions(grid, 3, &names)).transpose()?;
        let shared_bytes = spec.shared_bytes.as_ref().map(parse).transpose()?;
        let mut dynamic_shared = Vec::new();
        for (ty, extents) in &spec.shared {
            let schema = Arc::new(Schema::try_from(ty.clone())?);
            dynamic_shared.push((schema, parse_dimensions(extents, MAX_RANK, &names)?));
        }
        Ok(Self {
            id: spec.id(&analysis, reference_id),
            reference_id,
            blocks,
            restrictions,
            grid,
            shared_bytes,
            dynamic_shared,
            shared_mappings: Mutex::default(),
            analysis,
            spec,
        })
    }

    /// An identity that changes with an edit, and not with the value of a choice.
    pub fn version(&self) -> Digest {
        self.spec.with_choices(std::iter::repeat(0)).id(&self.analysis, self.reference_id)
    }

    /// An identity that stays the same when a parameter gains or loses a value other than its default.
    pub fn lineage(&self) -> Digest {
        let mut spec = self.spec.clone();
        for (_, values) in &mut spec.parameters {
            values.truncate(1);
        }
        spec.id(&self.analysis, self.reference_id)
    }

    /// Whether its threads wait for each other.
    pub fn has_barriers(&self) -> bool {
        self.analysis.usage.waits()
    }

    /// Whether some of its blocks can run without the others.
    pub fn has_independent_blocks(&self) -> bool {
        self.is_cuda() && !self.analysis.usage.may_see_order
    }

    /// Whether it is CUDA C++.
    pub(crate) fn is_cuda(&self) -> bool {
        self.spec.language() == Language::Cuda
    }

    /// The number of block sizes that the call may use.
    pub fn block_count(&self, call: &Call) -> usize {
        if self.blocks.is_empty() { USUAL_BLOCKS[call.size.len() - 1].len() } else { self.blocks.len() }
    }

    /// Each of those block sizes, as an expression for each axis.
    pub fn block_texts(&self, call: &Call) -> Vec<Vec<String>> {
        if !self.blocks.is_empty() {
            return self.spec.blocks.clone();
        }
        let rank = call.size.len();
        USUAL_BLOCKS[rank - 1]
            .iter()
            .map(|block| block[..rank].iter().map(u32::to_string).collect())
            .collect()
    }

    /// The name of the first argument, or of the variable, that is this distinct array.
    pub fn array_name(&self, call: &Call, array: usize) -> String {
        match call.positions(array).next() {
            Some(position) => self.argument_name(position) + &call.operands[position].path_to(array),
            None => call.symbols[array - call.passed()].to_string(),
        }
    }

    /// The name of the argument at this position.
    pub fn argument_name(&self, position: usize) -> String {
        let parameter = self.analysis.parameter(position).filter(|parameter| !parameter.name.is_empty());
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
        let is_built_in = |word: &String| word.starts_with(char::is_lowercase) || word.starts_with("__");
        let mut arrays = Vec::new();
        for declared in &self.analysis.shared_sites {
            let has_fields = !declared.element.iter().all(is_built_in);
            arrays.push(SharedArray { name: declared.name.clone(), rank: declared.rank, has_fields });
        }
        // The kernel takes the dynamic ones as its last parameters.
        let parameters = self.analysis.parameters().unwrap_or_default();
        let first = parameters.len().saturating_sub(self.dynamic_shared.len());
        for (index, (schema, extents)) in self.dynamic_shared.iter().enumerate() {
            let name = parameters.get(first + index).map_or("shared", |parameter| &parameter.name).to_owned();
            arrays.push(SharedArray { name, rank: extents.len(), has_fields: schema.leaves.len() > 1 });
        }
        arrays
    }
}
