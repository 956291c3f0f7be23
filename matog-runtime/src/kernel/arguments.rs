//! What a launch accepts, and how that becomes a [`Call`].

use smallvec::smallvec;

use crate::Result;
use crate::array::{Array, NonConst, Part, Slice, SliceMut, Surface, Texture};
use crate::error::ensure;
use crate::host_type::HostType;
use crate::raw_array::RawArray;
use crate::schema::GpuArray;
use crate::variant::{Access, AddressMode, ArrayShape, Call, Operand, PerArray, check_extents};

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

    /// Adds one argument, which is a struct of these.
    pub fn add_struct(&mut self, fields: &[(&'static str, &'a dyn Gather)]) -> Result<()> {
        let first = self.call.operands.len();
        for (index, (name, field)) in fields.iter().enumerate() {
            field.gather(self)?;
            ensure!(
                self.call.operands.len() == first + index + 1,
                "the field `{name}` must be one argument, and no tuple"
            );
        }
        let names = fields.iter().map(|(name, _)| (*name).into());
        let operand = Operand::Struct(names.zip(self.call.operands.drain(first..)).collect());
        self.call.operands.push(operand);
        Ok(())
    }
}

pub(super) mod sealed {
    /// How an argument adds itself to a launch.
    pub trait Gather {
        /// Adds it.
        fn gather<'a>(&'a self, gathered: &mut super::Gathered<'a>) -> crate::Result<()>;
    }

    pub trait Threads {
        fn threads(&self) -> &[usize];
    }
}
use sealed::{Gather, Threads};

/// A kernel's arguments: a tuple of up to 64, or one alone.
///
/// Each is an `&Array<T>` that the kernel reads, an `&mut Array<T>` that it may write, a [`Slice`] or a
/// [`SliceMut`], a [`NonConst`], an `Option` of one of those for a pointer that may be null, a [`Texture`], a
/// [`Surface`], or a value of a [`GpuArray`] type.
///
/// Derive it for a struct of such arguments, to pass a C++ struct that holds pointers:
///
/// ```
/// use matog::{Arguments, Array};
///
/// #[derive(Arguments)]
/// struct Table<'a> { values: &'a mut Array<f32>, weights: Option<&'a Array<f32>>, len: i32 }
///
/// # let device = matog::Device::open()?;
/// let source = matog::Source::new("table.cu", r#"
///     struct Table { float* values; const float* weights; int len; };
///     __global__ void fill(Table t) {
///         for (int i = 0; i < t.len; ++i) t.values[i] = t.weights ? t.weights[i] : 1;
///     }
/// "#);
/// let mut values = device.zeroed::<f32>("values", 2)?;
/// let fill = device.kernel(&source, "fill").block(1).build()?;
/// unsafe { fill.launch(1, Table { values: &mut values, weights: None, len: 2 }) }?;
/// assert_eq!(values.to_vec()?, [1.0, 1.0]);
/// # Ok::<(), matog::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "an argument is an `&Array<T>`, an `&mut Array<T>`, a slice of one, an `Option` of those, a number, a `bool`, \
            or a type that derives `GpuArray` or `Arguments`",
    note = "a launch takes a tuple of up to 64 arguments"
)]
pub trait Arguments: Gather {}

/// A field of a struct of arguments, with its name.
pub fn field<'a>(name: &'static str, value: &'a impl Arguments) -> (&'static str, &'a dyn Gather) {
    (name, value)
}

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

        #[diagnostic::do_not_recommend]
        impl<T: GpuArray> Arguments for Option<$ty> {}
        impl<T: GpuArray> Gather for Option<$ty> {
            fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
                if let Some(array) = self {
                    return array.gather(gathered);
                }
                gathered.call.operands.push(Operand::Null(HostType::of::<T>()?.schema.clone(), Access::$access));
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
impl<T: GpuArray> Arguments for Texture<'_, T> {}
impl<T: GpuArray> Gather for Texture<'_, T> {
    fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
        let array = self.array.raw();
        let mut sampling = self.sampling;
        // A line may be read as the middle of a single row, so the axes that it lacks must clamp.
        for mode in sampling.address.iter_mut().skip(array.extents.len()) {
            *mode = AddressMode::Clamp;
        }
        sampling.check(&array.schema, &array.extents).map_err(|error| array.named(error))?;
        let index = gathered.add_array(array, false);
        gathered.call.operands.push(Operand::Texture(index, sampling));
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T: GpuArray> Arguments for Surface<'_, T> {}
impl<T: GpuArray> Gather for Surface<'_, T> {
    fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
        let array = self.array.raw();
        check_extents(&array.extents).map_err(|error| array.named(error))?;
        let index = gathered.add_array(array, true);
        gathered.call.operands.push(Operand::Surface(index));
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T: GpuArray> Arguments for &mut Surface<'_, T> {}
impl<T: GpuArray> Gather for &mut Surface<'_, T> {
    fn gather<'a>(&'a self, gathered: &mut Gathered<'a>) -> Result<()> {
        (**self).gather(gathered)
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
        #[diagnostic::do_not_recommend]
        impl Arguments for () {}
        impl Gather for () {
            fn gather<'a>(&'a self, _: &mut Gathered<'a>) -> Result<()> {
                Ok(())
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        #[diagnostic::do_not_recommend]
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
tuples!(
    A0 A1 A2 A3 A4 A5 A6 A7 B0 B1 B2 B3 B4 B5 B6 B7 C0 C1 C2 C3 C4 C5 C6 C7 D0 D1 D2 D3 D4 D5 D6 D7
    E0 E1 E2 E3 E4 E5 E6 E7 F0 F1 F2 F3 F4 F5 F6 F7 G0 G1 G2 G3 G4 G5 G6 G7 H0 H1 H2 H3 H4 H5 H6 H7
);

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
