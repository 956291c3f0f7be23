//! Compiles to a CUBIN with NVRTC, which needs no GPU. PTX would be refused by a driver older
//! than NVRTC.

use std::ffi::{CStr, CString, c_char};

use cudarc::nvrtc::{result, sys};

use crate::backend::Compiler;
use crate::codegen::Unit;
use crate::file::Digest;
use crate::{Error, ErrorKind, Result};

pub(crate) const TARGET: &str = include_str!("target.h");

/// C++20 came with 12.0, and room for the parameters of wide structs with 12.1.
const OLDEST: (i32, i32) = (12, 1);

const CURE: &str = "install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc` and put its `lib` \
                    directory in LD_LIBRARY_PATH; MATOG_BACKEND=host runs on the CPU instead";

/// NVRTC, for one architecture.
pub struct Nvrtc {
    options: Vec<String>,
    description: String,
    identity: String,
}

impl Nvrtc {
    /// Loads NVRTC to compile for an architecture, such as 90 for `sm_90`.
    pub fn new(architecture: u32) -> Result<Self> {
        let unavailable = |cause: &str| Error::new(ErrorKind::Unavailable, format!("{cause}; {CURE}"));
        // SAFETY: this only loads NVIDIA's library, whose initialisers have no preconditions.
        if !unsafe { sys::is_culib_present() } {
            return Err(unavailable("NVRTC (libnvrtc.so) was not found"));
        }
        let mut version = (0, 0);
        // SAFETY: both pointers are to live integers, and every NVRTC has this function.
        unsafe { sys::nvrtcVersion(&mut version.0, &mut version.1) }.result().map_err(failure)?;
        let description = format!("NVRTC {}.{}", version.0, version.1);
        if version < OLDEST {
            return Err(unavailable(&format!("{description} is older than {}.{}", OLDEST.0, OLDEST.1)));
        }
        let options = [&format!("-arch=sm_{architecture}"), "-std=c++20", "-default-device", "-w"];
        let options = options.map(String::from).to_vec();
        let identity = Digest::of(&(&description, &options, TARGET)).to_string();
        Ok(Self { options, description, identity })
    }

    fn program(&self, unit: &Unit) -> Result<Program> {
        let c = |text: &str| CString::new(text).map_err(Error::invalid);
        let headers = unit.headers().chain([("matog/target.h", TARGET)]);
        let headers: Vec<_> = headers.map(|(name, text)| Ok((c(name)?, c(text)?))).collect::<Result<_>>()?;
        let (names, texts): (Vec<_>, Vec<_>) = headers.iter().map(|(n, t)| (n.as_ptr(), t.as_ptr())).unzip();
        let source = c(&unit.text())?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: all strings end in NUL and outlive the call, and both lists have the given length.
        unsafe {
            let (name, count) = (c"matog.cu".as_ptr(), names.len() as i32);
            sys::nvrtcCreateProgram(&mut handle, source.as_ptr(), name, count, texts.as_ptr(), names.as_ptr())
        }
        .result()
        .map_err(failure)?;
        let program = Program(handle);
        let options = [&self.options[..], &unit.options].concat();
        // SAFETY: the program is live. A source's options were checked to hold no NUL.
        let Err(error) = (unsafe { result::compile_program(program.0, &options) }) else {
            return Ok(program);
        };
        // SAFETY: the program is live.
        let log = text(&unsafe { result::get_program_log(program.0) }.map_err(failure)?);
        Err(match error.0 {
            sys::nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE => {
                Error::new(ErrorKind::Unavailable, format_args!("{}; {CURE}", log.trim()))
            }
            _ if log.trim().is_empty() => failure(error),
            _ => Error::new(ErrorKind::Compile, log),
        })
    }
}

impl Compiler for Nvrtc {
    fn description(&self) -> &str {
        &self.description
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, unit: &Unit) -> Result<Vec<u8>> {
        let program = self.program(unit)?;
        let mut size = 0;
        // SAFETY: the program is live and compiled.
        unsafe { sys::nvrtcGetCUBINSize(program.0, &mut size) }.result().map_err(failure)?;
        if size == 0 {
            return Err(Error::invalid("NVRTC made no machine code; remove any `-arch` option"));
        }
        let mut image = vec![0_u8; size];
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe { sys::nvrtcGetCUBIN(program.0, image.as_mut_ptr().cast()) }.result().map_err(failure)?;
        Ok(image)
    }

    fn assembly(&self, unit: &Unit) -> Result<String> {
        let program = self.program(unit)?;
        // SAFETY: the program is live and compiled.
        Ok(text(&unsafe { result::get_ptx(program.0) }.map_err(failure)?))
    }
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program was created by NVRTC, and is not used again.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters.iter().map(|c| c.to_ne_bytes()[0]).collect();
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn failure(error: result::NvrtcError) -> Error {
    Error::new(ErrorKind::Unavailable, format_args!("NVRTC failed with {:?}", error.0))
}
