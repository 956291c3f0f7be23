//! The entry's knobs keep what a kernel sees and does.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use matog_runtime::__testing::*;

use crate::live::until;
use crate::scripted::{Script, wait_for_compiler};
use crate::*;

cases![
    each_thread_runs_once_and_sees_its_own_indices,
    live_tuning_folds_integers_and_any_other_value_runs_the_general_code,
];

pub(crate) const ON_THE_HOST: &[Case] =
    &[("alternate_launches_are_reversed", alternate_launches_are_reversed)];

pub(crate) const WITH_NVRTC: &[Case] = &[(
    "only_a_profile_may_fold_what_could_change_the_rounding",
    only_a_profile_may_fold_what_could_change_the_rounding,
)];

pub fn shape<T: GpuArray>(extents: &[usize], writable: bool) -> ArrayShape {
    ArrayShape::new(schema_of::<T>().unwrap(), extents, writable)
}

/// A kernel `k`, and a launch of it as a capture would have it.
pub struct Subject {
    pub kernel: Kernel,
    pub call: Call,
}

impl Subject {
    /// The arguments are the arrays, and then the integers, all of which repeat.
    pub fn new(
        device: &Device,
        text: &str,
        block: usize,
        threads: &[usize],
        arrays: impl IntoIterator<Item = ArrayShape>,
        integers: &[i32],
    ) -> Self {
        let kernel = device.kernel(&Source::new("k.cu", text), "k").block(block).build().unwrap();
        let mut call = Call { repeating: u64::MAX, ..Call::on_arrays(threads, arrays) };
        for integer in integers {
            call.operands.push(Operand::Value(schema_of::<i32>().unwrap(), integer.to_ne_bytes()[..].into()));
        }
        Self { kernel, call }
    }

    /// The variant with these knobs, in which each array of structs has this layout.
    pub fn variant(&self, layout: &str, knobs: &[(&str, KnobValue)]) -> Variant {
        let mut settings = self.kernel.program().base(&self.call, &Properties::default()).unwrap();
        for (name, value) in knobs {
            settings.set_named(name, None, value.clone());
        }
        let of =
            |array: &ArrayShape| crate::layout(if array.schema.leaves.len() > 1 { layout } else { "soa" });
        Variant { layouts: self.call.arrays.iter().map(of).collect(), settings }
    }
}

fn each_thread_runs_once_and_sees_its_own_indices(target: Target) {
    let text = "__global__ void k(unsigned* seen, int n) {
        auto i = (matog::index_z() * gridDim.y * blockDim.y + matog::index_y()) * gridDim.x * blockDim.x + matog::index();
        unsigned hash = matog::index() < n;
        const dim3 all[] = {threadIdx, blockIdx, blockDim, gridDim};
        for (dim3 each : all) hash = ((hash * 31 + each.x) * 31 + each.y) * 31 + each.z;
        seen[i] += hash;
    }";
    let device = target.device();
    // No count of blocks is a multiple of a band or of the elements.
    for (threads, knobs) in [
        ([85, 3, 1], [4.into(), "tiled".into(), "integers".into()]),
        ([85, 10, 2], ["4 apart".into(), "tiled".into(), "none".into()]),
        ([85, 3, 2], ["2 apart".into(), "alternating".into(), "integers".into()]),
    ] {
        let len = 88 * threads[1] * threads[2];
        let subject = Subject::new(&device, text, 8, &threads, [shape::<u32>(&[len], true)], &[85]);
        let knobs = Vec::from_iter(["thread.elements", "block.order", "constants"].into_iter().zip(knobs));
        let seen = |knobs| {
            let array = device.zeroed::<u32>("seen", len).unwrap();
            let settings = subject.variant("soa", knobs).settings;
            unsafe { subject.kernel.launch_with(&subject.call, &[array.raw()], &settings) }.unwrap();
            array.to_vec().unwrap()
        };
        let expected = seen(&[]);
        assert!(expected.iter().all(|&hash| hash != 0));
        assert_eq!(seen(&knobs), expected, "{knobs:?}");
    }
}

fn alternate_launches_are_reversed(target: Target) {
    // Each block notes the one that its thread of the pool ran before it.
    let text = "__global__ void k(int* before) { static thread_local int last = -1; before[blockIdx.x] = last, last = blockIdx.x; }";
    let device = target.device();
    let blocks = 64 * device.properties().multiprocessors();
    let subject = Subject::new(&device, text, 1, &[blocks], [shape::<i32>(&[blocks], true)], &[]);
    let settings = subject.variant("soa", &[("block.order", "alternating".into())]).settings;
    let array = device.zeroed::<i32>("before", blocks).unwrap();
    let descents =
        || array.to_vec().unwrap().into_iter().zip(0..).filter(|(before, own)| before > own).count();
    unsafe { subject.kernel.launch_blocks(&subject.call, &[array.raw()], &settings, Blocks::Forward) }
        .unwrap();
    assert!(descents() < blocks / 2);
    unsafe { subject.kernel.launch_with(&subject.call, &[array.raw()], &settings) }.unwrap();
    assert!(descents() > blocks / 2);
}

/// A device on which special code is four times as fast, and the count of its launches of such code.
fn favouring_constants(target: Target) -> (Device, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let counted = count.clone();
    let script = Script::new(move |launch| {
        counted.fetch_add(launch.has_constants.into(), Relaxed);
        if launch.has_constants { 1e-3 } else { 4e-3 }
    });
    (Device::builder().open_driver(script.on(target.driver().unwrap())).unwrap(), count)
}

fn live_tuning_folds_integers_and_any_other_value_runs_the_general_code(target: Target) {
    let text = "__global__ void k(int* out, int n, int factor, int step, float scale) {
        int i = matog::index();
        if (i < n) out[i] = i * factor + step + int(scale);
    }";
    let (device, special_launches) = favouring_constants(target);
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(32).build().unwrap();
    let mut step = 0;
    // Says whether it ran special code.
    let mut launch = |n: i32, factor: i32| {
        step += 1;
        let before = special_launches.load(Relaxed);
        let mut out = device.zeroed::<i32>("out", n as usize).unwrap();
        unsafe { kernel.launch(n as usize, (&mut out, n, factor, step, step as f32)) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter((0..n).map(|i| i * factor + 2 * step)));
        wait_for_compiler(&device);
        special_launches.load(Relaxed) > before
    };
    until(|| (0..30).all(|_| launch(100, 3)));
    assert!(!launch(101, 3));
    assert!(launch(100, 3));
    assert!(!launch(100, 4));
    until(|| launch(100, 5));
}

fn only_a_profile_may_fold_what_could_change_the_rounding(target: Target) {
    for (body, is_folded) in [
        ("a[i] = a[i] * a[i + n] + b;", true),
        ("a[i] = a[i] / n + i * b;", true),
        ("float h = 1.f / n; a[i] += h * h;", false),
        ("float v = b; if (n > 2) v = a[i] * a[i + n]; a[i] = v + a[i + 1];", false),
        ("float v = a[i]; for (int k = 0; k < n; ++k) v *= b; a[i] = v + b;", false),
    ] {
        let text =
            format!("__global__ void k(float* a, int n, float b) {{ int i = 64 * matog::index(); {body} }}");
        let (device, special_launches) = favouring_constants(target);
        let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
        let mut a = device.zeroed::<f32>("a", 64).unwrap();
        for _ in 0..2000 {
            unsafe { kernel.launch(1, (&mut a, 3, 0.5_f32)) }.unwrap();
            wait_for_compiler(&device);
        }
        assert_eq!(special_launches.load(Relaxed) > 0, is_folded, "{body}");
    }
}
