//! Turns tokens into a tree, by Python's grammar.

use anyhow::{Context, Result, bail, ensure};

use super::lexer::{is_name, lex, literal};
use super::tree::{Clause, Link, Node};

/// Keeps parsing, evaluating and dropping far from the end of the stack.
const MAX_DEPTH: usize = 32;

const KEYWORDS: [&str; 9] = ["and", "or", "not", "in", "is", "if", "else", "for", "lambda"];

/// Binary operators, from the loosest to the tightest. Only `**` is tighter than a sign.
const LEVELS: [&[&str]; 9] = [
    &["or"],
    &["and"],
    &["==", "!=", "<", "<=", ">", ">=", "in"],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "//", "%"],
];

/// `not` applies to this level and tighter ones.
const COMPARISON_LEVEL: usize = 2;

pub(crate) fn parse(text: &str) -> Result<Node> {
    let tokens = lex(text)?;
    let mut parser = Parser { tokens: &tokens, depth: 0 };
    let root = parser.expression()?;
    match parser.tokens.first() {
        Some(token) => Err(unexpected(token)),
        None => Ok(root),
    }
}

fn unexpected(token: &str) -> anyhow::Error {
    let advice = match token {
        "." => "; modules and attributes are not supported",
        "=" => "; write `==` to compare",
        "&" | "|" | "!" => "; write `and`, `or` and `not`",
        _ => "",
    };
    anyhow::anyhow!("unexpected `{token}`{advice}")
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    depth: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str> {
        self.tokens.split_off_first().copied().context("the expression ends early")
    }

    /// Skips the next token if it is `text`, and returns whether it was.
    fn take(&mut self, text: &str) -> bool {
        let is_next = self.tokens.first() == Some(&text);
        if is_next {
            self.tokens = &self.tokens[1..];
        }
        is_next
    }

    fn take_any(&mut self, operators: &[&'static str]) -> Option<&'static str> {
        operators.iter().copied().find(|operator| self.take(operator))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        let token = self.next()?;
        if token == text { Ok(()) } else { Err(unexpected(token)) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_DEPTH, "it nests more than {MAX_DEPTH} levels deep, which is the limit");
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn expression(&mut self) -> Result<Node> {
        self.nested(|parser| {
            let first = parser.level(0)?;
            if !parser.take("if") {
                return Ok(first);
            }
            let condition = parser.level(0)?;
            parser.expect("else")?;
            Ok(Node::Conditional(Box::new([condition, first, parser.expression()?])))
        })
    }

    fn take_operator(&mut self, level: usize) -> Option<&'static str> {
        if level == COMPARISON_LEVEL
            && let ["not", "in", rest @ ..] = self.tokens
        {
            self.tokens = rest;
            return Some("not in");
        }
        self.take_any(LEVELS[level])
    }

    /// Parses the operators of this level and of tighter ones.
    fn level(&mut self, level: usize) -> Result<Node> {
        if level == LEVELS.len() {
            return self.signed();
        }
        if level == COMPARISON_LEVEL && self.take("not") {
            return Ok(Node::unary("not", self.nested(|parser| parser.level(level))?));
        }
        let first = self.level(level + 1)?;
        let mut links = Vec::<Link>::new();
        while let Some(operator) = self.take_operator(level) {
            links.push((operator, self.level(level + 1)?));
        }
        Ok(match level {
            _ if links.is_empty() => first,
            COMPARISON_LEVEL => Node::Comparisons(Box::new(first), links),
            _ => Node::Operations(Box::new(first), links),
        })
    }

    fn signed(&mut self) -> Result<Node> {
        if let Some(sign) = self.take_any(&["-", "+", "~"]) {
            return Ok(Node::unary(sign, self.nested(Self::signed)?));
        }
        let mut base = self.operand()?;
        if self.take("[") {
            base = Node::Subscript(Box::new([base, self.expression()?]));
            self.expect("]")?;
        }
        if self.take("**") {
            return Ok(Node::binary("**", base, self.nested(Self::signed)?));
        }
        Ok(base)
    }

    fn operand(&mut self) -> Result<Node> {
        let token = self.next()?;
        if let Some(value) = literal(token)? {
            return Ok(Node::Literal(value));
        }
        match token {
            "[" => self.display("]"),
            "{" => self.display("}"),
            "(" => self.display(")"),
            _ if !is_name(token) || KEYWORDS.contains(&token) => Err(unexpected(token)),
            _ if self.take("(") => self.call(token),
            _ => Ok(Node::Name(token.into())),
        }
    }

    fn call(&mut self, function: &str) -> Result<Node> {
        if self.take(")") {
            bail!("`{function}` is given no arguments");
        }
        let first = self.expression()?;
        if self.tokens.first() == Some(&"for") {
            return Ok(Node::call(function, [self.comprehension(first, ")")?]));
        }
        Ok(Node::call(function, self.items(first, ")")?))
    }

    /// Parses what follows an opening bracket: a list, a comprehension, or an expression in parentheses.
    fn display(&mut self, closer: &str) -> Result<Node> {
        if self.take(closer) {
            return Ok(Node::List(Vec::new()));
        }
        let first = self.expression()?;
        if self.tokens.first() == Some(&"for") {
            return self.comprehension(first, closer);
        }
        if closer == ")" && self.take(")") {
            return Ok(first);
        }
        Ok(Node::List(self.items(first, closer)?))
    }

    /// Parses the items after the first, and the bracket after them.
    fn items(&mut self, first: Node, closer: &str) -> Result<Vec<Node>> {
        let mut items = vec![first];
        while self.take(",") && self.tokens.first() != Some(&closer) {
            items.push(self.expression()?);
        }
        self.expect(closer)?;
        Ok(items)
    }

    fn comprehension(&mut self, item: Node, closer: &str) -> Result<Node> {
        const MAX_CLAUSES: usize = 8;
        let mut clauses = Vec::new();
        while let Some(keyword) = self.take_any(&["for", "if"]) {
            ensure!(
                clauses.len() < MAX_CLAUSES,
                "a comprehension has more than {MAX_CLAUSES} clauses, which is the limit"
            );
            if keyword == "if" {
                clauses.push(Clause::If(self.nested(|parser| parser.level(0))?));
                continue;
            }
            let name = self.next()?;
            ensure!(is_name(name), "`for` takes one name, and not `{name}`");
            self.expect("in")?;
            clauses.push(Clause::For(name.into(), self.nested(|parser| parser.level(0))?));
        }
        self.expect(closer)?;
        Ok(Node::Comprehension(Box::new(item), clauses))
    }
}
