//! The simulator's settings and its own functions, in the form that the tests use.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;

use cudarc::driver::{result, sys};
use tempfile::NamedTempFile;

use crate::gpu::{Gpu, Outcome};

pub fn set(name: &str, value: &str) {
    // SAFETY: the process has one thread, and has not loaded the simulator.
    unsafe { std::env::set_var(name, value) };
}

fn symbol<T: Copy>(name: &str) -> T {
    *unsafe { sys::culib().get::<T>(name) }.unwrap()
}

pub fn seed(seed: u64) {
    symbol::<extern "C" fn(u64)>("matog_sim_seed")(seed);
}

pub fn skip_wait(number: i64) {
    symbol::<extern "C" fn(i64)>("matog_sim_skip_wait")(number);
}

pub fn refuse_allocations(first: u64, count: u64) {
    symbol::<extern "C" fn(u64, u64)>("matog_sim_refuse_allocations")(first, count);
}

pub fn errors() -> u64 {
    symbol::<extern "C" fn() -> u64>("matog_sim_errors")()
}

fn log(path: *const c_char) {
    unsafe { symbol::<unsafe extern "C" fn(*const c_char)>("matog_sim_log")(path) };
}

/// Runs a program with two streams of a fresh context, on seeds of each kind. With `true` it must be right. With
/// `false` it must fail once, with one of these codes, by the time that its work has run.
pub fn fails_on_every_seed(codes: &[sys::CUresult], program: impl Fn(Gpu, Gpu, bool) -> Outcome) {
    for number in 0..6 {
        for is_right in [true, false] {
            let first = Gpu::open();
            seed(number);
            let before = errors();
            let outcome =
                program(first, first.another_stream(), is_right).and_then(|()| result::ctx::synchronize());
            match outcome {
                Ok(()) => assert!(is_right, "seed {number} lets it pass"),
                Err(error) => assert!(!is_right && codes.contains(&error.0), "seed {number} gives {error:?}"),
            }
            assert_eq!(errors() - before, u64::from(!is_right));
            unsafe { result::primary_ctx::release(0) }.unwrap();
        }
    }
}

/// A line of the log about work that has run.
#[derive(Debug)]
pub struct Work {
    pub kind: String,
    pub gpu: u64,
    pub stream: u64,
    pub start: u64,
    pub end: u64,
    pub bytes: u64,
}

/// The log of what happens in a function.
pub fn log_of(body: impl FnOnce()) -> String {
    let file = NamedTempFile::new().unwrap();
    log(CString::new(file.path().as_os_str().as_bytes()).unwrap().as_ptr());
    body();
    log(std::ptr::null());
    std::fs::read_to_string(file.path()).unwrap()
}

/// The work that runs in a function, in the order in which it runs.
pub fn work_of(body: impl FnOnce()) -> Vec<Work> {
    let parse = |line: &str| {
        let (kind, numbers) = line.strip_prefix("work ")?.split_once(' ').unwrap();
        let numbers = Vec::from_iter(numbers.split(' ').map(|number| number.parse().unwrap()));
        let [gpu, stream, start, end, bytes] = numbers.try_into().unwrap();
        Some(Work { kind: kind.to_owned(), gpu, stream, start, end, bytes })
    };
    log_of(body).lines().filter_map(parse).collect()
}
