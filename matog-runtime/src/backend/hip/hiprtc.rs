//! Compiles to a code object with hiprtc, which needs no GPU.

use std::ffi::{CString, c_int};
use std::os::unix::fs::MetadataExt;

use super::library::{Handle, Rtc};
use crate::backend::Compiler;
use crate::backend::library::{c_strings, file_of, pointers};
use crate::codegen::Unit;
use crate::file::Digest;
use crate::{Error, ErrorKind, Result};

pub(crate) const TARGET: &str = include_str!("target.h");

/// The options of NVRTC that mean something here. Others are left out.
const OPTIONS: [(&str, &str); 3] = [
    ("--use_fast_math", "-ffast-math"),
    ("-use_fast_math", "-ffast-math"),
    ("--fmad=false", "-ffp-contract=off"),
];

/// hiprtc, for one architecture.
pub struct Hiprtc {
    rtc: &'static Rtc,
    options: Vec<String>,
    description: String,
    identity: String,
}

fn check(status: c_int) -> Result<()> {
    let failure = || Error::new(ErrorKind::Unavailable, format_args!("hiprtc failed with status {status}"));
    (status == 0).then_some(()).ok_or_else(failure)
}

struct Program(&'static Rtc, Handle);

impl Program {
    /// # Safety
    ///
    /// The two functions are hiprtc's for the size and the bytes of one result.
    unsafe fn result(
        &self,
        size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
        get: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is live, and the buffer has the size that hiprtc asks for, and a byte for a NUL.
        unsafe {
            check(size(self.1, &mut len))?;
            let mut bytes = vec![0; len + 1];
            check(get(self.1, bytes.as_mut_ptr()))?;
            bytes.truncate(len);
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program was created by hiprtc, and is not used again.
        unsafe { (self.0.hiprtcDestroyProgram)(&mut self.1) };
    }
}

impl Hiprtc {
    /// Loads hiprtc to compile for an architecture, such as `gfx90a`.
    pub fn new(architecture: &str) -> Result<Self> {
        let rtc = Rtc::get()?;
        // `hiprtcVersion` says 9.0 in every release, so the library's file tells them apart.
        let file = file_of(rtc.hiprtcCompileProgram as _);
        let file = file.canonicalize().unwrap_or(file);
        let metadata = file.metadata().map_err(|error| Error::file(&file, error))?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let description = format!("hiprtc ({name})");
        let options = [&format!("--gpu-architecture={architecture}"), "-std=c++20", "-O3", "-w"]
            .map(String::from)
            .to_vec();
        let identity = Digest::of(&(&description, metadata.len(), metadata.mtime(), &options, TARGET));
        Ok(Self { rtc, identity: identity.to_string(), options, description })
    }
}

impl Compiler for Hiprtc {
    fn description(&self) -> &str {
        &self.description
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, unit: &Unit) -> Result<Vec<u8>> {
        let headers = Vec::from_iter(unit.headers().chain([("matog/target.h", TARGET)]));
        let names = c_strings(headers.iter().map(|(name, _)| *name))?;
        let texts = c_strings(headers.iter().map(|(_, text)| *text))?;
        let asked = OPTIONS.iter().filter(|(theirs, _)| unit.options.iter().any(|option| option == theirs));
        let options = self.options.iter().map(|option| &**option).chain(asked.map(|(_, ours)| *ours));
        let options = c_strings(options)?;
        let source = unit.text() + "\n#pragma clang force_cuda_host_device end\n";
        let source = CString::new(source).map_err(Error::invalid)?;
        let rtc = self.rtc;
        let mut handle = Handle::default();
        let count = names.len() as c_int;
        // SAFETY: all strings end in NUL and outlive the program, and each list has the given length.
        unsafe {
            let texts = pointers(&texts);
            let names = pointers(&names);
            let name = c"matog.cu".as_ptr();
            check((rtc.hiprtcCreateProgram)(
                &mut handle,
                source.as_ptr(),
                name,
                count,
                texts.as_ptr(),
                names.as_ptr(),
            ))?;
            let program = Program(rtc, handle);
            if (rtc.hiprtcCompileProgram)(handle, options.len() as c_int, pointers(&options).as_ptr()) != 0 {
                let log = program.result(rtc.hiprtcGetProgramLogSize, rtc.hiprtcGetProgramLog)?;
                return Err(Error::new(
                    ErrorKind::Compile,
                    String::from_utf8_lossy(&log).trim_end_matches('\0'),
                ));
            }
            program.result(rtc.hiprtcGetCodeSize, rtc.hiprtcGetCode)
        }
    }

    fn assembly(&self, _: &Unit) -> Result<String> {
        Err(Error::new(ErrorKind::Unsupported, "hiprtc gives no assembly"))
    }
}
