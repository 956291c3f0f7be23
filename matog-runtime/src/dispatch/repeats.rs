//! Watches a kernel's launches for sizes and scalars that repeat.

use std::sync::Arc;

use crate::variant::{Call, Constants, Folding, Scalars};

/// The sets of sizes that are watched at one time, such as the levels of a multigrid.
const WATCHED: usize = 8;

/// The most sets of constants that a kernel gets code for.
const MOST_SETS: usize = 8;

/// Values are worth a compile from this launch on.
const LAUNCHES: u32 = 3;

/// What the launches of one set of sizes have in common.
struct Watched {
    folding: Folding,
    repeating: Scalars,
    constants: Arc<Constants>,
    /// Those that had these constants.
    launches: u32,
    /// It counts among the [`MOST_SETS`].
    is_granted: bool,
}

impl Watched {
    fn new(call: &Call, repeating: Scalars, folding: Folding) -> Self {
        let constants = Arc::new(Constants::new(call, repeating, folding));
        Self { folding, repeating, constants, launches: 0, is_granted: false }
    }
}

/// What a launch has in common with earlier ones.
#[derive(Debug, PartialEq)]
pub(super) enum Repeat {
    /// These, which are worth code of their own.
    Constants(Arc<Constants>),
    /// The next few launches will tell.
    Unknown,
    /// Nothing that will get code.
    Nothing,
}

pub(super) struct Repeats {
    /// The scalars that a profile saw repeat, if there is one.
    expected: Option<Scalars>,
    watched: Vec<Watched>,
    granted: usize,
    /// The launches whose sizes were not watched, once there was no room.
    misses: usize,
}

impl Repeats {
    pub fn new(expected: Option<Scalars>) -> Self {
        Self { expected, watched: Vec::new(), granted: 0, misses: 0 }
    }

    /// Notes a launch. Where a profile has seen values repeat, the first launch's are taken at once.
    #[inline]
    pub fn observe(&mut self, call: &Call, folding: Folding) -> Repeat {
        let is_first = self.watched.is_empty();
        let has_sizes =
            |watched: &Watched| watched.folding == folding && watched.constants.has_sizes_of(call);
        let Some(index) = self.watched.iter().position(has_sizes).or_else(|| self.watch(call, folding))
        else {
            return Repeat::Nothing;
        };
        let watched = &mut self.watched[index];
        let changed = watched.constants.changed_in(call);
        if changed != 0 {
            *watched = Watched::new(call, watched.repeating & !changed, folding);
        }
        watched.launches = watched.launches.saturating_add(1);
        if !watched.is_granted {
            if self.granted == MOST_SETS {
                return Repeat::Nothing;
            }
            if watched.launches < LAUNCHES && !(is_first && self.expected.is_some()) {
                return if self.misses == 0 { Repeat::Unknown } else { Repeat::Nothing };
            }
            watched.is_granted = true;
            self.granted += 1;
        }
        Repeat::Constants(watched.constants.clone())
    }

    /// Starts to watch a call's sizes, and returns their index. That allocates, so once there is no room, sizes take
    /// the place of others ever more seldom.
    #[cold]
    fn watch(&mut self, call: &Call, folding: Folding) -> Option<usize> {
        let repeating = self.expected.unwrap_or(Scalars::MAX);
        if self.watched.len() < WATCHED {
            self.watched.push(Watched::new(call, repeating, folding));
            return Some(self.watched.len() - 1);
        }
        self.misses += 1;
        if !self.misses.is_power_of_two() {
            return None;
        }
        let index = (0..WATCHED).min_by_key(|&index| self.watched[index].launches)?;
        self.watched[index] = Watched::new(call, repeating, folding);
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host_type::HostType;
    use crate::variant::Operand;

    fn call(threads: usize, step: i32, scale: f32) -> Call {
        let operands = [
            Operand::Value(HostType::of::<i32>().unwrap().schema.clone(), step.to_ne_bytes()[..].into()),
            Operand::Value(HostType::of::<f32>().unwrap().schema.clone(), scale.to_ne_bytes()[..].into()),
        ];
        Call { size: [threads][..].into(), operands: operands.into_iter().collect(), ..Call::default() }
    }

    /// The scalars that each launch has as constants, if it has any.
    fn folded(calls: impl IntoIterator<Item = Call>, folding: Folding) -> Vec<Option<[Option<u64>; 2]>> {
        let mut repeats = Repeats::new(None);
        let observe = |call: Call| match repeats.observe(&call, folding) {
            Repeat::Constants(constants) => {
                assert!(constants.has_sizes_of(&call) && constants.changed_in(&call) == 0);
                Some([constants.scalar(0), constants.scalar(1)])
            }
            _ => None,
        };
        calls.into_iter().map(observe).collect()
    }

    #[test]
    fn values_are_folded_from_their_third_launch_and_floats_only_on_request() {
        let calls = || (0..3).map(|_| call(64, 7, 1.0));
        assert_eq!(folded(calls(), Folding::Integers), [None, None, Some([Some(7), None])]);
        assert_eq!(folded(calls(), Folding::All)[2], Some([Some(7), Some(0x3f80_0000)]));
    }

    #[test]
    fn a_scalar_that_has_changed_is_not_folded_again() {
        let found = folded([1, 1, 1, 2, 1, 1, 1, 1].map(|step| call(64, step, 0.0)), Folding::All);
        assert_eq!(found[2..5], [Some([Some(1), Some(0)]), None, None]);
        assert_eq!(found[5..], [Some([None, Some(0)]); 3]);
    }

    #[test]
    fn zeros_of_either_sign_differ() {
        let found = folded([0.0, 0.0, 0.0, -0.0].map(|scale| call(64, 1, scale)), Folding::All);
        assert_eq!(found[3], None);
    }

    #[test]
    fn sizes_that_change_get_a_bounded_number_of_sets() {
        assert!(folded((0..10_000).map(|n| call(n, 1, 0.0)), Folding::All).iter().all(Option::is_none));
        let mut found = folded((0..10_000).map(|n| call(n / 5, n as i32 / 5, 0.0)), Folding::All);
        found.retain(Option::is_some);
        found.dedup();
        assert_eq!(found.len(), MOST_SETS);
    }

    #[test]
    fn sizes_that_settle_late_are_folded() {
        let calls = (0..300).map(|n| call(n.min(100), 1, 0.0));
        assert!(folded(calls, Folding::All)[299].is_some());
    }
}
