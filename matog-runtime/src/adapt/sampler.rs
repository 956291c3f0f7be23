//! Decides which of a site's launches are timed.

use super::messages::TimingCost;

/// A settled site is timed about once for this many seconds that it runs.
const INTERVAL: f64 = 1e-3;

/// Where a timing costs more, a settled site is timed this many times less often.
const RARITY: f64 = 64.0;

/// A launch is not timed while the site waits for this many timings. A trial has a higher limit.
const MAX_PENDING: u32 = 4;
const MAX_PENDING_IN_TRIAL: u32 = 16;

/// After this many timings in a row are lost, a site asks for them no more often than a settled one.
const MAX_LOST: u32 = 4;

#[derive(Default)]
pub(super) struct Sampler {
    /// The seconds of run time until the next timing.
    countdown: f64,
    /// Varies the interval, so that it does not fall into step with the application's loops.
    jitter: f64,
    /// The timings that were requested and have not been reported.
    pending: u32,
    lost_in_a_row: u32,
}

impl Sampler {
    /// Whether requested timings have been arriving.
    #[inline]
    pub fn is_receiving(&self) -> bool {
        self.lost_in_a_row < MAX_LOST
    }

    /// Counts a launch of `seconds`, and returns whether a timing is due. It always is if one `is_urgent`.
    #[inline]
    pub fn count_launch(&mut self, seconds: f64, is_urgent: bool, cost: TimingCost) -> bool {
        self.countdown -= match cost {
            TimingCost::Small => seconds,
            TimingCost::DividesGraph => seconds / RARITY,
            // The overlap that is lost grows with the launch.
            TimingCost::StopsOtherQueues => seconds.min(INTERVAL) / RARITY,
        };
        let is_due = is_urgent || self.countdown <= 0.0;
        if is_due {
            // The multiples of an irrational number never repeat.
            self.jitter = (self.jitter + std::f64::consts::FRAC_1_SQRT_2).fract();
            self.countdown = INTERVAL * (0.5 + self.jitter);
        }
        is_due
    }

    /// Counts a request for a timing. Returns `false`, and counts nothing, if too many are pending.
    #[inline]
    pub fn try_request(&mut self, is_trial: bool) -> bool {
        let limit = if is_trial { MAX_PENDING_IN_TRIAL } else { MAX_PENDING };
        if self.pending >= limit {
            return false;
        }
        self.pending += 1;
        true
    }

    /// Notes that a request has been answered, with a timing or with the news that it is lost.
    pub fn record_answer(&mut self, is_lost: bool) {
        self.pending -= 1;
        self.lost_in_a_row = if is_lost { self.lost_in_a_row.saturating_add(1) } else { 0 };
    }
}
