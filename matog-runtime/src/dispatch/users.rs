//! The kernels that have used an array, whose code must be ready before the array changes its layout.

use std::sync::{Arc, Weak};

use super::cache::VariantCache;

/// An array remembers this many of its places in kernels.
const MAX_USERS: usize = 16;

/// Each kernel comes with the array's position among its distinct arrays.
#[derive(Default)]
pub(crate) struct Users(Vec<(Weak<VariantCache>, usize)>);

impl Users {
    pub fn add(&mut self, user: &Arc<VariantCache>, position: usize) {
        if self.0.iter().any(|(known, at)| known.as_ptr() == Arc::as_ptr(user) && *at == position) {
            return;
        }
        self.0.retain(|(known, _)| known.strong_count() > 0);
        if self.0.len() < MAX_USERS {
            self.0.push((Arc::downgrade(user), position));
        }
    }

    /// Those that still exist, apart from one.
    pub fn others(&self, one: &Arc<VariantCache>) -> impl Iterator<Item = (Arc<VariantCache>, usize)> {
        let others = self.0.iter().filter(move |(known, _)| known.as_ptr() != Arc::as_ptr(one));
        others.filter_map(|(known, position)| Some((known.upgrade()?, *position)))
    }
}
