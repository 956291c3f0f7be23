//! The released API, as a program may have used it. If this no longer compiles, a change has broken a promise.
//!
//! Lines are only ever added. `scripts/check-api` makes a more thorough check, with a tool that is slow to install.

#![expect(dead_code, reason = "it is enough that the functions compile")]
#![allow(clippy::needless_lifetimes, reason = "all signatures have one form")]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::RangeBounds;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use matog::cuda::cudarc::driver::{CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};
use matog::cuda::{Loan, Scalars};
use matog::*;

/// Calls each method of a type from a function that has its released signature.
macro_rules! methods {
    ($ty:ident; $($name:ident[$($generics:tt)*]($($parameter:ident: $of:ty),*) -> $result:ty;)*) => {
        const _: () = {$(
            fn $name<$($generics)*>($($parameter: $of),*) -> $result {
                $ty::$name($($parameter),*)
            }
        )*};
    };
}

/// Each of these types has all of these traits.
macro_rules! implement {
    ([$($bounds:tt)*]: $($ty:ty),*) => {
        const _: () = {
            const fn has_traits<T: $($bounds)*>() {}
            $(has_traits::<$ty>();)*
        };
    };
}

methods! {
    Array;
    capacity[T: GpuArray](this: &Array<T>) -> usize;
    reserve[T: GpuArray](this: &mut Array<T>, additional: usize) -> Result<()>;
    set_len[T: GpuArray](this: &mut Array<T>, len: usize) -> Result<()>;
    resize[T: GpuArray](this: &mut Array<T>, len: usize, value: T) -> Result<()>;
    extend_from_slice[T: GpuArray](this: &mut Array<T>, values: &[T]) -> Result<()>;
    slice['a, T: GpuArray](this: &'a Array<T>, range: impl RangeBounds<usize>) -> Result<Slice<'a, T>>;
    slice_mut['a, T: GpuArray](this: &'a mut Array<T>, range: impl RangeBounds<usize>) -> Result<SliceMut<'a, T>>;
    split_at_mut['a, T: GpuArray](this: &'a mut Array<T>, middle: usize) -> Result<(SliceMut<'a, T>, SliceMut<'a, T>)>;
    alias['a, T: GpuArray](this: &'a mut Array<T>) -> (Slice<'a, T>, SliceMut<'a, T>);
    name['a, T: GpuArray](this: &'a Array<T>) -> &'a str;
    len[T: GpuArray](this: &Array<T>) -> usize;
    is_empty[T: GpuArray](this: &Array<T>) -> bool;
    extents['a, T: GpuArray](this: &'a Array<T>) -> &'a [usize];
    to_vec[T: GpuArray](this: &Array<T>) -> Result<Vec<T>>;
    read[T: GpuArray](this: &Array<T>, range: impl RangeBounds<usize>) -> Result<Vec<T>>;
    read_into[T: GpuArray](this: &Array<T>, start: usize, values: &mut [T]) -> Result<()>;
    write[T: GpuArray](this: &mut Array<T>, start: usize, values: &[T]) -> Result<()>;
    copy_from[T: GpuArray](this: &mut Array<T>, source: &Array<T>) -> Result<()>;
    try_clone[T: GpuArray](this: &Array<T>) -> Result<Array<T>>;
    layout[T: GpuArray](this: &Array<T>) -> Layout;
    convert[T: GpuArray](this: &Array<T>, layout: &Layout) -> Result<()>;
    pin[T: GpuArray](this: &Array<T>, layout: &Layout) -> Result<()>;
    limit[T: GpuArray](this: &Array<T>, layouts: &[Layout]) -> Result<()>;
    unpin[T: GpuArray](this: &Array<T>) -> ();
    lend['a, T: GpuArray](this: &'a mut Array<T>, layout: &Layout) -> Result<Loan<'a>>;
    copy_from_cuda[T: GpuArray](this: &mut Array<T>, start: usize, from: &impl DevicePtr<T>) -> Result<()>;
    copy_to_cuda[T: GpuArray](this: &Array<T>, start: usize, to: &mut impl DevicePtrMut<T>) -> Result<()>;
}

methods! {
    Decision;
    launch[](this: &Decision) -> u64;
    kernel['a](this: &'a Decision) -> Option<&'a str>;
    change['a](this: &'a Decision) -> &'a str;
    reason[](this: &Decision) -> Reason;
    saving[](this: &Decision) -> f64;
    cost[](this: &Decision) -> f64;
}

methods! {
    Device;
    cuda_stream['a](this: &'a Device) -> Option<&'a Arc<CudaStream>>;
    set_symbol[T: GpuArray](this: &Device, source: &Source, name: &str, values: &[T]) -> Result<()>;
    read_symbol[T: GpuArray](this: &Device, source: &Source, name: &str) -> Result<Vec<T>>;
    open[]() -> Result<Device>;
    builder[]() -> DeviceBuilder;
    backend[](this: &Device) -> Backend;
    name['a](this: &'a Device) -> &'a str;
    properties[](this: &Device) -> DeviceProperties;
    array[T: GpuArray](this: &Device, name: &str, values: &[T]) -> Result<Array<T>>;
    zeroed[T: GpuArray](this: &Device, name: &str, len: usize) -> Result<Array<T>>;
    array_nd[T: GpuArray](this: &Device, name: &str, extents: &[usize], values: &[T]) -> Result<Array<T>>;
    zeroed_nd[T: GpuArray](this: &Device, name: &str, extents: &[usize]) -> Result<Array<T>>;
    kernel[](this: &Device, source: &Source, name: &str) -> KernelBuilder;
    synchronize[](this: &Device) -> Result<()>;
    observe[](this: &Device, name: &str, value: impl Into<f64>) -> ();
    save_plan[](this: &Device, path: impl AsRef<Path>) -> Result<()>;
    stats[](this: &Device) -> Stats;
    region['a](this: &'a Device, name: &str, size: usize) -> Region<'a>;
    choice[T: Debug](this: &Device, name: &str, values: impl IntoIterator<Item = T>) -> Result<T>;
}

methods! {
    DeviceBuilder;
    backend[](this: DeviceBuilder, backend: Backend) -> DeviceBuilder;
    cuda_stream[](this: DeviceBuilder, stream: Arc<CudaStream>) -> DeviceBuilder;
    strict[](this: DeviceBuilder, strict: bool) -> DeviceBuilder;
    plan[](this: DeviceBuilder, path: impl Into<PathBuf>) -> DeviceBuilder;
    plan_bytes[](this: DeviceBuilder, bytes: &[u8]) -> DeviceBuilder;
    layout[](this: DeviceBuilder, layout: Layout) -> DeviceBuilder;
    adapt[](this: DeviceBuilder, adapt: Adapt) -> DeviceBuilder;
    cache[](this: DeviceBuilder, directory: impl Into<PathBuf>) -> DeviceBuilder;
    memory_limit[](this: DeviceBuilder, bytes: usize) -> DeviceBuilder;
    open[](this: DeviceBuilder) -> Result<Device>;
}

methods! {
    DeviceProperties;
    multiprocessors[](this: &DeviceProperties) -> usize;
    warp_size[](this: &DeviceProperties) -> usize;
    memory[](this: &DeviceProperties) -> usize;
    max_shared_memory_per_block[](this: &DeviceProperties) -> usize;
    max_threads_per_block[](this: &DeviceProperties) -> usize;
    max_threads_per_multiprocessor[](this: &DeviceProperties) -> usize;
    max_block[](this: &DeviceProperties) -> [usize; 3];
    max_grid[](this: &DeviceProperties) -> [usize; 3];
}

methods! {
    Error;
    kind[](this: &Error) -> ErrorKind;
}

methods! {
    KernelBuilder;
    block[](this: KernelBuilder, size: impl Dimensions) -> KernelBuilder;
    blocks[](this: KernelBuilder, sizes: impl IntoIterator<Item: Dimensions>) -> KernelBuilder;
    parameter[](this: KernelBuilder, name: &str, values: impl IntoIterator<Item = i64>) -> KernelBuilder;
    choice[](this: KernelBuilder, name: &str) -> KernelBuilder;
    base[](this: KernelBuilder, parameter: &str, value: i64) -> KernelBuilder;
    explore[](this: KernelBuilder, parameter: &str) -> KernelBuilder;
    reference[](this: KernelBuilder, kernel: &Kernel) -> KernelBuilder;
    restrict[](this: KernelBuilder, expression: &str) -> KernelBuilder;
    grid[](this: KernelBuilder, size: impl Dimensions) -> KernelBuilder;
    shared_bytes[](this: KernelBuilder, expression: &str) -> KernelBuilder;
    tolerance[](this: KernelBuilder, argument: &str, relative: f64) -> KernelBuilder;
    unchecked[](this: KernelBuilder, argument: &str) -> KernelBuilder;
    build[](this: KernelBuilder) -> Result<Kernel>;
}

methods! {
    Layout;
    aos[]() -> Layout;
    soa[]() -> Layout;
    aosoa[](width: usize) -> Result<Layout>;
}

methods! {
    Loan;
    elements['a, 's, S: GpuArray](this: &'a Loan<'s>) -> Result<Scalars<'a, S>>;
    field['a, 's, S: GpuArray](this: &'a Loan<'s>, path: &str) -> Result<Scalars<'a, S>>;
}

methods! {
    Region;
    restrict[](this: &Region<'_>, expression: &str) -> Result<()>;
    tolerance[](this: &Region<'_>, relative: f64) -> ();
    output[T: GpuArray](this: &Region<'_>, array: &Array<T>) -> Result<()>;
    output_values[T: GpuArray](this: &Region<'_>, name: &str, values: &[T]) -> Result<()>;
}

methods! {
    Scalars;
    view['a, 's, S](this: &'a Scalars<'s, S>) -> CudaView<'a, S>;
    view_mut['a, 's, S](this: &'a mut Scalars<'s, S>) -> CudaViewMut<'a, S>;
    strides['a, 's, S](this: &'a Scalars<'s, S>) -> &'a [usize];
}

methods! {
    Slice;
    slice['s, T](this: &Slice<'s, T>, range: impl RangeBounds<usize>) -> Result<Slice<'s, T>>;
    len['s, T](this: &Slice<'s, T>) -> usize;
    is_empty['s, T](this: &Slice<'s, T>) -> bool;
}

methods! {
    SliceMut;
    slice['a, 's, T](this: &'a SliceMut<'s, T>, range: impl RangeBounds<usize>) -> Result<Slice<'a, T>>;
    slice_mut['s, T](this: SliceMut<'s, T>, range: impl RangeBounds<usize>) -> Result<SliceMut<'s, T>>;
    split_at_mut['s, T](this: SliceMut<'s, T>, middle: usize) -> Result<(SliceMut<'s, T>, SliceMut<'s, T>)>;
    len['s, T](this: &SliceMut<'s, T>) -> usize;
    is_empty['s, T](this: &SliceMut<'s, T>) -> bool;
}

methods! {
    Source;
    new[](name: impl Into<String>, text: impl Into<String>) -> Source;
    header[](this: Source, name: impl Into<String>, text: impl Into<String>) -> Source;
    define[](this: Source, name: impl Into<String>, value: impl Display) -> Source;
    option[](this: Source, option: impl Into<String>) -> Source;
}

methods! {
    Stats;
    launches[](this: &Stats) -> u64;
    planned_launches[](this: &Stats) -> u64;
    conversions[](this: &Stats) -> u64;
    decisions['a](this: &'a Stats) -> &'a [Decision];
}

methods! {
    Array;
    read_field[T: GpuArray, F: GpuArray](this: &Array<T>, path: &str, range: impl RangeBounds<usize>) -> Result<Vec<F>>;
    write_field[T: GpuArray, F: GpuArray](this: &mut Array<T>, path: &str, start: usize, values: &[F]) -> Result<()>;
    shrink_to_fit[T: GpuArray](this: &mut Array<T>) -> Result<()>;
    fill[T: GpuArray](this: &mut Array<T>, value: T) -> Result<()>;
    copy_range_from[T: GpuArray](this: &mut Array<T>, start: usize, source: &Array<T>, range: impl RangeBounds<usize>) -> Result<()>;
    surface[T: GpuArray](this: &mut Array<T>) -> Surface<'_, T>;
    texture[T: GpuArray](this: &Array<T>) -> Texture<'_, T>;
    lend_on['a, T: GpuArray](this: &'a mut Array<T>, queue: &Queue, layout: &Layout) -> Result<Loan<'a>>;
}

methods! {
    Device;
    host_array[T: GpuArray + Copy](this: &Device, values: &[T]) -> Result<HostArray<T>>;
    host_zeroed[T: GpuArray + Copy](this: &Device, len: usize) -> Result<HostArray<T>>;
    queue_from_cuda[](this: &Device, stream: Arc<CudaStream>) -> Result<Queue>;
    graph[](this: &Device) -> Graph;
    ordinal[](this: &Device) -> usize;
    queue[](this: &Device) -> Result<Queue>;
    default_queue[](this: &Device) -> Queue;
}

methods! {
    DeviceBuilder;
    ordinal[](this: DeviceBuilder, ordinal: usize) -> DeviceBuilder;
    list[](this: DeviceBuilder) -> Result<Vec<DeviceProperties>>;
    cache_limit[](this: DeviceBuilder, bytes: u64) -> DeviceBuilder;
    remember[](this: DeviceBuilder, remember: bool) -> DeviceBuilder;
}

methods! {
    DeviceProperties;
    name[](this: &DeviceProperties) -> &str;
}

methods! {
    Graph;
    run[T](this: &mut Graph, step: impl FnOnce() -> Result<T>) -> Result<T>;
    replays[](this: &Graph) -> u64;
}

methods! {
    HostArray;
    len[T: GpuArray](this: &HostArray<T>) -> usize;
    is_empty[T: GpuArray](this: &HostArray<T>) -> bool;
    is_ready[T: GpuArray](this: &HostArray<T>) -> Result<bool>;
    as_slice[T: GpuArray](this: &HostArray<T>) -> Result<&[T]>;
    as_mut_slice[T: GpuArray](this: &mut HostArray<T>) -> Result<&mut [T]>;
}

methods! {
    Kernel;
    compile[](this: &Kernel, size: impl LaunchSize, arguments: impl Arguments) -> Result<()>;
}

methods! {
    KernelBuilder;
    word_parameter[](this: KernelBuilder, name: &str, words: impl IntoIterator<Item: AsRef<str>>) -> KernelBuilder;
}

methods! {
    Queue;
    upload[T: GpuArray](this: &Queue, to: &mut Array<T>, start: usize, from: &HostArray<T>, range: impl RangeBounds<usize>) -> Result<()>;
    download[T: GpuArray](this: &Queue, to: &mut HostArray<T>, start: usize, from: &Array<T>, range: impl RangeBounds<usize>) -> Result<()>;
    cuda_stream[](this: &Queue) -> Option<&Arc<CudaStream>>;
    graph[](this: &Queue) -> Graph;
    synchronize[](this: &Queue) -> Result<()>;
}

methods! {
    Source;
    file[](path: impl AsRef<Path>) -> Result<Source>;
    include_dir[](this: Source, directory: impl AsRef<Path>) -> Source;
}

methods! {
    Texture;
    filter['a, T](this: Texture<'a, T>, filter: Filter) -> Texture<'a, T>;
    address['a, T](this: Texture<'a, T>, mode: AddressMode) -> Texture<'a, T>;
    address_x['a, T](this: Texture<'a, T>, mode: AddressMode) -> Texture<'a, T>;
    address_y['a, T](this: Texture<'a, T>, mode: AddressMode) -> Texture<'a, T>;
    address_z['a, T](this: Texture<'a, T>, mode: AddressMode) -> Texture<'a, T>;
    normalized_coordinates['a, T](this: Texture<'a, T>) -> Texture<'a, T>;
    normalized_values['a, T](this: Texture<'a, T>) -> Texture<'a, T>;
}

unsafe fn launch_on(
    kernel: &Kernel,
    queue: &Queue,
    size: impl LaunchSize,
    arguments: impl Arguments,
) -> Result<()> {
    // SAFETY: the caller's.
    unsafe { kernel.launch_on(queue, size, arguments) }
}

implement!([Send + Unpin + Debug]: Graph);
implement!([Send + Sync + Unpin + Debug]: HostArray<f32>, Queue, Surface<f32>, Texture<f32>);
implement!([Copy + Eq + Hash + Default + Debug]: AddressMode, Filter);
implement!([Clone]: Queue);
implement!([Arguments]: Surface<f32>, Texture<f32>, Option<&Array<f32>>, Option<&mut Array<f32>>);

fn generic_calls<T: GpuArray>(
    source: Source,
    builder: KernelBuilder,
    extents: impl Dimensions,
) -> (Source, KernelBuilder) {
    (source.uses::<T>(), builder.shared::<T>(extents))
}

unsafe fn launch(kernel: &Kernel, size: impl LaunchSize, arguments: impl Arguments) -> Result<()> {
    // SAFETY: the caller's.
    unsafe { kernel.launch(size, arguments) }
}

implement!([Send + Sync + Unpin]: Loan, Scalars<f32>);
implement!([Unpin + Debug]: Region);
implement!([Send + Sync + Unpin + Debug]: Array<f32>, Device, Kernel, KernelBuilder, Slice<f32>, SliceMut<f32>);
implement!(
    [Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug]:
    Adapt, Backend, Decision, DeviceBuilder, DeviceProperties, Error, ErrorKind, Layout, NonConst<f32>, Reason, Source, Stats
);
implement!([Copy + Eq]: Adapt, Backend, ErrorKind, Reason);
implement!([Copy]: NonConst<f32>, Slice<f32>);
implement!([Clone]: Device);
implement!([Default]: Adapt, DeviceBuilder);
implement!([Display]: Backend, Decision, Layout);
implement!([FromStr<Err = Error>]: Adapt, Backend, Layout);
implement!([Ord + Hash]: Layout);
implement!([std::error::Error]: Error);
implement!([LaunchSize]: usize, [usize; 1], [usize; 2], [usize; 3]);
implement!([Dimensions]: usize, [usize; 2], &str, [&str; 2]);
implement!([GpuArray]: bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, [f32; 3]);
implement!(
    [Arguments]:
    (), f32, (f32, i32), &Array<f32>, &mut Array<f32>, Slice<f32>, SliceMut<f32>, &mut SliceMut<f32>, NonConst<&Array<f32>>,
    NonConst<Slice<f32>>
);

const KINDS: [ErrorKind; 7] = {
    use ErrorKind::*;
    [Invalid, Compile, Unsupported, Unavailable, OutOfMemory, File, Fault]
};
const REASONS: [Reason; 5] = [Reason::Plan, Reason::Loss, Reason::Trial, Reason::Faster, Reason::Drift];

#[test]
fn the_released_names_of_modes_and_backends_still_parse() {
    assert_eq!(
        ["off", "plan", "live"].map(|name| name.parse::<Adapt>().unwrap()),
        [Adapt::Off, Adapt::Plan, Adapt::Live]
    );
    assert_eq!(
        ["cuda", "host", "hip", "opencl"].map(|name| name.parse::<Backend>().unwrap()),
        [Backend::Cuda, Backend::Host, Backend::Hip, Backend::OpenCl]
    );
}
