//! A crate that knows matog only as `engine::gpu`.

#![deny(warnings)]

pub mod engine {
    pub use renamed as gpu;
}

use engine::gpu::{Arguments, Array, GpuArray};

#[derive(GpuArray)]
#[gpu_array(crate = "engine::gpu")]
#[repr(u8)]
pub enum Kind {
    Only,
    #[deprecated]
    Old,
}

#[derive(GpuArray)]
#[gpu_array(crate = "crate::engine::gpu")]
pub struct Item<T, Unit, const N: usize> {
    pub values: [T; N],
    pub kind: Kind,
    #[gpu_array(via = "u32")]
    pub letter: char,
    pub unit: std::marker::PhantomData<Unit>,
}

#[derive(Arguments)]
#[gpu_array(crate = "engine::gpu")]
pub struct Inputs<'a> {
    pub items: &'a Array<Item<f32, String, 2>>,
}

fn main() {}
