//! Replays one sampled launch with any variant.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{Accesses, Blocks, Call, RawArray, Variant, load_records};
use matog_runtime::{Device, Kernel, Layout};

use super::changes::Changes;
use super::compare::{changed_floats_are_nan, default_tolerance, difference};
use super::library::{Launch, Library};
use super::protocol::{Baseline, Cache, Conditions, Reply, SampleId};
use super::timer::Timer;
use crate::energy::{self, Sensor};

/// Each timing is the least of as many trials as fill this many seconds, within the two counts. A CPU's
/// last cache takes several runs to give up another variant's arrays.
const TRIAL_SECONDS: f64 = 4e-3;
const TRIALS: std::ops::RangeInclusive<usize> = 2..=16;

/// Where in the grid a part lies. Its edges are seldom typical.
const PART_START: f64 = 0.4;

/// While energy is measured, about this much work is queued at a time, so that the device is seldom idle.
const BATCH_SECONDS: f64 = 5e-3;

/// An array in one layout.
struct Copies {
    working: RawArray,
    /// A launch may have written it.
    is_stale: bool,
    /// What restores it, from the first time that that is needed.
    original: Option<RawArray>,
}

/// How much of a written array is restored.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    /// What the right output changes, but for the arrays that have a bit here. That disturbs the caches least.
    Changes {
        skipped: u64,
    },
}

impl Extent {
    fn skips(self, array: usize) -> bool {
        matches!(self, Self::Changes { skipped } if array < 64 && skipped >> array & 1 == 1)
    }
}

pub(super) struct Replay<'a> {
    pub id: SampleId,
    device: &'a Device,
    report: &'a dyn Fn(Reply),
    pub launch: Launch,
    /// The records of each array before the launch.
    inputs: Vec<Vec<u8>>,
    /// The right output, for the arrays that are compared. It stays on the device.
    expected: Vec<Option<RawArray>>,
    /// How that differs from the input, once that has been needed.
    changes: Vec<Option<Changes>>,
    /// The base's time by the clock, from which deadlines follow.
    base_seconds: Option<f64>,
    copies: HashMap<(usize, Layout), Copies>,
}

/// A new array with these records.
fn upload(device: &Device, call: &Call, array: usize, layout: &Layout, records: &[u8]) -> Result<RawArray> {
    let shape = &call.arrays[array];
    let uploaded = RawArray::new(device, "sample", &shape.schema, &shape.allocated(), Some(layout))?;
    uploaded.write_records(records)?;
    Ok(uploaded)
}

impl<'a> Replay<'a> {
    pub fn load(id: SampleId, launch: Launch, device: &'a Device, report: &'a dyn Fn(Reply)) -> Result<Self> {
        let mut inputs = Vec::new();
        for &contents in &launch.contents {
            inputs.push(load_records(&id.capture, contents)?);
        }
        Ok(Self {
            id,
            device,
            report,
            launch,
            inputs,
            expected: Vec::new(),
            changes: Vec::new(),
            base_seconds: None,
            copies: HashMap::new(),
        })
    }

    /// Frees the arrays that none of these variants uses.
    pub fn keep_only(&mut self, variants: &[Variant]) {
        let used = |array: usize, layout: &Layout| {
            variants.iter().chain([&self.launch.base]).any(|v| v.layouts[array] == *layout)
        };
        self.copies.retain(|(array, layout), _| used(*array, layout));
    }

    pub fn input(&self, array: usize, layout: &Layout) -> Result<RawArray> {
        upload(self.device, &self.launch.call, array, layout, &self.inputs[array])
    }

    /// Puts the variant's arrays in the state that the launch found them in, for a launch that follows.
    fn restore(&mut self, variant: &Variant, extent: Extent) -> Result<()> {
        for (array, layout) in variant.layouts.iter().enumerate() {
            let key = (array, layout.clone());
            let mut copies = match self.copies.remove(&key) {
                Some(copies) => copies,
                None => Copies { working: self.input(array, layout)?, is_stale: false, original: None },
            };
            if copies.is_stale && !extent.skips(array) {
                let original = copies.original.take().map_or_else(|| self.input(array, layout), Ok)?;
                match self.changes.get(array).filter(|_| extent != Extent::Whole) {
                    Some(Some(Changes { leaves, positions })) => {
                        copies.working.copy_leaves_from(&original, leaves, positions.clone())?;
                    }
                    _ => {
                        let all = Vec::from_iter(0..self.launch.call.arrays[array].schema.leaves.len());
                        copies.working.copy_leaves_from(&original, &all, 0..self.inputs[array].len())?;
                    }
                }
                copies.original = Some(original);
            }
            copies.is_stale = self.launch.call.arrays[array].writable;
            self.copies.insert(key, copies);
        }
        Ok(())
    }

    fn arrays(&self, variant: &Variant) -> Vec<&RawArray> {
        let keys = variant.layouts.iter().cloned().enumerate();
        keys.map(|key| &self.copies[&key].working).collect()
    }

    /// Returns the share of the grid that has run.
    fn queue(
        &self,
        kernel: &Kernel,
        call: &Call,
        variant: &Variant,
        blocks: Blocks,
    ) -> matog_runtime::Result<f64> {
        // SAFETY: the arrays have the call's shapes. The application vouched for the kernel on these
        // contents, and if it was wrong, all that is lost is this process.
        unsafe { kernel.launch_blocks(call, &self.arrays(variant), &variant.settings, blocks) }
    }

    fn queue_own(&self, variant: &Variant, blocks: Blocks) -> matog_runtime::Result<f64> {
        self.queue(&self.launch.kernel, &self.launch.call, variant, blocks)
    }

    /// Runs a variant of the kernel, or of its reference if that is given a call. Returns the seconds by the clock.
    fn run(&mut self, variant: &Variant, reference_call: Option<&Call>) -> Result<f64> {
        self.restore(variant, Extent::Whole)?;
        let Launch { kernel, reference, call, .. } = &self.launch;
        let (kernel, call) = reference.as_ref().zip(reference_call).unwrap_or((kernel, call));
        kernel.compile_variant(call, variant)?;
        self.device.synchronize()?;
        // The base's time says nothing of how long a reference may take.
        (self.report)(Reply::Running(if reference_call.is_some() { None } else { self.base_seconds }));
        let start = Instant::now();
        self.queue(kernel, call, variant, Blocks::Reversed)?;
        self.device.synchronize()?;
        let seconds = start.elapsed().as_secs_f64();
        (self.report)(Reply::Working);
        Ok(seconds)
    }

    fn tolerance(&self, array: usize) -> Option<f64> {
        self.launch.kernel.program().tolerance(&self.launch.call, array)
    }

    /// Takes the compared arrays of a variant that has just run.
    fn take_output(&mut self, variant: &Variant) -> Vec<Option<RawArray>> {
        let mut output = Vec::new();
        for (array, layout) in variant.layouts.iter().enumerate() {
            let is_compared =
                self.launch.call.arrays[array].writable && self.tolerance(array) != Some(f64::INFINITY);
            let copies = if is_compared { self.copies.remove(&(array, layout.clone())) } else { None };
            output.push(copies.map(|copies| copies.working));
        }
        output
    }

    /// Finds the right output, unless that has been done.
    fn find_expected(&mut self) -> Result<()> {
        if self.base_seconds.is_some() {
            return Ok(());
        }
        let base = self.launch.base.clone();
        self.base_seconds = Some(self.run(&base, None)?);
        self.expected = self.take_output(&base);
        if let Some(reference) = &self.launch.reference {
            let (call, variant) =
                reference.as_reference(&self.launch.call, &base.layouts).context("the reference kernel")?;
            self.run(&variant, Some(&call)).context("the reference kernel")?;
            self.expected = self.take_output(&variant);
        }
        Ok(())
    }

    /// Finds what the right output changes, and shows `inspect` each compared array's records before and after.
    fn find_changes(&mut self, mut inspect: impl FnMut(usize, &[u8], &[u8])) -> Result<()> {
        self.find_expected()?;
        self.changes.clear();
        for (array, expected) in self.expected.iter().enumerate() {
            let after = expected.as_ref().map(RawArray::records).transpose()?;
            self.changes.push(after.map(|after| {
                inspect(array, &self.inputs[array], &after);
                Changes::between(&self.launch.call.arrays[array].schema, &self.inputs[array], &after)
            }));
        }
        Ok(())
    }

    fn ensure_changes(&mut self) -> Result<()> {
        if self.changes.is_empty() { self.find_changes(|_, _, _| {}) } else { Ok(()) }
    }

    /// How the output of a variant that has just run is wrong. Only one that the device has doubts about is downloaded.
    fn difference(&self, variant: &Variant) -> Result<Option<String>> {
        let Launch { kernel, call, .. } = &self.launch;
        for (array, (actual, expected)) in self.arrays(variant).into_iter().zip(&self.expected).enumerate() {
            let tolerance = self.tolerance(array);
            if let Some(expected) = expected
                && !actual.is_close_to(expected, &|scalar| tolerance.unwrap_or(default_tolerance(scalar)))?
                && let Some(found) = difference(
                    &call.arrays[array].schema,
                    &expected.records()?,
                    &actual.records()?,
                    tolerance,
                )
            {
                return Ok(Some(kernel.program().array_name(call, array) + &found));
            }
        }
        Ok(None)
    }

    fn changed_leaves(&self, array: usize) -> &[usize] {
        self.changes[array].as_ref().map_or(&[], |changes| &changes.leaves)
    }

    pub fn baseline(&mut self, library: &Library) -> Result<Baseline> {
        let mut writes_nan = false;
        let mut writes_numbers = false;
        let shapes = self.launch.call.arrays.clone();
        self.find_changes(|array, before, after| {
            for is_nan in changed_floats_are_nan(&shapes[array].schema, before, after) {
                writes_numbers |= !is_nan;
                writes_nan |= is_nan;
                if writes_numbers {
                    break;
                }
            }
        })?;
        let mut unsteady = None;
        let mut seconds = None;
        if self.launch.reference.is_none() {
            let base = self.launch.base.clone();
            seconds = Some(self.run(&base, None)?);
            unsteady = self.difference(&base)?;
        }
        let touched = library.touched(&self.launch)?;
        let mut only_read = touched.clone();
        for (array, leaves) in only_read.iter_mut().enumerate() {
            leaves.retain(|leaf| !self.changed_leaves(array).contains(leaf));
        }
        Ok(Baseline {
            touched,
            only_read,
            writes_nothing: (0..shapes.len()).all(|array| self.changed_leaves(array).is_empty()),
            writes_only_nan: writes_nan && !writes_numbers,
            unsteady,
            seconds,
        })
    }

    /// How a few blocks use the arrays, when the CPU runs them.
    pub fn trace(&mut self, on_cpu: &Library) -> Result<Vec<Option<Accesses>>> {
        self.ensure_changes()?;
        let Launch { kernel, call, base, .. } = on_cpu.launch(&self.id)?;
        kernel.compile_traced(&call, &base.settings)?;
        let mut arrays = Vec::new();
        for (array, layout) in kernel.traced_layouts(&call)?.iter().enumerate() {
            arrays.push(upload(&on_cpu.device, &call, array, layout, &self.inputs[array])?);
        }
        (self.report)(Reply::Running(None));
        // SAFETY: as in `queue`, and this thread is the only one that traces.
        let mut traced = unsafe { kernel.trace(&call, &Vec::from_iter(&arrays), &base.settings) }?;
        (self.report)(Reply::Working);
        // The compiler reports no store to what it has just reported a load of.
        for (array, accesses) in traced.iter_mut().enumerate() {
            for set in accesses.iter_mut().flat_map(|accesses| &mut accesses.leaf_sets) {
                set.stored.extend(set.loaded.iter().filter(|leaf| self.changed_leaves(array).contains(leaf)));
                set.stored.sort_unstable();
                set.stored.dedup();
            }
        }
        Ok(traced)
    }

    /// How the variant's output is wrong, if it is.
    pub fn check(&mut self, variant: &Variant) -> Result<Option<String>> {
        self.find_expected()?;
        self.run(variant, None)?;
        self.difference(variant)
    }

    /// The joules of one launch. Where a launch cannot simply be repeated, the arrays are restored before
    /// each, and the energy of that alone is taken off.
    pub fn joules(&mut self, variant: &Variant, sensor: &mut dyn Sensor) -> Result<f64> {
        self.ensure_changes()?;
        self.run(variant, None)?;
        let may_change = |array: usize| {
            let is_changed = self.changes[array].as_ref().is_none_or(|changes| !changes.leaves.is_empty());
            self.launch.call.arrays[array].writable && is_changed
        };
        let restores = (0..self.changes.len()).any(may_change);
        let seconds = self.base_seconds.unwrap_or(BATCH_SECONDS);
        let batch = (BATCH_SECONDS / seconds).clamp(1.0, 1000.0) as u32;
        self.restore(variant, Extent::Whole)?;
        (self.report)(Reply::Running(None));
        let mut measure = |launches: bool| {
            let work = || {
                for _ in 0..batch {
                    if restores {
                        self.restore(variant, Extent::Whole)?;
                    }
                    if launches {
                        self.queue_own(variant, Blocks::Reversed)?;
                    }
                }
                Ok(self.device.synchronize()?)
            };
            anyhow::Ok(energy::joules(sensor, work)? / f64::from(batch))
        };
        let whole = measure(true)?;
        let restoring = if restores { measure(false)? } else { 0.0 };
        (self.report)(Reply::Working);
        // Below this the difference is noise.
        Ok((whole - restoring).max(0.01 * whole))
    }

    /// The seconds of one trial, as those of the whole grid.
    fn trial(&mut self, variant: &Variant, timer: &mut Timer, conditions: Conditions) -> Result<f64> {
        let blocks =
            conditions.share.map_or(Blocks::Reversed, |share| Blocks::Part { start: PART_START, share });
        let extent = Extent::Changes { skipped: conditions.unrestored };
        if variant.settings.depends_on_launch_before() && conditions.cache != Cache::Cold {
            self.restore(variant, extent)?;
            self.queue_own(variant, Blocks::Forward)?;
        }
        self.restore(variant, extent)?;
        if conditions.cache == Cache::Cold {
            timer.empty_cache()?;
        }
        let mut share = 1.0;
        let seconds = timer.time(|| self.queue_own(variant, blocks).map(|run| share = run))?;
        Ok(seconds / share)
    }

    /// The variant's seconds. Where the cache is to be warm, the first trial fills it.
    pub fn time(&mut self, variant: &Variant, timer: &mut Timer, conditions: Conditions) -> Result<f64> {
        self.ensure_changes()?;
        self.launch.kernel.compile_variant(&self.launch.call, variant)?;
        // Making an array must not count towards the deadline. The second call makes those that restore the others.
        let extent = Extent::Changes { skipped: conditions.unrestored };
        let is_missing = |replay: &Self| {
            let lacks_original =
                |array, copies: &Copies| copies.is_stale && copies.original.is_none() && !extent.skips(array);
            let mut keys = variant.layouts.iter().cloned().enumerate();
            keys.any(|key| replay.copies.get(&key).is_none_or(|copies| lacks_original(key.0, copies)))
        };
        while is_missing(self) {
            self.restore(variant, extent)?;
        }
        // Said once, since waking the tuner between trials would disturb them.
        (self.report)(Reply::Running(self.base_seconds.map(|seconds| 2.0 * seconds)));
        let least = if conditions.cache == Cache::Warm { *TRIALS.start() } else { 1 };
        let mut times = Vec::new();
        let start = Instant::now();
        // Restoring large arrays can take far longer than a small launch on them.
        let has_time = |times: &[f64]| {
            times.iter().sum::<f64>() < TRIAL_SECONDS && start.elapsed().as_secs_f64() < 2.0 * TRIAL_SECONDS
        };
        while times.len() < least || times.len() < *TRIALS.end() && has_time(&times) {
            times.push(self.trial(variant, timer, conditions)?);
        }
        (self.report)(Reply::Working);
        Ok(times.into_iter().fold(f64::INFINITY, f64::min))
    }
}
