//! Divides a preprocessed source into its declarations, and tells which of them are host code.
//!
//! This reads tokens, not C++. It knows a declaration by its names, whatever their namespaces and overloads.

mod classification;
mod declarations;
mod host_code;
mod index;
mod item;
mod macros;
mod mentions;
mod parser;
mod words;

pub(super) use self::host_code::is_launch;
pub(super) use self::index::Outline;
pub(super) use self::item::{Category, Item, Space};
pub(super) use self::mentions::{Manner, Mention};
pub(super) use self::parser::Parser;
pub(crate) use self::words::{is_built_in_type, is_keyword};
