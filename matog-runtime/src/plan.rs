//! What the profiler tells the runtime: costs, and the variants that it verified.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::adapt::{ArrayCosts, Family};
use crate::file::{Digest, Format, decode};
use crate::kernel::{Call, Settings, Variant};
use crate::layout::{Layout, Mapping};
use crate::schema::Schema;
use crate::{Error, ErrorKind, Result};

const PLAN: Format = Format { name: "plan", magic: *b"MATOGPLN", version: 1 };

/// The contents of a plan file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// One for each device that it was tuned on.
    pub sections: Vec<Section>,
}

/// The plan for one model of device.
#[derive(Debug, Serialize, Deserialize)]
pub struct Section {
    /// The device's name.
    pub device: String,
    /// The seconds that a conversion takes however small the array is.
    pub overhead: f64,
    /// One for each element type and rank.
    pub families: Vec<Family>,
    /// The first layouts of arrays.
    pub births: Vec<Birth>,
    /// One for each kernel, signature and size that was measured.
    pub sites: Vec<SitePlan>,
}

/// The first layout of the arrays that have one name and family.
#[derive(Debug, Serialize, Deserialize)]
pub struct Birth {
    /// The name.
    pub name: String,
    /// An index into [`Section::families`].
    pub family: usize,
    /// The layout.
    pub layout: Layout,
}

/// How to run one kernel on arguments of one signature and about one size.
#[derive(Debug, Serialize, Deserialize)]
pub struct SitePlan {
    /// The kernel's name.
    pub kernel: String,
    /// See [`Call::signature`].
    pub signature: Digest,
    /// See [`Call::scale`].
    pub scale: Vec<f64>,
    /// The fastest first. There is at least one.
    pub choices: Vec<Choice>,
    /// One for each distinct array.
    pub arrays: Vec<ArrayCosts>,
}

/// A variant that was measured, and whose output was verified.
#[derive(Debug, Serialize, Deserialize)]
pub struct Choice {
    /// The variant.
    pub variant: Variant,
    /// Its time.
    pub seconds: f64,
    /// The profiled runs would use it.
    pub scheduled: bool,
}

impl Plan {
    /// Reads a plan file.
    pub fn load(path: &Path) -> Result<Self> {
        PLAN.load::<Self>(path)?.checked().map_err(|error| Error::file(path, error))
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode::<Self>(PLAN.open(bytes)?)?.checked()
    }

    /// Writes a plan file atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        PLAN.save(path, self)
    }

    /// Makes sure that following the plan indexes nothing out of bounds.
    fn checked(self) -> Result<Self> {
        let sound = |section: &Section| {
            let fits = |costs: &ArrayCosts| {
                section.families.get(costs.family).is_some_and(|family| costs.suits(family))
            };
            section.families.iter().all(Family::is_square)
                && section.births.iter().all(|birth| birth.family < section.families.len())
                && section.sites.iter().all(|site| !site.choices.is_empty() && site.arrays.iter().all(fits))
        };
        let malformed = || Error::new(ErrorKind::File, "the plan is malformed; run `matog tune` again");
        self.sections.iter().all(sound).then_some(self).ok_or_else(malformed)
    }
}

impl Section {
    /// The site of this signature that is nearest in size, by ratio.
    pub(crate) fn site(&self, signature: Digest, call: &Call) -> Option<&SitePlan> {
        let distance =
            |site: &SitePlan| site.scale.iter().zip(call.scale()).map(|(a, b)| (a - b).abs()).sum::<f64>();
        let sites = self.sites.iter().filter(|site| site.signature == signature);
        sites.min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    pub(crate) fn birth(&self, name: &str, schema: &Schema, rank: usize) -> Option<&Layout> {
        let matches = |birth: &&Birth| {
            let family = &self.families[birth.family];
            birth.name == name && (family.schema, family.rank) == (schema.id, rank)
        };
        self.births.iter().find(matches).map(|birth| &birth.layout)
    }
}

impl SitePlan {
    /// The settings of the fastest choice among those whose layouts are most like these.
    pub(crate) fn settings(&self, mappings: &[&Mapping]) -> &Settings {
        let differences = |choice: &&Choice| {
            choice
                .variant
                .layouts
                .iter()
                .zip(mappings)
                .filter(|(layout, mapping)| **layout != mapping.layout)
                .count()
        };
        &self.choices.iter().min_by_key(differences).expect("a checked plan has choices").variant.settings
    }
}
