//! The part of matog that ships inside an application. Depend on `matog`, which re-exports it.

mod adapt;
mod array;
mod backend;
mod cancel;
mod capture;
mod codegen;
mod convert;
pub mod cuda;
mod device;
mod error;
mod expression;
mod file;
mod kernel;
mod layout;
mod plan;
mod region;
mod schema;
mod source;
mod sync;

pub use crate::adapt::Reason;
pub use crate::array::{Array, NonConst, Slice, SliceMut};
pub use crate::backend::Backend;
pub use crate::device::{Adapt, Decision, Device, DeviceBuilder, DeviceProperties, Stats};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::kernel::{Arguments, Dimensions, Kernel, KernelBuilder, LaunchSize};
pub use crate::layout::Layout;
pub use crate::region::Region;
pub use crate::schema::GpuArray;
pub use crate::source::Source;

/// What the derive, the profiler and the tests need. None of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::array::RawArray;
    pub use crate::backend::cuda::Nvrtc;
    pub use crate::backend::{
        Address, Allocation, Compiler, Driver, Grid, Mark, Module, Parameters, Properties, Toolchain,
        open as open_driver,
    };
    pub use crate::capture::{
        CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, Capture, DEFAULT_CAPTURE_BYTES, Declaration, Event, Sample,
        Site, Trace, kind, load_records,
    };
    pub use crate::codegen::Unit;
    pub use crate::convert::conversion_units;
    pub use crate::device::{METER_VARIABLE, Reading};
    pub use crate::file::Digest;
    pub use crate::kernel::{
        ArrayShape, CONSTANT_BYTES, Call, KernelSpec, MemoryPath, Operand, Program, Settings, Variant,
    };
    pub use crate::layout::{Mapping, TILE_WIDTHS};
    pub use crate::plan::{
        Birth, Bundle, Choice, Family, Feature, KernelPlan, Leaf, MAX_LAYOUTS, Node, Observed, Outlook, Plan,
        RegionPlan, Section, SitePlan, Size, Tree, Use,
    };
    pub use crate::region::{Assignment, Declared, Output, VISITS_VARIABLE, Visit, permits};
    pub use crate::schema::{Scalar, Schema, Shape, ShapeArgument, Struct, Type, schema_of};
    pub use crate::source::Language;
}
