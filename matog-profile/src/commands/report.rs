//! `matog report`: what was chosen, and why.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::directory::Directory;
use crate::output::print;
use crate::report::page;
use crate::tune::conclusions;

#[derive(clap::Args)]
pub(crate) struct ReportOptions {
    /// Also write a page with charts
    #[arg(long, value_name = "F")]
    html: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn report(directory: &Directory, options: &ReportOptions) -> Result<()> {
    let is_detailed = options.html.is_some();
    let reports =
        Vec::from_iter(conclusions(directory, None, is_detailed)?.into_iter().map(|tuned| tuned.report));
    if let Some(path) = &options.html {
        std::fs::write(path, page(&reports)?).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if options.json {
        return print(serde_json::json!({ "devices": reports }));
    }
    for report in &reports {
        print(format_args!("On {}:\n{report:#}", report.device))?;
    }
    Ok(())
}
