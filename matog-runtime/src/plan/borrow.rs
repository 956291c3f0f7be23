//! What a device takes from a plan that was tuned on others.

use super::kernel::{KernelPlan, SitePlan};
use super::section::Section;
use crate::properties::Properties;

/// How unlike two devices of one backend are.
fn distance(one: &Properties, other: &Properties) -> f64 {
    let apart = |a: usize, b: usize| (a.max(1) as f64 / b.max(1) as f64).ln().abs();
    f64::from(one.architecture != other.architecture)
        + apart(one.multiprocessors, other.multiprocessors)
        + 0.25 * apart(one.memory, other.memory)
}

impl Section {
    /// The time on another device of the layouts that one of its sites schedules, over that device's best. Layouts
    /// that the other device never measured count as its slowest.
    fn slowdown_on(&self, other: &Self, kernel: &KernelPlan, site: &SitePlan) -> Option<f64> {
        let layouts = self.listed_layouts(kernel, site.choices.iter().find(|choice| choice.scheduled)?);
        let their_kernel = other.kernel(kernel.signature)?;
        let their_site =
            their_kernel.sites.iter().find(|theirs| theirs.size.bucket() == site.size.bucket())?;
        let choices = &their_site.choices;
        let times = || choices.iter().map(|choice| choice.seconds);
        let seconds =
            match choices.iter().find(|choice| other.listed_layouts(their_kernel, choice) == layouts) {
                Some(choice) => choice.seconds,
                None => times().filter(|seconds| seconds.is_finite()).fold(0.0, f64::max),
            };
        Some(seconds / times().fold(f64::INFINITY, f64::min))
    }

    /// The harmonic mean of its layouts' speed on these devices, each against its own best.
    fn portability(&self, devices: &[Self]) -> f64 {
        let mut slowdowns = Vec::new();
        for kernel in &self.kernels {
            for device in devices {
                slowdowns
                    .extend(kernel.sites.iter().filter_map(|site| self.slowdown_on(device, kernel, site)));
            }
        }
        slowdowns.len() as f64 / slowdowns.iter().sum::<f64>().max(f64::MIN_POSITIVE)
    }

    /// The section that an unknown device starts from: the nearest of its backend, or else the most portable.
    /// A GPU takes nothing from a CPU, or the other way round.
    pub(crate) fn borrowed(mut sections: Vec<Self>, device: &Properties) -> Option<Self> {
        sections.retain(|section| section.device.gpu == device.gpu);
        let same_backend = sections.iter().filter(|section| section.device.backend == device.backend);
        let nearest =
            same_backend.min_by(|a, b| distance(&a.device, device).total_cmp(&distance(&b.device, device)));
        let portable =
            || sections.iter().max_by(|a, b| a.portability(&sections).total_cmp(&b.portability(&sections)));
        let mut section = nearest.or_else(portable)?.clone();
        tracing::info!(device = device.name, from = section.device.name, "the plan is another device's");
        section.device = device.clone();
        // Its costs are only a first guess here, so the runtime goes on exploring.
        for kernel in &mut section.kernels {
            for index in 0..kernel.sites.len() {
                kernel.supersede(index, SitePlan { profiled: false, ..kernel.sites[index].clone() });
            }
        }
        Some(section)
    }
}
