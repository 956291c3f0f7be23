//! Works out the value of an expression, within limits on time and memory.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::{apply, compare, order};
use super::tree::{Clause, Link, Node};
use super::value::Value;

const MAX_ITEMS: usize = 1 << 16;
const MAX_STEPS: usize = 1 << 23;

/// Counts the steps that all expressions of one file have taken.
#[derive(Default)]
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_add(steps));
        ensure!(
            !self.is_spent(),
            "the file's expressions take more than {MAX_STEPS} steps, which is the limit"
        );
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() > MAX_STEPS
    }
}

/// The names that expressions may use.
pub(crate) struct Scope<'a> {
    /// A later one hides an earlier one of the same name.
    names: Vec<(Rc<str>, Value)>,
    budget: &'a Budget,
}

fn check_len(len: usize) -> Result<()> {
    ensure!(len <= MAX_ITEMS, "a list has more than {MAX_ITEMS} items, which is the limit");
    Ok(())
}

impl<'a> Scope<'a> {
    pub fn new(budget: &'a Budget, names: impl IntoIterator<Item = (Rc<str>, Value)>) -> Self {
        Self { names: names.into_iter().collect(), budget }
    }

    pub fn evaluate(&mut self, node: &Node) -> Result<Value> {
        let value = match node {
            Node::Literal(value) => value.clone(),
            Node::Name(name) => self.look_up(name)?,
            Node::List(items) => list(self.evaluate_all(items)?)?,
            Node::Comprehension(item, clauses) => {
                let mut items = Vec::new();
                self.comprehend(item, clauses, &mut items)?;
                list(items)?
            }
            Node::Call(function, arguments) => call(function, &self.evaluate_all(arguments)?)?,
            Node::Subscript(parts) => subscript(&self.evaluate(&parts[0])?, &self.evaluate(&parts[1])?)?,
            Node::Unary("not", operand) => (!self.evaluate(operand)?.is_true()).into(),
            Node::Unary("~", operand) => Value::Integer(!self.evaluate(operand)?.integer()?),
            Node::Unary(sign, operand) => apply(sign, &Value::Integer(0), &self.evaluate(operand)?)?,
            Node::Operations(first, links) => self.operations(first, links)?,
            Node::Comparisons(first, links) => self.comparisons(first, links)?.into(),
            Node::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                let holds = self.evaluate(condition)?.is_true();
                self.evaluate(if holds { then } else { otherwise })?
            }
        };
        self.charge(value)
    }

    /// A list costs a step for each item, which also pays for whatever then goes through it.
    fn charge(&self, value: Value) -> Result<Value> {
        let items = if let Value::List(items) = &value { items.len() } else { 0 };
        self.budget.spend(1 + items)?;
        Ok(value)
    }

    fn look_up(&self, name: &str) -> Result<Value> {
        let Some((_, value)) = self.names.iter().rfind(|(known, _)| **known == *name) else {
            bail!("`{name}` is unknown");
        };
        Ok(value.clone())
    }

    fn evaluate_all(&mut self, nodes: &[Node]) -> Result<Vec<Value>> {
        nodes.iter().map(|node| self.evaluate(node)).collect()
    }

    fn comprehend(&mut self, item: &Node, clauses: &[Clause], items: &mut Vec<Value>) -> Result<()> {
        match clauses {
            [] => items.push(self.evaluate(item)?),
            [Clause::If(condition), rest @ ..] => {
                if self.evaluate(condition)?.is_true() {
                    self.comprehend(item, rest, items)?;
                }
            }
            [Clause::For(name, values), rest @ ..] => {
                for value in self.evaluate(values)?.items()? {
                    self.names.push((name.clone(), value.clone()));
                    let outcome = self.comprehend(item, rest, items);
                    self.names.pop();
                    outcome?;
                }
            }
        }
        check_len(items.len())
    }

    fn operations(&mut self, first: &Node, links: &[Link]) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        for (operator, operand) in links {
            if matches!((*operator, left.is_true()), ("or", true) | ("and", false)) {
                break;
            }
            let right = self.evaluate(operand)?;
            left = match (*operator, &left, &right) {
                ("or" | "and", ..) => right,
                ("+", Value::List(a), Value::List(b)) => self.charge(list([&**a, &**b].concat())?)?,
                _ => apply(operator, &left, &right)?,
            };
        }
        Ok(left)
    }

    fn comparisons(&mut self, first: &Node, links: &[Link]) -> Result<bool> {
        let mut left = self.evaluate(first)?;
        for (operator, operand) in links {
            let right = self.evaluate(operand)?;
            if !compare(operator, &left, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }
}

fn list(items: Vec<Value>) -> Result<Value> {
    check_len(items.len())?;
    ensure!(
        !items.iter().any(|item| matches!(item, Value::List(_))),
        "a list within a list is not supported"
    );
    Ok(Value::List(items.into()))
}

fn subscript(list: &Value, index: &Value) -> Result<Value> {
    let items = list.items()?;
    let index = index.integer()?;
    let position = if index < 0 { index + items.len() as i64 } else { index };
    let item = usize::try_from(position).ok().and_then(|position| items.get(position));
    item.cloned().with_context(|| format!("{list} has no item {index}"))
}

fn range(arguments: &[Value]) -> Result<Value> {
    let numbers: Vec<_> = arguments.iter().map(Value::integer).collect::<Result<_>>()?;
    let [start, end, step] = match numbers[..] {
        [end] => [0, end, 1],
        [start, end] => [start, end, 1],
        [start, end, step] if step != 0 => [start, end, step],
        _ => bail!("`range` takes an end, or a start, an end and perhaps a step that is not 0"),
    };
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    let within = numbers.take_while(|&number| if step > 0 { number < end } else { number > end });
    list(within.take(MAX_ITEMS + 1).map(Value::Integer).collect())
}

fn extreme(function: &str, values: &[Value]) -> Result<Value> {
    let mut best = values.first().with_context(|| format!("`{function}` is given an empty list"))?;
    for value in values {
        let ordering = order(value, best)?;
        if if function == "min" { ordering.is_lt() } else { ordering.is_gt() } {
            best = value;
        }
    }
    Ok(best.clone())
}

fn call(function: &str, arguments: &[Value]) -> Result<Value> {
    match (function, arguments) {
        ("range", _) => range(arguments),
        ("list" | "tuple", [values]) => list(values.items()?.to_vec()),
        ("len", [values]) => Ok(Value::Integer(values.items()?.len() as i64)),
        ("sum", [values]) => {
            values.items()?.iter().try_fold(Value::Integer(0), |sum, item| apply("+", &sum, item))
        }
        ("min" | "max", [values]) => extreme(function, values.items()?),
        ("min" | "max", values) => extreme(function, values),
        ("abs", [value]) => extreme("max", &[value.clone(), apply("-", &Value::Integer(0), value)?]),
        ("int", [value]) => value.truncated().map(Value::Integer),
        ("pow", [base, exponent]) => apply("**", base, exponent),
        ("list" | "tuple" | "len" | "sum" | "abs" | "int" | "pow", _) => {
            bail!("`{function}` does not take {} argument(s)", arguments.len())
        }
        _ => bail!(
            "the function `{function}` is not supported; there are range, list, tuple, len, sum, min, max, abs, int and pow"
        ),
    }
}
