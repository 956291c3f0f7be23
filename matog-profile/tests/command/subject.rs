//! The application under test. The files `first.cu` and `second.cu`, where they exist, hold the bodies of
//! its kernels, which have a parameter `V`. The file `prelude.cu` holds any text that comes before them.

use clap::Parser;
use matog::{Device, GpuArray, Kernel, Layout, Source};
use serde_json::json;

/// The name under which this executable is the application.
pub const COMMAND: &str = "./subject";

/// On the CPU, [the counted clock](crate::clock) replaces each `burn()` by a declared cost. On a GPU it costs some
/// hundred times what a kernel otherwise does. The fixtures of the file formats cover this very text.
const TEMPLATE: &str = "
__constant__ int step;
__device__ int total = 0;
__global__ void NAME(matog::Array<Pair> auto p, int* notes) {
    auto i = matog::index();
    if (i >= p.size()) return;
    if (i == 0) notes[0] = V;
    auto burn = [&] { for (int k = 0; k < 100; ++k) atomicAdd(notes + 1, 1); };
    auto stride = (char*)&p[1].a - (char*)&p[0].a;
    BODY
}";

/// The same in OpenCL C, whose bodies are in `first.cl` and `second.cl`. matog leaves a test of a reserved
/// name to the compiler, which alone knows this one.
const OPENCL: &str = "
#ifdef __SPENT_ADDRESS
#define BURN atom_add((volatile __global long*)__SPENT_ADDRESS, BURN_NANOSECONDS)
#else
#define BURN for (int k = 0; k < 500; ++k) atomic_add(notes + 1, 1)
#endif
__kernel void NAME(matog_array(Pair) p, __global int* notes) {
    long i = get_global_id(0), stride = (__global char*)p_a(p, 1) - (__global char*)p_a(p, 0);
    if (i >= p.size) return;
    if (i == 0) notes[0] = V;
    BODY
}";

/// The launches in a row that `--until` waits for.
const STAY: u32 = 200;

#[derive(GpuArray, Clone, Copy)]
struct Pair {
    a: f32,
    b: i32,
}

/// What `--mark` gives the kernels.
#[derive(GpuArray, Clone, Copy)]
struct Mark {
    launch: u32,
    is_due: bool,
}

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000)]
    len: i32,
    /// How often each kernel runs in its phase
    #[arg(long, default_value_t = 2)]
    launches: u32,
    /// `V` is below this, or below the number in the file `values`
    #[arg(long, default_value_t = 1)]
    values: i64,
    #[arg(long, default_value_t = 0)]
    base: i64,
    /// The name of the array
    #[arg(long, default_value = "p")]
    name: String,
    /// Leave the layout to the tuner
    #[arg(long)]
    free: bool,
    #[arg(long)]
    tolerance: Option<f64>,
    /// Declared as `hint`, and given to the kernels in `notes[2]`
    #[arg(long)]
    hint: Option<i32>,
    /// Sets the constant `step`, gives the array room to spare, and passes all of it but its first element
    #[arg(long)]
    step: Option<i32>,
    /// Adds the argument `mark`, which is due in this launch
    #[arg(long, conflicts_with = "step")]
    mark: Option<u32>,
    /// Do everything on each of the devices with these ordinals
    #[arg(long, value_delimiter = ',', default_value = "0")]
    devices: Vec<usize>,
    /// Print the device's name, and do nothing else
    #[arg(long)]
    print_device: bool,
    /// End a phase once the array has stayed in this layout, and report the number of launches
    #[arg(long)]
    until: Option<Layout>,
    /// The second kernel gets a copy of the array
    #[arg(long)]
    clone: bool,
    /// Lend the array in this layout before the second kernel
    #[arg(long)]
    lend: Option<Layout>,
    /// The body of a reference kernel
    #[arg(long)]
    reference: Option<String>,
}

fn language(device: &Device) -> (&str, &str) {
    if device.backend() == matog::Backend::OpenCl { ("cl", OPENCL) } else { ("cu", TEMPLATE) }
}

fn kernel(device: &Device, name: &str, body: &str, options: &Options) -> matog::KernelBuilder {
    let (extension, template) = language(device);
    let mut text = std::fs::read_to_string(format!("prelude.{extension}")).unwrap_or_default() + template;
    if options.mark.is_some() {
        text = text.replace("int* notes", "int* notes, Mark mark");
    }
    let source =
        Source::new(format!("subject.{extension}"), text.replace("NAME", name).replace("BODY", body));
    options.step.inspect(|&step| device.set_symbol(&source, "step", &[step]).unwrap());
    let values = std::fs::read_to_string("values").map_or(options.values, |text| text.parse().unwrap());
    let builder = device.kernel(&source, name).block(64).parameter("V", 0..values);
    let builder = builder.base("V", options.base).unchecked("notes");
    options.tolerance.into_iter().fold(builder, |builder, tolerance| builder.tolerance("p", tolerance))
}

fn run(options: &Options, ordinal: usize) -> matog::Result<()> {
    let device = Device::builder().ordinal(ordinal).open()?;
    if options.print_device {
        print!("{}", device.name());
        return Ok(());
    }
    options.hint.inspect(|&hint| device.observe("hint", hint));
    let start = Vec::from_iter((0..options.len).map(|b| Pair { a: b as f32, b }));
    let mut p = device.array(&options.name, &start)?;
    let mut notes = device.array("notes", &[0, 0, options.hint.unwrap_or(0)])?;
    p.reserve(usize::from(options.step.is_some()))?;
    if !options.free {
        p.pin(&Layout::soa())?;
    }
    let reference =
        options.reference.as_ref().map(|body| kernel(&device, "reference", body, options).build());
    let reference: Option<Kernel> = reference.transpose()?;
    let mut values = Vec::new();
    for name in ["first", "second"] {
        let Ok(body) = std::fs::read_to_string(format!("{name}.{}", language(&device).0)) else { continue };
        let builder = kernel(&device, name, &body, options);
        let kernel = reference.iter().fold(builder, |builder, other| builder.reference(other)).build()?;
        if name == "second" && options.clone {
            p = p.try_clone()?;
        }
        if let Some(layout) = options.lend.as_ref().filter(|_| name == "second") {
            p.lend(layout)?;
        }
        let mut stayed = 0;
        for launch in 0..options.launches {
            // SAFETY: each test's default variant keeps to its own element. The tuner runs the others.
            unsafe {
                match (options.step, options.mark) {
                    (Some(_), _) => kernel.launch(start.len(), (p.slice_mut(1..)?, &mut notes)),
                    (_, Some(due)) => kernel
                        .launch(start.len(), (&mut p, &mut notes, Mark { launch, is_due: launch == due })),
                    _ => kernel.launch(start.len(), (&mut p, &mut notes)),
                }
            }?;
            while device.is_compiling() {
                // SAFETY: `usleep` has no preconditions. Unlike a sleep of Rust's, it takes real time.
                unsafe { libc::usleep(1000) };
            }
            stayed = if options.until == Some(p.layout()) { stayed + 1 } else { 0 };
            if stayed == STAY {
                break;
            }
        }
        values.push(notes.to_vec()?[0]);
    }
    let sum: i64 = p.to_vec()?.iter().map(|pair| i64::from(pair.b)).sum();
    let mut report = json!({ "values": values, "sum": sum, "conversions": device.stats().conversions() });
    if options.until.is_some() {
        report["launches"] = device.stats().launches().into();
    }
    println!("{report}");
    Ok(())
}

pub fn main() {
    let options = Options::parse();
    if let Err(error) = options.devices.iter().try_for_each(|&ordinal| run(&options, ordinal)) {
        eprintln!("{error}");
        std::process::exit(3);
    }
}
