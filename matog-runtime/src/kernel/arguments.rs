//! What a launch accepts, and how that becomes a [`Call`].

use smallvec::smallvec;

use super::{ArrayShape, Call, Operand, PerArray};
use crate::array::RawArray;
use crate::schema::HostType;
use crate::{Array, GpuArray, Result};

/// A launch's arguments as they are gathered.
#[derive(Default)]
pub struct Gathered<'a> {
    pub(crate) call: Call,
    /// The distinct arrays.
    pub(crate) arrays: PerArray<&'a RawArray>,
}

impl<'a> Gathered<'a> {
    fn add_array(&mut self, array: &'a RawArray, writable: bool) {
        // Borrowing rules let an array appear twice only if it is read-only both times.
        let index = self.arrays.iter().position(|known| std::ptr::eq(*known, array)).unwrap_or_else(|| {
            let (schema, extents) = (array.schema.clone(), array.extents.iter().copied().collect());
            self.call.arrays.push(ArrayShape { schema, extents, writable });
            self.arrays.push(array);
            self.arrays.len() - 1
        });
        self.call.operands.push(Operand::Array(index));
    }
}

pub(super) mod sealed {
    pub trait Gather {
        fn gather<'a>(&'a self, gathered: &mut super::Gathered<'a>) -> crate::Result<()>;
    }

    pub trait Threads {
        fn threads(&self) -> &[usize];
    }
}
use sealed::{Gather, Threads};

/// A kernel's arguments: a tuple of up to 24, or one alone.
///
/// Each is an `&Array<T>` that the kernel reads, an `&mut Array<T>` that it may write, or a value of a
/// [`GpuArray`] type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "an argument is an `&Array<T>`, an `&mut Array<T>`, a number, a `bool`, or a struct that derives \
            `GpuArray`"
)]
pub trait Arguments: Gather {}

impl<T: GpuArray> Arguments for &Array<T> {}
impl<T: GpuArray> Gather for &Array<T> {
    fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
        gathered.add_array(self.raw(), false);
        Ok(())
    }
}

impl<T: GpuArray> Arguments for &mut Array<T> {}
impl<T: GpuArray> Gather for &mut Array<T> {
    fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
        gathered.add_array(self.raw(), true);
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T: GpuArray> Arguments for T {}
impl<T: GpuArray> Gather for T {
    fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
        let host = HostType::of::<T>()?;
        let mut bytes = smallvec![0; host.to_struct.device_size];
        // SAFETY: `self` is one value of the type that `host` describes.
        unsafe { host.to_struct.pack(std::ptr::from_ref(self).cast(), &mut bytes) };
        gathered.call.operands.push(Operand::Value(host.schema.clone(), bytes));
        Ok(())
    }
}

macro_rules! tuples {
    () => {
        impl Arguments for () {}
        impl Gather for () {
            fn gather<'a>(&'a self, _: &mut Gathered<'a>) -> Result<()> {
                Ok(())
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Arguments, $($rest: Arguments),*> Arguments for ($first, $($rest),*) {}
        impl<$first: Arguments, $($rest: Arguments),*> Gather for ($first, $($rest),*) {
            #[expect(non_snake_case, reason = "each value takes its type's name")]
            fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
                let ($first, $($rest),*) = self;
                $first.gather(gathered)?;
                $($rest.gather(gathered)?;)*
                Ok(())
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);

/// The least number of threads to start: a `usize`, `[x, y]` or `[x, y, z]`.
pub trait LaunchSize: Threads {}

impl LaunchSize for usize {}
impl Threads for usize {
    fn threads(&self) -> &[usize] {
        std::slice::from_ref(self)
    }
}

impl LaunchSize for [usize; 1] {}
impl LaunchSize for [usize; 2] {}
impl LaunchSize for [usize; 3] {}
impl<const N: usize> Threads for [usize; N] {
    fn threads(&self) -> &[usize] {
        self
    }
}
