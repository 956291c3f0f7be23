//! The files of sampled arrays. Samples share a file where their contents are equal.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use crate::Result;
use crate::capture::{records_path, save_records};
use crate::file::{Digest, Hashed};

struct File {
    bytes: u64,
    uses: usize,
}

#[derive(Default)]
pub(super) struct ArrayFiles {
    directory: PathBuf,
    files: HashMap<Digest, File>,
    /// The size of them all.
    bytes: u64,
}

impl ArrayFiles {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, ..Self::default() }
    }

    /// The size of all files, if these records were among them.
    pub fn bytes_with(&self, records: &Hashed) -> u64 {
        if self.files.contains_key(&records.digest()) {
            self.bytes
        } else {
            self.bytes + records.bytes.len() as u64
        }
    }

    /// Counts a use of these records, and writes them if it is the first.
    pub fn acquire(&mut self, records: &Hashed) -> Result<()> {
        match self.files.entry(records.digest()) {
            Entry::Occupied(file) => file.into_mut().uses += 1,
            Entry::Vacant(file) => {
                save_records(&self.directory, records)?;
                file.insert(File { bytes: records.bytes.len() as u64, uses: 1 });
                self.bytes += records.bytes.len() as u64;
            }
        }
        Ok(())
    }

    /// Ends one use of each, and deletes the files that have no other.
    pub fn release(&mut self, digests: impl IntoIterator<Item = Digest>) {
        for digest in digests {
            let Entry::Occupied(mut file) = self.files.entry(digest) else { continue };
            file.get_mut().uses -= 1;
            if file.get().uses == 0 {
                self.bytes -= file.remove().bytes;
                let _ = std::fs::remove_file(records_path(&self.directory, digest));
            }
        }
    }
}
