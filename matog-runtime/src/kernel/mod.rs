//! Kernels: described once, and compiled for each variant that runs.
//!
//! A launch has four steps. `handle.rs` describes it, `steering.rs` has the policy decide how it runs,
//! `conversions.rs` converts its arrays where that pays, and `launcher.rs` runs it.

mod arguments;
mod builder;
mod conversions;
mod first_guess;
mod handle;
mod held;
mod launch;
mod launcher;
mod neighbours;
mod replay;
mod steering;
mod symbols;
mod variables;

pub use self::arguments::sealed::Gather;
pub use self::arguments::{Arguments, Gathered, LaunchSize, field};
pub use self::builder::{Dimensions, KernelBuilder};
pub use self::handle::Kernel;
pub use self::replay::Blocks;
