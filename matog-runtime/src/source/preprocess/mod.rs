//! C's preprocessor, for a text of which some macros are not known yet.
//!
//! The macros of the target and the tuner's parameters are *unknown*. A conditional that depends on one is
//! *undecided*: all its branches are read, and its directives stay in the text for the compiler. So one reading
//! serves every variant and every backend. The compiler gets the text as it was written, and the expanded tokens
//! serve only to tell what that text declares and does.

mod condition;
mod conditionals;
mod directives;
mod expansion;
mod lexeme;
mod limits;
mod listing;
mod macros;
mod reader;
mod table;

pub(crate) use self::condition::evaluate;
pub(crate) use self::directives::preprocess;
pub(crate) use self::expansion::Expanded;
pub(crate) use self::lexeme::{
    Certainty, Lexeme, fits_pattern, is_open_pattern, is_pattern, pattern_of, written,
};
pub(crate) use self::listing::{Listing, Place, Role};
pub(crate) use self::reader::Preprocessed;
