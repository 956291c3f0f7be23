//! Runs a T1 file's kernel, as a program would. The kernel may crash or hang, so this needs a process of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use matog_runtime::__derive::{Gather, Gathered};
use matog_runtime::{Arguments, Backend, Device, Kernel, KernelBuilder};

use super::advice::for_t1;
use super::argument::Argument;
use super::element::Vector;
use super::file::{Language, MemoryType};
use super::problem::Problem;
use super::python::Value;
use super::space::{Configuration, Expression};

/// A launch's time is the sum of these waits, so it leaves out any time that the job was suspended.
const POLL: Duration = Duration::from_millis(5);

/// The arguments of a launch, whose number and types are known only at run time.
struct ArgumentList<'a>(Vec<Box<dyn Gather + 'a>>);

impl Arguments for &ArgumentList<'_> {}

impl Gather for &ArgumentList<'_> {
    fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> matog_runtime::Result<()> {
        self.0.iter().try_for_each(|argument| argument.gather(gathered))
    }
}

pub(crate) struct Launcher<'a> {
    pub(super) problem: &'a Problem,
    device: Device,
    /// The bytes of each argument before a launch.
    pub(super) contents: Vec<Vec<u8>>,
    timeout: Duration,
}

/// A kernel, and the threads that it is launched on.
pub(super) struct Launch {
    kernel: Kernel,
    threads: [usize; 3],
}

fn with_parameter<'a>(
    builder: KernelBuilder,
    name: &str,
    values: impl Iterator<Item = &'a Value>,
) -> KernelBuilder {
    let values = Vec::from_iter(values);
    if let Ok(numbers) = values.iter().map(|value| value.integer()).collect::<Result<Vec<_>>>() {
        return builder.parameter(name, numbers);
    }
    let word =
        |value: &Value| if let Value::Text(text) = value { text.to_string() } else { value.to_string() };
    builder.word_parameter(name, values.into_iter().map(word))
}

fn translations(sizes: &[Expression]) -> [&str; 3] {
    std::array::from_fn(|axis| &*sizes[axis].translation)
}

/// Does some work, and ends the process if it takes too long, since nothing else can stop a kernel.
fn within<T>(timeout: Duration, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut elapsed = Duration::ZERO;
            while !is_done.load(Ordering::Relaxed) {
                if elapsed > timeout {
                    eprintln!("error: it is still running after {timeout:?}; `--timeout` sets that limit");
                    std::process::exit(1);
                }
                std::thread::sleep(POLL);
                elapsed += POLL;
            }
        });
        let outcome = work();
        is_done.store(true, Ordering::Relaxed);
        outcome
    })
}

impl<'a> Launcher<'a> {
    pub fn new(problem: &'a Problem, timeout: Duration) -> Result<Self> {
        let device = match problem.language {
            Language::Cuda => Device::open()?,
            Language::OpenCl => Device::builder().backend(Backend::OpenCl).open()?,
        };
        let contents = problem.arguments.iter().map(Argument::contents).collect::<Result<_>>()?;
        Ok(Self { problem, device, contents, timeout })
    }

    /// The kernel with all the file's values, which runs in this configuration until it is tuned.
    fn builder(&self, configuration: &Configuration) -> KernelBuilder {
        let Problem { source, kernel_name, space, geometry, .. } = self.problem;
        let mut builder = self.device.kernel(source, kernel_name).tune_only_parameters();
        for ((name, values), &first) in space.parameters.iter().zip(configuration) {
            builder = with_parameter(builder, name, [&values[first]].into_iter().chain(&**values));
        }
        for condition in &space.conditions {
            builder = builder.restrict(&condition.translation);
        }
        if let Some(bytes) = &geometry.shared_bytes {
            builder = builder.shared_bytes(&bytes.translation);
        }
        builder.block(translations(&geometry.block)).grid(translations(&geometry.grid))
    }

    pub(super) fn prepare(&self, configuration: &Configuration) -> Result<Launch> {
        let Problem { space, geometry, arguments, .. } = self.problem;
        let mut kernel = self.builder(configuration).build()?;
        // The file's names for the arguments need not be the kernel's.
        let passed = arguments.iter().filter(|argument| argument.memory != MemoryType::Symbol).enumerate();
        let unchecked = passed.filter(|(_, argument)| argument.is_writable && !argument.is_compared);
        let names = Vec::from_iter(unchecked.map(|(position, _)| kernel.program().argument_name(position)));
        if !names.is_empty() {
            kernel = names
                .iter()
                .fold(self.builder(configuration), |builder, name| builder.unchecked(name))
                .build()?;
        }
        Ok(Launch { kernel, threads: geometry.threads(&mut space.scope(configuration))? })
    }

    /// Launches once, and returns each argument that is a `Vector`. `padding` has bytes to put after each of those.
    pub(super) fn run(&self, launch: &Launch, padding: &[Vec<u8>]) -> Result<Vec<Option<Box<dyn Vector>>>> {
        let arguments = &self.problem.arguments;
        let mut vectors = Vec::new();
        for ((argument, contents), padding) in arguments.iter().zip(&self.contents).zip(padding) {
            let Argument { name, scalar, .. } = argument;
            if argument.is_symbol {
                scalar.set_symbol(&self.device, &self.problem.source, name, contents)?;
            }
            vectors.push(match argument.memory {
                MemoryType::Vector => {
                    Some(scalar.upload(&self.device, name, &[&**contents, padding].concat())?)
                }
                MemoryType::Scalar | MemoryType::Symbol => None,
            });
        }
        let mut list = ArgumentList(Vec::new());
        for ((argument, contents), vector) in arguments.iter().zip(&self.contents).zip(&mut vectors) {
            if let Some(vector) = vector {
                list.0.push(vector.as_argument(argument.is_writable));
            } else if argument.memory == MemoryType::Scalar {
                list.0.push(argument.scalar.by_value(contents));
            }
        }
        let compiled = launch.kernel.compile(launch.threads, &list);
        compiled.map_err(|error| anyhow::anyhow!(for_t1(&error.to_string(), arguments)))?;
        within(self.timeout, || {
            // SAFETY: the user has asked for this kernel to run, and vouches for it as a program's author would. One that is
            // wrong can harm only this process, which exists to run it.
            unsafe { launch.kernel.launch(launch.threads, &list) }?;
            self.device.synchronize()
        })?;
        drop(list);
        Ok(vectors)
    }

    /// Launches the defaults on the arguments as the file has them.
    pub fn run_defaults(&self) -> Result<()> {
        let no_padding = vec![Vec::new(); self.contents.len()];
        self.run(&self.prepare(&self.problem.defaults)?, &no_padding).map(drop)
    }
}
