//! What the profiler does on the device to measure less: copies and comparisons with no code of their own, parts of a
//! grid, and traces.

use matog_runtime::__testing::*;

use crate::entry::{Subject, shape};
use crate::*;

cases![
    one_kernel_transfers_and_compares_all_layouts,
    floats_are_close_only_within_the_tolerance,
    restoring_copies_at_least_the_leaves_that_are_named,
    a_part_of_a_grid_runs_its_own_threads_and_no_others,
];

pub(crate) const ON_THE_HOST: &[Case] =
    &[("a_trace_finds_leaves_and_patterns", a_trace_finds_leaves_and_patterns)];

pub(crate) const ON_THE_SIMULATOR: &[Case] =
    &[("the_predicted_sectors_are_the_counted_ones", the_predicted_sectors_are_the_counted_ones)];

#[derive(GpuArray, Clone, Copy)]
struct Mixed {
    flag: u8,
    short: i16,
    pos: [f32; 2],
    wide: f64,
}

fn one_kernel_transfers_and_compares_all_layouts(target: Target) {
    let device = target.open(Device::builder().adapt(matog::Adapt::Off).saving_compiles());
    let schema = schema_of::<Mixed>().unwrap();
    let extents = [3, 5, 19];
    let records = random::records(&mut fastrand::Rng::with_seed(1), &schema, 3 * 5 * 19);
    let filled = |text: &str, records: &[u8]| {
        let array = RawArray::new(&device, "a", &schema, &extents, Some(&layout(text))).unwrap();
        array.write_records(records).unwrap();
        array
    };
    let plain = filled("aos", &records);
    let of_records = Mapping::records(&schema);
    for text in [
        "soa",
        "structs",
        "aosoa8 order(2,0,1) align(4) skew(1)",
        "aos@16(pos)+aosoa4 bricks(2,4,2) offset(3)",
    ] {
        let array = filled(text, &records);
        assert!(
            array.records().unwrap() == records && array.is_close_to(&plain, &|_| 0.0).unwrap(),
            "{text}"
        );
        for (place, element) in of_records.places.iter().zip([0, 63, 64, 200, 284]) {
            let mut changed = records.clone();
            changed[element * of_records.element_bytes() + place.offset] ^= 1;
            assert!(!array.is_close_to(&filled("aos", &changed), &|_| 0.0).unwrap(), "{text}: {element}");
        }
    }
    // A kernel that is made for the pair of layouts agrees on where the leaves are.
    let array = filled("aosoa8 order(2,0,1) align(4) skew(1)", &records);
    array.convert(&Layout::aos()).unwrap();
    assert!(array.records().unwrap() == records);
}

fn floats_are_close_only_within_the_tolerance(target: Target) {
    let device = target.device();
    let are_close = |a: f32, b: f32| {
        let [a, b] = [a, b].map(|value| device.array("a", &[value]).unwrap());
        a.raw().is_close_to(b.raw(), &|_| 1e-3).unwrap()
    };
    assert!(are_close(1.0, 1.0004) && are_close(-2.0, -1.9998) && are_close(f32::NAN, f32::NAN));
    for (a, b) in [(1.0, 1.0011), (1.9999, 2.0021), (1.0, -1.0), (0.0, 1e-45), (f32::MAX, f32::INFINITY)] {
        assert!(!are_close(a, b), "{a} and {b}");
    }
    let [a, b] = [1 << 30, (1 << 30) + 1].map(|value: i32| device.array("a", &[value]).unwrap());
    assert!(!a.raw().is_close_to(b.raw(), &|_| 0.5).unwrap());
}

fn restoring_copies_at_least_the_leaves_that_are_named(target: Target) {
    let device = target.open(Device::builder().adapt(matog::Adapt::Off).saving_compiles());
    let schema = schema_of::<[u8; 2]>().unwrap();
    for (text, others) in [("soa", 0), ("aos", 1), ("aosoa8", 1)] {
        let [mut array, source] = [0, 1].map(|value| {
            let array = RawArray::new(&device, "a", &schema, &[100], Some(&layout(text))).unwrap();
            array.write_records(&[value; 200]).unwrap();
            array
        });
        array.copy_leaves_from(&source, &[1], 17..30).unwrap();
        let records = array.records().unwrap();
        assert_eq!(records[34..60], [others, 1].repeat(13), "{text}");
        assert!(records[..32].iter().chain(&records[64..]).all(|&byte| byte == 0), "{text}");
    }
}

fn a_part_of_a_grid_runs_its_own_threads_and_no_others(target: Target) {
    let device = target.device();
    let properties = device.driver().properties();
    let len = 16 * properties.multiprocessors * properties.multiprocessor_threads;
    let run = |statement: &str| {
        let text = format!("__global__ void k(int* a) {{ int i = matog::index(); {statement}; }}");
        let subject = Subject::new(&device, &text, 256, &[len], [shape::<i32>(&[len], true)], &[]);
        let array = device.zeroed::<i32>("a", len).unwrap();
        let settings = subject.variant("soa", &[]).settings;
        let blocks = Blocks::Part { start: 0.5, share: 0.25 };
        let share = unsafe { subject.kernel.launch_blocks(&subject.call, &[array.raw()], &settings, blocks) }
            .unwrap();
        let values = array.to_vec().unwrap();
        assert!(values.iter().zip(1..).all(|(&value, own)| value == 0 || value == own));
        assert_eq!(values.iter().filter(|&&value| value != 0).count() as f64, share * len as f64);
        share
    };
    assert_eq!(run("a[i] += i + 1"), 0.25);
    assert_eq!(run("atomicAdd(a + i, i + 1)"), 1.0);
}

const LEN: usize = 1024;

/// A kernel on particles `p`, the permutation `order`, and floats `out`.
fn subject(device: &Device, statement: &str) -> Subject {
    let text = format!(
        "__global__ void k(matog::Array<Particle> auto p, const int* order, float* out) {{ int i = matog::index(); {statement}; }}"
    );
    let arrays =
        [shape::<Particle>(&[2 * LEN], false), shape::<i32>(&[LEN], false), shape::<f32>(&[LEN], true)];
    Subject::new(device, &text, 128, &[LEN], arrays, &[])
}

/// Gives the arrays of a [`subject`] to `run`.
fn with_arrays<T>(device: &Device, text: &str, run: impl FnOnce(&[&RawArray]) -> T) -> T {
    let mut order = Vec::from_iter(0..LEN as i32);
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let p = RawArray::new(device, "p", &schema_of::<Particle>().unwrap(), &[2 * LEN], Some(&layout(text)))
        .unwrap();
    p.write_records(&vec![0; 2 * LEN * 32]).unwrap();
    run(&[&p, device.array("order", &order).unwrap().raw(), device.zeroed::<f32>("out", LEN).unwrap().raw()])
}

fn trace(statement: &str) -> Vec<Accesses> {
    let device = Target::Host.device();
    let subject = subject(&device, statement);
    let settings = subject.variant("aos", &[]).settings;
    let traced = with_arrays(&device, "aos", |arrays| unsafe {
        subject.kernel.trace(&subject.call, arrays, &settings)
    });
    traced.unwrap().into_iter().flatten().collect()
}

const OWN: &str = "Particle q = p[i]; out[i] = q.pos[1] * q.mass";
const GATHER: &str = "auto q = p[order[i]]; out[i] = q.pos[0] + q.pos[1] + q.pos[2] + q.vel[0]";
const STENCIL: &str = "out[i] = p[i].mass + p[i + 1].mass + p[i + 2].mass";
const STRIDE: &str = "out[i] = p[2 * i].mass";

fn a_trace_finds_leaves_and_patterns(_: Target) {
    let with_barrier = "float mass = p[7].mass; __syncthreads(); out[i] = mass";
    for (statement, pattern, leaves) in [
        (OWN, Pattern::Own, &[1, 6][..]),
        (GATHER, Pattern::Scattered, &[0, 1, 2, 3]),
        (STENCIL, Pattern::Stencil, &[6]),
        (STRIDE, Pattern::Stride, &[6]),
        (with_barrier, Pattern::Same, &[6]),
    ] {
        let [p, order, out] = &trace(statement)[..] else { panic!("{statement}") };
        assert_eq!(p.leaf_sets, [LeafSet { loaded: leaves.to_vec(), stored: vec![] }], "{statement}");
        assert_eq!(p.pattern(), Some(pattern), "{statement}");
        assert_eq!(order.uses.is_empty(), statement != GATHER, "{statement}");
        assert_eq!(out.leaf_sets, [LeafSet { loaded: vec![], stored: vec![0] }], "{statement}");
        assert_eq!(out.uses.len() as f64 * out.scale, LEN as f64, "{statement}");
    }
}

fn the_predicted_sectors_are_the_counted_ones(target: Target) {
    let log = tempfile::NamedTempFile::new().unwrap();
    // The case has this process to itself.
    unsafe { std::env::set_var("MATOG_SIM_COUNTS", log.path()) };
    let device = target.open(Device::builder().adapt(matog::Adapt::Off).saving_compiles());
    for statement in [OWN, GATHER, STENCIL, STRIDE] {
        let traced = trace(statement);
        let subject = subject(&device, statement);
        for text in ["soa", "aos", "aosoa8", "aos(pos,mass)+soa"] {
            let variant = subject.variant(text, &[]);
            let mut predicted = 0.0;
            for ((accesses, mapping), array) in
                traced.iter().zip(subject.call.mappings(&variant.layouts).unwrap()).zip(&subject.call.arrays)
            {
                predicted +=
                    accesses.traffic(&mapping, &array.extents, true, false).unwrap().requested / 32.0;
            }
            with_arrays(&device, text, |arrays| {
                unsafe { subject.kernel.launch_with(&subject.call, arrays, &variant.settings) }.unwrap();
                device.synchronize().unwrap();
            });
            let lines = std::fs::read_to_string(log.path()).unwrap();
            let counted: f64 = lines.split_whitespace().last().unwrap().parse().unwrap();
            assert!(
                (predicted / counted - 1.0).abs() < 0.05,
                "{statement} in {text}: {predicted}, not {counted}"
            );
        }
    }
}
