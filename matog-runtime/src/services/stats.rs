//! What a device has done, and why.

use std::fmt;
use std::sync::Arc;

use crate::adapt::Reason;

/// What a device has done since it was opened.
///
/// ```
/// # let device = matog::Device::open()?;
/// let stats = device.stats();
/// println!("{} of {} launches followed a plan", stats.planned_launches(), stats.launches());
/// for decision in stats.decisions() {
///     println!("{decision}");
/// }
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stats {
    pub(super) launches: u64,
    pub(super) planned: u64,
    pub(super) conversions: u64,
    pub(super) decisions: Vec<Decision>,
}

impl Stats {
    /// The number of launches.
    pub fn launches(&self) -> u64 {
        self.launches
    }

    /// The number of launches that a plan covered.
    pub fn planned_launches(&self) -> u64 {
        self.planned
    }

    /// The number of times that an array changed its layout.
    pub fn conversions(&self) -> u64 {
        self.conversions
    }

    /// The runtime's latest 1024 decisions, oldest first. Each is also a `tracing` event.
    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }
}

/// A change of layouts or settings that the runtime made, or a change that it noticed.
#[derive(Clone, Debug)]
pub struct Decision {
    pub(super) launch: u64,
    pub(super) kernel: Option<Arc<str>>,
    pub(super) change: Arc<str>,
    pub(super) reason: Reason,
    pub(super) saving: f64,
    pub(super) cost: f64,
}

impl Decision {
    /// The number of launches that came before it.
    pub fn launch(&self) -> u64 {
        self.launch
    }

    /// The kernel that it was made for. There is none for an array's first layout.
    pub fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    /// What changed, for people, such as `` `particles` from soa to aos``. The wording is not promised.
    pub fn change(&self) -> &str {
        &self.change
    }

    /// Why.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The seconds of device time that it is expected to save, or 0 where nothing is known. Without a plan,
    /// the future is taken to be as long as the past.
    pub fn saving(&self) -> f64 {
        self.saving
    }

    /// The seconds of device time that it is expected to cost. A trial's includes the way back.
    pub fn cost(&self) -> f64 {
        self.cost
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "launch {}: ", self.launch)?;
        if let Some(kernel) = &self.kernel {
            write!(f, "kernel `{kernel}`: ")?;
        }
        let [saving, cost] = [self.saving, self.cost].map(|seconds| 1e3 * seconds);
        write!(f, "{} ({:?}; saves {saving:.3} ms, costs {cost:.3} ms)", self.change, self.reason)
    }
}
