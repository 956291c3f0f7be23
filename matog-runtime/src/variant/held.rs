//! The arrays that a kernel can take only in one layout: those behind plain pointers, textures and surfaces.

use std::sync::Arc;

use super::call::Call;
use super::operand::Operand;
use super::program::Program;
use super::texture::Texel;
use crate::Result;
use crate::layout::{Layout, Mapping, Placement, has_choice};
use crate::source::records::{Spelling, is_same_name};

/// An array that has a choice of layouts, but not in this kernel.
pub(crate) struct Held {
    /// Its index among the call's distinct arrays.
    pub array: usize,
    structs: Arc<Mapping>,
    /// For a two-dimensional texture, its element and the layout with padded rows.
    padded: Option<(Texel, Arc<Mapping>)>,
}

impl Held {
    /// Rows that are aligned already stay in C's layout, so that a kernel with a plain pointer can write them with no
    /// conversion in between.
    pub fn mapping(&self, call: &Call) -> &Arc<Mapping> {
        match &self.padded {
            Some((texel, padded)) if texel.needs_padding(call.arrays[self.array].extents[1]) => padded,
            _ => &self.structs,
        }
    }
}

impl Program {
    /// Whether the kernel gets a plain pointer to this distinct array.
    pub(crate) fn points_to(&self, call: &Call, array: usize) -> bool {
        let mut arguments = call.operands.iter().enumerate();
        arguments
            .any(|(position, operand)| operand.addresses(array) && self.takes_pointers(position, operand))
    }

    /// Where the first pointer to one of the file's structs that addresses a distinct array expects its leaves.
    fn own_placement(&self, call: &Call, array: usize) -> Option<Placement> {
        let mut pointers =
            call.operands.iter().enumerate().filter(|(at, operand)| self.takes_pointers(*at, operand));
        pointers.find_map(|(at, operand)| {
            self.placement_in(&self.analysis.parameter(at)?.ty, operand, call, array)
        })
    }

    fn placement_in(
        &self,
        cpp: &Spelling,
        operand: &Operand,
        call: &Call,
        array: usize,
    ) -> Option<Placement> {
        let records = &self.analysis.records;
        match operand {
            Operand::Array(own, _) if *own == array => records.placement(cpp, &call.arrays[array].schema.ty),
            Operand::Struct(given) => {
                let (_, fields) = records.fields(cpp)?;
                given.iter().find_map(|(name, operand)| {
                    let field = fields.iter().find(|field| is_same_name(name, &field.name))?;
                    self.placement_in(&field.ty, operand, call, array)
                })
            }
            _ => None,
        }
    }

    pub(crate) fn held_arrays(&self, call: &Call) -> Result<Vec<Held>> {
        let mut held = Vec::new();
        for (index, array) in call.arrays.iter().enumerate() {
            let rank = array.extents.len();
            let is_texture = call.has_part(|part| matches!(part, Operand::Texture(own, _) if *own == index));
            let has_handle = call.has_part(|part| part.is_handle() && part.has_array(index));
            if !has_choice(&array.schema, rank) || !has_handle && !self.points_to(call, index) {
                continue;
            }
            let mut padded = None;
            if is_texture && rank == 2 {
                let texel = Texel::of(&array.schema)?;
                padded = Some((texel, Arc::new(texel.padded_rows(&array.schema)?)));
            }
            let own = self.own_placement(call, index).filter(|_| !has_handle);
            let structs =
                match own.and_then(|own| Mapping::new(&array.schema, rank, &Layout::placed(own)).ok()) {
                    Some(placed) => placed,
                    None => Mapping::structs(&array.schema, rank)?,
                };
            held.push(Held { array: index, structs: Arc::new(structs), padded });
        }
        Ok(held)
    }
}
