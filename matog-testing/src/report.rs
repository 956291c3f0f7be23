//! What the benchmarks share: their command line and their report.

use clap::Parser;
use serde_json::{Map, Value, json};

#[derive(Parser)]
struct Options {
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Run only these parts, where a benchmark has several
    parts: Vec<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Figures go to standard output. A benchmark prints its details to standard error.
pub struct Report {
    json: bool,
    parts: Vec<String>,
    figures: Map<String, Value>,
}

impl Report {
    pub fn from_args() -> Self {
        let Options { json, parts, .. } = Options::parse();
        Self { json, parts, figures: Map::new() }
    }

    pub fn wants(&self, part: &str) -> bool {
        self.parts.is_empty() || self.names(part)
    }

    pub fn names(&self, part: &str) -> bool {
        self.parts.iter().any(|wanted| wanted == part)
    }

    /// Adds a ratio for which higher is better.
    pub fn figure(&mut self, name: &str, value: f64, target: Option<f64>) {
        self.figures.insert(name.to_owned(), value.into());
        let verdict = |target| format!("target {target}: {}", if value >= target { "met" } else { "MISSED" });
        if !self.json {
            println!("{name:32} {value:8.3}  {}", target.map(verdict).unwrap_or_default());
        }
    }

    pub fn finish(self) {
        if self.json {
            println!("{}", json!({ "figures": self.figures }));
        }
    }
}

pub fn is_simulated(device: &matog_runtime::__testing::Properties) -> bool {
    device.name.starts_with("Simulated")
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
