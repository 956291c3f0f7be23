//! Divides the sites among the GPUs of one model, which then work side by side.
//!
//! Two cards of a model differ by a few percent. So all variants of a site are measured on one of them.

use anyhow::Result;

use super::measurer::Measurer;
use super::task::Task;
use super::workload::ProfiledSite;

fn gpu_key(site: &ProfiledSite) -> impl serde::Serialize + use<> {
    ("gpu", site.key)
}

/// The ordinal of a GPU for each of these sites. A site keeps the GPU that was [noted](assign) for it, unless that is gone or
/// has its share of the sites.
pub(super) fn choose<'a>(
    measurer: &Measurer,
    sites: impl Iterator<Item = &'a ProfiledSite>,
) -> Result<Vec<usize>> {
    let earlier: Vec<_> = sites.map(|site| measurer.fact(&gpu_key(site))).collect::<Result<_>>()?;
    Ok(divide(&earlier, &measurer.ordinals()))
}

/// Sites with no `earlier` GPU are dealt out in turn, so the first few go to different ones.
fn divide(earlier: &[Option<usize>], ordinals: &[usize]) -> Vec<usize> {
    if ordinals.is_empty() {
        return vec![0; earlier.len()];
    }
    let share = earlier.len().div_ceil(ordinals.len());
    let mut counts = vec![0; ordinals.len()];
    let mut kept = Vec::new();
    for earlier in earlier {
        let gpu = (0..ordinals.len()).find(|&gpu| Some(ordinals[gpu]) == *earlier && counts[gpu] < share);
        if let Some(gpu) = gpu {
            counts[gpu] += 1;
        }
        kept.push(gpu);
    }
    let mut least_busy = || {
        let gpu = (0..ordinals.len()).min_by_key(|&gpu| counts[gpu]).expect("there is a GPU");
        counts[gpu] += 1;
        gpu
    };
    kept.into_iter().map(|gpu| ordinals[gpu.unwrap_or_else(&mut least_busy)]).collect()
}

/// Gives each task its GPU, and notes that for a resumed run. The costliest tasks come first, and get the longest searches.
pub(super) fn assign(measurer: &mut Measurer, tasks: &mut [Task]) -> Result<()> {
    let ordinals = choose(measurer, tasks.iter().map(|task| task.site))?;
    let has_choice = measurer.ordinals().len() > 1;
    for (task, ordinal) in tasks.iter_mut().zip(ordinals) {
        task.gpu = ordinal;
        if has_choice && measurer.fact(&gpu_key(task.site))? != Some(ordinal) {
            measurer.set_fact(&gpu_key(task.site), &ordinal)?;
        }
    }
    for_each_task(measurer, tasks, renew_energies)
}

/// Measures a task's energies again if any is another GPU's. A time is a ratio to the base on the same card, and an energy
/// is not.
pub(super) fn renew_energies(measurer: &mut Measurer, task: &mut Task) -> Result<()> {
    let key = ("gpu of energies", task.site.key);
    if measurer.is_stopped || !task.goal.needs_energy() || measurer.fact(&key)?.unwrap_or(0) == task.gpu {
        return Ok(());
    }
    let mut variants = Vec::new();
    for measurement in &mut task.measured {
        if measurement.joules.take().is_some() {
            variants.push(measurement.variant.clone());
        }
    }
    measurer.measure(task, &variants)?;
    measurer.set_fact(&key, &task.gpu)
}

/// Does some work on each task, on its GPU.
pub(super) fn for_each_task(
    measurer: &mut Measurer,
    tasks: &mut [Task],
    work: impl Fn(&mut Measurer, &mut Task) -> Result<()> + Sync,
) -> Result<()> {
    any_task(measurer, tasks, |measurer, task| work(measurer, task).map(|()| false)).map(drop)
}

/// As [`for_each_task`]. Returns whether the work returned `true` for any.
pub(super) fn any_task(
    measurer: &mut Measurer,
    tasks: &mut [Task],
    work: impl Fn(&mut Measurer, &mut Task) -> Result<bool> + Sync,
) -> Result<bool> {
    let items = tasks.iter_mut().map(|task| (task.gpu, task));
    let answers = on_each_gpu(measurer, items, |measurer, tasks| {
        tasks.into_iter().map(|task| work(measurer, task)).collect()
    })?;
    Ok(answers.contains(&true))
}

/// Calls `work` for all GPUs at once, each with its own items in their order, and joins the results. An item comes after the
/// ordinal of its GPU. If one GPU's work fails, the others finish theirs before the error is returned.
pub(super) fn on_each_gpu<T: Send, R: Send>(
    measurer: &mut Measurer,
    items: impl IntoIterator<Item = (usize, T)>,
    work: impl Fn(&mut Measurer, Vec<T>) -> Result<Vec<R>> + Sync,
) -> Result<Vec<R>> {
    let ordinals = measurer.ordinals();
    if ordinals.len() <= 1 {
        return work(measurer, items.into_iter().map(|(_, item)| item).collect());
    }
    let mut shares = Vec::from_iter(ordinals.iter().map(|_| Vec::new()));
    for (ordinal, item) in items {
        let gpu = ordinals.iter().position(|&own| own == ordinal).expect("items are for the measurer's GPUs");
        shares[gpu].push(item);
    }
    let outcomes = measurer.split(|parts| {
        std::thread::scope(|scope| {
            let work = &work;
            let mut threads = Vec::new();
            for (part, share) in parts.iter_mut().zip(shares) {
                threads.push(scope.spawn(move || work(part, share)));
            }
            let joined = threads.into_iter().map(|thread| thread.join());
            Vec::from_iter(
                joined.map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            )
        })
    });
    let mut results = Vec::new();
    for outcome in outcomes {
        results.extend(outcome?);
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_sites_are_dealt_out_in_turn() {
        assert_eq!(divide(&[None; 5], &[0, 2, 3]), [0, 2, 3, 0, 2]);
    }

    #[test]
    fn a_site_moves_only_if_its_gpu_is_gone_or_has_too_many() {
        assert_eq!(divide(&[None, Some(0), Some(2)], &[0, 1, 2]), [1, 0, 2]);
        assert_eq!(divide(&[Some(0), Some(1), Some(2), Some(0)], &[0, 2]), [0, 2, 2, 0]);
        assert_eq!(divide(&[Some(1); 4], &[0, 1]), [1, 1, 0, 0]);
    }
}
