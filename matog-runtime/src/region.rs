//! Choices that the program makes above its kernels, and the regions that they affect.

use std::cell::RefCell;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::array::Array;
use crate::capture::Output;
use crate::choice::Declared;
use crate::device::Device;
use crate::error::ensure;
use crate::host_type::{HostType, to_records};
use crate::schema::GpuArray;
use crate::services::{Context, Scope};
use crate::{Error, Result};

/// The most values of one choice.
const MAX_VALUES: usize = 1024;

thread_local! {
    /// The open regions of all devices, each with its context's address, the innermost last.
    static OPEN: RefCell<Vec<(usize, Rc<Mutex<Scope>>)>> = const { RefCell::new(Vec::new()) };
}

/// A stretch of the program whose [choices](Device::choice) are tuned together. It ends when it is dropped.
///
/// ```
/// # let device = matog::Device::open()?;
/// # let input = vec![1_u64; 1000];
/// let region = device.region("sum", input.len());
/// region.restrict("CHUNK <= size")?;
/// let chunk = device.choice("CHUNK", [4096, 512, 64])?;
/// let sum: u64 = input.chunks(chunk).map(|part| part.iter().sum::<u64>()).sum();
/// region.output_values("sum", &[sum])?;
/// assert_eq!(chunk, 512);
/// # Ok::<(), matog::Error>(())
/// ```
#[must_use = "a region ends when it is dropped"]
pub struct Region<'a> {
    context: &'a Arc<Context>,
    scope: Rc<Mutex<Scope>>,
}

/// Calls `find` with this thread's open regions from the innermost outwards, and then the whole program's.
fn search<T>(context: &Arc<Context>, find: impl Fn(&Scope) -> Option<T>) -> Option<T> {
    let own = |(owner, _): &&(usize, _)| *owner == Arc::as_ptr(context).addr();
    let open =
        OPEN.with_borrow(|open| open.iter().rev().filter(own).find_map(|(_, scope)| find(&scope.lock())));
    open.or_else(|| find(context.tuning.program_scope.lock().as_ref()?))
}

/// The value of a choice, as a kernel's parameter.
pub(crate) fn choice_number(context: &Arc<Context>, name: &str) -> Result<i64> {
    let found = search(context, |scope| scope.find(name).map(Declared::number));
    let cause = match found {
        Some(Some(number)) => return Ok(number),
        Some(None) => "is no integer or `bool`",
        None => "has not been made in a region of this thread; call `Device::choice` before the launch",
    };
    Err(Error::invalid(format_args!("the choice `{name}` {cause}")))
}

impl Device {
    /// Opens a region on this thread, whose input has this size. The profiler times it whole, with host code
    /// and transfers, and a plan chooses by the size and by what is [observed](Self::observe).
    pub fn region(&self, name: &str, size: usize) -> Region<'_> {
        let scope = Rc::new(Mutex::new(self.context.open_scope(name, size)));
        OPEN.with_borrow_mut(|open| open.push((Arc::as_ptr(&self.context).addr(), scope.clone())));
        Region { context: &self.context, scope }
    }

    /// One of up to 1024 values: the plan's, or else the first that the region's restrictions permit.
    ///
    /// The choice belongs to this thread's innermost region, or with none to the whole program, and stays the
    /// same until that ends. A plan knows a value by its `Debug` text.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let fuse = device.choice("fuse", [false, true])?;
    /// assert!(!fuse);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// There are no values or too many, two print alike, none is permitted, or the choice has been made
    /// already among other values.
    pub fn choice<T: Debug>(&self, name: &str, values: impl IntoIterator<Item = T>) -> Result<T> {
        let mut values = Vec::from_iter(values.into_iter().take(MAX_VALUES + 1));
        let texts = Vec::from_iter(values.iter().map(|value| format!("{value:?}")));
        let context = &self.context;
        let choose = || {
            ensure!((1..=MAX_VALUES).contains(&texts.len()), "it needs 1 to {MAX_VALUES} values");
            let distinct = std::collections::HashSet::<_>::from_iter(&texts).len();
            ensure!(distinct == texts.len(), "two of its values print alike: {}", texts.join(", "));
            if let Some(made) = search(context, |scope| scope.find(name).map(|made| made.among(&texts))) {
                return made;
            }
            let own = |(owner, _): &&(usize, _)| *owner == Arc::as_ptr(context).addr();
            match OPEN.with_borrow(|open| open.iter().rfind(own).cloned()) {
                Some((_, scope)) => scope.lock().choose(name, &texts),
                None => context
                    .tuning
                    .program_scope
                    .lock()
                    .get_or_insert_with(|| context.open_scope("", 0))
                    .choose(name, &texts),
            }
        };
        let index = choose().map_err(|error| error.context(format_args!("choice `{name}`")))?;
        Ok(values.swap_remove(index))
    }
}

impl Region<'_> {
    /// Permits only values for which an expression is true. It is integer arithmetic in C's syntax over the
    /// region's choices and its `size`.
    ///
    /// # Errors
    ///
    /// The expression is wrong, or the region has made a choice already.
    pub fn restrict(&self, expression: &str) -> Result<()> {
        self.scope.lock().restrict(expression)
    }

    /// Sets how far the floats in later outputs may differ, as
    /// [`KernelBuilder::tolerance`](crate::KernelBuilder::tolerance) does.
    pub fn tolerance(&self, relative: f64) {
        self.scope.lock().tolerance = Some(relative);
    }

    /// Declares an array, as it is now, to be a result that all values of the choices must agree on. Outside
    /// `matog profile` this does nothing.
    ///
    /// # Errors
    ///
    /// The array cannot be read.
    pub fn output<T: GpuArray>(&self, array: &Array<T>) -> Result<()> {
        self.declare::<T>(array.name(), || to_records(&array.to_vec()?))
    }

    /// As [`Self::output`], for a result on the host.
    ///
    /// # Errors
    ///
    /// `T` has more than 512 leaves.
    pub fn output_values<T: GpuArray>(&self, name: &str, values: &[T]) -> Result<()> {
        self.declare::<T>(name, || to_records(values))
    }

    fn declare<T: GpuArray>(&self, name: &str, records: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let Some(journal) = &self.context.recording.journal else { return Ok(()) };
        let schema = HostType::of::<T>()?.schema.clone();
        let name = name.to_owned();
        let tolerance = self.scope.lock().tolerance;
        journal.output(&self.scope, || Ok(Output { name, schema, records: records()?, tolerance }))
    }
}

impl Drop for Region<'_> {
    fn drop(&mut self) {
        // The list is gone already if the thread is ending.
        let _ = OPEN.try_with(|open| open.borrow_mut().retain(|(_, scope)| !Rc::ptr_eq(scope, &self.scope)));
        if let Some(journal) = &self.context.recording.journal {
            journal.close(&mut self.scope.lock());
        }
    }
}

impl Debug for Region<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Region").field(&self.scope.lock().visit.name).finish()
    }
}
