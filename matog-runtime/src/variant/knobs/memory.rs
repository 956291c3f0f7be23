//! The knobs for how a GPU's kernel reaches memory.

use super::declaration::{Declaration, Scope, Setting};
use super::knob::Safety;
use crate::layout::Mapping;
use crate::properties::Backend;
use crate::variant::{ArrayShape, KnobValue, MemorySpace};

/// A module has 64 KiB of constant memory, and the kernel may need some itself.
const CONSTANT_BYTES: usize = 48 << 10;

/// How a read-only array reaches a GPU's cores: through the read-only cache, by ordinary loads, or from a copy in
/// constant memory. An array that does not fit there stays with the cache.
pub(super) const MEMORY_PATH: Declaration = Declaration {
    name: "path",
    scope: Scope::EachArray(|subject, array| subject.can_cache(array)),
    default: KnobValue::word("cached"),
    alternatives: |subject, array| {
        let mut paths = vec![KnobValue::word("plain")];
        if let Some(array) = array.map(|array| &subject.call.arrays[array])
            && array.elements() * Mapping::records(&array.schema).element_bytes() <= CONSTANT_BYTES
        {
            paths.push(KnobValue::word("constant"));
        }
        paths
    },
    safety: |_| Safety::NeedsProfile,
    apply: |setting, build| {
        let array = setting.array?;
        build.arrays[array].space = match setting.value.text()? {
            "plain" => MemorySpace::Global,
            "constant" => constant_space(setting, array),
            _ => return None,
        };
        Some(())
    },
};

fn constant_space(setting: &Setting, array: usize) -> MemorySpace {
    // The arrays get equal shares, so that the code does not depend on their sizes.
    let sharers = setting.all.iter().filter(|&(name, _, value)| name == "path" && value == setting.value);
    let share = CONSTANT_BYTES / sharers.count() / 256 * 256;
    // The source's own `__constant__` variables need the room more.
    let has_room = setting.subject.program.analysis.symbols.iter().all(|symbol| symbol.writable);
    if has_room && setting.bytes[array] <= share { MemorySpace::Constant(share) } else { MemorySpace::Cached }
}

/// The width of offsets, in the arrays that are small enough. With 32 bits the compiler can no longer see that two
/// elements are neighbours, so that is not the default.
pub(super) const INDEX_BITS: Declaration = Declaration {
    name: "index.bits",
    scope: Scope::Launch(|subject| subject.is_cuda_on_gpu()),
    default: KnobValue::Number(64),
    alternatives: |_, _| vec![32.into()],
    safety: |_| Safety::NeedsProfile,
    apply: |setting, build| {
        if setting.value.number()? != 32 {
            return None;
        }
        for (access, &bytes) in build.arrays.iter_mut().zip(setting.bytes) {
            access.narrow = u32::try_from(bytes).is_ok();
        }
        Some(())
    },
};

/// The share of the L1 cache to use as shared memory, in percent.
pub(super) const CARVEOUT: Declaration = Declaration {
    name: "shared.carveout",
    scope: Scope::Launch(|subject| subject.device.carveout),
    default: KnobValue::DEFAULT,
    alternatives: |_, _| vec![0.into(), 50.into(), 100.into()],
    safety: |_| Safety::NeedsProfile,
    apply: |setting, build| {
        build.load_options.carveout = Some(setting.value.number()?.try_into().ok()?);
        Some(())
    },
};

/// Less than this may stay in a GPU's cache for the next kernel, which a timing of one launch would not show.
const STREAMING_BYTES: usize = 32 << 20;

/// With `streaming`, what the kernel stores is the first to leave the cache, which so keeps what the kernel reads.
pub(super) const STORES: Declaration = Declaration {
    name: "stores",
    scope: Scope::Launch(|subject| subject.is_cuda_on_gpu() && subject.device.backend == Backend::Cuda),
    default: KnobValue::DEFAULT,
    alternatives: |subject, _| {
        let bytes = |array: &ArrayShape| array.elements() * Mapping::records(&array.schema).element_bytes();
        let written: usize = subject.call.arrays.iter().filter(|array| array.writable).map(bytes).sum();
        Vec::from_iter((written >= STREAMING_BYTES).then_some(KnobValue::word("streaming")))
    },
    safety: |_| Safety::NeedsProfile,
    apply: |setting, build| {
        (setting.value.text()? == "streaming")
            .then(|| build.compiler_options.push("--ptxas-options=-dscm=cs"))
    },
};
