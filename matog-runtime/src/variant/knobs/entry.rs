//! The knobs for what the entry does to a kernel that it inlines.

use super::declaration::{Declaration, Scope, Setting};
use super::knob::{Safety, Subject};
use crate::variant::{BlockOrder, Elements, Folding, KnobValue, LaunchBounds};

/// Which of the values that repeat from launch to launch become constants.
pub(super) const CONSTANTS: Declaration = Declaration {
    name: "constants",
    scope: Scope::Launch(|subject| subject.is_cuda()),
    default: KnobValue::word("none"),
    alternatives: |subject, _| {
        let mut values = vec![KnobValue::word("integers")];
        let mut has_floats = false;
        subject.call.for_each_scalar(|_, scalar, bytes| has_floats |= scalar.integer(bytes).is_none());
        values.extend(has_floats.then_some(KnobValue::word("all")));
        values
    },
    safety: |subject| {
        if subject.program.may_fold_unverified(subject.device) {
            Safety::FirstAlternative
        } else {
            Safety::NeedsProfile
        }
    },
    apply: |setting, build| {
        build.folding = match setting.value.text()? {
            "integers" => Folding::Integers,
            "all" => Folding::All,
            _ => return None,
        };
        Some(())
    },
};

/// With `block`, the compiler is told the block size. A number limits a thread's registers too.
pub(super) const LAUNCH_BOUNDS: Declaration = Declaration {
    name: "launch.bounds",
    scope: Scope::Launch(|subject| subject.is_cuda_on_gpu() && !subject.program.analysis.has_launch_bounds),
    default: KnobValue::word("none"),
    alternatives: |_, _| vec![KnobValue::word("block"), 128.into(), 64.into(), 32.into()],
    safety: |_| Safety::NeedsProfile,
    apply: |setting, build| {
        let registers = match setting.value.number() {
            Some(registers @ 16..=255) => Some(registers as u32),
            _ if setting.value.text()? == "block" => None,
            _ => return None,
        };
        build.bounds = Some(LaunchBounds { threads: setting.shape.block.iter().product(), registers });
        Some(())
    },
};

/// How many of the kernel's threads one real thread stands for: neighbours, or with `apart` those of neighbouring
/// blocks. It has no effect on a block whose width is no multiple of the neighbours.
pub(super) const ELEMENTS: Declaration = Declaration {
    name: "thread.elements",
    scope: Scope::Launch(|subject| {
        let program = subject.program;
        let usage = &program.analysis.usage;
        program.analysis.relabelled_text.is_some()
            && !(usage.may_see_order || usage.waits() || usage.shared_memory)
            && program.dynamic_shared.is_empty()
    }),
    default: KnobValue::Number(1),
    alternatives: |_, _| vec![2.into(), 4.into(), KnobValue::word("2 apart"), KnobValue::word("4 apart")],
    safety: |_| Safety::NeedsProfile,
    apply: |setting, build| {
        let (count, are_adjacent) = match (setting.value.number(), setting.value.text()) {
            (Some(count @ (2 | 4)), _) => (count as u32, true),
            (_, Some("2 apart")) => (2, false),
            (_, Some("4 apart")) => (4, false),
            _ => return None,
        };
        let width = setting.shape.block[0];
        if !are_adjacent || width.is_multiple_of(count) {
            build.elements = with_limits(Elements { count, are_adjacent, width, ..Elements::ONE }, setting);
            // The CPU's loop is then over the real threads, which are not the arrays' elements.
            build.walk = 1;
            for (access, &alignment) in build.arrays.iter_mut().zip(setting.row_alignments) {
                access.walked = false;
                if build.is_gpu && are_adjacent && alignment >= count as usize {
                    access.adjacent = count;
                }
            }
        }
        Some(())
    },
};

/// Adds the scalars and the extents that are about the number of threads along x.
fn with_limits(mut elements: Elements, setting: &Setting) -> Elements {
    let call = setting.subject.call;
    let threads = call.size[0] as i128;
    // A program may round its launch up to whole blocks. In a small launch, any argument might be that near.
    let rounding = if threads > 8192 { i128::from(elements.width) - 1 } else { 0 };
    let is_limit = |value: i128| (threads - rounding..=threads).contains(&value);
    call.for_each_scalar(|number, scalar, bytes| {
        elements.scalar_limits |= u64::from(scalar.integer(bytes).is_some_and(is_limit)) << number;
    });
    for (id, array) in call.arrays[..call.passed()].iter().enumerate().take(64) {
        elements.array_limits |= u64::from(is_limit(array.extents[array.extents.len() - 1] as i128)) << id;
    }
    elements
}

pub(super) const ALTERNATING: KnobValue = KnobValue::word("alternating");

/// The order in which the blocks start.
pub(super) const BLOCK_ORDER: Declaration = Declaration {
    name: "block.order",
    scope: Scope::Launch(has_free_order),
    default: KnobValue::word("forward"),
    alternatives: |subject, _| {
        let mut orders = vec![ALTERNATING];
        orders.extend((subject.call.size.len() > 1).then_some(KnobValue::word("tiled")));
        orders
    },
    safety: |_| Safety::NeedsProfile,
    apply: |setting, build| {
        let blocks = setting.shape.grid.map_or(0, |grid| grid.block_count());
        build.order = match setting.value.text()? {
            "alternating" => BlockOrder::Alternating,
            // `tiling.h` counts in 32 bits.
            "tiled" if blocks < 1 << 31 => BlockOrder::Tiled,
            "tiled" => BlockOrder::Forward,
            _ => return None,
        };
        Some(())
    },
};

fn has_free_order(subject: &Subject) -> bool {
    let analysis = &subject.program.analysis;
    subject.is_cuda()
        && !analysis.usage.may_see_order
        && (!subject.device.gpu || analysis.relabelled_text.is_some())
}
