//! `matog analyze`: measures of recorded spaces, and of profiles.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{print, table};
use crate::analysis::{Measures, measures, portability};
use crate::directory::Directory;
use crate::recorded::Recording;

#[derive(clap::Args)]
pub(crate) struct AnalyzeOptions {
    /// A Kernel Tuner cache, a T4 file, or a profile's directory
    #[arg(required = true, value_name = "SPACE")]
    spaces: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn analyze(options: &AnalyzeOptions) -> Result<()> {
    // Each has its name, and a key that it shares with those of the same launches on other devices.
    let mut spaces = Vec::new();
    for path in &options.spaces {
        if !path.is_dir() {
            spaces.push((path.display().to_string(), String::new(), Recording::load(path)?));
            continue;
        }
        let store = Directory::read_only(path)?.store()?;
        let count = spaces.len();
        for site in store.sites()? {
            let recording = Recording::measured(&store.measurements(site.id)?);
            spaces.extend(
                recording
                    .ok()
                    .map(|recording| (format!("{} on {}", site.kernel, site.device), site.key, recording)),
            );
        }
        ensure!(
            spaces.len() > count,
            "nothing has been measured in {}; run `matog tune` first",
            path.display()
        );
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    spaces.iter().for_each(|(_, key, recording)| groups.entry(key).or_default().push(recording));
    let each = Vec::from_iter(groups.values().filter_map(|group| portability(group)));
    let portability = (!each.is_empty()).then(|| each.iter().sum::<f64>() / each.len() as f64);
    let spaces = Vec::from_iter(spaces.iter().map(|(name, _, recording)| measures(name, recording)));
    if options.json {
        return print(serde_json::json!({ "spaces": spaces, "portability": portability }));
    }
    let row =
        |Measures { name, configurations, failed, best_ms, median_ms, impact, difficulty }: &Measures| {
            let figures = [
                format!("{best_ms:.4}"),
                format!("{median_ms:.4}"),
                format!("{impact:.2}"),
                format!("{difficulty:.2}"),
            ];
            [name.clone(), configurations.to_string(), failed.to_string()]
                .into_iter()
                .chain(figures)
                .collect()
        };
    let header = ["space", "configurations", "failed", "best ms", "median ms", "impact", "difficulty"];
    let portability = portability
        .map_or("none, since no configuration ran in all".to_owned(), |value| format!("{value:.3}"));
    print(format_args!(
        "{}\nA lower difficulty is harder. Portability: {portability}",
        table(&header, &Vec::from_iter(spaces.iter().map(row)), 1..7)
    ))
}
