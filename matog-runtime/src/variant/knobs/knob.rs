//! One knob of one launch.

use std::sync::Arc;

use crate::properties::Properties;
use crate::variant::{Call, KnobValue, Program, Variant};

/// A launch on a device, which decides what knobs there are.
pub(crate) struct Subject<'a> {
    pub program: &'a Program,
    pub call: &'a Call,
    pub device: &'a Properties,
}

impl Subject<'_> {
    /// Whether it is CUDA C++ on a GPU. The accessors of OpenCL C have none of a GPU's own knobs.
    pub fn is_cuda_on_gpu(&self) -> bool {
        self.device.gpu && self.is_cuda()
    }

    /// Whether it is CUDA C++. An entry in OpenCL C is the user's own kernel, so it has none of an entry's knobs.
    pub fn is_cuda(&self) -> bool {
        self.program.is_cuda()
    }

    /// Whether this distinct array is an argument that can be read through a GPU's read-only cache.
    pub fn can_cache(&self, array: usize) -> bool {
        self.device.gpu
            && !self.call.arrays[array].writable
            && self.call.operands.iter().any(|operand| operand.addresses(array))
            && self.is_cuda_on_gpu()
    }
}

/// What it takes to know that another value of a knob keeps the kernel's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Safety {
    /// Nothing, or the user has vouched for it. Live tuning may try any value.
    Always,
    /// A check of each launch, which runs the default where the value might matter. Live tuning may try any value.
    CheckedAtLaunch,
    /// Live tuning may try the first value beside the default, and the others need a profile.
    FirstAlternative,
    /// A profile must compare the output. Live tuning takes only the values that a plan gives.
    NeedsProfile,
}

type Getter = dyn Fn(&Variant) -> KnobValue + Send + Sync;
type Setter = dyn Fn(&mut Variant, usize) + Send + Sync;

/// One thing to choose in a variant.
#[derive(Clone)]
pub struct Knob {
    /// Its name in reports.
    pub name: String,
    /// The values to choose from.
    pub values: Vec<KnobValue>,
    /// For each value that is no number, any numbers that say how alike it is to the others.
    pub traits: Vec<Vec<f64>>,
    /// The block size is the product of the knobs for which this is true.
    pub counts_threads: bool,
    /// It changes an array's layout, which takes a conversion.
    pub needs_conversion: bool,
    pub(crate) safety: Safety,
    get: Arc<Getter>,
    set: Arc<Setter>,
}

impl Knob {
    /// A knob whose values are of any type that reports can show.
    pub(super) fn new<T>(
        name: impl Into<String>,
        values: Vec<T>,
        get: impl Fn(&Variant) -> T + Send + Sync + 'static,
        set: impl Fn(&mut Variant, &T) + Send + Sync + 'static,
    ) -> Self
    where
        T: Clone + Into<KnobValue> + Send + Sync + 'static,
    {
        Self {
            name: name.into(),
            values: values.iter().cloned().map(T::into).collect(),
            traits: Vec::new(),
            counts_threads: false,
            needs_conversion: false,
            safety: Safety::NeedsProfile,
            get: Arc::new(move |variant| get(variant).into()),
            set: Arc::new(move |variant, index| set(variant, &values[index])),
        }
    }

    /// How many of its values, from the first on, live tuning may try by itself.
    pub(crate) fn values_without_profile(&self) -> usize {
        match self.safety {
            Safety::Always | Safety::CheckedAtLaunch => self.values.len(),
            Safety::FirstAlternative => 2,
            Safety::NeedsProfile => 0,
        }
    }

    /// Its value in a variant, which need not be one of [`Self::values`].
    pub fn get(&self, variant: &Variant) -> KnobValue {
        (self.get)(variant)
    }

    /// Gives it the value at this index of [`Self::values`].
    pub fn set(&self, variant: &mut Variant, index: usize) {
        (self.set)(variant, index);
    }
}
