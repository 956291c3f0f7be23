//! From a plan to the policy's state, and back.

use std::sync::Arc;

use super::beliefs::{Beliefs, Estimate};
use super::market::{UNLISTED, ZEROS};
use super::site::LiveSite;
use super::{Kernel, Policy};
use crate::plan::{Choice, Forecast, InitialLayout, KernelPlan, Leaf, Section, SitePlan, Tree};
use crate::properties::Properties;
use crate::variant::Size;

impl LiveSite {
    /// A site for launches of `size`, whose slots are these arrays, from the plan's site `origin`.
    pub(super) fn planned(
        leaf: usize,
        size: Size,
        kernel: &KernelPlan,
        origin: usize,
        slots: &[usize],
    ) -> Self {
        let plan = &kernel.sites[origin];
        let rejected = kernel.rejected();
        let is_sound = |choice: &&Choice| rejected.iter().all(|other| other.layouts != choice.layouts);
        let choices = Vec::from_iter(plan.choices.iter().filter(is_sound).chain(rejected.iter().copied()));
        let cost = |choice: &Choice| {
            Some(choice.seconds / plan.size.work()).filter(|cost| cost.is_normal() && *cost > 0.0)
        };
        let estimates = choices.iter().map(|choice| Estimate::known(cost(choice))).collect();
        let mut site = Self::new(leaf, size, Beliefs::new(estimates, plan.profiled));
        for choice in choices {
            let layouts = slots
                .iter()
                .map(|&array| choice.layouts.get(array).map_or(UNLISTED, |&layout| layout.into()));
            let settings = choice.settings.clone().filter(|settings| kernel.permits(settings));
            let mut arm = site.new_arm(layouts.collect(), settings.map(Arc::new));
            arm.broken = choice.seconds.is_infinite();
            site.arms.push(arm);
        }
        let row = |forecast: &Forecast| {
            let mut row = ZEROS.map(|_| f32::INFINITY);
            row.iter_mut().zip(&forecast.costs).for_each(|(cell, &cost)| *cell = cost as f32);
            (forecast.previous, row)
        };
        let forecasts = |&array: &usize| plan.forecasts.get(array).into_iter().flatten().map(row).collect();
        site.origin = Some(origin);
        site.forecasts = slots.iter().map(forecasts).collect();
        site
    }

    /// What it learned in the regime that it spent most time in, unless that is the profiled one.
    fn learned(&self, kernel: &Kernel) -> Option<SitePlan> {
        let regime = self.beliefs.regimes.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
        let mut choices = Vec::new();
        for (arm, estimate) in self.arms.iter().zip(&regime.estimates) {
            let cost = if arm.broken { Some(f64::INFINITY) } else { estimate.measured() };
            let mut layouts = vec![0; kernel.arrays.len()];
            kernel
                .slots
                .iter()
                .enumerate()
                .for_each(|(slot, &array)| layouts[array] = arm.layouts.get(slot) as u8);
            choices.extend(cost.map(|cost| Choice {
                layouts,
                settings: arm.settings.as_deref().cloned(),
                seconds: cost * self.size.work(),
                scheduled: false,
            }));
        }
        choices.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        choices.first_mut().filter(|_| !regime.profiled)?.scheduled = true;
        Some(SitePlan { size: self.size, choices, forecasts: Vec::new(), profiled: false })
    }
}

impl Policy {
    /// The plan that it started from, with what it has learned since.
    pub fn section(&self, device: &Properties) -> Section {
        let empty = || Section { device: device.clone(), overhead: self.overhead, ..Section::default() };
        let mut section = self.plan.as_deref().cloned().unwrap_or_else(empty);
        let mut families = Vec::new();
        for market in &self.markets {
            let index = section.family(market.schema, market.rank).unwrap_or(section.families.len());
            section.families.splice(index..section.families.len().min(index + 1), [market.family()]);
            families.push(index);
        }
        for tally in &self.births.tallies {
            let name = tally.name.clone();
            let family = families[tally.market];
            if let Some(layout) = tally.best_initial_layout(self.markets[tally.market].open) {
                section.initial_layouts.retain(|birth| (&birth.name, birth.family) != (&name, family));
                section.initial_layouts.push(InitialLayout {
                    name,
                    family,
                    layouts: Tree::leaf(layout as u8),
                });
            }
        }
        for kernel in &self.kernels {
            for (site, learned) in kernel.sites.iter().filter_map(|site| Some((site, site.learned(kernel)?)))
            {
                let index = section.kernels.iter().position(|plan| plan.signature == kernel.signature);
                let index = index.unwrap_or_else(|| {
                    let name = kernel.name.to_string();
                    let signature = kernel.signature;
                    section.kernels.push(KernelPlan {
                        name,
                        signature,
                        families: kernel.arrays.clone(),
                        sites: Vec::new(),
                        tree: Tree::leaf(Leaf::default()),
                    });
                    section.kernels.len() - 1
                });
                let plan = &mut section.kernels[index];
                match site.origin.filter(|&origin| plan.sites[origin].size.bucket() == site.size.bucket()) {
                    Some(origin) => plan.supersede(origin, learned),
                    None => {
                        plan.tree.leaf_mut(site.leaf).general.push(plan.sites.len());
                        plan.sites.push(learned);
                    }
                }
            }
        }
        section
    }
}
