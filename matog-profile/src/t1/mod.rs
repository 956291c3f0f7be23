//! T1 input files, in which Kernel Tuner and KTT describe a kernel to tune.

mod advice;
mod argument;
mod element;
mod file;
mod geometry;
mod launch;
mod probes;
mod problem;
mod python;
mod source;
mod space;

pub(crate) use self::launch::Launcher;
pub(crate) use self::probes::{argument_defects, dependence};
pub(crate) use self::problem::Problem;
