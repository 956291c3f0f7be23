//! Chooses what to measure next. A pure function of the results so far and a seed.

mod additive;
mod candidates;
mod distance;
mod driver;
mod guided;
mod history;
mod model;
pub mod nsga;
mod ranks;
mod space;

pub use self::driver::{Search, Strategy};
pub use self::history::Observation;
pub use self::space::{Configuration, Knob, Point, Space};
