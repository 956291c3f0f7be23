//! Runs the program again under other values of its choices, with its kernels tuned for each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use matog_runtime::__profiler::{
    Assignment, Digest, Plan, RegionPlan, Section, Tree, VISITS_VARIABLE, Visit, permits,
};
use tempfile::NamedTempFile;

use super::{Attempt, Record};
use crate::blame::Ending;
use crate::commands::{CaptureOptions, application, visits};
use crate::directory::{Directory, command_bytes};
use crate::interrupt;
use crate::measurement::{ATTEMPTS, Failure, FailureKind};
use crate::search::{Knob, Search, Space, Strategy};
use crate::tune::Tuning;
use crate::worker::difference;

/// Values that are within this factor of the best on some input are timed so many more times.
const PROMISING: f64 = 1.5;
const ROUNDS: usize = 6;

/// A run may take this many times as long as the first, plus the grace, which is for compiling.
const SLOWDOWN: u32 = 20;
const GRACE: Duration = Duration::from_secs(60);

/// A run's time is the sum of these waits, so it leaves out any time that the job was suspended.
const POLL: Duration = Duration::from_millis(20);

/// The values that are forced on one region, while the others keep their defaults.
struct Trial {
    region: String,
    forced: Assignment,
    /// With the kernels' tuning, and the region's seconds in the first run. `None` if it failed.
    outcome: Option<(NamedTempFile, f64)>,
}

struct Trials<'a> {
    tuning: &'a mut Tuning,
    directory: &'a Directory,
    options: &'a CaptureOptions,
    deadline: Duration,
    /// Each kind of visit as the first run made it, and what is known of it.
    records: BTreeMap<Digest, (Visit, Record)>,
    /// The values of each choice in each region, as far as they have been seen.
    knobs: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    trials: Vec<Trial>,
}

fn save(section: Section) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    Plan { sections: vec![section], code: Vec::new() }.save(file.path())?;
    Ok(file)
}

/// How a visit's outputs differ from those of the first.
fn mismatch(first: &Visit, visit: &Visit) -> Option<String> {
    if !first
        .outputs
        .iter()
        .map(|o| (&o.name, &o.schema))
        .eq(visit.outputs.iter().map(|o| (&o.name, &o.schema)))
    {
        return Some("it declares other outputs".to_owned());
    }
    first.outputs.iter().zip(&visit.outputs).find_map(|(first, own)| {
        match first.records.len() == own.records.len() {
            true => Some(
                own.name.clone()
                    + &difference(&own.schema, &first.records, &own.records, own.tolerance)?
                    + " as with the first values",
            ),
            false => Some(format!("`{}` has another length", own.name)),
        }
    })
}

impl Trials<'_> {
    /// Runs the program quietly under a plan. The inner error is the program's own.
    fn run(&self, plan: &Path, prepare: impl FnOnce(&mut Command)) -> Result<Result<Vec<Visit>, Failure>> {
        let journal = tempfile::tempdir()?;
        let log = NamedTempFile::new()?;
        let mut command = application(&self.options.command);
        command.env(VISITS_VARIABLE, journal.path()).env("MATOG_PLAN", plan).env("MATOG_ADAPT", "plan");
        // A failure is reported by the last thing that the program said, which a backtrace would bury.
        command.env("RUST_BACKTRACE", "0").env("RUST_LIB_BACKTRACE", "0");
        prepare(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen()?));
        let mut child = command.spawn().context("cannot run the program again")?;
        let mut elapsed = Duration::ZERO;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if elapsed > self.deadline {
                child.kill().and_then(|()| child.wait())?;
                return Ok(Err(Failure::hang(self.deadline)));
            }
            std::thread::sleep(POLL);
            elapsed += POLL;
        };
        interrupt::check()?;
        if !status.success() {
            let log = String::from_utf8_lossy(&std::fs::read(log.path())?).into_owned();
            let said =
                log.lines().rfind(|line| !line.is_empty() && !line.starts_with("note:")).unwrap_or_default();
            let is_killed = Ending::of(status) == Ending::Killed;
            let kind = if is_killed { FailureKind::Machine } else { FailureKind::Fault };
            return Ok(Err(Failure::diagnose(kind, format_args!("{status}: {said}"))));
        }
        visits(journal.path()).map(Ok)
    }

    /// Notes one run. Returns the region's seconds in it, unless it failed or any region's output was wrong.
    fn note(
        &mut self,
        region: &str,
        forced: &Assignment,
        outcome: Result<Vec<Visit>, Failure>,
    ) -> Option<f64> {
        let wrong = |visit: &Visit| mismatch(&self.records.get(&visit.kind())?.0, visit);
        let visits = outcome.as_deref().unwrap_or_default();
        let failure = outcome
            .as_ref()
            .err()
            .cloned()
            .or_else(|| Some(Failure::new(FailureKind::Wrong, visits.iter().find_map(wrong)?)));
        for (visit, choice) in
            visits.iter().flat_map(|visit| visit.choices.iter().map(move |choice| (visit, choice)))
        {
            self.knobs
                .entry(visit.name.clone())
                .or_default()
                .entry(choice.name.clone())
                .or_insert(choice.values.clone());
        }
        let mut total = 0.0;
        for (kind, (_, record)) in self.records.iter_mut().filter(|(_, (first, _))| first.name == region) {
            let visit = visits.iter().find(|visit| visit.kind() == *kind);
            let choices = visit.map_or_else(|| forced.clone(), Visit::assignment);
            let outcome = match (&failure, visit) {
                (Some(failure), _) => Err(failure.clone()),
                (None, Some(visit)) => Ok(vec![visit.seconds]),
                (None, None) => continue,
            };
            total += visit.map_or(0.0, |visit| visit.seconds);
            match (record.attempts.iter_mut().find(|attempt| attempt.choices == choices), outcome) {
                (Some(Attempt { outcome: Ok(known), .. }), Ok(more)) => known.extend(more),
                (Some(attempt), failed @ Err(_)) => attempt.outcome = failed,
                (Some(_), Ok(_)) => {}
                (None, outcome) => record.attempts.push(Attempt { choices, outcome }),
            }
        }
        failure.is_none().then_some(total)
    }

    /// Captures a run with these values, tunes its kernels, and runs it under that plan.
    fn tune_and_run(
        &mut self,
        region: &str,
        forced: &Assignment,
        share: u32,
    ) -> Result<Result<(NamedTempFile, Vec<Visit>), Failure>> {
        let regions = vec![RegionPlan { name: region.to_owned(), choices: Tree::leaf(forced.clone()) }];
        let bare = self.tuning.bare(regions.clone());
        let forcing = save(bare.clone())?;
        let incoming = self.directory.incoming()?;
        if let Err(failure) =
            self.run(forcing.path(), |command| self.options.arm(command, incoming.path()))?
        {
            return Ok(Err(failure));
        }
        let section = self.tuning.one_run(&self.options.command, incoming.path(), share)?;
        let plan = save(Section { regions, ..section.unwrap_or(bare) })?;
        Ok(self.run(plan.path(), |_| ())?.map(|visits| (plan, visits)))
    }

    /// Tries these values, and again where the machine may have been to blame for a failure.
    fn attempt(&mut self, region: &str, forced: Assignment, share: u32) -> Result<()> {
        let mut ran = self.tune_and_run(region, &forced, share)?;
        for attempt in 1..ATTEMPTS {
            let is_doubtful =
                |failure: &Failure| !failure.is_final() || failure.kind == FailureKind::Hang && attempt == 1;
            if ran.as_ref().is_err_and(is_doubtful) {
                ran = self.tune_and_run(region, &forced, share)?;
            }
        }
        let outcome = match ran {
            Ok((plan, visits)) => self.note(region, &forced, Ok(visits)).map(|seconds| (plan, seconds)),
            // With the defaults, any failure is noted, and ends the profile.
            Err(failure) if failure.is_final() || forced.is_empty() => {
                self.note(region, &forced, Err(failure)).and(None)
            }
            Err(failure) => {
                eprintln!("warning: these values could not be measured this time: {}", failure.message);
                None
            }
        };
        self.trials.push(Trial { region: region.to_owned(), forced, outcome });
        Ok(())
    }

    /// The values to try next in a region.
    fn next(&self, region: &str) -> Option<Assignment> {
        let knob = |(name, values): (&String, &Vec<String>)| {
            Knob::new(
                name,
                values
                    .iter()
                    .map(|text| text.parse::<i64>().map_or(text.as_str().into(), Into::into))
                    .collect(),
            )
        };
        let choices = &self.knobs[region];
        let own = || self.records.values().filter(|(first, _)| first.name == region);
        let assignment = |point: &Vec<usize>| {
            Assignment::from_iter(
                choices.iter().zip(point).map(|((name, values), &i)| (name.clone(), values[i].clone())),
            )
        };
        let is_permitted = |point: &Vec<usize>| {
            own().any(|(first, _)| {
                permits(&first.restrictions, first.size, &assignment(point)).unwrap_or(false)
            })
        };
        let space = Space::new(choices.iter().map(knob).collect(), vec![0; choices.len()], is_permitted);
        let mut search = Search::new(&space, Strategy::Guided, 0, &[]);
        for Trial { forced, outcome, .. } in self.trials.iter().filter(|trial| trial.region == region) {
            let index = |(name, values): (&String, &Vec<String>)| {
                values.iter().position(|value| Some(value) == forced.get(name)).unwrap_or(0)
            };
            search.tell(choices.iter().map(index).collect(), outcome.as_ref().map(|(_, seconds)| *seconds));
        }
        // A choice that is made only under some values of another makes no difference under the rest.
        let is_known = |values: &Assignment| {
            let is_part = |attempt: &Attempt| {
                attempt.choices.iter().all(|(name, value)| values.get(name) == Some(value))
            };
            own().all(|(first, record)| {
                record.attempts.iter().any(is_part)
                    || !permits(&first.restrictions, first.size, values).unwrap_or(false)
            })
        };
        std::iter::from_fn(|| search.ask())
            .take(1024)
            .map(|point| assignment(&point))
            .find(|values| !is_known(values))
    }

    fn is_promising(&self, trial: &Trial) -> bool {
        self.records.values().filter(|(first, _)| first.name == trial.region).any(|(_, record)| {
            let best = record.attempts.iter().map(Attempt::seconds).fold(f64::INFINITY, f64::min);
            let is_own = |attempt: &&Attempt| {
                attempt
                    .choices
                    .iter()
                    .all(|(name, value)| trial.forced.get(name).is_none_or(|own| own == value))
            };
            record.attempts.iter().filter(is_own).any(|attempt| attempt.seconds() <= PROMISING * best)
        })
    }
}

/// Tunes the choices that a first run made in this time, and stores what is found. Returns a plan that has
/// only the choices, or `None` if there are none.
pub(crate) fn explore(
    tuning: &mut Tuning,
    directory: &Directory,
    options: &CaptureOptions,
    (first, elapsed): (Vec<Visit>, Duration),
    budget: u32,
) -> Result<Option<NamedTempFile>> {
    let command = Digest::of(&command_bytes(&options.command));
    let mut regions = BTreeSet::from_iter(
        first.iter().filter(|visit| !visit.choices.is_empty()).map(|visit| visit.name.clone()),
    );
    let mut kept = tuning.regions()?;
    kept.retain(|record| record.command != command);
    if regions.is_empty() {
        return tuning.set_regions(&kept).map(|()| None);
    }
    if first.iter().all(|visit| visit.outputs.is_empty()) {
        eprintln!(
            "warning: no region declares an output, so a value that gives a wrong result would go unnoticed"
        );
    }
    let record = |visit: Visit| {
        let record = Record {
            command,
            name: visit.name.clone(),
            size: visit.size,
            observed: visit.observed.clone(),
            attempts: Vec::new(),
        };
        (visit.kind(), (visit, record))
    };
    let records = first.into_iter().map(record).collect();
    let deadline = GRACE + SLOWDOWN * elapsed;
    let mut all =
        Trials { tuning, directory, options, deadline, records, knobs: BTreeMap::new(), trials: Vec::new() };
    for region in &regions {
        let mut next = Some(Assignment::new());
        for _ in 0..(budget as usize).div_ceil(regions.len()) {
            let Some(forced) = next else { break };
            let values = String::from_iter(forced.iter().map(|(name, value)| format!(" {name}={value}")));
            eprintln!("running again with{}", if forced.is_empty() { " the defaults" } else { &values });
            let is_default = forced.is_empty();
            all.attempt(region, forced, budget)?;
            let failure =
                all.records.values().find_map(|(_, record)| record.attempts.first()?.outcome.as_ref().err());
            if let Some(Failure { kind, message }) = failure.filter(|_| is_default) {
                anyhow::bail!(
                    "the program {} when it ran again with the same choices: {message}",
                    kind.phrase()
                );
            }
            next = all.next(region);
        }
    }
    // A name may be a choice that only some values lead to, so a wrong one shows only now.
    for (first, _) in all.records.values() {
        let is_unknown =
            |name: &&str| all.knobs.get(&first.name).is_none_or(|made| !made.contains_key(*name));
        if let Some(name) = first.restricted().find(is_unknown).filter(|_| regions.remove(&first.name)) {
            eprintln!(
                "warning: region `{}` is not tuned, since a restriction names `{name}`, which it never chose",
                first.name
            );
        }
    }
    let mut trials = std::mem::take(&mut all.trials);
    trials.retain(|trial| regions.contains(&trial.region) && all.is_promising(trial));
    for Trial { region, forced, outcome } in trials.iter().cycle().take(ROUNDS * trials.len()) {
        if let Some((plan, _)) = outcome {
            let outcome = all.run(plan.path(), |_| ())?;
            if outcome.as_ref().err().is_none_or(Failure::is_final) {
                all.note(region, forced, outcome);
            }
        }
    }
    let is_tuned = |record: &Record| regions.contains(&record.name) && !record.attempts.is_empty();
    kept.extend(all.records.into_values().map(|(_, record)| record).filter(is_tuned));
    all.tuning.set_regions(&kept)?;
    save(all.tuning.bare(super::plans(&kept))).map(Some)
}
