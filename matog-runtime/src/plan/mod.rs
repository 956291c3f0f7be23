//! What the profiler, or an earlier run, tells the runtime: costs, and the variants that may run.

mod borrow;
mod contents;
mod file;
mod kernel;
mod section;
mod tree;
mod verdicts;
mod version_1;

pub use self::contents::{Bundle, Plan};
pub use self::kernel::{Choice, Forecast, KernelPlan, Leaf, SitePlan, Use};
pub use self::section::{Family, InitialLayout, MAX_LAYOUTS, RegionPlan, Section};
pub use self::tree::{Feature, Node, Observed, Tree};
