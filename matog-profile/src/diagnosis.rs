//! Tells a failure of the machine from one of a variant, where only a message or a signal says which it is.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// What compilers, linkers, drivers and the C library say when they lack a resource, or have been killed.
const SHORTAGES: [&str; 21] = [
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
];

const FULL_DISK: [&str; 4] =
    ["No space left on device", "Disk quota exceeded", "File size limit", "File too large"];

/// The signals that a process gets for an instruction of its own.
const CRASHES: [(i32, &str); 5] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGTRAP, "SIGTRAP"),
];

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
    says(message, &CRASHES.map(|(_, name)| name))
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
    pub fn of(status: ExitStatus) -> Self {
        // A shell reports its command's signal in its own exit code.
        let relayed =
            status.code().map(|code| code - 128).filter(|code| [libc::SIGKILL, libc::SIGTERM].contains(code));
        match status.signal().or(relayed) {
            None | Some(libc::SIGABRT) => Self::Quit,
            Some(signal) if CRASHES.iter().any(|(crash, _)| *crash == signal) => Self::Crashed,
            Some(_) => Self::Killed,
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
    fn only_its_own_instructions_crash_a_process() {
        let of = |raw| Ending::of(ExitStatus::from_raw(raw));
        for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGXCPU, libc::SIGXFSZ]
        {
            assert_eq!(of(signal), Ending::Killed);
        }
        assert_eq!([libc::SIGSEGV, libc::SIGFPE].map(of), [Ending::Crashed; 2]);
        assert_eq!([libc::SIGABRT, 1 << 8, 137 << 8].map(of), [Ending::Quit, Ending::Quit, Ending::Killed]);
    }
}
