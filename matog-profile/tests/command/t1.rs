//! `matog tune --t1`, on files of its own and on the Benchmark Hub's.

use serde_json::{Value, json};

use crate::sandbox::Outcome;
use crate::{Sandbox, cases, corpus, sim};

cases![CASES:
    a_file_with_words_tunes_resumes_and_exports,
    the_export_has_the_launches_of_the_report,
    the_summary_compares_with_the_defaults,
    a_kernel_that_does_not_compile_gets_advice_for_the_file,
    a_file_is_read_as_people_save_it,
    what_is_unsupported_or_hostile_is_refused_by_its_key,
    arguments_that_do_not_suit_the_kernel_are_named,
];
cases![WITH_CORPUS: the_hubs_files_tune, the_defects_of_the_hubs_hotspot_are_reported];
cases![WITH_CORPUS_ON_THE_SIMULATOR: the_hubs_files_tune_on_the_simulator];

/// Its output is right only if the launch has all that the file states.
const KERNEL: &str = "
__constant__ int offsets[2];
__global__ void scale(int* out, const short* in, float2* unused, double factor, int* notes) {
    int i = blockIdx.x * block_size_x + threadIdx.x;
    if (in[3] != 3 || offsets[1] != 7 || factor != 2.5 || GIVEN != 4 || kernel_tuner != block_size_y) __trap();
    if (i < 100) out[i] = T(in[i] * factor);
    if (i == 0) notes[0] = block_size_x * WEIGHT;
}";

fn own_file(sandbox: &Sandbox) -> Value {
    sandbox.write("scale.cu", KERNEL);
    sandbox.write("in.bin", Vec::from_iter((0..100_i16).flat_map(i16::to_le_bytes)));
    json!({
        "ConfigurationSpace": {
            "TuningParameters": [
                { "Name": "block_size_x", "Type": "int", "Values": "[32 * i for i in (1, 2)]" },
                { "Name": "T", "Type": "string", "Values": "['float', 'double']", "Default": "double" },
                { "Name": "WEIGHT", "Type": "float", "Values": "[0.5]" },
            ],
            "Conditions": [{ "Expression": "T == 'double' or block_size_x / 128 < WEIGHT", "Parameters": ["T"] }],
        },
        "KernelSpecification": {
            "Language": "CUDA",
            "KernelName": "scale",
            "KernelFile": "scale.cu",
            "CompilerOptions": ["-std=c++11", "-DGIVEN=4"],
            "LocalSize": { "X": "block_size_x" },
            "GlobalSize": { "X": "100" },
            "GlobalSizeType": "OpenCL",
            "Arguments": [
                { "Name": "result", "Type": "int32", "MemoryType": "Vector", "Size": 100, "AccessType": "WriteOnly" },
                { "Name": "in", "Type": "int16", "MemoryType": "Vector", "Size": "10**2", "AccessType": "ReadOnly",
                  "FillType": "BinaryRaw", "DataSource": "in.bin" },
                { "Name": "offsets", "Type": "int32", "MemoryType": "Symbol", "Size": 2, "FillValue": 7 },
                { "Type": "float2", "MemoryType": "Vector", "Size": 1, "AccessType": "ReadOnly", "FillType": "Random" },
                { "Type": "double", "MemoryType": "Scalar", "FillValue": 2.5 },
                { "Type": "int32", "MemoryType": "Vector", "Size": 1, "Output": 0 },
            ],
        },
    })
}

/// Sets the value at a path such as `KernelSpecification/Arguments/0/Size`, whose last key may be new.
fn set(file: &mut Value, path: &str, value: Value) {
    let step = |place, key: &str| match key.parse::<usize>() {
        Ok(index) => std::ops::IndexMut::index_mut(place, index),
        Err(_) => std::ops::IndexMut::index_mut(place, key),
    };
    *path.split('/').fold(file, step) = value;
}

fn tune(sandbox: &Sandbox, file: &Value, flags: &str) -> Outcome {
    sandbox.write("t1.json", file.to_string());
    sandbox.run(&format!("matog tune --t1 t1.json {flags}"))
}

fn a_file_with_words_tunes_resumes_and_exports(sandbox: &Sandbox) {
    let file = own_file(sandbox);
    let text = tune(sandbox, &file, "--strategy exhaustive").ends(0, &["Measured 3 new variants"]).text;
    assert!(!text.contains("warning"), "{text}");
    let results = sandbox.results();
    let mut configurations = Vec::from_iter(results.iter().map(|result| result["configuration"].clone()));
    let of = |threads, ty| json!({ "block_size_x": threads, "T": ty, "WEIGHT": 0.5 });
    assert_eq!(configurations[0], of(32, "double"));
    configurations.sort_by_key(Value::to_string);
    assert_eq!(configurations, [of(32, "double"), of(64, "double"), of(32, "float")]);
    assert!(results.iter().all(|result| result["invalidity"] == "correct"));
    sandbox.run("matog report --html report.html").ends(0, &["scale"]);
    assert!(std::fs::read_to_string(sandbox.path("report.html")).unwrap().contains("double"));
    tune(sandbox, &file, "--strategy exhaustive").ends(0, &["Measured 0 new variants"]);
}

/// A file with one configuration.
fn fixed_file(sandbox: &Sandbox) -> Value {
    let mut file = own_file(sandbox);
    set(&mut file, "ConfigurationSpace/TuningParameters/0/Values", json!("[32]"));
    set(&mut file, "ConfigurationSpace/TuningParameters/1/Values", json!("['double']"));
    set(&mut file, "ConfigurationSpace/Conditions", json!([]));
    file
}

fn the_export_has_the_launches_of_the_report(sandbox: &Sandbox) {
    let file = fixed_file(sandbox);
    tune(sandbox, &file, "").ends(0, &[]);
    sandbox.write("scale.cu", KERNEL.replace("i < 100", "i < 99"));
    let text = tune(sandbox, &file, "").ends(0, &["Measured 1 new variant"]).text;
    assert!(!text.contains("also holds"), "{text}");
    let results = sandbox.results();
    assert_eq!(results.len(), 1);
    assert_eq!(results[0]["configuration"], json!({ "block_size_x": 32, "T": "double", "WEIGHT": 0.5 }));

    sandbox.write("other.json", file.to_string());
    sandbox.run("matog tune --t1 other.json").ends(0, &["note: ", "also holds", "t1.json", "--dir"]);
    assert_eq!(sandbox.results().len(), 2);
}

fn the_summary_compares_with_the_defaults(sandbox: &Sandbox) {
    let text = tune(sandbox, &own_file(sandbox), "--strategy exhaustive").ends(0, &[]).text;
    assert!(!text.contains("layout") && !text.contains("Conversions"), "{text}");
    let report = sandbox.run("matog report --json").json();
    let ms = |key: &str| report["devices"][0]["kernels"][0][key].as_f64().unwrap();
    let summary = format!("{:.3} ms, against {:.3} ms with the defaults", ms("plan_ms"), ms("default_ms"));
    assert!(text.contains(&summary), "{summary}: {text}");
}

fn a_kernel_that_does_not_compile_gets_advice_for_the_file(sandbox: &Sandbox) {
    for (path, value, advice) in [
        (
            "KernelSpecification/CompilerOptions",
            json!([]),
            ["does not compile; if `GIVEN` is a macro", "add it to `ConfigurationSpace.TuningParameters`"],
        ),
        (
            "KernelSpecification/Arguments/4/Type",
            json!("float"),
            [
                "Arguments[4] is a `Scalar` whose `Type` is `float`",
                "make it a `Scalar` whose `Type` is `double`",
            ],
        ),
        (
            "KernelSpecification/Arguments/0/Type",
            json!("double"),
            ["Arguments[0] is a `Vector` whose `Type` is `double`", "the kernel has `int* out`"],
        ),
    ] {
        let mut file = fixed_file(sandbox);
        set(&mut file, path, value);
        let text = tune(sandbox, &file, "").ends(1, &advice).text;
        for word in ["Rust", "f32", "f64", ".uses", ".define"] {
            assert!(!text.contains(word), "{text}");
        }
    }
}

fn a_file_is_read_as_people_save_it(sandbox: &Sandbox) {
    let mut file = own_file(sandbox);
    // This mistake is found only once the file and its kernel have both been read.
    set(&mut file, "KernelSpecification/KernelName", json!("scael"));
    let marked = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let encodings: [fn(String) -> Vec<u8>; 3] = [
        String::into_bytes,
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        sandbox.write("t1.json", encode(marked(&format!("{file:#}"))));
        sandbox.write("scale.cu", encode(marked(KERNEL)));
        sandbox.run("matog tune --t1 t1.json").ends(1, &["`scael`", "it has scale"]);
    }
    sandbox.write("t1.json", "{\n\"General\": {},\n}");
    sandbox.run("matog tune --t1 t1.json").ends(1, &["t1.json: it is not JSON", "line 3"]);
}

fn what_is_unsupported_or_hostile_is_refused_by_its_key(sandbox: &Sandbox) {
    let values = "ConfigurationSpace/TuningParameters/0/Values";
    let condition = "ConfigurationSpace/Conditions/0/Expression";
    let size = "KernelSpecification/Arguments/0/Size";
    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    for (path, value, cause) in [
        ("KernelSpecification/Language", json!("Vulkan"), "Language: unsupported value `Vulkan`"),
        ("KernelSpecification/Argumnets", json!([]), "unsupported key `Argumnets`"),
        ("KernelSpecification/ReferenceArguments", json!([{}]), "ReferenceArguments: it is not supported"),
        (
            "KernelSpecification/Arguments/1/FillType",
            json!("Script"),
            "Arguments[1].FillType: unsupported value",
        ),
        ("KernelSpecification/Arguments/1/Size", json!(99), "Arguments[1].DataSource: in.bin has 200 bytes"),
        (
            "KernelSpecification/Arguments/0/Type",
            json!("custom"),
            "Arguments[0].Type: `custom` is not supported",
        ),
        (
            "KernelSpecification/Arguments/0/FillValue",
            json!(0.5),
            "Arguments[0].FillValue: 0.5 is no `int32`",
        ),
        ("KernelSpecification/CompilerOptions/0", json!("--time=x"), "CompilerOptions[0]: `--time=x` is not"),
        ("KernelSpecification/KernelFile", json!("absent.cu"), "KernelFile: there is no `absent.cu`"),
        ("KernelSpecification/GlobalSize/X", json!("10**15"), "blocks is outside the limits"),
        ("General", deep, "recursion limit"),
        (values, json!("__import__('os')"), "TuningParameters[0].Values of `block_size_x`: the function"),
        (values, json!("range(10**12)"), "more than 65536 items"),
        (values, json!("range(2000)"), "the limit is 1024"),
        (values, json!("['a']"), "is not of the parameter's `Type`"),
        (condition, json!("1 or block_sise_x"), "Conditions[0].Expression: `block_sise_x` is unknown"),
        (condition, json!("T != 'flaot'"), "Conditions[0].Expression: `flaot` is no value of `T`"),
        (condition, json!("'flaot' != T"), "Conditions[0].Expression: `flaot` is no value of `T`"),
        (condition, json!("T in ['float', 'half']"), "Conditions[0].Expression: `half` is no value of `T`"),
        (condition, json!("(".repeat(999)), "more than 32 levels"),
        (condition, json!("block_size_x > 64"), "Conditions[0] does not hold"),
        (size, json!("2**31"), "Arguments[0].Size: the arguments have more than 4 GiB"),
        (size, json!(-1), "Arguments[0].Size: it is -1"),
    ] {
        let mut file = own_file(sandbox);
        set(&mut file, path, value);
        tune(sandbox, &file, "").ends(1, &["t1.json: ", cause]);
        assert!(!sandbox.path(".matog").exists(), "{path}");
    }
}

fn arguments_that_do_not_suit_the_kernel_are_named(sandbox: &Sandbox) {
    let mut file = own_file(sandbox);
    set(&mut file, "ConfigurationSpace/TuningParameters/0/Values", json!("[32]"));
    set(&mut file, "ConfigurationSpace/TuningParameters/1/Values", json!("['double']"));
    set(&mut file, "KernelSpecification/Arguments/0/Size", json!(90));
    set(
        &mut file,
        "KernelSpecification/Arguments/5",
        json!({
            "Name": "notes", "Type": "int32", "MemoryType": "Vector", "Size": 1, "AccessType": "ReadOnly", "FillValue": 0,
        }),
    );
    let defects = [
        "`result` is smaller than what the kernel writes: its `Size` is 90, and 100 would cover the defaults",
        "the kernel changes `notes`, whose `AccessType` is `ReadOnly`",
    ];
    tune(sandbox, &file, "").ends(1, &defects);
}

/// The side of the shrunk images.
const SIDE: usize = 32;

/// A copy of one of the hub's files and of its kernel, for a small image. The parameters that are not `kept` have one value.
fn shrunk(sandbox: &Sandbox, name: &str, kept: &[&str]) -> Value {
    let read = |extension| {
        let text =
            std::fs::read_to_string(corpus::directory().unwrap().join(format!("hub/{name}.{extension}")));
        text.unwrap().replace("4096", &SIDE.to_string())
    };
    sandbox.write(&format!("{name}.cu"), read("cu"));
    let mut file: Value = serde_json::from_str(&read("json")).unwrap();
    for parameter in file["ConfigurationSpace"]["TuningParameters"].as_array_mut().unwrap() {
        let has_one_value = parameter["Name"] == "max_tfactor";
        if !has_one_value && !kept.contains(&parameter["Name"].as_str().unwrap()) {
            parameter["Values"] = format!("[{}]", parameter["Default"]).into();
        }
    }
    file
}

/// Each of its arrays is as long as the image, or as the image and its rim, as in the original.
fn hotspot(sandbox: &Sandbox, kept: &[&str]) -> Value {
    let mut file = shrunk(sandbox, "hotspot_milo", kept);
    for (argument, size) in [4 * SIDE * SIDE, SIDE * SIDE, SIDE * SIDE].into_iter().enumerate() {
        file["KernelSpecification"]["Arguments"][argument]["Size"] = size.into();
    }
    file
}

fn tune_the_hubs_files(sandbox: &Sandbox, environment: &[(&str, std::ffi::OsString)]) {
    let mut mended = hotspot(sandbox, &["block_size_x", "loop_unroll_factor_t"]);
    set(&mut mended, "KernelSpecification/Arguments/1/Size", json!(4 * SIDE * SIDE));
    let convolution = shrunk(sandbox, "convolution_milo", &["block_size_y"]);
    let hotspot_warnings =
        ["the `Default` of `max_tfactor` is 1", "by default `loop_unroll_factor_t` is 1 and not 2"];
    for (kernel, file, warnings) in [
        ("calculate_temp", mended, &hotspot_warnings[..]),
        ("convolution_kernel", convolution, &["`ProblemSize` and `GridDiv` give [2, 2, 1]"]),
    ] {
        sandbox.write("t1.json", file.to_string());
        let mut command = sandbox.command("matog tune --t1 t1.json --budget 2");
        let text = Outcome::of(command.envs(environment.iter().cloned())).ends(0, warnings).text;
        assert!(!text.contains("depends on") && !text.contains("warning: kernel"), "{text}");
        let export = sandbox.run(&format!("matog export --kernel {kernel}")).json();
        let results = export["results"].as_array().unwrap();
        assert!(results.len() >= 2, "{export}");
        for result in results {
            assert_eq!(result["invalidity"], "correct");
            assert_eq!(result["configuration"].as_object().unwrap().len(), 10);
        }
    }
}

fn the_hubs_files_tune(sandbox: &Sandbox) {
    tune_the_hubs_files(sandbox, &[]);
}

fn the_hubs_files_tune_on_the_simulator(sandbox: &Sandbox) {
    tune_the_hubs_files(sandbox, &sim::environment().unwrap());
}

fn the_defects_of_the_hubs_hotspot_are_reported(sandbox: &Sandbox) {
    let file = hotspot(sandbox, &["temporal_tiling_factor", "loop_unroll_factor_t"]);
    // The last pixel's lower neighbour, in an image with a rim of 10.
    let needed = (SIDE + 10) * (SIDE + 20) + SIDE + 10;
    let reports = [
        &*format!(
            "`temp` is smaller than what the kernel reads: its `Size` is 1024, and {needed} would cover"
        ),
        "the output depends on `temporal_tiling_factor`: with 2 in place of 1, temp_dst[0] is",
    ];
    let text = tune(sandbox, &file, "--budget 2").ends(1, &reports).text;
    assert!(!text.contains("`power`"), "{text}");
}
