//! The order in which variants are timed.

use crate::measurement::{LONG_SECONDS, Timing, median};

/// After this many rounds, a variant that is this much slower than the best one is dropped.
const TRIAL_ROUNDS: usize = 3;
const HOPELESS: f64 = 1.5;

/// No noise makes a long launch this much slower, so one round is enough to drop it.
const FAR_BEHIND: f64 = 3.0;

/// Times `count` variants in interleaved rounds, each of which starts and ends with the base. Returns each
/// variant's [`Timing::rounds`].
///
/// `time` takes a variant, or `None` for the base. `best_ratio` is the best that is known from earlier timings.
/// Without one, no variant is dropped.
pub(super) fn time_interleaved<E>(
    count: usize,
    rounds: usize,
    best_ratio: Option<f64>,
    mut time: impl FnMut(Option<usize>) -> Result<f64, E>,
) -> Result<Vec<Vec<[f64; 2]>>, E> {
    let mut timings = vec![Timing::default(); count];
    let mut running = Vec::from_iter(0..count);
    let mut before = time(None)?;
    for round in 1..=rounds {
        let times: Vec<f64> = running.iter().map(|&variant| time(Some(variant))).collect::<Result<_, E>>()?;
        let after = time(None)?;
        let base = median([before, after]);
        before = after;
        for (&variant, own) in running.iter().zip(times) {
            timings[variant].rounds.push([own, base]);
        }
        if let Some(earlier_best) = best_ratio
            && (round >= TRIAL_ROUNDS || base > LONG_SECONDS)
        {
            let best = timings.iter().map(Timing::ratio).fold(earlier_best, f64::min);
            let margin = if round >= TRIAL_ROUNDS { HOPELESS } else { FAR_BEHIND };
            running.retain(|&variant| timings[variant].ratio() <= margin * best);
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
        let rounds = time_interleaved(4, 5, Some(1.0), |variant| {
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
    fn a_failure_ends_the_timing() {
        let mut calls = 0;
        let outcome = time_interleaved(2, 5, None, |variant| {
            calls += 1;
            if variant == Some(1) { Err("fault") } else { Ok(1.0) }
        });
        assert_eq!((outcome, calls), (Err("fault"), 3));
    }
}
