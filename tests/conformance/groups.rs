//! Cooperative groups. The kernels mean the same with NVIDIA's header as with matog's.

use crate::*;

cases![every_group_knows_its_ranks, groups_reduce_and_scan];

/// For the backends that cannot run all blocks at once.
pub(crate) const WITHOUT_GRID_SYNC: &[Case] = &[("a_grid_sync_is_refused", a_grid_sync_is_refused)];

/// A source that has the library as `cg`.
pub(crate) fn with_groups(text: &str) -> Source {
    let opening = "#include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        #include <cooperative_groups/scan.h>
        namespace cg = cooperative_groups;";
    Source::new("k.cu", format!("{opening}\n{text}"))
}

/// Runs four blocks of 16 x 4 threads, each of which leaves `N` numbers, and compares those by the rank in the grid.
fn check<const N: usize>(target: Target, helpers: &str, body: &str, expected: impl Fn(u32) -> [u32; N]) {
    let device = target.device();
    let text = format!(
        "{helpers}
        __global__ void k(unsigned* out) {{
            cg::grid_group grid = cg::this_grid();
            cg::thread_block block = cg::this_thread_block();
            cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
            unsigned rank = grid.thread_rank();
            out += {N} * rank;
            auto put = [&](unsigned value) {{ *out++ = value; }};
            {body}
        }}"
    );
    let kernel = device.kernel(&with_groups(&text), "k").block([16, 4]).build().unwrap();
    let mut out = device.zeroed::<u32>("out", 256 * N).unwrap();
    unsafe { kernel.launch([32, 8], &mut out) }.unwrap();
    for (rank, actual) in (0..).zip(out.to_vec().unwrap().chunks(N)) {
        assert_eq!(actual, expected(rank), "thread {rank}");
    }
}

fn every_group_knows_its_ranks(target: Target) {
    let helpers = "__device__ unsigned neighbour(cg::thread_group group, unsigned* shared, unsigned value) {
        unsigned* own = shared + cg::this_thread_block().thread_rank() - group.thread_rank();
        own[group.thread_rank()] = value;
        group.sync();
        value = own[(group.thread_rank() + 1) % group.size()];
        cg::sync(group);
        return value;
    }";
    let body = "__shared__ unsigned shared[64];
        put(grid.size()), put(grid.num_blocks()), put(grid.block_rank()), put(grid.block_index().y);
        auto eight = cg::tiled_partition<8>(warp);
        put(eight.thread_rank()), put(eight.meta_group_rank()), put(eight.meta_group_size());
        put(neighbour(block, shared, rank));
        put(neighbour(eight, shared, rank));
        block.sync();
        cg::thread_group sixteen = cg::tiled_partition(block, 16);
        put(neighbour(cg::tiled_partition(sixteen, 4), shared, rank));";
    check(target, helpers, body, |rank| {
        let next = |size: u32| rank / size * size + (rank + 1) % size;
        [256, 4, rank / 64, rank / 128, rank % 8, rank % 32 / 8, 4, next(64), next(8), next(4)]
    });
}

fn groups_reduce_and_scan(target: Target) {
    let body = "auto eight = cg::tiled_partition<8>(block);
        put(cg::reduce(eight, rank * rank, cg::bit_xor<unsigned>()));
        put(cg::reduce(eight, rank, cg::bit_or<unsigned>()) - cg::reduce(eight, rank, cg::bit_and<unsigned>()));
        put(cg::inclusive_scan(eight, rank));
        put(cg::exclusive_scan(warp, rank, cg::greater<unsigned>()));
        put(eight.shfl(make_double2(0, rank), 2).y);
        put(eight.match_any(rank % 3));

        cg::coalesced_group third = cg::labeled_partition(warp, rank % 3);
        put(third.thread_rank()), put(third.meta_group_size());
        put(cg::reduce(third, rank, cg::plus<unsigned>()));
        put(third.shfl_down(rank, 1) * (third.thread_rank() + 1 < third.size()));
        auto fifth = cg::binary_partition(warp, rank % 5 == 0);
        put(cg::exclusive_scan(fifth, rank)), put(fifth.ballot(rank % 2));

        // Whichever threads count as coalesced, they agree on their number, and have the ranks below it.
        cg::coalesced_group active = cg::coalesced_threads();
        put(cg::inclusive_scan(active, 1u) == active.thread_rank() + 1);
        put(cg::reduce(active, 1u, cg::plus<unsigned>()) == active.size());";
    check(target, "", body, |rank| {
        let tile = |size: u32| rank / size * size..(rank / size + 1) * size;
        let third = || tile(32).filter(|other| other % 3 == rank % 3);
        let fifth = || tile(32).filter(|other| (other % 5 == 0) == (rank % 5 == 0));
        [
            tile(8).fold(0, |bits, other| bits ^ (other * other)),
            7,
            (tile(8).start..=rank).sum(),
            (tile(32).start..rank).max().unwrap_or(0),
            tile(8).start + 2,
            tile(8).filter(|other| other % 3 == rank % 3).map(|other| 1 << (other % 8)).sum(),
            third().filter(|&other| other < rank).count() as u32,
            3,
            third().sum(),
            third().find(|&other| other > rank).unwrap_or(0),
            fifth().filter(|&other| other < rank).sum(),
            (0..).zip(fifth()).map(|(bit, other)| (other % 2) << bit).sum(),
            1,
            1,
        ]
    });
}

fn a_grid_sync_is_refused(target: Target) {
    let device = target.device();
    for body in ["cg::sync(cg::this_grid());", "cg::thread_group any = cg::this_grid(); any.sync();"] {
        let source = with_groups(&format!("__global__ void k() {{ {body} }}"));
        let kernel = device.kernel(&source, "k").block(32).build().unwrap();
        assert_fails(
            unsafe { kernel.launch(64, ()) },
            matog::ErrorKind::Unsupported,
            &["`this_grid().sync()`"],
        );
    }
}
