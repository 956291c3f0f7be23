//! What the system says about its CPU and memory. Each function returns `None` where it does not tell.
//!
//! `cpu_features` gives words that are separated by spaces, and `cache_bytes` the size of the last level.

#[cfg(all(unix, not(target_os = "macos")))]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(windows)]
mod windows;
#[cfg(all(target_arch = "x86_64", any(windows, target_os = "macos", test)))]
mod x86;

#[cfg(all(unix, not(target_os = "macos")))]
pub(super) use self::linux::{cache_bytes, cpu_features, cpu_model, memory_bytes};
#[cfg(target_os = "macos")]
pub(super) use self::macos::{cache_bytes, cpu_features, cpu_model, memory_bytes};
#[cfg(windows)]
pub(super) use self::windows::{cache_bytes, cpu_features, cpu_model, memory_bytes};
