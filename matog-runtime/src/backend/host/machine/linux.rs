//! The CPU and the memory, from `/proc` and `/sys`.

fn cpu_info() -> Option<String> {
    std::fs::read_to_string("/proc/cpuinfo").ok()
}

/// The value of the first line with this name.
fn value<'a>(cpu_info: &'a str, name: &str) -> Option<&'a str> {
    let (_, value) = cpu_info.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'))?;
    Some(value.trim())
}

fn model_in(cpu_info: &str) -> Option<String> {
    if let Some(name) = value(cpu_info, "model name") {
        return Some(name.to_owned());
    }
    // An Arm CPU has only numbers, which still tell one model from another.
    let implementer = value(cpu_info, "CPU implementer")?;
    let part = value(cpu_info, "CPU part")?;
    Some(format!("{} (implementer {implementer}, part {part})", std::env::consts::ARCH))
}

pub fn cpu_model() -> Option<String> {
    model_in(&cpu_info()?)
}

pub fn cpu_features() -> Option<String> {
    let cpu_info = cpu_info()?;
    value(&cpu_info, "flags").or(value(&cpu_info, "Features")).map(String::from)
}

fn sysconf(name: libc::c_int) -> Option<usize> {
    // SAFETY: `sysconf` has no preconditions.
    let value = unsafe { libc::sysconf(name) };
    usize::try_from(value).ok().filter(|&value| value > 0)
}

pub fn memory_bytes() -> Option<usize> {
    sysconf(libc::_SC_PHYS_PAGES)?.checked_mul(sysconf(libc::_SC_PAGESIZE)?)
}

pub fn cache_bytes() -> Option<usize> {
    #[cfg(target_env = "gnu")]
    if let Some(bytes) = sysconf(libc::_SC_LEVEL3_CACHE_SIZE) {
        return Some(bytes);
    }
    // The C library does not know it on Arm.
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok()?;
    size.trim().strip_suffix('K')?.parse::<usize>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::model_in;

    #[test]
    fn a_cpu_without_a_name_is_known_by_its_numbers() {
        assert_eq!(model_in("model\t\t: 85\nmodel name\t: Xeon\n").unwrap(), "Xeon");
        let arm = model_in("Features\t: fp asimd\nCPU implementer\t: 0x41\nCPU part\t: 0xd4f\n").unwrap();
        assert!(arm.ends_with("(implementer 0x41, part 0xd4f)"), "{arm}");
        assert_eq!(model_in("processor\t: 0\n"), None);
    }
}
