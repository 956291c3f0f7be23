//! Picks the kernel for a pair of mappings.

use super::tables::{innermost, tables};
use crate::codegen::Unit;
use crate::layout::{Geometry, Mapping};
use crate::properties::Properties;
use crate::source::Language;

/// The static shared memory of a block on a GPU.
const SHARED_BYTES: usize = 48 << 10;

/// A CPU assembles a chunk on its stack, so the chunk's size is bounded.
const CPU_CHUNK_BYTES: usize = 256 << 10;

/// The slots that a CPU's block takes where it reads them in order.
const CPU_SPAN: usize = 4096;

/// A kernel that names each leaf takes seconds to compile for more than these.
const MOST_UNROLLED_LEAVES: usize = 64;

/// The elements that a CPU moves a leaf at a time, so that they stay in its cache until it comes back for the next.
const CPU_RUN: usize = 64;

/// A way to convert. Each is a file in `kernels/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scheme {
    Direct,
    /// As direct, in OpenCL C.
    Portable,
    /// One kernel for all types and layouts. A thread takes `run` elements.
    Listed {
        run: usize,
    },
    GpuRegroup {
        chunk: usize,
    },
    GpuTranspose {
        square: usize,
    },
    CpuRegroup {
        chunk: usize,
    },
    CpuGather {
        chunk: usize,
    },
    CpuReorder {
        chunk: usize,
        span: usize,
        rows: usize,
    },
}

fn widths(mapping: &Mapping) -> impl Iterator<Item = usize> {
    mapping.groups.iter().map(|group| group.width)
}

impl Scheme {
    /// The way that needs no code of its own, if the device has it.
    pub fn listed(device: &Properties) -> Option<Self> {
        let run = if device.gpu { 1 } else { CPU_RUN };
        (device.backend.language() == Language::Cuda).then_some(Self::Listed { run })
    }

    /// The way to copy a range.
    pub fn direct(to: &Mapping, device: &Properties) -> Self {
        match Self::listed(device) {
            Some(listed) if to.places.len() > MOST_UNROLLED_LEAVES => listed,
            Some(_) => Self::Direct,
            None => Self::Portable,
        }
    }

    /// The fastest way to convert a whole array.
    pub fn new(to: &Mapping, from: &Mapping, device: &Properties) -> Self {
        let language = device.backend.language();
        let gpu = device.gpu;
        let same_slots = to.has_slots_of(from);
        let transposes = innermost(to) != innermost(from);
        let are_linear = to.is_linear() && from.is_linear();
        let widest = widths(to).chain(widths(from)).fold(64, usize::max);
        let scheme = if language != Language::Cuda || to.places.len() > MOST_UNROLLED_LEAVES {
            None
        } else if !gpu {
            let chunk = widest;
            (chunk * to.element_bytes() <= CPU_CHUNK_BYTES).then_some(match (same_slots, transposes) {
                (true, _) => Self::CpuRegroup { chunk },
                _ if !are_linear => Self::CpuGather { chunk },
                (_, true) => Self::cpu_transpose(to),
                _ => Self::CpuReorder { chunk, span: CPU_SPAN, rows: 4 },
            })
        } else if same_slots {
            let fits = |&chunk: &usize| chunk * (to.element_bytes() + from.element_bytes()) <= SHARED_BYTES;
            [256, 128, 64]
                .into_iter()
                .filter(|&chunk| chunk >= widest)
                .find(fits)
                .map(|chunk| Self::GpuRegroup { chunk })
        } else {
            // Each leaf's square is aligned on its own.
            let bytes = |square: usize| square * (square + 1) * from.element_bytes() + 8 * from.places.len();
            let square = [32, 16]
                .into_iter()
                .find(|&square| transposes && are_linear && bytes(square) <= SHARED_BYTES);
            square.map(|square| Self::GpuTranspose { square })
        };
        scheme.unwrap_or(Self::direct(to, device))
    }

    /// Reads from as few places at once as lets it write whole cache lines of every group.
    fn cpu_transpose(to: &Mapping) -> Self {
        let filling = to.groups.iter().map(|group| 64 >> group.stride.trailing_zeros().min(6));
        let chunk = filling.chain(widths(to)).fold(16, usize::max);
        Self::CpuReorder { chunk, span: 48_usize.next_multiple_of(chunk), rows: 1024 }
    }

    /// The blocks, and the threads in each, that convert `count` elements.
    pub fn grid(
        self,
        to: &Mapping,
        from: &Mapping,
        geometry: &Geometry,
        extents: &[usize],
        count: usize,
    ) -> (usize, u32) {
        let pieces = |side: &dyn Fn(usize) -> usize| {
            (0..extents.len()).map(|d| extents[d].div_ceil(side(d))).product()
        };
        match self {
            Self::Direct | Self::Portable => (count.div_ceil(256), 256),
            Self::Listed { run: 1 } => (count.div_ceil(256), 256),
            Self::Listed { run } => (count.div_ceil(run), 1),
            Self::GpuRegroup { chunk } => (geometry.capacity / chunk, 256),
            Self::GpuTranspose { square } => {
                (pieces(&|d| if d == innermost(to) || d == innermost(from) { square } else { 1 }), 256)
            }
            Self::CpuRegroup { .. } | Self::CpuGather { .. } => (geometry.capacity.div_ceil(CPU_SPAN), 1),
            Self::CpuReorder { span, rows, .. } => {
                let along = innermost(to);
                let second = to.order[to.rank() - 2];
                let across = if along == innermost(from) { second } else { innermost(from) };
                let side = |d| {
                    if d == along {
                        usize::MAX
                    } else if d == across {
                        rows
                    } else {
                        1
                    }
                };
                (geometry.strides[second].div_ceil(span) * pieces(&side), 1)
            }
        }
    }

    pub fn unit(self, to: &Mapping, from: &Mapping) -> Unit {
        let walk = widths(to).chain(widths(from)).filter(|&width| width > 1).fold(32, usize::min);
        let (name, text, sizes) = match self {
            Self::Direct => ("direct.cu", include_str!("kernels/direct.cu"), vec![]),
            Self::Listed { run } => {
                let sizes = vec![("generated.h".to_owned(), format!("#define RUN {run}\n"))];
                return Unit::internal("listed.cu", include_str!("kernels/listed.cu"), sizes, false);
            }
            Self::Portable => ("portable.cl", include_str!("kernels/portable.cl"), vec![]),
            Self::GpuRegroup { chunk } => {
                ("gpu_regroup.cu", include_str!("kernels/gpu_regroup.cu"), vec![("CHUNK", chunk)])
            }
            Self::GpuTranspose { square } => {
                ("gpu_transpose.cu", include_str!("kernels/gpu_transpose.cu"), vec![("SQUARE", square)])
            }
            Self::CpuRegroup { chunk } => {
                let sizes = vec![("CHUNK", chunk), ("SPAN", CPU_SPAN), ("WALK", walk)];
                ("cpu_regroup.cu", include_str!("kernels/cpu_regroup.cu"), sizes)
            }
            Self::CpuGather { chunk } => (
                "cpu_gather.cu",
                include_str!("kernels/cpu_gather.cu"),
                vec![("CHUNK", chunk), ("SPAN", CPU_SPAN)],
            ),
            Self::CpuReorder { chunk, span, rows } => {
                let sizes = vec![("CHUNK", chunk), ("SPAN", span), ("ROWS", rows)];
                ("cpu_reorder.cu", include_str!("kernels/cpu_reorder.cu"), sizes)
            }
        };
        let headers = [
            ("generated.h", tables(to, from, &sizes, self == Self::Portable)),
            ("common.h", include_str!("kernels/common.h").to_owned()),
            ("quads.h", include_str!("kernels/quads.h").to_owned()),
            ("cpu.h", include_str!("kernels/cpu.h").to_owned()),
        ];
        let barriers = matches!(self, Self::GpuRegroup { .. } | Self::GpuTranspose { .. });
        Unit::internal(name, text, headers.map(|(name, text)| (name.to_owned(), text)).into(), barriers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host_type::HostType;

    /// The ways from `soa` to `aos`, and from there to its transpose.
    fn schemes<const WORDS: usize>() -> [Scheme; 2] {
        let schema = &HostType::of::<[u64; WORDS]>().unwrap().schema;
        let [soa, aos, transposed] = ["soa", "aos", "aos order(1,0)"]
            .map(|text| Mapping::new(schema, 2, &text.parse().unwrap()).unwrap());
        let gpu = Properties { gpu: true, ..Properties::default() };
        [Scheme::new(&aos, &soa, &gpu), Scheme::new(&transposed, &aos, &gpu)]
    }

    /// The conformance suite runs these same conversions on a GPU.
    #[test]
    fn wider_elements_get_smaller_tiles_on_a_gpu() {
        assert_eq!(schemes::<4>(), [Scheme::GpuRegroup { chunk: 256 }, Scheme::GpuTranspose { square: 32 }]);
        assert_eq!(schemes::<20>(), [Scheme::GpuRegroup { chunk: 128 }, Scheme::GpuTranspose { square: 16 }]);
        assert_eq!(schemes::<25>(), [Scheme::GpuRegroup { chunk: 64 }, Scheme::Direct]);
    }
}
