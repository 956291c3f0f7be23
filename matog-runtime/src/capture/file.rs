//! Reads and writes captures, and the arrays that they have sampled.

use std::path::{Path, PathBuf};

use super::contents::Capture;
use super::version_1;
use crate::file::{Contents, Digest, Format, Hashed, decode};
use crate::{Error, Result};

/// Names the directory to capture into.
pub const CAPTURE_VARIABLE: &str = "MATOG_CAPTURE";
/// Bounds the bytes of sampled arrays.
pub const CAPTURE_BYTES_VARIABLE: &str = "MATOG_CAPTURE_BYTES";
/// The bound where none is given.
pub const DEFAULT_CAPTURE_BYTES: u64 = 4 << 30;

const CAPTURE: Format = Format::encoded("capture", b"MATOGCAP", 2);
const RECORDS: Format = Format::plain("captured array", b"MATOGARR");

pub(crate) fn records_path(directory: &Path, contents: Digest) -> PathBuf {
    directory.join(format!("{contents}.array"))
}

/// Reads the records of a sampled array.
pub fn load_records(directory: &Path, contents: Digest) -> Result<Vec<u8>> {
    Ok(RECORDS.read(&records_path(directory, contents))?.payload)
}

pub(crate) fn save_records(directory: &Path, records: &Hashed) -> Result<()> {
    RECORDS.write_hashed(&records_path(directory, records.digest()), records)
}

impl Capture {
    /// The name of the file in a capture's directory.
    pub const FILE: &str = "capture";

    /// Reads the capture in a directory.
    pub fn load(directory: &Path) -> Result<Self> {
        let path = &directory.join(Self::FILE);
        let Contents { version, payload } = CAPTURE.read(path)?;
        let decoded = match version {
            1 => decode::<version_1::Capture>(&payload).map(Self::from),
            _ => decode(&payload),
        };
        let capture = decoded.map_err(|error| Error::file(path, error))?;
        if !capture.is_sound() {
            return Err(Error::file(path, "the capture is malformed"));
        }
        Ok(capture)
    }

    pub(crate) fn save(&self, directory: &Path) -> Result<()> {
        CAPTURE.save(&directory.join(Self::FILE), self)
    }
}
