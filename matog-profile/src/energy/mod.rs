//! Measures the energy that a device uses.

mod meter;
mod nvml;
mod rapl;
mod sensors;

pub(crate) use self::meter::{Sensor, joules};
pub(crate) use self::sensors::open;
