//! Works out from a run's trace which launches find their arrays in the cache.

use std::collections::HashMap;

use matog_runtime::__profiler::{Event, Mapping};

use super::workload::Workload;

/// Longer loops are shortened.
const MAX_EVENTS: usize = 1 << 16;

/// Counts the bytes that a run has used.
#[derive(Default)]
struct Clock {
    now: usize,
    /// For each array, its bytes and the time of its latest use.
    arrays: HashMap<u32, (usize, usize)>,
}

impl Clock {
    fn advance(&mut self, arrays: &[u32]) {
        self.now +=
            arrays.iter().filter_map(|array| self.arrays.get(array)).map(|(bytes, _)| bytes).sum::<usize>();
        for array in arrays {
            self.arrays.entry(*array).or_default().1 = self.now;
        }
    }

    /// The bytes of those arrays that other data has pushed out of such a cache, less the bytes of the others.
    fn coldness(&self, arrays: &[u32], cache_bytes: usize) -> f64 {
        let signed = |&(bytes, used): &(usize, usize)| {
            if self.now - used > cache_bytes { bytes as f64 } else { -(bytes as f64) }
        };
        arrays.iter().filter_map(|array| self.arrays.get(array)).map(signed).sum()
    }
}

/// For each of the workload's sites, whether most of its bytes have left the cache since they were last used.
pub(super) fn cold_sites(workload: &Workload, cache_bytes: usize) -> Vec<bool> {
    let mut coldness = vec![0.0; workload.sites.len()];
    for run in &workload.runs {
        let mut clock = Clock::default();
        for event in run.capture.trace.events(MAX_EVENTS) {
            match event {
                Event::Creation { array, declaration } => {
                    let declared = &run.capture.declarations[*declaration as usize];
                    let bytes =
                        declared.elements.saturating_mul(Mapping::records(&declared.schema).element_bytes());
                    clock.arrays.insert(*array, (bytes.min(1 << 40), 0));
                    clock.advance(&[*array]);
                }
                Event::Transfer { array, .. } | Event::Clone { array, .. } | Event::Loan { array, .. } => {
                    clock.advance(&[*array]);
                }
                Event::Launch { site, arrays } => {
                    coldness[run.sites[*site as usize]] += clock.coldness(arrays, cache_bytes);
                    clock.advance(arrays);
                }
            }
        }
    }
    coldness.into_iter().map(|bytes| bytes > 0.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_is_cold_once_a_cache_of_other_bytes_has_been_used() {
        let mut clock = Clock { now: 0, arrays: [(0, (10, 0)), (1, (60, 0)), (2, (60, 0))].into() };
        clock.advance(&[0]);
        clock.advance(&[1]);
        assert_eq!(clock.coldness(&[0], 100), -10.0);
        clock.advance(&[2]);
        assert_eq!([[0, 0], [0, 1]].map(|arrays| clock.coldness(&arrays, 100)), [20.0, -50.0]);
    }
}
