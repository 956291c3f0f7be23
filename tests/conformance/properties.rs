//! Seeded properties over random element types, extents, layouts and settings.

use std::sync::Arc;

use fastrand::Rng;
use matog_runtime::__testing::*;

use crate::*;

cases![
    conversions_lose_no_bit,
    kernels_match_a_rust_model_on_every_layout,
    shared_arrays_match_a_rust_model_on_every_layout,
];

/// `MATOG_TEST_SEEDS` asks for a longer run. The targets with slow compilers take half the usual number.
pub fn seeds(target: Target, usual: u64) -> std::ops::Range<u64> {
    let usual = if matches!(target, Target::OpenCl | Target::Gfx90a) { usual / 2 } else { usual };
    0..std::env::var("MATOG_TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

fn filled(
    device: &Device,
    schema: &Arc<Schema>,
    extents: &[usize],
    layout: &Layout,
    records: &[u8],
) -> RawArray {
    let array = RawArray::new(device, "random", schema, extents, Some(layout)).unwrap();
    array.write_records(records).unwrap();
    array
}

fn conversions_lose_no_bit(target: Target) {
    let device = target.device();
    for seed in seeds(target, 16) {
        let rng = &mut Rng::with_seed(seed);
        let schema = random::schema(rng);
        let extents = random::extents(rng);
        let records = random::records(rng, &schema, extents.iter().product());
        let array = filled(&device, &schema, &extents, &Layout::aos(), &records);
        let path = [(); 3].map(|()| random::layout(rng, Some(&schema), extents.len()));
        path.iter().for_each(|layout| array.convert(layout).unwrap());
        assert!(array.records().unwrap() == records, "seed {seed}: {extents:?} through {path:?}");
    }
}

/// A call that writes one array and reads another of the same shape, with random settings.
fn call_and_settings(
    rng: &mut Rng,
    device: &Device,
    kernel: &Kernel,
    size: Vec<usize>,
    shape: ArrayShape,
) -> (Call, Settings) {
    let call = Call::on_arrays(&size, [ArrayShape { writable: true, ..shape.clone() }, shape]);
    let base = kernel.program().base(&call, device.driver().properties()).unwrap();
    let settings = random::settings(rng, kernel.program(), &call, base);
    (call, settings)
}

/// Each element becomes its mirror image, but for some leaves that keep their own place.
fn kernels_match_a_rust_model_on_every_layout(target: Target) {
    let device = target.device();
    for seed in seeds(target, 16) {
        let rng = &mut Rng::with_seed(1000 + seed);
        let schema = random::schema(rng);
        let extents = random::extents(rng);
        let rank = extents.len();
        let len = extents.iter().product();
        let kept: Vec<_> = (0..schema.leaves.len()).filter(|_| rng.usize(..3) == 0).take(8).collect();

        let mut text = "__global__ void k(matog::Array<S0> auto out, matog::Array<S0> auto in) {
            auto x = matog::index(), y = matog::index_y(), row = in.extent(in.rank - 1);
            if (x >= row || y * row >= in.size()) return;
            int zero = in.size() < 0;
            out[y * row + x] = in[in.size() - 1 - (y * row + x)];\n"
            .to_owned();
        let inner = |d: usize| extents[d + 1..rank - 1].iter().product::<usize>();
        let outer: String = (0..rank - 1).map(|d| format!("y / {} % {}, ", inner(d), extents[d])).collect();
        for &leaf in &kept {
            // The compiler cannot know `zero`, so the leaf is picked at run time.
            let path = schema.leaves[leaf].path.replace(']', if rng.bool() { " + zero]" } else { "]" });
            text += &format!("out({outer}x).{path} = in({outer}x).{path};\n");
        }
        let mirrored = String::from_iter((0..rank).map(|d| format!(", {} - at[{d}]", extents[d] - 1)));
        let own = String::from_iter((0..rank).map(|d| format!(", at[{d}]")));
        let mut opencl = format!(
            "__kernel void k(matog_array(S0) out, matog_array(S0) in) {{
                long x = get_global_id(0), y = get_global_id(1), at[] = {{{outer}x}};
                if (x >= in.extent[{rank} - 1] || y * in.extent[{rank} - 1] >= in.size) return;
                store_out(out{own}, load_in(in{mirrored}));\n"
        );
        for path in kept.iter().map(|&leaf| &schema.leaves[leaf].path) {
            let (indices, fields): (Vec<_>, Vec<_>) =
                path.split(['.', '[']).partition(|part| part.ends_with(']'));
            let field = fields.join("_");
            let indices = String::from_iter(indices.iter().map(|k| format!(", {}", k.trim_end_matches(']'))));
            opencl += &format!("*out_{field}(out{own}{indices}) = *in_{field}(in{own}{indices});\n");
        }
        let kernel = twin(&device, &(text + "}"), &(opencl + "}"));

        let records = random::records(rng, &schema, len);
        let size = records.len() / len;
        let ranges = random::leaf_ranges(&schema);
        let mut expected = records.rchunks(size).collect::<Vec<_>>().concat();
        for (to, from) in expected.chunks_mut(size).zip(records.chunks(size)) {
            kept.iter()
                .for_each(|&leaf| to[ranges[leaf].clone()].copy_from_slice(&from[ranges[leaf].clone()]));
        }

        let layouts = [(); 2].map(|()| random::layout(rng, Some(&schema), rank));
        let out = RawArray::new(&device, "out", &schema, &extents, Some(&layouts[0])).unwrap();
        let input = filled(&device, &schema, &extents, &layouts[1], &records);
        let threads = vec![extents[rank - 1], len / extents[rank - 1]];
        let (call, settings) = call_and_settings(
            rng,
            &device,
            &kernel,
            threads,
            ArrayShape { schema, extents: extents.into(), writable: false, spare: 0 },
        );
        unsafe { kernel.launch_with(&call, &[&out, &input], &settings) }.unwrap();
        assert!(out.records().unwrap() == expected, "seed {seed}: {layouts:?} {settings:?}");
    }
}

/// Each block transposes its elements through a static tile, and then mirrors them through a dynamic one.
fn shared_arrays_match_a_rust_model_on_every_layout(target: Target) {
    #[derive(GpuArray, Clone, Copy)]
    struct S0 {
        small: u8,
        pair: [f64; 2],
        mid: [u16; 5],
        word: f32,
    }
    let source = Source::new("k.cu", "
        __global__ void k(matog::Array<S0> auto out, matog::Array<S0> auto in, matog::Array<S0, 3> auto cube) {
            __shared__ matog::Shared<S0, MATOG_BLOCK_Y, MATOG_BLOCK_X> tile;
            int t = threadIdx.y * blockDim.x + threadIdx.x, n = tile.size();
            tile(threadIdx.y, threadIdx.x) = in[blockIdx.x * n + t];
            __syncthreads();
            cube[t] = tile(t % blockDim.y, t / blockDim.y);
            __syncthreads();
            int m = n - 1 - t;
            out[blockIdx.x * n + t] = cube(m / blockDim.x, m / 2 % cube.extent(1), m % 2);
        }");
    let device = target.device();
    let blocks = [[6, 10], [20, 3], [30, 2]];
    let builder = device.kernel(&source, "k").blocks(blocks).grid(5);
    let kernel = builder.shared::<S0>(["blockDim.y", "blockDim.x / 2", "2"]).build().unwrap();
    let schema = schema_of::<S0>().unwrap();
    for seed in seeds(target, 10) {
        let rng = &mut Rng::with_seed(2000 + seed);
        let records = random::records(rng, &schema, 300);
        let [out, input] = [(); 2].map(|()| filled(&device, &schema, &[300], &Layout::aos(), &records));
        let shape =
            ArrayShape { schema: schema.clone(), extents: vec![300].into(), writable: false, spare: 0 };
        let (call, settings) = call_and_settings(rng, &device, &kernel, vec![300], shape);
        unsafe { kernel.launch_with(&call, &[&out, &input], &settings) }.unwrap();

        let [width, height] = blocks[settings.block];
        let elements = Vec::from_iter(records.chunks(records.len() / 300));
        let source = |i: usize| i / 60 * 60 + (59 - i % 60) % height * width + (59 - i % 60) / height;
        let expected = (0..300).map(|i| elements[source(i)]).collect::<Vec<_>>().concat();
        assert!(out.records().unwrap() == expected, "seed {seed}: {settings:?}");
    }
}
