//! Reads and writes plans.

use std::path::Path;

use super::contents::Plan;
use super::section::Section;
use super::version_1;
use crate::file::{Contents, Format, decode};
use crate::{Error, ErrorKind, Result};

const PLAN: Format = Format::encoded("plan", b"MATOGPLN", 2);

impl Plan {
    /// Reads a plan file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_contents(&PLAN.read(path)?).map_err(|error| Error::file(path, error))
    }

    /// Reads the plan that is about to be replaced. Fails if the file holds anything else.
    pub fn load_or_empty(path: &Path) -> Result<Self> {
        let is_blank = path.metadata().map_or(true, |file| file.is_file() && file.len() == 0);
        if is_blank { Ok(Self::default()) } else { Self::load(path) }
    }

    /// Reads a plan file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_contents(&PLAN.open(bytes)?)
    }

    fn from_contents(Contents { version, payload }: &Contents) -> Result<Self> {
        let plan: Self = match version {
            1 => decode::<version_1::Plan>(payload)?.into(),
            _ => decode(payload)?,
        };
        if !plan.sections.iter().all(Section::is_sound) {
            return Err(Error::new(ErrorKind::File, "the plan is malformed; run `matog tune` again"));
        }
        Ok(plan)
    }

    /// Writes a plan file atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        PLAN.save(path, self)
    }
}
