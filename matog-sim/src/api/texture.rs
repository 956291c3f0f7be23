//! Texture objects over linear and pitched memory.

use std::ffi::c_void;

use super::call::{Out, Status, in_context, put};
use crate::error::{Code, Result, require};
use crate::handles::new_handle;
use crate::machine::{
    MAX_LINEAR_TEXTURE, MAX_PITCH, MAX_PITCHED_TEXTURE, PITCH_ALIGNMENT, TEXTURE_ALIGNMENT,
};
use crate::ptx::Space;
use crate::scalar::Type;
use crate::texture::{AddressMode, Texture};

// Values of `CUresourcetype`.
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

// Flags of a `CUDA_TEXTURE_DESC`.
const READ_AS_INTEGER: u32 = 1;
const NORMALIZED_COORDINATES: u32 = 2;

/// A `CUDA_RESOURCE_DESC`, with the members of its union for linear and pitched memory.
#[repr(C)]
struct Resource {
    kind: u32,
    address: u64,
    format: u32,
    channels: u32,
    /// The bytes of linear memory, or the width, the height and the pitch.
    sizes: [usize; 3],
    reserved: [u32; 22],
    flags: u32,
}

/// The start of a `CUDA_TEXTURE_DESC`. The rest is for mipmaps, but for the border's colour.
#[repr(C)]
struct Sampler {
    modes: [u32; 3],
    filter: u32,
    flags: u32,
    mipmaps: [u32; 5],
    border: [f32; 4],
}

fn channel_type(format: u32) -> Result<Type> {
    let name = match format {
        0x01 => "u8",
        0x02 => "u16",
        0x03 => "u32",
        0x08 => "s8",
        0x09 => "s16",
        0x0a => "s32",
        0x10 => "f16",
        0x20 => "f32",
        _ => "",
    };
    let unknown =
        || Code::NOT_SUPPORTED.because(format_args!("the simulator does not know format {format:#x}"));
    Type::named(name).ok_or_else(unknown)
}

fn address_mode(mode: u32) -> Result<AddressMode> {
    let modes = [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
    modes
        .get(mode as usize)
        .copied()
        .ok_or_else(|| Code::INVALID_VALUE.because("there is no such address mode"))
}

/// The width and height, and any pitch.
fn shape(resource: &Resource, element_bytes: usize) -> Result<([usize; 2], Option<usize>)> {
    match (resource.kind, resource.sizes) {
        (LINEAR, [bytes, ..]) => {
            let width = bytes / element_bytes;
            require(bytes.is_multiple_of(element_bytes), "the size is no whole number of elements")?;
            require((1..=MAX_LINEAR_TEXTURE as usize).contains(&width), "the width is outside the limits")?;
            Ok(([width, 1], None))
        }
        (PITCHED, [width, height, pitch]) => {
            let [widest, highest] = MAX_PITCHED_TEXTURE.map(|limit| limit as usize);
            require((1..=widest).contains(&width), "the width is outside the limits")?;
            require((1..=highest).contains(&height), "the height is outside the limits")?;
            require(
                (width * element_bytes..=MAX_PITCH as usize).contains(&pitch),
                "the pitch is outside the limits",
            )?;
            require(pitch.is_multiple_of(PITCH_ALIGNMENT as usize), "the pitch is misaligned")?;
            Ok(([width, height], Some(pitch)))
        }
        _ => Err(Code::NOT_SUPPORTED.because("the simulator has no CUDA arrays")),
    }
}

/// It also refuses the settings that a driver would silently ignore or replace.
fn describe(resource: &Resource, sampler: &Sampler) -> Result<Texture> {
    let ty = channel_type(resource.format)?;
    let channels = resource.channels as usize;
    require(matches!(channels, 1 | 2 | 4), "a texture has 1, 2 or 4 channels")?;
    require(resource.flags == 0 && resource.reserved == [0; 22], "a reserved field is not zero")?;
    require(resource.address.is_multiple_of(TEXTURE_ALIGNMENT.into()), "the address is misaligned")?;
    require(sampler.filter <= 1, "there is no such filter")?;
    let has_other_flags = sampler.flags & !(READ_AS_INTEGER | NORMALIZED_COORDINATES) != 0;
    if has_other_flags || sampler.mipmaps != [0; 5] || sampler.border != [0.0; 4] {
        return Err(
            Code::NOT_SUPPORTED.because("the simulator has no mipmaps, border colours or further flags")
        );
    }

    let (extents, pitch) = shape(resource, ty.bytes() * channels)?;
    let can_be_normalized = matches!(ty, Type::Integer(integer) if integer.bits < 32);
    let texture = Texture {
        address: resource.address,
        ty,
        channels,
        extents,
        pitch,
        modes: [address_mode(sampler.modes[0])?, address_mode(sampler.modes[1])?],
        is_linear: sampler.filter == 1,
        has_normalized_coordinates: sampler.flags & NORMALIZED_COORDINATES != 0,
        has_normalized_values: can_be_normalized && sampler.flags & READ_AS_INTEGER == 0,
    };
    let repeats = texture.modes.iter().any(|mode| matches!(mode, AddressMode::Wrap | AddressMode::Mirror));
    require(!texture.is_linear || texture.gives_floats(), "integers cannot be filtered")?;
    if pitch.is_some() {
        require(
            !repeats || texture.has_normalized_coordinates,
            "only normalised coordinates wrap or mirror",
        )?;
    } else {
        require(
            !texture.is_linear && !texture.has_normalized_coordinates,
            "linear memory is only read by index",
        )?;
    }
    Ok(texture)
}

#[unsafe(no_mangle)]
extern "C" fn cuTexObjectCreate(
    object: Out<u64>,
    resource: Option<&Resource>,
    sampler: Option<&Sampler>,
    view: *const c_void,
) -> Status {
    in_context("cuTexObjectCreate", |current| {
        require(view.is_null(), "only a CUDA array has a view")?;
        let (resource, sampler) =
            resource.zip(sampler).ok_or_else(|| Code::INVALID_VALUE.because("a description is null"))?;
        let texture = describe(resource, sampler)?;
        let [width, height] = texture.extents;
        let bytes = height * texture.pitch.unwrap_or(width * texture.element_bytes());
        let is_inside = current.memory.check(current.gpu, texture.address, bytes, Space::Global).is_ok();
        require(is_inside, "the texture does not lie within a live allocation of the current context")?;
        let handle = new_handle() as u64;
        current.memory.textures.insert(handle, texture);
        put(object, handle)
    })
}

/// The manual does not promise that this waits for queued work, so it does not.
#[unsafe(no_mangle)]
extern "C" fn cuTexObjectDestroy(object: u64) -> Status {
    in_context("cuTexObjectDestroy", |current| {
        let address = current.memory.textures.get(&object).map(|texture| texture.address);
        let owner = address.and_then(|address| current.memory.owner(address));
        // A texture within an allocation may outlive it, and then has no owner.
        let is_own = address.is_some() && owner.is_none_or(|owner| owner == current.gpu);
        require(is_own, "that is no live texture object of the current context")?;
        current.memory.textures.remove(&object);
        Ok(())
    })
}
