//! Turns tokens into a tree.

use super::comparisons;
use super::lexer::{Lexed, is_number, is_quoted, is_word};
use super::names::{Names, Variable};
use super::tree::{Link, Node};
use crate::error::ensure;
use crate::source::words::word_number;
use crate::{Error, Result};

const COMPARISONS: &[&str] = &["==", "!=", "<", "<=", ">", ">="];

/// Binary operators, from the loosest to the tightest. Only `**` is tighter than a sign.
const LEVELS: [&[&str]; 9] = [
    &["||", "or"],
    &["&&", "and"],
    &["|"],
    &["^"],
    &["&"],
    COMPARISONS,
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "//", "%"],
];

/// `not` applies to this level and tighter ones.
const NOT_LEVEL: usize = 2;
const COMPARISON_LEVEL: usize = 5;

/// The tree, and the variables in it.
pub(super) fn parse(lexed: &Lexed, names: &Names) -> Result<(Node, Vec<Variable>)> {
    let mut parser = Parser { tokens: &lexed.tokens, python: lexed.python, names, variables: Vec::new() };
    let root = parser.conditional()?;
    match parser.tokens.first() {
        Some(token) => Err(unexpected(token)),
        None => Ok((root, parser.variables)),
    }
}

fn unexpected(token: &str) -> Error {
    let advice = match token {
        "=" => "; write `==` to compare",
        "is" => "; write `==` or `!=`",
        "[" => "; name a parameter by itself, and write `launch.x` for the problem's size",
        "," => "; give each dimension or restriction an expression of its own",
        "\"" | "'" => "; quotes go around a value of a parameter that has words",
        _ => "",
    };
    Error::invalid(format_args!("unexpected `{token}`{advice}"))
}

fn number(text: &str) -> Result<i128> {
    let digits = text.replace(['_', '\''], "").to_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(rest) = digits.strip_prefix(prefix)
            && let Ok(number) = i128::from_str_radix(rest, radix)
        {
            return Ok(number);
        }
    }
    let Ok(decimal) = digits.parse() else {
        let advice = match digits.parse::<f64>() {
            Ok(value) if value.fract() == 0.0 && value < 1e15 => format!("; write `{value}`"),
            _ => String::new(),
        };
        return Err(Error::invalid(format_args!("`{text}` is not a decimal integer{advice}")));
    };
    if let Some(rest) = digits.strip_prefix('0')
        && let Ok(octal) = i128::from_str_radix(rest, 8)
    {
        ensure!(octal == decimal, "`{text}` is octal in C; write `{octal}` for that, or else `{decimal}`");
    }
    Ok(decimal)
}

fn is_quotient(node: &Node) -> bool {
    match node {
        Node::Parenthesised(inner) => is_quotient(inner),
        _ => matches!(node, Node::Binary("/", _)),
    }
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    /// A token that shows the text to be Python, if there is one.
    python: Option<&'a str>,
    names: &'a Names<'a>,
    variables: Vec<Variable>,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str> {
        self.tokens.split_off_first().copied().ok_or_else(|| Error::invalid("the expression ends early"))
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

    /// Takes a binary operator of level `loosest` or tighter, and returns its level with it.
    fn take_operator(&mut self, loosest: usize) -> Option<(usize, &'static str)> {
        for (level, operators) in LEVELS.iter().enumerate().skip(loosest) {
            if let Some(operator) = self.take_any(operators) {
                return Some((level, operator));
            }
        }
        None
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        ensure!(self.take(text), "expected `{text}`");
        Ok(())
    }

    fn conditional(&mut self) -> Result<Node> {
        let first = self.binary(0)?;
        let parts = if self.take("?") {
            let then = self.conditional()?;
            self.expect(":")?;
            [first, then, self.conditional()?]
        } else if self.take("if") {
            let condition = self.binary(0)?;
            self.expect("else")?;
            [condition, first, self.conditional()?]
        } else {
            return Ok(first);
        };
        Ok(Node::Conditional(Box::new(parts)))
    }

    /// Parses operators of level `loosest` and tighter.
    fn binary(&mut self, loosest: usize) -> Result<Node> {
        let mut left = if loosest <= NOT_LEVEL && self.take("not") {
            Node::Not(Box::new(self.binary(NOT_LEVEL)?))
        } else {
            self.signed()?
        };
        loop {
            if loosest <= COMPARISON_LEVEL && matches!(self.tokens, ["in", ..] | ["not", "in", ..]) {
                left = self.membership(left)?;
                continue;
            }
            left = match self.take_operator(loosest) {
                Some((COMPARISON_LEVEL, operator)) => self.comparisons(left, operator)?,
                Some((level, operator)) => {
                    let right = self.binary(level + 1)?;
                    self.combine(operator, left, right)?
                }
                None => return Ok(left),
            };
        }
    }

    fn combine(&self, operator: &'static str, left: Node, right: Node) -> Result<Node> {
        match (operator, self.python) {
            ("&" | "|" | "^", python) => {
                comparisons::check_bitwise(operator, [&left, &right], self.names, python.is_some())?;
            }
            ("/", Some(token)) => {
                return Err(Error::invalid(format_args!(
                    "`{token}` is Python, where `/` gives a fraction; write `//` to round down, or \
                     `ceil_div(a, b)` to round up"
                )));
            }
            ("%", Some(_)) => return Ok(Node::binary("floor_mod", left, right)),
            ("%", None) => {
                ensure!(
                    !(is_quotient(&left) && matches!(right, Node::Number(1))),
                    "`/` gives an integer, so `a / b % 1` is always 0; write `a % b`"
                );
            }
            _ => {}
        }
        Ok(Node::binary(operator, left, right))
    }

    /// Parses the rest of a run of comparisons, after its first operator.
    fn comparisons(&mut self, first: Node, operator: &'static str) -> Result<Node> {
        let mut links = vec![Link { operator, operand: self.binary(COMPARISON_LEVEL + 1)? }];
        while let Some(operator) = self.take_any(COMPARISONS) {
            links.push(Link { operator, operand: self.binary(COMPARISON_LEVEL + 1)? });
        }
        comparisons::join(first, links, self.names, self.python.is_some())
    }

    fn membership(&mut self, sought: Node) -> Result<Node> {
        let is_negated = self.take("not");
        self.expect("in")?;
        let closer = match self.next()? {
            "[" => "]",
            "(" => ")",
            "{" => "}",
            _ => {
                return Err(Error::invalid(
                    "`in` takes a list such as `[1, 2, 4]`; for a range, write `a <= x < b`",
                ));
            }
        };
        let items = self.list(closer)?;
        let has_operator_after = self.tokens.first().is_some_and(|token| {
            ["in", "not"].contains(token) || LEVELS[NOT_LEVEL..].iter().any(|level| level.contains(token))
        });
        ensure!(
            !has_operator_after && !matches!(sought, Node::Comparison(..)),
            "put `x in [..]` in parentheses here"
        );
        let member = Node::Member(Box::new(sought), items);
        if is_negated {
            return Ok(Node::comparison("==", member, Node::Number(0)));
        }
        Ok(member)
    }

    /// Parses items that commas separate, and the bracket after them.
    fn list(&mut self, closer: &str) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while !self.take(closer) {
            items.push(self.conditional()?);
            if !self.take(",") {
                self.expect(closer)?;
                break;
            }
        }
        Ok(items)
    }

    fn signed(&mut self) -> Result<Node> {
        match self.take_any(&["-", "+", "~", "!"]) {
            Some("!") => Ok(Node::Not(Box::new(self.signed()?))),
            Some("~") => Ok(Node::binary("^", Node::Number(-1), self.signed()?)),
            Some(sign) => Ok(Node::binary(sign, Node::Number(0), self.signed()?)),
            None => {
                let base = self.operand()?;
                if self.take("**") { Ok(Node::binary("**", base, self.signed()?)) } else { Ok(base) }
            }
        }
    }

    fn operand(&mut self) -> Result<Node> {
        match self.next()? {
            "(" => {
                let inner = self.conditional()?;
                self.expect(")")?;
                Ok(Node::Parenthesised(Box::new(inner)))
            }
            "not" => Err(Error::invalid("put `not x` in parentheses here")),
            token if is_number(token) => number(token).map(Node::Number),
            token if is_quoted(token) => {
                let word = &token[1..token.len() - 1];
                Ok(Node::Word(word.to_owned(), word_number(word)))
            }
            token if !is_word(token) => Err(unexpected(token)),
            name if self.take("(") => self.call(name),
            name @ ("true" | "True") if !self.names.has(name) => Ok(Node::Number(1)),
            name @ ("false" | "False") if !self.names.has(name) => Ok(Node::Number(0)),
            name => {
                let variable = self.variable(name)?;
                self.variables.push(variable);
                Ok(Node::Variable(variable))
            }
        }
    }

    fn call(&mut self, name: &str) -> Result<Node> {
        let Some(function) = ["min", "max", "ceil_div"].into_iter().find(|&function| function == name) else {
            let advice = match name {
                "pow" => "; write `a ** b`",
                "abs" => "; write `max(a, -a)`",
                "ceil" => "; write `ceil_div(a, b)` to round up",
                "int" | "floor" => "; every value is an integer, and `a // b` rounds down",
                _ => "",
            };
            return Err(Error::invalid(format_args!("`{name}` is not `min`, `max` or `ceil_div`{advice}")));
        };
        let mut operands = self.list(")")?;
        ensure!(operands.len() == 2 || function != "ceil_div", "`ceil_div` takes two values");
        ensure!(operands.len() >= 2, "`{name}` takes two or more values");
        let mut node = operands.remove(0);
        for operand in operands {
            node = Node::binary(function, node, operand);
        }
        Ok(node)
    }

    fn variable(&mut self, name: &str) -> Result<Variable> {
        let member = if self.take(".") { Some(self.next()?) } else { None };
        let axis = member.and_then(|member| ["x", "y", "z"].iter().position(|&axis| axis == member));
        let parameter = self.names.parameters.iter().position(|&known| known == name);
        let argument = self.names.arguments.iter().position(|&known| known == name);
        if let Some(axis) = axis {
            match name {
                "blockDim" => return Ok(Variable::Block(axis)),
                "launch" => return Ok(Variable::Launch(axis)),
                _ => {}
            }
        }
        match (member, parameter, argument) {
            (Some("multiprocessors"), ..) if name == "device" => Ok(Variable::Multiprocessors),
            (None, ..) if name == "warpSize" => Ok(Variable::WarpSize),
            (None, Some(parameter), _) => Ok(Variable::Parameter(parameter)),
            (None, _, Some(argument)) => Ok(Variable::Argument(argument)),
            (Some("size"), _, Some(argument)) => {
                self.expect("(")?;
                self.expect(")")?;
                Ok(Variable::Size(argument))
            }
            (Some("extent"), _, Some(argument)) => {
                self.expect("(")?;
                let dimension =
                    self.next()?.parse().map_err(|_| Error::invalid("`extent` takes a number"))?;
                self.expect(")")?;
                Ok(Variable::Extent(argument, dimension))
            }
            (Some("ceil"), ..) => Err(Error::invalid("write `ceil_div(a, b)` to round up")),
            _ => Err(self.unknown_name(name, member)),
        }
    }

    fn unknown_name(&self, name: &str, member: Option<&str>) -> Error {
        let has_word = |(_, words): &&(String, Vec<String>)| words.iter().any(|word| word == name);
        if member.is_none()
            && let Some((parameter, _)) = self.names.words.iter().find(has_word)
        {
            return Error::invalid(format_args!(
                "`{name}` is unknown; for that value of `{parameter}`, write it in quotes, as `'{name}'`"
            ));
        }
        let member = member.map(|member| format!(".{member}")).unwrap_or_default();
        let parameters = self.names.parameters.join(", ");
        let arguments = self.names.arguments.join(", ");
        Error::invalid(format_args!(
            "`{name}{member}` is unknown; use a parameter ({parameters}), an argument ({arguments}), an array's \
             `.size()` or `.extent(d)`, `blockDim.x`, `launch.x`, `warpSize` or `device.multiprocessors`"
        ))
    }
}
