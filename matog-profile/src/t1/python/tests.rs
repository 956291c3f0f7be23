use std::rc::Rc;

use anyhow::Result;
use matog_runtime::__profiler::{Call, Properties};
use matog_runtime::{Backend, Device, Source};

use super::*;

fn evaluate(text: &str) -> Result<Value> {
    Scope::new(&Budget::default(), []).evaluate(&parse(text)?)
}

#[test]
fn values_are_those_that_python_gives() {
    for (text, expected) in [
        ("[1, 2] + list(range(32, 96+1, 32))", "1 2 32 64 96"),
        ("[2**i for i in range(0, 4)]", "1 2 4 8"),
        ("[a*b for a in (1, 3) for b in range(4, 0, -1) if b % 2 == 0]", "4 2 12 6"),
        (
            "(-7 // 2, -7 % 2, 7 % -2, -2**2, 2**-1, 7 / 2, int(-3.9), 1e-3, .5, 0x1e+1,)",
            "-4 1 -1 -4 0.5 3.5 -3 0.001 0.5 31",
        ),
        ("[True, not 1, 1 < 2 < 2, 0 or 5, 3 & 1 == 1, 2 not in [1], 1 if 0 else 2] # note", "1 0 0 5 1 1 2"),
        ("[max(i for i in [3, 9]), min(4, 2), abs(-1), len([1]), sum([1, 2]), [5, 6][-1]]", "9 2 1 1 3 6"),
        ("['float', \"unsigned int\"]", "'float' 'unsigned int'"),
    ] {
        let list = evaluate(text).unwrap();
        let items = Vec::from_iter(list.items().unwrap().iter().map(Value::to_string));
        assert_eq!(items.join(" "), expected, "{text}");
    }
}

#[test]
fn code_and_excess_are_refused_with_their_cause() {
    for (text, cause) in [
        ("__import__('os')", "`__import__` is not supported"),
        ("np.arange(4)", "modules and attributes"),
        ("(lambda: 1)()", "unexpected `lambda`"),
        ("[x]", "`x` is unknown"),
        ("[1,", "ends early"),
        ("[1 // 0]", "has no value"),
        ("9**9**9", "has no value of 64 bits"),
        ("range(10**18)", "more than 65536 items"),
        ("[[1]]", "a list within a list"),
        ("[0 for a in range(60000) for b in range(60000) if 0]", "more than 8388608 steps"),
        (&"(".repeat(5000), "more than 32 levels"),
        (&"-".repeat(5000), "more than 32 levels"),
        (&"not ".repeat(4000), "more than 32 levels"),
        (&"1+".repeat(9000), "more than 16 KiB"),
    ] {
        let error = evaluate(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text:.50}: {error}");
    }
    assert_eq!(evaluate(&("1+".repeat(8000) + "1")).unwrap(), Value::Integer(8001));
}

#[test]
fn the_runtime_gives_a_translated_condition_its_meaning_in_python() {
    let device = Device::builder().backend(Backend::Host).open().unwrap();
    let source = Source::new("k.cu", "__global__ void k() {}");
    let lists =
        [("a", "[-7, 3, 8]"), ("tile", "[-2, 2, 16]"), ("f", "[0.5, 2.25]"), ("T", "['int', 'float']")];
    let parameters =
        lists.map(|(name, text)| (Rc::from(name), evaluate(text).unwrap().items().unwrap().into()));
    let parameters: &[(Rc<str>, Rc<[Value]>)] = &parameters;
    let budget = Budget::default();
    for text in [
        "a / tile == 4",
        "a / tile > 1.25",
        "a % tile == 1",
        "8 % (a / tile) == 0",
        "a // tile < -3 or T == 'int'",
        "int(a / tile) == -3",
        "a & 1 == 0",
        "-2 < tile < a",
        "f * a >= 4 and not T in ['int']",
        "f not in [0.5] and a in range(0, 9, 4)",
        "(a if T != 'int' else f) - abs(tile) > min(0, ~a) + 2 ** 2",
    ] {
        let node = parse(text).unwrap();
        let translated =
            Translator { parameters, constants: Scope::new(&budget, []) }.condition(&node).unwrap();
        let builder =
            device.kernel(&source, "k").block(1).parameter("a", [-7, 3, 8]).parameter("tile", [-2, 2, 16]);
        let builder = builder.word_parameter("f", ["0.5", "2.25"]).word_parameter("T", ["int", "float"]);
        let kernel = builder.restrict(&format!("{translated} # Python")).build().unwrap();
        let program = kernel.program();
        let mut verdicts = Vec::new();
        for combination in 0..36 {
            let indices = [combination % 3, combination / 3 % 3, combination / 9 % 2, combination / 18];
            let names = parameters
                .iter()
                .zip(indices)
                .map(|((name, values), index)| (name.clone(), values[index].clone()));
            let expected = Scope::new(&budget, names).evaluate(&node).unwrap().is_true();
            let numbers =
                program.spec.parameters.iter().zip(indices).map(|((_, values), index)| values[index]);
            let settings =
                matog_runtime::__profiler::Settings { parameters: numbers.collect(), ..Default::default() };
            let shape = program.shape(&Call::on_arrays(&[1], []), &settings, &Properties::default());
            assert_eq!(shape.is_ok(), expected, "{text} as {translated} at {indices:?}");
            verdicts.push(expected);
        }
        assert!(verdicts.contains(&true) && verdicts.contains(&false), "{text}");
    }
}
