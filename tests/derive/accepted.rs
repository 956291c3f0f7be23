//! The twins of the refused cases.

use matog::{Array, Device, GpuArray, Kernel};

#[derive(GpuArray)]
struct Item {
    name: [u8; 8],
    kinds: [Kind; 2],
    count: Count,
}

#[derive(GpuArray)]
struct Kind(u8);

type Count = u64;

fn launch(device: &Device, kernel: &Kernel) -> matog::Result<()> {
    let items: Array<Item> = device.zeroed("items", 1)?;
    // SAFETY: it is never called.
    unsafe { kernel.launch(1, (&items, 1_u32)) }
}
