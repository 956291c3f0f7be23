//! The variants of one launch as a [`Space`]. A knob that has no effect on the device is left out.

use anyhow::Result;
use matog_runtime::__profiler::{
    CONSTANT_BYTES, Call, Language, Mapping, MemoryPath, Program, Properties, Variant,
};
use matog_runtime::Layout;
use serde_json::{Value, json};

use crate::search::{Configuration, Knob, Point, Space};

const NONE: &str = "default";
const PATHS: [(MemoryPath, &str); 3] =
    [(MemoryPath::Cached, "cached"), (MemoryPath::Plain, "plain"), (MemoryPath::Constant, "constant")];

/// Rows that start on a cache line, and rows that also avoid each other's cache sets.
const ROW_PADDINGS: [&str; 3] = [NONE, "align(32)", "align(32) skew(16)"];
/// Against bank conflicts.
const SHARED_PADDINGS: [&str; 4] = [NONE, "skew(1)", "skew(2)", "skew(4)"];
const SHARED_STORAGES: [&str; 4] = ["aos", "soa", "aos@16", "aosoa32"];

/// The variant that runs without a plan.
pub(crate) fn base_variant(
    program: &Program,
    call: &Call,
    limits: &[Vec<Layout>],
    device: &Properties,
) -> Result<Variant> {
    let layouts = limits.iter().map(|limit| Layout::first_of(limit)).collect();
    Ok(Variant { layouts, settings: program.base(call, device)? })
}

/// A layout's storage, dimension order and row padding.
fn parts(layout: &Layout) -> [String; 3] {
    let text = layout.to_string();
    let mut words = text.split(' ');
    let storage = words.next().unwrap_or_default().to_owned();
    let (order, padding): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with("order"));
    let joined = |words: Vec<&str>| if words.is_empty() { NONE.to_owned() } else { words.join(" ") };
    [storage, joined(order), joined(padding)]
}

fn with_part(layout: &Layout, part: usize, text: &str) -> Layout {
    let mut parts = parts(layout);
    text.clone_into(&mut parts[part]);
    parts
        .map(|part| if part == NONE { String::new() } else { part })
        .join(" ")
        .parse()
        .expect("a knob's values are parts of layouts")
}

/// Every order of the dimensions, row-major first.
fn orders(rank: usize) -> Vec<String> {
    let digits =
        |number: usize| Vec::from_iter((0..rank).rev().map(|place| number / rank.pow(place as u32) % rank));
    let orders = (0..rank.pow(rank as u32)).map(digits).filter(|order| (0..rank).all(|d| order.contains(&d)));
    let text = |order: Vec<usize>| {
        format!("order({})", Vec::from_iter(order.iter().map(usize::to_string)).join(","))
    };
    std::iter::once(NONE.to_owned()).chain(orders.skip(1).map(text)).collect()
}

/// What a knob sets in a variant.
#[derive(Clone, Copy)]
enum Dial {
    /// The layout of an array that is limited to a few.
    Limited(usize),
    /// An array, and an index into [`parts`].
    Array(usize, usize),
    Shared(usize, usize),
    Block,
    Parameter(usize),
    Path(usize),
    Narrow,
    Carveout,
}

/// The knobs of one launch.
#[derive(Clone)]
pub(crate) struct Knobs {
    pub base: Variant,
    dials: Vec<Dial>,
    knobs: Vec<Knob>,
    blocks: Vec<Value>,
}

impl Knobs {
    /// `storages` are the proposals for each distinct array.
    pub fn new(
        program: &Program,
        call: &Call,
        limits: &[Vec<Layout>],
        storages: &[Vec<Layout>],
        device: &Properties,
    ) -> Result<Self> {
        let texts = program.block_texts(call);
        let label = |block: &Vec<String>| {
            block.join(" x ").parse::<u32>().map_or_else(|_| block.join(" x ").into(), Value::from)
        };
        let base = base_variant(program, call, limits, device)?;
        let mut this =
            Self { base, dials: Vec::new(), knobs: Vec::new(), blocks: texts.iter().map(label).collect() };
        let has_paths = device.gpu && program.spec.language() == Language::Cuda;
        let strings = |texts: &[&str]| Vec::from_iter(texts.iter().map(|&text| Value::from(text)));
        let labels =
            |layouts: &[Layout]| Vec::from_iter(layouts.iter().map(|layout| Value::from(layout.to_string())));
        let order_knob = |name: &str, rank: usize| {
            // Orders with the same innermost dimension are alike.
            let orders = orders(rank);
            let innermost = |order: &String| order.trim_end_matches(')').chars().last()?.to_digit(10);
            let traits = |order| {
                (0..rank)
                    .map(|d| f64::from(u8::from(innermost(order).map_or(rank - 1, |i| i as usize) == d)))
                    .collect()
            };
            Knob {
                traits: orders.iter().map(traits).collect(),
                ..Knob::new(format!("{name}.order"), orders.iter().map(|o| json!(o)).collect())
            }
        };

        for (i, (array, limit)) in call.arrays[..call.passed()].iter().zip(limits).enumerate() {
            let name = program.array_name(call, i);
            let rank = array.extents.len();
            if limit.is_empty() {
                let traits = storages[i]
                    .iter()
                    .map(|layout| Ok(storage_traits(&Mapping::new(&array.schema, 1, layout)?)));
                let knob = Knob::new(format!("{name}.layout"), labels(&storages[i]));
                this.add(Dial::Array(i, 0), Knob { traits: traits.collect::<Result<_>>()?, ..knob });
                this.add(Dial::Array(i, 1), order_knob(&name, rank));
                let aligned = array.extents.iter().all(|extent| extent % 32 == 0);
                let paddings: Vec<_> = ROW_PADDINGS
                    .into_iter()
                    .filter(|&p| p == NONE || rank > 1 && !(aligned && p == ROW_PADDINGS[1]))
                    .collect();
                this.add(Dial::Array(i, 2), Knob::new(format!("{name}.padding"), strings(&paddings)));
            } else {
                this.add(Dial::Limited(i), Knob::new(format!("{name}.layout"), labels(limit)));
            }
            if has_paths && !array.writable {
                let fits =
                    array.elements() * Mapping::records(&array.schema).element_bytes() <= CONSTANT_BYTES;
                let paths = &PATHS.map(|(_, name)| name)[..2 + usize::from(fits)];
                this.add(Dial::Path(i), Knob::new(format!("{name}.path"), strings(paths)));
            }
        }
        for (i, shared) in program.shared().iter().enumerate() {
            let taken = this.knobs.iter().any(|knob| knob.name.starts_with(&format!("{}.", shared.name)));
            let name = if taken { format!("{}#{i}", shared.name) } else { shared.name.clone() };
            if shared.has_fields {
                this.add(Dial::Shared(i, 0), Knob::new(format!("{name}.layout"), strings(&SHARED_STORAGES)));
            }
            if shared.rank > 1 {
                this.add(Dial::Shared(i, 1), order_knob(&name, shared.rank));
                this.add(Dial::Shared(i, 2), Knob::new(format!("{name}.padding"), strings(&SHARED_PADDINGS)));
            }
        }
        let side = |block: &Vec<String>, axis: usize| {
            block.get(axis).and_then(|text| text.parse().ok()).map_or(0.0, f64::log2)
        };
        let traits = texts
            .iter()
            .map(|block| vec![side(block, 0), side(block, 1), (0..3).map(|axis| side(block, axis)).sum()]);
        this.add(
            Dial::Block,
            Knob {
                traits: traits.collect(),
                counts_threads: true,
                ..Knob::new("block.size", this.blocks.clone())
            },
        );
        for (i, (name, values)) in program.spec.parameters.iter().enumerate() {
            let counts_threads = texts.len() == 1 && texts[0].contains(name);
            this.add(
                Dial::Parameter(i),
                Knob {
                    counts_threads,
                    ..Knob::new(name, values.iter().map(|&value| value.into()).collect())
                },
            );
        }
        if has_paths {
            this.add(Dial::Narrow, Knob::new("index.bits", vec![json!(64), json!(32)]));
        }
        if device.carveout {
            this.add(
                Dial::Carveout,
                Knob::new("shared.carveout", vec![json!(NONE), json!(0), json!(50), json!(100)]),
            );
        }
        Ok(this)
    }

    fn add(&mut self, dial: Dial, knob: Knob) {
        if knob.values.len() > 1 {
            self.dials.push(dial);
            self.knobs.push(knob);
        }
    }

    pub fn count(&self) -> usize {
        self.knobs.len()
    }

    /// The knobs that are left once the arrays' layouts are those of `base`.
    pub fn settings_around(&self, base: Variant) -> Self {
        let kept = self
            .dials
            .iter()
            .zip(&self.knobs)
            .filter(|(dial, _)| !matches!(dial, Dial::Limited(_) | Dial::Array(..)));
        let (dials, knobs) = kept.map(|(dial, knob)| (*dial, knob.clone())).unzip();
        Self { base, dials, knobs, blocks: self.blocks.clone() }
    }

    pub fn variant(&self, point: &Point) -> Variant {
        let Variant { mut layouts, mut settings } = self.base.clone();
        for ((dial, knob), &index) in self.dials.iter().zip(&self.knobs).zip(point) {
            let value = &knob.values[index];
            let text = value.as_str().unwrap_or_default();
            match *dial {
                Dial::Limited(i) => layouts[i] = text.parse().expect("the knob's values are layouts"),
                Dial::Array(i, part) => layouts[i] = with_part(&layouts[i], part, text),
                Dial::Shared(i, part) => settings.shared[i] = with_part(&settings.shared[i], part, text),
                Dial::Block => settings.block = index,
                Dial::Parameter(i) => settings.parameters[i] = value.as_i64().unwrap_or_default(),
                Dial::Path(i) => settings.paths[i] = PATHS[index].0,
                Dial::Narrow => settings.narrow = *value == 32,
                Dial::Carveout => settings.carveout = value.as_u64().map(|percent| percent as u8),
            }
        }
        Variant { layouts, settings }
    }

    pub fn configuration(&self, Variant { layouts, settings }: &Variant) -> Configuration {
        let value = |dial: &Dial| match *dial {
            Dial::Limited(i) => json!(layouts[i].to_string()),
            Dial::Array(i, part) => json!(parts(&layouts[i])[part]),
            Dial::Shared(i, part) => json!(parts(&settings.shared[i])[part]),
            Dial::Block => self.blocks[settings.block].clone(),
            Dial::Parameter(i) => json!(settings.parameters[i]),
            Dial::Path(i) => {
                json!(PATHS.iter().find(|(path, _)| *path == settings.paths[i]).map(|(_, name)| name))
            }
            Dial::Narrow => json!(if settings.narrow { 32 } else { 64 }),
            Dial::Carveout => settings.carveout.map_or(json!(NONE), Value::from),
        };
        self.knobs.iter().map(|knob| knob.name.clone()).zip(self.dials.iter().map(value)).collect()
    }

    /// The knobs in which a variant differs from the base, as `name=value`.
    pub fn changes(&self, variant: &Variant) -> Vec<String> {
        let base = self.configuration(&self.base);
        let changed = self.configuration(variant).into_iter().filter(|(name, value)| base[name] != *value);
        changed
            .map(|(name, value)| {
                format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            })
            .collect()
    }

    /// The point of a variant, if these knobs can make it.
    pub fn point(&self, variant: &Variant) -> Option<Point> {
        let configuration = self.configuration(variant);
        let index = |knob: &Knob| knob.values.iter().position(|value| *value == configuration[&knob.name]);
        self.knobs.iter().map(index).collect::<Option<_>>().filter(|point| self.variant(point) == *variant)
    }

    pub fn space<'a>(&'a self, permits: impl Fn(&Variant) -> bool + 'a) -> Space<'a> {
        let base = self.point(&self.base).unwrap_or_else(|| vec![0; self.knobs.len()]);
        Space::new(self.knobs.clone(), base, move |point| permits(&self.variant(point)))
    }
}

/// How much of an element is in records, how wide its tiles are, and how far it is split.
fn storage_traits(mapping: &Mapping) -> Vec<f64> {
    let leaves = mapping.places.len() as f64;
    let mean = |of: &dyn Fn(usize, usize) -> f64| {
        mapping
            .groups
            .iter()
            .map(|group| group.leaves.len() as f64 * of(group.leaves.len(), group.width))
            .sum::<f64>()
            / leaves
    };
    vec![
        mean(&|leaves, width| f64::from(u8::from(leaves > 1 && width == 1))),
        // A column is a very wide tile.
        mean(&|leaves, width| if leaves == 1 { 8.0 } else { (width as f64).log2() }),
        (mapping.groups.len() as f64).log2(),
    ]
}

#[cfg(test)]
mod tests {
    use matog_runtime::__profiler::{ArrayShape, schema_of};
    use matog_runtime::{Backend, Device, Source};

    use super::*;

    fn knobs(gpu: bool) -> Knobs {
        let device = Device::builder().backend(Backend::Host).open().unwrap();
        let text = "__global__ void k(matog::Array<Cell> auto grid, const float* weights) {
            __shared__ matog::Shared<Cell, 8, 8> tile;
        }";
        let kernel = device
            .kernel(&Source::new("k.cu", text), "k")
            .blocks([[8, 8], [16, 4]])
            .parameter("N", [1, 2])
            .build()
            .unwrap();
        let arrays = [
            ArrayShape::new(schema_of::<[f32; 2]>().unwrap(), &[5, 6, 7], true),
            ArrayShape::new(schema_of::<f32>().unwrap(), &[9], false),
        ];
        let call = Call::on_arrays(&[7, 6], arrays);
        let storages = [vec![Layout::soa(), Layout::aos()], vec![Layout::soa()]];
        let properties = Properties { gpu, carveout: gpu, ..device.driver().properties().clone() };
        Knobs::new(kernel.program(), &call, &[vec![], vec![]], &storages, &properties).unwrap()
    }

    #[test]
    fn a_gpu_has_knobs_that_the_host_lacks() {
        let sizes = |gpu| {
            Vec::from_iter(knobs(gpu).knobs.iter().map(|knob| format!("{} {}", knob.name, knob.values.len())))
                .join(", ")
        };
        let grid = "grid.layout 2, grid.order 6, grid.padding 3";
        let rest = "tile.layout 4, tile.order 2, tile.padding 4, block.size 2, N 2";
        assert_eq!(sizes(false), format!("{grid}, {rest}"));
        assert_eq!(sizes(true), format!("{grid}, weights.path 3, {rest}, index.bits 2, shared.carveout 4"));
    }

    #[test]
    fn points_and_variants_correspond() {
        let knobs = knobs(true);
        let mut rng = fastrand::Rng::with_seed(1);
        let space = knobs.space(|_| true);
        assert_eq!(knobs.variant(&space.base), knobs.base);
        for point in std::iter::from_fn(|| space.draw(&mut rng)).take(300) {
            assert_eq!(knobs.point(&knobs.variant(&point)), Some(point));
        }
    }
}
