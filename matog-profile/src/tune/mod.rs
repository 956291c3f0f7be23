//! `matog tune`: measures the captured launches, and writes a plan.

mod cache_state;
mod conversions;
mod cost_table;
mod effort;
mod embed;
mod explore;
mod findings;
mod goal;
mod gpus;
mod inputs;
mod layout_sets;
mod measurer;
mod offline;
mod options;
mod prediction;
mod replay;
mod section;
mod seeds;
mod settings;
mod shard;
mod stages;
mod summary;
mod sweep;
mod tally;
mod task;
mod ties;
mod timeline;
mod tuner;
mod verify;
mod workload;

pub(crate) use self::offline::{conclusions, replan};
pub(crate) use self::options::TuneOptions;
pub(crate) use self::shard::Shard;
pub(crate) use self::task::FIXED_LAYOUTS;
pub(crate) use self::tuner::{Tuner, tune};
pub(crate) use self::workload::Workload;
