//! The CPU: the same CUDA source through the system's C++ compiler. Blocks are spread over the
//! cores, and a block's threads are a loop that the compiler vectorises.
//!
//! Every operation is done before its call returns, which makes the queue trivially in order.

mod abi;
mod blocks;
mod compiler;
mod driver;
mod entry;
mod features;
mod fiber;
mod machine;
mod pool;

pub(super) use self::compiler::{HEADERS, SystemCompiler};
pub use self::driver::Host;
pub(super) use self::driver::describe;
pub(super) use self::features::features;
