//! Plans as format version 1 stored them, and their migration. These structs must not change.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::kernel::{Leaf, Use};
use super::tree::Tree;
use super::{contents, kernel, section};
use crate::choice::Assignment;
use crate::file::Digest;
use crate::layout::Layout;
use crate::properties::{self, Backend};
use crate::variant::Size;
use crate::variant::version_1::{Settings, migrate_all};

#[derive(Deserialize)]
pub(super) struct Plan {
    sections: Vec<Section>,
    code: Vec<Bundle>,
}

impl From<Plan> for contents::Plan {
    fn from(old: Plan) -> Self {
        Self { sections: migrate_all(old.sections), code: migrate_all(old.code), headers: Vec::new() }
    }
}

#[derive(Deserialize)]
struct Bundle {
    backend: Backend,
    architecture: String,
    features: Vec<String>,
    images: BTreeMap<Digest, Vec<u8>>,
}

impl From<Bundle> for contents::Bundle {
    fn from(Bundle { backend, architecture, features, images }: Bundle) -> Self {
        Self { backend, architecture, features, images }
    }
}

#[derive(Deserialize)]
struct Section {
    device: Properties,
    is_fixed: bool,
    regions: Vec<RegionPlan>,
    overhead: f64,
    families: Vec<Family>,
    initial_layouts: Vec<InitialLayout>,
    kernels: Vec<KernelPlan>,
    untuned: Vec<Digest>,
}

impl From<Section> for section::Section {
    fn from(old: Section) -> Self {
        Self {
            device: old.device.into(),
            is_fixed: old.is_fixed,
            regions: migrate_all(old.regions),
            overhead: old.overhead,
            families: migrate_all(old.families),
            initial_layouts: migrate_all(old.initial_layouts),
            kernels: migrate_all(old.kernels),
            untuned: old.untuned,
        }
    }
}

#[derive(Deserialize)]
struct Properties {
    backend: Backend,
    name: String,
    architecture: String,
    features: Vec<String>,
    gpu: bool,
    memory: usize,
    shared_memory: usize,
    multiprocessors: usize,
    warp_size: usize,
    wavefront: usize,
    carveout: bool,
    block_threads: usize,
    multiprocessor_threads: usize,
}

impl From<Properties> for properties::Properties {
    fn from(old: Properties) -> Self {
        Self {
            backend: old.backend,
            name: old.name,
            architecture: old.architecture,
            features: old.features,
            gpu: old.gpu,
            memory: old.memory,
            shared_memory: old.shared_memory,
            multiprocessors: old.multiprocessors,
            warp_size: old.warp_size,
            wavefront: old.wavefront,
            carveout: old.carveout,
            block_threads: old.block_threads,
            multiprocessor_threads: old.multiprocessor_threads,
        }
    }
}

#[derive(Deserialize)]
struct RegionPlan {
    name: String,
    choices: Tree<Assignment>,
}

impl From<RegionPlan> for section::RegionPlan {
    fn from(RegionPlan { name, choices }: RegionPlan) -> Self {
        Self { name, choices }
    }
}

#[derive(Deserialize)]
struct Family {
    schema: Digest,
    rank: usize,
    layouts: Vec<Layout>,
    conversion_costs: Vec<Vec<f64>>,
}

impl From<Family> for section::Family {
    fn from(Family { schema, rank, layouts, conversion_costs }: Family) -> Self {
        Self { schema, rank, layouts, conversion_costs }
    }
}

#[derive(Deserialize)]
struct InitialLayout {
    name: String,
    family: usize,
    layouts: Tree<u8>,
}

impl From<InitialLayout> for section::InitialLayout {
    fn from(InitialLayout { name, family, layouts }: InitialLayout) -> Self {
        Self { name, family, layouts }
    }
}

#[derive(Deserialize)]
struct KernelPlan {
    name: String,
    signature: Digest,
    families: Vec<(Digest, usize)>,
    sites: Vec<SitePlan>,
    tree: Tree<Leaf>,
}

impl From<KernelPlan> for kernel::KernelPlan {
    fn from(KernelPlan { name, signature, families, sites, tree }: KernelPlan) -> Self {
        Self {
            name,
            signature,
            families,
            sites: migrate_all(sites),
            tree,
            repeating: 0,
            verified_constants: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
struct SitePlan {
    size: Size,
    choices: Vec<Choice>,
    forecasts: Vec<Vec<Forecast>>,
    profiled: bool,
}

impl From<SitePlan> for kernel::SitePlan {
    fn from(SitePlan { size, choices, forecasts, profiled }: SitePlan) -> Self {
        let forecasts = forecasts.into_iter().map(migrate_all).collect();
        Self { size, choices: migrate_all(choices), forecasts, profiled }
    }
}

#[derive(Deserialize)]
struct Choice {
    layouts: Vec<u8>,
    settings: Option<Settings>,
    seconds: f64,
    scheduled: bool,
}

impl From<Choice> for kernel::Choice {
    fn from(Choice { layouts, settings, seconds, scheduled }: Choice) -> Self {
        Self { layouts, settings: settings.map(Into::into), seconds, scheduled }
    }
}

#[derive(Deserialize)]
struct Forecast {
    previous: Option<Use>,
    costs: Vec<f64>,
}

impl From<Forecast> for kernel::Forecast {
    fn from(Forecast { previous, costs }: Forecast) -> Self {
        Self { previous, costs }
    }
}
