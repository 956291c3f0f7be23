//! Live tuning before it has timed anything: what it takes from a kernel's text, and from earlier runs.

use std::path::Path;

use matog::{Adapt, Reason};

use crate::live::{Counted, LEN, until};
use crate::scripted::Script;
use crate::*;

cases![
    a_gather_gets_records_of_its_fields_before_its_first_launch,
    what_a_run_has_learned_is_the_next_run_s_start,
];

fn a_gather_gets_records_of_its_fields_before_its_first_launch(target: Target) {
    #[derive(GpuArray, Clone, Copy)]
    struct Body {
        pos: [f32; 3],
        cold: [f32; 28],
        mass: f32,
    }
    const MANY: usize = 1 << 16;
    let layout_after = |index: &str, adapt| {
        let cache = tempfile::tempdir().unwrap();
        let driver = Script { runs: false, ..Script::new(|_| 1e-3) }.on(target.driver().unwrap());
        let device = Device::builder().adapt(adapt).cache(cache.path()).open_driver(driver).unwrap();
        let text = format!(
            "__global__ void k(matog::Array<Body> auto p, const int* near, float* out) {{
                auto i = matog::index();
                for (int k = 0; k < 4; ++k) {{
                    auto other = p[{index}];
                    out[i] += other.mass * other.pos[k % 3];
                }}
            }}"
        );
        let p = device.zeroed::<Body>("p", MANY).unwrap();
        let near = device.zeroed::<i32>("near", 4 * MANY).unwrap();
        let mut out = device.zeroed::<f32>("out", MANY).unwrap();
        unsafe { kernel(&device, &text).launch(MANY, (&p, &near, &mut out)) }.unwrap();
        p.layout().to_string()
    };
    assert_eq!(layout_after("near[4 * i + k]", Adapt::Live), "aos(pos,mass)+soa");
    assert_eq!(layout_after("i", Adapt::Live), "soa");
    assert_eq!(layout_after("near[4 * i + k]", Adapt::Plan), "soa");
}

/// Runs until the array has stayed in `aos`, which is fastest. Returns the layout that it started in, and the trials.
fn run(target: Target, cache: &Path, remembers: bool) -> (String, usize) {
    let script = Script::new(|launch| if launch.layout == "aos" { 1e-3 } else { 4e-3 });
    let builder = Device::builder().cache(cache).remember(remembers);
    let device = builder.open_driver(script.on(target.driver().unwrap())).unwrap();
    let text = "__global__ void k(matog::Array<Particle> auto p) { if (matog::index() < p.size()) p[matog::index()].id += 1; }";
    let kernel = kernel(&device, text);
    let mut counted = Counted::new(&device);
    let first = counted.array.layout().to_string();
    let mut stayed = 0;
    until(|| {
        unsafe { kernel.launch(LEN, &mut counted.array) }.unwrap();
        counted.count_launch();
        stayed = if counted.array.layout() == Layout::aos() { stayed + 1 } else { 0 };
        stayed == 20
    });
    counted.check();
    (first, device.stats().decisions().iter().filter(|decision| decision.reason() == Reason::Trial).count())
}

fn what_a_run_has_learned_is_the_next_run_s_start(target: Target) {
    let cache = tempfile::tempdir().unwrap();
    let cache = cache.path();
    assert_eq!(run(target, cache, false).0, "soa");
    assert_eq!(run(target, cache, true).0, "soa");
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(run(target, cache, true), ("aos".to_owned(), 0)));
        }
    });
    assert_eq!(run(target, cache, false).0, "soa");

    let is_learned =
        |path: &std::path::PathBuf| std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"MATOGPLN"));
    let files =
        Vec::from_iter(cache.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(is_learned));
    assert_eq!(files.len(), 1);
    std::fs::write(&files[0], "MATOGPLN, damaged").unwrap();
    assert_eq!(run(target, cache, true).0, "soa");
    assert_eq!(run(target, cache, true).0, "aos");
}
