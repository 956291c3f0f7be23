//! Writes what the policy has learned as a section of a plan, so that a later run can start from it.

use super::kernel_sites::KernelSites;
use super::policy::Policy;
use super::site::LiveSite;
use crate::plan::{Choice, InitialLayout, KernelPlan, Leaf, Section, SitePlan, Tree};
use crate::properties::Properties;

impl Policy {
    /// The plan that the policy started from, with what it has learned since.
    pub fn section(&self, device: &Properties) -> Section {
        let mut section = match &self.plan {
            Some(plan) => Section::clone(plan),
            None => Section { device: device.clone(), overhead: self.overhead, ..Section::default() },
        };
        let families = self.save_layout_sets(&mut section);
        self.save_initial_layouts(&mut section, &families);
        for kernel in &self.kernels {
            for site in &kernel.sites {
                save_site(&mut section, kernel, site);
            }
        }
        section
    }

    /// Returns the index in the section's families of each layout set.
    fn save_layout_sets(&self, section: &mut Section) -> Vec<usize> {
        let mut families = Vec::new();
        for layout_set in &self.layout_sets {
            if let Some(index) = section.family(layout_set.schema, layout_set.rank) {
                section.families[index] = layout_set.to_family();
                families.push(index);
            } else {
                families.push(section.families.len());
                section.families.push(layout_set.to_family());
            }
        }
        families
    }

    fn save_initial_layouts(&self, section: &mut Section, families: &[usize]) {
        for record in &self.initial_layouts.records {
            let allowed = self.layout_sets[record.layout_set].allowed_by_default;
            let Some(layout) = record.best_layout(allowed) else { continue };
            let name = record.name.clone();
            let family = families[record.layout_set];
            let is_same_array = |other: &InitialLayout| other.name == name && other.family == family;
            if section.initial_layouts.iter().any(is_same_array) && !record.covers_every_launch(layout) {
                continue;
            }
            section.initial_layouts.retain(|other| !is_same_array(other));
            section.initial_layouts.push(InitialLayout { name, family, layouts: Tree::leaf(layout as u8) });
        }
    }
}

/// Replaces the plan's site that this one started from if their sizes are alike, and adds a site otherwise.
fn save_site(section: &mut Section, kernel: &KernelSites, site: &LiveSite) {
    let Some(learned) = learned_site(kernel, site) else { return };
    let plan = find_or_add_kernel(section, kernel);
    if let Some(origin) = site.origin
        && plan.sites[origin].size.bucket() == site.size.bucket()
    {
        plan.supersede(origin, learned);
    } else {
        plan.tree.leaf_mut(site.leaf).general.push(plan.sites.len());
        plan.sites.push(learned);
    }
}

fn find_or_add_kernel<'a>(section: &'a mut Section, kernel: &KernelSites) -> &'a mut KernelPlan {
    let known = section.kernels.iter().position(|plan| plan.signature == kernel.signature);
    let index = known.unwrap_or_else(|| {
        section.kernels.push(KernelPlan {
            name: kernel.name.to_string(),
            repeating: 0,
            verified_constants: Vec::new(),
            signature: kernel.signature,
            families: kernel.arrays.clone(),
            sites: Vec::new(),
            tree: Tree::leaf(Leaf::default()),
        });
        section.kernels.len() - 1
    });
    &mut section.kernels[index]
}

/// What a site has measured in the regime that it spent most time in, unless that is the profiled one.
fn learned_site(kernel: &KernelSites, site: &LiveSite) -> Option<SitePlan> {
    let regime = site.arms.estimates.regimes.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
    if regime.profiled {
        return None;
    }
    let mut choices = Vec::new();
    for (arm, estimate) in site.arms.list.iter().zip(&regime.estimates) {
        let cost = if arm.failed { Some(f64::INFINITY) } else { estimate.measured_cost() };
        let Some(cost) = cost else { continue };
        let mut layouts = vec![0; kernel.arrays.len()];
        for (slot, &array) in kernel.slots.iter().enumerate() {
            layouts[array] = arm.layouts.get(slot) as u8;
        }
        choices.push(Choice {
            layouts,
            settings: arm.settings.as_deref().cloned(),
            seconds: cost * site.size.work(),
            scheduled: false,
        });
    }
    choices.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let fastest = choices.first_mut()?;
    fastest.scheduled = true;
    let mut forecasts = vec![Vec::new(); kernel.arrays.len()];
    for (slot, &array) in kernel.slots.iter().enumerate() {
        forecasts[array] = site.forecasts.learned(slot);
    }
    Some(SitePlan { size: site.size, choices, forecasts, profiled: false })
}
