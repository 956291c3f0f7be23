//! `matog merge`: joins the measurements of shards and devices, and plans for them all.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::directory::{Directory, entries};
use crate::store::Store;
use crate::tune::{Workload, replan};

#[derive(clap::Args)]
pub(crate) struct MergeOptions {
    /// The plan to write; its parts for other devices are kept
    #[arg(long, value_name = "F", default_value = "matog.plan")]
    plan: PathBuf,
    /// A shard's file, or another profile's directory [default: every file in D/shards]
    #[arg(value_name = "PART")]
    parts: Vec<PathBuf>,
}

pub(super) fn merge(directory: &Directory, options: &MergeOptions) -> Result<()> {
    let shards = || {
        entries(&directory.shards())
            .unwrap_or_default()
            .into_iter()
            .filter(|path| path.extension().is_some_and(|e| e == "sqlite"))
    };
    let file = |path: &PathBuf| if path.is_dir() { path.join(Store::FILE) } else { path.clone() };
    let paths = if options.parts.is_empty() {
        Vec::from_iter(shards())
    } else {
        options.parts.iter().map(file).collect()
    };
    let mut parts = Vec::new();
    for path in &paths {
        ensure!(path.is_file(), "{} does not exist", path.display());
        let part = Store::copy_of(path)?;
        for (device, machine) in part.machines()? {
            let own = Workload::load(directory, Some(machine.properties.backend.language()))?.digest();
            ensure!(
                part.fact(&device, Store::CAPTURES)? == Some(own),
                "{} was measured on other captures than those in {}, so nothing is merged",
                path.display(),
                directory.path.display()
            );
        }
        parts.push(part);
    }
    let store = directory.store()?;
    parts
        .iter()
        .zip(&paths)
        .try_for_each(|(part, path)| store.absorb(part).with_context(|| path.display().to_string()))?;
    // A shard's file is `DEVICE-I-of-N.sqlite`.
    let names = Vec::from_iter(paths.iter().filter_map(|path| path.file_stem()?.to_str()));
    let sets = names.iter().filter_map(|name| {
        Some((name.split_once('-')?.0, name.rsplit_once("-of-")?.1.parse::<usize>().ok()?))
    });
    for (device, count) in BTreeSet::from_iter(sets) {
        if let Some(number) =
            (1..=count).find(|number| !names.contains(&&*format!("{device}-{number}-of-{count}")))
        {
            eprintln!(
                "warning: shard {number}/{count} is not among the parts, so the plan may lack its work"
            );
        }
    }
    eprintln!("merged {} file(s)", parts.len());
    replan(directory, &options.plan, None).map(drop)
}
