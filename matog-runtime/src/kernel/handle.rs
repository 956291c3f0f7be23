//! The kernel that users hold, which describes each launch as a [`Call`].

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::arguments::{Arguments, Gathered, LaunchSize};
use super::launcher::Launcher;
use super::variables::{Bindings, Variables};
use crate::device::{Device, Queue};
use crate::error::ensure;
use crate::raw_array::RawArray;
use crate::region::choice_number;
use crate::services::QueueId;
use crate::variant::{Call, KernelSpec, Program};
use crate::{Error, ErrorKind, Result};

/// A value for each of a kernel's [choices](Device::choice).
type ChoiceValues = SmallVec<[i64; 8]>;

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
    pub(super) program: Arc<Program>,
    variables: Variables,
    launchers: Mutex<Vec<Arc<Launcher>>>,
    /// To the tuner, each combination of its choices' values is a kernel of its own.
    by_choices: Mutex<Vec<(ChoiceValues, Arc<Kernel>)>>,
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
    /// another device, a variable was never set, or no block size meets the restrictions. Nothing has run then.
    /// A fault while the kernel runs is reported by this call or by a later one on the device.
    pub unsafe fn launch(&self, size: impl LaunchSize, arguments: impl Arguments) -> Result<()> {
        // SAFETY: the caller's, and the arrays are those of the call.
        self.describe(size.threads(), &arguments, |launcher, call, arrays| unsafe {
            launcher.launch(QueueId::FIRST, call, arrays)
        })
    }

    /// As [`Self::launch`], on another [`Queue`] of the device.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch`].
    ///
    /// # Errors
    ///
    /// The queue belongs to another device, or as for [`Self::launch`].
    pub unsafe fn launch_on(
        &self,
        queue: &Queue,
        size: impl LaunchSize,
        arguments: impl Arguments,
    ) -> Result<()> {
        self.describe(size.threads(), &arguments, |launcher, call, arrays| {
            // SAFETY: the caller's, and the arrays are those of the call.
            unsafe { launcher.launch(queue.id_on(&self.device.context)?, call, arrays) }
        })
    }

    /// Compiles the kernel for a launch with these arguments, and runs nothing.
    ///
    /// Use it to get the errors early, or to keep the compiler's time out of the first launch. It compiles the variant
    /// for the layouts that the arrays have now, and those that a plan has scheduled.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let source = matog::Source::new("clear.cu", "__global__ void clear(float* x) { x[0] = 0; }");
    /// let clear = device.kernel(&source, "clear").block(1).build()?;
    /// clear.compile(1, &mut device.zeroed::<f32>("x", 1)?)?;
    /// assert!(clear.compile(1, 1.0_f32).is_err());
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The kernel does not compile, the arguments do not match its signature, an array belongs to another device, or no
    /// block size meets the restrictions.
    pub fn compile(&self, size: impl LaunchSize, arguments: impl Arguments) -> Result<()> {
        self.describe(size.threads(), &arguments, Launcher::compile)
    }

    /// Describes a launch as a call, and has `act` carry that out on its distinct arrays.
    #[inline]
    fn describe(
        &self,
        threads: &[usize],
        arguments: &impl Arguments,
        act: impl FnOnce(&Launcher, &Call, &[&RawArray]) -> Result<()>,
    ) -> Result<()> {
        let chosen = self.for_current_choices();
        let outcome =
            chosen.and_then(|chosen| chosen.as_deref().unwrap_or(self).gather(threads, arguments, act));
        outcome.map_err(|error| named(&self.program.spec.name, error))
    }

    #[inline]
    fn gather(
        &self,
        threads: &[usize],
        arguments: &impl Arguments,
        act: impl FnOnce(&Launcher, &Call, &[&RawArray]) -> Result<()>,
    ) -> Result<()> {
        let context = &self.device.context;
        let mut variables = Bindings::new();
        let mut gathered = Gathered::default();
        gathered.call.size.extend_from_slice(threads);
        arguments.gather(&mut gathered)?;
        self.variables.bind(context, &self.program, &gathered.call, &mut variables)?;
        for (symbol, value) in &variables {
            gathered.add_array(value, symbol.writable);
            gathered.call.symbols.push(symbol.name.clone());
        }
        let Gathered { call, arrays } = &gathered;
        for array in arrays {
            ensure!(array.belongs_to(context), "the array `{}` belongs to another device", array.name);
        }
        act(&*self.launcher(call)?, call, arrays)
    }

    pub(super) fn launcher(&self, call: &Call) -> Result<Arc<Launcher>> {
        let mut launchers = self.launchers.lock();
        if let Some(launcher) = launchers.iter().find(|launcher| launcher.example.has_types_of(call)) {
            return Ok(launcher.clone());
        }
        let launcher = Arc::new(Launcher::new(&self.device.context, &self.program, call)?);
        launchers.push(launcher.clone());
        Ok(launcher)
    }

    /// The kernel for the values that this thread's regions have chosen, if it depends on any.
    #[inline]
    fn for_current_choices(&self) -> Result<Option<Arc<Self>>> {
        let spec = &self.program.spec;
        if spec.choices.is_empty() {
            return Ok(None);
        }
        let values = spec.choices.iter().map(|name| choice_number(&self.device.context, name));
        let values: ChoiceValues = values.collect::<Result<_>>()?;
        let mut known = self.by_choices.lock();
        if let Some((_, kernel)) = known.iter().find(|(own, _)| *own == values) {
            return Ok(Some(kernel.clone()));
        }
        let kernel = Arc::new(Self::from_spec(&self.device, spec.with_choices(values.clone()))?);
        known.push((values, kernel.clone()));
        Ok(Some(kernel))
    }
}

#[doc(hidden)]
impl Kernel {
    pub fn from_spec(device: &Device, spec: KernelSpec) -> Result<Self> {
        let name = spec.name.clone();
        let backend = device.backend();
        if spec.language() != backend.language() {
            let file = &spec.source.name;
            let cure = "only a source whose name ends in `.cl` is OpenCL C";
            let message = format!("{file} is not in the language of the backend `{backend}`; {cure}");
            return Err(named(&name, Error::new(ErrorKind::Unsupported, message)));
        }
        let program = Arc::new(Program::new(spec).map_err(|error| named(&name, error))?);
        Ok(Self {
            device: device.clone(),
            variables: Variables::new(device, &program),
            program,
            launchers: Mutex::default(),
            by_choices: Mutex::default(),
        })
    }
}

fn named(kernel: &str, error: Error) -> Error {
    error.context(format_args!("kernel `{kernel}`"))
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.program.spec.name).finish_non_exhaustive()
    }
}
