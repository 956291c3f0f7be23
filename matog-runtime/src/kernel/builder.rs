//! Describes a kernel and what may be tuned in it.

use super::handle::Kernel;
use crate::Result;
use crate::device::Device;
use crate::schema::{GpuArray, Type};
use crate::source::Source;
use crate::source::words::word_number;
use crate::variant::{KernelSpec, MAX_VALUES};

/// One size, or an array of sizes from x onwards. Each is a `usize`, or an expression as a `&str`.
///
/// An expression is integer arithmetic in C's syntax or Python's, with `min`, `max` and `ceil_div`. It may
/// use the kernel's parameters and integer arguments by name, an array argument's `.size()` and
/// `.extent(d)`, `blockDim.x`, the size given to the launch as `launch.x`, `warpSize` and
/// `device.multiprocessors`. It may compare a [word parameter](KernelBuilder::word_parameter) with a word in quotes.
pub trait Dimensions: sealed::Texts {}

mod sealed {
    pub trait Texts {
        fn texts(&self) -> Vec<String>;
    }
}

macro_rules! dimensions {
    ($($size:ty),*) => {$(
        impl Dimensions for $size {}
        impl sealed::Texts for $size {
            fn texts(&self) -> Vec<String> {
                vec![self.to_string()]
            }
        }
        impl<const N: usize> Dimensions for [$size; N] {}
        impl<const N: usize> sealed::Texts for [$size; N] {
            fn texts(&self) -> Vec<String> {
                self.iter().map(ToString::to_string).collect()
            }
        }
    )*};
}
dimensions!(usize, &str);

/// Says how a kernel may be launched. Made by [`Device::kernel`].
///
/// The defaults are the first block size and parameter values, in the order given, that meet the
/// restrictions. The profiler checks every other choice against their output.
///
/// ```
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("fill.cu", r#"
///     __global__ void fill(int* out, int n) {
///         for (int k = 0; k < PER_THREAD; ++k) {
///             long long i = matog::index() * PER_THREAD + k;
///             if (i < n) out[i] = i;
///         }
///     }
/// "#);
/// let fill = device
///     .kernel(&source, "fill")
///     .blocks([128, 256])
///     .parameter("PER_THREAD", [1, 2, 4])
///     .restrict("blockDim.x * PER_THREAD <= 512")
///     .grid("ceil_div(n, blockDim.x * PER_THREAD)")
///     .build()?;
/// let mut out = device.zeroed::<i32>("out", 1000)?;
/// unsafe { fill.launch(1000, (&mut out, 1000_i32)) }?;
/// assert_eq!(out.to_vec()?[999], 999);
/// # Ok::<(), matog::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct KernelBuilder {
    device: Device,
    spec: KernelSpec,
}

impl Device {
    /// Starts describing the kernel `name` in a source. A template is named with its arguments.
    pub fn kernel(&self, source: &Source, name: &str) -> KernelBuilder {
        KernelBuilder {
            device: self.clone(),
            spec: KernelSpec::new(&self.with_embedded_headers(source), name),
        }
    }

    /// A plan with embedded code has the headers of that code, for a machine that lacks their directories.
    pub(super) fn with_embedded_headers(&self, source: &Source) -> Source {
        source.with_copies(self.context.loader.embedded_headers())
    }
}

impl KernelBuilder {
    /// Fixes the block size, such as `256`, `[16, 16]` or `["TILE", "ROWS"]`.
    pub fn block(self, size: impl Dimensions) -> Self {
        self.blocks([size])
    }

    /// Lists the block sizes that the tuner may choose from.
    pub fn blocks(mut self, sizes: impl IntoIterator<Item: Dimensions>) -> Self {
        self.spec.blocks = sizes.into_iter().map(|size| sealed::Texts::texts(&size)).collect();
        if self.spec.blocks.is_empty() {
            // A block of no dimensions, which `build` refuses. No list would permit any size.
            self.spec.blocks.push(Vec::new());
        }
        self
    }

    /// Defines the macro `name` as one of up to 1024 `values`, which the tuner chooses.
    pub fn parameter(mut self, name: &str, values: impl IntoIterator<Item = i64>) -> Self {
        let mut seen = std::collections::HashSet::new();
        let values = values.into_iter().take(MAX_VALUES + 1).filter(|&value| seen.insert(value)).collect();
        self.spec.parameters.retain(|(known, _)| known != name);
        self.spec.words.retain(|(known, _)| known != name);
        self.spec.parameters.push((name.to_owned(), values));
        self
    }

    /// Defines the macro `name` as one of up to 1024 `words`, which the tuner chooses. A word is a name, a type or a
    /// number, such as `float`, `unsigned long` or `0.5f`. The first is the default.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let source = matog::Source::new("sum.cu", r#"
    ///     __global__ void sum(const float* x, float* out) {
    ///         REAL total = 0;
    ///         for (int i = 0; i < 3; ++i) total += x[i];
    ///         *out = total;
    ///     }
    /// "#);
    /// let sum = device
    ///     .kernel(&source, "sum")
    ///     .block(1)
    ///     .word_parameter("REAL", ["float", "double"])
    ///     .restrict("REAL == 'double' or x.size() > 1000")
    ///     .build()?;
    /// let x = device.array("x", &[1e9_f32, 1.0, -1e9])?;
    /// let mut out = device.zeroed::<f32>("out", 1)?;
    /// unsafe { sum.launch(1, (&x, &mut out)) }?;
    /// assert_eq!(out.to_vec()?, [1.0]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    pub fn word_parameter(self, name: &str, words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut seen = std::collections::HashSet::new();
        let words = words.into_iter().take(MAX_VALUES + 1).map(|word| word.as_ref().to_owned());
        let words = Vec::from_iter(words.filter(|word| seen.insert(word.clone())));
        let mut builder = self.parameter(name, words.iter().map(|word| word_number(word)));
        builder.spec.words.push((name.to_owned(), words));
        builder
    }

    /// Leaves every knob but the parameters at its default, as a T1 file means it. It is not stable.
    #[doc(hidden)]
    pub fn tune_only_parameters(mut self) -> Self {
        self.spec.tunes_only_parameters = true;
        self
    }

    /// Defines the macro `name` as the value of the [choice](Device::choice) of that name at each launch.
    /// Expressions may use it as they do a parameter.
    pub fn choice(mut self, name: &str) -> Self {
        self.spec.choices.push(name.to_owned());
        self.parameter(name, [0])
    }

    /// Makes this value of a parameter the default in place of its first, and so the one that the tuner
    /// checks the others against.
    pub fn base(mut self, parameter: &str, value: i64) -> Self {
        self.spec.base.push((parameter.to_owned(), value));
        self
    }

    /// Lets the runtime try this parameter's values on the program's own launches, where nothing checks
    /// their output. Otherwise it takes only the default. Once the plan has a profile of the kernel, only the
    /// values that the profile verified are taken.
    pub fn explore(mut self, parameter: &str) -> Self {
        self.spec.explored.push(parameter.to_owned());
        self
    }

    /// Has the tuner check every variant against another kernel, which takes the same arguments.
    pub fn reference(mut self, kernel: &Kernel) -> Self {
        self.spec.reference = Some(Box::new(KernelSpec { reference: None, ..kernel.program.spec.clone() }));
        self
    }

    /// Permits only choices for which an [expression](Dimensions) is true. It is checked at each launch.
    pub fn restrict(mut self, expression: &str) -> Self {
        self.spec.restrictions.push(expression.to_owned());
        self
    }

    /// Sets the number of blocks. By default there are just enough to cover the launch's size.
    pub fn grid(mut self, size: impl Dimensions) -> Self {
        self.spec.grid = Some(size.texts());
        self
    }

    /// Sets the size of the kernel's `extern __shared__` memory to an [expression](Dimensions).
    pub fn shared_bytes(mut self, expression: &str) -> Self {
        self.spec.shared_bytes = Some(expression.to_owned());
        self
    }

    /// Gives each block an array in dynamic shared memory, with extents from the outermost inwards.
    /// The kernel takes it as a `matog::Array<T> auto` after the launch's arguments.
    pub fn shared<T: GpuArray>(mut self, extents: impl Dimensions) -> Self {
        self.spec.shared.push((Type::of(T::SHAPE), extents.texts()));
        self
    }

    /// Sets how far the floats in a written argument may differ between variants, relative to their
    /// size. The default is 1e-4 for `f32`, 1e-9 for `f64` and 2e-2 for 16-bit floats.
    pub fn tolerance(mut self, argument: &str, relative: f64) -> Self {
        self.spec.tolerances.push((argument.to_owned(), relative));
        self
    }

    /// Tells the tuner not to compare a written argument whose contents differ from run to run, such
    /// as a list that threads append to.
    pub fn unchecked(self, argument: &str) -> Self {
        self.tolerance(argument, f64::INFINITY)
    }

    /// Makes the kernel. It is compiled once the arguments' types are known, which is at its first launch or by
    /// [`Kernel::compile`].
    ///
    /// # Errors
    ///
    /// The source has no such kernel, an expression or name is wrong, or the kernel must state its
    /// block size and does not.
    pub fn build(self) -> Result<Kernel> {
        Kernel::from_spec(&self.device, self.spec)
    }
}
