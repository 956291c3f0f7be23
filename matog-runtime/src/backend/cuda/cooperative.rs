//! Kernels that sync their whole grid, and so need a cooperative launch.
//!
//! The PTX shows whether the optimised code does so. The cache and a plan hold only the image, so the finding goes on
//! the image's end, past all that the driver reads.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction;
use cudarc::driver::{CudaContext, result};

use super::driver::{attribute, check};
use crate::properties::Grid;
use crate::{Error, ErrorKind, Result};

const TRAILER: &[u8] = b"\0matog: cooperative launch\0";

/// `groups.h` puts this comment in its barrier. NVIDIA's header finds the driver's barrier in these two registers.
const SIGNS: [&str; 3] = ["// matog: grid sync", "%envreg1;", "%envreg2;"];

/// Marks an image if the PTX that it was made from syncs the grid.
pub(super) fn mark(image: &mut Vec<u8>, ptx: &str) {
    if SIGNS.iter().any(|sign| ptx.contains(sign)) {
        image.extend_from_slice(TRAILER);
    }
}

pub(super) fn is_marked(image: &[u8]) -> bool {
    image.ends_with(TRAILER)
}

pub(super) fn check_support(context: &CudaContext) -> Result<()> {
    if attribute(context, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? == 0 {
        let message =
            "it syncs its grid, and this GPU has no cooperative launches; split the kernel in two there";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(())
}

/// Says how many blocks would fit, once the driver has refused a grid as too large.
///
/// # Safety
///
/// The function is loaded, and the context is current.
pub(super) unsafe fn too_large(context: &CudaContext, function: CUfunction, grid: &Grid) -> Result<Error> {
    let blocks: u64 = grid.blocks.into_iter().map(u64::from).product();
    let threads: u32 = grid.threads.into_iter().product();
    // SAFETY: the caller's.
    let each = unsafe {
        result::occupancy::max_active_block_per_multiprocessor(
            function,
            threads as i32,
            grid.shared_bytes as usize,
        )
    };
    let each = check("count the blocks that fit", each)? as usize;
    let most = each * attribute(context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    Ok(Error::invalid(format_args!(
        "it syncs its grid, so all {blocks} blocks of {threads} threads must run at once, and this GPU holds {most}; \
         let each thread loop over the work, and limit the grid, as with `.grid(\"{each} * device.multiprocessors\")`"
    )))
}
