//! Which launches of a site are sampled, and which samples are kept.
//!
//! A *window* is eight launches in a row, so it holds every phase of a cycle of up to eight launches, even
//! one that shows only in the arrays' contents. Windows end at launches 8, 32, 128 and so on, and each
//! replaces the one before. Beside the latest window, a site keeps its first launch, one launch for each
//! value that [deserves it](History::deserves_sample), and one for each combination of those while there is
//! room.

use super::values::History;

const WINDOW: u64 = 8;

/// Each window ends this many times as late as the one before.
const SPACING: u64 = 4;

/// The most samples of one site.
const MAX_SAMPLES: usize = 48;

/// A new combination of known values is sampled only while a site has fewer samples than this.
const ROOM_FOR_COMBINATIONS: usize = 24;

fn window_ends() -> impl Iterator<Item = u64> {
    std::iter::successors(Some(WINDOW), |end| end.checked_mul(SPACING))
}

fn is_in_a_window(launch: u64) -> bool {
    window_ends().find(|&end| end >= launch).is_some_and(|end| end - launch < WINDOW)
}

/// Why a sample is kept, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    None,
    /// No other sample has its combination of values.
    Combination,
    /// It is the first launch, or in the latest whole window or the one that follows.
    Position,
    /// No other sample has one of its values.
    Value,
}

struct Kept<T> {
    /// Counted from 1.
    launch: u64,
    values: Vec<i128>,
    sample: T,
}

/// The samples of one site.
pub(super) struct Selection<T> {
    launches: u64,
    /// One for each of a launch's values.
    histories: Vec<History>,
    /// The earliest first.
    kept: Vec<Kept<T>>,
    /// A sample could not be taken, so there is no room for combinations.
    is_full: bool,
}

impl<T> Selection<T> {
    pub fn new() -> Self {
        Self { launches: 0, histories: Vec::new(), kept: Vec::new(), is_full: false }
    }

    pub fn len(&self) -> usize {
        self.kept.len()
    }

    pub fn is_at_limit(&self) -> bool {
        self.kept.len() == MAX_SAMPLES
    }

    /// Counts a launch with these values, and says whether to sample it.
    pub fn wants(&mut self, values: &[i128]) -> bool {
        self.launches += 1;
        self.histories.resize_with(values.len(), History::default);
        let mut has_new_value = false;
        for (history, &value) in self.histories.iter_mut().zip(values) {
            has_new_value |= history.push(value);
        }
        let has_room = !self.is_full && self.kept.len() < ROOM_FOR_COMBINATIONS;
        has_new_value
            || is_in_a_window(self.launches)
            || has_room && !self.kept.iter().any(|kept| self.are_alike(&kept.values, values))
    }

    /// Keeps the latest launch's sample.
    pub fn add(&mut self, values: Vec<i128>, sample: T) {
        self.kept.push(Kept { launch: self.launches, values, sample });
    }

    /// Notes that the latest launch could not be sampled.
    pub fn miss(&mut self) {
        self.is_full = true;
    }

    /// Takes out the samples that serve no purpose any more, and any beyond the limits.
    pub fn prune(&mut self) -> Vec<T> {
        let mut needless = Vec::new();
        while let Some((purpose, index)) = self.weakest() {
            let most = match purpose {
                Purpose::None => 0,
                Purpose::Combination => ROOM_FOR_COMBINATIONS + WINDOW as usize,
                Purpose::Position | Purpose::Value => MAX_SAMPLES,
            };
            if self.kept.len() <= most {
                break;
            }
            needless.push(self.kept.remove(index).sample);
        }
        needless
    }

    /// Takes out the sample that matters least, to make room for another.
    pub fn shed(&mut self) -> Option<T> {
        self.is_full = true;
        let (_, index) = self.weakest()?;
        Some(self.kept.remove(index).sample)
    }

    /// Whether it has a sample that a later launch may replace.
    pub fn has_replaceable(&self) -> bool {
        self.kept.len() > 1 && self.weakest().is_some_and(|(purpose, _)| purpose < Purpose::Value)
    }

    /// Whether it holds a whole window, and every value that deserves a sample.
    pub fn is_complete(&self) -> bool {
        let start = self.window_start();
        let window = start..(start + WINDOW).min(self.launches + 1);
        let has_values = |(position, history): (usize, &History)| {
            history.deserving().all(|value| self.kept.iter().any(|kept| kept.values[position] == value))
        };
        window.into_iter().all(|launch| self.kept.iter().any(|kept| kept.launch == launch))
            && self.histories.iter().enumerate().all(has_values)
    }

    /// The earliest first, but the windows' come last, since a launch with a rare value is not one to time.
    pub fn samples(&self) -> impl Iterator<Item = &T> {
        let others = self.kept.iter().filter(|kept| !self.is_in_latest_windows(kept.launch));
        let typical = self.kept.iter().filter(|kept| self.is_in_latest_windows(kept.launch));
        others.chain(typical).map(|kept| &kept.sample)
    }

    fn is_in_latest_windows(&self, launch: u64) -> bool {
        launch >= self.window_start() && is_in_a_window(launch)
    }

    /// The first launch of the latest whole window, or else of the first one.
    fn window_start(&self) -> u64 {
        window_ends().take_while(|&end| end <= self.launches).last().unwrap_or(WINDOW) - WINDOW + 1
    }

    /// Whether two launches agree in all values that deserve a sample.
    fn are_alike(&self, one: &[i128], other: &[i128]) -> bool {
        let agree = |(history, (&a, &b)): (&History, (&i128, &i128))| {
            a == b || !history.deserves_sample(a) && !history.deserves_sample(b)
        };
        self.histories.iter().zip(one.iter().zip(other)).all(agree)
    }

    fn purpose(&self, own: &Kept<T>) -> Purpose {
        let others = || self.kept.iter().filter(|other| other.launch != own.launch);
        let is_sole = |(position, &value): (usize, &i128)| {
            self.histories[position].deserves_sample(value)
                && others().all(|other| other.values[position] != value)
        };
        if own.values.iter().enumerate().any(is_sole) {
            Purpose::Value
        } else if own.launch == 1 || self.is_in_latest_windows(own.launch) {
            Purpose::Position
        } else if others().all(|other| !self.are_alike(&own.values, &other.values)) {
            Purpose::Combination
        } else {
            Purpose::None
        }
    }

    /// The earliest of the samples with the weakest purpose, and its index.
    fn weakest(&self) -> Option<(Purpose, usize)> {
        self.kept.iter().enumerate().map(|(index, kept)| (self.purpose(kept), index)).min()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    struct Outcome {
        /// The launches that are kept, counted from 0.
        kept: Vec<i128>,
        /// How many were ever sampled.
        taken: usize,
        is_complete: bool,
    }

    /// A run whose launches have these values.
    fn run(launches: i128, values: impl Fn(i128) -> Vec<i128>) -> Outcome {
        let mut selection = Selection::new();
        let mut taken = 0;
        for launch in 0..launches {
            let values = values(launch);
            if selection.wants(&values) {
                selection.add(values, launch);
                selection.prune();
                taken += 1;
            }
            assert!(selection.len() <= MAX_SAMPLES);
        }
        selection.prune();
        Outcome { kept: selection.samples().copied().collect(), taken, is_complete: selection.is_complete() }
    }

    fn distinct<T: Ord>(kept: &[i128], of: impl Fn(i128) -> T) -> usize {
        BTreeSet::from_iter(kept.iter().map(|&launch| of(launch))).len()
    }

    #[test]
    fn no_short_cycle_hides_in_a_run_of_any_length() {
        for launches in 1..600 {
            let Outcome { kept, is_complete, .. } = run(launches, |_| vec![7]);
            assert!(is_complete && kept[0] == 0 && kept.len() <= 16, "{kept:?}");
            // The cycle may begin only once the run is under way.
            let late = Vec::from_iter(kept.into_iter().filter(|&launch| launch >= launches / 4 - 8));
            for period in 2..=8 {
                assert_eq!(
                    distinct(&late, |launch| launch % period) as i128,
                    period.min(launches),
                    "{late:?}"
                );
            }
        }
    }

    #[test]
    fn a_value_that_appears_once_and_late_is_sampled_but_not_timed() {
        let kept = run(1000, |launch| vec![launch, if launch == 998 { 1 << 40 } else { 5 }]).kept;
        assert_eq!(kept, [0, 1, 998, 504, 505, 506, 507, 508, 509, 510, 511]);
    }

    #[test]
    fn every_small_value_of_a_long_cycle_is_sampled() {
        for (period, stay) in [(9, 1), (16, 50), (17, 1), (31, 3), (100, 1)] {
            let value = |launch: i128| launch / stay % period;
            let Outcome { kept, taken, is_complete } = run(3000, |launch| vec![launch, value(launch)]);
            let small = Vec::from_iter(kept.into_iter().filter(|&launch| value(launch) < 32));
            assert_eq!(distinct(&small, value) as i128, period.min(32));
            assert!(is_complete && taken < 100, "{taken}");
        }
    }

    #[test]
    fn combinations_of_values_are_sampled() {
        let pair = |launch: i128| vec![launch / 20 % 3, launch / 60 % 4];
        assert_eq!(distinct(&run(1000, pair).kept, pair), 12);
    }

    #[test]
    fn a_counter_costs_few_samples() {
        for stay in [1, 3, 100] {
            let Outcome { kept, taken, .. } = run(20_000, |launch| vec![launch / stay, 1000 + launch]);
            assert!(kept.len() <= 10 && taken <= 80, "{kept:?} of {taken}");
        }
        let countdown = run(1000, |launch| vec![999 - launch]).kept;
        assert!(countdown.len() == 11 && countdown.contains(&998) && countdown.contains(&999));
    }

    #[test]
    fn more_values_than_fit_are_bounded_and_noticed() {
        // One argument at a time leaves 0, so that no sample serves two values.
        let values =
            |launch: i128| Vec::from_iter((0..9).map(|i| if launch / 9 % 9 == i { launch % 9 } else { 0 }));
        let Outcome { kept, taken, is_complete } = run(5000, values);
        assert!(kept.len() == MAX_SAMPLES && taken < 150 && !is_complete, "{taken}");
    }
}
