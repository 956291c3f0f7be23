//! Reads and writes spaces whose every time is on record, in the formats of other tuners.

mod json;
mod ktt;
mod objective;
mod read;
mod recording;
mod t4;

pub(crate) use self::objective::{Objective, Ranking};
pub use self::recording::{Recording, Replay};
pub(crate) use self::t4::export;
