//! What a profile found right and wrong in a kernel. It holds for all of the kernel's inputs, and outlives what
//! later runs learn.

use super::kernel::{Choice, KernelPlan, SitePlan};
use super::tree::Node;
use crate::variant::{Settings, VerifiedBlock};

impl KernelPlan {
    fn profiled_choices(&self) -> impl Iterator<Item = &Choice> {
        self.sites.iter().filter(|site| site.profiled).flat_map(|site| &site.choices)
    }

    /// Whether a profile has checked its variants. A plan does not list the settings that were rejected, so such a
    /// kernel runs only with its defaults or with [verified](Self::verified) settings.
    pub(crate) fn is_profiled(&self) -> bool {
        self.sites.iter().any(|site| site.profiled)
    }

    /// The settings that a profile found right. They may repeat.
    pub(crate) fn verified(&self) -> impl Iterator<Item = &Settings> {
        self.profiled_choices().filter_map(|choice| choice.settings.as_ref())
    }

    /// The block sizes that a profile found right.
    pub(crate) fn verified_blocks(&self) -> Vec<VerifiedBlock> {
        let mut blocks = Vec::new();
        for site in self.sites.iter().filter(|site| site.profiled) {
            let settings = site.choices.iter().filter_map(|choice| choice.settings.as_ref());
            blocks.extend(settings.map(|settings| VerifiedBlock { block: settings.block, size: site.size }));
        }
        blocks.dedup();
        blocks
    }

    /// Whether these settings of one of its choices may run.
    pub(crate) fn permits(&self, settings: &Settings) -> bool {
        !self.is_profiled() || self.verified().any(|verified| verified == settings)
    }

    /// A choice for each combination of layouts in which a profile saw the kernel fail. If another input is
    /// scheduled in those layouts, the failure was that of the settings.
    pub(crate) fn rejected(&self) -> Vec<&Choice> {
        let mut failed =
            Vec::from_iter(self.profiled_choices().filter(|choice| choice.seconds.is_infinite()));
        let scheduled = || self.profiled_choices().filter(|choice| choice.scheduled);
        failed.retain(|choice| scheduled().all(|other| other.layouts != choice.layouts));
        failed.sort_by_key(|choice| &choice.layouts);
        failed.dedup_by_key(|choice| &choice.layouts);
        failed
    }

    /// Has launches take `site` in place of the one at `index`. A profiled site stays listed, for its verdicts.
    pub(crate) fn supersede(&mut self, index: usize, site: SitePlan) {
        if !self.sites[index].profiled {
            self.sites[index] = site;
            return;
        }
        for node in &mut self.tree.nodes {
            let Node::Leaf(leaf) = node else { continue };
            for listed in leaf.general.iter_mut().chain(&mut leaf.particular) {
                if *listed == index {
                    *listed = self.sites.len();
                }
            }
        }
        self.sites.push(site);
    }
}
