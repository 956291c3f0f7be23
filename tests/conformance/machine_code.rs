//! What NVRTC makes of generated accessors, beside kernels written by hand.

use matog::Arguments;

use crate::*;

cases![
    updating_fields_costs_no_more_than_by_hand,
    copying_a_record_costs_no_more_than_by_hand,
    a_load_after_a_barrier_is_kept,
    each_memory_path_has_its_own_loads,
];

struct Bench {
    driver: Arc<Sm90>,
    device: Device,
}

impl Bench {
    fn new() -> Self {
        let driver = Sm90::open().unwrap();
        Self { device: Device::builder().open_driver(driver.clone()).unwrap(), driver }
    }

    fn particles(&self, layout: &Layout) -> matog::Array<Particle> {
        let array = self.device.zeroed("p", 256).unwrap();
        array.convert(layout).unwrap();
        array
    }

    /// The loads and stores of global memory in kernel `k`, which must use no local memory.
    fn accesses(&self, text: &str, arguments: impl Arguments) -> Vec<String> {
        let kernel = self.device.kernel(&Source::new("k.cu", text), "k").block(256).build().unwrap();
        unsafe { kernel.launch(256, arguments) }.unwrap();
        let mut instructions = self.driver.instructions();
        assert!(!instructions.iter().any(|name| name.starts_with("LDL") || name.starts_with("STL")));
        instructions.retain(|name| ["LDG", "STG", "LD.", "ST."].iter().any(|start| name.starts_with(start)));
        instructions.sort();
        instructions
    }
}

const RECORD: &str = "struct alignas(16) Record { float pos[3], vel[3], mass; unsigned id; };\n";

fn updating_fields_costs_no_more_than_by_hand(_: Target) {
    let bench = Bench::new();
    let mut words = bench.device.zeroed::<f32>("words", 8 * 256).unwrap();
    let by_hand = |body: &str| {
        format!("{RECORD}__global__ void k(float* w, float dt) {{ int i = matog::index(); {body} }}")
    };
    let aos = by_hand("Record* p = (Record*)w; for (int d = 0; d < 3; ++d) p[i].pos[d] += p[i].vel[d] * dt;");
    let soa = by_hand("for (int d = 0; d < 3; ++d) w[d * 256 + i] += w[(3 + d) * 256 + i] * dt;");
    let generated = "__global__ void k(matog::Array<Particle> auto p, float dt) {
        auto i = matog::index();
        if (i >= p.size()) return;
        for (int d = 0; d < 3; ++d) p[i].pos[d] += p[i].vel[d] * dt;
    }";
    for (name, by_hand, most) in [("aos", &aos, 4), ("soa", &soa, 9), ("aosoa32", &soa, 9)] {
        let by_hand = bench.accesses(by_hand, (&mut words, 1.0_f32));
        let generated = bench.accesses(generated, (&mut bench.particles(&layout(name)), 1.0_f32));
        assert!(
            (1..=by_hand.len().min(most)).contains(&generated.len()),
            "{name}: {generated:?}, by hand {by_hand:?}"
        );
    }
}

fn copying_a_record_costs_no_more_than_by_hand(_: Target) {
    let bench = Bench::new();
    let [mut out, words] = [(); 2].map(|()| bench.device.zeroed::<f32>("words", 8 * 256).unwrap());
    let order = bench.device.zeroed::<i32>("order", 256).unwrap();
    let by_hand = |body: &str| {
        format!(
            "{RECORD}__global__ void k(float* out, const float* in, const int* order) {{ int i = matog::index(); {body} }}"
        )
    };
    let aos = by_hand("((Record*)out)[i] = ((const Record*)in)[order[i]];");
    let soa = by_hand("for (int f = 0; f < 8; ++f) out[f * 256 + i] = in[f * 256 + order[i]];");
    let generated = "__global__ void k(matog::Array<Particle> auto out, matog::Array<Particle> auto in, const int* order) {
        auto i = matog::index();
        if (i < out.size()) out[i] = in[order[i]];
    }";
    for (name, by_hand, most) in [("aos", &aos, 5), ("soa", &soa, 17), ("aosoa32", &soa, 17)] {
        let by_hand = bench.accesses(by_hand, (&mut out, &words, &order));
        let [mut to, from] = [(); 2].map(|()| bench.particles(&layout(name)));
        let generated = bench.accesses(generated, (&mut to, &from, &order));
        assert!(
            (1..=by_hand.len().min(most)).contains(&generated.len()),
            "{name}: {generated:?}, by hand {by_hand:?}"
        );
        assert!(
            generated.iter().all(|name| name.starts_with("STG") || name.ends_with("CONSTANT")),
            "{generated:?}"
        );
    }
}

fn a_load_after_a_barrier_is_kept(_: Target) {
    let bench = Bench::new();
    let [mut a, mut out] = [(); 2].map(|()| bench.device.zeroed::<i32>("a", 257).unwrap());
    for pointer in ["int*", "int* __restrict__"] {
        let text = format!(
            "__global__ void k(matog::Array<int> auto a, {pointer} out) {{
                int t = threadIdx.x, v = a[t];
                __syncthreads(); a[t + 1] = v + 1; __syncthreads();
                out[t] = a[t];
            }}"
        );
        assert_eq!(bench.accesses(&text, (&mut a, &mut out)), ["LDG.E", "LDG.E", "STG.E", "STG.E"]);
    }
}

fn each_memory_path_has_its_own_loads(_: Target) {
    use matog_runtime::__testing::*;
    let Bench { driver, device } = Bench::new();
    let kernel = kernel(
        &device,
        "__global__ void k(float* out, matog::Array<Particle> auto p) {
        out[matog::index()] = p[matog::index()].mass;
    }",
    );
    let shapes = [(schema_of::<f32>(), true), (schema_of::<Particle>(), false)];
    let shapes = shapes.map(|(schema, writable)| ArrayShape {
        schema: schema.unwrap(),
        extents: vec![256].into(),
        writable,
        spare: 0,
    });
    let arrays =
        shapes.each_ref().map(|shape| RawArray::new(&device, "a", &shape.schema, &[256], None).unwrap());
    let call = Call::on_arrays(&[256], shapes);
    let base = kernel.program().base(&call, device.driver().properties()).unwrap();
    for (path, loads) in [("cached", &["LDG.E.CONSTANT"][..]), ("plain", &["LDG.E"]), ("constant", &[])] {
        let mut settings = base.clone();
        for array in 0..2 {
            settings.set_named("path", Some(array), path);
        }
        unsafe { kernel.launch_with(&call, &arrays.each_ref(), &settings) }.unwrap();
        let instructions = driver.instructions();
        assert_eq!(
            Vec::from_iter(
                instructions.iter().filter(|name| name.starts_with("LDG") || name.starts_with("LD."))
            ),
            loads,
            "{path:?}"
        );
    }
}
