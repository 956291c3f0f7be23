//! The examples as modules, for the tests and benchmarks. Each is also a program of its own.

#![expect(dead_code, reason = "each example has a `main`")]
#![expect(missing_docs, reason = "only the tests and benchmarks use it")]

#[path = "bitonic/main.rs"]
pub mod bitonic;
#[path = "convolution/main.rs"]
pub mod convolution;
#[path = "fission/main.rs"]
pub mod fission;
#[path = "graph/main.rs"]
pub mod graph;
#[path = "heat/main.rs"]
pub mod heat;
#[path = "kmeans/main.rs"]
pub mod kmeans;
#[path = "lattice/main.rs"]
pub mod lattice;
#[path = "nbody/main.rs"]
pub mod nbody;
#[path = "pairs/main.rs"]
pub mod pairs;
#[path = "particles/main.rs"]
pub mod particles;
#[path = "pipeline/main.rs"]
pub mod pipeline;
#[path = "portable/main.rs"]
pub mod portable;
#[path = "rays/main.rs"]
pub mod rays;
#[path = "reduce/main.rs"]
pub mod reduce;
pub mod suite;
#[path = "thermal/main.rs"]
pub mod thermal;
#[path = "tutorial/main.rs"]
pub mod tutorial;
