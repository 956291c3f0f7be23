//! The values of `__constant__` and `__device__` variables.
//!
//! Every variant's module has its own copy of a variable, so the value lives in a hidden array. A launch
//! takes that as one more of its arrays, and it is captured, restored and compared as they are.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Context;
use crate::array::RawArray;
use crate::backend::{Address, Driver, Module};
use crate::error::ensure;
use crate::file::Digest;
use crate::schema::{HostType, Scalar, Schema, Type, from_structs, to_structs};
use crate::source::analysis::declared_symbols;
use crate::{Device, Error, GpuArray, Result, Source};

/// A variable in one module.
#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub address: Address,
    pub bytes: usize,
    /// What it consists of, unless that is a struct.
    scalar: Option<Scalar>,
    /// The bytes of that scalar or struct.
    unit: usize,
}

impl Variable {
    /// `None` if the preprocessor left it out, or it holds addresses.
    pub fn find(driver: &dyn Driver, module: &dyn Module, name: &str) -> Result<Option<Self>> {
        let Some(facts) = module.symbol(&format!("matog_facts_{name}"))? else { return Ok(None) };
        let mut word = [0_u8; 8];
        // SAFETY: `MATOG_SYMBOL` defines this 64-bit integer.
        unsafe { driver.download(word.as_mut_ptr(), facts, 8) }?;
        let facts = u64::from_le_bytes(word);
        let scalar = Scalar::ALL.get(usize::from(word[0]));
        let bytes = (facts >> 8) as usize % (1 << 36);
        let unit = (facts >> 44) as usize;
        let address = module.symbol(name)?.filter(|_| bytes > 0);
        Ok(address.map(|address| Self { address, bytes, scalar: scalar.copied(), unit }))
    }

    /// Fails unless this many scalars can be its value, or its start if they need not be `whole`.
    pub fn check(&self, name: &str, given: &Schema, len: usize, whole: bool) -> Result<()> {
        let given = given.leaves[0].scalar;
        let has = self.bytes;
        if let Some(own) = self.scalar.filter(|&own| own != given) {
            let own = own.rust_name();
            let given = given.rust_name();
            return Err(Error::invalid(format_args!("`{name}` consists of {own}, and not of {given}")));
        }
        let bytes = len * given.size();
        ensure!(bytes == has || bytes < has && !whole, "`{name}` has {has} bytes, and its value has {bytes}");
        let unit = self.unit.max(1);
        ensure!(
            bytes.is_multiple_of(unit),
            "`{name}` consists of structs of {unit} bytes, and its value has {bytes}"
        );
        Ok(())
    }
}

/// What is known of one variable of one source.
#[derive(Default)]
pub(crate) struct Value {
    /// Its start, or all of it, as scalars.
    pub array: Option<Arc<RawArray>>,
    /// What a module has said of it. The array is then the whole variable, and is never replaced.
    pub settled: Option<Option<Variable>>,
}

impl Value {
    fn store(
        &mut self,
        context: &Arc<Context>,
        name: &str,
        schema: &Arc<Schema>,
        bytes: &[u8],
    ) -> Result<()> {
        let len = bytes.len() / schema.leaves[0].scalar.size();
        let fits = |array: &Arc<RawArray>| (&array.schema, array.len()) == (schema, len);
        let array = self.array.clone().filter(fits);
        let array = array
            .map_or_else(|| RawArray::in_context(context, name, schema, &[len], None).map(Arc::new), Ok)?;
        array.write_records(bytes).map(|()| self.array = Some(array))
    }

    /// Makes the value whole, with what a module that has never run holds beyond the part that was set.
    pub fn settle(&mut self, context: &Arc<Context>, name: &str, variable: Option<Variable>) -> Result<()> {
        if let Some(variable) = variable {
            let mut bytes = vec![0; variable.bytes];
            // SAFETY: the variable has that size.
            unsafe { context.driver.download(bytes.as_mut_ptr(), variable.address, bytes.len()) }?;
            let mut scalar = variable.scalar;
            if let Some(array) = &self.array {
                variable.check(name, &array.schema, array.len(), false)?;
                let start = array.records()?;
                bytes[..start.len()].copy_from_slice(&start);
                scalar =
                    Some(array.schema.leaves[0].scalar).filter(|scalar| bytes.len() % scalar.size() == 0);
            }
            self.store(context, name, &scalars(scalar.unwrap_or(Scalar::U8))?, &bytes)?;
        }
        self.settled = Some(variable);
        Ok(())
    }

    fn set(
        &mut self,
        context: &Arc<Context>,
        name: &str,
        mut schema: Arc<Schema>,
        mut bytes: Vec<u8>,
    ) -> Result<()> {
        let size = |schema: &Schema| schema.leaves[0].scalar.size();
        if let Some(array) = &self.array {
            if let Some(Some(variable)) = self.settled {
                variable.check(name, &schema, bytes.len() / size(&schema), false)?;
            }
            let kept = array.len() * size(&array.schema);
            if kept > bytes.len() {
                bytes.extend(&array.records()?[bytes.len()..]);
            }
            if kept == bytes.len() && (self.settled.is_some() || kept % size(&schema) != 0) {
                schema = array.schema.clone();
            }
        }
        self.store(context, name, &schema, &bytes)
    }
}

fn scalars(scalar: Scalar) -> Result<Arc<Schema>> {
    Ok(Arc::new(Type::Scalar(scalar).try_into()?))
}

/// The one scalar that a type consists of, or bytes.
fn scalars_of(schema: &Schema) -> Result<Arc<Schema>> {
    let first = schema.leaves[0].scalar;
    scalars(if schema.leaves.iter().all(|leaf| leaf.scalar == first) { first } else { Scalar::U8 })
}

/// A device's values, by source and name. The context cannot hold them, since their arrays hold it.
#[derive(Default)]
pub(crate) struct Symbols(Mutex<HashMap<Digest, Arc<Mutex<Value>>>>);

impl Symbols {
    pub fn value(&self, source: &Source, name: &str) -> Arc<Mutex<Value>> {
        let key = Digest::of(&(&source.name, &source.text, &source.headers, &source.defines, name));
        self.0.lock().entry(key).or_default().clone()
    }
}

/// The name of a source's variable, without its namespaces.
fn declared<'a>(source: &Source, path: &'a str) -> Result<&'a str> {
    let name = path.rsplit("::").next().unwrap_or(path);
    let known = declared_symbols(source);
    ensure!(
        known.iter().any(|known| **known == *name),
        "{} has no `__constant__` or `__device__` variable `{name}` that can be set; it has {}",
        source.name,
        if known.is_empty() { "none".to_owned() } else { known.join(", ") }
    );
    Ok(name)
}

impl Device {
    /// Overwrites the start of a `__constant__` or `__device__` variable, for all kernels of this source.
    ///
    /// ```
    /// # let device = matog::Device::open()?;
    /// let source = matog::Source::new("count.cu", r#"
    ///     __constant__ int step;
    ///     __device__ int total = 100;
    ///     __global__ void count() { atomicAdd(&total, step); }
    /// "#);
    /// device.set_symbol(&source, "step", &[3])?;
    /// unsafe { device.kernel(&source, "count").block(4).build()?.launch(4, ()) }?;
    /// assert_eq!(device.read_symbol::<i32>(&source, "total")?, [112]);
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The source has no such variable, or there are no values. Values of another type, or too many, are
    /// refused here or by the next launch.
    pub fn set_symbol<T: GpuArray>(&self, source: &Source, name: &str, values: &[T]) -> Result<()> {
        let name = declared(source, name)?;
        let host = HostType::of::<T>()?;
        ensure!(!values.is_empty(), "`{name}` cannot be set to no values");
        let schema = scalars_of(&host.schema)?;
        let bytes = to_structs(values)?;
        self.symbols.value(source, name).lock().set(&self.context, name, schema, bytes)
    }

    /// The value of a `__constant__` or `__device__` variable, after the work queued so far. Of one that no
    /// kernel can have changed, this is the part that was set.
    ///
    /// # Errors
    ///
    /// The source has no such variable, it was never set and has no initialiser, or it is of another type.
    pub fn read_symbol<T: GpuArray>(&self, source: &Source, name: &str) -> Result<Vec<T>> {
        let name = declared(source, name)?;
        let host = HostType::of::<T>()?;
        let value = self.symbols.value(source, name);
        let value = value.lock();
        let mut initial = Value::default();
        if value.array.is_none() {
            crate::kernel::initial_value(self, source, name, &mut initial)?;
        }
        let value = if value.array.is_some() { &value } else { &initial };
        let array =
            value.array.as_ref().ok_or_else(|| Error::invalid(format_args!("`{name}` has no value")))?;
        let bytes = array.records()?;
        let asked = scalars_of(&host.schema)?;
        if let Some(Some(variable)) = value.settled {
            variable.check(name, &asked, 0, false)?;
        }
        let ty = &host.schema.ty;
        let count = bytes.len();
        ensure!(value.settled.is_some() || asked == array.schema, "`{name}` was not set as `{ty}`");
        ensure!(
            count % host.to_struct.device_size == 0,
            "the {count} bytes of `{name}` are no number of `{ty}`"
        );
        from_structs(bytes)
    }
}
