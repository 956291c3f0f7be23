//! The worker's end: answers requests until the tuner goes away.

use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;

use anyhow::Result;
use matog_runtime::__profiler::{Call, RawArray, Variant};
use matog_runtime::{Device, Kernel, Layout};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::conversions::time_conversions;
use super::interleave::time_interleaved;
use super::protocol::{Machine, Reply, Request, SCRATCH, SampleId, StandIn, failure, send};
use super::replay::Replay;
use super::timer::Timer;
use crate::files::name_starts_with;
use crate::measurement::{Failure, FailureKind};

/// Serves the tuner at the other end of standard input.
pub(crate) fn serve() -> Result<()> {
    let stream = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    anyhow::ensure!(stream.peer_addr().is_ok(), "only `matog tune` starts a worker process");
    let lines = BufReader::new(stream.try_clone()?).lines();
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
        let answer = match &mut server {
            Ok(server) => server.answer(&line),
            Err(error) => Err(error.clone().into()),
        };
        report(Reply::Done(answer.unwrap_or_else(|error| Err(failure(&error)))));
    }
    Ok(())
}

struct Server<'a> {
    device: &'a Device,
    report: &'a dyn Fn(Reply),
    replay: Option<Replay<'a>>,
    timer: Option<Timer<'a>>,
}

impl<'a> Server<'a> {
    /// Loads a sample, unless it is the one that is loaded.
    fn load(&mut self, id: SampleId) -> Result<(&mut Replay<'a>, &Timer<'a>)> {
        // Any other sample is freed before this one takes its memory.
        let loaded = self.replay.take().filter(|replay| replay.id == id);
        let replay = match loaded {
            Some(replay) => replay,
            None => Replay::load(id, self.device, self.report)?,
        };
        let timer = match self.timer.take() {
            Some(timer) => timer,
            None => Timer::new(self.device)?,
        };
        Ok((self.replay.insert(replay), self.timer.insert(timer)))
    }

    /// Answers one line of JSON. The kind of failure for the outer error has yet to be worked out.
    fn answer(&mut self, line: &str) -> Result<Result<Value, Failure>> {
        let device = self.device;
        let answer = match serde_json::from_str(line)? {
            Request::Describe => json!(Machine {
                properties: device.driver().properties().clone(),
                compiler: device.driver().compiler()?.description().to_owned(),
            }),
            Request::Baseline(id) => {
                let (replay, _) = self.load(id)?;
                json!(replay.baseline()?)
            }
            Request::Compile(id, variants) => {
                let (replay, _) = self.load(id)?;
                replay.keep_only(&variants);
                json!(compile(device, &replay.kernel, &replay.call, &variants))
            }
            Request::Check(id, variant) => {
                let (replay, _) = self.load(id)?;
                if let Some(difference) = replay.check(&variant)? {
                    return Ok(Err(Failure::new(FailureKind::Wrong, difference)));
                }
                Value::Null
            }
            Request::Time { sample, variants, rounds, best_ratio, stand_in } => {
                let (replay, timer) = self.load(sample)?;
                let base = match stand_in {
                    Some(stand_in) => *stand_in,
                    None => StandIn { variant: replay.base.clone(), ratio: 1.0 },
                };
                replay.keep_only(&[&variants[..], std::slice::from_ref(&base.variant)].concat());
                replay.find_expected()?;
                let time = |index: Option<usize>| match index {
                    Some(index) => replay.time(&variants[index], timer),
                    None => Ok(replay.time(&base.variant, timer)? / base.ratio),
                };
                json!(time_interleaved(variants.len(), rounds, best_ratio, time)?)
            }
            Request::Energy(id, variant) => {
                let (replay, _) = self.load(id)?;
                let sensor = crate::energy::open(device);
                match sensor.and_then(|mut sensor| replay.joules(&variant, &mut *sensor)) {
                    // The sensor failed, which is no fault of the variant's.
                    Err(error) if !error.is::<matog_runtime::Error>() => {
                        return Ok(Err(Failure::new(FailureKind::Environment, error)));
                    }
                    joules => json!(joules?),
                }
            }
            Request::TimeConversions { sample, array, pairs, tiny } => {
                let (replay, timer) = self.load(sample)?;
                replay.keep_only(&[]);
                let converted = if tiny {
                    smallest(device, &replay.call, array, &Layout::aos())?
                } else {
                    replay.input(array, &Layout::aos())?
                };
                // A failure here shows again when the conversion is timed.
                pairs.par_iter().for_each(|[from, to]| _ = converted.compile_conversion(to, from));
                json!(time_conversions(&pairs, |layout| timer.time(|| converted.convert(layout)).ok()))
            }
        };
        Ok(Ok(answer))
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
