//! A kernel, a launch and the ways to run it, as plain data that needs no device.

mod binding;
mod block_sizes;
mod build;
mod call;
mod constants;
mod defaults;
mod expectation;
mod held;
mod identity;
mod knobs;
mod lowering;
mod operand;
mod program;
mod settings;
mod shape;
mod size;
mod spec;
mod texture;
pub mod version_1;

pub(crate) use self::block_sizes::VerifiedBlock;
pub(crate) use self::build::{
    ArrayAccess, BlockOrder, Build, Elements, Folded, LaunchBounds, LoadOptions, MemorySpace,
};
pub(crate) use self::call::PerArray;
pub use self::call::{ArrayShape, Call};
pub(crate) use self::constants::{Constants, Folding, Scalars};
pub(crate) use self::held::Held;
pub(crate) use self::knobs::live_layouts;
pub use self::knobs::{Knob, LayoutChoices};
pub use self::operand::{Access, Operand, Window};
pub(crate) use self::program::MAX_VALUES;
pub use self::program::Program;
pub use self::settings::{KnobValue, Settings, Variant};
pub(crate) use self::shape::LaunchShape;
pub use self::size::Size;
pub use self::spec::KernelSpec;
pub use self::texture::{AddressMode, Filter};
pub(crate) use self::texture::{ROW_ALIGNMENT, Sampling, Texel, check_extents};
