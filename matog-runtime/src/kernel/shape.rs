//! The sizes of a launch under some settings, and whether the kernel permits them.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::program::BLOCKS;
use super::{Call, MemoryPath, Operand, Program, Settings, Window};
use crate::backend::{Grid, Properties};
use crate::error::ensure;
use crate::expression::{Expression, Variable};
use crate::layout::{Geometry, Layout, MAX_RANK, Mapping, Spacing};
use crate::schema::Type;
use crate::{Error, Result};

/// CUDA's limits, which hold on every backend so that a program that runs on one runs on all.
pub(crate) const MAX_THREADS: [i128; 3] = [1024, 1024, 64];
pub(crate) const MAX_BLOCKS: [i128; 3] = [i32::MAX as i128, 65535, 65535];

/// How many combinations are tried in search of one that meets the restrictions.
const SEARCH_LIMIT: usize = 1 << 20;

type Extents = SmallVec<[usize; MAX_RANK]>;

/// The sizes of one launch under some settings.
pub struct Shape {
    /// `None` if the launch has no threads.
    pub grid: Option<Grid>,
    /// A block's threads along x, y and z.
    pub block: [u32; 3],
    /// The byte offset, extents and geometry of each dynamic shared array.
    pub(crate) shared: SmallVec<[(usize, Extents, Geometry); 4]>,
}

/// Why settings do not suit a call. Settled launches meet restrictions that fail, so that makes no text.
pub(super) enum Misfit<'a> {
    Restriction(&'a str),
    Other(Error),
}

impl From<Error> for Misfit<'_> {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Misfit<'_> {
    fn error(self) -> Error {
        match self {
            Misfit::Restriction(text) => {
                Error::invalid(format_args!("the restriction `{text}` does not hold"))
            }
            Misfit::Other(error) => error,
        }
    }
}

impl Program {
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
        let mut settings = self.first(call);
        self.fit(&mut settings, call, device).map(|_| settings)
    }

    /// The first block size and parameter values, which the call may not permit.
    pub(super) fn first(&self, call: &Call) -> Settings {
        Settings {
            block: 0,
            parameters: self.spec.parameters.iter().map(|(_, values)| values[0]).collect(),
            shared: self.shared().iter().map(|_| Layout::aos()).collect(),
            paths: smallvec![MemoryPath::Cached; call.arrays.len()],
            // Narrowing hides from the compiler that two elements are neighbours, so it must earn its place.
            narrow: false,
            carveout: None,
        }
    }

    /// Turns the [first](Self::first) settings into the [base](Self::base).
    pub(super) fn fit(&self, settings: &mut Settings, call: &Call, device: &Properties) -> Result<Shape> {
        let misfit = match self.try_shape(call, settings, device) {
            Ok(shape) => return Ok(shape),
            Err(misfit) => misfit,
        };
        let blocks = self.block_count(call);
        let count = self.spec.parameters.iter().fold(blocks, |n, (_, values)| n.saturating_mul(values.len()));
        for combination in 1..count.min(SEARCH_LIMIT) {
            settings.block = combination % blocks;
            let mut rest = combination / blocks;
            for (value, (_, values)) in settings.parameters.iter_mut().zip(&self.spec.parameters) {
                *value = values[rest % values.len()];
                rest = rest / values.len();
            }
            if let Ok(shape) = self.try_shape(call, settings, device) {
                return Ok(shape);
            }
        }
        let cause = misfit.error();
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
        self.try_shape(call, settings, device).map_err(Misfit::error)
    }

    fn shared_mapping(&self, array: usize, layout: &Layout) -> Result<Arc<Mapping>> {
        let mut known = self.shared_mappings.lock();
        if let Some((.., mapping)) = known.iter().find(|known| (known.0, &known.1) == (array, layout)) {
            return Ok(mapping.clone());
        }
        let (schema, extents) = &self.dynamic_shared[array];
        let mapping = Arc::new(Mapping::new(schema, extents.len(), layout)?);
        known.push((array, layout.clone(), mapping.clone()));
        Ok(mapping)
    }

    pub(super) fn try_shape(
        &self,
        call: &Call,
        settings: &Settings,
        device: &Properties,
    ) -> Result<Shape, Misfit<'_>> {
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
                Variable::Multiprocessors => device.multiprocessors as i128,
                Variable::WarpSize => device.warp_size as i128,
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
        let most = device.block_threads as i128;
        ensure!(block.iter().product::<i128>() <= most, "this device's blocks have at most {most} threads");
        for restriction in &self.restrictions {
            if evaluate(restriction, block)? == 0 {
                return Err(Misfit::Restriction(&restriction.text));
            }
        }
        let blocks = match &self.grid {
            Some(sizes) => three(sizes, block)?,
            None => std::array::from_fn(|axis| (launch(axis) as u64).div_ceil(block[axis] as u64).into()),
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
        let mut shared = SmallVec::new();
        let first = settings.shared.len().saturating_sub(self.dynamic_shared.len());
        for (array, ((_, extents), layout)) in
            self.dynamic_shared.iter().zip(&settings.shared[first..]).enumerate()
        {
            let extents: Extents = extents.iter().map(size).collect::<Result<_>>()?;
            let geometry = self.shared_mapping(array, layout)?.spaced(&extents, Spacing::SHARED)?;
            bytes = bytes.next_multiple_of(16);
            shared.push((bytes, extents, geometry));
            bytes += geometry.bytes;
        }
        ensure!(
            bytes <= device.shared_memory,
            "it needs {bytes} bytes of dynamic shared memory, and the device has {}",
            device.shared_memory
        );
        let block = block.map(|n| n as u32);
        let blocks = blocks.map(|n| n as u32);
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
        (
            Operand::Array(_, Window { range: Some([start, end]), .. }),
            Variable::Size(_) | Variable::Extent(_, 0),
        ) => Some((end - start) as i128),
        (Operand::Array(array, _), Variable::Size(_)) => Some(call.arrays[*array].elements() as i128),
        (Operand::Array(array, _), Variable::Extent(_, d)) => {
            Some(*call.arrays[*array].extents.get(d)? as i128)
        }
        _ => None,
    }
}
