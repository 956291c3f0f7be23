use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;

use crate::Source;
use crate::source::excerpt::{Edits, Excerpt};
use crate::source::reach::Reach;
use crate::source::reading::Reading;
use crate::source::tokens::tokenize;

fn expanded(source: &Source, tuned: &[&str]) -> crate::Result<Vec<String>> {
    let reading = Reading::new(source, tuned)?;
    Ok(reading.preprocessed.tokens.iter().map(|token| token.lexeme.text.to_string()).collect())
}

fn expansion_of(text: &str) -> String {
    expanded(&Source::new("k.cu", text), &[]).unwrap().join(" ")
}

/// The tokens that the system's preprocessor gives for each text, or `None` where it reports an error.
fn by_the_system(texts: &[String], names: &[String]) -> Vec<Option<Vec<String>>> {
    let undefinitions = String::from_iter(names.iter().map(|name| format!("#undef {name}\n")));
    let mut input = String::new();
    for (index, text) in texts.iter().enumerate() {
        input += &format!("{undefinitions}#line 1 \"case{index}\"\n{text}\n@\n");
    }
    let mut command = Command::new("c++");
    command.args(["-std=c++20", "-E", "-P", "-w", "-x", "c++", "-"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let writer = std::thread::spawn(move || stdin.write_all(input.as_bytes()).unwrap());
    let output = child.wait_with_output().unwrap();
    writer.join().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    let outputs = String::from_utf8(output.stdout).unwrap();
    let outputs = Vec::from_iter(outputs.split('@'));
    assert_eq!(outputs.len(), texts.len() + 1, "{log}");
    let tokens_of = |index: usize| {
        let tokens = tokenize(outputs[index]).into_iter().map(|token| token.text.to_owned());
        (!log.contains(&format!("case{index}:"))).then(|| tokens.collect())
    };
    (0..texts.len()).map(tokens_of).collect()
}

/// Makes random texts of definitions, conditionals and uses of macros.
struct Fuzzer {
    rng: Rng,
    /// It makes more than directives.
    has_code: bool,
}

impl Fuzzer {
    const OBJECTS: [&str; 5] = ["A", "B", "C", "A1", "AB"];
    const FUNCTIONS: [(&str, &str); 5] = [("F", "x"), ("G", "x,y"), ("H", "x,..."), ("I", ""), ("F1", "y")];

    fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), has_code: true }
    }

    fn names() -> Vec<String> {
        let functions = Self::FUNCTIONS.map(|(name, _)| name);
        Self::OBJECTS.iter().chain(&functions).chain(&["P", "Q"]).map(|name| (*name).to_owned()).collect()
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    /// Tokens whose brackets match. `parameters` are those of the macro that they are the body of.
    fn tokens(&mut self, parameters: &[&str], is_body: bool, depth: usize) -> String {
        let mut text = String::new();
        for _ in 0..self.rng.usize(..5) {
            text += &match self.rng.usize(..14) {
                0..3 if !parameters.is_empty() => self.pick(parameters).to_owned(),
                3 if !parameters.is_empty() => format!("#{}", self.pick(parameters)),
                4 | 5 if is_body => {
                    let left = self.pick(&[parameters, &["A", "F", "z"]].concat());
                    format!("{left} ## {}", self.pick(&[parameters, &["1", "B"]].concat()))
                }
                6 if parameters.contains(&"__VA_ARGS__") => "__VA_OPT__(x +)".to_owned(),
                6..9 if depth > 0 => {
                    let (name, own) = Self::FUNCTIONS[self.rng.usize(..Self::FUNCTIONS.len())];
                    let count =
                        own.split_terminator(',').count() + usize::from(name == "H" && self.rng.bool());
                    let arguments =
                        Vec::from_iter((0..count).map(|_| self.tokens(parameters, is_body, depth - 1)));
                    format!("{name}({})", arguments.join(","))
                }
                9 => self.pick(&["F", "F1", "(z)", "(1)"]).to_owned(),
                10 => self.pick(&["1", "z", "+", "\"a\\n\"", "'\"'", "/* c */", "P", "1e+1"]).to_owned(),
                _ => self.pick(&Self::OBJECTS).to_owned(),
            };
            text += self.pick(&[" ", " ", "  ", " \\\n"]);
        }
        text
    }

    fn condition(&mut self, depth: usize) -> String {
        let operators = ["+", "-", "*", "/", "%", "<", ">=", "==", "!=", "&&", "||", "&", "|", "^"];
        match self.rng.usize(..9) {
            0..3 if depth > 0 => {
                format!(
                    "{} {} {}",
                    self.condition(depth - 1),
                    self.pick(&operators),
                    self.condition(depth - 1)
                )
            }
            3 if depth > 0 => format!("{}({})", self.pick(&["!", "-", "~", ""]), self.condition(depth - 1)),
            4 if depth > 0 => {
                format!(
                    "({} ? {} : {})",
                    self.condition(depth - 1),
                    self.condition(0),
                    self.condition(depth - 1)
                )
            }
            5 => format!("({} {} {})", self.condition(0), self.pick(&["<<", ">>"]), self.rng.usize(..64)),
            6 => format!("defined{}", self.pick(&["(A)", " B", " F", "(Q)", " P"])),
            _ => self
                .pick(&["0", "1", "2u", "0x10", "010", "7L", "'a'", "true", "z", "P", "P", "Q"])
                .to_owned(),
        }
    }

    fn lines(&mut self, depth: usize) -> String {
        let mut text = String::new();
        for _ in 0..self.rng.usize(2..4 + 3 * depth) {
            text += &match self.rng.usize(..10) {
                0 | 1 => {
                    let name = self.pick(&Self::OBJECTS);
                    format!("#undef {name}\n#define {name} {}", self.tokens(&[], true, 1))
                }
                2..5 => {
                    let (name, own) = Self::FUNCTIONS[self.rng.usize(..Self::FUNCTIONS.len())];
                    let parameters = own.replace("...", "__VA_ARGS__");
                    let body = self.tokens(&Vec::from_iter(parameters.split_terminator(',')), true, 1);
                    format!("#undef {name}\n # define {name}({own}) {body}")
                }
                5 => format!("#undef Q\n#define Q {}", self.rng.usize(..3)),
                6 if depth > 0 => {
                    let opening = format!("#if {}\n{}", self.condition(3), self.lines(depth - 1));
                    let middle = format!("#elif {}\n{}", self.condition(2), self.lines(depth - 1));
                    format!("{opening}{middle}#else\n{}#endif", self.lines(depth - 1))
                }
                7 if depth > 0 => {
                    format!("#ifndef {}\n{}#endif", self.pick(&["A", "Q", "G"]), self.lines(depth - 1))
                }
                _ if !self.has_code => String::new(),
                _ => format!("{} ;", self.tokens(&[], false, 2)),
            };
            text += " \n";
        }
        text
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("MATOG_TEST_SEEDS").map_or(1500, |count| count.parse().unwrap())
}

#[test]
fn random_texts_expand_as_the_systems_preprocessor_has_them() {
    let texts = Vec::from_iter(seeds().map(|seed| Fuzzer::new(seed).lines(2)));
    let mut compared = 0;
    for (text, expected) in texts.iter().zip(by_the_system(&texts, &Fuzzer::names())) {
        let Some(expected) = expected else { continue };
        let preprocessed = Reading::new(&Source::new("k.cu", text), &[]).unwrap().preprocessed;
        // A division by zero is left to the compiler, even where it is not evaluated.
        if !preprocessed.listing.conditionals.is_empty() {
            assert!(text.contains(" / ") || text.contains(" % "), "{text}");
            continue;
        }
        let tokens = Vec::from_iter(preprocessed.tokens.iter().map(|token| &*token.lexeme.text));
        assert_eq!(tokens.join(" "), expected.join(" "), "{text}");
        compared += 1;
    }
    assert!(compared > texts.len() / 2, "{compared}");
}

/// The compiler gets the excerpt in place of the file, so the two must mean the same for every value of a parameter.
#[test]
fn an_excerpt_means_what_its_source_does_whatever_the_parameters() {
    let mut texts = Vec::new();
    for seed in seeds().step_by(3) {
        let mut fuzzer = Fuzzer::new(seed);
        fuzzer.has_code = false;
        let directives = fuzzer.lines(2);
        fuzzer.has_code = true;
        let text = format!("{directives}__global__ void k() {{\n{}}}\n", fuzzer.lines(2));
        let reading = Reading::new(&Source::new("k.cu", &text), &["P"]).unwrap();
        let excerpt = Excerpt::new(&Reach::new(&reading, &[], &["k"], &["P"])).text(&Edits::default());
        let excerpt =
            String::from_iter(excerpt.split_inclusive('\n').filter(|line| !line.starts_with("#line")));
        for value in 0..2 {
            texts.extend([&text, &excerpt].map(|text| format!("#define P {value}\n{text}")));
        }
    }
    let outputs = by_the_system(&texts, &Fuzzer::names());
    let mut compared = 0;
    for (texts, outputs) in texts.chunks(2).zip(outputs.chunks(2)).filter(|(_, outputs)| outputs[0].is_some())
    {
        assert_eq!(outputs[1], outputs[0], "{}\n----\n{}", texts[0], texts[1]);
        compared += 1;
    }
    assert!(compared > texts.len() / 5, "{compared}");
}

#[test]
fn a_comma_goes_with_the_arguments_that_are_absent() {
    let text = "#define LOG(format, rest...) f(format, ##rest)\nLOG(a) LOG(a, b, c)";
    assert_eq!(expansion_of(text), "f ( a ) f ( a , b , c )");
}

#[test]
fn both_branches_are_read_where_only_the_compiler_knows() {
    for (condition, expected) in [
        ("__CUDA_ARCH__ >= 700", "yes no"),
        ("defined(__CUDACC__)", "yes no"),
        ("INT_MAX > 0 || !defined M_PI", "yes no"),
        ("__has_builtin(x)", "yes no"),
        ("0 && __CUDA_ARCH__", "no"),
        ("defined(__linux__) && !defined(_WIN32) && !defined(__APPLE__) && !defined(__MINE_H__)", "yes"),
        ("__cplusplus >= 201703L && defined __global__", "yes"),
        ("__has_include(<cuda_fp16.h>) && !__has_include(\"absent.h\")", "yes"),
    ] {
        assert_eq!(
            expansion_of(&format!("#if {condition}\nyes\n#else\nno\n#endif")),
            expected,
            "{condition}"
        );
    }
}

#[test]
fn a_source_past_a_limit_is_refused() {
    let chain = |body: &str| {
        String::from_iter(
            (1..60).map(|n| format!("#define M{n}(x) {}\n", body.replace('@', &format!("M{}", n - 1)))),
        )
    };
    let nested = |open: &str, close: &str| format!("{}{}", open.repeat(300), close.repeat(300));
    for (text, cause) in [
        (
            format!("{}M59(a)", chain("@(x) @(x)")),
            "k.cu:60: the source's includes and macros expand to more than 4000000 tokens",
        ),
        (format!("#define P(x) x##x\n{}M59(a)", chain("@(P(x))")), "64 MiB"),
        (format!("#define F(x) x\n{}", nested("F(", ")")), "macros' arguments nest more than 200 deep"),
        (format!("#define F(x) x\n{}", "F(".repeat(100_000)), "4000000 tokens"),
        (nested("#if __CUDA_ARCH__\n", "#endif\n"), "k.cu:201: conditionals nest more than 200 deep"),
        ("#include \"k.cu\"".to_owned(), "k.cu:1: includes nest more than 200 deep"),
        ("#if 1\n".to_owned(), "k.cu:1: this `#if` has no `#endif`"),
        ("\n#else\n".to_owned(), "k.cu:2: this `#else` has no `#if`"),
    ] {
        let error = expanded(&Source::new("k.cu", text), &[]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let mut source = Source::new("k.cu", "#include \"40.h\"");
    for n in 1..=40 {
        source = source.header(format!("{n}.h"), format!("#include \"{}.h\"\n", n - 1).repeat(2));
    }
    assert!(expanded(&source, &[]).unwrap_err().to_string().contains("which is the limit"));
}
