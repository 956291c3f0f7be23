//! Each line of `expressions.cu` gives the same bits on the GPU as the system's C++ compiler gives on the CPU.

use std::process::Command;

use fastrand::Rng;
use libloading::Library;

use crate::cases;
use crate::gpu::Gpu;

cases![arithmetic_matches_the_cpu_bit_for_bit];

const SOURCE: &str = include_str!("expressions.cu");
const BLOCKS: u32 = 256;
const THREADS: u32 = 128;

/// Bits that are often at an edge, whether they are read as an integer, a `float` or a `double`.
fn operand(rng: &mut Rng) -> u64 {
    let small = rng.i64(-2..=2) as u64;
    let moderate = (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-30..70));
    let halves = f64::from(rng.i32(-9..9)) / 2.0;
    let edges =
        [0.0, -0.0, f64::INFINITY, f64::NAN, f64::MIN, f64::MIN_POSITIVE, f32::MAX.into(), 1e-38, 65520.0];
    let edge = rng.choice(edges).unwrap();
    let value = rng.choice([moderate, moderate, halves, edge]).unwrap();
    let nudge = if rng.bool() { 0 } else { small };
    match rng.u8(..7) {
        0 => rng.u64(..),
        1 => (rng.i64(..) >> rng.u32(..64)) as u64,
        2 => (1_u64 << rng.u32(..64)).wrapping_add(small),
        3 | 4 => u64::from((value as f32).to_bits()).wrapping_add(nudge),
        _ => value.to_bits().wrapping_add(nudge),
    }
}

/// Three operands. Some are related, so that sums cancel.
fn operands(rng: &mut Rng) -> [u64; 3] {
    let [a, b, c] = [(); 3].map(|()| operand(rng));
    let single = -(f32::from_bits(a as u32) * f32::from_bits(b as u32));
    let double = -(f64::from_bits(a) * f64::from_bits(b));
    match rng.u8(..8) {
        0 => [a, a ^ rng.u64(..4), c],
        1 => [a, b, single.to_bits().into()],
        2 => [a, b, double.to_bits()],
        _ => [a, b, c],
    }
}

fn on_the_cpu(inputs: &[[u64; 3]], lines: usize) -> Vec<u64> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("cpu.cpp"), SOURCE).unwrap();
    let flags = "-shared -fPIC -std=c++20 -fwrapv -frounding-math -ffp-contract=off -o cpu.so cpu.cpp";
    assert!(Command::new("c++").args(flags.split(' ')).current_dir(&directory).status().unwrap().success());
    let library = unsafe { Library::new(directory.path().join("cpu.so")) }.unwrap();
    let evaluate = unsafe { library.get::<unsafe extern "C" fn(*mut u64, &[u64; 3])>("evaluate") }.unwrap();
    let mut results = vec![0; inputs.len() * lines];
    for (row, input) in results.chunks_mut(lines).zip(inputs) {
        unsafe { evaluate(row.as_mut_ptr(), input) };
    }
    results
}

fn arithmetic_matches_the_cpu_bit_for_bit() {
    // The line that each result comes from.
    let results = |line: &str| match line.trim().split('(').next() {
        Some("SAME" | "EACH") => 1,
        Some("MODES" | "CONVERSIONS" | "TO_INTEGER") => 4,
        _ => 0,
    };
    let lines = Vec::from_iter(SOURCE.lines().flat_map(|line| vec![line.trim(); results(line)]));
    let mut rng = Rng::with_seed(1);
    let inputs = Vec::from_iter((0..BLOCKS * THREADS).map(|_| operands(&mut rng)));
    let expected = on_the_cpu(&inputs, lines.len());

    let gpu = Gpu::open();
    let out = gpu.array(&vec![0_u64; expected.len()]);
    gpu.launch(gpu.kernel(SOURCE), BLOCKS, THREADS, &[out, gpu.array(&inputs), lines.len() as u64]).unwrap();
    let actual = gpu.read::<u64>(out, expected.len());

    let mut wrong = Vec::new();
    for (column, line) in lines.iter().enumerate() {
        let cells = || (column..expected.len()).step_by(lines.len());
        assert!(cells().any(|cell| expected[cell] != expected[column]), "`{line}` is constant");
        if let Some(cell) = cells().find(|&cell| actual[cell] != expected[cell]) {
            let input = inputs[cell / lines.len()];
            wrong.push(format!("{line} of {input:x?} is {:x}, and not {:x}", actual[cell], expected[cell]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
