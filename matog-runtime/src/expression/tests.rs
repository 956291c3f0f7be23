use super::*;

fn evaluate(text: &str) -> Result<i128> {
    let names = Names {
        parameters: vec!["TILE", "FLAG"],
        arguments: vec!["a", "n", "in"],
        flags: vec!["FLAG"],
        ..Names::default()
    };
    Expression::parse(text, &names)?.evaluate(&|variable| match variable {
        Variable::Parameter(0) => 4,
        Variable::Parameter(1) => 1,
        Variable::Argument(1) => 10,
        Variable::Size(0) => 60,
        Variable::Size(2) => 5,
        Variable::Extent(0, 1) => 20,
        Variable::Block(1) => 8,
        Variable::Launch(0) => 1000,
        other => panic!("{other:?}"),
    })
}

#[track_caller]
fn assert_values(cases: &[(&str, i128)]) {
    for &(text, value) in cases {
        assert_eq!(evaluate(text).map_err(|error| error.to_string()), Ok(value), "{text}");
    }
}

#[test]
fn values_are_those_of_c() {
    assert_values(&[
        ("1 + 2 * 3 - 4 - 1", 2),
        ("-7 / 2 * 10 + -7 % 2", -31),
        ("1 << 2 + 1 | 1", 9),
        ("n % TILE == 2 && !(n < 10)", 1),
        ("0 && 1 / 0 || 5", 1),
        ("n > 5 ? a.size() : 1 ? 2 : 3", 60),
        ("ceil_div(launch.x, blockDim.y * TILE)", 32),
        ("ceil_div(-7, 2)", -3),
        ("min(a.extent(1), max(n, 15))", 15),
        ("in.size() / 2", 2),
        ("!n == 1", 0),
        ("n > 0 == TILE > 0", 1),
        ("n < TILE == TILE < 3", 1),
        ("TILE < n == FLAG", 1),
        ("n % 2 == 0 == FLAG", 1),
        ("(n > 0) != (TILE > 0) != (FLAG > 0)", 1),
        ("n > 1 & TILE > 2 & n > 3", 1),
        ("FLAG & n > 4", 1),
        ("(n & 1) == 0", 1),
        ("n--TILE + --3", 17),
        ("0x10 + 0b11 + 007 + 1'000 + ~0 + true", 1026),
    ]);
}

#[test]
fn comments_are_skipped() {
    for comment in [
        "// blocks",
        "// one for each row",
        "// n is the length",
        "// 2 per block",
        "// rows or columns",
        "// in bytes, at most",
        "// not tuned",
        "// TODO: tune",
        "// don't",
        "/// n",
        "//",
        "/* 2 */",
        "/* a // b */",
        "# 2",
        "// one for each row\n+ 0",
        "\\\n+ 0",
    ] {
        assert_values(&[(&format!("n {comment}"), 10)]);
    }
}

#[test]
fn pasted_python_has_the_values_of_python() {
    assert_values(&[
        ("64 // TILE", 16),
        ("(1000 // blockDim.y) // TILE", 31),
        ("launch.x//n//TILE // one for each tile", 25),
        ("launch.x // n  # rows", 100),
        ("2000 // launch.x", 2),
        ("n // in.size()", 2),
        ("n // 4 * 4 == n", 0),
        ("n // 2 if FLAG else n", 5),
        ("-7 // 2 * 10 + -7 % 2", -39),
        ("-2 ** 2 ** 3", -256),
        ("32 <= n * TILE <= 1024", 1),
        ("64 <= n * TILE <= 1024", 0),
        ("n > TILE > 2", 1),
        ("TILE == TILE == 4", 1),
        ("n == n == 1", 0),
        ("n % 2 == 0 == TILE % 2", 1),
        ("1 <= n == TILE <= 16", 0),
        ("2 < n == n", 1),
        ("not n == 1", 1),
        ("not n < 5 and not 0 or 0", 1),
        ("(0 or n) + (n and TILE)", 14),
        ("1 if n < 5 else 2 if n < 20 else 3", 2),
        ("TILE in [1, 2, 4] and n not in (1, 2,)", 1),
        ("FLAG == True != False", 1),
        ("max(1, n, TILE) + 1_000", 1010),
    ]);
}

#[test]
fn each_mistake_names_its_cause() {
    for (text, cause) in [
        ("", "ends early"),
        ("tile", "`tile` is unknown; use a parameter (TILE, FLAG), an argument (a, n, in)"),
        ("(1", "expected `)`"),
        ("1 2", "unexpected `2`"),
        ("n = 2", "write `==`"),
        ("1.5", "not a decimal integer"),
        ("1e3", "write `1000`"),
        ("010", "write `8` for that, or else `10`"),
        ("--n", "write `x - 1`"),
        ("pow(1, 2)", "write `a ** b`"),
        ("math.ceil(n / 2)", "ceil_div"),
        ("max(TILE)", "two or more"),
        ("n /* rows", "has no `*/`"),
        ("n // tile", "may be a comment or a division"),
        ("n // tlie", "may be a comment or a division"),
        ("n // w", "may be a comment or a division"),
        ("49152 // 48 * 1024", "may be a comment or a division"),
        ("n // block_size_x", "`block_size_x` is unknown"),
        ("n // p['x']", "`p` is unknown"),
        ("n // 2 +", "ends early"),
        ("n & 1 == 0", "write `(a & b) == c`"),
        ("FLAG & 1 == 0", "write `(a & b) == c`"),
        ("n & (n - 1) == 0", "write `(a & b) == c`"),
        ("n == TILE | 1", "write `(a | b) == c`"),
        ("TILE < n == n", "for a chain"),
        ("n / TILE == 2 and FLAG", "`and` is Python, where `/` gives a fraction; write `//`"),
        ("(n / TILE) % 1 == 0", "write `a % b`"),
        ("n in range(4)", "takes a list"),
        ("1 < n in [1]", "in parentheses"),
        ("1 + not n", "in parentheses"),
        ("n / (TILE - 4)", "divides by zero"),
        ("1 << 200", "overflows"),
        ("2 ** -1", "negative exponent"),
        (&"(".repeat(100_000), "at most 512 tokens"),
        (&"(".repeat(512), "ends early"),
    ] {
        let error = evaluate(text).expect_err(text).to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_divisor_is_not_guessed_among_undeclared_names() {
    let count = |text| Expression::parse(text, &Names::undeclared(text)).map(|parsed| parsed.variables.len());
    assert_eq!(count("size // tile >= 4 or fused == true").unwrap(), 3);
    assert_eq!(count("tile <= 64 // fits the cache").unwrap(), 1);
    assert_eq!(count("tile <= 4096 // size").unwrap(), 2);
    assert!(count("4 <= size // tile").unwrap_err().to_string().contains("a comment or a division"));
}

#[test]
fn no_text_panics() {
    let pieces =
        Vec::from_iter("n,TILE,1,0,in,not,and,if,else,//,/*,*/,#,-,**,<,==,&,(,),[,],.,é,\\,\n, ".split(','));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let text = String::from_iter((0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]));
        if let Ok(expression) = Expression::parse(&text, &Names::undeclared(&text)) {
            accepted += usize::from(expression.evaluate(&|_| 3).is_ok());
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

/// `T` is `float`, `U` is `double`, and `N` is 8.
fn evaluate_with_words(text: &str) -> Result<i128> {
    let words = ["T", "U"].map(|name| (name.to_owned(), vec!["float".to_owned(), "double".to_owned()]));
    let names = Names { parameters: vec!["T", "U", "N"], words: &words, ..Names::default() };
    Expression::parse(text, &names)?.evaluate(&|variable| match variable {
        Variable::Parameter(0) => crate::source::words::word_number("float").into(),
        Variable::Parameter(1) => crate::source::words::word_number("double").into(),
        _ => 8,
    })
}

#[test]
fn words_are_compared() {
    for (text, expected) in [
        ("T == 'float'", 1),
        ("\"float\" != (T)", 0),
        ("T == U", 0),
        ("U in ['float', 'double'] and T not in ('double',)", 1),
        ("N * (T == \"double\" ? 8 : 4)", 32),
        ("N // 2 == 5 or T == 'double'", 0),
        ("N // it's one of Bob's", 8),
    ] {
        assert_eq!(evaluate_with_words(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_misused_word_is_named() {
    for (text, cause) in [
        ("T == 'flaot'", "`flaot` is no value of `T`, which has float, double"),
        ("T in ['float', 'half']", "`half` is no value"),
        ("T == float", "`float` is unknown; for that value of `T`, write it in quotes, as `'float'`"),
        ("T == half", "`half` is unknown; use a parameter"),
        ("T", "`T` is a word"),
        ("T + 1", "`T` is a word"),
        ("T < U", "`T` is a word"),
        ("T == 1", "`T` is a word"),
        ("N == 'float'", "`float` is a word"),
        ("T == 'float", "unexpected `'`"),
    ] {
        let error = evaluate_with_words(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
