//! What was chosen on a device, and why: as data, as text, and as a page.

mod charts;
mod data;
mod page;
mod text;

pub(crate) use self::data::{
    ArrayHistory, Attempt, Failed, FieldAccess, Kernel, Memory, Point, Region, Report, Span,
};
pub(crate) use self::page::page;
