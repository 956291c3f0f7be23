//! NVIDIA's headers: which of them a kernel needs, and how a log shows that they are missed.
//!
//! A unit includes them only where its compiler defines `MATOG_VENDOR`. So its text is the same on every backend, and
//! whether or not they are installed.

use super::log::{UNDECLARED, message_in, place_in};
use super::text::emit;
use crate::source::analysis::Analysis;
use crate::source::libraries::{Library, lists};
use crate::{Error, ErrorKind};

/// Starts a line that a backend adds to its compiler's log, to say how to get a missing header.
pub(crate) const CURE: &str = "matog advises: ";

/// A precompiled header ends here.
const END: &str = "#pragma nv_hdrstop\n";

/// They take a tenth of a second to compile, where the others take seconds.
const QUICK: &str = "cuda_fp16.h cuda_bf16.h cuda_fp8.h mma.h";

/// They declare `uint64_t` as libcu++ does. `standard.h` leaves all such types to that.
const WITH_INTEGERS: &str = "cuda/* cub/* cooperative_groups* cuda_pipeline* cuda_awbarrier*";

/// The headers that stop a compile for a GPU before this one, even if the kernel has other code for it.
const OLDEST_ARCHITECTURES: [(&str, u32); 2] = [
    ("cuda/atomic cuda/std/atomic", 600),
    (
        "cuda/barrier cuda/latch cuda/pipeline cuda/semaphore cuda/std/barrier cuda/std/latch cuda/std/semaphore \
         cuda/annotated_ptr",
        700,
    ),
];

/// The parts of CUB that are device code. The others are for the host, and NVRTC refuses them.
const DEVICE_PARTS_OF_CUB: &str = "cub/block/* cub/warp/* cub/thread/* cub/iterator/* cub/util_type.cuh \
    cub/util_ptx.cuh cub/util_arch.cuh cub/util_math.cuh cub/version.cuh";

/// What stands for `cub/cub.cuh`: each header, with the names for which a kernel gets it.
const PARTS_OF_CUB: [(&str, &str); 29] = [
    ("util_ptx", "*"),
    ("thread/thread_operators", "*"),
    ("thread/thread_load", "ThreadLoad LOAD_*"),
    ("thread/thread_store", "ThreadStore STORE_*"),
    ("thread/thread_reduce", "ThreadReduce"),
    ("thread/thread_scan", "ThreadScan*"),
    ("thread/thread_search", "LowerBound UpperBound MergePathSearch"),
    ("thread/thread_sort", "StableOddEvenSort"),
    ("iterator/arg_index_input_iterator", "ArgIndexInputIterator"),
    ("iterator/cache_modified_input_iterator", "CacheModifiedInputIterator"),
    ("iterator/cache_modified_output_iterator", "CacheModifiedOutputIterator"),
    ("warp/warp_exchange", "WarpExchange*"),
    ("warp/warp_load", "WarpLoad* WARP_LOAD_*"),
    ("warp/warp_merge_sort", "WarpMergeSort"),
    ("warp/warp_reduce", "WarpReduce"),
    ("warp/warp_scan", "WarpScan"),
    ("warp/warp_store", "WarpStore* WARP_STORE_*"),
    ("block/block_adjacent_difference", "BlockAdjacentDifference"),
    ("block/block_discontinuity", "BlockDiscontinuity"),
    ("block/block_exchange", "BlockExchange"),
    ("block/block_histogram", "BlockHistogram* BLOCK_HISTO_*"),
    ("block/block_load", "BlockLoad* BLOCK_LOAD_* LoadDirect*"),
    ("block/block_merge_sort", "BlockMergeSort"),
    ("block/block_radix_sort", "BlockRadix*"),
    ("block/block_reduce", "BlockReduce* BLOCK_REDUCE_*"),
    ("block/block_run_length_decode", "BlockRunLengthDecode"),
    ("block/block_scan", "BlockScan* BLOCK_SCAN_*"),
    ("block/block_shuffle", "BlockShuffle"),
    ("block/block_store", "BlockStore* BLOCK_STORE_* StoreDirect*"),
];

/// How compilers say that a namespace lacks a name, or that there is no such namespace.
const NOT_IN_NAMESPACE: [&str; 8] = [
    "is not a namespace-name",
    "expected namespace name",
    "must be a namespace name",
    "does not name a template type",
    "has no member",
    "no member named",
    "no type named",
    "no template named",
];

/// The vendor's headers that one kernel needs.
#[derive(Clone, Default)]
pub(crate) struct VendorHeaders {
    /// As the source includes them.
    included: Vec<(String, &'static Library)>,
    /// As the unit does.
    names: Vec<String>,
    are_preferred: bool,
}

impl VendorHeaders {
    pub(super) fn of(analysis: &Analysis) -> Self {
        let mut headers = Self::default();
        let has_name = |holds: &dyn Fn(&str) -> bool| analysis.names.iter().any(|name| holds(name));
        for header in &analysis.library_headers {
            let Some(library) = Library::of_header(header).filter(|library| library.is_vendors()) else {
                continue;
            };
            headers.included.push((header.clone(), library));
            headers.are_preferred |= has_name(&|name| library.prefers_vendor_for(name));
            if header.starts_with("cub/") && !lists(DEVICE_PARTS_OF_CUB, header) {
                let parts = PARTS_OF_CUB.iter().filter(|(_, names)| has_name(&|name| lists(names, name)));
                headers.names.extend(parts.map(|(part, _)| format!("cub/{part}.cuh")));
            } else {
                headers.names.push(header.clone());
            }
        }
        headers
    }

    /// The directives that include them. A vendor's header may declare the 16-bit floats without defining them, so a
    /// kernel that `has_half` gets the vendor's.
    pub(super) fn directives(&self, has_half: bool) -> String {
        let mut text = String::new();
        if self.names.is_empty() {
            return text;
        }
        let mut names = Vec::new();
        if has_half {
            names.extend(["cuda_fp16.h", "cuda_bf16.h"]);
        }
        if self.names.iter().any(|name| lists(WITH_INTEGERS, name)) {
            names.push("cuda/std/cstdint");
        }
        emit!(text, "#ifdef MATOG_VENDOR");
        for name in names.into_iter().chain(self.names()) {
            let oldest = OLDEST_ARCHITECTURES.iter().find(|(headers, _)| lists(headers, name));
            let oldest = oldest.map_or(0, |&(_, architecture)| architecture);
            emit!(
                text,
                "#if __has_include(<{name}>) && __CUDA_ARCH__ >= {oldest}\n#include <{name}>\n#endif"
            );
        }
        text + "#endif\n" + END
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// The header whose library a compiler missed, and the line of its log that says so.
    fn missed<'a>(&self, log: &'a str) -> Option<(&str, &'a str)> {
        log.lines().find_map(|line| {
            let message = message_in(line)?;
            let mut phrases = UNDECLARED.iter().chain(&NOT_IN_NAMESPACE);
            if !phrases.any(|phrase| message.contains(phrase)) {
                return None;
            }
            // A compiler's guess at what was meant is no evidence.
            let message = message.split("; did you mean").next()?;
            let words = Vec::from_iter(message.split(|c: char| !c.is_alphanumeric() && c != '_'));
            // Some compilers do not say which namespace they lack.
            let is_nameless = message.contains("namespace name") && !message.contains('\'');
            let is_named = |library: &Library| words.iter().any(|word| library.is_named(word));
            let suspects = self.included.iter().filter(|(_, library)| is_nameless || is_named(library));
            // Of a library's headers, `cuda/barrier` is the likeliest to have a `barrier`.
            let is_likely = |header: &str| words.iter().any(|word| header.rsplit('/').next() == Some(word));
            let (header, _) = suspects.max_by_key(|(header, _)| is_likely(header))?;
            Some((&**header, line))
        })
    }

    /// For a backend that has none of them. If a compile failed for lack of one, this says so instead.
    pub fn refusal(&self, error: Error, backend: &str) -> Error {
        let log = error.to_string();
        let Some((header, line)) = self.missed(&log).filter(|_| error.kind() == ErrorKind::Compile) else {
            return error;
        };
        let place = place_in(line).map(|place| format!("{place}: ")).unwrap_or_default();
        let message = format!(
            "{place}the {backend} backend lacks what the kernel uses of NVIDIA's <{header}> ({}); run it on CUDA, or \
             give this backend another way under `#ifndef __CUDA_ARCH__`",
            message_in(line).unwrap_or(line)
        );
        Error::new(ErrorKind::Unsupported, message)
    }

    /// Whether to try them before the stand-ins.
    pub fn are_preferred(&self) -> bool {
        self.are_preferred
    }

    /// The one that would declare something that a log complains of.
    pub fn missed_in(&self, log: &str) -> Option<&str> {
        self.missed(log).map(|(header, _)| header)
    }

    /// The start of a unit's prelude up to their end, if that is worth precompiling.
    pub fn slow_part<'a>(&self, prelude: &'a str) -> Option<&'a str> {
        let is_slow = self.names().any(|name| !lists(QUICK, name));
        prelude.split_once(END).filter(|_| is_slow).map(|(start, _)| start)
    }
}
