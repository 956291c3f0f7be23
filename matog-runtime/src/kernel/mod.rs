//! Kernels: described once, and compiled for each variant that runs.

mod arguments;
mod block_sizes;
mod build;
mod builder;
mod call;
mod chosen;
mod launch;
mod neighbours;
mod program;
mod settings;
mod shape;
mod steering;
mod symbols;
mod variants;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use self::arguments::Gathered;
pub use self::arguments::{Arguments, LaunchSize};
pub use self::build::CONSTANT_BYTES;
pub use self::builder::{Dimensions, KernelBuilder};
pub(crate) use self::call::PerArray;
pub use self::call::{Access, ArrayShape, Call, Operand, Window};
use self::launch::Launcher;
pub(crate) use self::launch::Users;
pub use self::program::{KernelSpec, Program};
pub use self::settings::{MemoryPath, Settings, Variant};
pub(crate) use self::shape::{MAX_BLOCKS, MAX_THREADS};
use self::symbols::Bound;
pub(crate) use self::symbols::initial_value;
use crate::array::RawArray;
use crate::device::Value;
use crate::error::ensure;
use crate::{Device, Error, Result};

/// A `__global__` function that can be launched on arrays of any layout. Made by [`Device::kernel`].
///
/// ```
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("scale.cu", r#"
///     __global__ void scale(matog::Array<float> auto x, float factor) {
///         auto i = matog::index();
///         if (i < x.size()) x[i] *= factor;
///     }
/// "#);
/// let scale = device.kernel(&source, "scale").build()?;
/// let mut x = device.array("x", &[1.0_f32, 2.0])?;
/// unsafe { scale.launch(x.len(), (&mut x, 3.0_f32)) }?;
/// assert_eq!(x.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), matog::Error>(())
/// ```
pub struct Kernel {
    device: Device,
    program: Arc<Program>,
    /// Of the variables that it can reach.
    values: Vec<Arc<Mutex<Value>>>,
    launchers: Mutex<Vec<Arc<Launcher>>>,
    chosen: Mutex<Vec<(chosen::Values, Arc<Kernel>)>>,
}

impl Kernel {
    /// Queues the kernel on at least `size` threads. Arrays may be converted to other layouts first.
    ///
    /// # Safety
    ///
    /// The kernel must stay within its arrays and be free of data races, with every block size and
    /// parameter value that its builder permits. It must not write an array passed as `&`.
    ///
    /// # Errors
    ///
    /// The kernel does not compile, the arguments do not match its signature, an array belongs to
    /// another device, a variable was never set, or no choice meets the restrictions. Nothing has run then. A fault while the
    /// kernel runs is reported by this call or by a later one on the device.
    pub unsafe fn launch(&self, size: impl LaunchSize, arguments: impl Arguments) -> Result<()> {
        let chosen = self.chosen().map_err(|error| named(&self.program.spec.name, error))?;
        let this = chosen.as_deref().unwrap_or(self);
        let mut bound = Bound::new();
        let mut gathered = Gathered::default();
        gathered.call.size.extend_from_slice(size.threads());
        let outcome = arguments.gather(&mut gathered).and_then(|()| {
            this.bind(&gathered.call, &mut bound)?;
            for (symbol, value) in &bound {
                gathered.add_array(value, symbol.writable);
                gathered.call.symbols.push(symbol.name.clone());
            }
            let Gathered { call, arrays } = &gathered;
            for array in arrays {
                ensure!(
                    array.belongs_to(&self.device.context),
                    "the array `{}` belongs to another device",
                    array.name
                );
            }
            // SAFETY: the caller's, and the arrays are those of the call.
            unsafe { this.launcher(call)?.launch(call, arrays) }
        });
        outcome.map_err(|error| named(&self.program.spec.name, error))
    }

    fn launcher(&self, call: &Call) -> Result<Arc<Launcher>> {
        let mut launchers = self.launchers.lock();
        if let Some(launcher) = launchers.iter().find(|launcher| launcher.example.has_types_of(call)) {
            return Ok(launcher.clone());
        }
        let launcher = Arc::new(Launcher::new(&self.device.context, &self.program, call)?);
        launchers.push(launcher.clone());
        Ok(launcher)
    }
}

fn named(kernel: &str, error: Error) -> Error {
    error.context(format_args!("kernel `{kernel}`"))
}

/// What the profiler replays a launch with.
#[doc(hidden)]
impl Kernel {
    pub fn from_spec(device: &Device, spec: KernelSpec) -> Result<Self> {
        let name = spec.name.clone();
        let backend = device.backend();
        if spec.language() != backend.language() {
            let file = &spec.source.name;
            let cure = "only a source whose name ends in `.cl` is OpenCL C";
            let message = format!("{file} is not in the language of the backend `{backend}`; {cure}");
            return Err(named(&name, Error::new(crate::ErrorKind::Unsupported, message)));
        }
        let program = Arc::new(Program::new(spec).map_err(|error| named(&name, error))?);
        Ok(Self {
            device: device.clone(),
            chosen: Mutex::default(),
            values: symbols::values(device, &program),
            program,
            launchers: Mutex::default(),
        })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn compile_variant(&self, call: &Call, variant: &Variant) -> Result<()> {
        let variants = &self.launcher(call)?.variants;
        let mappings = call.mappings(&variant.layouts)?;
        variants.compile(&variants.prepare(call, &Vec::from_iter(&mappings), &variant.settings)?)
    }

    /// The leaves of each distinct array that the kernel reads or writes.
    pub fn touched(&self, call: &Call, settings: &Settings) -> Result<Vec<Vec<usize>>> {
        self.launcher(call)?.variants.touched(call, settings)
    }

    /// Runs the call on arrays as they are laid out.
    ///
    /// # Safety
    ///
    /// The arrays are distinct, are this device's, and have the call's shapes. [`Self::launch`]'s
    /// conditions hold.
    pub unsafe fn launch_with(&self, call: &Call, arrays: &[&RawArray], settings: &Settings) -> Result<()> {
        let variants = &self.launcher(call)?.variants;
        let states = RawArray::lock_all(arrays);
        let stored: Vec<_> = states.iter().map(|state| &state.storage).collect();
        let mappings: Vec<_> = stored.iter().map(|stored| &*stored.mapping).collect();
        // SAFETY: the caller's, and the variant is prepared for these locked arrays.
        unsafe { variants.run(call, &variants.prepare(call, &mappings, settings)?, &stored, &mut None) }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.program.spec.name).finish_non_exhaustive()
    }
}
