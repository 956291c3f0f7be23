//! Replays one sampled launch with any variant.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{Call, Capture, RawArray, Variant, load_records};
use matog_runtime::{Device, Kernel, Layout};

use super::compare::{changed_floats_are_nan, changed_leaves, difference};
use super::protocol::{Baseline, Reply, SampleId};
use super::server::{Timer, failure};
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
struct Laid {
    working: RawArray,
    pristine: Option<RawArray>,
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
    laid: HashMap<(usize, Layout), Laid>,
}

impl<'a> Replay<'a> {
    pub fn load(id: SampleId, device: &'a Device, report: &'a dyn Fn(Reply)) -> Result<Self> {
        let capture = Capture::load(&id.capture)?;
        let site = capture.sites.get(id.site).context("the capture has changed")?;
        let sample = site.samples.get(id.sample).context("the capture has changed")?;
        let spec = &capture.kernels[site.kernel];
        let kernel = Kernel::from_spec(device, spec.clone())?;
        Ok(Self {
            device,
            report,
            reference: spec.reference.clone().map(|spec| Kernel::from_spec(device, *spec)).transpose()?,
            base: base_variant(kernel.program(), &sample.call, &site.limits, device.driver().properties())?,
            kernel,
            call: sample.call.clone(),
            inputs: sample
                .contents
                .iter()
                .map(|&contents| load_records(&id.capture, contents))
                .collect::<Result<_, _>>()?,
            expected: Vec::new(),
            base_seconds: None,
            laid: HashMap::new(),
            id,
        })
    }

    /// Frees the arrays that none of these variants uses.
    pub fn keep_only(&mut self, variants: &[Variant]) {
        let used = |array: usize, layout: &Layout| {
            variants.iter().chain([&self.base]).any(|v| v.layouts[array] == *layout)
        };
        self.laid.retain(|(array, layout), _| used(*array, layout));
    }

    pub fn input(&self, array: usize, layout: &Layout) -> Result<RawArray> {
        let shape = &self.call.arrays[array];
        let input = RawArray::new(self.device, "sample", &shape.schema, &shape.allocated(), Some(layout))?;
        input.write_records(&self.inputs[array])?;
        Ok(input)
    }

    fn lay_out(&mut self, variant: &Variant) -> Result<()> {
        for (array, layout) in variant.layouts.iter().enumerate() {
            let key = (array, layout.clone());
            if !self.laid.contains_key(&key) {
                let pristine =
                    self.call.arrays[array].writable.then(|| self.input(array, layout)).transpose()?;
                self.laid.insert(key, Laid { working: self.input(array, layout)?, pristine });
            }
        }
        Ok(())
    }

    /// Puts the variant's arrays in the state that the launch found them in.
    fn restore(&mut self, variant: &Variant) -> Result<()> {
        self.lay_out(variant)?;
        for key in variant.layouts.iter().cloned().enumerate() {
            if let Some(Laid { working, pristine: Some(pristine) }) = self.laid.get_mut(&key) {
                working.copy_from(pristine)?;
            }
        }
        Ok(())
    }

    fn arrays(&self, variant: &Variant) -> Vec<&RawArray> {
        variant
            .layouts
            .iter()
            .enumerate()
            .map(|(array, layout)| &self.laid[&(array, layout.clone())].working)
            .collect()
    }

    fn launch(&self, kernel: &Kernel, variant: &Variant) -> matog_runtime::Result<()> {
        // SAFETY: the arrays have the call's shapes. The application vouched for the kernel on these
        // contents, and if it was wrong, all that is lost is this process.
        unsafe { kernel.launch_with(&self.call, &self.arrays(variant), &variant.settings) }
    }

    /// Runs a variant of the kernel or of its reference. Returns the records that are compared.
    fn output(&mut self, variant: &Variant, of_reference: bool) -> Result<Vec<Option<Vec<u8>>>> {
        self.restore(variant)?;
        let kernel = self.reference.as_ref().filter(|_| of_reference).unwrap_or(&self.kernel);
        kernel.compile_variant(&self.call, variant)?;
        (self.report)(Reply::Running(self.base_seconds.filter(|_| !of_reference)));
        let start = Instant::now();
        self.launch(kernel, variant).and_then(|()| self.device.synchronize())?;
        self.base_seconds.get_or_insert(start.elapsed().as_secs_f64());
        (self.report)(Reply::Working);
        let compared =
            |array: usize| self.call.arrays[array].writable && self.tolerance(array) != Some(f64::INFINITY);
        let records =
            |(array, raw): (usize, &RawArray)| Ok(compared(array).then(|| raw.records()).transpose()?);
        self.arrays(variant).into_iter().enumerate().map(records).collect()
    }

    fn tolerance(&self, array: usize) -> Option<f64> {
        self.kernel.program().tolerance(&self.call, array)
    }

    fn difference(&self, actual: &[Option<Vec<u8>>]) -> Option<String> {
        self.expected.iter().zip(actual).enumerate().find_map(|(array, (expected, actual))| {
            let found = difference(
                &self.call.arrays[array].schema,
                expected.as_ref()?,
                actual.as_ref()?,
                self.tolerance(array),
            )?;
            Some(self.kernel.program().array_name(&self.call, array) + &found)
        })
    }

    /// Finds the right output, unless that has been done.
    pub fn establish(&mut self) -> Result<()> {
        if self.base_seconds.is_none() {
            self.expected = self.output(&self.base.clone(), false)?;
            if let Some(reference) = &self.reference {
                let settings = reference.program().base(&self.call, self.device.driver().properties())?;
                let variant = Variant { settings, ..self.base.clone() };
                self.expected = self.output(&variant, true).context("the reference kernel")?;
            }
        }
        Ok(())
    }

    pub fn baseline(&mut self) -> Result<Baseline> {
        self.establish()?;
        let again = match &self.reference {
            Some(_) => None,
            None => Some(self.output(&self.base.clone(), false)?),
        };
        let shapes = self.call.arrays.iter().zip(&self.inputs).zip(&self.expected);
        let written: Vec<_> = shapes
            .filter_map(|((shape, before), after)| Some((&shape.schema, before, after.as_ref()?)))
            .collect();
        let mut nans = written
            .iter()
            .flat_map(|(schema, before, after)| changed_floats_are_nan(schema, before, after))
            .peekable();
        let touched = match self.kernel.touched(&self.call, &self.base.settings).map_err(anyhow::Error::from)
        {
            Ok(touched) => touched,
            // Only groupings are proposed from this, so they can do without. But the answer is stored.
            Err(error) if failure(&error).is_final() => Vec::new(),
            Err(error) => return Err(error),
        };
        let only_read = |(array, leaves): (usize, &Vec<usize>)| {
            let schema = &self.call.arrays[array].schema;
            let changed =
                self.expected[array].as_ref().map(|after| changed_leaves(schema, &self.inputs[array], after));
            leaves
                .iter()
                .copied()
                .filter(|&leaf| changed.as_ref().is_none_or(|changed| !changed[leaf]))
                .collect()
        };
        Ok(Baseline {
            only_read: touched.iter().enumerate().map(only_read).collect(),
            touched,
            writes_nothing: written.iter().all(|(_, before, after)| before == after),
            writes_only_nan: nans.peek().is_some() && nans.all(|is_nan| is_nan),
            unsteady: again.and_then(|again| self.difference(&again)),
        })
    }

    /// How the variant's output is wrong, if it is.
    pub fn check(&mut self, variant: &Variant) -> Result<Option<String>> {
        self.establish()?;
        let output = self.output(variant, false)?;
        Ok(self.difference(&output))
    }

    /// The joules of one launch. Where a launch cannot simply be repeated, the arrays are restored before
    /// each, and the energy of that alone is taken off.
    pub fn joules(&mut self, variant: &Variant, sensor: &mut dyn Sensor) -> Result<f64> {
        self.establish()?;
        let once = self.output(variant, false)?;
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
                    restores.then(|| self.restore(variant)).transpose()?;
                    launches.then(|| self.launch(&self.kernel, variant)).transpose()?;
                }
                Ok(self.device.synchronize()?)
            };
            anyhow::Ok(energy::joules(sensor, work)? / f64::from(batch))
        };
        let whole = measure(true)?;
        let restoring = restores.then(|| measure(false)).transpose()?.unwrap_or(0.0);
        (self.report)(Reply::Working);
        // Below this the difference is noise.
        Ok((whole - restoring).max(0.01 * whole))
    }

    /// The variant's seconds. The first trial also warms the caches as a previous launch would have.
    pub fn time(&mut self, variant: &Variant, timer: &Timer) -> Result<f64> {
        self.kernel.compile_variant(&self.call, variant)?;
        self.lay_out(variant)?;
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
            self.restore(variant)?;
            times.push(timer.time(|| self.launch(&self.kernel, variant))?);
        }
        (self.report)(Reply::Working);
        Ok(times.into_iter().fold(f64::INFINITY, f64::min))
    }
}
