//! The CPU and the memory, from `sysctl`.

use std::ffi::CStr;

fn sysctl(name: &CStr) -> Option<Vec<u8>> {
    let mut value = vec![0_u8; 256];
    let mut len = value.len();
    // SAFETY: the name ends in NUL, the buffer has that length, and no new value is given.
    let status = unsafe {
        libc::sysctlbyname(name.as_ptr(), value.as_mut_ptr().cast(), &mut len, std::ptr::null_mut(), 0)
    };
    value.truncate(len);
    (status == 0).then_some(value)
}

/// A size has 32 or 64 bits, with the lowest byte first.
fn size(name: &CStr) -> Option<usize> {
    let mut bytes = sysctl(name)?;
    bytes.resize(size_of::<usize>(), 0);
    Some(usize::from_le_bytes(bytes.try_into().ok()?)).filter(|&size| size > 0)
}

pub fn cpu_model() -> Option<String> {
    let name = sysctl(c"machdep.cpu.brand_string")?;
    Some(CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned())
}

pub fn cpu_features() -> Option<String> {
    cfg_select! {
        target_arch = "x86_64" => Some(super::x86::features()),
        // Code for Apple silicon uses only what its first model has.
        _ => Some(String::new()),
    }
}

pub fn memory_bytes() -> Option<usize> {
    size(c"hw.memsize")
}

/// Apple silicon reports no third level, and its performance cores share a large second one.
pub fn cache_bytes() -> Option<usize> {
    size(c"hw.l3cachesize").or_else(|| size(c"hw.perflevel0.l2cachesize"))
}
