//! What differs between systems in starting a worker process, talking to it and ending it.
//!
//! `Child` is the tuner's end, and the functions are the worker's. A worker is out of Ctrl-C's reach, and its compilers
//! end with it. Its replies do not go through its standard output, to which a kernel may print.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(super) use self::unix::{
    Child, connect_to_tuner, disable_crash_reports, end_with_compilers, lower_thread_priority,
};
#[cfg(windows)]
pub(super) use self::windows::{
    Child, connect_to_tuner, disable_crash_reports, end_with_compilers, lower_thread_priority,
};
