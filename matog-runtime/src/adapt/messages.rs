//! What the policy and its caller tell each other about a launch.

use std::sync::Arc;

use super::conversions::Conversions;
use crate::variant::Settings;

/// Names a site: the launches of one kernel at about one size.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SiteId {
    pub(super) kernel: usize,
    pub(super) index: usize,
}

/// What the policy would like done before a launch. If the caller ignores it, it is proposed again.
pub(crate) enum Proposal {
    Convert(Conversions),
    /// Try the neighbour of these settings that has the index `turn`. That costs about `cost` seconds.
    TrySettings {
        settings: Option<Arc<Settings>>,
        turn: usize,
        cost: f64,
    },
}

/// What a trial changes.
#[derive(Clone, Copy)]
pub(crate) enum TrialKind {
    Layouts,
    Settings,
}

/// The answer to [`Proposal::TrySettings`].
pub(crate) enum Neighbour {
    /// These settings can run now. The label says how they differ from the current ones.
    Ready { settings: Arc<Settings>, label: String },
    /// That neighbour is not permitted, or does not compile.
    Unfit,
    /// There are no more neighbours.
    None,
}

/// What it costs to time a launch, besides two marks.
#[derive(Clone, Copy)]
pub(crate) enum TimingCost {
    Small,
    /// Its step cannot run as one graph.
    DividesGraph,
    /// Nothing else may run on the device meanwhile.
    StopsOtherQueues,
}

/// How to run a launch. The default is that of a device that does not adapt.
#[derive(Default)]
pub(crate) struct LaunchChoice {
    pub site: SiteId,
    /// `None` for the kernel's defaults.
    pub settings: Option<Arc<Settings>>,
    /// Names those settings to [`Policy::reject_settings`](super::Policy::reject_settings).
    pub id: u32,
    /// `Some` if the launch is to be timed.
    pub timing: Option<TimingRequest>,
    /// Whether the caller should report, after this launch, the timings that have come in.
    pub collects_timings: bool,
}

/// Asks for a timing. Each request is handed back to [`Policy::report`](super::Policy::report) once.
#[must_use]
pub(crate) struct TimingRequest(pub(super) TimedWork);

pub(super) enum TimedWork {
    Launch { site: SiteId, id: u32, work: f64 },
    Conversion { layout_set: usize, from: usize, to: usize, elements: f32 },
}

/// What the policy has concluded from a timing.
pub(crate) enum Finding {
    /// Launches take `factor` times as long as they did. It is `novel` unless they took that long before.
    Drift { factor: f64, novel: bool },
    /// The settings on trial are adopted. They would have saved `saving` seconds so far.
    Faster { label: String, saving: f64 },
}
