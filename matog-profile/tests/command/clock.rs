//! Gives the applications and the tuner's workers a clock that counts, so that no test depends on a timing.
//!
//! Time then passes only by what a kernel declares, by sleeps, and by a tick for each reading of the clock. So
//! a launch or a conversion takes one tick, and each thread's `burn()` adds a fixed amount.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

const SOURCE: &str = include_str!("../support/counted_clock.cpp");

/// Where kernels add the nanoseconds that they declare. It is fixed, since compiled kernels are shared.
const SPENT_ADDRESS: &str = "0x1000000000";

const TICK_NANOSECONDS: u32 = 10_000;
const BURN_NANOSECONDS: u32 = 5_000;

/// A GPU has timers of its own, and its driver needs the real time.
pub static IS_HOST: LazyLock<bool> =
    LazyLock::new(|| matog::Device::open().is_ok_and(|device| device.backend() == matog::Backend::Host));

static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("clock.cpp"), SOURCE).unwrap();
    let line = format!(
        "{} -shared -fPIC -Wl,--as-needed -DSPENT_ADDRESS={SPENT_ADDRESS} -DTICK_NANOSECONDS={TICK_NANOSECONDS} \
         clock.cpp -o clock.so -ldl",
        compiler()
    );
    let words = Vec::from_iter(line.split_whitespace());
    assert!(Command::new(words[0]).args(&words[1..]).current_dir(&directory).status().unwrap().success());
    std::fs::read(directory.path().join("clock.so")).unwrap()
});

fn compiler() -> String {
    std::env::var("CXX").ok().filter(|words| !words.trim().is_empty()).unwrap_or("c++".to_owned())
}

/// Has a command count its time, with a library that is put in this directory.
pub fn count(command: &mut Command, directory: &Path) {
    let library = directory.join("counted_clock.so");
    if !library.exists() {
        std::fs::write(&library, &*LIBRARY).unwrap();
    }
    // A macro leaves the kernels' text as it is, which the fixtures of the file formats need.
    let burn = format!("__atomic_fetch_add((long*){SPENT_ADDRESS},{BURN_NANOSECONDS},__ATOMIC_RELAXED)");
    let opencl = format!("-D__SPENT_ADDRESS={SPENT_ADDRESS} -DBURN_NANOSECONDS={BURN_NANOSECONDS}");
    command.env("LD_PRELOAD", library);
    command.env("CXX", format!("{} -Dburn()={burn}", compiler()));
    command.env("POCL_EXTRA_BUILD_FLAGS", opencl);
    // The library shows a worker one core, and variants should still compile on several.
    command.env("RAYON_NUM_THREADS", "2");
}

/// Gives a command the real time again.
pub fn restore(command: &mut Command) -> &mut Command {
    command.env_remove("LD_PRELOAD").env_remove("POCL_EXTRA_BUILD_FLAGS").env("CXX", compiler())
}
