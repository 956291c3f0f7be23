//! The twins of the refused cases.

use matog::{Array, Device, GpuArray, Kernel};

#[derive(GpuArray)]
struct Item {
    name: [u8; 8],
    kinds: [Kind; 2],
    count: Count,
}

#[derive(GpuArray)]
#[repr(u8)]
enum Kind {
    Only,
}

type Count = u64;

#[derive(GpuArray)]
struct Pair<T: Copy, Unit> {
    #[gpu_array(via = "[T; 2]")]
    both: (T, T),
    unit: std::marker::PhantomData<Unit>,
}

fn launch(device: &Device, kernel: &Kernel) -> matog::Result<()> {
    let items: Array<Item> = device.zeroed("items", 1)?;
    // SAFETY: it is never called.
    unsafe {
        kernel.launch(1, (&items, 1_u32, Pair::<f32, String> { both: (1.0, 2.0), unit: Default::default() }))
    }
}
