//! Tunes a kernel on some inputs, and runs that plan on others, beside a plan tuned on each of those alone.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use matog::{Adapt, Array, Device, GpuArray, Kernel, Source};

use matog_testing::report::{Report, median};

/// The argument with which this executable is the application.
const SUBJECT: &str = "subject";

/// Rows, columns, and the percentage of pixels that are shuffled.
type Input = [usize; 3];

/// Three sizes, wide and narrow. Each is tuned on with no pixels shuffled, and with all.
const SHAPES: [[usize; 2]; 6] =
    [[1024, 2048], [524_288, 4], [192, 2048], [98_304, 4], [16, 4096], [16_384, 4]];
const UNSEEN: [Input; 6] =
    [[100, 1000, 0], [300_000, 3, 0], [1500, 2500, 0], [40_000, 4, 80], [700, 2000, 60], [900_000, 3, 90]];

/// The launches in a run.
const LAUNCHES: usize = 300;

/// The rounds in which plans are timed in turns.
const ROUNDS: usize = 60;

/// In each round, so many launches warm up, and as many are then timed.
const BURST: usize = 4;

#[derive(GpuArray, Clone, Copy, Default)]
struct Texel {
    colour: [f32; 4],
    normal: [f32; 3],
    surface: [f32; 9],
}

const TEXT: &str = "
__global__ void shade(matog::Array<Texel> auto texels, const unsigned* map, float* out, int rows, int columns) {
    auto x = matog::index(), y = matog::index_y();
    if (x >= columns || y >= rows) return;
    auto texel = texels[map[y * columns + x]];
    out[y * columns + x] = texel.colour[3] * (texel.colour[0] + 2 * texel.colour[1] + texel.colour[2]);
}";

struct Subject {
    device: Device,
    input: Input,
    kernel: Kernel,
    texels: Array<Texel>,
    map: Array<u32>,
    out: Array<f32>,
}

impl Subject {
    fn new(device: Device, input @ [rows, columns, shuffled]: Input) -> Result<Self> {
        let len = rows * columns;
        let mut rng = fastrand::Rng::with_seed(1);
        let map = (0..len).map(|i| if rng.usize(..100) < shuffled { rng.usize(..len) } else { i } as u32);
        device.observe("shuffled", shuffled as f64 / 100.0);
        let texel = |i| Texel { colour: [i as f32; 4], ..Texel::default() };
        Ok(Self {
            kernel: device.kernel(&Source::new("shade.cu", TEXT), "shade").build()?,
            texels: device.array("texels", &Vec::from_iter((0..len).map(texel)))?,
            map: device.array("map", &Vec::from_iter(map))?,
            out: device.zeroed("out", len)?,
            device,
            input,
        })
    }

    /// Returns the seconds that the launches took.
    fn launch(&mut self, count: usize) -> Result<f64> {
        let start = Instant::now();
        let [rows, columns, _] = self.input;
        for _ in 0..count {
            let arguments = (&self.texels, &self.map, &mut self.out, rows as i32, columns as i32);
            // SAFETY: every index is below the length, and each thread writes its own pixel.
            unsafe { self.kernel.launch([columns, rows], arguments) }?;
        }
        self.device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    }
}

/// Captures each input, and tunes them together.
fn tune(inputs: &[Input], plan: &Path) -> Result<()> {
    let work = tempfile::tempdir()?;
    let matog = || {
        let mut command = Command::new(
            std::env::var_os("MATOG_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_matog").into()),
        );
        command.current_dir(&work).stdout(Stdio::from(std::io::stderr()));
        command
    };
    for input in inputs {
        let subject = std::env::current_exe()?;
        let words = input.map(|number| number.to_string());
        ensure!(matog().args(["capture", "--"]).arg(subject).arg(SUBJECT).args(words).status()?.success());
    }
    ensure!(matog().args(["tune", "--plan"]).arg(plan).status()?.success());
    Ok(())
}

/// The speed of each of the other plans on an input, against the first.
fn compare_plans(input: Input, plans: [&Path; 3]) -> Result<[f64; 2]> {
    let subject = |plan: &&Path| Subject::new(Device::builder().plan(plan).adapt(Adapt::Plan).open()?, input);
    let mut subjects = plans.iter().map(subject).collect::<Result<Vec<_>>>()?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let mut times = Vec::new();
        for subject in &mut subjects {
            subject.launch(BURST)?;
            times.push(subject.launch(BURST)?);
        }
        rounds.push(times);
    }
    for stats in subjects.iter().map(|subject| subject.device.stats()) {
        eprintln!(
            "  {}",
            Vec::from_iter(stats.decisions().iter().map(|decision| decision.change())).join("; ")
        );
        // So the variant that was timed is that of the first launch.
        ensure!(stats.decisions().iter().all(|decision| decision.launch() == 0));
    }
    Ok([1, 2].map(|other| median(rounds.iter().map(|times| times[0] / times[other]))))
}

fn main() -> Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1));
    if let [command, rows, columns, shuffled] = &words[..]
        && command == SUBJECT
    {
        let input = [rows.parse()?, columns.parse()?, shuffled.parse()?];
        Subject::new(Device::open()?, input)?.launch(LAUNCHES)?;
        return Ok(());
    }
    let mut report = Report::from_args();
    let plans = tempfile::tempdir()?;
    let [own, general, single] = ["own", "general", "single"].map(|name| plans.path().join(name));
    let training = [0, 100].map(|shuffled| SHAPES.map(|[rows, columns]| [rows, columns, shuffled])).concat();
    tune(&training, &general)?;
    tune(&training[..1], &single)?;
    let mut speeds = Vec::new();
    for input in UNSEEN {
        tune(&[input], &own)?;
        speeds.push(compare_plans(input, [&own, &general, &single])?);
        eprintln!("{input:?}: {:.3?}", speeds[speeds.len() - 1]);
    }
    let worst = |plan: usize| speeds.iter().map(|speeds| speeds[plan]).fold(f64::INFINITY, f64::min);
    let mean = |plan: usize| {
        (speeds.iter().map(|speeds| speeds[plan].ln()).sum::<f64>() / speeds.len() as f64).exp()
    };
    report.figure("unseen_vs_tuned_geomean", mean(0), Some(0.95));
    report.figure("unseen_vs_tuned_worst", worst(0), Some(0.95));
    report.figure("one_input_vs_tuned_geomean", mean(1), None);
    report.figure("one_input_vs_tuned_worst", worst(1), None);
    report.finish();
    Ok(())
}
