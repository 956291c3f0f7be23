//! `matog analyze`: measures of recorded spaces, and of profiles.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::analysis::{Measures, measures, portability};
use crate::directory::Directory;
use crate::output::{print, table};
use crate::recorded::Recording;

#[derive(clap::Args)]
pub(crate) struct AnalyzeOptions {
    /// A Kernel Tuner cache, a T4 file, KTT's JSON, or a profile's directory
    #[arg(required = true, value_name = "SPACE")]
    spaces: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct NamedSpace {
    name: String,
    /// Spaces of the same launches on other devices have the same key. All files have the empty one.
    key: String,
    recording: Recording,
}

/// A space for each kind of launch that a profile has measured on each device.
fn profiled_spaces(path: &Path) -> Result<Vec<NamedSpace>> {
    let store = Directory::read_only(path)?.store()?;
    let mut spaces = Vec::new();
    for site in store.sites()? {
        if let Ok(recording) = Recording::measured(&store.measurements(site.id)?) {
            let name = format!("{} on {}", site.kernel, site.device);
            spaces.push(NamedSpace { name, key: site.key, recording });
        }
    }
    ensure!(!spaces.is_empty(), "nothing has been measured in {}; run `matog tune` first", path.display());
    Ok(spaces)
}

/// The mean over all keys of the portability among the spaces that have that key.
fn mean_portability(spaces: &[NamedSpace]) -> Option<f64> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for space in spaces {
        by_key.entry(&space.key).or_default().push(&space.recording);
    }
    let each = Vec::from_iter(by_key.values().filter_map(|recordings| portability(recordings)));
    if each.is_empty() { None } else { Some(each.iter().sum::<f64>() / each.len() as f64) }
}

fn row(measures: &Measures) -> Vec<String> {
    vec![
        measures.name.clone(),
        measures.configurations.to_string(),
        measures.failed.to_string(),
        format!("{:.4}", measures.best_ms),
        format!("{:.4}", measures.median_ms),
        format!("{:.2}", measures.impact),
        format!("{:.2}", measures.difficulty),
    ]
}

pub(super) fn analyze(options: &AnalyzeOptions) -> Result<()> {
    let mut spaces = Vec::new();
    for path in &options.spaces {
        if path.is_dir() {
            spaces.extend(profiled_spaces(path)?);
        } else {
            let name = path.display().to_string();
            spaces.push(NamedSpace { name, key: String::new(), recording: Recording::load(path)? });
        }
    }
    let portability = mean_portability(&spaces);
    let all_measures = Vec::from_iter(spaces.iter().map(|space| measures(&space.name, &space.recording)));
    if options.json {
        return print(serde_json::json!({ "spaces": all_measures, "portability": portability }));
    }
    let header = ["space", "configurations", "failed", "best ms", "median ms", "impact", "difficulty"];
    let table = table(&header, &Vec::from_iter(all_measures.iter().map(row)), 1..7);
    let portability = match portability {
        Some(value) => format!("{value:.3}"),
        None => "none, since no configuration ran in all".to_owned(),
    };
    print(format_args!("{table}\nA lower difficulty is harder. Portability: {portability}"))
}
