//! A device: the handle that users hold, and how it is opened.

mod builder;
mod graph;
mod handle;
mod planned;
mod properties;
mod queue;
mod symbols;

pub use self::builder::DeviceBuilder;
pub use self::graph::Graph;
pub use self::handle::Device;
pub use self::properties::DeviceProperties;
pub use self::queue::Queue;
pub(crate) use self::symbols::SymbolValue;
