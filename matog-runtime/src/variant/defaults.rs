//! The settings that a launch has if nothing has tuned it.

use super::call::Call;
use super::program::Program;
use super::settings::Settings;
use super::shape::LaunchShape;
use crate::Result;
use crate::layout::Layout;
use crate::properties::Properties;

/// How many combinations are tried in search of one that meets the restrictions.
const SEARCH_LIMIT: usize = 1 << 20;

impl Program {
    /// The first block size and parameter values, in the order given, that the call permits.
    pub fn base(&self, call: &Call, device: &Properties) -> Result<Settings> {
        let mut settings = self.first_settings();
        self.fit(&mut settings, call, device)?;
        Ok(settings)
    }

    /// The first block size and parameter values, which a call may not permit.
    pub(crate) fn first_settings(&self) -> Settings {
        Settings {
            parameters: self.spec.parameters.iter().map(|(_, values)| values[0]).collect(),
            shared: self.shared().iter().map(|_| Layout::aos()).collect(),
            ..Settings::default()
        }
    }

    /// Turns the [first settings](Self::first_settings) into the [base](Self::base).
    pub(crate) fn fit(
        &self,
        settings: &mut Settings,
        call: &Call,
        device: &Properties,
    ) -> Result<LaunchShape> {
        let violation = match self.try_shape(call, settings, device) {
            Ok(shape) => return Ok(shape),
            Err(violation) => violation,
        };
        let blocks = self.block_count(call);
        let count = self.spec.parameters.iter().fold(blocks, |n, (_, values)| n.saturating_mul(values.len()));
        for combination in 1..count.min(SEARCH_LIMIT) {
            settings.block = combination % blocks;
            let mut rest = combination / blocks;
            for (value, (_, values)) in settings.parameters.iter_mut().zip(&self.spec.parameters) {
                *value = values[rest % values.len()];
                rest /= values.len();
            }
            if let Ok(shape) = self.try_shape(call, settings, device) {
                return Ok(shape);
            }
        }
        let cause = violation.into_error();
        Err(match count {
            1 => cause,
            2..=SEARCH_LIMIT => {
                cause.context("no block size and parameter values suit this launch; with the first")
            }
            _ => cause.context(format_args!(
                "none of the first {SEARCH_LIMIT} combinations suits this launch, so list values that do \
                 first; with the first"
            )),
        })
    }
}
