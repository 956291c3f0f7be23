//! Puts a child process on the simulated GPU. `scripts/simulate` sets up the same environment.

use std::ffi::OsString;
use std::path::PathBuf;

/// The variables for a child process that runs on the simulator, or `None` without NVRTC or the simulator.
pub fn environment() -> Option<Vec<(&'static str, OsString)>> {
    let inherited = Vec::from_iter(std::env::split_paths(&std::env::var_os("LD_LIBRARY_PATH")?));
    let real_nvrtc = std::env::var_os("MATOG_SIM_NVRTC").map(PathBuf::from).or_else(|| {
        let mut candidates = inherited.iter().map(|directory| directory.join("libnvrtc.so.13"));
        candidates.find(|path| path.exists())
    })?;
    let driver = driver_directory()?;
    let nvrtc = links("nvrtc", &["libnvrtc.so", "libnvrtc.so.12", "libnvrtc.so.13"])?;
    // The notes are needed for as long as the compiled kernels that they belong to.
    let cache = std::env::var_os("MATOG_CACHE").map_or(driver.parent()?.to_owned(), PathBuf::from);
    let notes = std::env::var_os("MATOG_SIM_NOTES").map_or(cache.join("ptx"), PathBuf::from);
    let path = std::env::join_paths([driver, nvrtc].into_iter().chain(inherited)).unwrap();
    Some(vec![
        ("LD_LIBRARY_PATH", path),
        ("MATOG_BACKEND", "cuda".into()),
        ("MATOG_SIM_NVRTC", real_nvrtc.into()),
        ("MATOG_SIM_NOTES", std::path::absolute(notes).unwrap().into()),
    ])
}

/// A directory for `LD_LIBRARY_PATH` that has the simulated driver, and no NVRTC.
pub fn driver_directory() -> Option<PathBuf> {
    links("driver", &["libcuda.so", "libcuda.so.1"])
}

/// A directory in which the simulator has these names. Cargo builds it beside the tests' executables.
fn links(part: &str, names: &[&str]) -> Option<PathBuf> {
    let built = std::env::current_exe().unwrap().parent()?.to_owned();
    if !built.join("libmatog_sim.so").exists() {
        return None;
    }
    let directory = built.join("sim").join(part);
    std::fs::create_dir_all(&directory).unwrap();
    for name in names {
        match std::os::unix::fs::symlink("../../libmatog_sim.so", directory.join(name)) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            outcome => outcome.unwrap(),
        }
    }
    Some(directory)
}
