//! Decides how each launch runs, and when an array changes its layout. The policy is a pure function of
//! costs: it touches no device and no clock, and is told the times of the launches that it asks about.
//!
//! For each launch the caller looks up its [site](Policy::site), asks what the policy
//! [proposes](Policy::propose), reports what came of that, and then [begins](Policy::begin_launch) the
//! launch.
//!
//! A file uses only the files below it in this list.
//!
//! ```text
//! learned_plan       writes what the policy has learned as a section of a plan
//! policy             the interface to the rest of the runtime
//! kernel_sites       finds or creates the site of a launch
//! site               one kernel at about one size; it joins the parts below
//! explorer           runs trials of other layouts and settings
//! layout_trials      chooses the next layouts to try
//! forecasts          the conversions that a plan recommends
//! sampler            which launches are timed
//! arms               a site's combinations of layouts, and what each would save
//! messages           what the policy and its caller tell each other
//! prediction         what a kernel's accesses say of its costs
//! conversions        conversions to make together
//! history            the time that one array has lost in its layout
//! phase              learns which change of kernels is worth a conversion
//! initial_layouts    the layout in which new arrays start
//! estimates          the cost of each arm, and drift
//! layout_set         the layouts of one element type, and the cost of converting between them
//! combination, reason, recent_timings
//! ```

mod arms;
mod combination;
mod conversions;
mod estimates;
mod explorer;
mod forecasts;
mod history;
mod initial_layouts;
mod kernel_sites;
mod layout_set;
mod layout_trials;
mod learned_plan;
mod messages;
mod phase;
mod policy;
mod prediction;
mod reason;
mod recent_timings;
mod sampler;
#[cfg(test)]
mod simulation;
mod site;
#[cfg(test)]
mod tests;

pub(crate) use self::combination::{Combination, MAX_SLOTS};
pub(crate) use self::conversions::Conversions;
pub(crate) use self::history::History;
pub(crate) use self::layout_set::LayoutCandidates;
pub(crate) use self::messages::{
    Finding, LaunchChoice, Neighbour, Proposal, SiteId, TimingCost, TimingRequest, TrialKind,
};
pub(crate) use self::policy::Policy;
pub(crate) use self::prediction::SlotPrediction;
pub use self::reason::Reason;
