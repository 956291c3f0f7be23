//! The worker's end: answers requests until the tuner goes away.

use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;

use anyhow::Result;
use matog_runtime::__profiler::{Call, RawArray, Variant};
use matog_runtime::{Backend, Device, ErrorKind, Kernel, Layout, Source};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::price::prices;
use super::protocol::{Machine, Reply, Request, SCRATCH, SampleId, send};
use super::race::race;
use super::replay::Replay;
use crate::measurement::{Failure, FailureKind};

/// Keeps a GPU busy for about 0.2 ms, while the work to be timed is queued behind it.
pub const DELAY: &str = "__global__ void delay() {
#ifdef __CUDA_ARCH__
    for (long long start = clock64(); clock64() - start < 400000;) {}
#endif
}";

/// Times work with the device's own timers, without the delay of launching it.
pub(super) struct Timer<'a> {
    device: &'a Device,
    delay: Option<Kernel>,
}

impl<'a> Timer<'a> {
    fn new(device: &'a Device) -> Result<Self> {
        let delay = || device.kernel(&Source::new("delay.cu", DELAY), "delay").block(1).build();
        Ok(Self {
            device,
            delay: (device.driver().properties().gpu && device.backend() == Backend::Cuda)
                .then(delay)
                .transpose()?,
        })
    }

    pub fn time(&self, work: impl FnOnce() -> matog_runtime::Result<()>) -> Result<f64> {
        // SAFETY: the kernel touches no memory.
        self.delay.iter().try_for_each(|delay| unsafe { delay.launch(1, ()) })?;
        let driver = self.device.driver();
        let start = driver.mark()?;
        work()?;
        // Ratios need a time above zero.
        Ok(driver.seconds(&start, &driver.mark()?)?.max(1e-9))
    }
}

/// Serves the tuner at the other end of standard input.
pub(crate) fn serve() -> Result<()> {
    let stream = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    anyhow::ensure!(stream.peer_addr().is_ok(), "only `matog tune` starts a worker");
    let lines = BufReader::new(stream.try_clone()?).lines();
    let (sender, requests) = mpsc::channel();
    // This thread notices that the tuner was killed, even while a kernel never ends.
    std::thread::spawn(move || {
        lines.map_while(Result::ok).for_each(|line| _ = sender.send(line));
        let scratch = std::env::temp_dir();
        if scratch.file_name().is_some_and(|name| name.to_string_lossy().starts_with(SCRATCH)) {
            let _ = std::fs::remove_dir_all(scratch);
        }
        // SAFETY: `kill` has no preconditions. The tuner made this process the leader of a group.
        unsafe { libc::kill(-(std::process::id() as i32), libc::SIGKILL) };
    });
    // SAFETY: the pointer is to a live value. A variant that faults is expected, and needs no core file.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };

    let report = |reply: Reply| _ = send(&stream, &reply);
    let device = Device::open();
    let mut server = device.as_ref().map_err(Clone::clone).map(|device| Server {
        device,
        report: &report,
        replay: None,
        timer: None,
    });
    for line in requests {
        let answer = server
            .as_mut()
            .map_err(|error| error.clone().into())
            .and_then(|server| server.answer(serde_json::from_str(&line)?));
        report(Reply::Done(answer.unwrap_or_else(|error| Err(failure(&error)))));
    }
    Ok(())
}

pub(super) fn failure(error: &anyhow::Error) -> Failure {
    let kind = match error.downcast_ref().map(matog_runtime::Error::kind) {
        Some(ErrorKind::Compile | ErrorKind::Unsupported) => FailureKind::Compile,
        Some(ErrorKind::File | ErrorKind::Unavailable) => FailureKind::Environment,
        Some(ErrorKind::OutOfMemory) => FailureKind::Machine,
        _ => FailureKind::Fault,
    };
    Failure::diagnose(kind, error)
}

struct Server<'a> {
    device: &'a Device,
    report: &'a dyn Fn(Reply),
    replay: Option<Replay<'a>>,
    timer: Option<Timer<'a>>,
}

impl<'a> Server<'a> {
    fn load(&mut self, id: SampleId) -> Result<(&mut Replay<'a>, &Timer<'a>)> {
        let kept = self.replay.take().filter(|replay| replay.id == id);
        let replay = kept.map_or_else(|| Replay::load(id, self.device, self.report), Ok)?;
        let timer = self.timer.take().map_or_else(|| Timer::new(self.device), Ok)?;
        Ok((self.replay.insert(replay), self.timer.insert(timer)))
    }

    fn answer(&mut self, request: Request) -> Result<Result<Value, Failure>> {
        let device = self.device;
        Ok(Ok(match request {
            Request::Describe => json!(Machine {
                properties: device.driver().properties().clone(),
                compiler: device.driver().compiler()?.description().to_owned(),
            }),
            Request::Baseline(id) => json!(self.load(id)?.0.baseline()?),
            Request::Compile(id, variants) => {
                let (replay, _) = self.load(id)?;
                replay.keep_only(&variants);
                json!(compile(device, &replay.kernel, &replay.call, &variants))
            }
            Request::Check(id, variant) => match self.load(id)?.0.check(&variant)? {
                Some(difference) => return Ok(Err(Failure::new(FailureKind::Wrong, difference))),
                None => Value::Null,
            },
            Request::Race { sample, variants, rounds, leader, pacer } => {
                let (replay, timer) = self.load(sample)?;
                let (pacer, ratio) = pacer.map_or_else(|| (replay.base.clone(), 1.0), |pacer| *pacer);
                replay.keep_only(&[&variants[..], std::slice::from_ref(&pacer)].concat());
                replay.establish()?;
                json!(race(variants.len(), rounds, leader, |i| match i {
                    Some(i) => replay.time(&variants[i], timer),
                    None => replay.time(&pacer, timer).map(|seconds| seconds / ratio),
                })?)
            }
            Request::Energy(id, variant) => {
                let (replay, _) = self.load(id)?;
                match crate::energy::open(device).and_then(|mut sensor| replay.joules(&variant, &mut *sensor))
                {
                    // The sensor failed, which is no fault of the variant's.
                    Err(error) if !error.is::<matog_runtime::Error>() => {
                        return Ok(Err(Failure::new(FailureKind::Environment, error)));
                    }
                    joules => json!(joules?),
                }
            }
            Request::Price { sample, array, pairs, tiny } => {
                let (replay, timer) = self.load(sample)?;
                replay.keep_only(&[]);
                let subject = if tiny {
                    smallest(device, &replay.call, array, &Layout::aos())?
                } else {
                    replay.input(array, &Layout::aos())?
                };
                // A failure here shows again when the conversion is timed.
                pairs.par_iter().for_each(|[from, to]| _ = subject.compile_conversion(to, from));
                json!(prices(&pairs, |layout| timer.time(|| subject.convert(layout)).ok()))
            }
        }))
    }
}

/// An array of one element that is otherwise like one of the call's.
fn smallest(device: &Device, call: &Call, array: usize, layout: &Layout) -> matog_runtime::Result<RawArray> {
    let shape = &call.arrays[array];
    RawArray::new(device, "sample", &shape.schema, &vec![1; shape.extents.len()], Some(layout))
}

/// Compiles the variants, and the transfers that their layouts need. Nothing is timed meanwhile.
fn compile(device: &Device, kernel: &Kernel, call: &Call, variants: &[Variant]) -> Vec<Option<Failure>> {
    let one = |variant: &Variant| {
        kernel.compile_variant(call, variant)?;
        for (array, layout) in variant.layouts.iter().enumerate() {
            let array = smallest(device, call, array, layout)?;
            array.write_records(&array.records()?)?;
        }
        Ok(())
    };
    variants.par_iter().map(|variant| one(variant).err().as_ref().map(failure)).collect()
}
