//! Integer expressions in C's syntax, for grids, blocks, shared sizes and restrictions. They are
//! data, so the tuner can evaluate them without the application.

use crate::error::ensure;
use crate::source::tokens::{Kind, Token, tokenize};
use crate::{Error, Result};

/// Keeps parsing, evaluating and dropping far from the end of the stack.
const MAX_TOKENS: usize = 512;

/// Binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

const FUNCTIONS: [&str; 3] = ["min", "max", "ceil_div"];

/// What a name in an expression stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Variable {
    /// A tuning parameter.
    Parameter(usize),
    /// An integer argument, by position.
    Argument(usize),
    /// `array.size()` of an argument.
    Size(usize),
    /// `array.extent(d)` of an argument.
    Extent(usize, usize),
    /// `blockDim.x`, `.y` or `.z`.
    Block(usize),
    /// `launch.x`, `.y` or `.z`: the size given to `launch`.
    Launch(usize),
    /// `device.multiprocessors`.
    Multiprocessors,
    /// `warpSize`.
    WarpSize,
}

/// The names that an expression may use.
pub(crate) struct Names<'a> {
    pub parameters: Vec<&'a str>,
    pub arguments: Vec<&'a str>,
}

#[derive(Debug)]
enum Node {
    Number(i128),
    Variable(Variable),
    Binary(&'static str, Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
}

#[derive(Debug)]
pub(crate) struct Expression {
    pub text: String,
    pub variables: Vec<Variable>,
    root: Node,
}

impl Expression {
    pub fn parse(text: &str, names: &Names) -> Result<Self> {
        let tokens = tokenize(text);
        ensure!(tokens.len() <= MAX_TOKENS, "an expression has at most {MAX_TOKENS} tokens");
        let mut parser = Parser { tokens: &tokens, names, variables: Vec::new() };
        let root = parser.conditional().and_then(|root| match parser.tokens.first() {
            Some(token) => Err(Error::invalid(format_args!("unexpected `{}`", token.text))),
            None => Ok(root),
        });
        let root = root.map_err(|error| error.context(format_args!("in `{text}`")))?;
        Ok(Self { text: text.to_owned(), variables: parser.variables, root })
    }

    pub fn evaluate(&self, value: &dyn Fn(Variable) -> i128) -> Result<i128> {
        self.root
            .evaluate(value)
            .ok_or_else(|| Error::invalid(format_args!("`{}` divides by zero or overflows", self.text)))
    }
}

impl Node {
    fn evaluate(&self, value: &dyn Fn(Variable) -> i128) -> Option<i128> {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return Some(*number),
            Self::Variable(variable) => return Some(value(*variable)),
            Self::Conditional(parts) => {
                return parts[if parts[0].evaluate(value)? != 0 { 1 } else { 2 }].evaluate(value);
            }
            Self::Binary(operator, operands) => (*operator, &**operands),
        };
        let a = left.evaluate(value)?;
        if (operator == "||" && a != 0) || (operator == "&&" && a == 0) {
            return Some((a != 0).into());
        }
        let b = right.evaluate(value)?;
        match operator {
            "||" | "&&" => Some((b != 0).into()),
            "|" => Some(a | b),
            "^" => Some(a ^ b),
            "&" => Some(a & b),
            "==" => Some((a == b).into()),
            "!=" => Some((a != b).into()),
            "<" => Some((a < b).into()),
            "<=" => Some((a <= b).into()),
            ">" => Some((a > b).into()),
            ">=" => Some((a >= b).into()),
            "<<" => a.checked_mul(2_i128.checked_pow(b.try_into().ok()?)?),
            ">>" => a.checked_shr(b.try_into().ok()?),
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            "*" => a.checked_mul(b),
            "/" => a.checked_div(b),
            "%" => a.checked_rem(b),
            "min" => Some(a.min(b)),
            "max" => Some(a.max(b)),
            "ceil_div" => Some(a.checked_div(b)? + i128::from(a % b != 0 && (a < 0) == (b < 0))),
            _ => unreachable!("the parser makes no other operator"),
        }
    }
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    names: &'a Names<'a>,
    variables: Vec<Variable>,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a Token<'a>> {
        self.tokens.split_off_first().ok_or_else(|| Error::invalid("the expression ends early"))
    }

    fn take(&mut self, text: &str) -> bool {
        self.tokens.first().is_some_and(|token| token.text == text) && self.next().is_ok()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        ensure!(self.take(text), "expected `{text}`");
        Ok(())
    }

    fn conditional(&mut self) -> Result<Node> {
        let condition = self.binary(0)?;
        if !self.take("?") {
            return Ok(condition);
        }
        let then = self.conditional()?;
        self.expect(":")?;
        Ok(Node::Conditional(Box::new([condition, then, self.conditional()?])))
    }

    /// Parses operators of level `loosest` and tighter.
    fn binary(&mut self, loosest: usize) -> Result<Node> {
        let mut left = self.operand()?;
        loop {
            let mut operators = (loosest..LEVELS.len())
                .flat_map(|level| LEVELS[level].iter().map(move |operator| (level, *operator)));
            let Some((level, operator)) = operators.find(|(_, operator)| self.take(operator)) else {
                return Ok(left);
            };
            left = Node::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
    }

    fn operand(&mut self) -> Result<Node> {
        let token = self.next()?;
        match (token.kind, token.text) {
            (Kind::Number, text) => match text.parse() {
                Ok(number) => Ok(Node::Number(number)),
                Err(_) => Err(Error::invalid(format_args!("`{text}` is not a decimal integer"))),
            },
            (_, "(") => {
                let inner = self.conditional()?;
                self.expect(")").map(|()| inner)
            }
            (_, "-") => Ok(Node::Binary("-", Box::new([Node::Number(0), self.operand()?]))),
            (_, "!") => Ok(Node::Binary("==", Box::new([Node::Number(0), self.operand()?]))),
            (Kind::Word, name) if self.take("(") => {
                let function = FUNCTIONS.into_iter().find(|&function| function == name);
                let function = function.ok_or_else(|| {
                    Error::invalid(format_args!("`{name}` is not `min`, `max` or `ceil_div`"))
                })?;
                let first = self.conditional()?;
                self.expect(",")?;
                let call = Node::Binary(function, Box::new([first, self.conditional()?]));
                self.expect(")").map(|()| call)
            }
            (Kind::Word, name) => {
                let variable = self.variable(name)?;
                self.variables.push(variable);
                Ok(Node::Variable(variable))
            }
            (_, text) => Err(Error::invalid(format_args!("unexpected `{text}`"))),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Variable> {
        let member = if self.take(".") { Some(self.next()?.text) } else { None };
        let axis = member.and_then(|member| ["x", "y", "z"].iter().position(|&a| a == member));
        let parameter = self.names.parameters.iter().position(|&known| known == name);
        let argument = self.names.arguments.iter().position(|&known| known == name);
        match (member, axis, parameter, argument) {
            (_, Some(axis), ..) if name == "blockDim" => Ok(Variable::Block(axis)),
            (_, Some(axis), ..) if name == "launch" => Ok(Variable::Launch(axis)),
            (Some("multiprocessors"), ..) if name == "device" => Ok(Variable::Multiprocessors),
            (None, ..) if name == "warpSize" => Ok(Variable::WarpSize),
            (None, _, Some(parameter), _) => Ok(Variable::Parameter(parameter)),
            (None, _, _, Some(argument)) => Ok(Variable::Argument(argument)),
            (Some("size"), _, _, Some(argument)) => {
                self.expect("(").and_then(|()| self.expect(")"))?;
                Ok(Variable::Size(argument))
            }
            (Some("extent"), _, _, Some(argument)) => {
                self.expect("(")?;
                let dimension = self.next()?.text.parse();
                let dimension = dimension.map_err(|_| Error::invalid("`extent` takes a number"))?;
                self.expect(")").map(|()| Variable::Extent(argument, dimension))
            }
            _ => Err(Error::invalid(format_args!(
                "`{name}{}` is unknown; use a parameter ({}), an argument ({}), an array's \
                 `.size()` or `.extent(d)`, `blockDim.x`, `launch.x`, `warpSize` or `device.multiprocessors`",
                member.map(|member| format!(".{member}")).unwrap_or_default(),
                self.names.parameters.join(", "),
                self.names.arguments.join(", "),
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(text: &str) -> Result<i128> {
        let names = Names { parameters: vec!["TILE"], arguments: vec!["a", "n"] };
        Expression::parse(text, &names)?.evaluate(&|variable| match variable {
            Variable::Parameter(0) => 4,
            Variable::Argument(1) => 10,
            Variable::Size(0) => 60,
            Variable::Extent(0, 1) => 20,
            Variable::Block(1) => 8,
            Variable::Launch(0) => 1000,
            other => panic!("{other:?}"),
        })
    }

    #[test]
    fn values_are_those_of_c() {
        for (text, value) in [
            ("1 + 2 * 3 - 4 - 1", 2),
            ("-7 / 2 * 10 + -7 % 2", -31),
            ("1 << 2 + 1 | 1", 9),
            ("n % TILE == 2 && !(n < 10)", 1),
            ("0 && 1 / 0 || 5", 1),
            ("n > 5 ? a.size() : 1 ? 2 : 3", 60),
            ("ceil_div(launch.x, blockDim.y * TILE)", 32),
            ("min(a.extent(1), max(n, 15))", 15),
        ] {
            assert_eq!(evaluate(text).unwrap(), value, "{text}");
        }
    }

    #[test]
    fn each_mistake_names_its_cause() {
        for (text, cause) in [
            ("", "ends early"),
            ("tile", "`tile` is unknown; use a parameter (TILE), an argument (a, n)"),
            ("(1", "expected `)`"),
            ("1 2", "unexpected `2`"),
            ("1.5", "not a decimal integer"),
            ("pow(1, 2)", "`pow` is not"),
            ("n / (TILE - 4)", "divides by zero"),
            ("1 << 200", "overflows"),
            (&"(".repeat(100_000), "at most 512 tokens"),
            (&"(".repeat(512), "ends early"),
        ] {
            let error = evaluate(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
