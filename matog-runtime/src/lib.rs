//! The part of matog that ships inside an application. Depend on `matog`, which re-exports it.

mod adapt;
mod array;
mod backend;
mod cancel;
mod capture;
mod choice;
mod codegen;
pub mod cuda;
mod device;
mod dispatch;
mod error;
mod expression;
mod file;
mod host_type;
mod kernel;
mod layout;
mod plan;
mod properties;
mod raw_array;
mod region;
mod schema;
mod services;
mod source;
mod variant;

pub use crate::adapt::Reason;
pub use crate::array::{Array, HostArray, NonConst, Slice, SliceMut, Surface, Texture};
pub use crate::device::{Device, DeviceBuilder, DeviceProperties, Graph, Queue};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::kernel::{Arguments, Dimensions, Kernel, KernelBuilder, LaunchSize};
pub use crate::layout::Layout;
pub use crate::properties::Backend;
pub use crate::region::Region;
pub use crate::schema::GpuArray;
pub use crate::services::{Adapt, Decision, Stats};
pub use crate::source::Source;
pub use crate::variant::{AddressMode, Filter};

/// What derived code names. It is not stable.
#[doc(hidden)]
pub mod __derive {
    pub use crate::kernel::{Gather, Gathered, field};
    pub use crate::schema::{Phantom, Shape, ShapeArgument, Via};
}

/// What `matog-profile` needs. It is not stable.
#[doc(hidden)]
pub mod __profiler {
    pub use crate::backend::cuda::Nvrtc;
    pub use crate::backend::{
        Allocation, Compiler, Toolchain, open as open_driver, open_at as open_driver_at,
    };
    #[cfg(windows)]
    pub use crate::cancel::ProcessGroup;
    pub use crate::capture::{
        CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, Capture, DEFAULT_CAPTURE_BYTES, Declaration, Event,
        VISITS_VARIABLE, Visit, kind, load_records,
    };
    pub use crate::choice::{Assignment, permits};
    pub use crate::codegen::{Checked, Unit, check_kernel};
    pub use crate::file::Digest;
    pub use crate::host_type::schema_of;
    pub use crate::kernel::Blocks;
    pub use crate::layout::{Accesses, ElementUse, LeafSet, Mapping, Pattern, TILE_WIDTHS, Traffic};
    pub use crate::plan::{
        Choice, Family, Feature, Forecast, InitialLayout, KernelPlan, Leaf, MAX_LAYOUTS, Node, Observed,
        Plan, RegionPlan, Section, SitePlan, Tree, Use,
    };
    pub use crate::properties::Properties;
    pub use crate::raw_array::RawArray;
    pub use crate::schema::{Scalar, Schema};
    pub use crate::services::{METER_VARIABLE, Reading, conversion_units};
    pub use crate::source::{Language, ListedKernel, list_kernels};
    pub use crate::variant::version_1::Settings as Version1Settings;
    pub use crate::variant::{ArrayShape, Call, Knob, KnobValue, LayoutChoices, Program, Settings, Variant};
}

/// What matog's tests and benchmarks need besides, mostly to write drivers of their own. It is not stable.
#[doc(hidden)]
pub mod __testing {
    pub use crate::__profiler::*;
    pub use crate::backend::{Address, Driver, Mark, Module, Parameters, Stream};
    pub use crate::plan::Bundle;
    pub use crate::properties::Grid;
    pub use crate::schema::{Struct, Type};
    pub use crate::variant::{Operand, Size};
}
