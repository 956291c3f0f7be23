//! The parameters and conditions of a T1 file.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::file::{self, ParameterType};
use super::python::{Budget, Node, Scope, Translator, Value, parse};

const MAX_PARAMETERS: usize = 128;
const MAX_CONDITIONS: usize = 256;
const MAX_VALUES: usize = 1024;

/// What checking a configuration costs beside its expressions, which is mostly the message of its failure.
const STEPS_OF_A_CHECK: usize = 64;

/// The index of a value for each parameter.
pub(super) type Configuration = Vec<usize>;

/// One of the file's expressions over the parameters.
pub(super) struct Expression {
    pub node: Node,
    /// The same for the runtime.
    pub translation: String,
}

pub(super) struct Space {
    /// Each parameter's name and values, which are all integers, all floats or all texts.
    pub parameters: Vec<(Rc<str>, Rc<[Value]>)>,
    pub conditions: Vec<Expression>,
    /// The file's own defaults, or the first value where it gives none that is listed.
    stated_defaults: Configuration,
    /// `ProblemSize`, if no parameter changes it.
    constants: Vec<(Rc<str>, Value)>,
    budget: Budget,
}

/// An expression that is written as a string, or a number or a list that is written as JSON.
pub(super) fn parse_json(value: &serde_json::Value) -> Result<Node> {
    match value {
        serde_json::Value::String(text) => parse(text),
        _ => parse(&value.to_string()),
    }
}

/// The expression for each axis of a `ProblemSize`.
pub(super) fn problem_size(value: &serde_json::Value) -> Result<Vec<Node>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    ensure!((1..=3).contains(&items.len()), "it needs 1 to 3 sizes");
    items.iter().map(parse_json).collect()
}

fn typed(value: &Value, ty: ParameterType) -> Result<Value> {
    match (ty, value) {
        (ParameterType::Float, _) => Ok(Value::Float(value.float()?)),
        (ParameterType::Int, Value::Integer(_))
        | (ParameterType::Uint, Value::Integer(0..))
        | (ParameterType::Bool, Value::Integer(0 | 1))
        | (ParameterType::String, Value::Text(_)) => Ok(value.clone()),
        _ => bail!("{value} is not of the parameter's `Type`"),
    }
}

fn values(parameter: &file::Parameter, budget: &Budget) -> Result<Rc<[Value]>> {
    let list = Scope::new(budget, []).evaluate(&parse_json(&parameter.values)?)?;
    let listed = list.items()?;
    ensure!(!listed.is_empty(), "it has no values");
    ensure!(listed.len() <= MAX_VALUES, "it has {} values, and the limit is {MAX_VALUES}", listed.len());
    let mut values = Vec::new();
    for value in listed {
        let value = typed(value, parameter.r#type)?;
        if !values.contains(&value) {
            values.push(value);
        }
    }
    Ok(values.into())
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
}

impl Space {
    pub fn new(file: &file::File, warnings: &mut Vec<String>) -> Result<Self> {
        let mut space = Self {
            parameters: Vec::new(),
            conditions: Vec::new(),
            stated_defaults: Vec::new(),
            constants: Vec::new(),
            budget: Budget::default(),
        };
        let key = "ConfigurationSpace.TuningParameters";
        let parameters = &file.configuration_space.tuning_parameters;
        ensure!(
            (1..=MAX_PARAMETERS).contains(&parameters.len()),
            "{key}: it needs 1 to {MAX_PARAMETERS} parameters"
        );
        for (index, parameter) in parameters.iter().enumerate() {
            space.add_parameter(parameter, &format!("{key}[{index}]"), warnings)?;
        }
        if let Some(size) = &file.kernel_specification.problem_size {
            let sizes = Node::List(problem_size(size).context("KernelSpecification.ProblemSize")?);
            if let Ok(sizes) = Scope::new(&space.budget, []).evaluate(&sizes) {
                space.constants.push(("ProblemSize".into(), sizes));
            }
        }
        let key = "ConfigurationSpace.Conditions";
        let conditions = file.configuration_space.conditions.as_deref().unwrap_or_default();
        ensure!(
            conditions.len() <= MAX_CONDITIONS,
            "{key}: there are more than {MAX_CONDITIONS}, which is the limit"
        );
        for (index, condition) in conditions.iter().enumerate() {
            let key = format!("{key}[{index}].Expression");
            let node = parse(&condition.expression).context(key.clone())?;
            let translation = space.translator().condition(&node).context(key.clone())?;
            space.conditions.push(Expression { node, translation: labelled(translation, &key) });
        }
        Ok(space)
    }

    fn add_parameter(
        &mut self,
        parameter: &file::Parameter,
        key: &str,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let name = &*parameter.name;
        ensure!(is_identifier(name), "{key}.Name: {name:?} is no name for a macro");
        ensure!(
            self.parameters.iter().all(|(known, _)| **known != *name),
            "{key}.Name: `{name}` is listed twice"
        );
        let values = values(parameter, &self.budget).with_context(|| format!("{key}.Values of `{name}`"))?;
        let mut default = 0;
        if let Some(stated) = &parameter.default {
            let stated_value = Value::from_json(stated);
            match values
                .iter()
                .position(|value| stated_value.as_ref().is_some_and(|stated| stated.equals(value)))
            {
                Some(index) => default = index,
                None => warnings.push(format!(
                    "the `Default` of `{name}` is {stated}, which is none of its values, so {} is taken",
                    values[0]
                )),
            }
        }
        self.parameters.push((name.into(), values));
        self.stated_defaults.push(default);
        Ok(())
    }

    fn translator(&self) -> Translator<'_> {
        Translator {
            parameters: &self.parameters,
            constants: Scope::new(&self.budget, self.constants.clone()),
        }
    }

    /// A size that may depend on the parameters. `key` says where the file has it.
    pub fn size(&self, node: Node, key: &str) -> Result<Expression> {
        let translation = self.translator().size(&node).context(key.to_owned())?;
        Ok(Expression { node, translation: labelled(translation, key) })
    }

    /// The value of an expression in which a parameter stands for the list of its values, as in an argument's `Size`.
    pub fn evaluate_over_lists(&self, node: &Node) -> Result<Value> {
        let lists = self.parameters.iter().map(|(name, values)| (name.clone(), Value::List(values.clone())));
        Scope::new(&self.budget, self.constants.iter().cloned().chain(lists)).evaluate(node)
    }

    /// The names as they are in one configuration.
    pub fn scope(&self, configuration: &Configuration) -> Scope<'_> {
        let values = self.parameters.iter().zip(configuration);
        let values = values.map(|((name, values), &index)| (name.clone(), values[index].clone()));
        Scope::new(&self.budget, self.constants.iter().cloned().chain(values))
    }

    /// Fails unless a configuration meets the conditions, and a further check. A condition that has no value is not met.
    pub fn check(
        &self,
        configuration: &Configuration,
        further: impl Fn(&mut Scope) -> Result<()>,
    ) -> Result<()> {
        self.budget.spend(STEPS_OF_A_CHECK + configuration.len())?;
        let mut scope = self.scope(configuration);
        for (index, condition) in self.conditions.iter().enumerate() {
            let key = || format!("ConfigurationSpace.Conditions[{index}]");
            ensure!(scope.evaluate(&condition.node).with_context(key)?.is_true(), "{} does not hold", key());
        }
        further(&mut scope)
    }

    /// The file's defaults, or if those fail the [check](Self::check), a configuration near them that passes.
    pub fn defaults(
        &self,
        further: impl Fn(&mut Scope) -> Result<()>,
        warnings: &mut Vec<String>,
    ) -> Result<Configuration> {
        let stated = &self.stated_defaults;
        let Err(violation) = self.check(stated, &further) else { return Ok(stated.clone()) };
        let permits = |configuration: &Configuration| self.check(configuration, &further).is_ok();
        let mut candidates =
            self.single_changes().chain(self.random_changes()).take_while(|_| !self.budget.is_spent());
        let Some(mut found) = candidates.find(permits) else {
            return Err(violation
                .context("no permitted configuration was found, so give one as the `Default`s; with those"));
        };
        let mut changes = Vec::new();
        for (index, (name, values)) in self.parameters.iter().enumerate() {
            let mut restored = found.clone();
            restored[index] = stated[index];
            if restored == found || permits(&restored) {
                found = restored;
            } else {
                changes
                    .push(format!("`{name}` is {} and not {}", values[found[index]], values[stated[index]]));
            }
        }
        warnings.push(format!("with the defaults, {violation:#}; so by default {}", changes.join(", and ")));
        Ok(found)
    }

    /// The stated defaults with one value changed. Values that are listed early come first.
    fn single_changes(&self) -> impl Iterator<Item = Configuration> {
        let changes =
            (0..MAX_VALUES).flat_map(|value| (0..self.parameters.len()).map(move |index| (index, value)));
        changes.filter(|&(index, value)| value < self.parameters[index].1.len()).map(|(index, value)| {
            let mut configuration = self.stated_defaults.clone();
            configuration[index] = value;
            configuration
        })
    }

    /// Random configurations, which are the same in every run. There are enough to meet every point of a small space.
    fn random_changes(&self) -> impl Iterator<Item = Configuration> {
        let draws =
            self.parameters.iter().fold(16_usize, |draws, (_, values)| draws.saturating_mul(values.len()));
        let mut rng = fastrand::Rng::with_seed(0);
        (0..draws).map(move |_| self.parameters.iter().map(|(_, values)| rng.usize(..values.len())).collect())
    }
}

/// Adds the key as a Python comment. The runtime's errors then name it, and its `%` is Python's.
fn labelled(translation: String, key: &str) -> String {
    let is_one_token = translation.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
    if is_one_token { translation } else { format!("{translation} # {key}") }
}
