//! The complex numbers of `num-complex`.

use super::public_fields::public_fields;

public_fields!(num_complex::Complex<T> { re: T, im: T });
