//! Identities that stay the same from one release to the next.

use serde::ser::SerializeTuple;
use serde::{Serialize, Serializer};

use super::{Digest, encode};

/// The inputs that identify something in plans and profile stores.
///
/// The inputs that format version 1 had are hashed by their positions. Each later one is hashed with its name, and
/// only where it is not at its default. So adding an input changes no identity that exists.
#[derive(Clone, Default)]
pub struct Identity(Vec<u8>);

impl Identity {
    /// Adds the next of version 1's inputs. Their list and order must never change.
    pub(crate) fn positional(&mut self, value: &impl Serialize) {
        self.0.extend(encode(value));
    }

    /// Adds a later input that is not at its default.
    pub(crate) fn named(&mut self, name: &str, value: &impl Serialize) {
        self.0.extend(encode(&(name, value)));
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_bytes(&self.0)
    }
}

/// As its inputs one after another, so that it can be a part of a larger key.
impl Serialize for Identity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(self.0.len())?;
        for byte in &self.0 {
            tuple.serialize_element(byte)?;
        }
        tuple.end()
    }
}
