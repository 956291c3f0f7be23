//! The sizes of a launch under some settings, and whether the kernel permits them.

use std::sync::Arc;

use smallvec::SmallVec;

use super::call::Call;
use super::operand::{Operand, Window};
use super::program::{Program, USUAL_BLOCKS};
use super::settings::Settings;
use crate::error::ensure;
use crate::expression::{Expression, Variable};
use crate::layout::{Geometry, Layout, MAX_RANK, Mapping, Spacing};
use crate::properties::{Grid, MAX_BLOCKS, MAX_THREADS, Properties};
use crate::{Error, Result};

/// The sizes of one launch under some settings.
pub struct LaunchShape {
    /// `None` if the launch has no threads.
    pub grid: Option<Grid>,
    /// A block's threads along x, y and z.
    pub block: [u32; 3],
    pub(crate) shared: SmallVec<[SharedPlacement; 4]>,
}

/// Where an array lies in a block's dynamic shared memory.
pub(crate) struct SharedPlacement {
    /// In bytes, and a multiple of 16.
    pub offset: usize,
    pub extents: SmallVec<[usize; MAX_RANK]>,
    pub geometry: Geometry,
}

/// Why settings do not suit a call. A restriction can fail at every launch, so that case allocates no message.
pub(crate) enum Violation<'a> {
    Restriction(&'a str),
    Other(Error),
}

impl From<Error> for Violation<'_> {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Violation<'_> {
    pub(super) fn into_error(self) -> Error {
        match self {
            Self::Restriction(text) => Error::invalid(format_args!("the restriction `{text}` does not hold")),
            Self::Other(error) => error,
        }
    }
}

/// What the names in an expression stand for in one launch.
struct Bindings<'a> {
    call: &'a Call,
    settings: &'a Settings,
    device: &'a Properties,
    /// Zeros until it has been evaluated. A block size cannot name itself.
    block: [i128; 3],
}

impl Bindings<'_> {
    /// The threads that the launch asks for along an axis.
    fn threads(&self, axis: usize) -> usize {
        self.call.size.get(axis).copied().unwrap_or(1)
    }

    fn evaluate(&self, expression: &Expression) -> Result<i128> {
        expression.evaluate(&|variable| match variable {
            Variable::Parameter(index) => self.settings.parameters[index].into(),
            Variable::Block(axis) => self.block[axis],
            Variable::Launch(axis) => self.threads(axis) as i128,
            Variable::Multiprocessors => self.device.multiprocessors as i128,
            Variable::WarpSize => self.device.warp_size as i128,
            _ => argument(self.call, variable).unwrap_or_default(),
        })
    }

    /// The values along x, y and z. Those that are not given are 1.
    fn evaluate_axes(&self, sizes: &[Expression]) -> Result<[i128; 3]> {
        let mut values = [1; 3];
        for (value, size) in values.iter_mut().zip(sizes) {
            *value = self.evaluate(size)?;
        }
        Ok(values)
    }

    fn evaluate_size(&self, expression: &Expression) -> Result<usize> {
        let value = self.evaluate(expression)?;
        ensure!(u32::try_from(value).is_ok(), "`{}` is {value}, which is no size", expression.text);
        Ok(value as usize)
    }
}

impl Program {
    /// Checks that each name in an expression means something in calls of this one's types.
    pub(crate) fn check(&self, call: &Call) -> Result<()> {
        let shared_extents = self.dynamic_shared.iter().map(|(_, extents)| extents);
        let sizes = self.blocks.iter().chain(&self.grid).chain(shared_extents).flatten();
        for expression in sizes.chain(&self.restrictions).chain(&self.shared_bytes) {
            for &variable in &expression.variables {
                let (position, needed) = match variable {
                    Variable::Argument(position) => (position, "an integer"),
                    Variable::Size(position) => (position, "an array"),
                    Variable::Extent(position, _) => (position, "an array with that dimension"),
                    _ => continue,
                };
                ensure!(
                    argument(call, variable).is_some(),
                    "`{}` needs argument {} to be {needed}",
                    expression.text,
                    position + 1,
                );
            }
        }
        Ok(())
    }

    /// Whether the settings have a block size and parameters for this kernel.
    pub(crate) fn owns(&self, call: &Call, settings: &Settings) -> bool {
        settings.block < self.block_count(call) && settings.parameters.len() == self.spec.parameters.len()
    }

    /// Fails unless the restrictions and the device permit these settings for this call.
    pub fn shape(&self, call: &Call, settings: &Settings, device: &Properties) -> Result<LaunchShape> {
        self.try_shape(call, settings, device).map_err(Violation::into_error)
    }

    pub(crate) fn try_shape(
        &self,
        call: &Call,
        settings: &Settings,
        device: &Properties,
    ) -> Result<LaunchShape, Violation<'_>> {
        ensure!(self.owns(call, settings), "the settings are for another kernel");
        let mut bindings = Bindings { call, settings, device, block: [0; 3] };
        bindings.block = self.block_size(&bindings)?;
        for restriction in &self.restrictions {
            if bindings.evaluate(restriction)? == 0 {
                return Err(Violation::Restriction(&restriction.text));
            }
        }
        let blocks = self.grid_size(&bindings)?.map(|blocks| blocks as u32);
        let block = bindings.block.map(|threads| threads as u32);
        let mut shared = SmallVec::new();
        let shared_bytes = self.place_shared_arrays(&bindings, &mut shared)? as u32;
        let is_empty = blocks.contains(&0) || call.size.contains(&0);
        let grid = if is_empty { None } else { Some(Grid { shared_bytes, ..Grid::new(blocks, block) }) };
        Ok(LaunchShape { grid, block, shared })
    }

    #[inline]
    fn block_size(&self, bindings: &Bindings) -> Result<[i128; 3]> {
        let index = bindings.settings.block;
        let block = match self.blocks.get(index) {
            Some(sizes) => bindings.evaluate_axes(sizes)?,
            None => USUAL_BLOCKS[bindings.call.size.len() - 1][index].map(i128::from),
        };
        let are_sides_possible = (0..3).all(|axis| (1..=MAX_THREADS[axis]).contains(&block[axis]));
        ensure!(
            are_sides_possible && block.iter().product::<i128>() <= 1024,
            "a block of {block:?} threads is impossible; it has 1 to 1024 in all, and at most 64 along z"
        );
        let most = bindings.device.block_threads as i128;
        ensure!(block.iter().product::<i128>() <= most, "this device's blocks have at most {most} threads");
        Ok(block)
    }

    #[inline]
    fn grid_size(&self, bindings: &Bindings) -> Result<[i128; 3]> {
        let just_enough =
            |axis: usize| bindings.threads(axis).div_ceil(bindings.block[axis] as usize) as i128;
        let blocks = match &self.grid {
            Some(sizes) => bindings.evaluate_axes(sizes)?,
            None => std::array::from_fn(just_enough),
        };
        ensure!(
            (0..3).all(|axis| (0..=MAX_BLOCKS[axis]).contains(&blocks[axis])),
            "a grid of {blocks:?} blocks is outside the limits of {MAX_BLOCKS:?}"
        );
        Ok(blocks)
    }

    /// Puts the dynamic shared arrays after the kernel's own `extern __shared__` bytes, and returns the total.
    #[inline]
    fn place_shared_arrays(
        &self,
        bindings: &Bindings,
        placements: &mut SmallVec<[SharedPlacement; 4]>,
    ) -> Result<usize> {
        let mut bytes = match &self.shared_bytes {
            Some(expression) => bindings.evaluate_size(expression)?,
            None => 0,
        };
        // The layouts of the static shared arrays come first.
        let layouts = &bindings.settings.shared;
        let layouts = &layouts[layouts.len().saturating_sub(self.dynamic_shared.len())..];
        for (array, ((_, sizes), layout)) in self.dynamic_shared.iter().zip(layouts).enumerate() {
            let extents: SmallVec<_> =
                sizes.iter().map(|size| bindings.evaluate_size(size)).collect::<Result<_>>()?;
            let geometry = self.shared_mapping(array, layout)?.spaced(&extents, Spacing::SHARED)?;
            let offset = bytes.next_multiple_of(16);
            placements.push(SharedPlacement { offset, extents, geometry });
            bytes = offset + geometry.bytes;
        }
        let most = bindings.device.shared_memory;
        ensure!(bytes <= most, "it needs {bytes} bytes of dynamic shared memory, and the device has {most}");
        Ok(bytes)
    }

    fn shared_mapping(&self, array: usize, layout: &Layout) -> Result<Arc<Mapping>> {
        let mut known = self.shared_mappings.lock();
        if let Some((.., mapping)) = known.iter().find(|(index, other, _)| *index == array && other == layout)
        {
            return Ok(mapping.clone());
        }
        let (schema, extents) = &self.dynamic_shared[array];
        let mapping = Arc::new(Mapping::new(schema, extents.len(), layout)?);
        known.push((array, layout.clone(), mapping.clone()));
        Ok(mapping)
    }
}

/// The value of a variable that depends on an argument, if the argument is of that kind.
fn argument(call: &Call, variable: Variable) -> Option<i128> {
    let (Variable::Argument(at) | Variable::Size(at) | Variable::Extent(at, _)) = variable else {
        return None;
    };
    match (call.operands.get(at)?, variable) {
        (Operand::Value(schema, bytes), Variable::Argument(_)) => schema.ty.scalar()?.integer(bytes),
        (
            Operand::Array(_, Window { range: Some([start, end]), .. }),
            Variable::Size(_) | Variable::Extent(_, 0),
        ) => Some((end - start) as i128),
        (Operand::Null(..), Variable::Size(_) | Variable::Extent(..)) => Some(0),
        (
            Operand::Array(array, _) | Operand::Texture(array, _) | Operand::Surface(array),
            Variable::Size(_),
        ) => Some(call.arrays[*array].elements() as i128),
        (
            Operand::Array(array, _) | Operand::Texture(array, _) | Operand::Surface(array),
            Variable::Extent(_, d),
        ) => Some(*call.arrays[*array].extents.get(d)? as i128),
        _ => None,
    }
}
