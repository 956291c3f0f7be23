//! The offline tuner behind the `matog` command.
//!
//! The command is the stable interface. The hidden modules are public only for matog's own benchmarks.

// It comes first, so that its `eprintln!` is that of all the others.
#[macro_use]
mod output;

mod analysis;
mod application;
mod architecture;
mod commands;
mod diagnosis;
mod directory;
mod energy;
mod files;
mod grouping;
mod interrupt;
mod knobs;
mod learn;
mod lock;
mod measurement;
mod misspelling;
#[doc(hidden)]
pub mod recorded;
mod region_search;
mod regions;
mod report;
#[doc(hidden)]
pub mod search;
#[doc(hidden)]
pub mod solve;
mod store;
mod t1;
mod tune;
mod worker;

#[doc(hidden)]
pub use crate::commands::main;
#[doc(hidden)]
pub use crate::worker::DELAY;
