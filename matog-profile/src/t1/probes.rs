//! Finds mistakes in a T1 file by running its kernel, with padding after each array.
//!
//! A kernel writes past an array if the padding changes, and reads past it if the output changes with the padding. That takes
//! no help from the device, so it works on every backend.

use anyhow::Result;

use super::argument::Argument;
use super::file::MemoryType;
use super::launch::{Launch, Launcher};

/// The padding has as many elements as the longest array, within these limits.
const MIN_PADDING: usize = 1 << 16;
const MAX_PADDING_BYTES: usize = 1 << 29;

/// Each step of the search for the needed size is a launch. So for a longer array than this, the size is rounded up by at most one
/// of so many parts of the array.
const MAX_EXACT_LEN: usize = 1 << 20;
const COARSE_PARTS: usize = 64;

/// The bytes of each argument after a launch, with its padding. Only a `Vector` has any.
type Results = Vec<Vec<u8>>;

struct Probe<'a> {
    launcher: &'a Launcher<'a>,
    arguments: &'a [Argument],
    /// The elements after each array.
    padding: usize,
}

impl<'a> Probe<'a> {
    fn new(launcher: &'a Launcher) -> Self {
        let arguments = &launcher.problem.arguments;
        let longest = arguments.iter().map(|argument| argument.len).max().unwrap_or_default();
        let element_bytes: usize = arguments.iter().map(Argument::element_bytes).sum();
        let padding = longest.min(MAX_PADDING_BYTES / element_bytes.max(1)).max(MIN_PADDING);
        Self { launcher, arguments, padding }
    }

    /// The arguments that are arrays, with their indices.
    fn vectors(&self) -> impl Iterator<Item = (usize, &'a Argument)> {
        self.arguments.iter().enumerate().filter(|(_, argument)| argument.memory == MemoryType::Vector)
    }

    /// The padding of each argument. It has `zeros(index)` elements that are zero, and then markers.
    fn padding(&self, zeros: impl Fn(usize) -> usize) -> Vec<Vec<u8>> {
        let mut all = vec![Vec::new(); self.arguments.len()];
        for (index, argument) in self.vectors() {
            let scalars = self.padding * argument.element_bytes() / argument.scalar.size();
            all[index] = argument.scalar.marker().repeat(scalars);
            all[index][..zeros(index) * argument.element_bytes()].fill(0);
        }
        all
    }

    fn zero_padding(&self) -> Vec<Vec<u8>> {
        self.padding(|_| self.padding)
    }

    fn run(&self, launch: &Launch, padding: &[Vec<u8>]) -> Result<Results> {
        let mut results = Vec::new();
        for vector in self.launcher.run(launch, padding)? {
            results.push(vector.map(|vector| vector.untyped().records()).transpose()?.unwrap_or_default());
        }
        Ok(results)
    }

    /// Describes an output that differs by more than rounding.
    fn difference(&self, expected: &Results, actual: &Results) -> Result<Option<String>> {
        for (index, argument) in self.vectors().filter(|(_, argument)| argument.is_compared) {
            let own = ..argument.bytes();
            if let Some(found) = argument.scalar.difference(&expected[index][own], &actual[index][own])? {
                return Ok(Some(format!("{}{found}", argument.name)));
            }
        }
        Ok(None)
    }

    /// How many elements of an array's padding it takes to cover those that a launch has changed.
    fn written(&self, index: usize, padding: &[Vec<u8>], results: &Results) -> usize {
        let argument = &self.arguments[index];
        let after = &results[index][argument.bytes()..];
        let last = padding[index].iter().zip(after).rposition(|(before, after)| before != after);
        last.map_or(0, |byte| byte / argument.element_bytes() + 1)
    }

    /// How many elements of an array's padding it takes to cover those that the output depends on.
    fn read(&self, index: usize, launch: &Launch, expected: &Results) -> Result<usize> {
        let covers = |zeros: usize| {
            let padding = self.padding(|other| if other == index { zeros } else { self.padding });
            anyhow::Ok(self.difference(expected, &self.run(launch, &padding)?)?.is_none())
        };
        if covers(0)? {
            return Ok(0);
        }
        let len = self.arguments[index].len;
        let resolution = if len > MAX_EXACT_LEN { len / COARSE_PARTS } else { 1 };
        let mut too_few = 0;
        let mut enough = self.padding;
        // The excess is mostly a small part of the array, such as a rim.
        let mut middle = (len / COARSE_PARTS).clamp(1, enough);
        while too_few + resolution < enough {
            if covers(middle)? {
                enough = middle;
            } else {
                too_few = middle;
            }
            middle = too_few.midpoint(enough);
        }
        Ok(enough)
    }

    fn too_small(&self, argument: &Argument, verb: &str, excess: usize) -> String {
        let Argument { name, len, .. } = argument;
        let needed = len + excess;
        let cure = if excess < self.padding { "would cover" } else { "may still not cover" };
        format!(
            "`{name}` is smaller than what the kernel {verb}: its `Size` is {len}, and {needed} {cure} the defaults"
        )
    }
}

/// Describes each way in which the kernel, with its defaults, does not keep to its arguments as the file has them.
pub(crate) fn argument_defects(launcher: &Launcher) -> Result<Vec<String>> {
    let probe = Probe::new(launcher);
    let launch = launcher.prepare(&launcher.problem.defaults)?;
    let zeros = probe.zero_padding();
    let markers = probe.padding(|_| 0);
    let with_zeros = probe.run(&launch, &zeros)?;
    let with_markers = probe.run(&launch, &markers)?;
    let mut defects = Vec::new();
    for (index, argument) in probe.vectors() {
        let written =
            probe.written(index, &zeros, &with_zeros).max(probe.written(index, &markers, &with_markers));
        if written > 0 {
            defects.push(probe.too_small(argument, "writes", written));
        }
        if !argument.is_writable && with_zeros[index][..argument.bytes()] != launcher.contents[index] {
            defects.push(format!("the kernel changes `{}`, whose `AccessType` is `ReadOnly`", argument.name));
        }
    }
    if probe.difference(&with_zeros, &with_markers)?.is_none() {
        return Ok(defects);
    }
    if let Some(difference) = probe.difference(&with_zeros, &probe.run(&launch, &zeros)?)? {
        defects.push(format!(
            "two runs of the kernel differ ({difference}); give an argument that is not to be compared `\"Output\": 0`"
        ));
        return Ok(defects);
    }
    for (index, argument) in probe.vectors() {
        let read = probe.read(index, &launch, &with_zeros)?;
        if read > 0 {
            defects.push(probe.too_small(argument, "reads", read));
        }
    }
    Ok(defects)
}

/// Changes one parameter of the defaults to its first other value that is permitted, and describes any change in the output.
pub(crate) fn dependence(launcher: &Launcher, parameter: usize) -> Result<Option<String>> {
    let problem = launcher.problem;
    let (name, values) = &problem.space.parameters[parameter];
    let default = problem.defaults[parameter];
    let mut changed = problem.defaults.clone();
    let other = (0..values.len()).filter(|&value| value != default).find(|&value| {
        changed[parameter] = value;
        problem.space.check(&changed, |scope| problem.geometry.threads(scope).map(drop)).is_ok()
    });
    let Some(other) = other else { return Ok(None) };
    let probe = Probe::new(launcher);
    let zeros = probe.zero_padding();
    let base = launcher.prepare(&problem.defaults)?;
    let expected = probe.run(&base, &zeros)?;
    let Some(difference) = probe.difference(&expected, &probe.run(&launcher.prepare(&changed)?, &zeros)?)?
    else {
        return Ok(None);
    };
    // An output that differs from run to run says nothing of the parameter.
    if probe.difference(&expected, &probe.run(&base, &zeros)?)?.is_some() {
        return Ok(None);
    }
    Ok(Some(format!(
        "the output depends on `{name}`: with {} in place of {}, {difference}. A configuration with another output than the \
         defaults' counts as wrong, so if `{name}` changes what the kernel computes, give it one value",
        values[other], values[default]
    )))
}
