//! Captures as format version 1 stored them, and their migration. These structs must not change.

use std::sync::Arc;

use serde::Deserialize;

use super::contents;
use super::trace::Trace;
use crate::file::Digest;
use crate::layout::Layout;
use crate::plan::Observed;
use crate::schema::Schema;
use crate::variant::version_1::{Call, KernelSpec, migrate_all};

#[derive(Deserialize)]
pub(super) struct Capture {
    kernels: Vec<KernelSpec>,
    declarations: Vec<Declaration>,
    sites: Vec<CapturedSite>,
    trace: Trace,
    notes: Vec<String>,
}

impl From<Capture> for contents::Capture {
    fn from(old: Capture) -> Self {
        Self {
            kernels: migrate_all(old.kernels),
            declarations: migrate_all(old.declarations),
            sites: migrate_all(old.sites),
            trace: old.trace,
            notes: old.notes,
            device: String::new(),
        }
    }
}

#[derive(Deserialize)]
struct Declaration {
    name: String,
    schema: Arc<Schema>,
    extents: Vec<usize>,
    elements: usize,
    layouts: Vec<Layout>,
    observed: Observed,
}

impl From<Declaration> for contents::Declaration {
    fn from(Declaration { name, schema, extents, elements, layouts, observed }: Declaration) -> Self {
        Self { name, schema, extents, elements, layouts, observed }
    }
}

#[derive(Deserialize)]
struct CapturedSite {
    kernel: usize,
    call: Call,
    observed: Observed,
    limits: Vec<Vec<Layout>>,
    launches: u64,
    samples: Vec<Sample>,
}

impl From<CapturedSite> for contents::CapturedSite {
    fn from(CapturedSite { kernel, call, observed, limits, launches, samples }: CapturedSite) -> Self {
        Self { kernel, call: call.into(), observed, limits, launches, samples: migrate_all(samples) }
    }
}

#[derive(Deserialize)]
struct Sample {
    call: Call,
    observed: Observed,
    contents: Vec<Digest>,
}

impl From<Sample> for contents::Sample {
    fn from(Sample { call, observed, contents }: Sample) -> Self {
        Self { call: call.into(), observed, contents }
    }
}
