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

/// What derived code names. It is not stable.
#[doc(hidden)]
pub mod __derive {
    pub use crate::schema::{Shape, ShapeArgument};
}

/// What `matog-profile` needs. It is not stable.
#[doc(hidden)]
pub mod __profiler {
    pub use crate::array::RawArray;
    pub use crate::backend::cuda::Nvrtc;
    pub use crate::backend::{Compiler, Properties, Toolchain, open as open_driver};
    pub use crate::capture::{
        CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, Capture, DEFAULT_CAPTURE_BYTES, Declaration, Event, kind,
        load_records,
    };
    pub use crate::codegen::Unit;
    pub use crate::convert::conversion_units;
    pub use crate::device::{METER_VARIABLE, Reading};
    pub use crate::file::Digest;
    pub use crate::kernel::{ArrayShape, CONSTANT_BYTES, Call, MemoryPath, Program, Settings, Variant};
    pub use crate::layout::{Mapping, TILE_WIDTHS};
    pub use crate::plan::{
        Choice, Family, Feature, Forecast, InitialLayout, KernelPlan, Leaf, MAX_LAYOUTS, Node, Observed,
        Plan, RegionPlan, Section, SitePlan, Tree, Use,
    };
    pub use crate::region::{Assignment, VISITS_VARIABLE, Visit, permits};
    pub use crate::schema::{Scalar, Schema, schema_of};
    pub use crate::source::Language;
}

/// What matog's tests and benchmarks need besides, mostly to write drivers of their own. It is not stable.
#[doc(hidden)]
pub mod __testing {
    pub use crate::__profiler::*;
    pub use crate::backend::{Address, Allocation, Driver, Grid, Mark, Module, Parameters};
    pub use crate::kernel::Operand;
    pub use crate::plan::Size;
    pub use crate::schema::{Struct, Type};
}
