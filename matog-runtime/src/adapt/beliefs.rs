//! What a site's launches are believed to cost, and noticing when that is no longer so.
//!
//! The same launch can cost different amounts at different times, as when its indices go from sorted to
//! random. Each such state is a *regime*, with a cost for each arm. Only the running arm can be timed, so
//! its time is what tells the regimes apart. Costs are seconds for each unit of work.

use super::window::{WINDOW, Window};

const MAX_REGIMES: usize = 4;

/// A timing that is off by this factor is a stray, and this many in a row are drift.
const STRAY: f64 = 1.5;
const STRAYS: usize = 3;

/// A creeping change is drift once it comes to this factor.
const CREEP: f64 = 2.0;

/// A regime is recognised within this factor.
const LIKENESS: f64 = 1.35;

/// A challenger is charged this much extra, so that a tie keeps the incumbent.
pub(super) const HANDICAP: f64 = 1.03;

/// Launches are erratic while more than this share of timings stray from the one before.
const ERRATIC: f64 = 0.35;

/// A trial is due once the site has run this many times as long as the trial costs: at first, at first
/// where there is a plan, and in the end.
pub(super) const EAGER: f64 = 4.0;
const WARY: f64 = 16.0;
pub(super) const FRUGAL: f64 = 256.0;

/// An arm in a regime.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub cost: Option<f64>,
    /// When it was measured, by a count of verdicts. Without this the cost is a guess.
    pub judged: Option<u32>,
    /// Its timings while it awaits a verdict.
    window: Window,
    /// It had a verdict before, which a second must not contradict in the same regime.
    is_retried: bool,
}

impl Estimate {
    /// Asks for a verdict, unless one is awaited already.
    pub fn reopen(&mut self) {
        if self.judged.is_some() {
            *self = Self { is_retried: true, ..Self::guess(self.cost) };
        }
    }

    /// The cost, unless that is a guess.
    pub fn measured(&self) -> Option<f64> {
        self.cost.filter(|_| self.judged.is_some() || self.is_retried)
    }

    /// Whether it has some timings, but too few for a verdict.
    pub fn is_half_judged(&self) -> bool {
        self.window.len() > 0
    }

    pub fn guess(cost: Option<f64>) -> Self {
        Self { cost, ..Self::default() }
    }

    pub fn known(cost: Option<f64>) -> Self {
        Self { cost, judged: cost.map(|_| 0), ..Self::default() }
    }
}

#[derive(Clone)]
pub(super) struct Regime {
    /// One for each arm.
    pub estimates: Vec<Estimate>,
    /// The profiler measured it, so there is nothing to explore.
    pub profiled: bool,
    /// How many times its cost the next trial of layouts must wait for.
    pub thrift: f64,
    /// The time spent in it, and how often it was entered.
    pub seconds: f64,
    pub visits: u32,
}

impl Regime {
    fn scale(&mut self, factor: f64) {
        self.estimates.iter_mut().flat_map(|estimate| &mut estimate.cost).for_each(|cost| *cost *= factor);
    }

    /// One in which this one's costs are guesses.
    fn successor(&self, thrift: f64) -> Self {
        let estimates = self.estimates.iter().map(|estimate| Estimate::guess(estimate.cost)).collect();
        Self { estimates, profiled: false, thrift, seconds: 0.0, visits: 1 }
    }
}

/// What a timing changed.
pub(super) enum News {
    /// An arm's cost, or the trust in all of them.
    Verdict,
    /// The regime. Launches take `factor` times as long as they did.
    Drift { factor: f64, novel: bool },
}

#[derive(Clone)]
pub(super) struct Beliefs {
    /// The current one first, and then the most recent.
    pub regimes: Vec<Regime>,
    /// Timings over their arms' costs. A machine that slows down moves these, and not the costs.
    pace: Window,
    /// The middle of `pace`.
    pub tempo: f64,
    strays: Window,
    /// The latest timing and its arm.
    latest: Option<(usize, f64)>,
    /// How many of `pace` are of that arm.
    streak: usize,
    jumpiness: f64,
    /// The thrift of the next new regime. It grows, so that endless novelty costs little.
    restraint: f64,
    verdicts: u32,
}

fn distance(a: f64, b: f64) -> f64 {
    (a / b).max(b / a)
}

impl Beliefs {
    /// `planned` are a plan's costs, if any.
    pub fn new(planned: Vec<Estimate>, profiled: bool) -> Self {
        let restraint = if planned.is_empty() { EAGER } else { WARY };
        Self {
            regimes: vec![Regime {
                estimates: planned,
                profiled,
                thrift: restraint,
                seconds: 0.0,
                visits: 1,
            }],
            pace: Window::default(),
            tempo: 1.0,
            strays: Window::default(),
            latest: None,
            streak: 0,
            jumpiness: 0.0,
            restraint,
            verdicts: 0,
        }
    }

    /// The start for launches of a neighbouring size.
    pub fn bequeath(&self) -> Self {
        let regimes = vec![self.now().successor(self.now().thrift)];
        Self { regimes, restraint: self.restraint, ..Self::new(Vec::new(), false) }
    }

    pub fn now(&self) -> &Regime {
        &self.regimes[0]
    }

    pub fn now_mut(&mut self) -> &mut Regime {
        &mut self.regimes[0]
    }

    /// Timings that jump about from one launch to the next cannot tell arms apart.
    pub fn is_erratic(&self) -> bool {
        self.jumpiness > ERRATIC
    }

    /// Whether the arm's next timings could change anything.
    pub fn is_curious(&self, arm: usize) -> bool {
        !self.is_erratic() && (self.strays.len() > 0 || self.now().estimates[arm].judged.is_none())
    }

    /// Whether the tempo comes from this arm's own timings.
    pub fn is_settled_in(&self, arm: usize) -> bool {
        self.streak >= WINDOW && self.latest.is_some_and(|(latest, _)| latest == arm)
    }

    /// The other regimes that this arm's timings would not reveal.
    pub fn lookalikes(&self, arm: usize) -> impl Iterator<Item = &Regime> {
        let level = self.now().estimates[arm].cost.map(|cost| cost * self.tempo);
        let is_alike = move |(cost, level)| distance(cost, level) <= STRAY;
        self.regimes[1..]
            .iter()
            .filter(move |regime| regime.estimates[arm].measured().zip(level).is_some_and(is_alike))
    }

    /// What a challenger's timing is divided by. The incumbent gets the benefit of the noise.
    pub fn best_tempo(&self) -> f64 {
        self.pace.summary().map_or(1.0, |[least, ..]| least) / HANDICAP
    }

    /// Multiplies an arm's costs, since its settings have changed.
    pub fn improve(&mut self, arm: usize, factor: f64) {
        self.regimes
            .iter_mut()
            .flat_map(|regime| &mut regime.estimates[arm].cost)
            .for_each(|cost| *cost *= factor);
        self.latest = None;
    }

    pub fn record(&mut self, arm: usize, timing: f64) -> Option<News> {
        let was_erratic = self.is_erratic();
        if let Some((_, before)) = self.latest.replace((arm, timing)).filter(|(other, _)| *other == arm) {
            self.jumpiness += (f64::from(distance(timing, before) > STRAY) - self.jumpiness) / 16.0;
        } else {
            self.streak = 0;
        }
        if self.is_erratic() || was_erratic {
            self.strays = Window::default();
            if let Some(profiled) = self.regimes.iter().position(|regime| regime.profiled).filter(|&i| i > 0)
            {
                self.enter(profiled);
            }
            return (self.is_erratic() != was_erratic).then_some(News::Verdict);
        }
        match self.now().estimates[arm] {
            Estimate { cost: Some(cost), judged: Some(_), .. } => self.check(arm, cost, timing),
            _ => self.judge(arm, timing),
        }
    }

    /// Takes a timing of an arm that awaits its verdict.
    fn judge(&mut self, arm: usize, timing: f64) -> Option<News> {
        let tempo = self.best_tempo();
        let regime = &mut self.regimes[0];
        let judged = regime.estimates.iter().filter(|estimate| estimate.judged.is_some());
        let rival = judged.filter_map(|estimate| estimate.cost).reduce(f64::min);
        let estimate = &mut regime.estimates[arm];
        estimate.window.push(if rival.is_some() { timing / tempo } else { timing });
        let cost = estimate.window.verdict(rival)?;
        if let Some(before) = estimate.measured().filter(|&before| distance(before, cost) > STRAY) {
            self.settle(arm, before);
            return self.switch(arm, cost * tempo, before * self.tempo);
        }
        if rival.is_none() {
            let window = estimate.window;
            let guess = estimate.cost;
            regime.scale(guess.map_or(1.0, |guess| cost / guess));
            self.pace = window.scaled(1.0 / cost);
        }
        self.settle(arm, cost);
        Some(News::Verdict)
    }

    fn settle(&mut self, arm: usize, cost: f64) {
        self.verdicts = self.verdicts.saturating_add(1);
        self.regimes[0].estimates[arm] =
            Estimate { judged: Some(self.verdicts), ..Estimate::known(Some(cost)) };
    }

    /// Takes a timing of an arm whose cost is known.
    fn check(&mut self, arm: usize, cost: f64, timing: f64) -> Option<News> {
        let expected = cost * self.tempo;
        if distance(timing, expected) <= STRAY && distance(timing, cost) <= CREEP {
            self.pace.push(timing / cost);
            self.tempo = self.pace.summary()?[1];
            self.streak = self.streak + 1;
            self.strays = Window::default();
            return None;
        }
        if self.strays.summary().is_some_and(|[_, middle, _]| distance(timing, middle) > STRAY) {
            self.strays = Window::default();
        }
        self.strays.push(timing);
        if self.strays.len() < STRAYS {
            return None;
        }
        self.switch(arm, self.strays.summary()?[1], expected)
    }

    /// Finds or makes the regime in which an arm's timings are at `level`.
    fn switch(&mut self, arm: usize, level: f64, expected: f64) -> Option<News> {
        let likeness = |(index, regime): (usize, &Regime)| {
            let distance = distance(level, regime.estimates[arm].measured()?);
            (distance <= LIKENESS).then_some((index, distance))
        };
        let known = self.regimes.iter().enumerate().filter_map(likeness).min_by(|a, b| a.1.total_cmp(&b.1));
        match known {
            Some((index, _)) => self.enter(index),
            None => {
                let novel = self.now().successor(self.restraint);
                self.restraint = FRUGAL.min(2.0 * self.restraint);
                if self.regimes.len() == MAX_REGIMES {
                    let briefest = (1..MAX_REGIMES).filter(|&index| !self.regimes[index].profiled);
                    let briefest =
                        briefest.min_by(|&a, &b| self.regimes[a].seconds.total_cmp(&self.regimes[b].seconds));
                    self.regimes.remove(briefest?);
                }
                self.regimes.insert(0, novel);
            }
        }
        let mut cost = self.now().estimates[arm].cost?;
        if known.is_none() {
            self.regimes[0].scale(level / cost);
            self.settle(arm, level);
            cost = level;
        }
        self.pace = Window::default();
        self.strays = Window::default();
        self.tempo = level / cost;
        self.streak = 0;
        self.pace.push(self.tempo);
        Some(match known {
            Some((0, _)) => News::Verdict,
            _ => News::Drift { factor: level / expected, novel: known.is_none() },
        })
    }

    fn enter(&mut self, regime: usize) {
        self.regimes[..=regime].rotate_right(1);
        self.regimes[0].visits = self.regimes[0].visits.saturating_add((regime > 0).into());
        self.pace = Window::default();
        self.tempo = 1.0;
    }

    /// A trial has found a gain, so more may be found.
    pub fn encourage(&mut self) {
        self.restraint = EAGER.max(self.restraint / 2.0);
    }
}
