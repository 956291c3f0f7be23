//! The texture objects over one allocation.

use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUaddress_mode, CUarray_format, CUfilter_mode, CUresourcetype, CUtexObject};

use super::driver::{attribute, check};
use crate::backend::{Address, TextureShape, TextureView};
use crate::error::ensure;
use crate::schema::Scalar;
use crate::variant::{AddressMode, Filter};
use crate::{Error, ErrorKind, Result};

/// An array that keeps changing its length would otherwise gather objects without end. One launch can read an array
/// in at most half as many ways, so the objects that it is about to use are never among the older half.
const MAX_OBJECTS: usize = 256;

/// They last as long as the allocation, so the next array that gets its memory may use them too.
#[derive(Default)]
pub(super) struct Textures {
    /// The one that was used last comes last.
    objects: Vec<(TextureView, CUtexObject)>,
}

impl Textures {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.objects.len() >= MAX_OBJECTS
    }

    pub fn find(&mut self, view: &TextureView) -> Option<CUtexObject> {
        let index = self.objects.iter().rposition(|(known, _)| known == view)?;
        let (_, object) = self.objects[index];
        self.objects[index..].rotate_left(1);
        Some(object)
    }

    /// # Safety
    ///
    /// The context is current, and a live allocation starts at `address`.
    pub unsafe fn create(
        &mut self,
        context: &CudaContext,
        address: Address,
        view: &TextureView,
    ) -> Result<CUtexObject> {
        check_limits(context, address, view)?;
        let resource = resource(address, view);
        let sampler = sampler(view);
        let mut object = 0;
        // SAFETY: the caller's, and both descriptions outlive the call. Only a CUDA array takes a third.
        let status = unsafe { sys::cuTexObjectCreate(&mut object, &resource, &sampler, std::ptr::null()) };
        check("make a texture object", status.result())?;
        self.objects.push((*view, object));
        Ok(object)
    }

    /// # Safety
    ///
    /// As for [`Self::destroy_all`].
    pub unsafe fn destroy_older_half(&mut self) {
        let mut older = Self { objects: self.objects.drain(..self.objects.len() / 2).collect() };
        // SAFETY: the caller's.
        unsafe { older.destroy_all() };
    }

    /// # Safety
    ///
    /// The context is current, and no queued work uses an object.
    pub unsafe fn destroy_all(&mut self) {
        for (_, object) in self.objects.drain(..) {
            // SAFETY: the caller's, and the object is forgotten. This fails only once the context is lost.
            let _ = unsafe { sys::cuTexObjectDestroy(object) };
        }
    }
}

/// The driver would only say that a value is invalid.
fn check_limits(context: &CudaContext, address: Address, view: &TextureView) -> Result<()> {
    let limit = |which| attribute(context, which);
    let check_alignment = |what: &str, bytes: usize, which| {
        let needed = limit(which)?;
        if bytes.is_multiple_of(needed) {
            return Ok(());
        }
        let message = format!("this GPU needs {what} to be aligned to {needed} bytes; pass the array itself");
        Err(Error::new(ErrorKind::Unsupported, message))
    };
    // CUDA aligns the start of every allocation for textures.
    check_alignment("a texture", address as usize, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?;
    match view.shape {
        TextureShape::Line { width } => {
            let most = limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?;
            ensure!(width <= most, "it has {width} elements, and a texture on this GPU has at most {most}");
        }
        TextureShape::Rows { width, height, pitch } => {
            let longest = limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH)? / view.texel.bytes();
            let widest = limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH)?.min(longest);
            let highest = limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)?;
            ensure!(width <= widest, "it is {width} elements wide, and this GPU samples at most {widest}");
            ensure!(height <= highest, "it has {height} rows, and this GPU samples at most {highest}");
            check_alignment("a texture's rows", pitch, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?;
        }
    }
    Ok(())
}

fn format(scalar: Scalar) -> CUarray_format {
    match scalar {
        Scalar::I8 => CUarray_format::CU_AD_FORMAT_SIGNED_INT8,
        Scalar::U8 => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8,
        Scalar::I16 => CUarray_format::CU_AD_FORMAT_SIGNED_INT16,
        Scalar::U16 => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16,
        Scalar::I32 => CUarray_format::CU_AD_FORMAT_SIGNED_INT32,
        Scalar::U32 => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32,
        Scalar::F16 => CUarray_format::CU_AD_FORMAT_HALF,
        Scalar::F32 => CUarray_format::CU_AD_FORMAT_FLOAT,
        _ => unreachable!("`Texel::of` takes no other scalar"),
    }
}

fn resource(address: Address, view: &TextureView) -> sys::CUDA_RESOURCE_DESC {
    let format = format(view.texel.scalar);
    let channels = view.texel.channels as u32;
    // SAFETY: the struct holds numbers, and an enum that has a variant for zero.
    let mut resource: sys::CUDA_RESOURCE_DESC = unsafe { std::mem::zeroed() };
    match view.shape {
        TextureShape::Line { width } => {
            resource.resType = CUresourcetype::CU_RESOURCE_TYPE_LINEAR;
            resource.res.linear.devPtr = address;
            resource.res.linear.format = format;
            resource.res.linear.numChannels = channels;
            resource.res.linear.sizeInBytes = width * view.texel.bytes();
        }
        TextureShape::Rows { width, height, pitch } => {
            resource.resType = CUresourcetype::CU_RESOURCE_TYPE_PITCH2D;
            resource.res.pitch2D.devPtr = address;
            resource.res.pitch2D.format = format;
            resource.res.pitch2D.numChannels = channels;
            resource.res.pitch2D.width = width;
            resource.res.pitch2D.height = height;
            resource.res.pitch2D.pitchInBytes = pitch;
        }
    }
    resource
}

fn sampler(view: &TextureView) -> sys::CUDA_TEXTURE_DESC {
    let TextureView { texel, shape, sampling } = *view;
    // SAFETY: the struct holds numbers, and enums that each have a variant for zero.
    let mut sampler: sys::CUDA_TEXTURE_DESC = unsafe { std::mem::zeroed() };
    sampler.addressMode = [CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP; 3];
    sampler.filterMode = CUfilter_mode::CU_TR_FILTER_MODE_POINT;
    if !sampling.normalized_values && !matches!(texel.scalar, Scalar::F16 | Scalar::F32) {
        sampler.flags |= sys::CU_TRSF_READ_AS_INTEGER;
    }
    if let TextureShape::Line { .. } = shape {
        return sampler;
    }
    for (slot, mode) in sampler.addressMode.iter_mut().zip(sampling.address) {
        *slot = match mode {
            AddressMode::Wrap => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
            AddressMode::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
            AddressMode::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
            AddressMode::Border => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
        };
    }
    if sampling.filter == Filter::Linear {
        sampler.filterMode = CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;
    }
    if sampling.normalized_coordinates {
        sampler.flags |= sys::CU_TRSF_NORMALIZED_COORDINATES;
    }
    sampler
}
