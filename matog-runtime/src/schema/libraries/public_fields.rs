//! Implements `GpuArray` for another crate's struct whose fields are all public.

/// Takes the crate, the struct with any type parameter, and its fields with their types.
macro_rules! public_fields {
    ($library:ident :: $name:ident $(<$parameter:ident>)? { $($field:ident: $ty:ty),* }) => {
        // SAFETY: the shape has each field at its offset. The closure shows that these are all the fields, that they
        // have these types, and that anyone can make a value from any values of them.
        #[diagnostic::do_not_recommend]
        unsafe impl $(<$parameter: crate::schema::shape::GpuArray>)? crate::schema::shape::GpuArray
            for ::$library::$name $(<$parameter>)?
        {
            const SHAPE: &'static crate::schema::shape::Shape = {
                let _ = |$($field: $ty),*| Self { $($field),* };
                &crate::schema::shape::Shape::Struct {
                    name: concat!(stringify!($library), "::", stringify!($name)),
                    size: size_of::<Self>(),
                    arguments: &[$(crate::schema::shape::ShapeArgument::Type($parameter::SHAPE))?],
                    fields: &[$((
                        stringify!($field),
                        std::mem::offset_of!(Self, $field),
                        <$ty as crate::schema::shape::GpuArray>::SHAPE,
                    )),*],
                }
            };
        }
    };
}
pub(super) use public_fields;
