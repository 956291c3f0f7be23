//! Puts code that has a launch's values as constants in the place of the general code.

use std::sync::Arc;

use super::cache::{Entry, Prepared, VariantCache};
use super::repeats::Repeat;
use crate::Result;
use crate::layout::Mapping;
use crate::variant::{Call, Constants, Folded, Folding};

/// The code that a launch got.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Specialisation {
    /// What its settings ask for.
    Done,
    /// The general code, until the special code is compiled.
    Pending,
    /// The general code, since its values do not repeat or cannot be folded.
    Impossible,
}

impl VariantCache {
    /// Notes an application's launch, and gives it special code if its settings ask for that and the code is ready.
    #[inline]
    pub fn specialise(&self, call: &Call, mappings: &[&Mapping], prepared: &mut Prepared) -> Specialisation {
        if prepared.folding == Folding::None {
            return Specialisation::Done;
        }
        let is_verified = self.is_profiled();
        if !is_verified && !self.may_fold_unverified {
            return Specialisation::Impossible;
        }
        let folding = if is_verified { prepared.folding } else { Folding::Integers };
        let constants = match self.repeats.lock().observe(call, folding) {
            Repeat::Constants(constants) => constants,
            Repeat::Unknown => return Specialisation::Pending,
            Repeat::Nothing => return Specialisation::Impossible,
        };
        let folded = self.program.folded(constants, &prepared.shape, is_verified);
        let Ok(special) = self.special_entry(call, mappings, &prepared.entry, folded) else {
            return Specialisation::Impossible;
        };
        let loader = &self.context.loader;
        if !loader.is_ready_or_start(&special.code) {
            return Specialisation::Pending;
        }
        let kernel = &self.program.spec.name;
        let load = || {
            let outcome = loader.load(&special.code);
            outcome.inspect_err(|error| tracing::debug!(kernel, %error, "the general code runs")).is_ok()
        };
        if !*special.is_usable.get_or_init(load) {
            return Specialisation::Impossible;
        }
        prepared.entry = special;
        Specialisation::Done
    }

    /// Gives a captured launch the special code that its settings ask for, which need not be compiled yet.
    pub fn specialise_captured(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        prepared: &mut Prepared,
    ) -> Result<()> {
        if prepared.folding != Folding::None {
            let constants = Arc::new(Constants::new(call, call.repeating, prepared.folding));
            let folded = self.program.folded(constants, &prepared.shape, true);
            prepared.entry = self.special_entry(call, mappings, &prepared.entry, folded)?;
        }
        Ok(())
    }

    fn special_entry(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        general: &Entry,
        folded: Folded,
    ) -> Result<Arc<Entry>> {
        let mut specials = general.specials.lock();
        if let Some(known) = specials.iter().find(|entry| entry.build.folded.as_ref() == Some(&folded)) {
            return Ok(known.clone());
        }
        let mut build = general.build.clone();
        build.folded = Some(folded);
        let entry = self.generate(general.index, call, mappings, &general.settings, build)?;
        specials.push(entry.clone());
        Ok(entry)
    }
}
