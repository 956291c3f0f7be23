//! Tells a failure of the machine from one of a variant, where only a message or a signal says which it is.

use std::process::ExitStatus;

/// What compilers, linkers, drivers and the C library say when they lack a resource, or have been killed.
const SHORTAGES: [&str; 24] = [
    "too little memory",
    "Cannot allocate memory",
    "memory exhausted",
    "out of memory allocating",
    "LLVM ERROR: out of memory",
    "Catastrophic error: out of memory",
    "memory allocation of",
    "_OUT_OF_MEMORY",
    "CL_OUT_OF_HOST_MEMORY",
    "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    "Resource temporarily unavailable",
    "Too many open files",
    "CUDA_ERROR_ECC_UNCORRECTABLE",
    "CUDA_ERROR_DEVICE_UNAVAILABLE",
    "Killed signal",
    "Terminated signal",
    "terminated with signal",
    "unable to execute command: Killed",
    "unable to execute command: Terminated",
    "was stopped (signal",
    "Input/output error",
    "Not enough memory resources",
    "Insufficient system resources",
    "The paging file is too small",
];

const FULL_DISK: [&str; 5] = [
    "No space left on device",
    "Disk quota exceeded",
    "File size limit",
    "File too large",
    "not enough space on the disk",
];

/// The signals that a process gets for an instruction of its own.
const CRASHES: [&str; 5] = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP"];

fn says(message: &str, phrases: &[&str]) -> bool {
    // A compiler quotes the user's source after a bar.
    let mut own_lines = message.lines().filter(|line| !line.contains(" | "));
    own_lines.any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
}

pub(crate) fn names_a_shortage(message: &str) -> bool {
    says(message, &SHORTAGES)
}

pub(crate) fn names_a_full_disk(message: &str) -> bool {
    says(message, &FULL_DISK)
}

pub(crate) fn names_a_crash(message: &str) -> bool {
    says(message, &CRASHES)
}

/// Whether the runtime has refused code that compiled, since its limit on registers made it spill.
pub(crate) fn names_a_spill(message: &str) -> bool {
    says(message, &["with so few registers, it spills"])
}

/// Why a process has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Crashed,
    /// By another process, or by a limit on its resources.
    Killed,
    /// By its own call to `exit` or `abort`.
    Quit,
}

impl Ending {
    #[cfg(unix)]
    pub fn of(status: ExitStatus) -> Self {
        use std::os::unix::process::ExitStatusExt;

        // A shell reports its command's signal in its own exit code.
        let relayed =
            status.code().map(|code| code - 128).filter(|code| [libc::SIGKILL, libc::SIGTERM].contains(code));
        match status.signal().or(relayed) {
            None | Some(libc::SIGABRT) => Self::Quit,
            Some(libc::SIGSEGV | libc::SIGBUS | libc::SIGILL | libc::SIGFPE | libc::SIGTRAP) => Self::Crashed,
            Some(_) => Self::Killed,
        }
    }

    /// Windows gives a process that another has killed whichever code that one chose, so it seems to have quit.
    #[cfg(windows)]
    pub fn of(status: ExitStatus) -> Self {
        use windows_sys::Win32::Foundation as codes;

        match status.code().unwrap_or_default() {
            codes::STATUS_ACCESS_VIOLATION
            | codes::STATUS_BREAKPOINT
            | codes::STATUS_DATATYPE_MISALIGNMENT
            | codes::STATUS_GUARD_PAGE_VIOLATION
            | codes::STATUS_ILLEGAL_INSTRUCTION
            | codes::STATUS_INTEGER_DIVIDE_BY_ZERO
            | codes::STATUS_INTEGER_OVERFLOW
            | codes::STATUS_PRIVILEGED_INSTRUCTION
            | codes::STATUS_STACK_OVERFLOW => Self::Crashed,
            codes::STATUS_COMMITMENT_LIMIT
            | codes::STATUS_CONTROL_C_EXIT
            | codes::STATUS_DLL_INIT_FAILED
            | codes::STATUS_NO_MEMORY => Self::Killed,
            _ => Self::Quit,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_that_was_stopped_is_told_from_one_that_refused() {
        for log in [
            "c++: fatal error: Terminated signal terminated program cc1plus\ncompilation terminated.",
            "cc1plus: out of memory allocating 65536 bytes after a total of 1003520 bytes",
            "virtual memory exhausted: Cannot allocate memory",
            "collect2: fatal error: ld terminated with signal 9 [Killed]",
            "clang: error: unable to execute command: Killed",
            "c++: fatal error: cannot execute 'cc1plus': vfork: Resource temporarily unavailable",
        ] {
            assert!(names_a_shortage(log), "{log}");
        }
        let refusal = "k.cu:3:9: error: 'x' was not declared\n    3 |  x(\"Cannot allocate memory\");";
        assert!(!names_a_shortage(refusal) && !names_a_full_disk(refusal));
    }

    #[test]
    #[cfg(unix)]
    fn only_its_own_instructions_crash_a_process() {
        use std::os::unix::process::ExitStatusExt;

        let of = |raw| Ending::of(ExitStatus::from_raw(raw));
        for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGXCPU, libc::SIGXFSZ]
        {
            assert_eq!(of(signal), Ending::Killed);
        }
        assert_eq!([libc::SIGSEGV, libc::SIGFPE].map(of), [Ending::Crashed; 2]);
        assert_eq!([libc::SIGABRT, 1 << 8, 137 << 8].map(of), [Ending::Quit, Ending::Quit, Ending::Killed]);
    }
}
