//! Structs that are stored as named entries, so that a new field needs no new format version.
//!
//! In a binary file each entry is its name and the bytes of its encoded value. In JSON the struct is an ordinary
//! object. A reader skips an entry that it does not know, and gives a missing one its default.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, IgnoredAny, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{decode_value, encode};

/// The value of an entry. In a binary file it states its length, so that a reader can skip it.
pub(crate) struct Entry<T>(pub T);

impl<T: Serialize> Serialize for Entry<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return self.0.serialize(serializer);
        }
        serializer.serialize_bytes(&encode(&self.0))
    }
}

struct EntryVisitor<T>(PhantomData<T>);

impl<T: DeserializeOwned> Visitor<'_> for EntryVisitor<T> {
    type Value = Entry<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the bytes of an entry")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        decode_value(bytes).map(Entry).map_err(E::custom)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Entry<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return T::deserialize(deserializer).map(Entry);
        }
        deserializer.deserialize_bytes(EntryVisitor(PhantomData))
    }
}

/// The value of an entry that a later release has added.
pub(crate) struct UnknownEntry;

impl<'de> Deserialize<'de> for UnknownEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            IgnoredAny::deserialize(deserializer)?;
        } else {
            deserializer.deserialize_bytes(IgnoredAny)?;
        }
        Ok(Self)
    }
}

/// Implements `Serialize` and `Deserialize` for a struct, with its fields' names as those of the entries.
///
/// Every field must be listed. A new one goes under `defaulted`, so that older files still open. The names are
/// part of the format, so a field must not be renamed. A `transient` one is not stored.
macro_rules! named_entries {
    (
        $type:ident,
        required: [$($required:ident),*],
        defaulted: [$($defaulted:ident),* $(,)?]
        $(, transient: [$($transient:ident),*])? $(,)?
    ) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let count = [$(stringify!($required),)* $(stringify!($defaulted),)*].len();
                let mut map = serializer.serialize_map(Some(count))?;
                $(map.serialize_entry(stringify!($required), &$crate::file::Entry(&self.$required))?;)*
                $(map.serialize_entry(stringify!($defaulted), &$crate::file::Entry(&self.$defaulted))?;)*
                map.end()
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                struct Fields;

                impl<'de> serde::de::Visitor<'de> for Fields {
                    type Value = $type;

                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str(concat!("the entries of a ", stringify!($type)))
                    }

                    fn visit_map<A>(self, mut map: A) -> std::result::Result<$type, A::Error>
                    where
                        A: serde::de::MapAccess<'de>,
                    {
                        use $crate::file::{Entry, UnknownEntry};
                        $(let mut $required = None;)*
                        $(let mut $defaulted = Default::default();)*
                        while let Some(key) = map.next_key::<String>()? {
                            match key.as_str() {
                                $(stringify!($required) => $required = Some(map.next_value::<Entry<_>>()?.0),)*
                                $(stringify!($defaulted) => $defaulted = map.next_value::<Entry<_>>()?.0,)*
                                _ => _ = map.next_value::<UnknownEntry>()?,
                            }
                        }
                        Ok($type {
                            $($required: $required
                                .ok_or_else(|| serde::de::Error::missing_field(stringify!($required)))?,)*
                            $($defaulted,)*
                            $($($transient: Default::default(),)*)?
                        })
                    }
                }

                deserializer.deserialize_map(Fields)
            }
        }
    };
}
pub(crate) use named_entries;

#[cfg(test)]
mod tests {
    use crate::file::{decode, encode};

    #[derive(Debug, PartialEq)]
    struct Earlier {
        name: String,
        sizes: Vec<u32>,
    }
    named_entries!(Earlier, required: [name], defaulted: [sizes]);

    #[derive(Debug, PartialEq)]
    struct Later {
        inner: Option<Earlier>,
        sizes: Vec<u32>,
        name: String,
    }
    named_entries!(Later, required: [], defaulted: [inner, sizes, name]);

    fn earlier() -> Earlier {
        Earlier { name: "a".to_owned(), sizes: vec![1, 300] }
    }

    #[test]
    fn a_missing_entry_takes_its_default() {
        let later: Later = decode(&encode(&earlier())).unwrap();
        assert_eq!(later, Later { inner: None, sizes: vec![1, 300], name: "a".to_owned() });
    }

    #[test]
    fn an_unknown_entry_is_skipped() {
        let later = Later { inner: Some(earlier()), sizes: vec![1, 300], name: "a".to_owned() };
        let read: (Earlier, u8) = decode(&encode(&(&later, 7_u8))).unwrap();
        assert_eq!(read, (earlier(), 7));
        assert_eq!(decode::<Later>(&encode(&later)).unwrap(), later);
    }

    #[test]
    fn a_missing_required_entry_is_named() {
        let error = decode::<Earlier>(&[0]).unwrap_err().to_string();
        assert!(error.contains("missing field `name`"), "{error}");
    }

    #[test]
    fn an_entry_that_claims_to_be_huge_is_an_error() {
        let huge = [&[253][..], &(1_u64 << 46).to_le_bytes()].concat();
        for name in ["name", "size"] {
            let payload = [&[1, 4], name.as_bytes(), &huge].concat();
            assert!(decode::<Earlier>(&payload).is_err());
        }
    }
}
