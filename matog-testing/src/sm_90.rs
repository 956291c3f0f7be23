//! Compiles each unit for a GPU, and keeps the machine code for tests to inspect. The same text then runs on the
//! host backend, so that a whole program gets to all of its launches. For sm_90, each launch's parameters are first
//! checked against those of the compiled entry, which a driver cannot do. For an AMD architecture hiprtc compiles.

use std::process::Command;
use std::sync::{Arc, Mutex};

use matog_runtime::__testing::*;
use matog_runtime::{Backend, Result};

pub struct Sm90 {
    host: Arc<dyn Driver>,
    compiler: Box<dyn Compiler>,
    properties: Properties,
    identity: String,
    launched: Launched,
}

/// The kernel's name and the CUBIN of each module that has been launched, the latest last.
type Launched = Arc<Mutex<Vec<(String, Arc<[u8]>)>>>;

/// The machine instructions in a CUBIN, without operands.
pub fn instructions(cubin: &[u8]) -> Vec<String> {
    let instruction = |line: &str| {
        let text = line.trim().strip_prefix("/*")?.split_once("*/")?.1.split_once(';')?.0;
        text.split_whitespace().find(|word| !word.starts_with('@')).map(str::to_owned)
    };
    dump(cubin, &["-sass"]).lines().filter_map(instruction).filter(|name| name != "NOP").collect()
}

/// What NVIDIA's `cuobjdump` prints for a CUBIN.
pub fn dump(cubin: &[u8], options: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, cubin).unwrap();
    let output = Command::new("cuobjdump").args(options).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The sizes of the entry's parameters, from lines such as `Index : 0x0 Ordinal : 0x1 .. Size : 0x8`.
fn parameter_sizes(cubin: &[u8]) -> Vec<usize> {
    let field = |line: &str, name: &str| {
        let value = line.split_once(name)?.1.split_once("0x")?.1.split_whitespace().next()?;
        usize::from_str_radix(value, 16).ok()
    };
    let listing = dump(cubin, &["-elf"]);
    let sizes = listing.lines().filter_map(|line| field(line, "Ordinal").zip(field(line, "Size")));
    sizes.collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
}

impl Sm90 {
    /// `None` without NVRTC or the disassembler.
    pub fn open() -> Option<Arc<Self>> {
        Command::new("cuobjdump").arg("--version").output().ok()?;
        Self::compiling_for("sm_90")
    }

    pub fn compiling_for(architecture: &str) -> Option<Arc<Self>> {
        let compiler = Toolchain::new(architecture).ok()?.compiler;
        let host = open_driver(Some(Backend::Host)).ok()?;
        let properties = Properties { gpu: true, name: architecture.to_owned(), ..host.properties().clone() };
        let identity = format!("{} {}", compiler.identity(), host.compiler().ok()?.identity());
        Some(Arc::new(Self { host, compiler, properties, identity, launched: Arc::default() }))
    }

    /// The machine instructions of the latest launch, without operands.
    pub fn instructions(&self) -> Vec<String> {
        instructions(&self.launched.lock().unwrap().last().unwrap().1)
    }

    /// The name and the instructions of each of the program's own kernels that has been launched.
    pub fn kernels(&self) -> Vec<(String, Vec<String>)> {
        let launched = self.launched.lock().unwrap();
        let own = launched.iter().filter(|(name, _)| !name.ends_with(".cu"));
        own.map(|(name, cubin)| (name.clone(), instructions(cubin))).collect()
    }
}

impl Compiler for Sm90 {
    fn description(&self) -> &str {
        self.compiler.description()
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, unit: &Unit) -> Result<Vec<u8>> {
        let cubin = self.compiler.compile(unit)?;
        Ok([&cubin.len().to_le_bytes()[..], &cubin, &self.host.compiler()?.compile(unit)?].concat())
    }

    fn assembly(&self, unit: &Unit) -> Result<String> {
        self.compiler.assembly(unit)
    }
}

struct Checked {
    host: Box<dyn Module>,
    kernel: String,
    cubin: Arc<[u8]>,
    sizes: Vec<usize>,
    launched: Launched,
}

impl Module for Checked {
    unsafe fn launch(&self, stream: &dyn Stream, grid: &Grid, parameters: &Parameters) -> Result<()> {
        assert_eq!(parameters.sizes(), self.sizes, "the launch does not match the compiled entry");
        let mut launched = self.launched.lock().unwrap();
        launched.retain(|(_, cubin)| !Arc::ptr_eq(cubin, &self.cubin));
        launched.push((self.kernel.clone(), self.cubin.clone()));
        drop(launched);
        // SAFETY: the caller's.
        unsafe { self.host.launch(stream, grid, parameters) }
    }

    fn symbol(&self, name: &str) -> Result<Option<Address>> {
        let address = self.host.symbol(name)?;
        let is_listed = dump(&self.cubin, &["-symbols"]).split_whitespace().any(|word| word == name);
        assert_eq!(is_listed, address.is_some(), "whether the CUBIN has `{name}`");
        Ok(address)
    }
}

impl Driver for Sm90 {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        Ok(self)
    }

    unsafe fn load(&self, unit: &Unit, image: &[u8]) -> Result<Box<dyn Module>> {
        let (len, rest) = image.split_first_chunk().unwrap();
        let (cubin, library) = rest.split_at(usize::from_le_bytes(*len));
        // SAFETY: `compile` put the host's own image there.
        let host = unsafe { self.host.load(unit, library) }?;
        if self.properties.name != "sm_90" {
            assert!(cubin.windows(11).any(|name| name == b"matog_entry"));
            return Ok(host);
        }
        Ok(Box::new(Checked {
            host,
            kernel: unit.kernel.clone(),
            cubin: cubin.into(),
            sizes: parameter_sizes(cubin),
            launched: self.launched.clone(),
        }))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        self.host.allocate(bytes)
    }

    fn stream(&self) -> &dyn Stream {
        self.host.stream()
    }

    fn has_passed(&self, mark: &Mark) -> Result<bool> {
        self.host.has_passed(mark)
    }

    fn seconds(&self, start: &Mark, end: &Mark) -> Result<f64> {
        self.host.seconds(start, end)
    }
}
