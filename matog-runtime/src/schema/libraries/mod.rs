//! The shapes of other crates' types, each behind the cargo feature of that crate's name.
//!
//! The names of these structs and of their fields are in kernels, and in the identities of schemas. They must not change.

#[cfg(feature = "glam")]
mod glam;
#[cfg(any(feature = "glam", feature = "nalgebra"))]
mod lanes;
#[cfg(feature = "mint")]
mod mint;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "num-complex")]
mod num_complex;
#[cfg(any(feature = "glam", feature = "mint", feature = "num-complex"))]
mod public_fields;
