//! The vectors, quaternions, matrices and affine transforms of `glam`.

use ::glam::{DMat2, DMat3, DVec2, DVec3, DVec4, Mat2, Mat3, Mat3A, Quat, Vec2, Vec3, Vec3A, Vec4};

use super::lanes::Lanes;
use super::public_fields::public_fields;
use crate::schema::shape::{GpuArray, Shape};
use crate::schema::via::Via;

/// Takes a scalar, and its vectors of two, three and four.
macro_rules! vectors {
    ($scalar:ty: $two:ident, $three:ident, $four:ident) => {
        public_fields!(glam::$two { x: $scalar, y: $scalar });
        public_fields!(glam::$three { x: $scalar, y: $scalar, z: $scalar });
        public_fields!(glam::$four { x: $scalar, y: $scalar, z: $scalar, w: $scalar });
    };
}

vectors!(bool: BVec2, BVec3, BVec4);
vectors!(f64: DVec2, DVec3, DVec4);
vectors!(i8: I8Vec2, I8Vec3, I8Vec4);
vectors!(u8: U8Vec2, U8Vec3, U8Vec4);
vectors!(i16: I16Vec2, I16Vec3, I16Vec4);
vectors!(u16: U16Vec2, U16Vec3, U16Vec4);
vectors!(i32: IVec2, IVec3, IVec4);
vectors!(u32: UVec2, UVec3, UVec4);
vectors!(i64: I64Vec2, I64Vec3, I64Vec4);
vectors!(u64: U64Vec2, U64Vec3, U64Vec4);
vectors!(isize: ISizeVec2, ISizeVec3, ISizeVec4);
vectors!(usize: USizeVec2, USizeVec3, USizeVec4);

public_fields!(glam::Vec2 { x: f32, y: f32 });
public_fields!(glam::Vec3 { x: f32, y: f32, z: f32 });
public_fields!(glam::DQuat { x: f64, y: f64, z: f64, w: f64 });
public_fields!(glam::Mat3 { x_axis: Vec3, y_axis: Vec3, z_axis: Vec3 });
public_fields!(glam::Mat3A { x_axis: Vec3A, y_axis: Vec3A, z_axis: Vec3A });
public_fields!(glam::Mat4 { x_axis: Vec4, y_axis: Vec4, z_axis: Vec4, w_axis: Vec4 });
public_fields!(glam::DMat2 { x_axis: DVec2, y_axis: DVec2 });
public_fields!(glam::DMat3 { x_axis: DVec3, y_axis: DVec3, z_axis: DVec3 });
public_fields!(glam::DMat4 { x_axis: DVec4, y_axis: DVec4, z_axis: DVec4, w_axis: DVec4 });
public_fields!(glam::Affine2 { matrix2: Mat2, translation: Vec2 });
public_fields!(glam::Affine3 { matrix3: Mat3, translation: Vec3 });
public_fields!(glam::Affine3A { matrix3: Mat3A, translation: Vec3A });
public_fields!(glam::DAffine2 { matrix2: DMat2, translation: DVec2 });
public_fields!(glam::DAffine3 { matrix3: DMat3, translation: DVec3 });

/// Takes a type that may be one SIMD register, whose fields are then private.
macro_rules! four_floats {
    ($name:ident, $fields:expr) => {
        // SAFETY: glam lends the type as `&mut [f32; 4]` in this order, and it has no other bytes.
        #[diagnostic::do_not_recommend]
        unsafe impl GpuArray for $name {
            const SHAPE: &'static Shape = &Shape::Struct {
                name: concat!("glam::", stringify!($name)),
                size: size_of::<Self>(),
                arguments: &[],
                fields: $fields,
            };
        }
        const _: () = assert!(size_of::<$name>() == size_of::<[f32; 4]>());
    };
}

four_floats!(Vec4, Lanes::<f32, 4>::FIELDS);
four_floats!(Quat, Lanes::<f32, 4>::FIELDS);
four_floats!(Mat2, &[("x_axis", 0, Vec2::SHAPE), ("y_axis", size_of::<Vec2>(), Vec2::SHAPE)]);

/// What the device holds of a `Vec3A`. Copying three lanes back would leave the fourth uninitialised.
#[repr(transparent)]
struct Unpadded([f32; 3]);

impl From<Vec3A> for Unpadded {
    fn from(vector: Vec3A) -> Self {
        Self(vector.to_array())
    }
}

impl From<Unpadded> for Vec3A {
    fn from(Unpadded(lanes): Unpadded) -> Self {
        Self::from_array(lanes)
    }
}

// SAFETY: it is three floats, one after another.
#[diagnostic::do_not_recommend]
unsafe impl GpuArray for Unpadded {
    const SHAPE: &'static Shape = &Shape::Struct {
        name: "glam::Vec3A",
        size: size_of::<Self>(),
        arguments: &[],
        fields: Lanes::<f32, 3>::FIELDS,
    };
}

// SAFETY: the shape reads and writes only whole values of this type.
#[diagnostic::do_not_recommend]
unsafe impl GpuArray for Vec3A {
    const SHAPE: &'static Shape = <Self as Via<Unpadded>>::CONVERTED;
}
