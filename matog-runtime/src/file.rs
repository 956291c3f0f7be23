//! The container of every binary file that matog writes, and the only user of bincode.
//!
//! A file is an 8-byte magic number, a little-endian `u32` format version, the BLAKE3 hash of the
//! payload, and the payload.

use std::io::{Read, Write};
use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, ErrorKind, Result};

const HEADER: usize = 8 + 4 + 32;

/// The most memory that decoding may claim. Without a limit, a damaged length aborts the process.
const DECODE_LIMIT: usize = 1 << 30;

/// A kind of file.
pub struct Format {
    pub(crate) name: &'static str,
    pub(crate) magic: [u8; 8],
    pub(crate) version: u32,
}

impl Format {
    fn header(&self, payload: &[u8]) -> Vec<u8> {
        let checksum = blake3::hash(payload);
        [&self.magic[..], &self.version.to_le_bytes(), checksum.as_bytes()].concat()
    }

    /// Checks a whole file's bytes, and returns its payload.
    pub(crate) fn open<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let fail = |message: String| Err(Error::new(ErrorKind::File, message));
        let name = self.name;
        if bytes.is_empty() {
            return fail(format!("empty, so not a matog {name}"));
        }
        if !self.magic.starts_with(&bytes[..bytes.len().min(8)]) {
            return fail(format!("not a matog {name}"));
        }
        let Some((header, payload)) = bytes.split_first_chunk::<HEADER>() else {
            return fail(format!("the {name} is truncated"));
        };
        let version = u32::from_le_bytes([header[8], header[9], header[10], header[11]]);
        if version != self.version {
            return fail(format!(
                "the {name} has format version {version}, and this matog reads version {}; \
                 upgrade matog",
                self.version
            ));
        }
        if blake3::hash(payload) != header[12..] {
            return fail(format!("the {name} is truncated or damaged: its checksum is wrong"));
        }
        Ok(payload)
    }

    /// Reads a file's payload.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut read = || {
            let mut file = std::fs::File::open(path)?;
            (&mut file).take(8).read_to_end(&mut bytes)?;
            // Some other file, however large, is refused on its first bytes.
            if bytes == self.magic {
                file.read_to_end(&mut bytes)?;
            }
            std::io::Result::Ok(())
        };
        read().map_err(|error| Error::file(path, error))?;
        self.open(&bytes).map_err(|error| Error::file(path, error))?;
        bytes.drain(..HEADER);
        Ok(bytes)
    }

    /// Writes a file atomically: a reader sees the old contents or the new, whole.
    pub fn write(&self, path: &Path, payload: &[u8]) -> Result<()> {
        let write = || {
            let mut builder = tempfile::Builder::new();
            // An ordinary file's mode, narrowed by the umask; a temporary one would be private.
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
            file.as_file_mut().write_all(&self.header(payload))?;
            file.as_file_mut().write_all(payload)?;
            file.persist(path)?;
            std::io::Result::Ok(())
        };
        write().map_err(|error| Error::file(path, error))
    }

    /// Reads a file that holds one value.
    pub fn load<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        decode(&self.read(path)?).map_err(|error| Error::file(path, error))
    }

    /// Writes one value as a file.
    pub fn save(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        self.write(path, &encode(value))
    }
}

/// Writes a source file whose name is a checked relative path.
pub(crate) fn write_below(directory: &Path, name: &str, text: &str) -> Result<()> {
    let path = directory.join(name);
    let written = std::fs::create_dir_all(path.parent().unwrap_or(directory));
    written.and_then(|()| std::fs::write(&path, text)).map_err(|error| Error::file(&path, error))
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard())
        .expect("derived serialisers into memory do not fail")
}

pub(crate) fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let config = bincode::config::standard().with_limit::<DECODE_LIMIT>();
    match bincode::serde::decode_from_slice(payload, config) {
        Ok((value, _)) => Ok(value),
        Err(error) => Err(Error::new(ErrorKind::File, format_args!("malformed: {error}"))),
    }
}

/// A hash of a value that is the same in every process and on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize)]
pub struct Digest([u8; 16]);

impl Digest {
    /// The digest of a value's encoding.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&encode(value))
    }

    /// It as a number.
    pub fn number(self) -> u128 {
        u128::from_be_bytes(self.0)
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        Self(std::array::from_fn(|i| hash.as_bytes()[i]))
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:032x}", self.number())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: Format = Format { name: "note", magic: *b"MATOGTST", version: 1 };

    fn sealed(payload: &[u8]) -> Vec<u8> {
        [&NOTE.header(payload), payload].concat()
    }

    #[test]
    fn every_truncation_and_flipped_bit_is_refused() {
        let whole = sealed(b"payload");
        assert_eq!(NOTE.open(&whole).unwrap(), b"payload");
        for at in 0..whole.len() {
            assert!(NOTE.open(&whole[..at]).is_err(), "cut at {at}");
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            assert!(NOTE.open(&damaged).is_err(), "flipped at {at}");
        }
    }

    #[test]
    fn a_later_version_asks_for_an_upgrade() {
        let mut bytes = sealed(b"");
        bytes[8] = 2;
        let error = NOTE.open(&bytes).unwrap_err().to_string();
        assert!(error.contains("version 2") && error.contains("upgrade"), "{error}");
    }

    #[test]
    fn a_huge_length_is_an_error_and_not_an_allocation() {
        let payload = [&[253][..], &(1_u64 << 46).to_le_bytes()].concat();
        assert!(decode::<String>(&payload).is_err());
        assert!(decode::<Vec<u64>>(&payload).is_err());
    }
}
