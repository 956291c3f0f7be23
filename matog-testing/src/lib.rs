//! What the tests and benchmarks of matog's crates share.

#![expect(missing_docs, reason = "only those use it")]

pub mod report;
pub mod scripted;
pub mod sim;
pub mod sm_90;
