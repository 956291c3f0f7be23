//! Whether this machine has an AMD GPU that a program is meant to compute on.

use std::fs::File;
use std::path::Path;

use super::library::Runtime;

/// The kernel driver's device for computing, and its description of each CPU and GPU.
const DEVICE: &str = "/dev/kfd";
const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// Whether there is such a GPU, usable or not. Many laptops have AMD graphics that no one computes on, so
/// without ROCm only an accelerator counts.
pub(in crate::backend) fn is_present() -> bool {
    if !Path::new(DEVICE).exists() {
        return false;
    }
    let Ok(hip) = Runtime::get() else {
        return has_accelerator(Path::new(NODES));
    };
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    let status = unsafe { (hip.hipGetDeviceCount)(&mut count) };
    (status == 0 && count > 0) || is_forbidden()
}

/// What to do when the GPU cannot be opened.
pub(super) fn advice_for_opening() -> &'static str {
    if is_forbidden() {
        "this user may not open /dev/kfd, so join the group that owns it, which is `render` or `video`"
    } else {
        "see whether `rocminfo` works"
    }
}

/// Whether the user may not open the driver's device. HIP then reports that there is no GPU.
fn is_forbidden() -> bool {
    let opened = File::options().read(true).write(true).open(DEVICE);
    opened.is_err_and(|error| error.raw_os_error() == Some(libc::EACCES))
}

/// Whether a node is an Instinct, which has no graphics: gfx908, gfx90a, or gfx940 to gfx95f.
fn has_accelerator(nodes: &Path) -> bool {
    let version = |node: std::fs::DirEntry| {
        let properties = std::fs::read_to_string(node.path().join("properties")).ok()?;
        properties.lines().find_map(|line| line.strip_prefix("gfx_target_version ")?.parse::<u32>().ok())
    };
    let Ok(entries) = nodes.read_dir() else { return false };
    let mut versions = entries.flatten().filter_map(version);
    versions.any(|version| matches!(version, 90008 | 90010 | 90400..=90515))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_accelerator_counts_and_a_laptops_graphics_do_not() {
        let nodes = tempfile::tempdir().unwrap();
        // A CPU, the graphics of two laptops, and an MI300.
        for (node, version, expected) in
            [(0, 0, false), (1, 90012, false), (2, 110003, false), (3, 90402, true)]
        {
            let directory = nodes.path().join(node.to_string());
            std::fs::create_dir(&directory).unwrap();
            let properties = format!("simd_count 8\ngfx_target_version {version}\nvendor_id 4098\n");
            std::fs::write(directory.join("properties"), properties).unwrap();
            assert_eq!(super::has_accelerator(nodes.path()), expected, "{version}");
        }
    }
}
