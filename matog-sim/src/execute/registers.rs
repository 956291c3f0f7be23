//! A warp's registers, and sets of its lanes.

use std::ops::{Index, IndexMut};

use crate::arithmetic::{LANES, Lanes};
use crate::memory::JUNK;
use crate::program::{Assignment, Predicate, Program, Register};

/// A set of lanes, with one bit for each.
pub type Mask = u32;

/// The lanes in a mask, in rising order.
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The lanes of a mask that pass a test.
pub fn select(mask: Mask, test: impl Fn(usize) -> bool) -> Mask {
    lanes(mask).fold(0, |selected, lane| selected | Mask::from(test(lane)) << lane)
}

pub struct Registers(Vec<Lanes>);

impl Registers {
    pub fn new(program: &Program) -> Self {
        let mut registers = vec![[u64::from_ne_bytes([JUNK; 8]); LANES]; program.registers];
        for &(register, value) in &program.literals {
            registers[register] = [value; LANES];
        }
        Self(registers)
    }

    /// The lanes in which a predicate is true.
    pub fn holds(&self, predicate: Predicate) -> Mask {
        let values = &self[predicate.register];
        let set = (0..LANES).fold(0, |set, lane| set | (values[lane] as Mask & 1) << lane);
        if predicate.is_negated { !set } else { set }
    }

    #[inline]
    pub fn write(&mut self, target: Register, values: &Lanes, mask: Mask) {
        let target = &mut self[target];
        if mask == Mask::MAX {
            *target = *values;
        } else {
            lanes(mask).for_each(|lane| target[lane] = values[lane]);
        }
    }

    #[inline]
    pub fn assign(&mut self, assignments: &[Assignment], mask: Mask) {
        let Some((first, rest)) = assignments.split_first() else { return };
        let [a, b, c, d] = first.sources;
        let values = (first.function)([&self[a], &self[b], &self[c], &self[d]]);
        if !rest.is_empty() {
            self.assign(rest, mask);
        }
        self.write(first.target, &values, mask);
    }
}

impl Index<Register> for Registers {
    type Output = Lanes;

    fn index(&self, register: Register) -> &Lanes {
        &self.0[register]
    }
}

impl IndexMut<Register> for Registers {
    fn index_mut(&mut self, register: Register) -> &mut Lanes {
        &mut self.0[register]
    }
}
