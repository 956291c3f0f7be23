//! Finds the values of the variables that a launch can reach.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::Result;
use crate::device::{Device, SymbolValue};
use crate::dispatch::{Variable, VariantCache, never_set};
use crate::layout::Layout;
use crate::raw_array::RawArray;
use crate::services::Context;
use crate::source::symbols::Symbol;
use crate::variant::{Call, Program};

/// The variables that a launch has values for, each with the array that holds its value.
pub(super) type Bindings<'a> = SmallVec<[(&'a Symbol, Arc<RawArray>); 8]>;

/// The value of each variable that a kernel can reach.
pub(super) struct Variables(Vec<Arc<Mutex<SymbolValue>>>);

impl Variables {
    pub fn new(device: &Device, program: &Program) -> Self {
        let symbols = program.analysis.symbols.iter();
        Self(symbols.map(|symbol| device.symbols.value(&program.spec.source, &symbol.name)).collect())
    }

    /// A variable that only has its initialiser, and cannot change, is left to each module.
    #[inline]
    pub fn bind<'a>(
        &self,
        context: &Arc<Context>,
        program: &'a Arc<Program>,
        call: &Call,
        bindings: &mut Bindings<'a>,
    ) -> Result<()> {
        for (symbol, value) in program.analysis.symbols.iter().zip(&self.0) {
            let mut value = value.lock();
            if symbol.writable && !value.is_complete {
                complete(context, program, call, symbol, &mut value)?;
            }
            if let Some(array) = &value.array {
                bindings.push((symbol, array.clone()));
            }
        }
        Ok(())
    }
}

/// Completes a value from a module of the kernel that never runs.
pub(super) fn complete(
    context: &Arc<Context>,
    program: &Arc<Program>,
    call: &Call,
    symbol: &Symbol,
    value: &mut SymbolValue,
) -> Result<()> {
    let variants = VariantCache::new(context.clone(), program, call)?;
    let mappings = call.mappings(&variants.runnable(call, vec![Layout::soa(); call.arrays.len()]))?;
    let prepared = variants.prepare_default(call, &Vec::from_iter(&mappings))?;
    let module =
        context.loader.load(prepared.code()).map_err(|error| variants.explain(call, &prepared, error))?;
    let variable = Variable::find(context.driver.stream(), &**module, &symbol.name)?;
    if variable.is_some() && value.array.is_none() && !symbol.initialised {
        return Err(never_set(symbol));
    }
    value.complete(context, &symbol.name, variable)
}
