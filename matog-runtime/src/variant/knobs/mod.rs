//! The knobs of a launch. Each is declared once, and the search, live tuning, code generation and the report all
//! read that declaration.
//!
//! The kernel's own description gives the knobs for layouts, the block size and parameters. Every other knob is a
//! `Declaration`, which `named.rs` lists.

mod declaration;
mod entry;
mod knob;
mod layouts;
mod list;
mod memory;
mod named;

pub use self::knob::Knob;
pub(super) use self::knob::Subject;
pub use self::layouts::LayoutChoices;
pub(crate) use self::layouts::live_layouts;
pub(super) use self::named::apply_named_knobs;
