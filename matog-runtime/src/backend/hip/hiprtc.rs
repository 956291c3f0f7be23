//! Compiles to a code object with hiprtc, which needs no GPU.

use std::ffi::{CString, c_int};
use std::time::UNIX_EPOCH;

use super::library::{Handle, Rtc};
use crate::backend::Compiler;
use crate::backend::library::{c_strings, file_of, pointers};
use crate::backend::refusal::{check_spills, compile_error};
use crate::codegen::Unit;
use crate::file::Digest;
use crate::{Error, ErrorKind, Result};

pub(crate) const TARGET: &str = include_str!("target.h");

/// The options of NVRTC that hiprtc has too, each with hiprtc's name for it. Others are left out.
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
    match status {
        0 => Ok(()),
        _ => Err(Error::new(ErrorKind::Unavailable, format_args!("hiprtc failed with status {status}"))),
    }
}

struct Program {
    rtc: &'static Rtc,
    handle: Handle,
}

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
            check(size(self.handle, &mut len))?;
            let mut bytes = vec![0; len + 1];
            check(get(self.handle, bytes.as_mut_ptr()))?;
            bytes.truncate(len);
            Ok(bytes)
        }
    }

    fn log(&self) -> Result<String> {
        // SAFETY: both functions are the log's.
        let bytes = unsafe { self.result(self.rtc.hiprtcGetProgramLogSize, self.rtc.hiprtcGetProgramLog) }?;
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
    }

    fn code(&self) -> Result<Vec<u8>> {
        // SAFETY: both functions are the code object's.
        unsafe { self.result(self.rtc.hiprtcGetCodeSize, self.rtc.hiprtcGetCode) }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program was created by hiprtc, and is not used again.
        unsafe { (self.rtc.hiprtcDestroyProgram)(&mut self.handle) };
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
        let modified = metadata.modified().map_err(|error| Error::file(&file, error))?;
        let seconds = modified.duration_since(UNIX_EPOCH).map_or(0, |age| age.as_secs().cast_signed());
        let identity = Digest::of(&(&description, metadata.len(), seconds, &options, TARGET));
        Ok(Self { rtc, identity: identity.to_string(), options, description })
    }

    fn options_for(&self, unit: &Unit) -> Result<Vec<CString>> {
        let mut options = Vec::from_iter(self.options.iter().map(String::as_str));
        for (nvrtc_option, hiprtc_option) in OPTIONS {
            if unit.options.iter().any(|option| option == nvrtc_option) {
                options.push(hiprtc_option);
            }
        }
        c_strings(options.into_iter())
    }
}

/// The count of spilled registers in a code object's notes, which are in MessagePack. One that takes more than a byte
/// starts with a byte above 127, which serves as well.
fn spilled_registers(code: &[u8]) -> usize {
    const KEY: &[u8] = b".vgpr_spill_count";
    code.windows(KEY.len() + 1)
        .find(|bytes| bytes.starts_with(KEY))
        .map_or(0, |bytes| bytes[KEY.len()].into())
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
        let options = self.options_for(unit)?;
        let source = unit.text() + "\n#pragma clang force_cuda_host_device end\n";
        let source = CString::new(source).map_err(Error::invalid)?;
        let rtc = self.rtc;
        let text_pointers = pointers(&texts);
        let name_pointers = pointers(&names);
        let option_pointers = pointers(&options);

        let mut handle = Handle::default();
        // SAFETY: all strings end in NUL and outlive the program, and both lists have the given length.
        check(unsafe {
            (rtc.hiprtcCreateProgram)(
                &mut handle,
                source.as_ptr(),
                c"matog.cu".as_ptr(),
                headers.len() as c_int,
                text_pointers.as_ptr(),
                name_pointers.as_ptr(),
            )
        })?;
        let program = Program { rtc, handle };
        // SAFETY: the program is live, and the list has that many strings that end in NUL.
        let status =
            unsafe { (rtc.hiprtcCompileProgram)(handle, options.len() as c_int, option_pointers.as_ptr()) };
        if status != 0 {
            return Err(unit.vendor_headers.refusal(compile_error("hip", &program.log()?), "hip"));
        }
        let code = program.code()?;
        if unit.limits_registers {
            check_spills(spilled_registers(&code))?;
        }
        Ok(code)
    }

    fn assembly(&self, _: &Unit) -> Result<String> {
        Err(Error::new(ErrorKind::Unsupported, "hiprtc gives no assembly"))
    }
}
