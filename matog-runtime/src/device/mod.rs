//! A device: the handle that users hold, and how it is opened.

mod builder;
mod handle;
mod planned;
mod properties;
mod symbols;

pub use self::builder::DeviceBuilder;
pub use self::handle::Device;
pub use self::properties::DeviceProperties;
pub(crate) use self::symbols::SymbolValue;
