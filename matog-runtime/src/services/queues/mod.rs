//! A device's queues. All work goes through them, so they can order it, hold it back for a graph, and time it.

mod commands;
mod order;
mod service;
mod slot;
mod step;

pub(crate) use self::commands::Commands;
pub(crate) use self::service::{Link, Queues};
pub(crate) use self::step::Step;
