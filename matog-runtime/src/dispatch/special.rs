//! Puts code that has a launch's values as constants in the place of the general code.

use std::sync::Arc;

use super::cache::{Entry, Prepared, VariantCache};
use super::repeats::Repeat;
use crate::Result;
use crate::layout::Mapping;
use crate::services::Code;
use crate::variant::{Call, Folded, Folding};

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
        let special = match self.observe(call, mappings, prepared) {
            Ok(special) => special,
            Err(lack) => return lack,
        };
        let is_verified = special.build.folded.as_ref().is_some_and(|folded| folded.is_verified);
        let loader = &self.context.loader;
        // Verified constants may change the last bit, so the speed of the compiler must not decide which code runs.
        if !is_verified && !loader.is_ready_or_start(&special.code) {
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

    /// The special code that such a launch would get, compiled or not.
    pub fn special_code(&self, call: &Call, mappings: &[&Mapping], prepared: &Prepared) -> Option<Arc<Code>> {
        if prepared.folding == Folding::None {
            return None;
        }
        Some(self.observe(call, mappings, prepared).ok()?.code.clone())
    }

    /// Notes a launch, and returns the entry that has its values as constants, or else why there is none.
    #[inline]
    fn observe(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        prepared: &Prepared,
    ) -> Result<Arc<Entry>, Specialisation> {
        let (constants, is_verified) = match self.repeats.lock().observe(call, prepared.folding) {
            Repeat::Constants { constants, is_verified: true } => (constants, true),
            _ if !self.may_fold_unverified => return Err(Specialisation::Impossible),
            Repeat::Constants { constants, .. } => (constants, false),
            Repeat::Unknown => return Err(Specialisation::Pending),
            Repeat::Nothing => return Err(Specialisation::Impossible),
        };
        let folded = self.program.folded(constants, &prepared.shape, is_verified);
        self.special_entry(call, mappings, &prepared.entry, folded).map_err(|_| Specialisation::Impossible)
    }

    /// Gives a captured launch the special code that its settings ask for, which need not be compiled yet.
    pub fn specialise_captured(
        &self,
        call: &Call,
        mappings: &[&Mapping],
        prepared: &mut Prepared,
    ) -> Result<()> {
        if prepared.folding != Folding::None {
            let folded = self.program.folded_as_captured(call, prepared.folding, &prepared.shape);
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
