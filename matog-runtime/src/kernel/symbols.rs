//! Sets and reads the `__constant__` and `__device__` variables of a source.

use std::sync::Arc;

use super::variables::complete;
use crate::device::{Device, SymbolValue};
use crate::error::ensure;
use crate::host_type::{HostType, from_structs, to_structs};
use crate::schema::{GpuArray, Scalar, Schema, Type};
use crate::source::Source;
use crate::source::analysis::declared_symbols;
use crate::variant::Call;
use crate::{Error, Result};

/// The one scalar that a type consists of, or bytes.
fn scalars_of(schema: &Schema) -> Result<Arc<Schema>> {
    let first = schema.leaves[0].scalar;
    let scalar = if schema.leaves.iter().all(|leaf| leaf.scalar == first) { first } else { Scalar::U8 };
    Ok(Arc::new(Type::Scalar(scalar).try_into()?))
}

/// The value that a variable's initialiser gives it.
fn initial_value(device: &Device, source: &Source, name: &str) -> Result<SymbolValue> {
    // A kernel has the variables that it names, and a local of that name needs no namespace.
    let text = format!("{}\n__global__ void matog_peek() {{ int {name}; }}", source.text);
    let program = device.kernel(&source.with_text(&text), "matog_peek").block(1).build()?.program;
    let mut value = SymbolValue::default();
    for symbol in program.analysis.symbols.iter().filter(|symbol| *symbol.name == *name) {
        complete(&device.context, &program, &Call::on_arrays(&[1], []), symbol, &mut value)?;
    }
    Ok(value)
}

/// The name of a source's variable, without its namespaces.
fn declared<'a>(device: &Device, source: &Source, path: &'a str) -> Result<&'a str> {
    let name = path.rsplit("::").next().unwrap_or(path);
    let known = declared_symbols(&device.with_embedded_headers(source))?;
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
        let name = declared(self, source, name)?;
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
    /// The source has no such variable, it was never set and has no initialiser, or it is of another type. Or
    /// a value is no valid `T`, as when an enum holds no variant.
    pub fn read_symbol<T: GpuArray>(&self, source: &Source, name: &str) -> Result<Vec<T>> {
        let name = declared(self, source, name)?;
        let host = HostType::of::<T>()?;
        let value = self.symbols.value(source, name);
        let value = value.lock();
        let value = if value.array.is_some() { &*value } else { &initial_value(self, source, name)? };
        let array =
            value.array.as_ref().ok_or_else(|| Error::invalid(format_args!("`{name}` has no value")))?;
        let bytes = array.records()?;
        let asked = scalars_of(&host.schema)?;
        if let Some(variable) = value.variable {
            variable.check(name, &asked, 0, false)?;
        }
        let ty = &host.schema.ty;
        let count = bytes.len();
        ensure!(value.is_complete || asked == array.schema, "`{name}` was not set as `{ty}`");
        ensure!(
            count % host.to_struct.device_size == 0,
            "the {count} bytes of `{name}` are no number of `{ty}`"
        );
        from_structs(&bytes).map_err(|error| error.context(format_args!("the variable `{name}`")))
    }
}
