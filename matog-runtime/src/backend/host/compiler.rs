//! Builds a unit into a shared library with the system's C++ compiler.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::backend::Compiler;
use crate::backend::data_model::for_this_system;
use crate::backend::refusal::compile_error;
use crate::codegen::Unit;
use crate::file::Digest;
use crate::{Error, ErrorKind, Result, cancel};

pub(crate) const HEADERS: [(&str, &str); 9] = [
    ("matog/target.h", include_str!("include/target.h")),
    ("matog/vectors.h", include_str!("include/vectors.h")),
    ("matog/functions.h", include_str!("include/functions.h")),
    ("matog/rounding.h", include_str!("include/rounding.h")),
    ("matog/packed.h", include_str!("include/packed.h")),
    ("matog/runtime.h", include_str!("include/runtime.h")),
    ("matog/atomics.h", include_str!("include/atomics.h")),
    ("matog/trace.h", include_str!("include/trace.h")),
    ("matog/warps.h", include_str!("include/warps.h")),
];

const BESSEL: (&str, &str) = ("matog/bessel.h", include_str!("include/bessel.h"));
const MINGW: (&str, &str) = ("matog/mingw.h", include_str!("include/mingw.h"));
const MINGW_TLS: (&str, &str) = ("matog/mingw_tls.h", include_str!("include/mingw_tls.h"));

/// These come before a unit's text, and define what the system's C library lacks.
const SYSTEM_HEADERS: &[(&str, &str)] = if cfg!(windows) {
    &[BESSEL, MINGW, MINGW_TLS]
} else if cfg!(target_os = "macos") {
    &[BESSEL]
} else {
    &[]
};

/// `rounding.h` and `packed.h` add a fifth to a small kernel's compile, so only a text with one of these gets them.
const SIGNS_OF_RARE_INTRINSICS: [&str; 6] = ["_rd", "_ru", "_rz", "__v", "__dp", "##"];

const FLAGS: &[&str] = &[
    "-std=c++20",
    "-O3",
    // Whether a multiply and an add fuse would depend on vectorisation, and so on the layout.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    // Kernels reinterpret memory freely, and expect a GPU's signed `char`.
    "-fno-strict-aliasing",
    "-fsigned-char",
    // GCC may address one group from another's pointer with a base of zero. It would then take that for a
    // null access, conclude that the entry has no effect, and delete the call.
    "-fno-delete-null-pointer-checks",
    "-fno-exceptions",
    // A debugger or a profiler needs these to show a kernel's frames.
    "-fasynchronous-unwind-tables",
    // Device code has no `typeid`, whose tables would need the C++ library.
    "-fno-rtti",
    "-fPIC",
    "-fvisibility=hidden",
    "-nostdinc",
    "-w",
    "-pipe",
];

/// What only GCC needs.
const GCC_FLAGS: &[&str] = &[
    // When GCC splits a loop behind a run-time check for overlap, it sorts the parts again, and forgets the order
    // of two stores to one address. That happens with no `__restrict__` and no assumption in the code.
    "-fno-tree-loop-distribution",
    "-fno-tree-loop-distribute-patterns",
    // Otherwise the first module that is loaded gives its inline variables and variable templates to all others.
    "-fno-gnu-unique",
    // GCC otherwise forgets `__restrict__` in wide structs, and gives up on long fields.
    "--param=max-fields-for-field-sensitive=1000",
    "--param=vect-max-version-for-alias-checks=64",
    // `flatten` does not reach the calls in a helper that is a template, as one that takes a `matog::Array` is.
    "--param=max-inline-insns-auto=500",
    // A bounds check must leave the threads' loop however long the kernel is, and the end of a local
    // array's life must not count as a branch there. Either would keep it from being vectorised.
    "--param=max-unswitch-insns=3000",
    "-fstack-reuse=none",
    // Otherwise GCC turns the addresses of masked accesses into integers, and forgets `__restrict__`.
    "-fwrapv-pointer",
];

/// With these, the compiler calls the functions of `trace.h` before each access, and adds no other check.
const GCC_TRACE_FLAGS: &[&str] = &["--param=asan-instrumentation-with-call-threshold=0"];
const CLANG_TRACE_FLAGS: &[&str] = &[
    "-mllvm",
    "-asan-instrumentation-with-call-threshold=0",
    "-mllvm",
    "-asan-stack=0",
    "-mllvm",
    "-asan-globals=0",
];

/// A vectorised loop would make the accesses of several threads at once.
const TRACE_FLAGS: &[&str] = &["-O2", "-fno-tree-vectorize", "-fsanitize=kernel-address"];

/// Leaving out the C++ library, which no kernel uses, halves the time to link.
const LINK: &[&str] = if cfg!(target_os = "linux") {
    // `-Bsymbolic` keeps a variable of the program's from standing in for a kernel's of the same name.
    &["-shared", "-nodefaultlibs", "-Wl,--no-undefined,-Bsymbolic", "-lm", "-lc", "-lgcc"]
} else if cfg!(windows) {
    // With `-static`, a kernel needs none of the compiler's own DLLs. Windows exports nothing for its visibility.
    &["-shared", "-static", "-s", "-Wl,--export-all-symbols"]
} else {
    &["-shared"]
};

/// On Windows, GCC aligns the stack to only 16 bytes, and yet keeps wider vectors there with aligned moves.
const MINGW_GCC_FLAG: &str = "-Wa,-muse-unaligned-vector-move";

/// GNU ld 2.40 has the loader relocate the offsets of Clang's thread-local variables, which crashes the kernel.
const MINGW_CLANG_FLAG: &str = "-fuse-ld=lld";

const INSTALLATION_ADVICE: &str = if cfg!(windows) {
    "install MinGW-w64's g++, or its clang++ with lld, and put it in PATH or name it in CXX"
} else if cfg!(target_os = "macos") {
    "install clang++ with `xcode-select --install`, or name a compiler in CXX"
} else {
    "install g++ or clang++, or name one in CXX"
};

/// A log with any of these words blames the machine. Such a failure must not be remembered as the kernel's.
const MACHINE_FAILURES: [&str; 5] = [
    "No space left on device",
    "Disk quota exceeded",
    "File size limit",
    "Killed signal",
    "Terminated signal",
];

pub(crate) struct SystemCompiler {
    /// The words of `CXX`.
    command: Vec<String>,
    /// The flags that depend on the CPU and on the compiler.
    tuning: Vec<String>,
    /// What a traced unit needs besides.
    tracing: &'static [&'static str],
    description: String,
    identity: String,
}

/// The words of `CXX`. It may also be one path with spaces, as is usual on Windows.
fn command_words() -> Vec<String> {
    match std::env::var("CXX") {
        Ok(path) if Path::new(&path).is_file() => vec![path],
        Ok(words) if !words.trim().is_empty() => words.split_whitespace().map(String::from).collect(),
        _ => vec!["c++".to_owned()],
    }
}

/// The flag that makes code for an architecture.
fn machine_flag(architecture: &str) -> String {
    if cfg!(target_arch = "x86_64") {
        format!("-march={architecture}")
    } else if cfg!(target_os = "macos") {
        // Not every version of Apple's compiler takes `native`. This code runs on all Apple silicon.
        "-mcpu=apple-m1".to_owned()
    } else {
        format!("-mcpu={architecture}")
    }
}

impl SystemCompiler {
    pub fn find(architecture: &str) -> Result<Self> {
        let mut found = Self {
            command: command_words(),
            tuning: vec![machine_flag(architecture)],
            tracing: CLANG_TRACE_FLAGS,
            description: String::new(),
            identity: String::new(),
        };
        // The predefined macros name the compiler's version and every feature of this CPU.
        let macros = found.run(&std::env::temp_dir(), &["-x", "c++", "-E", "-dM", "-"]);
        let macros = macros.map_err(|error| match error.kind() {
            ErrorKind::Compile => found.unusable(format_args!("does not take C++20: {error}")),
            _ => error,
        })?;
        let value =
            |name: &str| macros.lines().find_map(|line| line.strip_prefix(&format!("#define {name} ")));
        let version = value("__VERSION__").ok_or_else(|| found.unusable("is neither GCC nor Clang"))?;
        if cfg!(windows) && value("__MINGW64__").is_none() {
            return Err(found.unusable("does not compile for 64-bit MinGW"));
        }
        found.description = format!("{} {}", found.command.join(" "), version.trim_matches('"'));
        if value("__AVX512F__").is_some() {
            found.tuning.push("-mprefer-vector-width=512".into());
        }
        if value("__clang__").is_none() {
            found.tuning.extend(GCC_FLAGS.iter().copied().map(String::from));
            found.tracing = GCC_TRACE_FLAGS;
        }
        if cfg!(windows) {
            let flag = if value("__clang__").is_some() { MINGW_CLANG_FLAG } else { MINGW_GCC_FLAG };
            found.tuning.push(flag.to_owned());
        }
        let flags = (FLAGS, LINK, TRACE_FLAGS, found.tracing, &found.tuning);
        found.identity = Digest::of(&(&found.command, &macros, flags, HEADERS, SYSTEM_HEADERS)).to_string();
        Ok(found)
    }

    fn unusable(&self, cause: impl std::fmt::Display) -> Error {
        let message = format!(
            "the host backend needs a C++20 compiler, and `{}` {cause}; {INSTALLATION_ADVICE}",
            self.command.join(" ")
        );
        Error::new(ErrorKind::Unavailable, message)
    }

    /// Returns the compiler's standard output, or its log as the error.
    fn run(&self, directory: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).args(FLAGS).args(&self.tuning).args(arguments);
        // The log is searched for English words, and these variables would add to the source.
        command.env("LC_ALL", "C").env_remove("CPATH").env_remove("CPLUS_INCLUDE_PATH");
        // The compiler's own temporary files go with the directory, even if it is killed.
        command.current_dir(directory);
        for variable in ["TMPDIR", "TMP", "TEMP"] {
            command.env(variable, std::path::absolute(directory).as_deref().unwrap_or(directory));
        }
        // A program without a console would otherwise show one for each compile.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            windows_sys::Win32::System::Threading::CREATE_NO_WINDOW,
        );
        let output = cancel::output(command.stdin(Stdio::null()));
        let output = output.map_err(|error| self.unusable(format_args!("cannot be run: {error}")))?;
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            Some(_) => {
                let log = String::from_utf8_lossy(&output.stderr);
                let is_machine_failure = MACHINE_FAILURES.iter().any(|cause| log.contains(cause));
                Err(if is_machine_failure {
                    Error::new(ErrorKind::File, log)
                } else {
                    compile_error("host", &log)
                })
            }
            None => Err(self.unusable(format_args!("was stopped ({})", output.status))),
        }
    }

    /// Writes the unit to a directory, compiles it with these arguments, and returns the compiler's output file.
    fn build(&self, unit: &Unit, arguments: &[&str]) -> Result<Vec<u8>> {
        let usage = &unit.usage_on_cpu;
        if let Some(found) = &usage.gpu_only {
            let message = format!(
                "{}: the host backend cannot run {}; run it on a GPU, or give the host another way under \
                 `#ifndef __CUDA_ARCH__`",
                found.place, found.what
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let root = cancel::Scratch::new().map_err(|error| Error::file(&std::env::temp_dir(), error))?;
        let include = root.path().join("include");
        let write = |name: &str, text: &str| crate::file::write_below(&include, name, text);
        for (name, text) in unit.headers().chain(HEADERS) {
            write(name, &for_this_system(name, text))?;
        }
        let mut arguments = arguments.to_vec();
        for (name, text) in SYSTEM_HEADERS {
            write(name, text)?;
            arguments.extend(["-include", name]);
        }
        write("../unit.cpp", &unit.text())?;
        let waits = format!("-DMATOG_WAITS={}", u8::from(usage.waits()));
        let index = format!("-DMATOG_CALLS_INDEX={}", u8::from(usage.calls_index));
        let may_use_rare = SIGNS_OF_RARE_INTRINSICS.iter().any(|sign| unit.user_text().contains(sign));
        let rare = format!("-DMATOG_RARE_INTRINSICS={}", u8::from(may_use_rare));
        // MinGW would add `.exe` to a name that has no extension.
        let common = ["-I.", &waits, &index, &rare, "../unit.cpp", "-o", "../unit.out"];
        self.run(&include, &[&common, &arguments[..]].concat())
            .map_err(|error| unit.vendor_headers.refusal(error, "host"))?;
        let output = root.path().join("unit.out");
        std::fs::read(&output).map_err(|error| Error::file(&output, error))
    }
}

impl Compiler for SystemCompiler {
    fn description(&self) -> &str {
        &self.description
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, unit: &Unit) -> Result<Vec<u8>> {
        if unit.is_traced {
            // MinGW's GCC would ignore the sanitizer, and the log would show no access.
            if cfg!(windows) {
                return Err(Error::new(ErrorKind::Unsupported, "a kernel cannot be traced on Windows"));
            }
            return self.build(unit, &[TRACE_FLAGS, self.tracing, LINK].concat());
        }
        self.build(unit, LINK)
    }

    fn assembly(&self, unit: &Unit) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.build(unit, &["-S"])?).into_owned())
    }
}
