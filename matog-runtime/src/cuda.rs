//! Sharing a GPU with code that uses [`cudarc`], such as cuBLAS.
//!
//! ```no_run
//! use matog::cuda::cudarc::driver::CudaContext;
//! use matog::{Device, GpuArray, Layout};
//!
//! #[derive(GpuArray, Clone, Copy)]
//! struct Body { pos: [f32; 3], mass: f32 }
//!
//! let stream = CudaContext::new(0)?.default_stream();
//! let device = Device::builder().cuda_stream(stream.clone()).open()?;
//! let mut bodies = device.zeroed::<Body>("bodies", 1000)?;
//!
//! let loan = bodies.lend(&Layout::soa())?;
//! let mut masses = loan.field::<f32>("mass")?;
//! stream.memcpy_htod(&[1.0; 1000], &mut masses.view_mut())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::marker::PhantomData;
use std::sync::Arc;

pub use cudarc;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};

use crate::array::Array;
use crate::backend::cuda;
use crate::device::{Device, Queue};
use crate::error::ensure;
use crate::host_type::HostType;
use crate::layout::Layout;
use crate::raw_array::RawArray;
use crate::schema::{GpuArray, Type};
use crate::services::Context;
use crate::{Error, ErrorKind, Result};

/// The stream that a device was opened with.
fn first_queue(context: &Context) -> Result<&cuda::Queue> {
    cuda::Queue::of(context.driver.stream()).ok_or_else(|| not_cuda(context))
}

fn not_cuda(context: &Context) -> Error {
    let message = format!("cudarc needs the `cuda` backend, and this is `{}`", context.properties().backend);
    Error::new(ErrorKind::Unsupported, message)
}

/// Puts work on our stream between the earlier and the later work of theirs. cudarc would do so only while it tracks events.
fn in_order_with(theirs: &CudaStream, ours: &CudaStream, work: impl FnOnce() -> Result<()>) -> Result<()> {
    if theirs.cu_stream() == ours.cu_stream() {
        return work();
    }
    cuda::check("wait for the slice's stream", ours.join(theirs))?;
    let outcome = work();
    cuda::check("make the slice's stream wait", theirs.join(ours)).and(outcome)
}

impl Device {
    /// The stream of the default queue, unless the backend is not CUDA.
    pub fn cuda_stream(&self) -> Option<&Arc<CudaStream>> {
        first_queue(&self.context).ok().map(cuda::Queue::cudarc_stream)
    }

    /// One more [queue](Device::queue), on a stream that the program already has.
    ///
    /// # Errors
    ///
    /// The backend is not CUDA, or the stream is another context's or the per-thread one.
    pub fn queue_from_cuda(&self, stream: Arc<CudaStream>) -> Result<Queue> {
        self.queue_on(first_queue(&self.context)?.adopt(stream)?)
    }
}

impl Queue {
    /// Its stream, unless the backend is not CUDA.
    pub fn cuda_stream(&self) -> Option<&Arc<CudaStream>> {
        cuda::Queue::of(self.stream()).map(cuda::Queue::cudarc_stream)
    }
}

impl<T: GpuArray> Array<T> {
    /// Converts the array to `layout`, and lends its memory to cudarc, for work on the default queue's stream.
    ///
    /// # Errors
    ///
    /// The backend is not CUDA, or as for [`Self::convert`].
    pub fn lend(&mut self, layout: &Layout) -> Result<Loan<'_>> {
        self.lend_on(&Queue::first(self.raw().context.clone()), layout)
    }

    /// As [`Self::lend`], for work on this queue's stream.
    ///
    /// # Errors
    ///
    /// The queue belongs to another device, or as for [`Self::lend`].
    pub fn lend_on(&mut self, queue: &Queue, layout: &Layout) -> Result<Loan<'_>> {
        let raw = self.raw_mut();
        let lend = |raw: &mut RawArray| {
            queue.id_on(&raw.context)?;
            let stream = queue.cuda_stream().ok_or_else(|| not_cuda(&raw.context))?.clone();
            Ok((stream, raw.lend(layout)?))
        };
        let (stream, fixed) = lend(raw).map_err(|error| raw.named(error))?;
        let loan = Loan { raw, queue: queue.clone(), stream, fixed };
        loan.raw.note_foreign_work(queue.id()).map_err(|error| loan.raw.named(error))?;
        Ok(loan)
    }

    /// Overwrites the elements from position `start` on with a `CudaSlice` or a view of one, on the device.
    ///
    /// The copy runs on the default queue, and is also in order with the work on the slice's own stream.
    ///
    /// # Errors
    ///
    /// The backend is not CUDA, the slice is another context's or reaches past the end, or `T` is a struct
    /// that needs `#[repr(C)]` and lacks it. Or the device holds a field of `T` as another type.
    pub fn copy_from_cuda(&mut self, start: usize, from: &impl DevicePtr<T>) -> Result<()> {
        let stream = self.stream_for(from.stream())?;
        let (address, _reading) = from.device_ptr(stream);
        let range = start..start.saturating_add(from.len());
        // SAFETY: the slice holds that many C structs on this device, and a loan of this array would have
        // kept it from being borrowed.
        self.named(in_order_with(from.stream(), stream, || unsafe {
            self.raw().exchange(range, address, false)
        }))
    }

    /// Fills a `CudaSlice`, or a view of one, with the elements from position `start` on.
    ///
    /// # Errors
    ///
    /// `T` holds an enum, whose values cudarc would download with no check, or as for [`Self::copy_from_cuda`].
    pub fn copy_to_cuda(&self, start: usize, to: &mut impl DevicePtrMut<T>) -> Result<()> {
        let stream = self.stream_for(to.stream())?;
        let host = HostType::of::<T>()?;
        ensure!(
            !host.to_struct.has_enums(),
            "array `{}`: `{}` holds an enum, and cudarc would download it with no check that it is a variant; \
             use `lend`, which gives its integers",
            self.name(),
            host.schema.ty
        );
        let range = start..start.saturating_add(to.len());
        let theirs = to.stream().clone();
        let (address, _writing) = to.device_ptr_mut(stream);
        // SAFETY: as in `copy_from_cuda`.
        self.named(in_order_with(&theirs, stream, || unsafe { self.raw().exchange(range, address, true) }))
    }

    fn stream_for(&self, theirs: &CudaStream) -> Result<&Arc<CudaStream>> {
        self.named(first_queue(&self.raw().context).and_then(|queue| {
            let ours = queue.cudarc_stream();
            let host = HostType::of::<T>()?;
            ensure!(ours.context() == theirs.context(), "the slice belongs to another CUDA context");
            ensure!(
                !host.to_struct.has_conversions(),
                "`{}` cannot be in a slice, since Rust and the device hold a part of it as different types",
                host.schema.ty
            );
            ensure!(
                host.to_struct.keeps_offsets(),
                "`{}` needs `#[repr(C)]` to be in a slice",
                host.schema.ty
            );
            Ok(ours)
        }))
    }
}

/// An array that stays in one layout while cudarc uses it. Made by [`Array::lend`].
pub struct Loan<'a> {
    raw: &'a RawArray,
    queue: Queue,
    stream: Arc<CudaStream>,
    /// The layout to go back to.
    fixed: Option<Layout>,
}

impl Loan<'_> {
    /// All elements, whose every leaf is an `S`.
    ///
    /// # Errors
    ///
    /// A leaf has another type, or the layout does not keep an element's leaves together, as `aos` does.
    pub fn elements<S: GpuArray>(&self) -> Result<Scalars<'_, S>> {
        self.scalars(None)
    }

    /// One field or leaf of all elements, such as `mass` or `pos[1]`.
    ///
    /// # Errors
    ///
    /// There is no such field, it does not consist of `S`, or the layout does not space it evenly.
    pub fn field<S: GpuArray>(&self, path: &str) -> Result<Scalars<'_, S>> {
        self.scalars(Some(path))
    }

    fn scalars<S: GpuArray>(&self, path: Option<&str>) -> Result<Scalars<'_, S>> {
        let found = match &HostType::of::<S>()?.schema.ty {
            Type::Scalar(scalar) => self.raw.strided(path, *scalar),
            other => Err(Error::invalid(format_args!("a loan is of numbers, and not of `{other}`"))),
        };
        let found = found.map_err(|error| self.raw.named(error))?;
        // SAFETY: the array holds that many scalars there until the loan ends, and the slice is leaked
        // before that, so it frees nothing.
        let mut slice = unsafe { self.stream.upgrade_device_ptr(found.address, found.len) };
        // This counts as a write, which cudarc makes other streams wait for.
        drop(slice.device_ptr_mut(&self.stream));
        Ok(Scalars { slice: Some(slice), strides: found.strides, loan: PhantomData })
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // The program hears of a fault from its own next call.
        let _ = self.raw.note_foreign_work(self.queue.id());
        if let Some(Err(error)) = self.fixed.as_ref().map(|fixed| self.raw.force(fixed)) {
            tracing::warn!(array = self.raw.name, %error, "the array stays in the layout that it was lent in");
        }
    }
}

/// Evenly spaced numbers in a [`Loan`]. A view runs from the first to the last, with whatever lies between.
pub struct Scalars<'a, S> {
    /// `None` once dropped.
    slice: Option<CudaSlice<S>>,
    strides: Vec<usize>,
    loan: PhantomData<&'a ()>,
}

impl<S> Scalars<'_, S> {
    /// The numbers, for cudarc to read.
    pub fn view(&self) -> CudaView<'_, S> {
        self.slice.as_ref().expect("it has not been dropped").as_view()
    }

    /// The numbers, for cudarc to write.
    pub fn view_mut(&mut self) -> CudaViewMut<'_, S> {
        self.slice.as_mut().expect("it has not been dropped").as_view_mut()
    }

    /// How many numbers apart neighbouring elements are, along each dimension: BLAS's increment, or its
    /// leading dimension.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }
}

impl<S> Drop for Scalars<'_, S> {
    fn drop(&mut self) {
        // Leaking also makes the loan's stream wait for any other that used a view.
        self.slice.take().map(CudaSlice::leak);
    }
}
