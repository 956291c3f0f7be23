//! What a module holds in its own memory: its copies of the source's variables, and its constant buffers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::{Address, CopyEnds, Module, Stream};
use crate::codegen::constant_symbol;
use crate::error::ensure;
use crate::schema::{Scalar, Schema};
use crate::services::{ArrayBuffer, Code, Commands, Holder};
use crate::source::symbols::Symbol;
use crate::variant::{Build, Call, MemorySpace, Program};
use crate::{Error, ErrorKind, Result};

/// A `__constant__` or `__device__` variable in one module.
#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub address: Address,
    pub bytes: usize,
    /// What it consists of, unless that is a struct.
    pub scalar: Option<Scalar>,
    /// The bytes of that scalar or struct.
    element_bytes: usize,
}

impl Variable {
    /// `None` if the preprocessor left it out, or it holds addresses.
    pub fn find(stream: &dyn Stream, module: &dyn Module, name: &str) -> Result<Option<Self>> {
        let Some(facts) = module.symbol(&format!("matog_facts_{name}"))? else { return Ok(None) };
        let mut word = [0_u8; 8];
        // SAFETY: `MATOG_SYMBOL` defines this 64-bit integer.
        unsafe { stream.download(word.as_mut_ptr(), facts, 8) }?;
        // It has 8 bits for the scalar's number, 36 for the size, and 20 for an element's size.
        let facts = u64::from_le_bytes(word);
        let scalar = Scalar::ALL.get(usize::from(word[0])).copied();
        let bytes = (facts >> 8) as usize % (1 << 36);
        let element_bytes = (facts >> 44) as usize;
        match module.symbol(name)? {
            Some(address) if bytes > 0 => Ok(Some(Self { address, bytes, scalar, element_bytes })),
            _ => Ok(None),
        }
    }

    /// Fails unless this many scalars can be its value, or its start if they need not be `whole`.
    pub fn check(&self, name: &str, given: &Schema, len: usize, whole: bool) -> Result<()> {
        let given = given.leaves[0].scalar;
        if let Some(own) = self.scalar {
            ensure!(
                own == given,
                "`{name}` consists of {}, and not of {}",
                own.rust_name(),
                given.rust_name()
            );
        }
        let has = self.bytes;
        let bytes = len * given.size();
        ensure!(bytes == has || bytes < has && !whole, "`{name}` has {has} bytes, and its value has {bytes}");
        let element_bytes = self.element_bytes.max(1);
        ensure!(
            bytes.is_multiple_of(element_bytes),
            "`{name}` consists of structs of {element_bytes} bytes, and its value has {bytes}"
        );
        Ok(())
    }
}

pub(crate) fn never_set(Symbol { name, place, .. }: &Symbol) -> Error {
    Error::invalid(format_args!(
        "`{name}` in {place} has no initialiser, and was never set for this source; call `Device::set_symbol`"
    ))
}

/// A module's copy of a variable that a call has a value for.
struct VariableCopy {
    /// The index of that value among the call's arrays.
    array: usize,
    variable: Variable,
    writable: bool,
    /// The [revision](ArrayBuffer::revision) of the value that it holds, or 0 if that is unknown.
    revision: AtomicU64,
}

impl VariableCopy {
    fn value_bytes(&self, call: &Call) -> usize {
        let value = &call.arrays[self.array];
        value.elements() * value.schema.leaves[0].scalar.size()
    }
}

/// All that must be copied into a module before a launch.
pub(super) struct Globals {
    /// The index of each array that is read from constant memory, and its buffer there.
    buffers: Vec<(usize, Address)>,
    variables: Vec<VariableCopy>,
}

impl Globals {
    pub fn find(
        stream: &dyn Stream,
        module: &dyn Module,
        program: &Program,
        call: &Call,
        build: &Build,
    ) -> Result<Self> {
        let mut buffers = Vec::new();
        for (array, access) in build.arrays.iter().enumerate() {
            if let MemorySpace::Constant(_) = access.space {
                let missing = || Error::new(ErrorKind::Compile, "its constant buffer is missing");
                buffers.push((array, module.symbol(&constant_symbol(array))?.ok_or_else(missing)?));
            }
        }
        let mut variables = Vec::new();
        for symbol in &program.analysis.symbols {
            let Some(variable) = Variable::find(stream, module, &symbol.name)? else { continue };
            match call.symbols.iter().position(|name| *name == symbol.name) {
                Some(index) => variables.push(VariableCopy {
                    array: call.passed() + index,
                    variable,
                    writable: symbol.writable,
                    revision: 0.into(),
                }),
                None if symbol.initialised => {}
                None => return Err(never_set(symbol)),
            }
        }
        Ok(Self { buffers, variables })
    }

    pub fn is_empty(&self) -> bool {
        self.buffers.is_empty() && self.variables.is_empty()
    }

    /// Fails unless each value fits its variable.
    pub fn check(&self, call: &Call) -> Result<()> {
        for copy in &self.variables {
            let name = &call.symbols[copy.array - call.passed()];
            let value = &call.arrays[copy.array];
            copy.variable.check(name, &value.schema, value.elements(), copy.writable)?;
        }
        Ok(())
    }

    /// Whether the launch or its copies change any of them.
    pub fn are_written(&self, arrays: &[&ArrayBuffer]) -> bool {
        let is_written = |copy: &VariableCopy| {
            copy.writable || copy.revision.load(Ordering::Relaxed) != arrays[copy.array].revision()
        };
        !self.buffers.is_empty() || self.variables.iter().any(is_written)
    }

    /// Fills the constant buffers, and brings the variables up to date.
    ///
    /// # Safety
    ///
    /// These are the locked arrays of a call that the module was built for, and it has been [checked](Self::check).
    #[inline]
    pub unsafe fn copy_in(
        &self,
        commands: &mut Commands,
        call: &Call,
        arrays: &[&ArrayBuffer],
    ) -> Result<()> {
        for &(array, buffer) in &self.buffers {
            let ends = CopyEnds { to_module: true, from_module: false };
            // SAFETY: the buffer was declared with at least the array's size.
            unsafe {
                commands.copy_between(buffer, arrays[array].address(), arrays[array].geometry.bytes, ends)
            }?;
        }
        for copy in &self.variables {
            let value = arrays[copy.array];
            let newest = value.holder.lock().as_ref().map_or(value.address(), |holder| holder.address);
            // If the launch fails, nothing is known of the copy.
            if copy.revision.swap(0, Ordering::Relaxed) != value.revision() && newest != copy.variable.address
            {
                let ends = CopyEnds { to_module: true, from_module: newest != value.address() };
                // SAFETY: the check has shown that the value fits the variable, and a holder has all of the value.
                unsafe {
                    commands.copy_between(copy.variable.address, newest, copy.value_bytes(call), ends)
                }?;
            }
        }
        Ok(())
    }

    /// Makes the module the holder of the variables that its launch may have changed. They stay there until another
    /// module or the host needs them.
    #[inline]
    pub fn note_launch(&self, code: &Arc<Code>, call: &Call, arrays: &[&ArrayBuffer]) {
        for copy in &self.variables {
            let value = arrays[copy.array];
            if copy.writable {
                let holder = Holder {
                    _code: code.clone(),
                    address: copy.variable.address,
                    bytes: copy.value_bytes(call),
                };
                *value.holder.lock() = Some(holder);
                value.mark_changed();
            }
            copy.revision.store(value.revision(), Ordering::Relaxed);
        }
    }
}
