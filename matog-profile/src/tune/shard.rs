//! One of several parts of the work, each of which is measured apart from the others.

use std::str::FromStr;

use matog_runtime::__profiler::Variant;
use serde::Serialize;

/// Number `index` of `count`, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (number, count) = text.split_once('/')?;
            let index = number.parse::<usize>().ok()?.checked_sub(1)?;
            Some(Self { index, count: count.parse().ok()? })
        };
        parse().filter(|shard| shard.index < shard.count).ok_or("write I/N, where I is from 1 to N")
    }
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Its share of the variants of one of several sites, if it has any. Sites are dealt out whole, and where
    /// there are more shards than sites, several share one.
    pub fn of_site(self, site: usize, sites: usize) -> Option<Self> {
        if self.count <= sites {
            return if site % self.count == self.index { Some(Self::WHOLE) } else { None };
        }
        if self.index % sites != site {
            return None;
        }
        Some(Self { index: self.index / sites, count: (self.count - site).div_ceil(sites) })
    }

    pub fn owns(self, variant: &Variant) -> bool {
        self.count == 1 || variant.id().number() % self.count as u128 == self.index as u128
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_every_site_has_one_shard() {
        for (count, sites) in (1..9).flat_map(|count| (1..9).map(move |sites| (count, sites))) {
            for site in 0..sites {
                let shares = Vec::from_iter(
                    (0..count).filter_map(|index| Shard { index, count }.of_site(site, sites)),
                );
                assert_eq!(
                    shares,
                    Vec::from_iter(
                        (0..shares.len().max(1)).map(|index| Shard { index, count: shares.len() })
                    )
                );
            }
        }
    }
}
