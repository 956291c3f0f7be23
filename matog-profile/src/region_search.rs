//! Runs the program again under other values of its choices, with its kernels tuned for each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use matog_runtime::__profiler::{
    Assignment, Digest, Plan, RegionPlan, Section, Tree, VISITS_VARIABLE, Visit, permits,
};
use tempfile::NamedTempFile;

use crate::application::{self, CaptureOptions};
use crate::diagnosis::Ending;
use crate::directory::{Directory, command_bytes};
use crate::interrupt;
use crate::measurement::{ATTEMPTS, Failure, FailureKind};
use crate::misspelling::is_misspelling;
use crate::regions::{self, Attempt, Record};
use crate::search::{Knob, Point, Search, Space, Strategy};
use crate::tune::Tuner;
use crate::worker::difference;

/// Values that are within this factor of the best on some input are timed so many more times.
const PROMISING: f64 = 1.5;
const ROUNDS: usize = 6;

/// A run may take this many times as long as the first, plus the grace, which is for compiling.
const SLOWDOWN: u32 = 20;
const GRACE: Duration = Duration::from_secs(60);

/// A run's time is the sum of these waits, so it leaves out any time that the job was suspended.
const POLL: Duration = Duration::from_millis(20);

/// How many of the search's proposals are passed over in search of one that tells something new.
const MAX_PROPOSALS: usize = 1024;

/// What the program did when it ran with its defaults.
pub(crate) struct FirstRun {
    pub visits: Vec<Visit>,
    pub elapsed: Duration,
}

/// The values of each of a region's choices, by the choice's name.
type Choices = BTreeMap<String, Vec<String>>;

/// The values that are forced on one region, while the others keep their defaults.
struct Trial {
    region: String,
    forced: Assignment,
    /// `None` if it failed.
    success: Option<Success>,
}

struct Success {
    /// It has the forced values, and the kernels' tuning for them.
    plan: NamedTempFile,
    /// The region's seconds in the first run under that plan.
    seconds: f64,
}

/// One region on one input.
struct Input {
    /// The visit as the first run made it.
    first: Visit,
    record: Record,
}

impl Input {
    fn permits(&self, values: &Assignment) -> bool {
        permits(&self.first.restrictions, self.first.size, values).unwrap_or(false)
    }

    /// A choice that is made only under some values of another makes no difference under the rest. So an attempt
    /// counts if the choices that it did make agree.
    fn has_tried(&self, values: &Assignment) -> bool {
        let agrees =
            |attempt: &Attempt| attempt.choices.iter().all(|(name, value)| values.get(name) == Some(value));
        self.record.attempts.iter().any(agrees)
    }

    fn is_promising(&self, forced: &Assignment) -> bool {
        let attempts = &self.record.attempts;
        let best = attempts.iter().map(Attempt::seconds).fold(f64::INFINITY, f64::min);
        let agrees = |attempt: &Attempt| {
            attempt.choices.iter().all(|(name, value)| forced.get(name).is_none_or(|own| own == value))
        };
        attempts.iter().any(|attempt| agrees(attempt) && attempt.seconds() <= PROMISING * best)
    }
}

struct RegionSearch<'a> {
    tuner: &'a mut Tuner,
    directory: &'a Directory,
    options: &'a CaptureOptions,
    /// The most trials in all regions together.
    budget: u32,
    deadline: Duration,
    /// By the kind of visit.
    inputs: BTreeMap<Digest, Input>,
    /// The choices of each region, as far as they have been seen.
    choices: BTreeMap<String, Choices>,
    trials: Vec<Trial>,
}

fn save_plan(section: Section) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    Plan { sections: vec![section], ..Plan::default() }.save(file.path())?;
    Ok(file)
}

/// How a visit's outputs differ from those of the first.
fn mismatch(first: &Visit, visit: &Visit) -> Option<String> {
    let pairs = || first.outputs.iter().zip(&visit.outputs);
    if first.outputs.len() != visit.outputs.len()
        || pairs().any(|(a, b)| a.name != b.name || a.schema != b.schema)
    {
        return Some("it declares other outputs".to_owned());
    }
    for (expected, actual) in pairs() {
        let name = &actual.name;
        if expected.records.len() != actual.records.len() {
            return Some(format!("`{name}` has another length"));
        }
        if let Some(found) = difference(&actual.schema, &expected.records, &actual.records, actual.tolerance)
        {
            return Some(format!("{name}{found} as with the first values"));
        }
    }
    None
}

/// Waits for a process to end. If it passes the deadline, it is killed, and has no status.
fn wait(mut child: Child, deadline: Duration) -> Result<Option<ExitStatus>> {
    let mut elapsed = Duration::ZERO;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        if elapsed > deadline {
            child.kill()?;
            child.wait()?;
            return Ok(None);
        }
        std::thread::sleep(POLL);
        elapsed += POLL;
    }
}

/// The failure of a program that ended with this status, after writing this log.
fn failure_of_exit(status: ExitStatus, log: &[u8]) -> Failure {
    let log = String::from_utf8_lossy(log);
    let last_line =
        log.lines().rfind(|line| !line.is_empty() && !line.starts_with("note:")).unwrap_or_default();
    let kind = if Ending::of(status) == Ending::Killed { FailureKind::Machine } else { FailureKind::Fault };
    Failure::diagnose(kind, format_args!("{status}: {last_line}"))
}

/// The choices that a visit's restrictions name.
fn restricted(visit: &Visit) -> impl Iterator<Item = &str> {
    const PYTHON_WORDS: [&str; 8] = ["and", "or", "not", "in", "if", "else", "True", "False"];
    visit.restricted().filter(|name| !PYTHON_WORDS.contains(name))
}

/// A choice as a knob. Integers become numbers, so that the search knows their order.
fn knob(name: &str, values: &[String]) -> Knob {
    let value = |text: &String| match text.parse::<i64>() {
        Ok(number) => number.into(),
        Err(_) => text.as_str().into(),
    };
    Knob::new(name, values.iter().map(value).collect())
}

fn assignment(choices: &Choices, point: &Point) -> Assignment {
    choices.iter().zip(point).map(|((name, values), &index)| (name.clone(), values[index].clone())).collect()
}

/// A choice that is not forced has its first value.
fn point(choices: &Choices, forced: &Assignment) -> Point {
    let mut point = Point::new();
    for (name, values) in choices {
        point.push(values.iter().position(|value| Some(value) == forced.get(name)).unwrap_or(0));
    }
    point
}

impl RegionSearch<'_> {
    fn inputs_of(&self, region: &str) -> impl Iterator<Item = &Input> {
        self.inputs.values().filter(move |input| input.first.name == region)
    }

    /// Runs the program quietly under a plan, and captures it if a directory is given. The inner error is the
    /// program's own.
    fn run(&self, plan: &Path, capture: Option<&Path>) -> Result<Result<Vec<Visit>, Failure>> {
        let journal = tempfile::tempdir()?;
        let log = NamedTempFile::new()?;
        let mut command = application::command(&self.options.command);
        command.env(VISITS_VARIABLE, journal.path()).env("MATOG_PLAN", plan).env("MATOG_ADAPT", "plan");
        // A failure is reported by the last thing that the program said, which a backtrace would bury.
        command.env("RUST_BACKTRACE", "0").env("RUST_LIB_BACKTRACE", "0");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen()?);
        if let Some(directory) = capture {
            self.options.record_into(&mut command, directory);
        }
        let child = command.spawn().context("cannot run the program again")?;
        let Some(status) = wait(child, self.deadline)? else { return Ok(Err(Failure::hang(self.deadline))) };
        interrupt::check()?;
        if !status.success() {
            return Ok(Err(failure_of_exit(status, &std::fs::read(log.path())?)));
        }
        application::visits(journal.path()).map(Ok)
    }

    /// The failure of a run in which any region's output was wrong.
    fn wrong_output(&self, visits: &[Visit]) -> Option<Failure> {
        let found =
            visits.iter().find_map(|visit| mismatch(&self.inputs.get(&visit.kind())?.first, visit))?;
        Some(Failure::new(FailureKind::Wrong, found))
    }

    /// Notes one run. Returns the region's seconds in it, unless it failed or any region's output was wrong.
    fn note(
        &mut self,
        region: &str,
        forced: &Assignment,
        outcome: Result<Vec<Visit>, Failure>,
    ) -> Option<f64> {
        let failure = match &outcome {
            Ok(visits) => self.wrong_output(visits),
            Err(failure) => Some(failure.clone()),
        };
        let visits = outcome.unwrap_or_default();
        for visit in &visits {
            for choice in &visit.choices {
                let known = self.choices.entry(visit.name.clone()).or_default();
                known.entry(choice.name.clone()).or_insert(choice.values.clone());
            }
        }
        let mut total = 0.0;
        for (kind, input) in self.inputs.iter_mut().filter(|(_, input)| input.first.name == region) {
            let visit = visits.iter().find(|visit| visit.kind() == *kind);
            let choices = visit.map_or_else(|| forced.clone(), Visit::assignment);
            if let Some(failure) = &failure {
                input.record.add(choices, Err(failure.clone()));
            } else if let Some(visit) = visit {
                input.record.add(choices, Ok(visit.seconds));
                total += visit.seconds;
            }
        }
        if failure.is_some() { None } else { Some(total) }
    }

    /// Captures a run with these values, tunes its kernels, and runs it under that plan.
    fn tune_and_run(
        &mut self,
        region: &str,
        forced: &Assignment,
    ) -> Result<Result<(NamedTempFile, Vec<Visit>), Failure>> {
        let regions = vec![RegionPlan { name: region.to_owned(), choices: Tree::leaf(forced.clone()) }];
        let untuned = self.tuner.regions_only(regions.clone());
        let forcing_plan = save_plan(untuned.clone())?;
        let incoming = self.directory.incoming()?;
        if let Err(failure) = self.run(forcing_plan.path(), Some(incoming.path()))? {
            return Ok(Err(failure));
        }
        let tuned = self.tuner.tune_run(&self.options.command, incoming.path(), self.budget)?;
        let plan = save_plan(Section { regions, ..tuned.unwrap_or(untuned) })?;
        Ok(self.run(plan.path(), None)?.map(|visits| (plan, visits)))
    }

    /// Tries these values, and again where the machine may have caused a failure.
    fn try_values(&mut self, region: &str, forced: Assignment) -> Result<()> {
        let mut outcome = self.tune_and_run(region, &forced)?;
        for attempt in 1..ATTEMPTS {
            let is_doubtful =
                |failure: &Failure| !failure.is_final() || failure.kind == FailureKind::Hang && attempt == 1;
            if outcome.as_ref().is_err_and(is_doubtful) {
                outcome = self.tune_and_run(region, &forced)?;
            }
        }
        let success = match outcome {
            Ok((plan, visits)) => {
                self.note(region, &forced, Ok(visits)).map(|seconds| Success { plan, seconds })
            }
            // With the defaults, any failure is noted, and ends the profile.
            Err(failure) if failure.is_final() || forced.is_empty() => {
                self.note(region, &forced, Err(failure));
                None
            }
            Err(failure) => {
                eprintln!("warning: these values could not be measured this time: {}", failure.message);
                None
            }
        };
        self.trials.push(Trial { region: region.to_owned(), forced, success });
        Ok(())
    }

    /// The values to try next in a region.
    fn next_values(&self, region: &str) -> Option<Assignment> {
        let choices = &self.choices[region];
        let knobs = choices.iter().map(|(name, values)| knob(name, values)).collect();
        let is_permitted =
            |point: &Point| self.inputs_of(region).any(|input| input.permits(&assignment(choices, point)));
        let space = Space::new(knobs, vec![0; choices.len()], is_permitted);
        let mut search = Search::new(&space, Strategy::Guided, 0, &[]);
        for trial in self.trials.iter().filter(|trial| trial.region == region) {
            search.tell(point(choices, &trial.forced), trial.success.as_ref().map(|success| success.seconds));
        }
        for _ in 0..MAX_PROPOSALS {
            let values = assignment(choices, &search.ask()?);
            if self.inputs_of(region).any(|input| !input.has_tried(&values) && input.permits(&values)) {
                return Some(values);
            }
        }
        None
    }

    /// Fails if the program did not repeat its first run when it had the same choices.
    fn check_defaults(&self) -> Result<()> {
        for input in self.inputs.values() {
            if let Some(Attempt { outcome: Err(Failure { kind, message }), .. }) =
                input.record.attempts.first()
            {
                bail!("the program {} when it ran again with the same choices: {message}", kind.phrase());
            }
        }
        Ok(())
    }

    /// Makes up to `count` trials in one region, starting with the defaults.
    fn search_region(&mut self, region: &str, count: usize) -> Result<()> {
        let mut next = Some(Assignment::new());
        for _ in 0..count {
            let Some(forced) = next else { break };
            if forced.is_empty() {
                eprintln!("running again with the defaults");
                self.try_values(region, forced)?;
                self.check_defaults()?;
            } else {
                let values = Vec::from_iter(forced.iter().map(|(name, value)| format!("{name}={value}")));
                eprintln!("running again with {}", values.join(" "));
                self.try_values(region, forced)?;
            }
            next = self.next_values(region);
        }
        Ok(())
    }

    /// Removes each region with a restriction that misspells a name, before any trial runs without that restriction. Any other
    /// unknown name may be a choice that only some values lead to, so it only gets a warning.
    fn drop_misspelt(&self, regions: &mut BTreeSet<String>) {
        for region in regions.clone() {
            let visits = || self.inputs_of(&region).map(|input| &input.first);
            let made =
                BTreeSet::from_iter(visits().flat_map(|visit| &visit.choices).map(|choice| &*choice.name));
            let unknown =
                BTreeSet::from_iter(visits().flat_map(restricted).filter(|name| !made.contains(name)));
            for name in unknown {
                match made.iter().chain(&["size"]).find(|known| is_misspelling(name, known)) {
                    Some(meant) => {
                        regions.remove(&region);
                        eprintln!(
                            "warning: region `{region}` is not tuned, since a restriction names `{name}`, which it never \
                             chose; did you mean `{meant}`?"
                        );
                    }
                    None => eprintln!(
                        "warning: a restriction of region `{region}` names `{name}`, which it has not chosen; unless other \
                         values lead to that choice, the region will not be tuned"
                    ),
                }
            }
        }
    }

    /// Removes each region with a restriction that names a choice which no trial has made.
    fn drop_wrongly_restricted(&self, regions: &mut BTreeSet<String>) {
        for Input { first, .. } in self.inputs.values() {
            let is_unknown =
                |name: &&str| self.choices.get(&first.name).is_none_or(|made| !made.contains_key(*name));
            if let Some(name) = restricted(first).find(is_unknown)
                && regions.remove(&first.name)
            {
                eprintln!(
                    "warning: region `{}` is not tuned, since a restriction names `{name}`, which it never chose",
                    first.name
                );
            }
        }
    }

    /// Times the promising trials of these regions again, in turns.
    fn confirm(&mut self, regions: &BTreeSet<String>) -> Result<()> {
        let mut trials = std::mem::take(&mut self.trials);
        trials.retain(|trial| {
            regions.contains(&trial.region)
                && self.inputs_of(&trial.region).any(|input| input.is_promising(&trial.forced))
        });
        for _ in 0..ROUNDS {
            for trial in &trials {
                let Some(success) = &trial.success else { continue };
                let outcome = self.run(success.plan.path(), None)?;
                if outcome.as_ref().err().is_none_or(Failure::is_final) {
                    self.note(&trial.region, &trial.forced, outcome);
                }
            }
        }
        Ok(())
    }
}

/// Tunes the choices that a first run made, and stores what is found. Returns a plan that has only the choices, or
/// `None` if there are none.
pub(crate) fn tune_regions(
    tuner: &mut Tuner,
    directory: &Directory,
    options: &CaptureOptions,
    first_run: FirstRun,
    budget: u32,
) -> Result<Option<NamedTempFile>> {
    let command = Digest::of(&command_bytes(&options.command));
    let with_choices = first_run.visits.iter().filter(|visit| !visit.choices.is_empty());
    let mut names = BTreeSet::from_iter(with_choices.map(|visit| visit.name.clone()));
    let mut records = tuner.regions()?;
    records.retain(|record| record.command != command);
    if names.is_empty() {
        tuner.set_regions(&records)?;
        return Ok(None);
    }
    if first_run.visits.iter().all(|visit| visit.outputs.is_empty()) {
        eprintln!(
            "warning: no region declares an output, so a value that gives a wrong result would go unnoticed"
        );
    }
    let mut inputs = BTreeMap::new();
    for visit in first_run.visits {
        let record = Record {
            command,
            name: visit.name.clone(),
            size: visit.size,
            observed: visit.observed.clone(),
            attempts: Vec::new(),
        };
        inputs.insert(visit.kind(), Input { first: visit, record });
    }
    let deadline = GRACE + SLOWDOWN * first_run.elapsed;
    let mut search = RegionSearch {
        tuner,
        directory,
        options,
        budget,
        deadline,
        inputs,
        choices: BTreeMap::new(),
        trials: Vec::new(),
    };
    search.drop_misspelt(&mut names);
    for name in &names {
        search.search_region(name, (budget as usize).div_ceil(names.len()))?;
    }
    search.drop_wrongly_restricted(&mut names);
    search.confirm(&names)?;

    for Input { record, .. } in search.inputs.into_values() {
        if names.contains(&record.name) && !record.attempts.is_empty() {
            records.push(record);
        }
    }
    search.tuner.set_regions(&records)?;
    save_plan(search.tuner.regions_only(regions::plans(&records))).map(Some)
}
