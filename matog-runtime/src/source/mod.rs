//! A kernel's source text, and what can be learned from it without a compiler.
//!
//! A source is [preprocessed](preprocess) and [outlined](outline) once. For each kernel, [`reach`] then finds what it
//! needs, and [`excerpt`] makes that the text to compile. [`analysis`] brings the steps together.

pub(crate) mod analysis;
mod description;
mod disk;
mod excerpt;
mod files;
mod guards;
mod indices;
mod kernels;
pub(crate) mod libraries;
mod omissions;
mod operands;
mod outline;
mod placement;
mod preprocess;
mod reach;
mod reading;
pub(crate) mod records;
mod relabelling;
mod rewrite;
pub(crate) mod signature;
mod specialisation;
pub(crate) mod subscripts;
pub(crate) mod symbols;
#[cfg(test)]
mod tests;
pub(crate) mod tokens;
pub(crate) mod usage;
pub(crate) mod words;

pub(crate) use self::description::Files;
pub use self::description::{Language, Source};
pub use self::kernels::{ListedKernel, list_kernels};
pub(crate) use self::outline::is_built_in_type;
pub(crate) use self::preprocess::Place;
pub(crate) use self::specialisation::{OnCpu, macro_value};
