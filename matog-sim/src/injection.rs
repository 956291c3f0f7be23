//! The failures that a test asks for.

/// Picks a run of calls of one kind, from some time on.
#[derive(Default)]
pub struct Selection {
    /// How many calls come before the run.
    pub first: u64,
    pub count: u64,
}

impl Selection {
    /// Counts a call, and returns whether it is picked.
    pub fn picks_next(&mut self) -> bool {
        if self.first > 0 {
            self.first -= 1;
            return false;
        }
        let is_picked = self.count > 0;
        self.count = self.count.saturating_sub(1);
        is_picked
    }
}

#[derive(Default)]
pub struct Injection {
    pub skipped_waits: Selection,
    pub refused_allocations: Selection,
}
