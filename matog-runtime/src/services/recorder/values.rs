//! The values that a launch's arguments have, and which of them deserve a sample.

use std::collections::BTreeMap;

use crate::variant::{Call, Operand};

/// An argument with at most this many distinct values may choose between branches, so each value counts.
const FEW: usize = 16;

/// An integer is small if its magnitude is below this.
const SMALL: i128 = 32;

/// All that tells two launches of a site apart without reading their arrays: the number of each array, the
/// ends of each slice, and each scalar of each argument that is passed by value. A float is given as its bits.
pub(super) fn of_launch(call: &Call, arrays: &[u32]) -> Vec<i128> {
    let mut values = Vec::from_iter(arrays.iter().map(|&array| i128::from(array)));
    call.for_each_part(|operand| match operand {
        Operand::Null(..) | Operand::Struct(_) | Operand::Texture(..) | Operand::Surface(_) => {}
        Operand::Array(_, window) => values.extend(window.range.iter().flatten().map(|&end| end as i128)),
        Operand::Value(schema, bytes) => {
            let (_, _, offsets) = schema.ty.c_layout();
            for (leaf, offset) in schema.leaves.iter().zip(offsets) {
                let bytes = &bytes[offset..offset + leaf.scalar.size()];
                let bits = || bytes.iter().fold(0, |bits, &byte| bits << 8 | i128::from(byte));
                values.push(leaf.scalar.integer(bytes).unwrap_or_else(bits));
            }
        }
    });
    values
}

/// The values that one argument has had.
#[derive(Clone, Default)]
pub(super) struct History {
    /// Whether each has come back after another one. Only small values are listed once there are many.
    seen: BTreeMap<i128, bool>,
    has_many: bool,
    latest: Option<i128>,
}

impl History {
    /// Notes the next launch's value. Returns whether that has just come to deserve a sample.
    pub fn push(&mut self, value: i128) -> bool {
        if self.latest.replace(value) == Some(value) {
            return false;
        }
        let deserved = self.deserves_sample(value);
        self.seen.entry(value).and_modify(|has_returned| *has_returned = true).or_insert(false);
        self.has_many |= self.seen.len() > FEW;
        if self.has_many {
            self.seen.retain(|value, _| value.abs() < SMALL);
        }
        !deserved && self.deserves_sample(value)
    }

    /// Of many values, only -1, 0, 1 and the small ones that come back deserve a sample. So a counter, which
    /// never repeats, takes no more than those three.
    pub fn deserves_sample(&self, value: i128) -> bool {
        self.seen.get(&value).is_some_and(|&has_returned| !self.has_many || has_returned || value.abs() <= 1)
    }

    /// The values that deserve a sample.
    pub fn deserving(&self) -> impl Iterator<Item = i128> {
        self.seen.keys().copied().filter(|&value| self.deserves_sample(value))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::schema::{Scalar, Struct, Type};
    use crate::variant::{Access, Window};

    #[test]
    fn arrays_slices_and_each_field_have_a_value_and_padding_has_none() {
        let fields = [("flag", Scalar::Bool), ("axis", Scalar::I16), ("scale", Scalar::F32)];
        let fields = fields.map(|(name, scalar)| (name.to_owned(), Type::Scalar(scalar))).into();
        let ty = Type::Struct(Arc::new(Struct { name: "Step".to_owned(), arguments: Vec::new(), fields }));
        let bytes = [&[1, 99][..], &(-2_i16).to_ne_bytes(), &0_f32.to_ne_bytes()].concat();
        let operands = [
            Operand::Array(0, Window { range: Some([3, 8]), access: Access::Read }),
            Operand::Value(Arc::new(ty.try_into().unwrap()), bytes.into()),
        ];
        let call = Call { operands: operands.into_iter().collect(), ..Call::default() };
        assert_eq!(of_launch(&call, &[5]), [5, 3, 8, 1, -2, 0]);
    }
}
