//! Reads Kernel Tuner's caches, T4 files and KTT's JSON as the tools really write them.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::json::{self, Parsed};
use super::ktt::KttResult;
use super::objective::{Objective, Ranking, is_time};
use crate::search::Configuration;

/// The most bytes in a file, after unpacking.
const MAX_BYTES: u64 = 1 << 30;

/// Older versions of Kernel Tuner write this time for a failure.
const FAILED_TIME: f64 = 1e20;

/// What is on record of one configuration. A failure has no time and no value.
#[derive(Clone, Copy, Default)]
pub(super) struct Results {
    pub milliseconds: Option<f64>,
    /// In the file's own unit.
    pub compile_time: Option<f64>,
    /// That of the objective, where there is another than the time.
    pub value: Option<f64>,
}

pub(super) type Row = (Configuration, Results);

pub(super) struct Table {
    pub rows: Vec<Row>,
    /// `None` for the time.
    pub objective: Option<Objective>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct File {
    tune_params_keys: Option<Vec<String>>,
    #[serde(default)]
    objective: Value,
    cache: Option<Map<String, Value>>,
    results: Option<Vec<T4Result>>,
    #[serde(default)]
    metadata: Value,
    #[serde(rename = "Results")]
    ktt_results: Option<Vec<KttResult>>,
    #[serde(default, rename = "Metadata")]
    ktt_metadata: Value,
}

#[derive(Deserialize)]
struct T4Result {
    configuration: Configuration,
    invalidity: String,
    #[serde(default)]
    objectives: Value,
    #[serde(default)]
    measurements: Vec<Value>,
    #[serde(default)]
    times: Value,
}

pub(super) fn table(path: &Path, ranking: &Ranking) -> Result<Table> {
    let file = std::fs::File::open(path)?;
    let too_large = "it is larger than the limit of 1 GiB";
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_large);
    let mut bytes = Vec::new();
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        match flate2::read::MultiGzDecoder::new(file).take(MAX_BYTES + 1).read_to_end(&mut bytes) {
            // What an unfinished archive holds is an unfinished text.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && !bytes.is_empty() => {}
            outcome => _ = outcome.context("it is named `.gz`, but is not gzip, or is damaged")?,
        }
    } else {
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(!bytes.starts_with(&[0x1f, 0x8b]), "it is gzip, so its name must end in `.gz`");
    }
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large);
    parse(&bytes, ranking)
}

/// The items of an array, or else the value itself.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A number, or the mean of those in an array.
fn mean(value: &Value) -> Option<f64> {
    let numbers = Vec::from_iter(items(value).iter().filter_map(Value::as_f64));
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    mean.is_finite().then_some(mean)
}

fn parse(bytes: &[u8], ranking: &Ranking) -> Result<Table> {
    let Parsed { value: file, is_cut } =
        json::parse::<File>(bytes).context("it is no Kernel Tuner cache or T4 file, and not KTT's JSON")?;
    let lists = file.results.iter().flatten().map(|result| &result.objectives).chain([&file.objective]);
    let declared = BTreeSet::from_iter(lists.flat_map(items).filter_map(Value::as_str));
    let declared = Vec::from_iter(declared.into_iter().map(str::to_owned));
    let objective = ranking.choose(&declared)?;
    let name = objective.as_ref().map(|objective| &*objective.name);

    let rows: Vec<_> = match (file.tune_params_keys, file.cache, file.results) {
        (Some(names), Some(cache), _) => {
            cache.iter().map(|(key, entry)| cached(&names, key, entry, name)).collect::<Result<_>>()?
        }
        (.., Some(results)) => {
            let unit = file.metadata["timeunit"].as_str().unwrap_or("milliseconds");
            let permitted = results.into_iter().filter(|result| result.invalidity != "constraints");
            permitted.map(|result| t4(result, unit, name)).collect::<Result<_>>()?
        }
        _ if let Some(results) = &file.ktt_results => ktt(results, &file.ktt_metadata, name)?,
        _ if is_cut => bail!("it ends before its first whole result"),
        _ => bail!(
            "it has neither Kernel Tuner's `cache` and `tune_params_keys`, nor T4's `results`, nor KTT's `Results`"
        ),
    };

    let mut warnings = Vec::new();
    if is_cut {
        warnings.push(format!("it is unfinished, and is read as far as its {} whole results", rows.len()));
    }
    if objective.is_none() && !matches!(ranking, Ranking::By(_)) {
        for name in declared.iter().filter(|name| !is_time(name)) {
            warnings.push(format!("it names the objective `{name}`, but is ranked by its times here"));
        }
    }
    Ok(Table { rows, objective, warnings })
}

fn usable(time: &f64) -> bool {
    *time > 0.0 && *time < FAILED_TIME
}

/// Kernel Tuner gives a failure the worst float there is, or in older versions its time for a failure.
fn is_measured(value: &f64) -> bool {
    value.abs() != FAILED_TIME && value.abs() != f64::MAX
}

fn cached(names: &[String], key: &str, entry: &Value, objective: Option<&str>) -> Result<Row> {
    let parameter = |name: &String| {
        Ok((name.clone(), entry.get(name).with_context(|| format!("entry `{key}` lacks `{name}`"))?.clone()))
    };
    let mut results = Results { compile_time: entry["compile_time"].as_f64(), ..Results::default() };
    if entry["__error__"].is_null() {
        results.milliseconds = mean(&entry["time"]).filter(usable);
        let has_run = entry["time"].is_null() || results.milliseconds.is_some();
        if has_run && let Some(name) = objective {
            results.value = mean(&entry[name]).filter(is_measured);
        }
    }
    Ok((names.iter().map(parameter).collect::<Result<_>>()?, results))
}

/// How many of a unit of time make a millisecond.
fn per_millisecond(unit: &str) -> Result<f64> {
    Ok(match &*unit.to_lowercase() {
        "s" | "seconds" => 1e-3,
        // The first is how Kernel Tuner spells it.
        "miliseconds" | "milliseconds" | "ms" => 1.0,
        "microseconds" | "us" => 1e3,
        "nanoseconds" | "ns" => 1e6,
        other => bail!("`{other}` is no unit of time"),
    })
}

fn ktt(all: &[KttResult], metadata: &Value, objective: Option<&str>) -> Result<Vec<Row>> {
    let unit = metadata["TimeUnit"].as_str().context("it has KTT's `Results`, but no `Metadata.TimeUnit`")?;
    let per_millisecond = per_millisecond(unit)?;
    let kernels = Vec::from_iter(BTreeSet::from_iter(all.iter().map(|result| &*result.kernel_name)));
    ensure!(
        kernels.len() <= 1,
        "it has results of several kernels, which are no one space: {}",
        kernels.join(", ")
    );
    let row = |result: &KttResult| {
        let mut results =
            Results { compile_time: result.measurement("CompilationOverhead"), ..Results::default() };
        if result.has_succeeded() {
            results.milliseconds =
                result.measurement("TotalDuration").filter(usable).map(|time| time / per_millisecond);
            results.value = objective.and_then(|name| result.measurement(name));
        }
        (result.configuration(), results)
    };
    Ok(all.iter().map(row).collect())
}

fn t4(result: T4Result, file_unit: &str, objective: Option<&str>) -> Result<Row> {
    let named = |name: &str| result.measurements.iter().find(|measurement| measurement["name"] == name);
    let (time, unit) = match named("time").or_else(|| named("TotalDuration")) {
        Some(measurement) => {
            (mean(&measurement["value"]), measurement["unit"].as_str().filter(|unit| !unit.is_empty()))
        }
        None => (mean(&result.times["runtimes"]), None),
    };
    let per_millisecond = per_millisecond(unit.unwrap_or(file_unit))?;
    let compile_time = result.times["compilation_time"].as_f64().or(result.times["compilation"].as_f64());
    let mut results = Results { compile_time, ..Results::default() };
    if result.invalidity == "correct" {
        results.milliseconds = time.filter(usable).map(|time| time / per_millisecond);
        results.value = objective.and_then(|name| mean(&named(name)?["value"])).filter(is_measured);
    }
    Ok((result.configuration, results))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(text: impl AsRef<[u8]>) -> Result<Vec<Option<f64>>> {
        Ok(parse(text.as_ref(), &Ranking::Time)?.rows.iter().map(|row| row.1.milliseconds).collect())
    }

    #[test]
    fn an_interrupted_cache_with_each_kind_of_failure_is_read() {
        let text = r#"{"device_name": "", "tune_params_keys": ["x"], "cache": {
            "1": {"x": 1, "time": 2.5, "GFLOP/s": NaN},
            "2": {"x": 2, "time": "CompilationFailedConfig"},
            "3": {"x": 3, "__error__": "RuntimeFailedConfig"},
            "4": {"x": 4, "time": 1e20},
            "5": {"x": 5, "time": Infinity},
            "6": {"x": -Infinity, "time": NaN},"#;
        for end in ["\r\n", "\0\0\0"] {
            let found = times(format!("\u{feff}{text}{end}")).unwrap();
            assert_eq!(found, [Some(2.5), None, None, None, None, None]);
        }
    }

    #[test]
    fn a_file_cut_at_any_byte_gives_its_whole_results() {
        let noise =
            r#""note": "é \" \\ \u00e9 }] NaN", "more": [-1.5e-3, {"a": NaN}, -Infinity, true, null]"#;
        let cache = |x| format!(r#""{x}": {{"x": {x}, {noise}, "time": {x}}}"#);
        let t4 = |x| {
            format!(
                r#"{{"configuration": {{}}, "invalidity": "correct", "times": {{"runtimes": [{x}]}}, {noise}}}"#
            )
        };
        let cache_head = r#"{"tune_params_keys": ["x"], "tune_params": {"x": [1, 2, 3]}, "cache": {"#;
        for (head, records, tail) in [
            (cache_head, [1, 2, 3].map(cache), "}\n}"),
            (r#"{"results": ["#, [1, 2, 3].map(t4), r#"], "metadata": {"timeunit": "ms"}}"#),
        ] {
            let text = format!("{head}{}{tail}", records.join(",\n"));
            let ends = records.map(|record| text.find(&record).unwrap() + record.len());
            for len in 0..=text.len() {
                let whole = ends.iter().filter(|&&end| end <= len).count();
                let expected = (whole > 0).then(|| Vec::from_iter((1..=whole).map(|x| Some(x as f64))));
                assert_eq!(times(&text.as_bytes()[..len]).ok(), expected, "cut at {len}");
            }
        }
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
            {"configuration": {"x": 5}, "invalidity": "correct", "times": {"runtimes": [1, 2]}},
            {"configuration": {"x": 6}, "invalidity": "correct",
             "measurements": [{"name": "time", "value": [3, 5], "unit": "s"}]},
            {"configuration": {"x": 7}, "invalidity": "correct", "measurements": [{"name": "time", "value": []}]}]}"#;
        assert_eq!(times(text).unwrap(), [Some(2.0), Some(0.5), None, Some(1.5), Some(4000.0), None]);
    }

    #[test]
    fn an_objective_that_is_an_array_counts_as_its_mean() {
        let text = r#"{"results": [{"configuration": {"x": 1}, "invalidity": "correct", "objectives": ["energy"],
            "measurements": [{"name": "energy", "value": [1, 2, 6]}]}]}"#;
        assert_eq!(parse(text.as_bytes(), &Ranking::Declared).unwrap().rows[0].1.value, Some(3.0));
    }

    #[test]
    fn ktt_is_read_by_status_and_unit() {
        let result = |kernel: &str, status: &str| {
            format!(
                r#"{{"ComputationResults": [{{"Duration": 1, "EnergyConsumption": 2}}, {{"EnergyConsumption": 3}}],
                "Configuration": [{{"Name": "x", "Value": 4, "ValueType": "UnsignedInt"}}, {{"Name": "T", "Value": "float"}}],
                "KernelName": "{kernel}", "Status": "{status}", "TotalDuration": 1500.0}}"#
            )
        };
        let file = |results: [String; 2]| {
            format!(r#"{{"Metadata": {{"TimeUnit": "Microseconds"}}, "Results": [{}]}}"#, results.join(","))
        };
        let text = file([result("k", "Ok"), result("k", "ValidationFailed")]);
        assert_eq!(times(&text).unwrap(), [Some(1.5), None]);
        assert_eq!(times(&text[..text.len() - 10]).unwrap(), [Some(1.5)]);
        let energy = Ranking::By(Objective { name: "EnergyConsumption".to_owned(), is_maximized: false });
        let (configuration, results) = &parse(text.as_bytes(), &energy).unwrap().rows[0];
        assert_eq!(serde_json::json!(configuration), serde_json::json!({ "x": 4, "T": "float" }));
        assert_eq!(results.value, Some(5.0));
        let error = times(file([result("a", "Ok"), result("b", "Ok")])).unwrap_err();
        assert!(error.to_string().contains("several kernels"), "{error}");
    }

    #[test]
    fn another_file_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "no Kernel Tuner cache"),
            ("{}", "neither"),
            (
                r#"{"tune_params_keys": ["x"], "cache": {"1": {"x": 1, "ti"#,
                "ends before its first whole result",
            ),
            (
                r#"{"tune_params_keys": ["x"], "cache": {"1": {"x": 1}, "2: {"x": 2}}}"#,
                "no Kernel Tuner cache",
            ),
            (r#"{"tune_params_keys": ["x"], "cache": {"1": 5}}"#, "entry `1` lacks `x`"),
        ] {
            assert!(format!("{:#}", times(text).unwrap_err()).contains(cause), "{text}");
        }
    }
}
