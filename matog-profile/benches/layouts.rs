//! Measures every variant of a kernel on this device, and judges the default search against that table.
//! This executable is also the application that is tuned.

#[path = "../../benches/support/mod.rs"]
mod support;

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use matog::{Backend, Device, GpuArray, Source};
use matog_profile::recorded::Recording;
use matog_profile::search::{Search, Strategy};

use self::support::{Report, median};

const SUBJECT: &str = "subject";
const SEEDS: u64 = 20;
const TUNINGS: usize = 5;

/// The share of the variants that a search may measure.
const SHARE: f64 = 0.05;

/// A step of a shallow-water model, which reads some fields of five cells and writes another array.
const KERNEL: &str = "
__global__ void flow(matog::Array<Cell, 2> auto cells, matog::Array<float, 2> auto level, float dt) {
    auto x = matog::index() + 1, y = matog::index_y() + 1;
    if (x + 1 >= cells.extent(0) || y + 1 >= cells.extent(1)) return;
    auto flux = [&](auto cell, int d) { return (cell.height - cell.ground) * cell.speed[d]; };
    float out = flux(cells(x + 1, y), 0) - flux(cells(x - 1, y), 0) + flux(cells(x, y + 1), 1) -
                flux(cells(x, y - 1), 1);
    level(y, x) = cells(x, y).height - dt * out;
}";

#[derive(GpuArray, Clone, Copy, Default)]
struct Cell {
    height: f32,
    salt: f32,
    speed: [f32; 2],
    heat: f32,
    ground: f32,
    kind: u32,
}

fn subject() -> Result<()> {
    let device = Device::open()?;
    let side = if device.backend() == Backend::Host { 500 } else { 3000 };
    let mut rng = fastrand::Rng::with_seed(1);
    let cell = |_| Cell { height: 1.0 + rng.f32(), speed: [rng.f32(), rng.f32()], ..Cell::default() };
    let cells = device.array_nd("cells", &[side; 2], &Vec::from_iter((0..side * side).map(cell)))?;
    let mut level = device.zeroed_nd::<f32>("level", &[side; 2])?;
    let flow = device.kernel(&Source::new("flow.cu", KERNEL), "flow").build()?;
    // SAFETY: the arrays are square and of one size, and each thread writes one inner cell of its own.
    Ok(unsafe { flow.launch([side - 2; 2], (&cells, &mut level, 0.1_f32)) }?)
}

/// Profiles the subject afresh, and returns what was measured.
fn profile(options: &[&str]) -> Result<Recording> {
    let work = tempfile::tempdir()?;
    let matog = || {
        let path = std::env::var_os("MATOG_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_matog").into());
        let mut command = Command::new(path);
        command.current_dir(&work).stdout(Stdio::from(std::io::stderr()));
        command
    };
    let profiled =
        matog().arg("profile").args(options).arg("--").arg(std::env::current_exe()?).arg(SUBJECT).status();
    let file = Path::join(work.path(), "t4.json");
    ensure!(
        profiled?.success()
            && matog().arg("export").stdout(std::fs::File::create(&file)?).status()?.success()
    );
    if let Ok(p) = std::env::var("KEEP") {
        std::fs::copy(&file, format!("{p}{}.json", options.len()))?;
    } // ZZ
    Recording::load(&file)
}

/// The median relative error of the predicted times: of all that were not measured, and of those among the
/// fastest tenth.
fn errors(search: &mut Search, table: &Recording) -> [f64; 2] {
    let mut pairs = search.predictions();
    pairs.retain(|(point, _)| search.told().iter().all(|(told, _)| told != point));
    let mut pairs: Vec<_> =
        pairs.iter().filter_map(|(point, guess)| Some((table.time(point)?, guess))).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    [pairs.len(), pairs.len() / 10]
        .map(|count| median(pairs[..count].iter().map(|(time, guess)| (*guess / time - 1.0).abs())))
}

fn main() -> Result<()> {
    if std::env::args().nth(1).is_some_and(|word| word == SUBJECT) {
        return subject();
    }
    let mut report = Report::from_args();
    let table = profile(&["--strategy", "exhaustive"])?;
    let (size, optimum) = (table.space.size(), table.optimum());
    let budget = (SHARE * size as f64) as usize;
    ensure!(size >= 1000, "the space has only {size} variants");
    eprintln!("{size} variants, of which {budget} may be measured; the optimum takes {optimum:.4} ms");

    // The whole tuner, with fresh timings and no budget given. Its winner is looked up in the table.
    let (mut fractions, mut most) = (Vec::new(), 0);
    for _ in 0..TUNINGS {
        let tuned = profile(&[])?;
        let measured = tuned.prior_for(&table.space)?;
        let winner = measured.iter().find(|(_, time)| *time == Some(tuned.optimum())).context("no winner")?;
        fractions.push(optimum / table.time(&winner.0).context("the winner failed in the table")?);
        most = most.max(measured.len());
    }
    eprintln!("the tuner reached {fractions:.3?}, with at most {most} variants");
    report.figure("tuned_vs_optimum", fractions.iter().sum::<f64>() / TUNINGS as f64, Some(0.97));
    report.figure("variants_per_measurement", size as f64 / most as f64, Some(1.0 / SHARE));

    // The search alone, on the table.
    let searches =
        |strategy| Vec::from_iter((0..SEEDS).map(|seed| table.search(strategy, budget, seed, &[])));
    for (name, strategy, target) in [
        ("guided_vs_optimum", Strategy::Guided, Some(0.97)),
        ("additive_vs_optimum", Strategy::Additive, None),
        ("random_vs_optimum", Strategy::Random, None),
    ] {
        let fraction = |search: &Search| table.replay(search).best_ms.map_or(0.0, |best| optimum / best);
        report.figure(name, searches(strategy).iter().map(fraction).sum::<f64>() / SEEDS as f64, target);
    }
    let errors: Vec<_> = searches(Strategy::Guided).iter_mut().map(|search| errors(search, &table)).collect();
    for (i, name) in ["prediction_accuracy", "prediction_accuracy_fastest_tenth"].into_iter().enumerate() {
        report.figure(name, 1.0 - median(errors.iter().map(|errors| errors[i])), None);
    }
    report.finish();
    Ok(())
}
