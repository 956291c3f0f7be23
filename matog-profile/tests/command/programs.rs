//! The real programs that the main job's tests profile. Each checks its own result, and prints how many of its
//! launches a plan covered.

use std::path::Path;

use clap::Parser;
use matog::{Device, Filter, GpuArray, NonConst, Source};
use matog_examples::particles;
use serde_json::{Value, json};

use crate::public::{PROGRAMS, Scale, Setup};

/// Under this name the executable is one of the programs.
pub const COMMAND: &str = "./program";

/// The image is this small in place of the file's own 4096 x 4096. Some tiles divide it, and some do not.
const WIDTH: usize = 96;
const HEIGHT: usize = 48;

pub fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let device = Device::open().unwrap();
    match arguments[0].as_str() {
        "particles" => particles::run(&device, &Parser::parse_from(&arguments)).unwrap(),
        "ported" => ported(&device, &arguments[1]).unwrap(),
        "public" => public(&device, Path::new(&arguments[1]), &arguments[2], &arguments[3]).unwrap(),
        "melt" => melt(&device).unwrap(),
        "blur" => blur(&device).unwrap(),
        _ => convolution(&device, Path::new(&arguments[1])).unwrap(),
    }
    let stats = device.stats();
    let backend = device.backend().to_string();
    println!(
        "{}",
        json!({ "backend": backend, "launches": stats.launches(), "planned": stats.planned_launches() })
    );
}

/// Runs the port of a kernel with its original as the reference. The port has `field` where the original has `weight`.
fn ported(device: &Device, field: &str) -> matog::Result<()> {
    #[derive(GpuArray, Clone, Copy)]
    struct Item {
        kind: u8,
        weight: f32,
    }
    let text = "struct Item { unsigned char kind; float weight; };
        __global__ void copy(Item* items, float* out) { out[threadIdx.x] = items[threadIdx.x].weight; }";
    let original = device.kernel(&Source::new("original.cu", text), "copy").block(8).build()?;
    let text = text.replace("Item*", "matog::Array<Item> auto").replace("].weight", &format!("].{field}"));
    let port = device.kernel(&Source::new("port.cu", text), "copy").block(8).reference(&original).build()?;
    let items = device.array("items", &[Item { kind: 1, weight: 2.0 }; 8])?;
    // SAFETY: each of the eight threads takes one of eight items.
    unsafe { port.launch(8, (&items, &mut device.zeroed::<f32>("out", 8)?)) }
}

/// Runs a kernel over glam's vectors and an enum, which is also an argument.
fn melt(device: &Device) -> matog::Result<()> {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    #[repr(i8)]
    enum Phase {
        Solid = -1,
        Liquid = 4,
    }
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Grain {
        pos: glam::Vec3A,
        phase: Phase,
    }
    let text = "__global__ void melt(matog::Array<Grain> auto g, Phase to, float3 step) {
        auto i = matog::index();
        if (i < g.size() && g[i].phase == Phase::Solid) g[i].phase = to, g[i].pos.y += step.y;
    }";
    let melt = device.kernel(&Source::new("melt.cu", text), "melt").build()?;
    let mut grains = device.array("grains", &[Grain { pos: glam::Vec3A::X, phase: Phase::Solid }; 100])?;
    // SAFETY: each thread checks its index, and writes only its own element.
    unsafe { melt.launch(grains.len(), (&mut grains, Phase::Liquid, glam::Vec3::Y)) }?;
    assert_eq!(grains.to_vec()?, [Grain { pos: glam::vec3a(1.0, 1.0, 0.0), phase: Phase::Liquid }; 100]);
    Ok(())
}

/// Runs a public program in the form `unchanged` or `derived`.
fn public(device: &Device, corpus: &Path, name: &str, form: &str) -> matog::Result<()> {
    let program = PROGRAMS.iter().find(|program| program.name == name).unwrap();
    let (source, changed_lines) = match form {
        "derived" => program.port.derived(corpus)?,
        _ => (program.port.unchanged(corpus)?, 0),
    };
    (program.run)(device, &source, Setup { scale: Scale::Tiny, has_authors_blocks: false })?;
    eprintln!("with {changed_lines} lines changed, the results agree with the reference");
    Ok(())
}

/// Runs the Benchmark Hub's convolution, with the parameters and conditions of its T1 file.
fn convolution(device: &Device, t1_path: &Path) -> matog::Result<()> {
    let t1: Value = serde_json::from_slice(&std::fs::read(t1_path).unwrap()).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let specification = &t1["KernelSpecification"];
    let file = text(&specification["KernelFile"]);
    let code = std::fs::read_to_string(t1_path.with_file_name(&file)).unwrap();
    let source = Source::new(file, code).define("image_width", WIDTH).define("image_height", HEIGHT);

    let mut builder = device.kernel(&source, &text(&specification["KernelName"]));
    let parameters = t1["ConfigurationSpace"]["TuningParameters"].as_array().unwrap();
    for parameter in parameters {
        let mut values: Vec<i64> = serde_json::from_str(&text(&parameter["Values"])).unwrap();
        values.sort_by_key(|&value| parameter["Default"] != value);
        builder = builder.parameter(&text(&parameter["Name"]), values);
    }
    for condition in t1["ConfigurationSpace"]["Conditions"].as_array().unwrap() {
        builder = builder.restrict(&text(&condition["Expression"]));
    }
    let grid =
        ["ceil_div(launch.x, block_size_x * tile_size_x)", "ceil_div(launch.y, block_size_y * tile_size_y)"];
    let kernel = builder.block(["block_size_x", "block_size_y"]).grid(grid).build()?;

    let default =
        |name: &str| parameters.iter().find(|p| p["Name"] == name).unwrap()["Default"].as_u64().unwrap();
    let filter_width = default("filter_width") as usize;
    let filter_height = default("filter_height") as usize;
    let input_width = WIDTH + filter_width - 1;
    // Small whole numbers have exact sums in any order.
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |len: usize| Vec::from_iter((0..len).map(|_| f32::from(rng.i8(..))));
    let image = random(input_width * (HEIGHT + filter_height - 1));
    let weights = random(filter_width * filter_height);

    let input = device.array("input", &image)?;
    let filter = device.array("filter", &weights)?;
    let mut output = device.zeroed::<f32>("output", WIDTH * HEIGHT)?;
    device.set_symbol(&source, "d_filter", &weights)?;
    // SAFETY: the input has the filter's rim, the kernel checks tiles that overhang the image, and each thread
    // writes its own pixels.
    unsafe { kernel.launch([WIDTH, HEIGHT], (&mut output, NonConst(&input), NonConst(&filter))) }?;

    for (pixel, actual) in output.to_vec()?.into_iter().enumerate() {
        let corner = pixel / WIDTH * input_width + pixel % WIDTH;
        let under = |k: usize| image[corner + k / filter_width * input_width + k % filter_width];
        let expected: f32 = weights.iter().enumerate().map(|(k, weight)| weight * under(k)).sum();
        assert_eq!(actual, expected, "pixel {pixel}");
    }
    eprintln!("{} pixels agree with the reference", WIDTH * HEIGHT);
    Ok(())
}

/// One kernel may paint the image in any layout, and another reads it as a texture, whose rows need padding.
fn blur(device: &Device) -> matog::Result<()> {
    let text = "__global__ void paint(matog::Array<float, 2> auto image) {
            auto i = matog::index();
            if (i < image.size()) image[i] = i;
        }
        __global__ void blur(float* out, cudaTextureObject_t image) {
            int i = matog::index();
            if (i < 12) out[i] = tex2D<float>(image, i + 1, 2) + WRONG * tex2D<float>(image, 1, 1);
        }";
    let source = Source::new("blur.cu", text);
    let paint = device.kernel(&source, "paint").block(64).build()?;
    let blur = device.kernel(&source, "blur").block(32).parameter("WRONG", [0, 1]).build()?;
    let mut image = device.zeroed_nd::<f32>("image", &[4, 13])?;
    let mut out = device.zeroed::<f32>("out", 12)?;
    // SAFETY: each thread checks its index, and writes only its own element.
    unsafe {
        paint.launch(image.len(), &mut image)?;
        blur.launch(out.len(), (&mut out, image.texture().filter(Filter::Linear)))?;
    }
    assert_eq!(out.to_vec()?, Vec::from_iter((20..32_u8).map(f32::from)));
    Ok(())
}
