//! Chooses each array's layout at each step of a whole trace, conversions included. A pure function of
//! costs.

mod path;
mod problem;
mod solver;

pub use self::problem::{Cost, Problem, Schedule, Step, Table};
