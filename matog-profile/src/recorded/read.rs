//! Reads Kernel Tuner's caches and T4 files as the tools really write them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::search::Configuration;

/// The most bytes in a file, after unpacking.
const MAX_BYTES: u64 = 1 << 30;

/// Older versions of Kernel Tuner write this time for a failure.
const FAILED_TIME: f64 = 1e20;

/// A configuration, its time in milliseconds unless it failed, and its compile time in the file's own unit.
pub(super) type Row = (Configuration, Option<f64>, Option<f64>);

#[derive(Deserialize)]
struct File {
    tune_params_keys: Option<Vec<String>>,
    cache: Option<Map<String, Value>>,
    results: Option<Vec<T4Result>>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct T4Result {
    configuration: Configuration,
    invalidity: String,
    #[serde(default)]
    measurements: Vec<Value>,
    #[serde(default)]
    times: Value,
}

pub(super) fn rows(path: &Path) -> Result<Vec<Row>> {
    let file = std::fs::File::open(path)?;
    let too_large = "it is larger than the limit of 1 GiB";
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_large);
    let reader: Box<dyn Read> = match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("gz") => {
            Box::new(flate2::read::MultiGzDecoder::new(file))
        }
        _ => Box::new(file),
    };
    let mut text = String::new();
    reader
        .take(MAX_BYTES + 1)
        .read_to_string(&mut text)
        .context("it is not UTF-8 text, or gzip named `.gz`")?;
    ensure!(text.len() as u64 <= MAX_BYTES, too_large);
    parse(&text)
}

fn parse(text: &str) -> Result<Vec<Row>> {
    let text = text.trim_start_matches('\u{feff}').trim_end();
    // Kernel Tuner closes its cache only when it finishes.
    let closed = text.strip_suffix(',').map(|open| format!("{open}}}}}"));
    let file: File = serde_json::from_str(closed.as_deref().unwrap_or(text))
        .context("it is no Kernel Tuner cache or T4 file")?;
    match (file.tune_params_keys, file.cache, file.results) {
        (Some(names), Some(cache), _) => {
            cache.iter().map(|(key, entry)| cached(&names, key, entry)).collect()
        }
        (.., Some(results)) => {
            let unit = file.metadata["timeunit"].as_str().unwrap_or("milliseconds");
            let permitted = results.into_iter().filter(|result| result.invalidity != "constraints");
            permitted.map(|result| t4(result, unit)).collect()
        }
        _ => bail!("it has neither Kernel Tuner's `cache` and `tune_params_keys` nor T4's `results`"),
    }
}

fn usable(time: &f64) -> bool {
    *time > 0.0 && *time < FAILED_TIME
}

fn cached(names: &[String], key: &str, entry: &Value) -> Result<Row> {
    let value = |name: &String| {
        Ok((name.clone(), entry.get(name).with_context(|| format!("entry `{key}` lacks `{name}`"))?.clone()))
    };
    let time = entry["time"].as_f64().filter(|time| usable(time) && entry["__error__"].is_null());
    Ok((names.iter().map(value).collect::<Result<_>>()?, time, entry["compile_time"].as_f64()))
}

fn t4(result: T4Result, file_unit: &str) -> Result<Row> {
    let named = |name: &str| result.measurements.iter().find(|measurement| measurement["name"] == name);
    let (time, unit) = match named("time").or_else(|| named("TotalDuration")) {
        Some(measurement) => {
            (measurement["value"].as_f64(), measurement["unit"].as_str().filter(|unit| !unit.is_empty()))
        }
        None => {
            let runs: Vec<_> =
                result.times["runtimes"].as_array().into_iter().flatten().filter_map(Value::as_f64).collect();
            (Some(runs.iter().sum::<f64>() / runs.len() as f64), None)
        }
    };
    let per_millisecond = match &*unit.unwrap_or(file_unit).to_lowercase() {
        "s" | "seconds" => 1e-3,
        // The first is how Kernel Tuner spells it.
        "miliseconds" | "milliseconds" | "ms" => 1.0,
        "microseconds" | "us" => 1e3,
        "nanoseconds" | "ns" => 1e6,
        other => bail!("`{other}` is no unit of time"),
    };
    let time = time.filter(|time| usable(time) && result.invalidity == "correct");
    let compiling = result.times["compilation_time"].as_f64().or(result.times["compilation"].as_f64());
    Ok((result.configuration, time.map(|time| time / per_millisecond), compiling))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(text: &str) -> Vec<Option<f64>> {
        parse(text).unwrap().into_iter().map(|(_, time, _)| time).collect()
    }

    #[test]
    fn an_interrupted_cache_with_each_kind_of_failure_is_read() {
        let text = r#"{"device_name": "", "tune_params_keys": ["x"], "cache": {
            "1": {"x": 1, "time": 2.5},
            "2": {"x": 2, "time": "CompilationFailedConfig"},
            "3": {"x": 3, "__error__": "RuntimeFailedConfig"},
            "4": {"x": 4, "time": 1e20},"#;
        assert_eq!(times(&format!("\u{feff}{text}\r\n")), [Some(2.5), None, None, None]);
    }

    #[test]
    fn t4_is_read_by_invalidity_and_unit() {
        let text = r#"{"metadata": {"timeunit": "miliseconds"}, "results": [
            {"configuration": {"x": 1}, "invalidity": "correct", "correctness": 0,
             "measurements": [{"name": "time", "value": 2, "unit": ""}]},
            {"configuration": {"x": 2}, "invalidity": "correct",
             "measurements": [{"name": "TotalDuration", "value": 500, "unit": "Microseconds"}]},
            {"configuration": {"x": 3}, "invalidity": "correctness", "correctness": 1,
             "measurements": [{"name": "time", "value": 0.1}]},
            {"configuration": {"x": 4}, "invalidity": "constraints"},
            {"configuration": {"x": 5}, "invalidity": "correct", "times": {"runtimes": [1, 2]}}]}"#;
        assert_eq!(times(text), [Some(2.0), Some(0.5), None, Some(1.5)]);
    }

    #[test]
    fn another_file_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "no Kernel Tuner cache"),
            ("{}", "neither"),
            (r#"{"tune_params_keys": ["x"], "cache": {"1": 5}}"#, "entry `1` lacks `x`"),
        ] {
            assert!(format!("{:#}", parse(text).unwrap_err()).contains(cause), "{text}");
        }
    }
}
