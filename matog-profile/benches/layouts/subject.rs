//! The application that is tuned.

use std::time::Instant;

use anyhow::{Context, Result};
use matog::{Array, Backend, Device, GpuArray, Kernel, Layout, Source};
use matog_profile::search::Configuration;
use matog_runtime::__testing::Plan;

use matog_testing::report::median;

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

const BLOCKS: [[usize; 2]; 8] = [[32, 8], [32, 4], [64, 4], [128, 2], [256, 1], [16, 16], [32, 16], [4, 64]];

/// Enough that the upload does not decide the layout.
const LAUNCHES: usize = 1000;

/// The rounds in which candidates are timed in turns.
const ROUNDS: usize = 200;

/// In each round, so many launches warm up, and as many are then timed.
const BURST: usize = 20;

#[derive(GpuArray, Clone, Copy, Default)]
struct Cell {
    height: f32,
    salt: f32,
    speed: [f32; 2],
    heat: f32,
    ground: f32,
    kind: u32,
}

/// The two arrays' layouts and the block. The entry's knobs, and those that only a GPU has, keep their defaults.
#[derive(Clone)]
pub struct Candidate {
    layouts: Vec<Layout>,
    block: [usize; 2],
}

impl Candidate {
    pub fn chosen_by(plan: &Plan) -> Result<Self> {
        let section = &plan.sections[0];
        let choice = section.kernels[0].sites[0].choices.iter().find(|choice| choice.scheduled);
        let choice = choice.context("the plan schedules nothing")?;
        // The arrays differ in type, so each has its own list of layouts.
        let layouts = section.families.iter().zip(&choice.layouts);
        let layouts = layouts.map(|(family, &layout)| family.layouts[usize::from(layout)].clone()).collect();
        let block = BLOCKS[choice.settings.as_ref().map_or(0, |settings| settings.block)];
        Ok(Self { layouts, block })
    }

    pub fn of(configuration: &Configuration) -> Result<Self> {
        let text = |knob: &str| configuration.get(knob)?.as_str().filter(|&text| text != "default");
        let layout = |array: &str| {
            let part = |part, default| text(&format!("{array}.{part}")).unwrap_or(default);
            [part("layout", "soa"), part("order", ""), part("padding", "")].join(" ").parse()
        };
        let block = BLOCKS.into_iter().find(|[x, y]| text("block.size") == Some(&format!("{x} x {y}")));
        Ok(Self { layouts: vec![layout("cells")?, layout("level")?], block: block.context("no such block")? })
    }
}

pub struct Subject {
    device: Device,
    cells: Array<Cell>,
    level: Array<f32>,
}

impl Subject {
    pub fn new() -> Result<Self> {
        let device = Device::open()?;
        let side = if device.backend() == Backend::Host { 500 } else { 3000 };
        let mut rng = fastrand::Rng::with_seed(1);
        let cell = |_| Cell { height: 1.0 + rng.f32(), speed: [rng.f32(), rng.f32()], ..Cell::default() };
        let cells = device.array_nd("cells", &[side; 2], &Vec::from_iter((0..side * side).map(cell)))?;
        Ok(Self { level: device.zeroed_nd("level", &[side; 2])?, cells, device })
    }

    fn kernel(&self, blocks: &[[usize; 2]]) -> matog::Result<Kernel> {
        self.device.kernel(&Source::new("flow.cu", KERNEL), "flow").blocks(blocks.iter().copied()).build()
    }

    /// Returns the seconds that the launches took.
    fn launch(&mut self, kernel: &Kernel, count: usize) -> Result<f64> {
        let start = Instant::now();
        let inner = self.level.extents()[0] - 2;
        for _ in 0..count {
            // SAFETY: the arrays are square and of one size, and each thread writes one inner cell.
            unsafe { kernel.launch([inner; 2], (&self.cells, &mut self.level, 0.1_f32)) }?;
        }
        self.device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    }

    pub fn run(&mut self) -> Result<()> {
        self.launch(&self.kernel(&BLOCKS)?, LAUNCHES).map(drop)
    }

    /// Each candidate's median seconds, over many interleaved rounds.
    pub fn time_interleaved(&mut self, candidates: &[Candidate]) -> Result<Vec<f64>> {
        let mut kernels = Vec::new();
        for candidate in candidates {
            kernels.push(self.kernel(&[candidate.block])?);
        }
        let mut times = vec![Vec::new(); candidates.len()];
        for _ in 0..ROUNDS {
            for (index, candidate) in candidates.iter().enumerate() {
                self.cells.convert(&candidate.layouts[0])?;
                self.level.convert(&candidate.layouts[1])?;
                self.launch(&kernels[index], BURST)?;
                times[index].push(self.launch(&kernels[index], BURST)?);
            }
        }
        Ok(times.into_iter().map(median).collect())
    }
}
