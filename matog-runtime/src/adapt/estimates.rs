//! Estimates what a site's launches cost in each [arm](super::arms), and notices when that changes.
//!
//! The same launch can cost different amounts at different times, as when its indices go from sorted to
//! random. Each such state is a *regime*, with its own cost for each arm, and a change of regime is *drift*.
//! Only the running arm can be timed, so its time is what tells the regimes apart.
//!
//! Costs and timings are in seconds for each unit of work.

use super::recent_timings::{KEPT_TIMINGS, RecentTimings};

const MAX_REGIMES: usize = 4;

/// A timing that is off by more than this factor is an outlier.
const OUTLIER_FACTOR: f64 = 1.5;

/// This many outliers in a row, if they agree with each other, are drift.
const OUTLIERS_FOR_DRIFT: usize = 3;

/// A gradual change counts as drift once it adds up to this factor.
const GRADUAL_DRIFT_FACTOR: f64 = 2.0;

/// Timings belong to an earlier regime if they are within this factor of its cost.
const SAME_REGIME_FACTOR: f64 = 1.35;

/// Whatever is on trial counts as slower by this factor, so that a near tie changes nothing.
const TRIAL_MARGIN: f64 = 1.03;

/// Launches are erratic while more than this share of the timings are far from the one before.
const ERRATIC_SHARE: f64 = 0.35;

/// That share is a moving average over about this many timings.
const ERRATIC_SPAN: f64 = 16.0;

/// A trial is due once the site has run for the trial's cost times a *wait factor*. The factor starts at the
/// minimum, or higher where there is a plan, and grows with each trial up to the maximum.
pub(super) const MIN_WAIT_FACTOR: f64 = 4.0;
pub(super) const PLANNED_WAIT_FACTOR: f64 = 16.0;
pub(super) const MAX_WAIT_FACTOR: f64 = 256.0;

/// The cost of one arm in one regime.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub cost: Option<f64>,
    /// How many measurements the site had completed when this one was. It is `None` while the cost is a
    /// guess, or is being measured again.
    pub measured_at: Option<u32>,
    /// The timings of a measurement that is not yet complete.
    timings: RecentTimings,
    /// Whether `cost` comes from an earlier measurement. If the new one contradicts it, the regime has
    /// changed.
    is_remeasuring: bool,
}

impl Estimate {
    pub fn guess(cost: Option<f64>) -> Self {
        Self { cost, ..Self::default() }
    }

    /// A cost that was measured before this run.
    pub fn planned(cost: Option<f64>) -> Self {
        let measured_at = if cost.is_some() { Some(0) } else { None };
        Self { cost, measured_at, ..Self::default() }
    }

    /// Starts a new measurement, unless one is under way.
    pub fn remeasure(&mut self) {
        if self.measured_at.is_some() {
            *self = Self { is_remeasuring: true, ..Self::guess(self.cost) };
        }
    }

    /// The cost, unless that is a guess.
    pub fn measured_cost(&self) -> Option<f64> {
        if self.measured_at.is_some() || self.is_remeasuring { self.cost } else { None }
    }

    /// Whether it has some timings, but too few to complete a measurement.
    pub fn is_partly_measured(&self) -> bool {
        !self.timings.is_empty()
    }

    fn scale(&mut self, factor: f64) {
        if let Some(cost) = &mut self.cost {
            *cost *= factor;
        }
    }
}

pub(super) struct Regime {
    /// One for each arm.
    pub estimates: Vec<Estimate>,
    /// Whether the profiler measured this regime, so that there is nothing to explore.
    pub profiled: bool,
    /// The wait factor of the next trial of layouts.
    pub wait_factor: f64,
    /// The time that the site has run in this regime.
    pub seconds: f64,
    /// How often the site has entered this regime.
    pub visits: u32,
}

impl Regime {
    fn new(estimates: Vec<Estimate>, profiled: bool, wait_factor: f64) -> Self {
        Self { estimates, profiled, wait_factor, seconds: 0.0, visits: 1 }
    }

    fn scale(&mut self, factor: f64) {
        for estimate in &mut self.estimates {
            estimate.scale(factor);
        }
    }

    /// A new regime that takes the costs of this one as its guesses.
    fn successor(&self, wait_factor: f64) -> Self {
        let guesses = self.estimates.iter().map(|estimate| Estimate::guess(estimate.cost)).collect();
        Self::new(guesses, false, wait_factor)
    }
}

/// What a timing has changed.
pub(super) enum Change {
    /// An arm's cost has changed, or whether the costs can be trusted.
    Costs,
    /// The regime has changed. Launches take `factor` times as long as they did.
    Drift { factor: f64, novel: bool },
}

#[derive(Clone, Copy)]
struct ArmTiming {
    arm: usize,
    timing: f64,
}

/// All that one site knows about its costs.
pub(super) struct Estimates {
    /// The current regime comes first, and then the others from the most recent on.
    pub regimes: Vec<Regime>,
    /// How many times longer than their arms' costs the launches take at present. A machine that slows down
    /// a little changes this and not the costs, so the arms keep their ranking.
    pub slowdown: f64,
    /// Recent timings divided by their arms' costs. `slowdown` is their median.
    recent_slowdowns: RecentTimings,
    /// The outliers since the last timing that was as expected.
    outliers: RecentTimings,
    latest: Option<ArmTiming>,
    /// How many of `recent_slowdowns` in a row come from the arm of `latest`.
    streak: usize,
    /// The share of recent timings that were far from the one before.
    jump_share: f64,
    /// The wait factor that the next new regime starts with. It grows, so that a kernel whose costs never
    /// stop changing spends little on trials.
    next_wait_factor: f64,
    completed_measurements: u32,
}

/// The greater of two positive numbers divided by the lesser.
fn factor_between(a: f64, b: f64) -> f64 {
    (a / b).max(b / a)
}

impl Estimates {
    /// `planned` holds a plan's cost for each arm. It is empty if there is no plan.
    pub fn new(planned: Vec<Estimate>, profiled: bool) -> Self {
        let wait_factor = if planned.is_empty() { MIN_WAIT_FACTOR } else { PLANNED_WAIT_FACTOR };
        Self::starting_in(Regime::new(planned, profiled, wait_factor), wait_factor)
    }

    /// The estimates that a site of a nearby size starts with.
    pub fn inherit(other: &Self) -> Self {
        let regime = other.regime();
        Self::starting_in(regime.successor(regime.wait_factor), other.next_wait_factor)
    }

    fn starting_in(regime: Regime, next_wait_factor: f64) -> Self {
        Self {
            regimes: vec![regime],
            slowdown: 1.0,
            recent_slowdowns: RecentTimings::default(),
            outliers: RecentTimings::default(),
            latest: None,
            streak: 0,
            jump_share: 0.0,
            next_wait_factor,
            completed_measurements: 0,
        }
    }

    /// The current regime.
    pub fn regime(&self) -> &Regime {
        &self.regimes[0]
    }

    pub fn regime_mut(&mut self) -> &mut Regime {
        &mut self.regimes[0]
    }

    /// An arm's estimate in the current regime.
    pub fn of(&self, arm: usize) -> &Estimate {
        &self.regime().estimates[arm]
    }

    /// Whether the timings jump about so much from one launch to the next that they cannot tell arms apart.
    pub fn is_erratic(&self) -> bool {
        self.jump_share > ERRATIC_SHARE
    }

    /// Whether the arm's next timings could complete a measurement or confirm a drift.
    pub fn needs_timings(&self, arm: usize) -> bool {
        !self.is_erratic() && (!self.outliers.is_empty() || self.of(arm).measured_at.is_none())
    }

    /// Whether `slowdown` comes from this arm's timings alone.
    pub fn is_settled_in(&self, arm: usize) -> bool {
        self.streak >= KEPT_TIMINGS && self.latest.is_some_and(|latest| latest.arm == arm)
    }

    /// The other regimes in which this arm takes about as long as now, so that a change to them would not
    /// show.
    pub fn indistinguishable_regimes(&self, arm: usize) -> impl Iterator<Item = &Regime> {
        let expected = self.of(arm).cost.map(|cost| cost * self.slowdown);
        self.regimes[1..].iter().filter(move |regime| {
            match (regime.estimates[arm].measured_cost(), expected) {
                (Some(cost), Some(expected)) => factor_between(cost, expected) <= OUTLIER_FACTOR,
                _ => false,
            }
        })
    }

    /// The slowdown that is assumed during a trial. It is the least of the recent ones and then a margin
    /// less, so that noise favours what is already running.
    pub fn trial_slowdown(&self) -> f64 {
        let least = self.recent_slowdowns.summary().map_or(1.0, |summary| summary.min);
        least / TRIAL_MARGIN
    }

    /// Multiplies an arm's cost in every regime, since its settings have changed.
    pub fn scale_arm(&mut self, arm: usize, factor: f64) {
        for regime in &mut self.regimes {
            regime.estimates[arm].scale(factor);
        }
        self.latest = None;
    }

    /// Lets new regimes be explored sooner. This follows a trial that has found a gain.
    pub fn shorten_waits(&mut self) {
        self.next_wait_factor = MIN_WAIT_FACTOR.max(self.next_wait_factor / 2.0);
    }

    /// Takes a timing, of which `enough` complete a measurement.
    pub fn record_timing(&mut self, arm: usize, timing: f64, enough: usize) -> Option<Change> {
        let was_erratic = self.is_erratic();
        self.compare_with_latest(arm, timing);
        let is_erratic = self.is_erratic();
        if is_erratic || was_erratic {
            self.outliers.clear();
            // Erratic timings say nothing, so the profile is the best that is known.
            if let Some(profiled) = self.regimes.iter().position(|regime| regime.profiled)
                && profiled > 0
            {
                self.enter_regime(profiled);
            }
            return if is_erratic == was_erratic { None } else { Some(Change::Costs) };
        }
        match *self.of(arm) {
            Estimate { cost: Some(cost), measured_at: Some(_), .. } => {
                self.check_for_drift(arm, cost, timing)
            }
            _ => self.continue_measurement(arm, timing, enough),
        }
    }

    fn compare_with_latest(&mut self, arm: usize, timing: f64) {
        match self.latest.replace(ArmTiming { arm, timing }) {
            Some(previous) if previous.arm == arm => {
                let is_jump = factor_between(timing, previous.timing) > OUTLIER_FACTOR;
                self.jump_share += (f64::from(is_jump) - self.jump_share) / ERRATIC_SPAN;
            }
            _ => self.streak = 0,
        }
    }

    /// Takes a timing of an arm that is being measured.
    fn continue_measurement(&mut self, arm: usize, timing: f64, enough: usize) -> Option<Change> {
        let trial_slowdown = self.trial_slowdown();
        let regime = &mut self.regimes[0];
        let measured = regime.estimates.iter().filter(|estimate| estimate.measured_at.is_some());
        let best_cost = measured.filter_map(|estimate| estimate.cost).reduce(f64::min);

        let estimate = &mut regime.estimates[arm];
        estimate.timings.push(if best_cost.is_some() { timing / trial_slowdown } else { timing });
        let cost = estimate.timings.conclusive_median(best_cost, enough)?;

        if let Some(earlier) = estimate.measured_cost()
            && factor_between(earlier, cost) > OUTLIER_FACTOR
        {
            // The earlier cost still holds for its regime, but that is no longer the current one.
            self.complete_measurement(arm, earlier);
            return self.change_regime(arm, cost * trial_slowdown, earlier * self.slowdown);
        }
        if best_cost.is_none() {
            // This is the regime's first measurement. The other guesses are taken to be off as much as this.
            self.recent_slowdowns = estimate.timings.scaled(1.0 / cost);
            if let Some(guess) = estimate.cost {
                regime.scale(cost / guess);
            }
        }
        self.complete_measurement(arm, cost);
        Some(Change::Costs)
    }

    fn complete_measurement(&mut self, arm: usize, cost: f64) {
        self.completed_measurements = self.completed_measurements.saturating_add(1);
        let measured_at = Some(self.completed_measurements);
        self.regime_mut().estimates[arm] = Estimate { cost: Some(cost), measured_at, ..Estimate::default() };
    }

    /// Takes a timing of an arm whose cost is known.
    fn check_for_drift(&mut self, arm: usize, cost: f64, timing: f64) -> Option<Change> {
        let expected = cost * self.slowdown;
        let is_as_expected = factor_between(timing, expected) <= OUTLIER_FACTOR
            && factor_between(timing, cost) <= GRADUAL_DRIFT_FACTOR;
        if is_as_expected {
            self.recent_slowdowns.push(timing / cost);
            self.slowdown = self.recent_slowdowns.summary()?.median;
            self.streak += 1;
            self.outliers.clear();
            return None;
        }
        if let Some(earlier) = self.outliers.summary()
            && factor_between(timing, earlier.median) > OUTLIER_FACTOR
        {
            self.outliers.clear();
        }
        self.outliers.push(timing);
        if self.outliers.len() < OUTLIERS_FOR_DRIFT {
            return None;
        }
        let observed = self.outliers.summary()?.median;
        // A gradual change is near what was expected, and shows only against the cost that was measured.
        let is_gradual = factor_between(observed, expected) <= OUTLIER_FACTOR;
        self.change_regime(arm, observed, if is_gradual { cost } else { expected })
    }

    /// Enters the regime in which the arm takes the `observed` time, and creates it if there is none.
    fn change_regime(&mut self, arm: usize, observed: f64, expected: f64) -> Option<Change> {
        let known = self.find_regime(arm, observed);
        match known {
            Some(index) => self.enter_regime(index),
            None => self.enter_new_regime()?,
        }
        let mut cost = self.of(arm).cost?;
        if known.is_none() {
            self.regime_mut().scale(observed / cost);
            self.complete_measurement(arm, observed);
            cost = observed;
        }
        self.slowdown = observed / cost;
        self.recent_slowdowns.clear();
        self.recent_slowdowns.push(self.slowdown);
        self.outliers.clear();
        self.streak = 0;
        if known == Some(0) {
            Some(Change::Costs)
        } else {
            Some(Change::Drift { factor: observed / expected, novel: known.is_none() })
        }
    }

    /// The regime in which the arm's cost is closest to the `observed` time, if that is close enough.
    fn find_regime(&self, arm: usize, observed: f64) -> Option<usize> {
        let factors = self.regimes.iter().enumerate().filter_map(|(index, regime)| {
            let cost = regime.estimates[arm].measured_cost()?;
            Some((index, factor_between(observed, cost)))
        });
        let close_enough = factors.filter(|&(_, factor)| factor <= SAME_REGIME_FACTOR);
        let (closest, _) = close_enough.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        Some(closest)
    }

    fn enter_regime(&mut self, index: usize) {
        if index > 0 {
            self.regimes[..=index].rotate_right(1);
            let regime = self.regime_mut();
            regime.visits = regime.visits.saturating_add(1);
        }
        self.recent_slowdowns.clear();
        self.slowdown = 1.0;
    }

    /// Adds a regime, in place of the least used one if need be. Returns `None` if none can be replaced.
    fn enter_new_regime(&mut self) -> Option<()> {
        let regime = self.regime().successor(self.next_wait_factor);
        self.next_wait_factor = MAX_WAIT_FACTOR.min(2.0 * self.next_wait_factor);
        if self.regimes.len() == MAX_REGIMES {
            let replaceable = (1..MAX_REGIMES).filter(|&index| !self.regimes[index].profiled);
            let least_used =
                replaceable.min_by(|&a, &b| self.regimes[a].seconds.total_cmp(&self.regimes[b].seconds))?;
            self.regimes.remove(least_used);
        }
        self.regimes.insert(0, regime);
        Some(())
    }
}
