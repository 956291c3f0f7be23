//! The vectors, points, quaternions and matrices of `mint`.

use ::mint::{Vector2, Vector3, Vector4};

use super::public_fields::public_fields;

public_fields!(mint::Vector2<T> { x: T, y: T });
public_fields!(mint::Vector3<T> { x: T, y: T, z: T });
public_fields!(mint::Vector4<T> { x: T, y: T, z: T, w: T });
public_fields!(mint::Point2<T> { x: T, y: T });
public_fields!(mint::Point3<T> { x: T, y: T, z: T });
public_fields!(mint::Quaternion<T> { v: Vector3<T>, s: T });

public_fields!(mint::RowMatrix2<T> { x: Vector2<T>, y: Vector2<T> });
public_fields!(mint::RowMatrix2x3<T> { x: Vector3<T>, y: Vector3<T> });
public_fields!(mint::RowMatrix2x4<T> { x: Vector4<T>, y: Vector4<T> });
public_fields!(mint::RowMatrix3x2<T> { x: Vector2<T>, y: Vector2<T>, z: Vector2<T> });
public_fields!(mint::RowMatrix3<T> { x: Vector3<T>, y: Vector3<T>, z: Vector3<T> });
public_fields!(mint::RowMatrix3x4<T> { x: Vector4<T>, y: Vector4<T>, z: Vector4<T> });
public_fields!(mint::RowMatrix4x2<T> { x: Vector2<T>, y: Vector2<T>, z: Vector2<T>, w: Vector2<T> });
public_fields!(mint::RowMatrix4x3<T> { x: Vector3<T>, y: Vector3<T>, z: Vector3<T>, w: Vector3<T> });
public_fields!(mint::RowMatrix4<T> { x: Vector4<T>, y: Vector4<T>, z: Vector4<T>, w: Vector4<T> });

public_fields!(mint::ColumnMatrix2<T> { x: Vector2<T>, y: Vector2<T> });
public_fields!(mint::ColumnMatrix2x3<T> { x: Vector2<T>, y: Vector2<T>, z: Vector2<T> });
public_fields!(mint::ColumnMatrix2x4<T> { x: Vector2<T>, y: Vector2<T>, z: Vector2<T>, w: Vector2<T> });
public_fields!(mint::ColumnMatrix3x2<T> { x: Vector3<T>, y: Vector3<T> });
public_fields!(mint::ColumnMatrix3<T> { x: Vector3<T>, y: Vector3<T>, z: Vector3<T> });
public_fields!(mint::ColumnMatrix3x4<T> { x: Vector3<T>, y: Vector3<T>, z: Vector3<T>, w: Vector3<T> });
public_fields!(mint::ColumnMatrix4x2<T> { x: Vector4<T>, y: Vector4<T> });
public_fields!(mint::ColumnMatrix4x3<T> { x: Vector4<T>, y: Vector4<T>, z: Vector4<T> });
public_fields!(mint::ColumnMatrix4<T> { x: Vector4<T>, y: Vector4<T>, z: Vector4<T>, w: Vector4<T> });
