//! Takes a launch that has been described through its other steps, so that it runs exactly once.

use std::sync::Arc;

use super::conversions::convert_to_runnable;
use super::held::OwnLimits;
use super::launch::Launch;
use super::steering::{Steering, Step};
use crate::adapt::{LaunchChoice, TimingRequest};
use crate::dispatch::{Specialisation, VariantCache};
use crate::layout::Layout;
use crate::raw_array::RawArray;
use crate::services::{Context, QueueId};
use crate::variant::{Call, Program, Settings};
use crate::{Error, ErrorKind, Result};

/// A kernel with the types of its arguments.
pub(super) struct Launcher {
    /// A call of those types.
    pub example: Call,
    pub variants: Arc<VariantCache>,
    /// `None` if the device has nothing to decide.
    steering: Option<Steering>,
    /// The layouts in which a profile saw it fail.
    rejected: Vec<Vec<Layout>>,
}

impl Launcher {
    pub fn new(context: &Arc<Context>, program: &Arc<Program>, call: &Call) -> Result<Self> {
        let variants = Arc::new(VariantCache::new(context.clone(), program, call)?);
        let signature = variants.signature;
        context.tuning.check_strict(signature)?;
        let mut rejected = Vec::new();
        if let Some(plan) = &context.tuning.plan
            && let Some(kernel) = plan.kernel(signature)
        {
            rejected.extend(kernel.rejected().into_iter().filter_map(|choice| plan.layouts(call, choice)));
        }
        Ok(Self { example: call.clone(), steering: Steering::new(&variants, call), variants, rejected })
    }

    /// # Safety
    ///
    /// `arrays` are those of the call, and [`Kernel::launch`](crate::Kernel::launch)'s conditions hold.
    pub unsafe fn launch(&self, queue: QueueId, call: &Call, arrays: &[&RawArray]) -> Result<()> {
        let mut launch = Launch::lock(&self.variants, queue, call, arrays);
        if self.variants.held.is_empty() && launch.context.tuning.fixed_layout.is_none() {
            // SAFETY: the caller's.
            return unsafe { self.decide_and_run(&mut launch) };
        }
        let mut limits = OwnLimits::default();
        // SAFETY: the caller's.
        let outcome = limits.hold(&mut launch).and_then(|()| unsafe { self.decide_and_run(&mut launch) });
        limits.restore(&mut launch);
        outcome
    }

    /// Compiles what a launch would run at first, and what the plan expects it to run later.
    pub fn compile(&self, call: &Call, arrays: &[&RawArray]) -> Result<()> {
        let variants = &self.variants;
        let present = RawArray::lock_all(arrays).iter().map(|state| state.layout().clone()).collect();
        let mappings = call.mappings(&variants.runnable(call, present))?;
        let prepared = variants.prepare_default(call, &Vec::from_iter(&mappings))?;
        variants.compile(&prepared).map_err(|error| variants.explain(call, &prepared, error))?;
        let Some(plan) = &variants.context.tuning.plan else { return Ok(()) };
        let sites = plan.kernel(variants.signature).into_iter().flat_map(|kernel| &kernel.sites);
        for choice in sites.flat_map(|site| &site.choices).filter(|choice| choice.scheduled) {
            let Some(Ok(mappings)) = plan.layouts(call, choice).map(|layouts| call.mappings(&layouts)) else {
                continue;
            };
            let prepared =
                variants.prepare_or_default(call, &Vec::from_iter(&mappings), choice.settings.as_ref());
            // A launch would take the defaults instead.
            if let Err(error) = prepared.and_then(|prepared| variants.compile(&prepared)) {
                tracing::warn!(kernel = variants.program.spec.name, %error, "a planned variant does not compile");
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Self::launch`].
    #[inline]
    unsafe fn decide_and_run(&self, launch: &mut Launch) -> Result<()> {
        self.leave_rejected_layouts(launch);
        let mut choice = match &self.steering {
            None => LaunchChoice::default(),
            Some(steering) => match steering.decide(launch) {
                Step::Run(choice) => choice,
                Step::Change(change) => steering.carry_out(launch, change),
            },
        };
        launch.register_with_arrays();
        // SAFETY: the caller's.
        let outcome = unsafe { self.run(launch, &mut choice) };

        let context = launch.context;
        context.queues.cancel_timing(choice.timing);
        if outcome.is_ok() {
            context.tuning.count_launch(self.steering.as_ref().is_some_and(Steering::is_planned));
        }
        if choice.collects_timings {
            context.collect_timings();
        }
        outcome
    }

    /// Another kernel may have taken the arrays to layouts in which this one is known to fail.
    fn leave_rejected_layouts(&self, launch: &mut Launch) {
        let layouts = || launch.states.iter().map(|state| state.layout());
        if !self.rejected.iter().any(|rejected| rejected.iter().eq(layouts())) {
            return;
        }
        if launch.states.iter().any(|state| state.history.is_some() && state.allowed.len() != 1) {
            convert_to_runnable(launch, &self.rejected, "the profile saw the kernel fail in these layouts");
        }
    }

    /// Runs the launch as chosen. If that is refused, which means that nothing has run, it tries the kernel's
    /// defaults, and then layouts that the plan has code for.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch`].
    unsafe fn run(&self, launch: &mut Launch, choice: &mut LaunchChoice) -> Result<()> {
        let context = launch.context;
        let settings = choice.settings.as_deref();
        let is_recorded = &mut false;
        // SAFETY: the caller's.
        let mut outcome = unsafe { attempt(launch, settings, &mut choice.timing, is_recorded) };

        // The compiler may refuse the settings, and so may the driver, say for want of registers.
        if settings.is_some()
            && let Err(error) = &outcome
            && error.is_refusal()
        {
            tracing::warn!(kernel = launch.kernel_name(), %error, "the kernel runs with its default settings");
            context.tuning.tuner.lock().policy.reject_settings(choice.site, choice.id);
            // SAFETY: the caller's.
            outcome = unsafe { attempt(launch, None, &mut None, is_recorded) };
        }

        let is_unavailable = |error: &Error| error.kind() == ErrorKind::Unavailable;
        if outcome.as_ref().is_err_and(is_unavailable) && context.loader.has_bundle() {
            let cause = "the plan has no code for the arrays as they were";
            if convert_to_runnable(launch, &self.rejected, cause) {
                // SAFETY: the caller's.
                outcome = unsafe { attempt(launch, None, &mut None, is_recorded) };
            }
        }
        outcome
    }
}

/// Compiles and queues the launch with these settings, or with `None` its defaults. The first attempt whose code
/// compiles is the one that is recorded.
///
/// # Safety
///
/// As for [`Launcher::launch`].
unsafe fn attempt(
    launch: &Launch,
    settings: Option<&Settings>,
    request: &mut Option<TimingRequest>,
    is_recorded: &mut bool,
) -> Result<()> {
    let Launch { variants, call, .. } = launch;
    let mappings = launch.mappings();
    let mut prepared = variants.prepare_or_default(call, &mappings, settings)?;
    let specialisation = variants.specialise(call, &mappings, &mut prepared);
    if let Err(error) = variants.compile(&prepared) {
        // Only a failure of the defaults reaches the user.
        return Err(if settings.is_none() { variants.explain(call, &prepared, error) } else { error });
    }
    if !*is_recorded {
        launch.record();
        *is_recorded = true;
    }
    if prepared.is_substitute || specialisation == Specialisation::Pending {
        launch.context.queues.cancel_timing(request.take());
    }
    // SAFETY: the caller's, and the variant was prepared for these locked arrays.
    unsafe { variants.run(launch.queue, call, &prepared, &launch.buffers(), request) }
}
