//! The values of a launch that its code may have as constants.

use smallvec::SmallVec;

use super::call::Call;
use super::operand::Operand;
use super::program::Program;
use crate::file::Digest;
use crate::layout::MAX_RANK;
use crate::properties::{Backend, Properties};
use crate::schema::Scalar;

/// The functions whose results a CPU's compiler may round otherwise than its library does, once it knows an argument.
const INEXACT_FUNCTIONS: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 \
    erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 hypot j0 j1 jn lgamma log log10 log1p log2 normcdf normcdfinv \
    pow rcbrt rhypot sin sincos sincospi sinh sinpi tan tanh tgamma y0 y1 yn";

/// Which of the values that repeat become constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Folding {
    #[default]
    None,
    /// The sizes of the arrays, the block and the grid, and the integer arguments.
    Integers,
    /// Floating-point arguments too.
    All,
}

/// A set of a call's [scalars](Call::for_each_scalar), with a bit for each of the first 64.
pub(crate) type Scalars = u64;

/// The sizes of a launch, and the values of some of its scalars.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Constants {
    threads: SmallVec<[usize; 3]>,
    /// The extents of each distinct array, and its room to spare.
    arrays: Vec<(SmallVec<[usize; MAX_RANK]>, usize)>,
    /// The bits of each scalar that is among them.
    scalars: Vec<Option<u64>>,
}

/// A scalar's bytes as a number.
fn bits(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

impl Call {
    /// What a plan knows the constants of a captured launch by, under each value of the knob that folds any.
    pub fn constants_ids(&self) -> [Digest; 2] {
        [Folding::Integers, Folding::All].map(|folding| Constants::new(self, self.repeating, folding).id())
    }

    /// Visits the first 64 scalars that are passed by value, each with its number.
    #[inline]
    pub(crate) fn for_each_scalar(&self, mut visit: impl FnMut(usize, Scalar, &[u8])) {
        let mut number = 0;
        self.for_each_part(|operand| {
            if let Operand::Value(schema, bytes) = operand
                && let Some(scalar) = schema.ty.scalar()
                && number < Scalars::BITS as usize
            {
                visit(number, scalar, bytes);
                number += 1;
            }
        });
    }
}

impl Constants {
    /// The sizes of this call, and those of the `repeating` scalars that are to be folded.
    pub fn new(call: &Call, repeating: Scalars, folding: Folding) -> Self {
        let mut scalars = Vec::new();
        call.for_each_scalar(|number, scalar, bytes| {
            let is_wanted = match scalar {
                Scalar::F16 | Scalar::Bf16 => false,
                Scalar::F32 | Scalar::F64 => folding == Folding::All,
                _ => true,
            };
            scalars.push((is_wanted && repeating >> number & 1 == 1).then(|| bits(bytes)));
        });
        let arrays = call.arrays.iter().map(|array| (array.extents.clone(), array.spare)).collect();
        Self { threads: call.size.clone(), arrays, scalars }
    }

    /// What a plan knows them by.
    pub fn id(&self) -> Digest {
        Digest::of(&(&self.threads, &self.arrays, &self.scalars))
    }

    /// The bits of the scalar of this number, if it is among them.
    pub fn scalar(&self, number: usize) -> Option<u64> {
        *self.scalars.get(number)?
    }

    /// Whether a call of the same types has these sizes.
    #[inline]
    pub fn has_sizes_of(&self, call: &Call) -> bool {
        let mut arrays = self.arrays.iter().zip(&call.arrays);
        self.threads == call.size
            && arrays.all(|((extents, spare), array)| *extents == array.extents && *spare == array.spare)
    }

    /// Those of its scalars that have other values in a call of the same types.
    #[inline]
    pub fn changed_in(&self, call: &Call) -> Scalars {
        let mut changed = 0;
        call.for_each_scalar(|number, _, bytes| {
            if self.scalars[number].is_some_and(|own| own != bits(bytes)) {
                changed |= 1 << number;
            }
        });
        changed
    }
}

impl Program {
    /// Whether integers can become constants with no profile to compare the output. The CPU fuses no products, and
    /// NVRTC's code is checked for that when it is compiled. hiprtc gives no assembly to check.
    pub(crate) fn may_fold_unverified(&self, device: &Properties) -> bool {
        if device.gpu { device.backend == Backend::Cuda } else { !self.calls_inexact_function() }
    }

    /// Whether it names a function of [`INEXACT_FUNCTIONS`], in any precision.
    fn calls_inexact_function(&self) -> bool {
        let is_inexact = |name: &str| {
            let name = name.trim_start_matches("__").trim_start_matches("builtin_");
            let mut functions = INEXACT_FUNCTIONS.split_whitespace();
            functions.any(|function| name == function || name.strip_suffix('f') == Some(function))
        };
        self.analysis.usage.pastes || self.analysis.names.iter().any(|name| is_inexact(name))
    }
}
