//! The worker's end: answers requests until the tuner goes away.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::sync::{Arc, OnceLock, mpsc};

use anyhow::{Context, Result};
use matog_runtime::__profiler::open_driver;
use matog_runtime::{Backend, Device, Layout};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::conversions::time_conversions;
use super::interleave::time_interleaved;
use super::library::{Launch, Library};
use super::loaded::Loaded;
use super::protocol::{Machine, Reply, Request, SCRATCH, SampleId, StandIn, WorkerOptions, failure, send};
use super::system;
use super::timer::Timer;
use crate::files::name_starts_with;
use crate::measurement::{Failure, FailureKind};

/// Keeps this worker's compiles from delaying the launches of another.
fn lower_priority_of_compiles() -> Result<()> {
    let lower = |_| system::lower_thread_priority();
    Ok(rayon::ThreadPoolBuilder::new().start_handler(lower).build_global()?)
}

/// Serves the tuner at the other end of standard input.
pub(crate) fn serve(options: WorkerOptions) -> Result<()> {
    let (input, output) = system::connect_to_tuner().context("only `matog tune` starts a worker process")?;
    let lines = BufReader::new(input).lines();
    let (sender, requests) = mpsc::channel();
    // This thread notices that the tuner was killed, even while a kernel never ends.
    std::thread::spawn(move || {
        for line in lines.map_while(Result::ok) {
            let _ = sender.send(line);
        }
        let scratch = std::env::temp_dir();
        if name_starts_with(&scratch, SCRATCH) {
            let _ = std::fs::remove_dir_all(scratch);
        }
        system::end_with_compilers();
    });
    // A variant that faults is expected.
    system::disable_crash_reports();
    if options.shares_cpu {
        lower_priority_of_compiles()?;
    }

    let report = |reply: Reply| _ = send(&output, &reply);
    let library = Device::builder().ordinal(options.ordinal).saving_compiles().open().map(Library::new);
    let mut server = library.as_ref().map_err(Clone::clone).map(|library| Server {
        library,
        on_cpu: OnceLock::new(),
        loaded: Loaded::new(library, &report),
        timer: None,
    });
    for line in requests {
        let answer = match &mut server {
            Ok(server) => server.answer(&line),
            Err(error) => Err(error.clone().into()),
        };
        report(Reply::Done(answer.unwrap_or_else(|error| Err(failure(&error)))));
    }
    Ok(())
}

struct Server<'a> {
    library: &'a Library,
    /// The same kernels on the CPU, which alone can trace them.
    on_cpu: OnceLock<Option<Library>>,
    loaded: Loaded<'a>,
    timer: Option<Timer<'a>>,
}

/// `None` if there is no compiler for the CPU, which a machine with a GPU can do without.
fn open_cpu() -> Option<Library> {
    let driver = open_driver(Some(Backend::Host)).ok()?;
    driver.compiler().ok()?;
    Device::builder().saving_compiles().open_driver(driver).ok().map(Library::new)
}

/// The timer, which is made when it is first needed.
fn timer<'a, 'b>(timer: &'b mut Option<Timer<'a>>, device: &'a Device) -> Result<&'b mut Timer<'a>> {
    let made = timer.take().map_or_else(|| Timer::new(device), Ok)?;
    Ok(timer.insert(made))
}

impl Server<'_> {
    /// Answers one line of JSON. The kind of failure for the outer error has yet to be worked out.
    fn answer(&mut self, line: &str) -> Result<Result<Value, Failure>> {
        let library = self.library;
        let device = &library.device;
        let answer = match serde_json::from_str(line)? {
            Request::Describe => json!(Machine {
                properties: device.driver().properties().clone(),
                compiler: device.driver().compiler()?.description().to_owned(),
                cache_bytes: device.driver().cache_bytes(),
            }),
            Request::Prepare(samples) => {
                prepare(library, self.on_cpu.get_or_init(open_cpu).as_ref(), &samples);
                Value::Null
            }
            Request::Baseline(id) => json!(self.loaded.get(id, true)?.baseline(library)?),
            Request::Trace(id) => {
                let on_cpu = self.on_cpu.get_or_init(open_cpu).as_ref();
                let replay = self.loaded.get(id, true)?;
                // A kernel that the CPU cannot run has harmed nothing, so this worker need not be replaced.
                json!(on_cpu.and_then(|on_cpu| replay.trace(on_cpu).ok()).unwrap_or_default())
            }
            Request::Compile(id, variants) => {
                self.loaded.get(id.clone(), true)?.keep_only(&variants);
                let Launch { kernel, call, .. } = library.launch(&id)?;
                let compile = |variant| {
                    kernel.compile_variant(&call, variant).err().map(|error| failure(&error.into()))
                };
                json!(variants.par_iter().with_max_len(1).map(compile).collect::<Vec<_>>())
            }
            Request::Check(id, variant) => {
                if let Some(difference) = self.loaded.get(id, false)?.check(&variant)? {
                    return Ok(Err(Failure::new(FailureKind::Wrong, difference)));
                }
                Value::Null
            }
            Request::Time { sample, variants, rounds, best_ratio, stand_in, conditions } => {
                let timer = timer(&mut self.timer, device)?;
                let replay = self.loaded.get(sample, true)?;
                let base = match stand_in {
                    Some(stand_in) => *stand_in,
                    None => StandIn { variant: replay.launch.base.clone(), ratio: 1.0 },
                };
                replay.keep_only(&[&variants[..], std::slice::from_ref(&base.variant)].concat());
                let mut base_seconds = 0.0;
                let time = |index: Option<usize>| match index {
                    Some(index) if variants[index] == replay.launch.base => Ok(base_seconds),
                    Some(index) => replay.time(&variants[index], timer, conditions),
                    None => {
                        base_seconds = replay.time(&base.variant, timer, conditions)? / base.ratio;
                        Ok(base_seconds)
                    }
                };
                json!(time_interleaved(variants.len(), rounds, best_ratio, time)?)
            }
            Request::Energy(id, variant) => {
                let replay = self.loaded.get(id, true)?;
                let sensor = crate::energy::open(device);
                match sensor.and_then(|mut sensor| replay.joules(&variant, &mut *sensor)) {
                    // The sensor failed, which is no fault of the variant's.
                    Err(error) if !error.is::<matog_runtime::Error>() => {
                        return Ok(Err(Failure::new(FailureKind::Environment, error)));
                    }
                    joules => json!(joules?),
                }
            }
            Request::TimeCopy(bytes) => json!(timer(&mut self.timer, device)?.time_copy(bytes)?),
            Request::TimeConversions { sample, array, pairs } => {
                let timer = timer(&mut self.timer, device)?;
                let replay = self.loaded.get(sample, true)?;
                replay.keep_only(&[]);
                let converted =
                    replay.input(array, &pairs.first().map_or(Layout::aos(), |[from, _]| from.clone()))?;
                // A failure here shows again when the conversion is timed.
                pairs.par_iter().for_each(|[from, to]| _ = converted.compile_conversion(to, from));
                json!(time_conversions(&pairs, |layout| timer.time(|| converted.convert(layout)).ok()))
            }
        };
        Ok(Ok(answer))
    }
}

/// Compiles what the first look at these samples needs, on all cores. A failure shows again when the code is needed.
fn prepare(library: &Library, on_cpu: Option<&Library>, samples: &[SampleId]) {
    let mut signatures = HashSet::new();
    let mut jobs = Vec::<Box<dyn Fn() + Sync>>::new();
    // Any transfer that converts compiles the one kernel for all of them.
    jobs.push(Box::new(|| _ = library.device.array("first", &[[0_u8; 2]])));
    for id in samples {
        let Ok(launch) = library.launch(id).map(Arc::new) else { continue };
        if !signatures.insert(launch.signature()) {
            continue;
        }
        let probed = launch.clone();
        jobs.push(Box::new(move || _ = library.touched(&probed)));
        jobs.push(Box::new(move || _ = launch.kernel.compile_variant(&launch.call, &launch.base)));
        if let Some(Ok(Launch { kernel, call, base, .. })) = on_cpu.map(|on_cpu| on_cpu.launch(id)) {
            jobs.push(Box::new(move || _ = kernel.compile_traced(&call, &base.settings)));
        }
    }
    jobs.par_iter().with_max_len(1).for_each(|job| job());
}
