//! Finds the `__constant__` and `__device__` variables that a program may set and read.

use std::ops::Range;

use super::outline::{Item, Outline};
use super::tokens::{Kind, Token, skip_group, split_list};

const ATTRIBUTES: [&str; 3] = ["__align__", "alignas", "__attribute__"];

/// A declaration with one of these is no variable, cannot change, or holds an address within one module.
const EXCLUDED: [&str; 10] =
    ["(", "*", "const", "constexpr", "extern", "operator", "template", "typedef", "using", "__shared__"];

/// A variable at namespace scope.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Symbol {
    pub name: std::sync::Arc<str>,
    /// It is `__device__`, so a kernel may change it.
    pub writable: bool,
    pub initialised: bool,
    /// `file:line`.
    pub place: String,
}

/// A statement that declares symbols.
pub(crate) struct Statement<'a> {
    pub file: &'a str,
    tokens: Vec<Token<'a>>,
    pub symbols: Vec<Symbol>,
}

/// The tokens before any initialiser, without attributes and extents.
fn head<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut head = Vec::new();
    let mut i = 0;
    while let Some(token) = tokens.get(i).filter(|token| !matches!(token.text, "=" | "{" | ";")) {
        i = match token.text {
            "[" => skip_group(tokens, i),
            word if ATTRIBUTES.contains(&word) => skip_group(tokens, i + 1),
            _ => {
                head.push(*token);
                i + 1
            }
        };
    }
    head
}

/// Every statement in the outline that declares symbols.
pub(crate) fn statements<'a>(outline: &Outline<'a>) -> Vec<Statement<'a>> {
    let (macros, items): (Vec<&Item>, Vec<_>) = outline.items().iter().partition(|item| item.is_macro());
    let means = |word: &str, qualifier: &str| {
        word == qualifier || macros.iter().any(|item| item.name() == Some(word) && item.mentions(qualifier))
    };
    let statement = |(index, item): (usize, &&Item<'a>)| {
        let first = head(&item.tokens);
        let has = |qualifier| first.iter().any(|token| means(token.text, qualifier));
        let writable = !has("__constant__");
        if writable && !has("__device__") || first.iter().any(|token| EXCLUDED.contains(&token.text)) {
            return None;
        }
        // An initialiser's braces end an item, but not the statement.
        let count =
            items[index..].iter().position(|item| item.tokens.last().is_some_and(|t| t.text == ";"))?;
        let tokens = Vec::from_iter(items[index..=index + count].iter().flat_map(|item| item.tokens.clone()));
        let symbol = |declarator: &[Token]| {
            let name = head(declarator).pop().filter(|token| token.kind == Kind::Word)?;
            Some(Symbol {
                name: name.text.into(),
                writable,
                initialised: declarator.iter().any(|token| matches!(token.text, "=" | "{")),
                place: format!("{}:{}", item.file, name.line),
            })
        };
        let symbols = split_list(&tokens).into_iter().filter_map(symbol).collect();
        Some(Statement { file: item.file, tokens, symbols })
    };
    items.iter().enumerate().filter_map(statement).collect()
}

impl Statement<'_> {
    /// Whether any of these items names a symbol of this statement, other than by declaring it.
    pub fn is_named(symbol: &Symbol, statements: &[Self], items: &[&Item]) -> bool {
        let declares = |file: &str, token: &Token| {
            let is_it = |own: &Token| own.start == token.start;
            statements.iter().any(|statement| statement.file == file && statement.tokens.iter().any(is_it))
        };
        let names = |item: &&Item| {
            let mut tokens = item.tokens.iter();
            tokens
                .any(|token| token.text == "##" || token.text == &*symbol.name && !declares(item.file, token))
        };
        items.iter().any(names)
    }

    /// The edits that give its symbols plain names in a module, and export what they are.
    pub fn edits(&self) -> Vec<(Range<usize>, String)> {
        let first = self.tokens[0];
        let last = self.tokens[self.tokens.len() - 1];
        let exports = self.symbols.iter().map(|symbol| format!(" MATOG_SYMBOL({})", symbol.name));
        let fixed = self.tokens.iter().filter(|token| token.text == "static");
        [
            (first.start..first.start, "MATOG_SYMBOLS_BEGIN ".to_owned()),
            (last.span(), format!(";{} MATOG_SYMBOLS_END", exports.collect::<String>())),
        ]
        .into_iter()
        .chain(fixed.map(|token| (token.span(), String::new())))
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_told_from_all_else() {
        let text = "#define CMEM __constant__
            __constant__ float a[N * (M + 1)], b = 1, c[2] = {1, 2}, d;
            namespace n { static __device__ __align__(16) Pair<int, 2> e{}; }
            CMEM int f;
            __device__ float function(float x) { return x; }
            __device__ float declared(float);
            __device__ const int fixed = 1;
            __device__ float* pointer;
            struct S { __device__ void method() {} };
            int plain;";
        let found = statements(&Outline::new([("k.cu", text)]));
        let symbols = found.iter().flat_map(|statement| &statement.symbols);
        let seen = Vec::from_iter(symbols.map(|s| (&*s.name, s.writable, s.initialised)));
        let expected = [
            ("a", false, false),
            ("b", false, true),
            ("c", false, true),
            ("d", false, false),
            ("e", true, true),
            ("f", false, false),
        ];
        assert_eq!(seen, expected);
    }
}
