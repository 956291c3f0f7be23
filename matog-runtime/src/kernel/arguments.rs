//! What a launch accepts, and how that becomes a [`Call`].

use smallvec::smallvec;

use crate::Result;
use crate::array::{Array, NonConst, Part, Slice, SliceMut};
use crate::host_type::HostType;
use crate::raw_array::RawArray;
use crate::schema::GpuArray;
use crate::variant::{Access, ArrayShape, Call, Operand, PerArray};

/// A launch's arguments as they are gathered.
#[derive(Default)]
pub struct Gathered<'a> {
    pub(crate) call: Call,
    /// The distinct arrays.
    pub(crate) arrays: PerArray<&'a RawArray>,
}

impl<'a> Gathered<'a> {
    /// Returns the array's index.
    #[inline]
    pub(super) fn add_array(&mut self, array: &'a RawArray, writable: bool) -> usize {
        let index = self.arrays.iter().position(|known| std::ptr::eq(*known, array)).unwrap_or_else(|| {
            let schema = array.schema.clone();
            let extents = array.extents.iter().copied().collect();
            self.call.arrays.push(ArrayShape { schema, extents, spare: array.spare, writable });
            self.arrays.push(array);
            self.arrays.len() - 1
        });
        self.call.arrays[index].writable |= writable;
        index
    }

    fn add_part(&mut self, part: Part<'a>, access: Access) {
        let index = self.add_array(part.raw, access == Access::Write);
        self.call.operands.push(Operand::Array(index, part.window(access)));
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
/// Each is an `&Array<T>` that the kernel reads, an `&mut Array<T>` that it may write, a [`Slice`] or a
/// [`SliceMut`], a [`NonConst`], or a value of a [`GpuArray`] type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "an argument is an `&Array<T>`, an `&mut Array<T>`, a slice of one, a number, a `bool`, or a struct that derives \
            `GpuArray`"
)]
pub trait Arguments: Gather {}

macro_rules! arrays {
    ($($ty:ty: $access:ident, |$this:ident| $part:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: GpuArray> Arguments for $ty {}
        impl<T: GpuArray> Gather for $ty {
            fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
                let $this = self;
                gathered.add_part($part, Access::$access);
                Ok(())
            }
        }
    )*};
}
arrays! {
    &Array<T>: Read, |array| Part::whole(array.raw());
    &mut Array<T>: Write, |array| Part::whole(array.raw());
    NonConst<&Array<T>>: NonConst, |array| Part::whole(array.0.raw());
    Slice<'_, T>: Read, |slice| slice.0;
    NonConst<Slice<'_, T>>: NonConst, |slice| slice.0.0;
    SliceMut<'_, T>: Write, |slice| slice.0;
    &mut SliceMut<'_, T>: Write, |slice| slice.0;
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
