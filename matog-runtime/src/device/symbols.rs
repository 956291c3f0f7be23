//! The values of `__constant__` and `__device__` variables.
//!
//! Every variant's module has its own copy of a variable, so the value lives in a hidden array. A launch
//! takes that as one more of its arrays, and it is captured, restored and compared as they are.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;
use crate::dispatch::Variable;
use crate::file::Digest;
use crate::raw_array::RawArray;
use crate::schema::{Scalar, Schema, Type};
use crate::services::Context;
use crate::source::Source;

/// What is known of one variable of one source.
#[derive(Default)]
pub(crate) struct SymbolValue {
    /// Its start, or all of it, as scalars.
    pub array: Option<Arc<RawArray>>,
    /// A module has been asked about it. The array is then the whole variable, and is never replaced.
    pub is_complete: bool,
    /// The variable in that module, if it has one.
    pub variable: Option<Variable>,
}

fn scalar_bytes(schema: &Schema) -> usize {
    schema.leaves[0].scalar.size()
}

impl SymbolValue {
    fn store(
        &mut self,
        context: &Arc<Context>,
        name: &str,
        schema: &Arc<Schema>,
        bytes: &[u8],
    ) -> Result<()> {
        let len = bytes.len() / scalar_bytes(schema);
        let array = match &self.array {
            Some(array) if array.schema == *schema && array.len() == len => array.clone(),
            _ => Arc::new(RawArray::in_context(context, name, schema, &[len], None)?),
        };
        array.write_records(bytes)?;
        self.array = Some(array);
        Ok(())
    }

    /// Makes the value whole, with what a module that has never run holds beyond the part that was set.
    pub fn complete(&mut self, context: &Arc<Context>, name: &str, variable: Option<Variable>) -> Result<()> {
        if let Some(variable) = variable {
            let mut bytes = vec![0; variable.bytes];
            // SAFETY: the variable has that size.
            unsafe { context.driver.stream().download(bytes.as_mut_ptr(), variable.address, bytes.len()) }?;
            let mut scalar = variable.scalar.unwrap_or(Scalar::U8);
            if let Some(array) = &self.array {
                variable.check(name, &array.schema, array.len(), false)?;
                let start = array.records()?;
                bytes[..start.len()].copy_from_slice(&start);
                let given = array.schema.leaves[0].scalar;
                scalar = if bytes.len().is_multiple_of(given.size()) { given } else { Scalar::U8 };
            }
            self.store(context, name, &Arc::new(Type::Scalar(scalar).try_into()?), &bytes)?;
        }
        self.is_complete = true;
        self.variable = variable;
        Ok(())
    }

    /// Overwrites the start of the value.
    pub fn set(
        &mut self,
        context: &Arc<Context>,
        name: &str,
        mut schema: Arc<Schema>,
        mut bytes: Vec<u8>,
    ) -> Result<()> {
        if let Some(array) = &self.array {
            if let Some(variable) = self.variable {
                variable.check(name, &schema, bytes.len() / scalar_bytes(&schema), false)?;
            }
            let kept = array.len() * scalar_bytes(&array.schema);
            if kept > bytes.len() {
                bytes.extend(&array.records()?[bytes.len()..]);
            }
            if kept == bytes.len() && (self.is_complete || !kept.is_multiple_of(scalar_bytes(&schema))) {
                schema = array.schema.clone();
            }
        }
        self.store(context, name, &schema, &bytes)
    }
}

/// A device's values, by source and name. The context cannot hold them, since their arrays hold it.
#[derive(Default)]
pub(crate) struct Symbols(Mutex<HashMap<Digest, Arc<Mutex<SymbolValue>>>>);

impl Symbols {
    pub fn value(&self, source: &Source, name: &str) -> Arc<Mutex<SymbolValue>> {
        let key = Digest::of(&(source.digest(), name));
        self.0.lock().entry(key).or_default().clone()
    }
}
