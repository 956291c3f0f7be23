//! What a device takes from a plan that was tuned on others.

use super::{Section, SitePlan};
use crate::backend::Properties;

impl Section {
    /// The harmonic mean of its layouts' speed on these devices, each against its own best. Layouts that a
    /// device never measured count as its slowest.
    fn portability(&self, devices: &[Self]) -> f64 {
        let mut slowdowns = Vec::new();
        for (kernel, device) in
            self.kernels.iter().flat_map(|kernel| devices.iter().map(move |device| (kernel, device)))
        {
            let Some(theirs) = device.kernel(kernel.signature) else { continue };
            for site in &kernel.sites {
                let chosen = site.choices.iter().find(|choice| choice.scheduled);
                let same = theirs.sites.iter().find(|other| other.size.bucket() == site.size.bucket());
                let Some((chosen, same)) = chosen.zip(same) else { continue };
                let layouts = self.named(kernel, chosen);
                let seconds = || same.choices.iter().map(|choice| choice.seconds);
                let there = same.choices.iter().find(|choice| device.named(theirs, choice) == layouts);
                let slowest = || seconds().filter(|seconds| seconds.is_finite()).fold(0.0, f64::max);
                slowdowns.push(
                    there.map_or_else(slowest, |choice| choice.seconds)
                        / seconds().fold(f64::INFINITY, f64::min),
                );
            }
        }
        slowdowns.len() as f64 / slowdowns.iter().sum::<f64>().max(f64::MIN_POSITIVE)
    }

    /// The section that an unknown device starts from: the nearest of its backend, or else the most portable.
    /// A GPU takes nothing from a CPU, or the other way round.
    pub(crate) fn borrowed(mut sections: Vec<Self>, device: &Properties) -> Option<Self> {
        sections.retain(|section| section.device.gpu == device.gpu);
        let apart = |a: usize, b: usize| (a.max(1) as f64 / b.max(1) as f64).ln().abs();
        let distance = |Self { device: other, .. }: &Self| {
            f64::from(u8::from(other.architecture != device.architecture))
                + apart(other.multiprocessors, device.multiprocessors)
                + 0.25 * apart(other.memory, device.memory)
        };
        let kin = sections.iter().filter(|section| section.device.backend == device.backend);
        let nearest = kin.min_by(|a, b| distance(a).total_cmp(&distance(b)));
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
