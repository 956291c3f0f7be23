//! Every field of a capture and a plan of format version 1 survives its migration, and identities stay the same.
//!
//! The files in `formats/1` and the digests here were written by that release, for the kernel below. The plan's
//! numbers are made up, so that no field has its default. The command's tests have the files of a real profile.

use std::path::{Path, PathBuf};

use matog::{Backend, Device, GpuArray, Kernel, Layout, Source};
use matog_runtime::__testing::*;

#[derive(GpuArray, Clone, Copy)]
struct Cell {
    heat: [f32; 2],
    kind: u8,
}

#[derive(GpuArray, Clone, Copy)]
struct Extra(u16);

const TEXT: &str = r#"
#include "scale.h"
__constant__ float offset;
__global__ void mix(matog::Array<Cell> auto cells, const float* weights, int n, matog::Array<Cell> auto tile) {
    auto i = matog::index();
    if (i < n) cells[i].heat[0] += SCALE * weights[0] + offset + BIAS;
}
__global__ void plain(matog::Array<Cell> auto cells, const float* weights, int n) {}
"#;

/// A kernel that sets all that a source and a builder of version 1 could.
fn kernel(device: &Device) -> Kernel {
    let source = source();
    let reference = device.kernel(&source, "plain").build().unwrap();
    device
        .kernel(&source, "mix")
        .blocks([32, 64])
        .parameter("UNROLL", [1, 2, 4])
        .base("UNROLL", 2)
        .explore("UNROLL")
        .choice("FUSED")
        .restrict("UNROLL <= n")
        .grid("ceil_div(n, blockDim.x)")
        .shared_bytes("16")
        .shared::<Cell>("blockDim.x")
        .tolerance("cells", 0.5)
        .reference(&reference)
        .build()
        .unwrap()
}

fn source() -> Source {
    Source::new("mix.cu", TEXT)
        .header("scale.h", "#define SCALE 2")
        .define("BIAS", 1)
        .option("--fmad=false")
        .uses::<Extra>()
}

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1")
}

fn host() -> Device {
    Device::builder().open_driver(open_driver(Some(Backend::Host)).unwrap()).unwrap()
}

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

fn tuned_settings() -> Settings {
    let mut settings = Settings {
        block: 1,
        parameters: vec![4, 0].into(),
        shared: vec![layout("aos@16")].into(),
        ..Settings::default()
    };
    settings.set_named("path", Some(1), "constant");
    settings.set_named("path", Some(2), "plain");
    settings.set_named("index.bits", None, 32);
    settings.set_named("shared.carveout", None, 50);
    settings
}

#[test]
fn an_unchanged_kernel_keeps_its_identity() {
    let capture = Capture::load(&fixture()).unwrap();
    let built = kernel(&host());
    let id = built.program().spec.id_by_text();
    assert_eq!(id.to_string(), "2cf5c2d785d29972a68b9bf09dceaa0c");
    // The identity covers every field, so this also shows that the captured kernel has lost none.
    assert_eq!(Program::new(capture.kernels[0].clone()).unwrap().id, id);
    let plan = Plan::load(&fixture().join("matog.plan")).unwrap();
    assert!(plan.sections[0].kernel(capture.sites[0].call.signature(id)).is_some());
}

#[test]
fn the_identity_of_what_a_kernel_reaches_stays_the_same() {
    assert_eq!(kernel(&host()).program().id.to_string(), "0c8e444204951428395d45e9d24bd50b");
}

#[test]
fn the_keys_of_a_profile_store_stay_the_same() {
    let site = &Capture::load(&fixture()).unwrap().sites[0];
    assert_eq!(site.samples[0].id().to_string(), "9f8b2ddc65884402d463ceb7866c1c48");
    let arrays = Vec::from_iter(site.call.arrays.iter().map(ArrayShape::identity));
    assert_eq!(Digest::of(&arrays).to_string(), "093b2e5f11b1f496eed228ea24dd2b87");

    let id = |settings| {
        Variant { layouts: ["aosoa32", "soa", "soa"].map(layout).into(), settings }.id().to_string()
    };
    let mut base = kernel(&host()).program().base(&site.call, &Properties::default()).unwrap();
    assert_eq!(id(base.clone()), "96243b5392ea46178f3221d8f5eb2746");
    assert_eq!(id(tuned_settings()), "e6986d4c30211ac1da8ad89050b0ab87");
    base.set_named("of.a.later.release", None, 1);
    assert_ne!(id(base), "96243b5392ea46178f3221d8f5eb2746");
}

#[test]
fn a_capture_opens_whole() {
    let capture = Capture::load(&fixture()).unwrap();
    let observed = [("density".to_owned(), 0.25)];
    let names = Vec::from_iter(capture.declarations.iter().map(|declaration| &declaration.name));
    assert_eq!(names, ["cells", "weights", "offset"]);
    let cells = &capture.declarations[0];
    assert_eq!(cells.schema, schema_of::<Cell>().unwrap());
    assert_eq!(cells.extents, [5]);
    assert_eq!(cells.elements, 10);
    assert_eq!(cells.layouts, [Layout::aos()]);
    assert_eq!(cells.observed, observed);

    let site = &capture.sites[0];
    assert_eq!(site.launches, 3);
    assert_eq!(site.observed, observed);
    assert_eq!(site.limits, [vec![Layout::aos(), Layout::soa()], vec![], vec![]]);
    let weights = load_records(&fixture(), site.samples[0].contents[1]).unwrap();
    assert_eq!(weights, [1.0_f32, 2.0, 3.0].map(f32::to_le_bytes).concat());
    let events = Vec::from_iter(capture.trace.distinct());
    assert!(events.contains(&&Event::Launch { site: 0, arrays: vec![0, 1, 2] }));
    assert!(events.contains(&&Event::Transfer { array: 0, upload: false, elements: 5 }));
}

fn expected_kernel(call: &Call, signature: Digest) -> KernelPlan {
    let choices = vec![
        Choice { layouts: vec![1, 0, 0], settings: Some(tuned_settings()), seconds: 1e-3, scheduled: true },
        Choice { layouts: vec![0, 0, 0], settings: None, seconds: f64::INFINITY, scheduled: false },
    ];
    let forecast = Forecast { previous: Some(Use { signature, array: 0 }), costs: vec![2e-9, 0.0] };
    let forecasts = vec![vec![forecast], vec![], vec![]];
    KernelPlan {
        name: "mix".into(),
        repeating: 0,
        verified_constants: Vec::new(),
        signature,
        families: call.families(),
        sites: vec![SitePlan { size: Size { threads: 5, elements: 9 }, choices, forecasts, profiled: true }],
        tree: Tree::leaf(Leaf { general: vec![0], particular: vec![] }),
    }
}

fn expected_section(call: &Call, signature: Digest) -> Section {
    let device = Properties {
        backend: Backend::Cuda,
        name: "card".into(),
        architecture: "sm_90".into(),
        features: vec!["sm_90".into()],
        gpu: true,
        memory: 1 << 30,
        shared_memory: 1000,
        multiprocessors: 132,
        warp_size: 32,
        wavefront: 64,
        carveout: true,
        block_threads: 512,
        multiprocessor_threads: 2048,
    };
    let schema = call.arrays[0].schema.id;
    let feature = Feature::Observed("density".into());
    let split = Node::Split { feature, threshold: 0.5, children: [1, 2], missing_is_above: true };
    let by_density = Tree { nodes: vec![split, Node::Leaf(0), Node::Leaf(1)] };
    let fused = Assignment::from([("FUSED".to_owned(), "1".to_owned())]);
    let conversion_costs = vec![vec![0.0, 1e-9], vec![f64::INFINITY, 0.0]];
    Section {
        device,
        is_fixed: true,
        regions: vec![RegionPlan { name: "step".into(), choices: Tree::leaf(fused) }],
        overhead: 1e-6,
        families: vec![Family {
            schema,
            rank: 1,
            layouts: ["soa", "aosoa32"].map(layout).into(),
            conversion_costs,
        }],
        initial_layouts: vec![InitialLayout { name: "cells".into(), family: 0, layouts: by_density }],
        kernels: vec![expected_kernel(call, signature)],
        untuned: vec![schema],
    }
}

#[test]
fn a_plan_opens_whole_and_is_the_same_once_written_again() {
    let call = &Capture::load(&fixture()).unwrap().sites[0].call;
    let signature = call.signature(kernel(&host()).program().spec.id_by_text());
    let bundle = Bundle {
        backend: Backend::Cuda,
        architecture: "sm_90".into(),
        features: vec!["sm_90".into()],
        images: [(signature, vec![1, 2, 255])].into(),
    };
    let expected = format!(
        "{:#?}",
        Plan { sections: vec![expected_section(call, signature)], code: vec![bundle], ..Plan::default() }
    );

    let plan = Plan::load(&fixture().join("matog.plan")).unwrap();
    assert_eq!(format!("{plan:#?}"), expected);
    let file = tempfile::NamedTempFile::new().unwrap();
    plan.save(file.path()).unwrap();
    assert_eq!(std::fs::read(&file).unwrap()[8..12], 2_u32.to_le_bytes());
    assert_eq!(format!("{:#?}", Plan::load(file.path()).unwrap()), expected);
}

/// The checksum is made right again, so the decoder itself meets the damage.
#[test]
fn no_changed_byte_of_either_version_panics() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Plan::load(&fixture().join("matog.plan")).unwrap().save(file.path()).unwrap();
    for path in [&fixture().join("matog.plan"), file.path()] {
        let whole = std::fs::read(path).unwrap();
        let mut refused = 0;
        for at in 44..whole.len() {
            for byte in [0, 1, 200, 251, 252, 253] {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                let checksum = blake3::hash(&damaged[44..]);
                damaged[12..44].copy_from_slice(checksum.as_bytes());
                refused += usize::from(Plan::from_bytes(&damaged).is_err());
            }
        }
        assert!(refused > whole.len(), "{refused}");
    }
}
