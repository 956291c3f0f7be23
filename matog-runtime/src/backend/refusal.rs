//! Tells what a backend cannot do from a mistake in the kernel, in the log of a compile that failed.
//!
//! Only the compiler knows whether a kernel really syncs its grid. So matog's headers make it fail with one of these
//! names.

use crate::{Error, ErrorKind};

const REFUSALS: [(&str, &str); 2] = [
    (
        "matog_refuses_grid_sync",
        "cannot run `this_grid().sync()`, which needs all blocks to run at once; run it on an NVIDIA GPU, or split \
         the kernel in two there",
    ),
    ("matog_refuses_textures", "has no textures or surfaces; pass the array itself, and index it"),
];

/// The error for a failed compile on the backend of this name.
pub(super) fn compile_error(backend: &str, log: &str) -> Error {
    match REFUSALS.iter().find(|(name, _)| log.contains(name)) {
        Some((_, reason)) => {
            Error::new(ErrorKind::Unsupported, format_args!("the {backend} backend {reason}"))
        }
        None => Error::new(ErrorKind::Compile, log),
    }
}

/// A limit on registers is not worth timing if it puts more than this many in memory.
const MOST_SPILLED_REGISTERS: usize = 16;

/// Fails if a limit on registers has made a kernel spill badly.
pub(super) fn check_spills(registers: usize) -> crate::Result<()> {
    if registers > MOST_SPILLED_REGISTERS {
        let message = format!("with so few registers, it spills more than {MOST_SPILLED_REGISTERS}");
        return Err(Error::new(ErrorKind::Compile, message));
    }
    Ok(())
}
