//! Writes a Python expression as one of the runtime's, which has only integers and words.
//!
//! Python's `/` and its floats become fractions. Every operation gets parentheses, so the runtime never has to tell whether C
//! or Python is meant.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::evaluate::Scope;
use super::tree::{Link, Node};
use super::value::Value;

/// A translation can be exponentially longer than its text. The runtime takes no more than about this much.
const MAX_BYTES: usize = 8 << 10;

/// Two of the runtime's expressions. The denominator of an integer or a word is `1`.
#[derive(Clone)]
struct Fraction {
    numerator: String,
    denominator: String,
}

impl Fraction {
    fn whole(numerator: String) -> Self {
        Self { numerator, denominator: "1".to_owned() }
    }

    fn is_whole(&self) -> bool {
        self.denominator == "1"
    }

    fn checked(self) -> Result<Self> {
        let len = self.numerator.len() + self.denominator.len();
        ensure!(
            len <= MAX_BYTES,
            "it has more than {} KiB in integer arithmetic, which is the limit",
            MAX_BYTES >> 10
        );
        Ok(self)
    }

    /// `operation` is what needs an integer.
    fn integer(self, operation: &str) -> Result<String> {
        ensure!(self.is_whole(), "`{operation}` is not supported on a fraction; write `//` for `/`");
        Ok(self.numerator)
    }

    /// Python's `int`.
    fn truncated(self) -> String {
        let Self { numerator: n, denominator: d } = &self;
        if self.is_whole() {
            return self.numerator;
        }
        format!("(({n} // ({d})) if {n} * {d} >= 0 else ceil_div({n}, {d}))")
    }
}

fn product(left: &str, right: &str) -> String {
    match (left, right) {
        ("1", factor) | (factor, "1") => factor.to_owned(),
        _ => format!("({left} * {right})"),
    }
}

fn integer_text(number: i64) -> String {
    if number < 0 { format!("({number})") } else { number.to_string() }
}

fn literal(value: &Value) -> Result<Fraction> {
    match value {
        Value::Integer(number) => Ok(Fraction::whole(integer_text(*number))),
        Value::Text(_) => Ok(Fraction::whole(value.to_string())),
        Value::Float(number) => {
            let decimal = number.to_string();
            let (whole, digits) = decimal.split_once('.').unwrap_or((&decimal, ""));
            let numerator = format!("{whole}{digits}").parse().ok();
            let both = numerator.zip(10_i64.checked_pow(digits.len() as u32));
            let (numerator, denominator) =
                both.with_context(|| format!("{value} is no fraction of 64-bit integers"))?;
            Ok(Fraction { numerator: integer_text(numerator), denominator: denominator.to_string() })
        }
        Value::List(_) => bail!("{value} is no number"),
    }
}

fn conditional(condition: &str, then: &Fraction, otherwise: &Fraction) -> Result<Fraction> {
    let choose =
        |a: &String, b: &String| if a == b { a.clone() } else { format!("({a} if {condition} else {b})") };
    let numerator = choose(&then.numerator, &otherwise.numerator);
    Fraction { numerator, denominator: choose(&then.denominator, &otherwise.denominator) }.checked()
}

fn operation(operator: &str, left: Fraction, right: Fraction) -> Result<Fraction> {
    // The two numerators over the common denominator.
    let a = product(&left.numerator, &right.denominator);
    let b = product(&right.numerator, &left.denominator);
    let denominator = product(&left.denominator, &right.denominator);
    let result = match operator {
        "+" | "-" | "%" => Fraction { numerator: format!("({a} {operator} {b})"), denominator },
        "*" => Fraction { numerator: product(&left.numerator, &right.numerator), denominator },
        "/" => Fraction { numerator: a, denominator: b },
        // Without parentheses, the runtime might take the divisor for a comment.
        "//" => Fraction::whole(format!("({a} // ({b}))")),
        "==" | "!=" => Fraction::whole(format!("({a} {operator} {b})")),
        "<" | "<=" | ">" | ">=" => {
            // The denominator may be negative.
            let [a, b] = [a, b].map(|side| product(&side, &denominator));
            Fraction::whole(format!("({a} {operator} {b})"))
        }
        _ => {
            Fraction::whole(format!("({} {operator} {})", left.integer(operator)?, right.integer(operator)?))
        }
    };
    result.checked()
}

pub(crate) struct Translator<'a> {
    /// Each parameter's name and values.
    pub parameters: &'a [(Rc<str>, Rc<[Value]>)],
    /// The names that stand for the same value in every configuration.
    pub constants: Scope<'a>,
}

impl Translator<'_> {
    /// An expression that is not 0 where this one is true.
    pub fn condition(&mut self, node: &Node) -> Result<String> {
        let Fraction { numerator, denominator } = self.translate(node)?;
        Ok(if denominator == "1" { numerator } else { format!("{denominator} and {numerator}") })
    }

    /// An expression for the integer part of this one.
    pub fn size(&mut self, node: &Node) -> Result<String> {
        Ok(self.translate(node)?.truncated())
    }

    fn translate(&mut self, node: &Node) -> Result<Fraction> {
        let zero = || Fraction::whole("0".to_owned());
        let fraction = match node {
            Node::Name(name) => self.name(name)?,
            Node::Unary("not", operand) => operation("==", self.translate(operand)?, zero())?,
            Node::Unary("~", operand) => {
                Fraction::whole(format!("(~{})", self.translate(operand)?.integer("~")?))
            }
            Node::Unary(sign, operand) => operation(sign, zero(), self.translate(operand)?)?,
            Node::Operations(first, links) => {
                let mut left = self.translate(first)?;
                for (operator, operand) in links {
                    left = operation(operator, left, self.translate(operand)?)?;
                }
                left
            }
            Node::Comparisons(first, links) => self.comparisons(first, links)?,
            Node::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                conditional(
                    &self.translate(condition)?.numerator,
                    &self.translate(then)?,
                    &self.translate(otherwise)?,
                )?
            }
            Node::Call(function, arguments) => self.call(node, function, arguments)?,
            Node::Literal(_) | Node::List(_) | Node::Comprehension(..) | Node::Subscript(_) => {
                literal(&self.constant(node)?)?
            }
        };
        fraction.checked()
    }

    fn constant(&mut self, node: &Node) -> Result<Value> {
        self.constants
            .evaluate(node)
            .context("a list or a function that is the same for all configurations is needed here")
    }

    fn name(&mut self, name: &Rc<str>) -> Result<Fraction> {
        let Some((_, values)) = self.parameters.iter().find(|(known, _)| known == name) else {
            let known = Vec::from_iter(self.parameters.iter().map(|(known, _)| &**known)).join(", ");
            let constant = self.constants.evaluate(&Node::Name(name.clone())).ok();
            return literal(
                &constant.with_context(|| format!("`{name}` is unknown; the parameters are {known}"))?,
            );
        };
        let [first @ Value::Float(_), others @ ..] = &**values else {
            return Ok(Fraction::whole(name.to_string()));
        };
        // The runtime knows a float as a word.
        let mut fraction = literal(first)?;
        for value in others {
            fraction = conditional(&format!("{name} == '{value}'"), &literal(value)?, &fraction)?;
        }
        Ok(fraction)
    }

    /// Fails if `name` is a parameter of strings, and `other` is a string that is none of them.
    fn check_word(&self, name: &Fraction, other: &Fraction) -> Result<()> {
        let Some((name, values)) = self.parameters.iter().find(|(known, _)| **known == name.numerator) else {
            return Ok(());
        };
        let quotes = ['\'', '"'];
        if !matches!(**values, [Value::Text(_), ..]) || !other.numerator.starts_with(quotes) {
            return Ok(());
        }
        let words = Vec::from_iter(values.iter().map(Value::to_string));
        ensure!(
            words.contains(&other.numerator),
            "`{}` is no value of `{name}`, which has {}",
            other.numerator.trim_matches(quotes),
            words.join(", ")
        );
        Ok(())
    }

    fn comparisons(&mut self, first: &Node, links: &[Link]) -> Result<Fraction> {
        let mut left = self.translate(first)?;
        let mut all: Option<Fraction> = None;
        for (index, (operator, operand)) in links.iter().enumerate() {
            let comparison = if operator.ends_with("in") {
                ensure!(index + 1 == links.len(), "put `x in [..]` in parentheses here");
                self.membership(operator, &left, operand)?
            } else {
                let right = self.translate(operand)?;
                self.check_word(&left, &right)?;
                self.check_word(&right, &left)?;
                operation(operator, std::mem::replace(&mut left, right.clone()), right)?
            };
            all = Some(match all {
                Some(earlier) => operation("and", earlier, comparison)?,
                None => comparison,
            });
        }
        Ok(all.unwrap_or(left))
    }

    fn membership(&mut self, operator: &str, sought: &Fraction, list: &Node) -> Result<Fraction> {
        let items: Vec<_> = match list {
            Node::List(items) => items.iter().map(|item| self.translate(item)).collect::<Result<_>>()?,
            _ => self.constant(list)?.items()?.iter().map(literal).collect::<Result<_>>()?,
        };
        for item in &items {
            self.check_word(sought, item)?;
        }
        if sought.is_whole() && items.iter().all(Fraction::is_whole) {
            let items = Vec::from_iter(items.into_iter().map(|item| item.numerator)).join(", ");
            return Fraction::whole(format!("({} {operator} [{items}])", sought.numerator)).checked();
        }
        let mut any = Fraction::whole("0".to_owned());
        for item in items {
            any = operation("or", any, operation("==", sought.clone(), item)?)?;
        }
        operation("==", any, literal(&(operator == "in").into())?)
    }

    fn call(&mut self, node: &Node, function: &str, arguments: &[Node]) -> Result<Fraction> {
        let text = match (function, arguments) {
            ("int", [value]) => self.size(value)?,
            ("pow", [base, exponent]) => {
                return operation("**", self.translate(base)?, self.translate(exponent)?);
            }
            ("abs", [value]) => format!("max({0}, -{0})", self.translate(value)?.integer(function)?),
            ("min" | "max", [Node::List(values)]) if values.len() > 1 => {
                return self.call(node, function, values);
            }
            ("min" | "max", [_, _, ..]) => {
                let integer = |value| self.translate(value)?.integer(function);
                format!(
                    "{function}({})",
                    arguments.iter().map(integer).collect::<Result<Vec<_>>>()?.join(", ")
                )
            }
            _ => return literal(&self.constant(node)?),
        };
        Ok(Fraction::whole(text))
    }
}
