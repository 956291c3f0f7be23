//! What a site's accesses say of its layouts, before any is timed.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use matog_runtime::__profiler::{Accesses, Call, Mapping, Pattern, Program, Properties, Traffic, Variant};
use matog_runtime::Layout;

use crate::knobs::{Kind, Knobs};
use crate::search::{Observation, Point};

/// A layout is preferred to one that is listed earlier only if it costs its array less than this share of that one.
const CLEAR_GAIN: f64 = 0.9;

/// A value of a knob is hopeless if it raises the least cost of the launch by this factor.
const HOPELESS: f64 = 1.5;

#[derive(Default)]
pub(super) struct Prediction {
    /// For each distinct array of which anything is known.
    accesses: Vec<Option<Accesses>>,
    /// They come from a run, and not from the kernel's text.
    pub is_traced: bool,
    call: Call,
    is_gpu: bool,
    has_barriers: bool,
    known: RefCell<HashMap<(usize, Layout), Option<Traffic>>>,
}

/// What a prediction says of the knobs of one search.
#[derive(Default)]
pub(super) struct Outlook {
    /// The base, in the layouts that cost least.
    pub best: Option<Variant>,
    /// That variant with each change of one knob for a layout, and its cost.
    pub prior: Vec<Observation>,
    /// Each knob's index, with that of a hopeless value.
    hopeless: Vec<(usize, usize)>,
}

impl Outlook {
    pub fn is_hopeless(&self, point: &Point) -> bool {
        self.hopeless.iter().any(|&(knob, value)| point[knob] == value)
    }
}

impl Prediction {
    /// From a trace, or if that is empty, from the kernel's text.
    pub fn new(
        mut traced: Vec<Option<Accesses>>,
        program: &Program,
        call: &Call,
        device: &Properties,
    ) -> Self {
        traced.truncate(call.arrays.len());
        for (accesses, array) in traced.iter_mut().zip(&call.arrays) {
            accesses.take_if(|accesses| !accesses.is_sound(array.schema.leaves.len()));
        }
        let is_traced = traced.iter().flatten().any(|accesses| !accesses.uses.is_empty());
        let expected = |array| Some(program.expectation(call, array)?.accesses);
        Self {
            accesses: if is_traced { traced } else { (0..call.passed()).map(expected).collect() },
            is_traced,
            call: call.clone(),
            is_gpu: device.gpu,
            has_barriers: program.has_barriers(),
            known: RefCell::default(),
        }
    }

    fn of_array(&self, array: usize, layout: &Layout) -> Option<Traffic> {
        let accesses = self.accesses.get(array)?.as_ref()?;
        *self.known.borrow_mut().entry((array, layout.clone())).or_insert_with(|| {
            let shape = &self.call.arrays[array];
            let mapping = Mapping::new(&shape.schema, shape.extents.len(), layout).ok()?;
            accesses.traffic(&mapping, &shape.allocated(), self.is_gpu, self.has_barriers).ok()
        })
    }

    /// The traffic in all the arrays of which anything is known.
    pub fn traffic(&self, layouts: &[Layout]) -> Traffic {
        layouts.iter().enumerate().filter_map(|(array, layout)| self.of_array(array, layout)).sum()
    }

    /// The pattern of each array that a trace has seen used.
    pub fn patterns(&self) -> Vec<(usize, Pattern)> {
        let traced = self.accesses.iter().enumerate().filter(|_| self.is_traced);
        traced.filter_map(|(array, accesses)| Some((array, accesses.as_ref()?.pattern()?))).collect()
    }

    /// A bit for each array that the trace has seen stored to, and in which it has seen no load of what is stored.
    pub fn only_stored(&self) -> u64 {
        let mut arrays = 0;
        for (array, accesses) in self.accesses.iter().enumerate().take(64) {
            let sets = || accesses.iter().flat_map(|accesses| &accesses.leaf_sets);
            let stored = HashSet::<_>::from_iter(sets().flat_map(|set| &set.stored));
            if !stored.is_empty() && !sets().flat_map(|set| &set.loaded).any(|leaf| stored.contains(leaf)) {
                arrays |= 1 << array;
            }
        }
        arrays
    }

    /// The leaves that threads most often load together, if they take elements of this array that lie apart.
    pub fn gathered(&self, array: usize) -> Option<&[usize]> {
        let accesses = self
            .accesses
            .get(array)?
            .as_ref()
            .filter(|accesses| accesses.pattern() >= Some(Pattern::Stride))?;
        let uses = |set: &usize| accesses.uses.iter().filter(|used| used.leaves == *set).count();
        Some(&accesses.leaf_sets[(0..accesses.leaf_sets.len()).max_by_key(uses)?].loaded)
    }

    /// The cost of the arrays whose layouts differ between two variants, in the first.
    fn cost_of_differences(&self, variant: &Variant, other: &Variant) -> f64 {
        let arrays =
            (0..variant.layouts.len()).filter(|&array| variant.layouts[array] != other.layouts[array]);
        arrays.filter_map(|array| self.of_array(array, &variant.layouts[array])).sum::<Traffic>().cost
    }

    /// Chooses one knob at a time, and twice over, since an array's best grouping may depend on its order.
    fn cheapest(&self, knobs: &Knobs, permits: &dyn Fn(&Variant) -> bool) -> Variant {
        let mut best = knobs.base.clone();
        for knob in knobs.of_kind(Kind::Layout).chain(knobs.of_kind(Kind::Layout)) {
            for value in 0..knobs.value_count(knob) {
                let other = knobs.with_value(best.clone(), knob, value);
                let is_better = || {
                    self.cost_of_differences(&other, &best)
                        < CLEAR_GAIN * self.cost_of_differences(&best, &other)
                };
                if permits(&other) && is_better() {
                    best = other;
                }
            }
        }
        best
    }

    pub fn outlook(&self, knobs: &Knobs, permits: &dyn Fn(&Variant) -> bool) -> Outlook {
        if self.accesses.iter().all(Option::is_none) {
            return Outlook::default();
        }
        let best = self.cheapest(knobs, permits);
        let least = self.traffic(&best.layouts).cost;
        let mut outlook = Outlook::default();
        for knob in knobs.of_kind(Kind::Layout) {
            for value in 0..knobs.value_count(knob) {
                let other = knobs.with_value(best.clone(), knob, value);
                let cost = self.traffic(&other.layouts).cost;
                // The text may mislead, so only a trace rules anything out.
                if self.is_traced && cost > HOPELESS * least {
                    outlook.hopeless.push((knob, value));
                }
                if let Some(point) = knobs.point(&other) {
                    // Costs that are all but equal must get one rank.
                    outlook.prior.push((point, Some(cost.max(least / CLEAR_GAIN))));
                }
            }
        }
        outlook.best = Some(best);
        outlook
    }
}
