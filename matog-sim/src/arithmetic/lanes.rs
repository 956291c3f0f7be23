//! Functions that compute a register for all the lanes of a warp.

pub const LANES: usize = 32;

/// One register of a warp.
pub type Lanes = [u64; LANES];

/// Computes a register from up to four others.
pub type Function = Box<dyn Fn([&Lanes; 4]) -> Lanes + Send + Sync>;

pub fn unary(f: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Function {
    quaternary(move |a, _, _, _| f(a))
}

pub fn binary(f: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Function {
    quaternary(move |a, b, _, _| f(a, b))
}

pub fn ternary(f: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Function {
    quaternary(move |a, b, c, _| f(a, b, c))
}

pub fn quaternary(f: impl Fn(u64, u64, u64, u64) -> u64 + Send + Sync + 'static) -> Function {
    Box::new(move |[a, b, c, d]| {
        let mut result = [0; LANES];
        for lane in 0..LANES {
            result[lane] = f(a[lane], b[lane], c[lane], d[lane]);
        }
        result
    })
}
