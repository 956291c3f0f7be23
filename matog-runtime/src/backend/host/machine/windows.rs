//! The CPU and the memory, from Windows and from the CPU itself.

use windows_sys::Win32::System::SystemInformation::{
    GetLogicalProcessorInformation, GlobalMemoryStatusEx, MEMORYSTATUSEX, RelationCache,
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION,
};

pub fn cpu_model() -> Option<String> {
    cfg_select! {
        target_arch = "x86_64" => super::x86::model(),
        _ => std::env::var("PROCESSOR_IDENTIFIER").ok(),
    }
}

pub fn cpu_features() -> Option<String> {
    cfg_select! {
        target_arch = "x86_64" => Some(super::x86::features()),
        _ => None,
    }
}

pub fn memory_bytes() -> Option<usize> {
    let mut memory = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the struct is live, and has its length.
    let status = unsafe { GlobalMemoryStatusEx(&mut memory) };
    usize::try_from(memory.ullTotalPhys).ok().filter(|_| status != 0)
}

pub fn cache_bytes() -> Option<usize> {
    // This lists at most 64 processors, each with a few entries.
    let mut entries = vec![SYSTEM_LOGICAL_PROCESSOR_INFORMATION::default(); 1024];
    let mut bytes = size_of_val(&entries[..]) as u32;
    // SAFETY: the buffer has that many bytes.
    if unsafe { GetLogicalProcessorInformation(entries.as_mut_ptr(), &mut bytes) } == 0 {
        return None;
    }
    entries.truncate(bytes as usize / size_of::<SYSTEM_LOGICAL_PROCESSOR_INFORMATION>());
    let caches = entries.iter().filter(|entry| entry.Relationship == RelationCache);
    // SAFETY: the entry of a cache has this member.
    caches.map(|entry| unsafe { entry.Anonymous.Cache.Size } as usize).max()
}
