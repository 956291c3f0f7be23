//! `matog merge`: joins the measurements of shards and devices, and plans for them all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::directory::Directory;
use crate::files::entries;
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

/// The files of the stores to merge.
fn store_paths(directory: &Directory, parts: &[PathBuf]) -> Vec<PathBuf> {
    if parts.is_empty() {
        let mut shards = entries(&directory.shards()).unwrap_or_default();
        shards.retain(|path| path.extension().is_some_and(|extension| extension == "sqlite"));
        return shards;
    }
    parts.iter().map(|path| if path.is_dir() { path.join(Store::FILE) } else { path.clone() }).collect()
}

/// Opens a copy of a store, which must have been measured on the directory's captures.
fn open_part(directory: &Directory, path: &Path) -> Result<Store> {
    ensure!(path.is_file(), "{} does not exist", path.display());
    let part = Store::copy_of(path)?;
    for (device, machine) in part.machines()? {
        let captures = Workload::load(directory, Some(machine.properties.backend.language()))?.digest();
        ensure!(
            part.fact(&device, Store::CAPTURES)? == Some(captures),
            "{} was measured on other captures than those in {}, so nothing is merged",
            path.display(),
            directory.path.display()
        );
    }
    Ok(part)
}

/// A shard's file is named `DEVICE-I-of-N.sqlite`, which tells what other shards there should be.
fn warn_of_missing_shards(paths: &[PathBuf]) {
    let names = Vec::from_iter(paths.iter().filter_map(|path| path.file_stem()?.to_str()));
    let mut shard_counts = BTreeSet::new();
    for name in &names {
        if let Some((device, _)) = name.split_once('-')
            && let Some((_, count)) = name.rsplit_once("-of-")
            && let Ok(count) = count.parse::<usize>()
        {
            shard_counts.insert((device, count));
        }
    }
    for (device, count) in shard_counts {
        let is_missing = |number: &usize| !names.contains(&format!("{device}-{number}-of-{count}").as_str());
        if let Some(number) = (1..=count).find(is_missing) {
            eprintln!(
                "warning: shard {number}/{count} is not among the parts, so the plan may lack its work"
            );
        }
    }
}

pub(super) fn merge(directory: &Directory, options: &MergeOptions) -> Result<()> {
    let paths = store_paths(directory, &options.parts);
    // All parts are checked before any is merged.
    let parts: Vec<_> = paths.iter().map(|path| open_part(directory, path)).collect::<Result<_>>()?;
    let store = directory.store()?;
    for (part, path) in parts.iter().zip(&paths) {
        store.absorb(part).with_context(|| path.display().to_string())?;
    }
    warn_of_missing_shards(&paths);
    eprintln!("merged {} file(s)", parts.len());
    replan(directory, &options.plan, None)?;
    Ok(())
}
