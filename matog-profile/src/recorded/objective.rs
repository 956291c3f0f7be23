//! What a recorded space is ranked by, where that is not its time.

use anyhow::{Result, bail};

/// A measurement of a recording, and which way it is better.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Objective {
    pub name: String,
    pub is_maximized: bool,
}

/// Which objective a file is read for.
pub(crate) enum Ranking {
    Time,
    /// The one that the file names.
    Declared,
    By(Objective),
}

/// Whether it is a name that Kernel Tuner, KTT or T4 has for the kernel's time.
pub(super) fn is_time(name: &str) -> bool {
    ["time", "runtime", "runtimes", "totalduration"].contains(&&*name.to_lowercase())
}

impl Objective {
    /// Neither format records a direction, so only names that leave no doubt are taken.
    fn declared(name: &str) -> Result<Self> {
        let lower = name.to_lowercase();
        let has_end = |ends: &[&str]| ends.iter().any(|end| lower.ends_with(end));
        let is_maximized = if has_end(&["fitness", "flops", "flop/s", "b/s", "flops/w", "flop/j"]) {
            true
        } else if has_end(&["energy", "cost", "loss", "_time", "duration"]) {
            false
        } else {
            bail!(
                "its objective is `{name}`, and it does not say which way that is better; add \
                 `--maximize {name}` or `--minimize {name}`, or `--minimize time` to rank it by its times"
            );
        };
        Ok(Self { name: name.to_owned(), is_maximized })
    }

    /// A positive cost that falls as the value gets better, which is what the searches expect of a time.
    pub(super) fn cost(&self, value: f64) -> f64 {
        let lower_is_better = if self.is_maximized { -value } else { value };
        lower_is_better.clamp(-1e150, 1e150).asinh().exp()
    }
}

impl Ranking {
    /// The objective for a file that names these, or `None` for the time.
    pub(super) fn choose(&self, declared: &[String]) -> Result<Option<Objective>> {
        match (self, declared) {
            (Self::By(objective), _) if is_time(&objective.name) && !objective.is_maximized => Ok(None),
            (Self::By(objective), _) => Ok(Some(objective.clone())),
            (Self::Time, _) | (_, []) => Ok(None),
            _ if declared.iter().any(|name| is_time(name)) => Ok(None),
            (_, [name]) => Objective::declared(name).map(Some),
            _ => bail!(
                "its objectives are `{}`; choose one with `--minimize` or `--maximize`",
                declared.join("` and `")
            ),
        }
    }
}
