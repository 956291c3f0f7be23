//! The order in which variants are timed.

use crate::measurement::{LONG_SECONDS, Timing, median};

/// After this many rounds, a variant that is this much slower than the leader is dropped.
const TRIAL_ROUNDS: usize = 3;
const HOPELESS: f64 = 1.5;

/// No noise makes a long launch this much slower, so one round is enough to drop it.
const FAR_BEHIND: f64 = 3.0;

/// Times `count` variants in interleaved rounds, each of which starts and ends with the base. Returns each
/// variant's [`Timing::rounds`].
///
/// `time` takes a variant, or `None` for the base. `leader` is the best ratio known from earlier races;
/// without one, no variant is dropped.
pub(super) fn race<E>(
    count: usize,
    rounds: usize,
    leader: Option<f64>,
    mut time: impl FnMut(Option<usize>) -> Result<f64, E>,
) -> Result<Vec<Vec<[f64; 2]>>, E> {
    let mut timings = vec![Timing::default(); count];
    let mut running = Vec::from_iter(0..count);
    let mut before = time(None)?;
    for round in 1..=rounds {
        let times: Vec<f64> = running.iter().map(|&variant| time(Some(variant))).collect::<Result<_, E>>()?;
        let after = time(None)?;
        let base = median([std::mem::replace(&mut before, after), after]);
        running.iter().zip(times).for_each(|(&variant, own)| timings[variant].rounds.push([own, base]));
        if let Some(leader) = leader.filter(|_| round >= TRIAL_ROUNDS || base > LONG_SECONDS) {
            let leader = timings.iter().map(Timing::ratio).fold(leader, f64::min);
            let margin = if round >= TRIAL_ROUNDS { HOPELESS } else { FAR_BEHIND };
            running.retain(|&variant| timings[variant].ratio() <= margin * leader);
        }
        if running.is_empty() {
            break;
        }
        // No variant always follows the same other one.
        running.reverse();
    }
    Ok(timings.into_iter().map(|timing| timing.rounds).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_interleave_and_a_hopeless_one_is_dropped() {
        let mut order = String::new();
        let rounds = race(4, 5, Some(1.0), |variant| {
            order += variant.map_or("-", |variant| ["a", "b", "c", "d"][variant]);
            Ok::<_, ()>(variant.map_or(2.0, |variant| [1.0, 1.4, 1.6, 3.1][variant]))
        });
        assert_eq!(order, "-abcd-cba-abc-ba-ab-");
        assert_eq!(
            rounds.unwrap(),
            [vec![[1.0, 2.0]; 5], vec![[1.4, 2.0]; 5], vec![[1.6, 2.0]; 3], vec![[3.1, 2.0]]]
        );
    }

    #[test]
    fn a_failure_ends_the_race() {
        let mut calls = 0;
        let outcome = race(2, 5, None, |variant| {
            calls += 1;
            if variant == Some(1) { Err("fault") } else { Ok(1.0) }
        });
        assert_eq!((outcome, calls), (Err("fault"), 3));
    }
}
