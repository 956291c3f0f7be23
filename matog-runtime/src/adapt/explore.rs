//! Trials of other layouts and settings, on the application's own launches.
//!
//! A site pays for each trial in advance, with run time: see [`Regime::thrift`](super::beliefs::Regime).

use std::sync::Arc;

use super::beliefs::{EAGER, FRUGAL};
use super::market::LayoutSet;
use super::site::{Arm, LiveSite, permits};
use super::window::Window;
use super::{Combination, Conversions, Finding, History, Proposal, Reason};
use crate::variant::Settings;

/// No trial is reckoned to cost less, since its code must be compiled. So brief programs explore nothing.
const LEAST_COST: f64 = 0.01;

/// A trial is called off after this many launches without a verdict. A GPU's timings may lag far behind.
const LAUNCHES: u32 = 8;

/// An arm's way through the neighbours of its settings.
#[derive(Clone, Default)]
pub(super) struct Round {
    /// The next neighbour.
    turn: usize,
    /// One has been adopted, so there are new neighbours.
    improved: bool,
    /// The next has won narrowly, which may have been luck.
    is_rematch: bool,
    pub over: bool,
}

/// Settings on trial.
pub(super) struct Challenger {
    pub settings: Arc<Settings>,
    pub id: u32,
    label: String,
    window: Window,
}

struct Trial {
    /// An [`Arm::id`](super::site::Arm::id).
    arm: u32,
    /// The layouts to go back to.
    from: Combination,
    challenger: Option<Challenger>,
    launches: u32,
}

/// LaunchChoice time that has been saved up for one kind of trial.
#[derive(Default)]
struct Purse {
    seconds: f64,
    /// Nothing is affordable below this.
    due: f64,
}

impl Purse {
    fn is_due(&self) -> bool {
        self.seconds >= self.due.max(EAGER * LEAST_COST)
    }

    fn affords(&mut self, seconds: f64) -> bool {
        self.due = seconds;
        self.seconds >= seconds
    }
}

#[derive(Default)]
pub(super) struct Explorer {
    trial: Option<Trial>,
    layouts: Purse,
    settings: Purse,
    /// The trials of settings so far.
    varied: i32,
}

impl Explorer {
    pub fn earn(&mut self, seconds: f64) {
        self.layouts.seconds += seconds;
        self.settings.seconds += seconds;
    }

    /// Counts a launch of this arm. If it is one of a trial, returns the settings on trial, if any.
    pub fn enlist(&mut self, arm: u32) -> Option<Option<&Challenger>> {
        let trial = self.trial.as_mut().filter(|trial| trial.arm == arm && trial.launches < LAUNCHES)?;
        trial.launches += 1;
        Some(trial.challenger.as_ref())
    }

    /// Gives up on a trial of layouts, or of the settings with this id.
    pub fn abandon(&mut self, id: u32) {
        self.trial
            .take_if(|trial| trial.challenger.as_ref().map_or(trial.arm, |challenger| challenger.id) == id);
    }

    pub fn postpone(&mut self) {
        self.layouts = Purse::default();
    }

    /// Ends any trial, and starts saving afresh. A regime that passes at once is then never explored.
    pub fn restart(&mut self) {
        (self.trial, self.layouts, self.settings) = Default::default();
    }
}

impl LiveSite {
    /// `Some` while these layouts are on trial. It holds the way back if the verdict is overdue.
    #[inline]
    pub(super) fn trial(
        &self,
        arm: usize,
        arrays: &[&mut History],
        markets: &[LayoutSet],
    ) -> Option<Option<Conversions>> {
        let trial = self
            .explorer
            .trial
            .as_ref()
            .filter(|trial| trial.arm == self.arms[arm].id && trial.challenger.is_none())?;
        let layouts = self.arms[arm].layouts;
        if trial.launches < LAUNCHES {
            return Some(None);
        }
        permits(arrays, layouts, trial.from)
            .then(|| Some(Conversions::between(layouts, trial.from, Reason::Trial, arrays, markets)))
    }

    /// The trial that the site can afford now, if any.
    #[inline]
    pub(super) fn explore(
        &mut self,
        arm: usize,
        arrays: &[&mut History],
        work: f64,
        markets: &[LayoutSet],
    ) -> Option<Proposal> {
        if !self.explorer.layouts.is_due() && (self.arms[arm].round.over || !self.explorer.settings.is_due())
        {
            return None;
        }
        let is_on = |trial: &Trial| trial.arm == self.arms[arm].id && trial.launches < LAUNCHES;
        if self.explorer.trial.as_ref().is_some_and(is_on)
            || self.beliefs.is_curious(arm)
            || self.beliefs.is_erratic()
        {
            return None;
        }
        let seconds = self.cost(arm)? * self.beliefs.tempo * work;
        if self.explorer.layouts.is_due() {
            match self.challenge(arm, arrays, seconds, markets) {
                Some((offer, wait)) if self.explorer.layouts.affords(wait) => {
                    return Some(Proposal::Convert(offer));
                }
                Some(_) => {}
                None => self.explorer.postpone(),
            }
        }
        self.arms[arm].round.over |= self.beliefs.now().profiled;
        if self.arms[arm].round.over || !self.explorer.settings.is_due() || !self.beliefs.is_settled_in(arm) {
            return None;
        }
        let explorer = &mut self.explorer;
        let arm = &self.arms[arm];
        // Two launches, at half as slow again.
        let cost = seconds;
        let thrift = FRUGAL.min(EAGER * 1.5_f64.powi(explorer.varied));
        let proposal =
            || Proposal::TrySettings { settings: arm.settings.clone(), turn: arm.round.turn, cost };
        explorer.settings.affords(thrift * cost.max(LEAST_COST)).then(proposal)
    }

    /// A trial of these layouts, and their cost over that of `arm` if it has been measured.
    fn offer(
        &self,
        arm: usize,
        to: Combination,
        arrays: &[&mut History],
        seconds: f64,
        markets: &[LayoutSet],
    ) -> (Conversions, Option<f64>) {
        let known = self.find(to).and_then(|other| self.beliefs.now().estimates[other].measured());
        let ratio = known.zip(self.cost(arm)).map(|(other, own)| other / own);
        // There and back, with as much again lost before turning back, and two slow launches.
        let offer = Conversions::between(self.arms[arm].layouts, to, Reason::Trial, arrays, markets);
        let cost = 3.0 * offer.cost + (2.0 * seconds * (ratio.unwrap_or(1.5) - 1.0).max(0.0)) as f32;
        (Conversions { cost, ..offer }, ratio)
    }

    /// The layouts that have gone longest without a verdict. The arrays of one family first move together,
    /// and then one at a time.
    fn stalest(&self, from: Combination, arrays: &[&mut History]) -> Option<Combination> {
        let moves = |together: bool| {
            (0..arrays.len()).flat_map(move |slot| {
                arrays[slot].allowed.members().map(move |layout| {
                    let joins = |&other: &usize| {
                        let kin = together && arrays[other].market == arrays[slot].market;
                        other == slot || kin && arrays[other].allowed.has(layout)
                    };
                    (0..arrays.len()).filter(joins).fold(from, |to, other| to.with(other, layout))
                })
            })
        };
        let candidates =
            moves(true).chain(moves(false)).filter(|&to| to != from).map(|to| (to, self.find(to)));
        let sound = candidates.filter(|(_, arm)| arm.is_none_or(|arm| !self.arms[arm].broken));
        let judged = |arm: &Option<usize>| self.beliefs.now().estimates[(*arm)?].judged;
        sound.min_by_key(|(_, arm)| judged(arm)).map(|(to, _)| to)
    }

    /// The trial of layouts that falls due first, and the run time that it must wait for.
    #[cold]
    fn challenge(
        &self,
        arm: usize,
        arrays: &[&mut History],
        seconds: f64,
        markets: &[LayoutSet],
    ) -> Option<(Conversions, f64)> {
        let from = self.arms[arm].layouts;
        let now = self.beliefs.now();
        let cost = |offer: &Conversions| LEAST_COST.max(offer.cost.into());
        let routine = self.stalest(from, arrays).filter(|_| !now.profiled).map(|to| {
            let (offer, ratio) = self.offer(arm, to, arrays, seconds, markets);
            (offer, cost(&offer) * if ratio.is_some() { FRUGAL } else { now.thrift })
        });
        // The regime may have changed unnoticed to one that has a better arm. The interval that balances
        // the looking against the delay is the square root of twice the cost and the stay, over the gain.
        let probes = self.beliefs.lookalikes(arm).filter_map(|regime| {
            let is_open = |(other, _): &(&Arm, _)| !other.broken && permits(arrays, from, other.layouts);
            let costs = self.arms.iter().zip(&regime.estimates).filter(is_open);
            let costs = costs.filter_map(|(other, estimate)| Some((other.layouts, estimate.measured()?)));
            let (to, least) = costs.min_by(|a, b| a.1.total_cmp(&b.1))?;
            let gain = Some(1.0 - least / regime.estimates[arm].cost?).filter(|&gain| gain > 0.2)?;
            let (offer, _) = self.offer(arm, to, arrays, seconds, markets);
            let interval = (2.0 * cost(&offer) * now.seconds / f64::from(regime.visits) / gain).sqrt();
            Some((offer, interval.clamp(EAGER * cost(&offer), FRUGAL * cost(&offer))))
        });
        routine.into_iter().chain(probes).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The arrays have been converted for a trial, or back from one that is overdue.
    pub(super) fn begin_trial(&mut self, from: Combination, to: Combination, slots: usize) {
        let ends =
            |trial: &mut Trial| trial.from == to && trial.challenger.is_none() && trial.launches >= LAUNCHES;
        if self.explorer.trial.take_if(ends).is_some() {
            return;
        }
        let arm = self.arm(to, slots);
        let regime = self.beliefs.now_mut();
        let estimate = &mut regime.estimates[arm];
        // Arrays that die young take several trials for one verdict.
        let is_new = estimate.measured().is_none() && !estimate.is_half_judged();
        estimate.reopen();
        regime.thrift = FRUGAL.min(regime.thrift * if is_new { 2.0 } else { 1.1 });
        self.explorer.layouts = Purse::default();
        self.explorer.trial = Some(Trial { arm: self.arms[arm].id, from, challenger: None, launches: 0 });
    }

    /// An arm has had its verdict.
    pub(super) fn end_trial(&mut self, arm: usize) {
        let trial =
            self.explorer.trial.take_if(|trial| trial.arm == self.arms[arm].id && trial.challenger.is_none());
        let incumbent = trial.and_then(|trial| self.cost(self.find(trial.from)?));
        if incumbent.zip(self.cost(arm)).is_some_and(|(incumbent, cost)| cost < 0.9 * incumbent) {
            self.beliefs.encourage();
        }
    }

    /// Starts a trial of the running arm's next neighbour, passes it over, or ends the round.
    pub(super) fn try_settings(&mut self, neighbour: Neighbour) {
        let id = self.next_id();
        let arm = &mut self.arms[self.running];
        arm.round.turn += 1;
        match neighbour {
            Neighbour::Ready { settings, label } => {
                let challenger = Some(Challenger { settings, id, label, window: Window::default() });
                self.explorer.trial = Some(Trial { arm: arm.id, from: arm.layouts, challenger, launches: 0 });
                self.explorer.settings = Purse::default();
                self.explorer.varied = self.explorer.varied.saturating_add(1);
            }
            Neighbour::Unfit => {}
            Neighbour::None => arm.round = Round { over: !arm.round.improved, ..Round::default() },
        }
    }

    /// Takes a timing of the settings with this id, if they are on trial.
    pub(super) fn judge_settings(&mut self, id: u32, timing: f64) -> Option<Finding> {
        let trial = self.explorer.trial.as_mut()?;
        let arm = self.arms.iter().position(|arm| arm.id == trial.arm)?;
        let challenger = trial.challenger.as_mut().filter(|challenger| challenger.id == id)?;
        let cost = self.beliefs.now().estimates[arm].cost?;
        let incumbent = cost * self.beliefs.best_tempo();
        challenger.window.push(timing);
        let found = challenger.window.verdict(Some(incumbent))?;
        let Challenger { settings, label, .. } = self.explorer.trial.take()?.challenger?;
        let round = &mut self.arms[arm].round;
        let was_rematch = std::mem::take(&mut round.is_rematch);
        if found >= incumbent {
            return None;
        }
        if !was_rematch && found > 0.85 * incumbent {
            round.turn = round.turn.saturating_sub(1);
            round.is_rematch = true;
            return None;
        }
        let factor = found / (cost * self.beliefs.tempo);
        self.beliefs.improve(arm, factor);
        let arm = &mut self.arms[arm];
        arm.settings = Some(settings);
        arm.id = id;
        arm.round.improved = true;
        self.explorer.varied /= 2;
        self.reconsider();
        Some(Finding::Faster { label, saving: (1.0 - factor) * self.beliefs.now().seconds })
    }
}

/// The answer to [`Proposal::TrySettings`].
pub(crate) enum Neighbour {
    /// These settings can run now. The label says how they differ.
    Ready { settings: Arc<Settings>, label: String },
    /// That one is not permitted, or does not compile.
    Unfit,
    /// There are no more.
    None,
}
