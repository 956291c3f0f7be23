//! Makes plans and reports from the store alone. Nothing is measured.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use matog_runtime::__profiler::Plan;

use super::goal::Goal;
use super::measurer::Measurer;
use super::options::{Limits, existing_plan};
use super::stages::{self, Tuned};
use super::workload::Workload;
use crate::directory::Directory;
use crate::output::print;
use crate::store::{Store, StoredSite};
use crate::worker::Pool;

/// What the store's measurements say for each of its devices. Any `points` take the place of those that were
/// chosen before.
pub(crate) fn conclusions(
    directory: &Directory,
    points: Option<&[String]>,
    is_detailed: bool,
) -> Result<Vec<Tuned>> {
    let store = directory.store()?;
    let mut all = Vec::new();
    let mut goals = Vec::new();
    for (device_key, machine) in store.machines()? {
        let mut goal: Goal = store.fact(&device_key, Store::GOAL)?.unwrap_or_default();
        if let Some(points) = points {
            goal.points = points.to_vec();
        }
        let workload = Workload::load(directory, Some(machine.properties.backend.language()))?;
        let mut measurer = Measurer::new(directory.store()?, machine, goal.clone(), Pool::default())?;
        let tuned = stages::run(&mut measurer, &workload, Limits::default(), None, is_detailed)?;
        let own_points = Vec::from_iter(tuned.report.kernels.iter().flat_map(|kernel| &kernel.front));
        goal.points.retain(|id| own_points.iter().any(|point| point.id == *id));
        goals.push((device_key, goal));
        if !tuned.is_empty() {
            all.push(tuned);
        }
    }
    for id in points.unwrap_or_default() {
        ensure!(
            goals.iter().any(|(_, goal)| goal.points.contains(id)),
            "no front has a point `{id}`; `matog report` lists those of a profile with `--objective time,energy`"
        );
    }
    ensure!(!all.is_empty(), "nothing that is captured has been measured; run `matog tune` first");
    if points.is_some() {
        for (device_key, goal) in &goals {
            store.set_fact(device_key, Store::GOAL, goal)?;
        }
    }
    Ok(all)
}

/// The store's sites that the [`conclusions`] cover. It also has those of kernels that have been edited since.
pub(crate) fn current_sites(directory: &Directory, store: &Store) -> Result<Vec<StoredSite>> {
    let mut current = HashSet::new();
    for (device_key, machine) in store.machines()? {
        let workload = Workload::load(directory, Some(machine.properties.backend.language()))?;
        for site in &workload.sites {
            current.insert((device_key.clone(), site.key.to_string()));
        }
    }
    let mut sites = store.sites()?;
    sites.retain(|site| current.contains(&(site.device.clone(), site.key.clone())));
    Ok(sites)
}

/// Writes the plan for the [`conclusions`], and returns it.
pub(crate) fn replan(directory: &Directory, path: &Path, points: Option<&[String]>) -> Result<Plan> {
    let mut plan = existing_plan(path)?;
    for tuned in conclusions(directory, points, false)? {
        tuned.summary.print_warnings();
        print(format_args!("On {}:\n{tuned}", tuned.report.device))?;
        plan.insert(tuned.section);
    }
    plan.save(path)?;
    print(format_args!("Wrote {}", path.display()))?;
    Ok(plan)
}
