//! Compiles with NVRTC, which needs no GPU.
//!
//! A machine may have several NVRTCs, of which only one suits its GPU and driver. cudarc would take the first
//! that it finds, so they are loaded here.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::OnceLock;

use super::locations::{LINKED_NVRTC, NVRTC_MAJORS, builtins_beside, nvrtc_candidates, nvrtc_name};
use super::precompiled::Precompiled;
use super::toolkit::Toolkit;
use super::versions::{Machine, OLDEST_ARCHITECTURE, Output, Version};
use super::{contraction, cooperative, driver};
use crate::backend::Compiler;
use crate::backend::data_model::for_this_system;
use crate::backend::library::{c_strings, file_of, function_table, pointers};
use crate::backend::refusal::check_spills;
use crate::cancel::Cancellation;
use crate::codegen::{CURE, Unit};
use crate::file::Digest;
use crate::{Error, ErrorKind, Result};

pub(crate) const TARGET: &str = include_str!("target.h");

/// The `nvrtcResult` for a missing library of builtins.
const BUILTIN_OPERATION_FAILURE: c_int = 7;

type Handle = *mut c_void;

function_table! {
    /// One NVRTC. These functions are in every version from 11.2 on.
    Library {
        nvrtcVersion(*mut c_int, *mut c_int);
        nvrtcGetNumSupportedArchs(*mut c_int);
        nvrtcGetSupportedArchs(*mut u32);
        nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
        nvrtcDestroyProgram(*mut Handle);
        nvrtcCompileProgram(Handle, c_int, *const *const c_char);
        nvrtcGetProgramLogSize(Handle, *mut usize);
        nvrtcGetProgramLog(Handle, *mut u8);
        nvrtcGetCUBINSize(Handle, *mut usize);
        nvrtcGetCUBIN(Handle, *mut u8);
        nvrtcGetPTXSize(Handle, *mut usize);
        nvrtcGetPTX(Handle, *mut u8);
    }
}

function_table! {
    /// Sets a callback through which a compile asks now and then whether it should stop.
    Flow {
        nvrtcSetFlowCallback(Handle, extern "C" fn(*mut c_void, *mut c_void) -> c_int, *mut c_void);
    }
}

/// NVRTC may call this on any of its threads.
extern "C" fn should_stop(cancellation: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: `Nvrtc::compiled_with` passes one that outlives the compile.
    unsafe { &*cancellation.cast::<Cancellation>() }.is_cancelled().into()
}

/// An NVRTC on the library path.
struct Installed {
    library: Library,
    version: Version,
    architectures: Vec<u32>,
    /// `None` in the versions that cannot stop a compile.
    flow: Option<Flow>,
    toolkit: OnceLock<Toolkit>,
}

impl Installed {
    /// `None` where there is no such library, or it is a toolkit's stub, whose every function fails.
    fn load(name: &Path) -> Option<Self> {
        // SAFETY: NVIDIA's library has no preconditions for loading, and the types are those of `nvrtc.h`.
        let library = unsafe { Library::load(name) }.ok()?;
        let mut version = Version { major: 0, minor: 0 };
        // SAFETY: both pointers are to live integers.
        check(unsafe { (library.nvrtcVersion)(&mut version.major, &mut version.minor) }).ok()?;
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        check(unsafe { (library.nvrtcGetNumSupportedArchs)(&mut count) }).ok()?;
        let mut architectures = vec![0; usize::try_from(count).ok()?];
        // SAFETY: the list has the length that NVRTC asked for.
        check(unsafe { (library.nvrtcGetSupportedArchs)(architectures.as_mut_ptr()) }).ok()?;
        // SAFETY: as for the other functions.
        let flow = unsafe { Flow::load(name) }.ok();
        if let Some(builtins) =
            builtins_beside(&file_of(library.nvrtcVersion as _), version.major, version.minor)
        {
            // SAFETY: as for NVRTC. It stays loaded, so that NVRTC finds it by name. If it is missing, a compile says so.
            std::mem::forget(unsafe { libloading::Library::new(builtins.as_os_str()) });
        }
        Some(Self { library, version, architectures, flow, toolkit: OnceLock::new() })
    }

    fn toolkit(&self) -> &Toolkit {
        self.toolkit.get_or_init(|| Toolkit::find(self.version, &file_of(self.library.nvrtcVersion as _)))
    }

    /// A toolkit's `libnvrtc.so`, and then each major version from the newest.
    fn all() -> &'static [Self] {
        static ALL: OnceLock<Vec<Installed>> = OnceLock::new();
        ALL.get_or_init(|| {
            // These are loaded first, since a loaded `libnvrtc.so` also answers to its versioned name.
            let versioned =
                NVRTC_MAJORS.map(|major| nvrtc_candidates(major).iter().find_map(|name| Self::load(name)));
            let mut all = Vec::from_iter(LINKED_NVRTC.map(Path::new).and_then(Self::load));
            for found in versioned.into_iter().flatten() {
                if all.iter().all(|other| other.version != found.version) {
                    all.push(found);
                }
            }
            all
        })
    }

    /// The first NVRTC that makes machine code for the machine, or else the first whose PTX runs there.
    fn choose(machine: Machine) -> Result<(&'static Self, Output)> {
        let mut first_with_ptx = None;
        let mut refusals = Vec::new();
        for nvrtc in Self::all() {
            match machine.output(nvrtc.version, &nvrtc.architectures) {
                Ok(output @ Output::Cubin(_)) => return Ok((nvrtc, output)),
                Ok(output @ Output::Ptx(_)) => {
                    first_with_ptx.get_or_insert((nvrtc, output));
                }
                Err(reason) => {
                    let file = file_of(nvrtc.library.nvrtcVersion as _);
                    refusals.push(format!("NVRTC {} ({}) {reason}", nvrtc.version, file.display()));
                }
            }
        }
        if let Some(found) = first_with_ptx {
            return Ok(found);
        }
        if refusals.is_empty() {
            let names = LINKED_NVRTC.map_or_else(|| NVRTC_MAJORS.map(nvrtc_name).join(" or "), String::from);
            refusals.push(format!("NVRTC ({names}) was not found"));
        }
        let message = format!("{}; {}", refusals.join("; "), machine.installation_advice());
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

/// NVRTC, for one architecture.
pub struct Nvrtc {
    library: &'static Library,
    flow: Option<&'static Flow>,
    toolkit: &'static Toolkit,
    precompiled: Precompiled,
    machine: Machine,
    output: Output,
    options: Vec<String>,
    description: String,
    identity: String,
}

impl Nvrtc {
    /// Loads NVRTC to compile for an architecture, such as 90 for `sm_90`. The code may be for another machine,
    /// so an NVRTC that suits the driver here is only preferred.
    pub fn new(architecture: u32) -> Result<Self> {
        Self::for_machine(Machine { architecture, driver: driver::version().ok() })
            .or_else(|_| Self::for_machine(Machine { architecture, driver: None }))
    }

    /// The architectures that some NVRTC here makes machine code for, in order. There are none if there is no NVRTC.
    pub fn architectures() -> Vec<u32> {
        let mut all = Vec::from_iter(Installed::all().iter().flat_map(|nvrtc| &nvrtc.architectures).copied());
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Loads the NVRTC that suits a machine best.
    pub(super) fn for_machine(machine: Machine) -> Result<Self> {
        if machine.architecture < OLDEST_ARCHITECTURE {
            return Err(driver::unavailable(format_args!(
                "sm_{} is older than sm_{OLDEST_ARCHITECTURE}, the oldest GPU that NVRTC 12 compiles for",
                machine.architecture
            )));
        }
        let (nvrtc, output) = Installed::choose(machine)?;
        let mut description = format!("NVRTC {}", nvrtc.version);
        let target = match output {
            Output::Cubin(architecture) => format!("-arch=sm_{architecture}"),
            Output::Ptx(architecture) => {
                description += &format!(" (PTX for compute_{architecture})");
                format!("-arch=compute_{architecture}")
            }
        };
        let options = [&target, "-std=c++20", "-default-device", "-w"].map(String::from).to_vec();
        let toolkit = nvrtc.toolkit();
        let identity = Digest::of(&(&description, &options, TARGET, toolkit.identity())).to_string();
        Ok(Self {
            library: &nvrtc.library,
            flow: nvrtc.flow.as_ref(),
            toolkit,
            precompiled: Precompiled::new(nvrtc.version),
            machine,
            output,
            options,
            description,
            identity,
        })
    }

    /// Fails if a unit's constants might change how it rounds.
    fn check_rounding(&self, special: &Unit) -> Result<()> {
        let mut general = special.clone();
        general.options.push("-DMATOG_GENERAL".to_owned());
        if contraction::depends_on_constants(&self.assembly(&general)?) {
            let message = "constants might change how it rounds, so only a profile can permit them";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(())
    }

    /// Compiles with NVIDIA's headers or with matog's stand-ins, and with the others if the first do not serve.
    fn compiled(&self, unit: &Unit) -> Result<Program> {
        let headers = &unit.vendor_headers;
        let attempts: &[bool] = match headers.names().any(|name| self.toolkit.has(name)) {
            false => &[false],
            true if headers.are_preferred() => &[true, false],
            true => &[false, true],
        };
        let mut logs = Vec::new();
        for &with_toolkit in attempts {
            let outcome =
                if with_toolkit { self.compiled_with_toolkit(unit) } else { self.compiled_with(unit, &[]) };
            match outcome {
                Err(error) if error.kind() == ErrorKind::Compile => logs.push(error.to_string()),
                outcome => return outcome,
            }
        }
        // One package's header may include another's.
        let unopened = logs.iter().find_map(|log| unopened_file(log));
        // The attempt with fewer errors is the one whose headers the kernel was written for.
        let closest =
            logs.iter().min_by_key(|log| (unopened_file(log).is_some(), log.matches("error: ").count()));
        let mut log = closest.cloned().unwrap_or_default();
        if let Some(missed) = headers.missed_in(&log)
            && let Some(header) = Some(missed).filter(|name| !self.toolkit.has(name)).or(unopened)
        {
            log += &format!("\n{CURE}{}", self.toolkit.installation_advice(header));
        }
        Err(Error::new(ErrorKind::Compile, log))
    }

    fn compiled_with_toolkit(&self, unit: &Unit) -> Result<Program> {
        let options = self.toolkit.options();
        let compile = |more: &[String]| self.compiled_with(unit, &[&options, more].concat());
        match unit.vendor_headers.slow_part(&unit.prelude) {
            Some(text) => self.precompiled.compile(Digest::of(&(text, &unit.options)), compile),
            None => compile(&[]),
        }
    }

    fn compiled_with(&self, unit: &Unit, more_options: &[String]) -> Result<Program> {
        let library = self.library;
        let program = Program::new(library, unit)?;
        let options = self.options.iter().chain(&unit.options).chain(more_options).map(String::as_str);
        let options = c_strings(options.chain(unit.limits_registers.then_some("--ptxas-options=-v")))?;
        let pointers = pointers(&options);
        let cancellation = Cancellation::current();
        if let Some(flow) = self.flow
            && let Some(cancellation) = cancellation.as_deref()
        {
            let payload = std::ptr::from_ref(cancellation).cast_mut().cast();
            // SAFETY: the program is live, and the callback is thread-safe and never takes back its answer.
            check(unsafe { (flow.nvrtcSetFlowCallback)(program.handle, should_stop, payload) })?;
        }
        // SAFETY: the program is live, and the list has that many strings that end in NUL.
        let status = unsafe {
            (library.nvrtcCompileProgram)(program.handle, pointers.len() as c_int, pointers.as_ptr())
        };
        let Err(failure) = check(status) else {
            return Ok(program);
        };
        let log = text(&program.log()?);
        if status == BUILTIN_OPERATION_FAILURE {
            let message = format!("{}; {}", log.trim(), self.machine.installation_advice());
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Err(if log.trim().is_empty() { failure } else { Error::new(ErrorKind::Compile, log) })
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
        if unit.has_unverified_constants {
            self.check_rounding(unit)?;
        }
        let program = self.compiled(unit)?;
        if unit.limits_registers {
            check_spills(spilled_bytes(&text(&program.log()?)) / 4)?;
        }
        let mut image = match self.output {
            Output::Cubin(_) => program.cubin()?,
            Output::Ptx(_) => program.ptx()?,
        };
        if image.is_empty() {
            return Err(Error::invalid("NVRTC made no machine code; remove any `-arch` option"));
        }
        cooperative::mark(&mut image, &text(&program.ptx()?));
        Ok(image)
    }

    fn assembly(&self, unit: &Unit) -> Result<String> {
        Ok(text(&self.compiled(unit)?.ptx()?))
    }
}

struct Program {
    library: &'static Library,
    handle: Handle,
}

impl Program {
    fn new(library: &'static Library, unit: &Unit) -> Result<Self> {
        let headers = Vec::from_iter(unit.headers().chain([("matog/target.h", TARGET)]));
        let names = c_strings(headers.iter().map(|(name, _)| *name))?;
        let texts = Vec::from_iter(headers.iter().map(|(name, text)| for_this_system(name, text)));
        let texts = c_strings(texts.iter().map(|text| &**text))?;
        let source = CString::new(unit.text()).map_err(Error::invalid)?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: all strings end in NUL and outlive the call, which copies them. Both lists have that length.
        check(unsafe {
            (library.nvrtcCreateProgram)(
                &mut handle,
                source.as_ptr(),
                c"matog.cu".as_ptr(),
                headers.len() as c_int,
                pointers(&texts).as_ptr(),
                pointers(&names).as_ptr(),
            )
        })?;
        Ok(Self { library, handle })
    }

    /// # Safety
    ///
    /// The two functions are NVRTC's for the size and the bytes of one result.
    unsafe fn result(
        &self,
        size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
        get: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is live, and the pointer is to a live integer.
        check(unsafe { size(self.handle, &mut len) })?;
        let mut bytes = vec![0; len];
        if len > 0 {
            // SAFETY: the buffer has the size that NVRTC asked for.
            check(unsafe { get(self.handle, bytes.as_mut_ptr()) })?;
        }
        Ok(bytes)
    }

    fn log(&self) -> Result<Vec<u8>> {
        // SAFETY: both functions are the log's.
        unsafe { self.result(self.library.nvrtcGetProgramLogSize, self.library.nvrtcGetProgramLog) }
    }

    fn cubin(&self) -> Result<Vec<u8>> {
        // SAFETY: both functions are the CUBIN's.
        unsafe { self.result(self.library.nvrtcGetCUBINSize, self.library.nvrtcGetCUBIN) }
    }

    /// It ends in NUL, as the driver needs.
    fn ptx(&self) -> Result<Vec<u8>> {
        // SAFETY: both functions are the PTX's.
        unsafe { self.result(self.library.nvrtcGetPTXSize, self.library.nvrtcGetPTX) }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program was created by this NVRTC, and is not used again.
        unsafe { (self.library.nvrtcDestroyProgram)(&mut self.handle) };
    }
}

/// The bytes of registers that ptxas says it has put in memory.
fn spilled_bytes(log: &str) -> usize {
    let counts = log.split(',').filter_map(|part| part.strip_suffix(" bytes spill stores"));
    counts.filter_map(|count| count.trim().parse::<usize>().ok()).sum()
}

/// The vendor's header that a log says could not be included.
fn unopened_file(log: &str) -> Option<&str> {
    log.split_once(" open source file \"")?.1.split('"').next().filter(|name| name.contains(['.', '/']))
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn check(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::new(ErrorKind::Unavailable, format_args!("NVRTC failed with nvrtcResult {status}"))),
    }
}
