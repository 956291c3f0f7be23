//! Replays one sampled launch with any variant.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{Call, Capture, RawArray, Variant, load_records};
use matog_runtime::{Device, Kernel, Layout};

use super::compare::{changed_floats_are_nan, changed_leaves, difference};
use super::protocol::{Baseline, Reply, SampleId, failure};
use super::timer::Timer;
use crate::energy::{self, Sensor};
use crate::knobs::base_variant;
use crate::measurement::LONG_SECONDS;

/// Each timing is the least of as many trials as fill this many seconds, within the two counts. A CPU's
/// last cache takes several runs to give up another variant's arrays.
const TRIAL_SECONDS: f64 = 4e-3;
const TRIALS: std::ops::RangeInclusive<usize> = 2..=16;

/// While energy is measured, about this much work is queued at a time, so that the device is seldom idle.
const BATCH_SECONDS: f64 = 5e-3;

/// An array in one layout. One that is written has a second copy to restore it from.
struct Copies {
    working: RawArray,
    original: Option<RawArray>,
}

pub(super) struct Replay<'a> {
    pub id: SampleId,
    device: &'a Device,
    report: &'a dyn Fn(Reply),
    pub kernel: Kernel,
    reference: Option<Kernel>,
    pub call: Call,
    pub base: Variant,
    /// The records of each array before the launch.
    inputs: Vec<Vec<u8>>,
    /// The right records after it, for the arrays that are compared.
    expected: Vec<Option<Vec<u8>>>,
    /// The base's time by the clock, from which deadlines follow.
    base_seconds: Option<f64>,
    copies: HashMap<(usize, Layout), Copies>,
}

impl<'a> Replay<'a> {
    pub fn load(id: SampleId, device: &'a Device, report: &'a dyn Fn(Reply)) -> Result<Self> {
        let capture = Capture::load(&id.capture)?;
        let site = capture.sites.get(id.site).context("the capture has changed")?;
        let sample = site.samples.get(id.sample).context("the capture has changed")?;
        let spec = &capture.kernels[site.kernel];
        let kernel = Kernel::from_spec(device, spec.clone())?;
        let reference = match &spec.reference {
            Some(reference) => Some(Kernel::from_spec(device, (**reference).clone())?),
            None => None,
        };
        let base = base_variant(kernel.program(), &sample.call, &site.limits, device.driver().properties())?;
        let mut inputs = Vec::new();
        for &contents in &sample.contents {
            inputs.push(load_records(&id.capture, contents)?);
        }
        Ok(Self {
            device,
            report,
            reference,
            base,
            kernel,
            call: sample.call.clone(),
            inputs,
            expected: Vec::new(),
            base_seconds: None,
            copies: HashMap::new(),
            id,
        })
    }

    /// Frees the arrays that none of these variants uses.
    pub fn keep_only(&mut self, variants: &[Variant]) {
        let used = |array: usize, layout: &Layout| {
            variants.iter().chain([&self.base]).any(|v| v.layouts[array] == *layout)
        };
        self.copies.retain(|(array, layout), _| used(*array, layout));
    }

    pub fn input(&self, array: usize, layout: &Layout) -> Result<RawArray> {
        let shape = &self.call.arrays[array];
        let input = RawArray::new(self.device, "sample", &shape.schema, &shape.allocated(), Some(layout))?;
        input.write_records(&self.inputs[array])?;
        Ok(input)
    }

    fn make_copies(&mut self, variant: &Variant) -> Result<()> {
        for (array, layout) in variant.layouts.iter().enumerate() {
            let key = (array, layout.clone());
            if !self.copies.contains_key(&key) {
                let is_written = self.call.arrays[array].writable;
                let original = if is_written { Some(self.input(array, layout)?) } else { None };
                self.copies.insert(key, Copies { working: self.input(array, layout)?, original });
            }
        }
        Ok(())
    }

    /// Puts the variant's arrays in the state that the launch found them in.
    fn restore(&mut self, variant: &Variant) -> Result<()> {
        self.make_copies(variant)?;
        for key in variant.layouts.iter().cloned().enumerate() {
            if let Some(Copies { working, original: Some(original) }) = self.copies.get_mut(&key) {
                working.copy_from(original)?;
            }
        }
        Ok(())
    }

    fn arrays(&self, variant: &Variant) -> Vec<&RawArray> {
        let keys = variant.layouts.iter().cloned().enumerate();
        keys.map(|key| &self.copies[&key].working).collect()
    }

    fn launch(&self, kernel: &Kernel, call: &Call, variant: &Variant) -> matog_runtime::Result<()> {
        // SAFETY: the arrays have the call's shapes. The application vouched for the kernel on these
        // contents, and if it was wrong, all that is lost is this process.
        unsafe { kernel.launch_with(call, &self.arrays(variant), &variant.settings) }
    }

    /// Runs a variant of the kernel, or of its reference if that is given a call. Returns the records that are compared.
    fn output(&mut self, variant: &Variant, reference_call: Option<&Call>) -> Result<Vec<Option<Vec<u8>>>> {
        self.restore(variant)?;
        let (kernel, call) =
            self.reference.as_ref().zip(reference_call).unwrap_or((&self.kernel, &self.call));
        kernel.compile_variant(call, variant)?;
        // The base's time says nothing of how long a reference may take.
        (self.report)(Reply::Running(if reference_call.is_some() { None } else { self.base_seconds }));
        let start = Instant::now();
        self.launch(kernel, call, variant)?;
        self.device.synchronize()?;
        self.base_seconds.get_or_insert(start.elapsed().as_secs_f64());
        (self.report)(Reply::Working);
        let mut output = Vec::new();
        for (index, array) in self.arrays(variant).into_iter().enumerate() {
            let is_compared =
                self.call.arrays[index].writable && self.tolerance(index) != Some(f64::INFINITY);
            output.push(if is_compared { Some(array.records()?) } else { None });
        }
        Ok(output)
    }

    fn tolerance(&self, array: usize) -> Option<f64> {
        self.kernel.program().tolerance(&self.call, array)
    }

    fn difference(&self, output: &[Option<Vec<u8>>]) -> Option<String> {
        for (array, shape) in self.call.arrays.iter().enumerate() {
            if let Some(Some(expected)) = self.expected.get(array)
                && let Some(actual) = &output[array]
                && let Some(found) = difference(&shape.schema, expected, actual, self.tolerance(array))
            {
                return Some(self.kernel.program().array_name(&self.call, array) + &found);
            }
        }
        None
    }

    /// Finds the right output, unless that has been done.
    pub fn find_expected(&mut self) -> Result<()> {
        if self.base_seconds.is_none() {
            self.expected = self.output(&self.base.clone(), None)?;
            if let Some(reference) = &self.reference {
                let (call, variant) =
                    reference.as_reference(&self.call, &self.base.layouts).context("the reference kernel")?;
                self.expected = self.output(&variant, Some(&call)).context("the reference kernel")?;
            }
        }
        Ok(())
    }

    /// The leaves of each array that the kernel uses.
    fn touched_leaves(&self) -> Result<Vec<Vec<usize>>> {
        match self.kernel.touched(&self.call, &self.base.settings).map_err(anyhow::Error::from) {
            // Only groupings are proposed from this, so tuning can do without. But the answer is stored, so a
            // failure of the machine must not pass for one.
            Err(error) if failure(&error).is_final() => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    /// Those of these leaves of an array that the launch is not seen to change.
    fn unchanged_leaves(&self, array: usize, leaves: &[usize]) -> Vec<usize> {
        let mut unchanged = leaves.to_vec();
        if let Some(after) = &self.expected[array] {
            let changed = changed_leaves(&self.call.arrays[array].schema, &self.inputs[array], after);
            unchanged.retain(|&leaf| !changed[leaf]);
        }
        unchanged
    }

    pub fn baseline(&mut self) -> Result<Baseline> {
        self.find_expected()?;
        let mut unsteady = None;
        if self.reference.is_none() {
            let second_output = self.output(&self.base.clone(), None)?;
            unsteady = self.difference(&second_output);
        }
        let mut writes_nothing = true;
        let mut writes_nan = false;
        let mut writes_numbers = false;
        for (array, shape) in self.call.arrays.iter().enumerate() {
            let before = &self.inputs[array];
            let Some(after) = &self.expected[array] else { continue };
            writes_nothing &= before == after;
            for is_nan in changed_floats_are_nan(&shape.schema, before, after) {
                if !is_nan {
                    writes_numbers = true;
                    break;
                }
                writes_nan = true;
            }
        }
        let touched = self.touched_leaves()?;
        let only_read =
            touched.iter().enumerate().map(|(array, leaves)| self.unchanged_leaves(array, leaves)).collect();
        Ok(Baseline {
            touched,
            only_read,
            writes_nothing,
            writes_only_nan: writes_nan && !writes_numbers,
            unsteady,
        })
    }

    /// How the variant's output is wrong, if it is.
    pub fn check(&mut self, variant: &Variant) -> Result<Option<String>> {
        self.find_expected()?;
        let output = self.output(variant, None)?;
        Ok(self.difference(&output))
    }

    /// The joules of one launch. Where a launch cannot simply be repeated, the arrays are restored before
    /// each, and the energy of that alone is taken off.
    pub fn joules(&mut self, variant: &Variant, sensor: &mut dyn Sensor) -> Result<f64> {
        self.find_expected()?;
        let once = self.output(variant, None)?;
        let changed = |(array, after): (usize, &Option<Vec<u8>>)| {
            self.call.arrays[array].writable && after.as_ref() != Some(&self.inputs[array])
        };
        let restores = once.iter().enumerate().any(changed);
        let seconds = self.base_seconds.unwrap_or(BATCH_SECONDS);
        let batch = (BATCH_SECONDS / seconds).clamp(1.0, 1000.0) as u32;
        (self.report)(Reply::Running(None));
        let mut measure = |launches: bool| {
            let work = || {
                for _ in 0..batch {
                    if restores {
                        self.restore(variant)?;
                    }
                    if launches {
                        self.launch(&self.kernel, &self.call, variant)?;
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

    /// The variant's seconds. The first trial also warms the caches as a previous launch would have.
    pub fn time(&mut self, variant: &Variant, timer: &Timer) -> Result<f64> {
        self.kernel.compile_variant(&self.call, variant)?;
        self.make_copies(variant)?;
        // Said once, since waking the tuner between trials would disturb them.
        (self.report)(Reply::Running(self.base_seconds.map(|seconds| 2.0 * seconds)));
        let least = if self.base_seconds > Some(LONG_SECONDS) { 1 } else { *TRIALS.start() };
        let mut times = Vec::new();
        let start = Instant::now();
        // Restoring large arrays can take far longer than a small launch on them.
        let has_time = |times: &[f64]| {
            times.iter().sum::<f64>() < TRIAL_SECONDS && start.elapsed().as_secs_f64() < 3.0 * TRIAL_SECONDS
        };
        while times.len() < least || times.len() < *TRIALS.end() && has_time(&times) {
            if variant.settings.depends_on_launch_before() {
                self.restore(variant)?;
                // SAFETY: as in `launch`.
                unsafe { self.kernel.launch_before(&self.call, &self.arrays(variant), &variant.settings) }?;
            }
            self.restore(variant)?;
            times.push(timer.time(|| self.launch(&self.kernel, &self.call, variant))?);
        }
        (self.report)(Reply::Working);
        Ok(times.into_iter().fold(f64::INFINITY, f64::min))
    }
}
