//! Sorts the launches of one kernel into sites.

use std::sync::Arc;

use super::site::LiveSite;
use crate::file::Digest;
use crate::plan::Section;
use crate::variant::Size;

/// Launches of further sizes share the nearest site.
const MAX_SITES: usize = 64;

/// What the launches of one site have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SiteKey {
    /// The leaf of the plan's decision tree.
    leaf: usize,
    /// See [`Size::bucket`].
    bucket: [u8; 2],
}

impl SiteKey {
    #[inline]
    pub fn new(leaf: usize, size: Size) -> Self {
        Self { leaf, bucket: size.bucket() }
    }

    fn size_distance(self, other: Self) -> u8 {
        let [threads, elements] = self.bucket;
        let [other_threads, other_elements] = other.bucket;
        threads.abs_diff(other_threads) + elements.abs_diff(other_elements)
    }
}

/// The sites of one kernel with one list of argument types.
pub(super) struct KernelSites {
    pub name: Arc<str>,
    pub signature: Digest,
    /// The element type and the rank of each distinct array.
    pub arrays: Vec<(Digest, usize)>,
    /// Which of `arrays` is in each slot.
    pub slots: Vec<usize>,
    pub sites: Vec<LiveSite>,
    /// The key of each site. They are kept apart from the sites so that searching them is quick.
    keys: Vec<SiteKey>,
}

impl KernelSites {
    pub fn new(name: &str, signature: Digest, arrays: Vec<(Digest, usize)>, slots: &[usize]) -> Self {
        Self {
            name: name.into(),
            signature,
            arrays,
            slots: slots.to_vec(),
            sites: Vec::new(),
            keys: Vec::new(),
        }
    }

    #[inline]
    pub fn find(&self, key: SiteKey) -> Option<usize> {
        self.keys.iter().position(|known| *known == key)
    }

    /// Returns the index of a site for launches that have none yet, and whether that site is new.
    #[cold]
    pub fn add_or_share(&mut self, leaf: usize, size: Size, plan: Option<&Section>) -> (usize, bool) {
        let key = SiteKey::new(leaf, size);
        let nearest = self.nearest(key);
        if self.sites.len() == MAX_SITES
            && let Some(nearest) = nearest
        {
            return (nearest, false);
        }
        let site = if let Some(plan) = plan
            && let Some(kernel) = plan.kernel(self.signature)
            && let Some(origin) = kernel.site(leaf, size)
        {
            LiveSite::planned(leaf, size, kernel, origin, &self.slots)
        } else if let Some(nearest) = nearest {
            LiveSite::inherit(&self.sites[nearest], size)
        } else {
            LiveSite::new(leaf, size)
        };
        self.sites.push(site);
        self.keys.push(key);
        (self.sites.len() - 1, true)
    }

    /// The site that is nearest in size, in the same leaf if that has any.
    fn nearest(&self, key: SiteKey) -> Option<usize> {
        (0..self.keys.len()).min_by_key(|&index| {
            let other = self.keys[index];
            (other.leaf != key.leaf, other.size_distance(key))
        })
    }
}
