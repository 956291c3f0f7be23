//! Brings the values of a source's variables to a launch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::variants::Variants;
use super::{Call, Kernel, Program};
use crate::array::{RawArray, Storage};
use crate::backend::{Driver, Module};
use crate::device::{Context, Value, Variable};
use crate::layout::Layout;
use crate::source::symbols::Symbol;
use crate::{Device, Error, Result, Source};

/// The variables that a launch has values for.
pub(super) type Bound<'a> = SmallVec<[(&'a Symbol, Arc<RawArray>); 8]>;

fn never_set(Symbol { name, place, .. }: &Symbol) -> Error {
    Error::invalid(format_args!(
        "`{name}` in {place} has no initialiser, and was never set for this source; call `Device::set_symbol`"
    ))
}

/// Completes a value from a module of the kernel that never runs.
fn settle(kernel: &Kernel, call: &Call, symbol: &Symbol, value: &mut Value) -> Result<()> {
    let context = &kernel.device.context;
    let program = &kernel.program;
    program.check(call)?;
    let variants = Variants::new(context.clone(), program.clone(), call);
    let mappings = call.mappings(&vec![Layout::soa(); call.arrays.len()])?;
    let (prepared, _) = variants.prepare_or_default(call, &Vec::from_iter(&mappings), None)?;
    let module =
        context.loader.load(prepared.code()).map_err(|error| variants.explain(call, &prepared, error))?;
    let variable = Variable::find(&*context.driver, module, &symbol.name)?;
    if variable.is_some() && value.array.is_none() && !symbol.initialised {
        return Err(never_set(symbol));
    }
    value.settle(context, &symbol.name, variable)
}

/// Finds the value that a variable's initialiser gives it.
pub(crate) fn initial_value(device: &Device, source: &Source, name: &str, value: &mut Value) -> Result<()> {
    // A kernel has the variables that it names, and a local of that name needs no namespace.
    let text = format!("{}\n__global__ void matog_peek() {{ int {name}; }}", source.text);
    let kernel = device.kernel(&Source { text, ..source.clone() }, "matog_peek").block(1).build()?;
    let mut symbols = kernel.program.analysis.symbols.iter().filter(|symbol| *symbol.name == *name);
    symbols.try_for_each(|symbol| settle(&kernel, &Call::on_arrays(&[1], []), symbol, value))
}

impl Kernel {
    /// A variable that only has its initialiser, and cannot change, is left to each module.
    pub(super) fn bind<'a>(&'a self, call: &Call, bound: &mut Bound<'a>) -> Result<()> {
        for (symbol, value) in self.program.analysis.symbols.iter().zip(&self.values) {
            let mut value = value.lock();
            if symbol.writable && value.settled.is_none() {
                settle(self, call, symbol, &mut value)?;
            }
            bound.extend(value.array.clone().map(|array| (symbol, array)));
        }
        Ok(())
    }
}

/// One module's copy of a variable.
struct Copy {
    /// An index into the call's arrays.
    array: usize,
    variable: Variable,
    writable: bool,
    /// The edition of the value that it holds.
    edition: AtomicU64,
}

/// A module's copies of the variables that calls of one signature have values for.
pub(super) struct Copies(Vec<Copy>);

impl Copies {
    pub fn find(context: &Context, program: &Program, call: &Call, module: &dyn Module) -> Result<Self> {
        let mut copies = Vec::new();
        for symbol in &program.analysis.symbols {
            let variable = Variable::find(&*context.driver, module, &symbol.name)?;
            match (variable, call.symbols.iter().position(|name| *name == symbol.name)) {
                (Some(variable), Some(index)) => copies.push(Copy {
                    array: call.passed() + index,
                    variable,
                    writable: symbol.writable,
                    edition: 0.into(),
                }),
                (Some(_), None) if !symbol.initialised => return Err(never_set(symbol)),
                _ => {}
            }
        }
        Ok(Self(copies))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails unless each value fits its variable.
    pub fn check(&self, call: &Call) -> Result<()> {
        self.0.iter().try_for_each(|Copy { array, variable, writable, .. }| {
            let name = &call.symbols[array - call.passed()];
            let shape = &call.arrays[*array];
            variable.check(name, &shape.schema, shape.elements(), *writable)
        })
    }

    /// Queues a launch with the copies up to date, and then takes what it may have changed.
    ///
    /// # Safety
    ///
    /// These are the call's locked arrays, and it has been [checked](Self::check).
    pub unsafe fn around(
        &self,
        driver: &dyn Driver,
        call: &Call,
        arrays: &[&Storage],
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let bytes = |copy: &Copy| {
            call.arrays[copy.array].elements() * call.arrays[copy.array].schema.leaves[0].scalar.size()
        };
        for copy in
            self.0.iter().filter(|copy| copy.edition.load(Ordering::Relaxed) != arrays[copy.array].edition())
        {
            // SAFETY: the caller's.
            unsafe { driver.copy(copy.variable.address, arrays[copy.array].address(), bytes(copy)) }?;
        }
        self.0.iter().for_each(|copy| copy.edition.store(0, Ordering::Relaxed));
        launch()?;
        for copy in &self.0 {
            if copy.writable {
                // SAFETY: the caller's.
                unsafe { driver.copy(arrays[copy.array].address(), copy.variable.address, bytes(copy)) }?;
                arrays[copy.array].revise();
            }
            copy.edition.store(arrays[copy.array].edition(), Ordering::Relaxed);
        }
        Ok(())
    }
}

/// The values of a program's variables on a device.
pub(super) fn values(device: &Device, program: &Program) -> Vec<Arc<Mutex<Value>>> {
    let symbols = program.analysis.symbols.iter();
    symbols.map(|symbol| device.symbols.value(&program.spec.source, &symbol.name)).collect()
}
