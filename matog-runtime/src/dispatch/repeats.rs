//! Watches a kernel's launches for sizes and scalars that repeat.

use std::sync::Arc;

use crate::file::Digest;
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
    is_verified: bool,
}

impl Watched {
    /// Values that are not among the `verified` ones have only their integers folded.
    fn new(call: &Call, repeating: Scalars, folding: Folding, verified: &[Digest]) -> Self {
        let mut constants = Constants::new(call, repeating, folding);
        let is_verified = verified.contains(&constants.id());
        if !is_verified {
            constants = Constants::new(call, repeating, Folding::Integers);
        }
        let constants = Arc::new(constants);
        Self { folding, repeating, constants, launches: 0, is_granted: false, is_verified }
    }
}

/// What a launch has in common with earlier ones.
#[derive(Debug, PartialEq)]
pub(super) enum Repeat {
    /// These, which are worth code of their own. A profile may have compared the output with them.
    Constants { constants: Arc<Constants>, is_verified: bool },
    /// The next few launches will tell.
    Unknown,
    /// Nothing that will get code.
    Nothing,
}

pub(super) struct Repeats {
    /// The scalars that a profile saw repeat, or all if there is none.
    expected: Scalars,
    /// The constants with which a profile has compared the output.
    verified: Vec<Digest>,
    watched: Vec<Watched>,
    granted: usize,
    /// The launches whose sizes were not watched, once there was no room.
    misses: usize,
}

impl Repeats {
    pub fn new(expected: Scalars, verified: Vec<Digest>) -> Self {
        Self { expected, verified, watched: Vec::new(), granted: 0, misses: 0 }
    }

    /// Notes a launch. Values that a profile has verified are taken at once.
    #[inline]
    pub fn observe(&mut self, call: &Call, folding: Folding) -> Repeat {
        let has_sizes =
            |watched: &Watched| watched.folding == folding && watched.constants.has_sizes_of(call);
        let Some(index) = self.watched.iter().position(has_sizes).or_else(|| self.watch(call, folding))
        else {
            return Repeat::Nothing;
        };
        let watched = &mut self.watched[index];
        let changed = watched.constants.changed_in(call);
        if changed != 0 {
            *watched = Watched::new(call, watched.repeating & !changed, folding, &self.verified);
        }
        watched.launches = watched.launches.saturating_add(1);
        if !watched.is_granted && !watched.is_verified {
            if self.granted == MOST_SETS {
                return Repeat::Nothing;
            }
            if watched.launches < LAUNCHES {
                return if self.misses == 0 { Repeat::Unknown } else { Repeat::Nothing };
            }
            watched.is_granted = true;
            self.granted += 1;
        }
        Repeat::Constants { constants: watched.constants.clone(), is_verified: watched.is_verified }
    }

    /// Starts to watch a call's sizes, and returns their index. That allocates, so once there is no room, sizes take
    /// the place of others ever more seldom.
    #[cold]
    fn watch(&mut self, call: &Call, folding: Folding) -> Option<usize> {
        if self.watched.len() < WATCHED {
            self.watched.push(Watched::new(call, self.expected, folding, &self.verified));
            return Some(self.watched.len() - 1);
        }
        self.misses += 1;
        if !self.misses.is_power_of_two() {
            return None;
        }
        let index = (0..WATCHED).min_by_key(|&index| self.watched[index].launches)?;
        self.watched[index] = Watched::new(call, self.expected, folding, &self.verified);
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
        folded_after_profile(calls, folding, Vec::new())
    }

    fn folded_after_profile(
        calls: impl IntoIterator<Item = Call>,
        folding: Folding,
        verified: Vec<Digest>,
    ) -> Vec<Option<[Option<u64>; 2]>> {
        let mut repeats = Repeats::new(Scalars::MAX, verified);
        let observe = |call: Call| match repeats.observe(&call, folding) {
            Repeat::Constants { constants, .. } => {
                assert!(constants.has_sizes_of(&call) && constants.changed_in(&call) == 0);
                Some([constants.scalar(0), constants.scalar(1)])
            }
            _ => None,
        };
        calls.into_iter().map(observe).collect()
    }

    #[test]
    fn integers_are_folded_from_their_third_launch() {
        let calls = (0..3).map(|_| call(64, 7, 1.0));
        assert_eq!(folded(calls, Folding::All), [None, None, Some([Some(7), None])]);
    }

    #[test]
    fn only_the_very_values_of_a_profile_are_folded_at_once_and_with_their_floats() {
        let profiled = Call { repeating: Scalars::MAX, ..call(64, 7, 0.0) }.constants_ids();
        let found = |call: Call| folded_after_profile(vec![call; 3], Folding::All, profiled.to_vec());
        assert_eq!(found(call(64, 7, 0.0)), [Some([Some(7), Some(0)]); 3]);
        for other in [call(65, 7, 0.0), call(64, 7, 1.0), call(64, 7, -0.0)] {
            assert_eq!(found(other), [None, None, Some([Some(7), None])]);
        }
        let changing = [0.0, -0.0].map(|scale| call(64, 7, scale));
        assert_eq!(folded_after_profile(changing, Folding::All, profiled.to_vec())[1], Some([Some(7), None]));
    }

    #[test]
    fn a_scalar_that_has_changed_is_not_folded_again() {
        let found = folded([1, 1, 1, 2, 1, 1, 1, 1].map(|step| call(64, step, 0.0)), Folding::All);
        assert_eq!(found[2..5], [Some([Some(1), None]), None, None]);
        assert_eq!(found[5..], [Some([None, None]); 3]);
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
