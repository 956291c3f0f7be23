//! Tests that take a source through several of the steps.

mod analysis;
mod preprocessing;
