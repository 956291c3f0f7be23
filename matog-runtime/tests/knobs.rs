//! What the declaration of each named knob gives the search and code generation.

use matog::{Backend, Device, Kernel, Layout, Source};
use matog_runtime::__testing::*;

const TEXT: &str = "__global__ void k(float* out, const float* small, const float* large) {}";

struct Launch {
    kernel: Kernel,
    call: Call,
    device: Properties,
}

impl Launch {
    fn new(gpu: bool) -> Self {
        Self::of(TEXT, gpu)
    }

    fn of(text: &str, gpu: bool) -> Self {
        let host = Device::builder().open_driver(open_driver(Some(Backend::Host)).unwrap()).unwrap();
        let kernel = host.kernel(&Source::new("k.cu", text), "k").block(32).build().unwrap();
        let array = |len, writable| ArrayShape::new(schema_of::<f32>().unwrap(), &[len], writable);
        let call = Call::on_arrays(&[32], [array(32, true), array(32, false), array(1 << 20, false)]);
        Self { kernel, call, device: Properties { gpu, carveout: gpu, ..Properties::default() } }
    }

    fn knobs(&self) -> Vec<Knob> {
        self.kernel.program().knobs(&self.call, &[], &self.device).unwrap()
    }

    fn base(&self) -> Variant {
        let settings = self.kernel.program().base(&self.call, &self.device).unwrap();
        Variant { layouts: vec![Layout::soa(); 3], settings }
    }

    /// The unit's text, if one named knob has this value.
    fn text_with(
        &self,
        name: &str,
        array: Option<usize>,
        value: impl Into<KnobValue>,
    ) -> matog::Result<String> {
        let mut variant = self.base();
        variant.settings.set_named(name, array, value);
        Ok(self.kernel.program().unit(&self.call, &variant, &self.device)?.text())
    }
}

#[test]
fn a_gpu_has_each_knob_where_it_has_an_effect() {
    let describe = |knob: &Knob| {
        let values = Vec::from_iter(knob.values.iter().map(KnobValue::to_string));
        format!("{}: {}", knob.name, values.join(" "))
    };
    let expected = [
        "small.path: cached plain constant",
        "large.path: cached plain",
        "constants: none integers",
        "thread.elements: 1 2 4 2 apart 4 apart",
        "block.order: forward alternating",
        "launch.bounds: none block 128 64 32",
        "index.bits: 64 32",
        "shared.carveout: default 0 50 100",
    ];
    assert_eq!(Vec::from_iter(Launch::new(true).knobs().iter().map(describe)), expected);
    assert_eq!(Vec::from_iter(Launch::new(false).knobs().iter().map(describe)), expected[2..5]);
}

#[test]
fn threads_and_blocks_are_rearranged_only_where_the_kernel_cannot_tell() {
    for (body, on_gpu, on_cpu) in [
        ("out[threadIdx.x] = 1;", [true, true], [true, true]),
        ("out[own()] = 1;", [false, false], [false, true]),
        ("__syncthreads();", [false, true], [false, true]),
        ("out[0] = __shfl_sync(1, 1, 0);", [false, true], [false, true]),
        ("__shared__ float s[32];", [false, true], [false, true]),
        ("atomicAdd(out, 1);", [false, false], [false, false]),
        ("__threadfence();", [false, false], [false, false]),
        ("volatile float x = 1;", [false, false], [false, false]),
        ("asm(\"\");", [false, false], [false, false]),
    ] {
        let text = format!(
            "__device__ int own() {{ return threadIdx.x; }}\n{}",
            TEXT.replace("{}", &format!("{{ {body} }}"))
        );
        let has_knobs = |gpu| {
            let knobs = Launch::of(&text, gpu).knobs();
            ["thread.elements", "block.order"].map(|name| knobs.iter().any(|knob| knob.name == name))
        };
        assert_eq!([true, false].map(has_knobs), [on_gpu, on_cpu], "{body}");
    }
}

#[test]
fn every_value_reads_back_generates_code_and_has_its_own_identity() {
    let launch = Launch::new(true);
    let base = launch.base();
    let mut identities = vec![base.id()];
    for knob in launch.knobs() {
        for (index, value) in knob.values.iter().enumerate().skip(1) {
            let mut variant = base.clone();
            knob.set(&mut variant, index);
            assert_eq!(knob.get(&variant), *value);
            launch.kernel.program().unit(&launch.call, &variant, &launch.device).unwrap();
            assert!(!identities.contains(&variant.id()), "{}={value}", knob.name);
            identities.push(variant.id());
            knob.set(&mut variant, 0);
            assert_eq!(variant, base, "the first value of {} is its default", knob.name);
        }
    }
}

#[test]
fn a_knob_changes_the_code_only_where_it_has_an_effect() {
    for gpu in [false, true] {
        let launch = Launch::new(gpu);
        let has = |text: matog::Result<String>, words| text.unwrap().contains(words);
        assert_eq!(has(launch.text_with("index.bits", None, 32), "narrow = true"), gpu);
        assert_eq!(has(launch.text_with("path", Some(1), "constant"), "matog_constant_1"), gpu);
        // The first array is written, the third is too large, and there is no fourth.
        for array in [0, 2, 3] {
            assert!(!has(launch.text_with("path", Some(array), "constant"), "matog_constant_"));
        }
    }
}

#[test]
fn a_knob_or_a_value_of_a_later_release_is_refused() {
    let launch = Launch::new(true);
    for (name, array, value) in [("registers", None, "few"), ("path", Some(1), "texture")] {
        let error = launch.text_with(name, array, value).unwrap_err().to_string();
        assert_eq!(error, format!("this matog does not know `{name}={value}`; upgrade matog"));
    }
}
