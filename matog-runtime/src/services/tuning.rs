//! How a device is tuned: its mode, its plan and its policy.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::learned::Learned;
use super::scope::Scope;
use super::stats::Stats;
use super::tuner::Tuner;
use crate::error::ensure;
use crate::file::Digest;
use crate::layout::Layout;
use crate::plan::{KernelPlan, Observed, Section};
use crate::variant::{Call, Program};
use crate::{Error, Result};

/// How far the runtime may change layouts and launch settings.
///
/// ```
/// assert_eq!("plan".parse::<matog::Adapt>()?, matog::Adapt::Plan);
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Adapt {
    /// Ignore any plan, and convert only when told to.
    Off,
    /// Follow the plan, and wait for the compiler, so that every run makes the same choices.
    Plan,
    /// Also time launches, and explore where there is no plan or the times leave it. Code compiles in the
    /// background.
    #[default]
    Live,
}

impl FromStr for Adapt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "off" => Ok(Self::Off),
            "plan" => Ok(Self::Plan),
            "live" => Ok(Self::Live),
            _ => Err(Error::invalid(format_args!("`{text}` is no mode; use `off`, `plan` or `live`"))),
        }
    }
}

#[derive(Default)]
struct Counters {
    launches: Arc<AtomicU64>,
    planned_launches: AtomicU64,
    conversions: AtomicU64,
}

pub(crate) struct Tuning {
    pub adapt: Adapt,
    /// The layout of every array, if the program has fixed it.
    pub fixed_layout: Option<Layout>,
    /// The plan's part for this device, unless adapting is off.
    pub plan: Option<Arc<Section>>,
    /// In strict mode, the only signatures that may be launched.
    permitted: Option<Vec<Digest>>,
    /// It is locked after any arrays, and never while the device or a compiler is waited for.
    pub tuner: Mutex<Tuner>,
    /// The choices that were made outside any region.
    pub program_scope: Mutex<Option<Scope>>,
    /// Where what is learned is kept for the next run, if it is.
    pub learned: Option<Learned>,
    /// The program or its user has named a plan.
    pub has_named_plan: bool,
    counters: Counters,
}

impl Tuning {
    pub fn new(
        mut adapt: Adapt,
        fixed_layout: Option<Layout>,
        section: Option<Section>,
        is_strict: bool,
        learned: Option<Learned>,
    ) -> Self {
        let permitted = if is_strict { section.as_ref().map(Section::signatures) } else { None };
        let plan = if adapt == Adapt::Off { None } else { section };
        if plan.as_ref().is_some_and(|plan| plan.is_fixed) {
            adapt = Adapt::Plan;
        }
        let has_named_plan = plan.is_some();
        let learned = learned.filter(|_| adapt == Adapt::Live && fixed_layout.is_none());
        let plan = learned.as_ref().and_then(Learned::load).or(plan).map(Arc::new);
        let counters = Counters::default();
        let tuner = Mutex::new(Tuner::new(adapt == Adapt::Live, plan.clone(), counters.launches.clone()));
        Self {
            adapt,
            fixed_layout,
            plan,
            permitted,
            tuner,
            program_scope: Mutex::default(),
            learned,
            has_named_plan,
            counters,
        }
    }

    /// Whether the policy has anything to decide.
    pub fn adapts(&self) -> bool {
        self.adapt == Adapt::Live || self.plan.is_some()
    }

    /// What identifies a kernel with the types of its arguments. A plan from an older capture knows it by the whole
    /// text of its source.
    pub fn signature(&self, program: &Program, call: &Call) -> Digest {
        let is_known = |signature: &Digest| {
            self.kernel_plan(*signature).is_some()
                || self.permitted.iter().flatten().any(|own| own == signature)
        };
        let signature = call.signature(program.id);
        if is_known(&signature) || self.plan.is_none() && self.permitted.is_none() {
            return signature;
        }
        Some(call.signature(program.spec.id_by_text())).filter(is_known).unwrap_or(signature)
    }

    /// The plan for a kernel with the types of its arguments.
    pub fn kernel_plan(&self, signature: Digest) -> Option<&KernelPlan> {
        self.plan.as_ref()?.kernel(signature)
    }

    /// Fails if strict mode forbids launches of this signature.
    pub fn check_strict(&self, signature: Digest) -> Result<()> {
        ensure!(
            self.permitted.as_ref().is_none_or(|permitted| permitted.contains(&signature)),
            "in strict mode, the plan must cover this source and these argument types; run `matog profile` again"
        );
        Ok(())
    }

    /// The values that the program has declared so far.
    pub fn observed(&self) -> Observed {
        self.tuner.lock().observed.clone()
    }

    pub fn count_launch(&self, is_planned: bool) {
        if is_planned {
            self.counters.planned_launches.fetch_add(1, Ordering::Relaxed);
        }
        self.counters.launches.fetch_add(1, Ordering::Relaxed);
    }

    pub fn count_conversion(&self) {
        self.counters.conversions.fetch_add(1, Ordering::Relaxed);
    }

    pub fn stats(&self) -> Stats {
        Stats {
            launches: self.counters.launches.load(Ordering::Relaxed),
            planned: self.counters.planned_launches.load(Ordering::Relaxed),
            conversions: self.counters.conversions.load(Ordering::Relaxed),
            decisions: self.tuner.lock().decisions.iter().cloned().collect(),
        }
    }
}
