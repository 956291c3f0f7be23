//! Shuffles, votes, matches and reductions across a warp.

use super::registers::{Mask, Registers, lanes, select};
use crate::arithmetic::LANES;
use crate::program::{Collective, CollectiveKind, Shuffle, Vote};
use crate::scalar::Integer;

/// Runs the instruction for the lanes in `mask`, which has every living member of each one's group.
pub fn exchange(collective: &Collective, mask: Mask, registers: &mut Registers) {
    let [a, b, c] = collective.sources.map(|source| &registers[source]);
    let mut values = [0; LANES];
    let mut flags = [0; LANES];
    for lane in lanes(mask) {
        let group = registers[collective.members][lane] as Mask & mask;
        let matching = |ty: &Integer| select(group, |other| ty.key(a[other]) == ty.key(a[lane]));
        values[lane] = match &collective.kind {
            CollectiveKind::Synchronize => 0,
            CollectiveKind::Shuffle(shuffle) => {
                let source = shuffle_source(*shuffle, lane, b[lane], c[lane]);
                flags[lane] = source.is_some().into();
                a[source.unwrap_or(lane)]
            }
            CollectiveKind::Vote(vote, predicate) => {
                let ayes = registers.holds(*predicate) & group;
                match vote {
                    Vote::All => (ayes == group).into(),
                    Vote::Any => (ayes != 0).into(),
                    Vote::Uniform => (ayes == 0 || ayes == group).into(),
                    Vote::Ballot => ayes.into(),
                    Vote::Count => ayes.count_ones().into(),
                }
            }
            CollectiveKind::MatchAny(ty) => matching(ty).into(),
            CollectiveKind::MatchAll(ty) => {
                flags[lane] = (matching(ty) == group).into();
                flags[lane] * u64::from(group)
            }
            CollectiveKind::Reduce(update) => {
                lanes(group).map(|other| a[other]).reduce(|total, value| update(total, value, 0)).unwrap_or(0)
            }
        };
    }
    registers.write(collective.target, &values, mask);
    registers.write(collective.flag, &flags, mask);
}

/// The lane that a shuffle reads, unless that is outside the reader's segment. `control` holds the last lane of
/// a segment in its first byte, and the mask of the bits that number the segments in its second.
fn shuffle_source(shuffle: Shuffle, lane: usize, operand: u64, control: u64) -> Option<usize> {
    let lane = lane as i32;
    let operand = operand as i32 & 31;
    let segment_mask = (control >> 8) as i32 & 31;
    let first = lane & segment_mask;
    let limit = first | (control as i32 & 31 & !segment_mask);
    let source = match shuffle {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => first | (operand & !segment_mask),
    };
    let is_inside = if matches!(shuffle, Shuffle::Up) { source >= limit } else { source <= limit };
    is_inside.then_some(source as usize)
}
