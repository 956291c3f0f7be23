//! Steers and watches the simulated GPU, in a process that runs on it.

use std::ffi::{CString, c_char};

use matog::cuda::cudarc::driver::sys::culib;

/// # Safety
///
/// `F` is the type of the simulator's function of this name.
unsafe fn control<F: Copy>(name: &str) -> F {
    *unsafe { culib().get::<F>(name) }.unwrap()
}

pub fn seed(seed: u64) {
    unsafe { control::<extern "C" fn(u64)>("matog_sim_seed")(seed) }
}

/// The wait of this number from now does nothing.
pub fn skip_wait(number: Option<usize>) {
    unsafe { control::<extern "C" fn(i64)>("matog_sim_skip_wait")(number.map_or(-1, |number| number as i64)) }
}

/// So many allocations fail, from the one of this number from now.
pub fn refuse_allocations(first: u64, count: u64) {
    unsafe { control::<extern "C" fn(u64, u64)>("matog_sim_refuse_allocations")(first, count) }
}

/// How many mistakes the simulator has found.
pub fn errors() -> u64 {
    unsafe { control::<extern "C" fn() -> u64>("matog_sim_errors")() }
}

/// Something that has run, with its logical times.
#[derive(Debug)]
pub struct Work {
    pub kind: String,
    pub start: u64,
    pub end: u64,
    pub bytes: usize,
}

impl Work {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// What the driver was asked, and what it ran.
#[derive(Debug, Default)]
pub struct Log {
    pub calls: Vec<String>,
    pub work: Vec<Work>,
}

impl Log {
    pub fn of(action: impl FnOnce()) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = CString::new(file.path().to_str().unwrap()).unwrap();
        let log_to = unsafe { control::<extern "C" fn(*const c_char)>("matog_sim_log") };
        log_to(path.as_ptr());
        action();
        log_to(std::ptr::null());

        let mut log = Self::default();
        for line in std::fs::read_to_string(file.path()).unwrap().lines() {
            match Vec::from_iter(line.split(' '))[..] {
                ["call", name] => log.calls.push(name.to_owned()),
                ["work", kind, _, _, start, end, bytes] => log.work.push(Work {
                    kind: kind.to_owned(),
                    start: start.parse().unwrap(),
                    end: end.parse().unwrap(),
                    bytes: bytes.parse().unwrap(),
                }),
                _ => panic!("{line}"),
            }
        }
        log
    }

    /// The calls whose names have this part.
    pub fn count(&self, part: &str) -> usize {
        self.calls.iter().filter(|call| call.contains(part)).count()
    }

    pub fn of_kind(&self, kind: &str) -> Vec<&Work> {
        self.work.iter().filter(|work| work.kind == kind).collect()
    }

    /// How much work of one kind overlaps some of another.
    pub fn overlapping(&self, kind: &str, other: &str) -> usize {
        let others = self.of_kind(other);
        let overlaps =
            |work: &&Work| others.iter().any(|&other| !std::ptr::eq(*work, other) && work.overlaps(other));
        self.of_kind(kind).into_iter().filter(overlaps).count()
    }
}
