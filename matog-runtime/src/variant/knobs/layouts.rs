//! The knobs of a layout: how it groups the leaves, its order of dimensions, and its row padding.

use std::sync::Arc;

use super::knob::Knob;
use crate::Result;
use crate::layout::{ElementOrder, Layout, Mapping, RowPadding};
use crate::schema::Schema;
use crate::variant::program::SharedArray;
use crate::variant::{ArrayShape, KnobValue, Variant};

/// Rows that start on a cache line.
const ALIGNED: RowPadding = RowPadding { align: 32, ..RowPadding::NONE };

/// Rows that also avoid each other's cache sets.
const ALIGNED_AND_SKEWED: RowPadding = RowPadding { skew: 16, ..ALIGNED };

/// Rows in which element 1 starts a cache line, for a stencil whose first thread takes that element.
const ALIGNED_INTERIOR: RowPadding = RowPadding { offset: 31, ..ALIGNED };

/// The sides of the bricks that arrays of two and of three dimensions are tried in.
const BRICKS: [&[usize]; 2] = [&[4, 8], &[4, 4, 4]];

/// The elements that a shared array's rows are lengthened by, against bank conflicts.
const SHARED_SKEWS: [usize; 4] = [0, 1, 2, 4];

/// The layouts that the search may give one array.
#[derive(Clone, Copy)]
pub enum LayoutChoices<'a> {
    /// Exactly these, since the program has limited the array to them.
    Limited(&'a [Layout]),
    /// Any of these groupings of the leaves, in any order of dimensions and with any row padding.
    Groupings(&'a [Layout]),
}

impl From<Layout> for KnobValue {
    fn from(layout: Layout) -> Self {
        layout.to_string().as_str().into()
    }
}

impl From<ElementOrder> for KnobValue {
    fn from(order: ElementOrder) -> Self {
        if order == ElementOrder::ROW_MAJOR { Self::DEFAULT } else { order.to_string().as_str().into() }
    }
}

impl From<RowPadding> for KnobValue {
    fn from(padding: RowPadding) -> Self {
        if padding == RowPadding::NONE { Self::DEFAULT } else { padding.to_string().as_str().into() }
    }
}

/// Which of a variant's layouts a knob edits.
#[derive(Clone, Copy)]
enum Target {
    Array(usize),
    Shared(usize),
}

impl Target {
    /// A knob that reads and replaces one part of the layout.
    fn knob<T: Clone + Into<KnobValue> + Send + Sync + 'static>(
        self,
        name: String,
        values: Vec<T>,
        part: fn(&Layout) -> T,
        with_part: fn(&Layout, &T) -> Layout,
    ) -> Knob {
        let get = move |variant: &Variant| match self {
            Self::Array(index) => part(&variant.layouts[index]),
            Self::Shared(index) => part(&variant.settings.shared[index]),
        };
        let set = move |variant: &mut Variant, value: &T| {
            let layout = match self {
                Self::Array(index) => &mut variant.layouts[index],
                Self::Shared(index) => &mut variant.settings.shared[index],
            };
            *layout = with_part(layout, value);
        };
        let mut knob = Knob::new(name, values, get, set);
        knob.needs_conversion = matches!(self, Self::Array(_));
        knob
    }

    fn grouping_knob(self, name: &str, groupings: Vec<Layout>) -> Knob {
        self.knob(format!("{name}.layout"), groupings, Layout::grouping, Layout::with_grouping)
    }

    fn order_knob(self, name: &str, rank: usize) -> Knob {
        let mut orders = orders(rank);
        if let Self::Array(_) = self
            && let Some(sides) = BRICKS.iter().find(|sides| sides.len() == rank)
        {
            orders.push(ElementOrder { bricks: sides.to_vec(), ..ElementOrder::ROW_MAJOR });
        }
        let traits = orders.iter().map(|order| order_traits(order, rank)).collect();
        let mut knob = self.knob(format!("{name}.order"), orders, Layout::order, Layout::with_order);
        knob.traits = traits;
        knob
    }

    fn padding_knob(self, name: &str, paddings: Vec<RowPadding>) -> Knob {
        self.knob(format!("{name}.padding"), paddings, Layout::padding, Layout::with_padding)
    }
}

/// The knobs of the distinct array at `index`.
pub(super) fn of_array(
    name: &str,
    index: usize,
    array: &ArrayShape,
    choices: LayoutChoices,
) -> Result<Vec<Knob>> {
    let target = Target::Array(index);
    let groupings = match choices {
        LayoutChoices::Groupings(groupings) => groupings,
        LayoutChoices::Limited(layouts) => {
            let replace = |_: &Layout, layout: &Layout| layout.clone();
            return Ok(vec![target.knob(format!("{name}.layout"), layouts.to_vec(), Layout::clone, replace)]);
        }
    };
    let mut grouping = target.grouping_knob(name, groupings.to_vec());
    for layout in groupings {
        grouping.traits.push(grouping_traits(&Mapping::new(&array.schema, 1, layout)?));
    }
    let rank = array.extents.len();
    let mut paddings = vec![RowPadding::NONE];
    if rank > 1 {
        if array.extents.iter().any(|extent| extent % ALIGNED.align != 0) {
            paddings.push(ALIGNED);
        }
        paddings.extend([ALIGNED_AND_SKEWED, ALIGNED_INTERIOR]);
    }
    Ok(vec![grouping, target.order_knob(name, rank), target.padding_knob(name, paddings)])
}

/// The knobs of the shared array at `index`.
pub(super) fn of_shared_array(name: &str, index: usize, array: &SharedArray) -> Result<Vec<Knob>> {
    let target = Target::Shared(index);
    let mut knobs = Vec::new();
    if array.has_fields {
        let groupings = vec![Layout::aos(), Layout::soa(), Layout::padded_aos(), Layout::aosoa(32)?];
        knobs.push(target.grouping_knob(name, groupings));
    }
    if array.rank > 1 {
        let paddings = SHARED_SKEWS.map(|skew| RowPadding { skew, ..RowPadding::NONE });
        knobs.push(target.order_knob(name, array.rank));
        knobs.push(target.padding_knob(name, paddings.to_vec()));
    }
    Ok(knobs)
}

/// The layouts that live tuning tries without a plan: three groupings, with each dimension as the innermost.
pub(crate) fn live_layouts(schema: &Arc<Schema>, rank: usize, wavefront: usize) -> Vec<Layout> {
    let mut groupings = vec![Layout::soa(), Layout::aos()];
    if let Ok(tiles) = Layout::aosoa(wavefront) {
        groupings.push(tiles);
    }
    let mut layouts = Vec::new();
    for grouping in groupings {
        for innermost in (0..rank).rev() {
            let outer = (0..rank).filter(|&dimension| dimension != innermost);
            let order = ElementOrder::of(outer.chain([innermost]).collect());
            if let Ok(mapping) = Mapping::new(schema, rank, &grouping.with_order(&order)) {
                layouts.push(mapping.layout);
            }
        }
    }
    layouts
}

/// Every order of the dimensions, in lexicographic order, so row-major first.
fn orders(rank: usize) -> Vec<ElementOrder> {
    let mut orders = vec![ElementOrder::ROW_MAJOR];
    for _ in 0..rank {
        let mut longer = Vec::new();
        for ElementOrder { dimensions: start, .. } in &orders {
            for next in (0..rank).filter(|dimension| !start.contains(dimension)) {
                longer.push(ElementOrder::of([&start[..], &[next]].concat()));
            }
        }
        orders = longer;
    }
    orders[0] = ElementOrder::ROW_MAJOR;
    orders
}

/// Orders with the same innermost dimension are alike, and bricks are somewhat like each.
fn order_traits(order: &ElementOrder, rank: usize) -> Vec<f64> {
    if !order.bricks.is_empty() {
        return vec![1.0 / rank as f64; rank];
    }
    let innermost = order.dimensions.last().copied().unwrap_or(rank - 1);
    (0..rank).map(|dimension| f64::from(dimension == innermost)).collect()
}

/// How much of an element is in whole structs, how wide its tiles are, and how far it is split.
fn grouping_traits(mapping: &Mapping) -> Vec<f64> {
    let mut in_structs = 0.0;
    let mut log_width = 0.0;
    for group in &mapping.groups {
        let leaves = group.leaves.len() as f64;
        if group.leaves.len() == 1 {
            // A column is like a very wide tile.
            log_width += 8.0;
        } else if group.width == 1 {
            in_structs += leaves;
        } else {
            log_width += leaves * (group.width as f64).log2();
        }
    }
    let all_leaves = mapping.places.len() as f64;
    vec![in_structs / all_leaves, log_width / all_leaves, (mapping.groups.len() as f64).log2()]
}
