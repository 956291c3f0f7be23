//! Compiles the variants of a kernel, and queues them on arrays that are laid out already. It decides nothing.

mod cache;
mod parameters;
mod parts;
mod probe;
mod repeats;
mod run;
mod special;
mod textures;
mod trace;
mod users;
mod variables;

pub(crate) use self::cache::{Prepared, VariantCache};
pub(crate) use self::special::Specialisation;
pub(crate) use self::users::Users;
pub(crate) use self::variables::{Variable, never_set};
