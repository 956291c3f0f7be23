//! The shape of a field that the device holds as another type.

use std::mem::MaybeUninit;

use super::shape::{Conversion, GpuArray, Shape, WriteStored};
use crate::Result;

/// The type of a field with `#[gpu_array(via = "S")]`.
///
/// # Safety
///
/// The shape's conversion must be the one between `Self` and `S`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored via `{S}`",
    label = "it does not convert both ways",
    note = "`{Self}` must implement `Copy` and `Into<{S}>`, and `{S}` must implement `GpuArray` and \
            `TryInto<{Self}>`; a `From` in each direction gives both conversions"
)]
pub unsafe trait Via<S> {
    /// How it is stored.
    const CONVERTED: &'static Shape;
}

// SAFETY: the size and both functions are those of `T` and `S`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Copy + Into<S>, S: GpuArray + TryInto<T>> Via<S> for T {
    const CONVERTED: &'static Shape = &Shape::Converted(Conversion {
        name: std::any::type_name::<T>,
        size: size_of::<T>(),
        stored: S::SHAPE,
        to_stored: to_stored::<T, S>,
        from_stored: from_stored::<T, S>,
    });
}

/// # Safety
///
/// `value` points to a `T`.
unsafe fn to_stored<T: Copy + Into<S>, S>(value: *const u8, show: &mut dyn FnMut(*const u8)) {
    // SAFETY: the caller's, and a `T` may be copied.
    let value = unsafe { value.cast::<T>().read_unaligned() };
    let stored: S = value.into();
    show(std::ptr::from_ref(&stored).cast());
}

/// # Safety
///
/// `value` has room for a `T`, and `write` initialises an `S` unless it fails.
unsafe fn from_stored<T: Copy, S: TryInto<T>>(value: *mut u8, write: WriteStored) -> Result<bool> {
    let mut stored = MaybeUninit::<S>::uninit();
    write(stored.as_mut_ptr().cast())?;
    // SAFETY: `write` has succeeded.
    let stored = unsafe { stored.assume_init() };
    let Ok(converted) = stored.try_into() else { return Ok(false) };
    // SAFETY: the caller's. Any value that this replaces needs no drop.
    unsafe { value.cast::<T>().write_unaligned(converted) };
    Ok(true)
}
