//! Random kernels in random variants must give the bits that they give over plain C arrays.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use matog_runtime::__testing::*;

use crate::random_kernel::RandomKernel;
use crate::*;

cases![random_kernels_give_the_bits_of_plain_arrays];

const USUAL_KERNELS: u64 = 36;
const VARIANTS: usize = 3;
const STATIC_SHARED_BYTES: usize = 48 << 10;

/// Fills every byte that belongs to no leaf.
const PADDING: u8 = 0xa5;

/// The bytes of each leaf of each element of `out`, `aux` and `in`.
type Contents = [Vec<Vec<u8>>; 3];

/// An array's bytes, with its values at these offsets.
fn lay_out(values: &[Vec<u8>], offsets: &[usize], len: usize) -> Vec<u8> {
    let mut bytes = vec![PADDING; len];
    for (value, &offset) in values.iter().zip(offsets) {
        bytes[offset..][..value.len()].copy_from_slice(value);
    }
    bytes
}

fn build(device: &Device, random: &RandomKernel, text: String) -> matog::Result<Kernel> {
    let builder = device.kernel(&Source::new("k.cu", text).option("--fmad=false"), "k");
    match random.block {
        Some(threads) => builder.block(threads).build(),
        None => builder.build(),
    }
}

fn threads(random: &RandomKernel) -> Vec<usize> {
    random.extents.iter().rev().copied().collect()
}

/// What the kernel makes of plain C arrays.
fn reference(device: &Device, random: &RandomKernel, start: &Contents) -> matog::Result<Contents> {
    let (size, _, leaves) = random.schema.ty.c_layout();
    let len: usize = random.extents.iter().product();
    let offsets = Vec::from_iter((0..len).flat_map(|i| leaves.iter().map(move |leaf| i * size + leaf)));
    let upload = |values| device.array("plain", &lay_out(values, &offsets, len * size));
    let mut out = upload(&start[0])?;
    let mut aux = upload(&start[1])?;
    let input = upload(&start[2])?;

    let kernel = build(device, random, random.over_plain_arrays())?;
    let arguments = (&mut out, &mut aux, &input, len as i64, threads(random)[0] as i64);
    match threads(random)[..] {
        [x, y] => unsafe { kernel.launch([x, y], arguments) }?,
        _ => unsafe { kernel.launch(len, arguments) }?,
    }

    let mut end = start.clone();
    for (values, array) in end.iter_mut().zip([out, aux]) {
        let bytes = array.to_vec()?;
        for (value, &offset) in values.iter_mut().zip(&offsets) {
            *value = bytes[offset..][..value.len()].to_vec();
        }
    }
    Ok(end)
}

/// Half of the variants have one plain layout for all arrays, as the tuner's most often do.
fn draw_variant(
    rng: &mut Rng,
    random: &RandomKernel,
    program: &Program,
    call: &Call,
    base: Settings,
) -> Variant {
    let layouts = if rng.bool() {
        vec![layout(rng.choice(["aos", "soa", "aosoa8", "aosoa32"]).unwrap()); 3]
    } else {
        Vec::from_iter((0..3).map(|_| random::layout(rng, Some(&random.schema), random.extents.len())))
    };
    let mut settings = random::settings(rng, program, call, base);
    if let Some(threads) = random.block {
        let tile = Mapping::new(&random.schema, 2, &settings.shared[0]).unwrap();
        // Padding can make the tile larger than a GPU allows.
        if tile.geometry(&[2, threads]).unwrap().bytes > STATIC_SHARED_BYTES {
            settings.shared[0] = Layout::soa();
        }
    }
    Variant { layouts, settings }
}

/// Runs a variant. The arrays are laid out here, so no conversion is compiled, and a stray write shows.
fn agrees(
    device: &Device,
    random: &RandomKernel,
    kernel: &Kernel,
    call: &Call,
    variant: &Variant,
    [start, end]: [&Contents; 2],
) -> matog::Result<bool> {
    let mut arrays = Vec::new();
    let mut expected = Vec::new();
    for (index, mapping) in call.mappings(&variant.layouts)?.iter().enumerate() {
        let array = RawArray::new(device, "random", &random.schema, &random.extents, Some(&mapping.layout))?;
        let offsets = random.offsets(mapping);
        let len = mapping.geometry(&random.extents)?.bytes;
        // SAFETY: the array's buffer has that many bytes.
        unsafe { device.driver().stream().upload(array.address(), &lay_out(&start[index], &offsets, len)) }?;
        expected.push(lay_out(&end[index], &offsets, len));
        arrays.push(array);
    }
    unsafe { kernel.launch_with(call, &Vec::from_iter(&arrays), &variant.settings) }?;
    for (array, expected) in arrays.iter().zip(expected) {
        let mut actual = vec![0; expected.len()];
        // SAFETY: both have that many bytes.
        unsafe { device.driver().stream().download(actual.as_mut_ptr(), array.address(), actual.len()) }?;
        if actual != expected {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The variants of one seed's kernel that give other bits.
fn wrong_variants(device: &Device, random: &RandomKernel, rng: &mut Rng) -> matog::Result<Vec<Variant>> {
    let start = [(); 3].map(|()| random.contents(rng));
    let end = reference(device, random, &start)?;
    let kernel = build(device, random, random.over_layouts())?;
    let shape = |writable| ArrayShape::new(Arc::clone(&random.schema), &random.extents, writable);
    let call = Call::on_arrays(&threads(random), [shape(true), shape(true), shape(false)]);
    let base = kernel.program().base(&call, device.driver().properties())?;
    let mut wrong = Vec::new();
    for _ in 0..VARIANTS {
        let mut variant = draw_variant(rng, random, kernel.program(), &call, base.clone());
        let mut outcome = agrees(device, random, &kernel, &call, &variant, [&start, &end]);
        // The tuner too falls back to the default where a GPU refuses a large block.
        if outcome.as_ref().is_err_and(|error| error.to_string().contains("too many registers")) {
            variant.settings.block = base.block;
            outcome = agrees(device, random, &kernel, &call, &variant, [&start, &end]);
        }
        if !outcome? {
            wrong.push(variant);
        }
    }
    Ok(wrong)
}

/// `MATOG_TEST_MINUTES` asks for as many kernels as fit in that time, and `MATOG_TEST_FIRST_SEED` for others.
fn random_kernels_give_the_bits_of_plain_arrays(target: Target) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("MATOG_TEST_FIRST_SEED").unwrap_or(0);
    let deadline =
        number("MATOG_TEST_MINUTES").map(|minutes| Instant::now() + Duration::from_secs(60 * minutes));
    let count =
        number("MATOG_TEST_SEEDS").unwrap_or(if deadline.is_some() { u64::MAX } else { USUAL_KERNELS });

    let device = target.device();
    let mut kernels = 0;
    let mut failed = Vec::new();
    for seed in first..first.saturating_add(count) {
        if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            break;
        }
        let rng = &mut Rng::with_seed(seed);
        let random = RandomKernel::new(rng);
        let outcome = wrong_variants(&device, &random, rng);
        kernels += 1;
        if !outcome.as_ref().is_ok_and(Vec::is_empty) {
            eprintln!(
                "seed {seed}, extents {:?}: {outcome:#?}\n{}",
                random.extents,
                random.over_plain_arrays()
            );
            failed.push(seed);
        }
    }
    println!(
        "{kernels} kernels in {} variants, of which {} kernels failed",
        kernels * VARIANTS,
        failed.len()
    );
    assert!(failed.is_empty(), "the kernels of the seeds {failed:?} failed");
}
