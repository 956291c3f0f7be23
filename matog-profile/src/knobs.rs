//! The variants of one launch as a [`Space`] to search. The runtime declares the knobs.

use anyhow::Result;
use matog_runtime::__profiler::{
    self as runtime, Call, KnobValue, LayoutChoices, Program, Properties, Variant,
};
use matog_runtime::Layout;
use serde_json::Value;

use crate::search::{Configuration, Knob, Point, Space};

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

fn json(value: &KnobValue) -> Value {
    match value {
        KnobValue::Number(number) => Value::from(*number),
        KnobValue::Text(text) => match text.parse::<f64>() {
            // The runtime knows a parameter's float only as a word.
            Ok(number) if number.is_finite() && format!("{number:?}") == *text => Value::from(number),
            _ => Value::from(&**text),
        },
    }
}

fn searched(knob: &runtime::Knob) -> Knob {
    Knob {
        name: knob.name.clone(),
        values: knob.values.iter().map(json).collect(),
        traits: knob.traits.clone(),
        counts_threads: knob.counts_threads,
    }
}

/// The knobs that change what the entry does around a kernel.
const ENTRY_KNOBS: [&str; 5] = ["constants", "thread.elements", "block.order", "launch.bounds", "stores"];

/// What a knob changes, which decides when a search tries it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// The layout of an array argument.
    Layout,
    Parameter,
    Block,
    Constants,
    Other,
}

/// The knobs of one launch.
#[derive(Clone)]
pub(crate) struct Knobs {
    pub base: Variant,
    knobs: Vec<runtime::Knob>,
    /// The names of the kernel's own parameters.
    parameters: Vec<String>,
}

impl Knobs {
    /// `groupings` are the proposals for each distinct array that has no limit.
    pub fn new(
        program: &Program,
        call: &Call,
        limits: &[Vec<Layout>],
        groupings: &[Vec<Layout>],
        device: &Properties,
    ) -> Result<Self> {
        let mut layouts = Vec::new();
        for (limit, groupings) in limits.iter().zip(groupings) {
            if limit.is_empty() {
                layouts.push(LayoutChoices::Groupings(groupings));
            } else {
                layouts.push(LayoutChoices::Limited(limit));
            }
        }
        let base = base_variant(program, call, limits, device)?;
        let parameters = program.spec.parameters.iter().map(|(name, _)| name.clone()).collect();
        Ok(Self { base, knobs: program.knobs(call, &layouts, device)?, parameters })
    }

    pub fn remove_entry_knobs(&mut self) {
        self.knobs.retain(|knob| !ENTRY_KNOBS.contains(&knob.name.as_str()));
    }

    pub fn keep_only_layouts(&mut self) {
        self.knobs.retain(|knob| knob.needs_conversion);
    }

    pub fn kind(&self, knob: usize) -> Kind {
        let knob = &self.knobs[knob];
        match &*knob.name {
            _ if knob.needs_conversion => Kind::Layout,
            _ if self.parameters.contains(&knob.name) => Kind::Parameter,
            "block.size" => Kind::Block,
            "constants" => Kind::Constants,
            _ => Kind::Other,
        }
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = usize> {
        (0..self.knobs.len()).filter(move |&knob| self.kind(knob) == kind)
    }

    pub fn value_count(&self, knob: usize) -> usize {
        self.knobs[knob].values.len()
    }

    /// The index of a knob's value in a variant, if it is listed.
    pub fn value(&self, variant: &Variant, knob: usize) -> Option<usize> {
        let value = self.knobs[knob].get(variant);
        self.knobs[knob].values.iter().position(|listed| *listed == value)
    }

    pub fn with_value(&self, mut variant: Variant, knob: usize, value: usize) -> Variant {
        self.knobs[knob].set(&mut variant, value);
        variant
    }

    /// The variant with all the constants that it can have.
    pub fn with_constants(&self, variant: Variant) -> Variant {
        let with_last = |variant, knob| self.with_value(variant, knob, self.value_count(knob) - 1);
        self.of_kind(Kind::Constants).fold(variant, with_last)
    }

    pub fn without_constants(&self, variant: Variant) -> Variant {
        self.of_kind(Kind::Constants).fold(variant, |variant, knob| self.with_value(variant, knob, 0))
    }

    /// The variant with each one of its changes from the base undone, of those in the knobs that pass a test.
    pub fn simpler(&self, variant: &Variant, is_undone: impl Fn(Kind) -> bool) -> Vec<Variant> {
        let knobs = (0..self.knobs.len()).filter(|&knob| is_undone(self.kind(knob)));
        let undone = knobs
            .filter_map(|knob| Some(self.with_value(variant.clone(), knob, self.value(&self.base, knob)?)));
        undone.filter(|other| other != variant).collect()
    }

    /// The knobs that are left once the arrays' layouts are those of `base`.
    pub fn settings_around(&self, base: Variant) -> Self {
        let knobs = self.knobs.iter().filter(|knob| !knob.needs_conversion).cloned().collect();
        Self { base, knobs, parameters: self.parameters.clone() }
    }

    pub fn variant(&self, point: &Point) -> Variant {
        let mut variant = self.base.clone();
        for (knob, &index) in self.knobs.iter().zip(point) {
            knob.set(&mut variant, index);
        }
        variant
    }

    pub fn configuration(&self, variant: &Variant) -> Configuration {
        self.knobs.iter().map(|knob| (knob.name.clone(), json(&knob.get(variant)))).collect()
    }

    /// The knobs in which a variant differs from the base, as `name=value` in the order of their names.
    pub fn changes(&self, variant: &Variant) -> Vec<String> {
        let mut changed =
            Vec::from_iter(self.knobs.iter().filter(|knob| knob.get(variant) != knob.get(&self.base)));
        changed.sort_by_key(|knob| &knob.name);
        changed.iter().map(|knob| format!("{}={}", knob.name, knob.get(variant))).collect()
    }

    /// The point of a variant, if these knobs can make it.
    pub fn point(&self, variant: &Variant) -> Option<Point> {
        let point: Point =
            (0..self.knobs.len()).map(|knob| self.value(variant, knob)).collect::<Option<_>>()?;
        (self.variant(&point) == *variant).then_some(point)
    }

    pub fn space<'a>(&'a self, permits: impl Fn(&Point) -> bool + 'a) -> Space<'a> {
        let base = self.point(&self.base).unwrap_or_else(|| vec![0; self.knobs.len()]);
        let knobs = self.knobs.iter().map(searched).collect();
        Space::new(knobs, base, permits)
    }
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
        let groupings = [vec![Layout::soa(), Layout::aos()], vec![Layout::soa()]];
        let properties = Properties { gpu, carveout: gpu, ..device.driver().properties().clone() };
        Knobs::new(kernel.program(), &call, &[vec![], vec![]], &groupings, &properties).unwrap()
    }

    #[test]
    fn a_gpu_has_knobs_that_the_host_lacks() {
        let sizes = |gpu| {
            Vec::from_iter(knobs(gpu).knobs.iter().map(|knob| format!("{} {}", knob.name, knob.values.len())))
                .join(", ")
        };
        let grid = "grid.layout 2, grid.order 7, grid.padding 4";
        let rest =
            "tile.layout 4, tile.order 2, tile.padding 4, block.size 2, N 2, constants 2, block.order 3";
        assert_eq!(sizes(false), format!("{grid}, {rest}"));
        assert_eq!(
            sizes(true),
            format!("{grid}, weights.path 3, {rest}, launch.bounds 5, index.bits 2, shared.carveout 4")
        );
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
