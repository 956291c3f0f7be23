//! The container of every binary file that matog writes, and the only user of bincode.
//!
//! A file is an 8-byte magic number, a little-endian `u32` format version, the BLAKE3 hash of the
//! payload, and the payload.

mod entries;
mod identity;
mod replace;

use std::io::{Read, Write};
use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::entries::{Entry, UnknownEntry, named_entries};
pub use self::identity::Identity;
use self::replace::{replace, temporary_file_in};
use crate::{Error, ErrorKind, Result};

const HEADER: usize = 8 + 4 + 32;

/// The most memory that decoding may claim. Without a limit, a damaged length aborts the process.
const DECODE_LIMIT: usize = 1 << 30;

/// A kind of file.
pub(crate) struct Format {
    name: &'static str,
    magic: [u8; 8],
    /// The version that is written. All earlier ones are read too.
    version: u32,
    max_payload: u64,
}

/// What a file holds.
pub(crate) struct Contents {
    pub version: u32,
    pub payload: Vec<u8>,
}

/// Bytes whose hash serves both as their digest and as a file's checksum.
pub(crate) struct Hashed<'a> {
    pub bytes: &'a [u8],
    hash: blake3::Hash,
}

impl<'a> Hashed<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, hash: blake3::hash(bytes) }
    }

    pub fn digest(&self) -> Digest {
        Digest(std::array::from_fn(|i| self.hash.as_bytes()[i]))
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::File, message)
}

impl Format {
    /// A format whose payload is one encoded value.
    pub const fn encoded(name: &'static str, magic: &[u8; 8], version: u32) -> Self {
        Self { name, magic: *magic, version, max_payload: DECODE_LIMIT as u64 }
    }

    /// A format whose payload is any number of plain bytes.
    pub const fn plain(name: &'static str, magic: &[u8; 8]) -> Self {
        Self { name, magic: *magic, version: 1, max_payload: u64::MAX }
    }

    fn header(&self, payload: &Hashed) -> Vec<u8> {
        [&self.magic[..], &self.version.to_le_bytes(), payload.hash.as_bytes()].concat()
    }

    /// Checks the first bytes of a file, and returns its version.
    fn check_header(&self, header: &[u8]) -> Result<u32> {
        let name = self.name;
        if header.is_empty() {
            return Err(refusal(format!("empty, so not a matog {name}")));
        }
        if !self.magic.starts_with(&header[..header.len().min(8)]) {
            return Err(refusal(format!("not a matog {name}")));
        }
        if header.len() < HEADER {
            return Err(refusal(format!("the {name} is truncated")));
        }
        let version = u32::from_le_bytes([header[8], header[9], header[10], header[11]]);
        if !(1..=self.version).contains(&version) {
            return Err(refusal(format!(
                "the {name} has format version {version}, and this matog reads up to version {}; \
                 upgrade matog",
                self.version
            )));
        }
        Ok(version)
    }

    /// Reads a file of `size` bytes. Some other file, or one that is too large, is refused on its first bytes.
    fn read_from(&self, mut file: impl Read, size: u64) -> Result<Contents> {
        let name = self.name;
        let unreadable = |error: std::io::Error| refusal(error.to_string());
        let mut header = Vec::new();
        file.by_ref().take(HEADER as u64).read_to_end(&mut header).map_err(unreadable)?;
        let version = self.check_header(&header)?;
        if size.saturating_sub(HEADER as u64) > self.max_payload {
            let limit = self.max_payload;
            return Err(refusal(format!("the {name} has {size} bytes, and the limit is {limit}")));
        }
        let mut payload = Vec::new();
        file.read_to_end(&mut payload).map_err(unreadable)?;
        if blake3::hash(&payload) != header[12..] {
            return Err(refusal(format!("the {name} is truncated or damaged: its checksum is wrong")));
        }
        Ok(Contents { version, payload })
    }

    /// Checks a whole file that is in memory.
    pub fn open(&self, bytes: &[u8]) -> Result<Contents> {
        self.read_from(bytes, bytes.len() as u64)
    }

    /// Reads and checks a file.
    pub fn read(&self, path: &Path) -> Result<Contents> {
        let file = std::fs::File::open(path).map_err(|error| Error::file(path, error))?;
        let size = file.metadata().map_err(|error| Error::file(path, error))?.len();
        self.read_from(file, size).map_err(|error| Error::file(path, error))
    }

    /// Writes a file atomically: a reader sees the old contents or the new, whole.
    pub fn write(&self, path: &Path, payload: &[u8]) -> Result<()> {
        self.write_hashed(path, &Hashed::new(payload))
    }

    pub fn write_hashed(&self, path: &Path, payload: &Hashed) -> Result<()> {
        let write = || {
            let mut file = temporary_file_in(path.parent().unwrap_or(path))?;
            file.as_file_mut().write_all(&self.header(payload))?;
            file.as_file_mut().write_all(payload.bytes)?;
            replace(path, file)
        };
        write().map_err(|error| Error::file(path, error))
    }

    /// Reads a file that holds one value, in a format that has had only one version.
    pub fn load<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        decode(&self.read(path)?.payload).map_err(|error| Error::file(path, error))
    }

    /// Writes one value as a file.
    pub fn save(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        self.write(path, &encode(value))
    }
}

/// Writes a source file whose name is a checked relative path.
pub(crate) fn write_below(directory: &Path, name: &str, text: &str) -> Result<()> {
    let path = directory.join(name);
    let write = || {
        std::fs::create_dir_all(path.parent().unwrap_or(directory))?;
        std::fs::write(&path, text)
    };
    write().map_err(|error| Error::file(&path, error))
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard())
        .expect("derived serialisers into memory do not fail")
}

fn decode_value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let config = bincode::config::standard().with_limit::<DECODE_LIMIT>();
    match bincode::serde::decode_from_slice(bytes, config) {
        Ok((value, _)) => Ok(value),
        Err(bincode::error::DecodeError::OtherString(message)) => Err(message),
        Err(error) => Err(error.to_string()),
    }
}

pub(crate) fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    decode_value(payload).map_err(|cause| refusal(format!("malformed: {cause}")))
}

/// A hash of a value that is the same in every process and on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize)]
pub struct Digest([u8; 16]);

impl Digest {
    /// The digest of a value's encoding. A struct that may gain fields must be given as its [`Identity`].
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&encode(value))
    }

    /// It as a number.
    pub fn number(self) -> u128 {
        u128::from_be_bytes(self.0)
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        Hashed::new(bytes).digest()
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

    const NOTE: Format = Format::encoded("note", b"MATOGTST", 1);

    fn sealed(payload: &[u8]) -> Vec<u8> {
        [&NOTE.header(&Hashed::new(payload)), payload].concat()
    }

    #[test]
    fn every_truncation_and_flipped_bit_is_refused() {
        let whole = sealed(b"payload");
        assert_eq!(NOTE.open(&whole).unwrap().payload, b"payload");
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
        let error = NOTE.open(&bytes).err().unwrap().to_string();
        assert!(error.contains("version 2") && error.contains("upgrade"), "{error}");
    }

    #[test]
    fn an_earlier_version_is_read_and_reported() {
        let later = Format::encoded("note", b"MATOGTST", 2);
        assert_eq!(later.open(&sealed(b"payload")).unwrap().version, 1);
    }

    #[test]
    fn an_oversized_file_is_refused_without_being_read() {
        let endless = std::io::Cursor::new(sealed(b"")).chain(std::io::repeat(0));
        let error = NOTE.read_from(endless, 1 << 40).err().unwrap().to_string();
        assert_eq!(error, "the note has 1099511627776 bytes, and the limit is 1073741824");
    }

    #[test]
    fn a_huge_length_is_an_error_and_not_an_allocation() {
        let payload = [&[253][..], &(1_u64 << 46).to_le_bytes()].concat();
        assert!(decode::<String>(&payload).is_err());
        assert!(decode::<Vec<u64>>(&payload).is_err());
    }
}
