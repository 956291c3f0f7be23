//! Gives special code its constants, in the place of the entry's parameters.

use super::entry::Generator;
use super::maps::Streams;
use super::text::emit;
use crate::Result;
use crate::layout::{Mapping, Spacing};

/// Numbers as the elements of a C++ list.
fn list(numbers: &[usize]) -> String {
    Vec::from_iter(numbers.iter().map(usize::to_string)).join(", ")
}

impl Generator<'_> {
    /// Replaces the frame of a distinct array, and its pointers after the first, by what they are known to be.
    pub(super) fn fold_array(
        &self,
        id: usize,
        mapping: &Mapping,
        streams: &Streams,
        frame_and_pointers: &mut [String],
    ) -> Result<()> {
        let (Some(_), [frame, first, others @ ..]) = (&self.build.folded, frame_and_pointers) else {
            return Ok(());
        };
        let array = &self.call.arrays[id];
        let geometry = mapping.geometry(&array.allocated())?;
        *frame = format!(
            "MATOG_FOLDED({frame}, matog_frame{id}{{{}, {}, {{{}}}, {{{}}}, {}}})",
            geometry.capacity,
            Spacing::GLOBAL.gap,
            list(&array.extents),
            list(&geometry.strides[..mapping.rank()]),
            array.spare
        );
        // Only a pointer for each group tells the compiler that a store to one leaves the others alone.
        if !array.writable {
            let start = |group: usize| mapping.group_start(&geometry, group);
            for (pointer, &group) in others.iter_mut().zip(&streams.roots[1..]) {
                *pointer = format!("{first} + {}", start(group) - start(streams.roots[0]));
            }
        }
        Ok(())
    }

    /// Takes a scalar as the next parameter, and declares `variable` as that or as its constant.
    pub(super) fn take_scalar(&mut self, ty: &str, variable: &str) {
        let constant =
            self.build.folded.as_ref().and_then(|folded| folded.constants.scalar(self.scalars.len()));
        self.scalars.push(variable.to_owned());
        let Some(bits) = constant else {
            return self.parameters.push(format!("const {ty} {variable}"));
        };
        self.parameters.push(format!("const {ty} {variable}_given"));
        let constant = format!("matog::from_bits<{ty}>({bits:#x}ull)");
        emit!(self.locals, "    const {ty} {variable} = MATOG_FOLDED({variable}_given, {constant});");
    }

    /// The statements that tell a GPU's compiler the sizes of the block and the grid.
    pub(super) fn known_sizes(&self) -> String {
        let mut out = String::new();
        let Some(folded) = &self.build.folded else { return out };
        if self.build.is_gpu {
            let (block, grid) = self.build.real_sizes(folded);
            for (sizes, size, index) in
                [(Some(block), "blockDim", "threadIdx"), (grid, "gridDim", "blockIdx")]
            {
                if let Some([x, y, z]) = sizes {
                    emit!(
                        out,
                        "    MATOG_FOLDED(void(), matog::assume_sizes<{x}, {y}, {z}>({size}, {index}));"
                    );
                }
            }
        }
        out
    }
}
