//! Loads an image: checks that this machine would take it, places its variables and decodes its kernels.

use std::collections::HashMap;

use crate::clock::Clock;
use crate::decode::decode;
use crate::error::{Code, Result};
use crate::machine::MACHINE;
use crate::memory::Memory;
use crate::program::Program;
use crate::ptx::{self, Operand, Space, Variable};
use crate::{cubin, notes};

pub enum Image<'a> {
    Cubin(&'a [u8]),
    Ptx(&'a str),
}

#[derive(Default)]
pub struct Module {
    pub programs: Vec<Program>,
    /// The address and size of each global and constant variable.
    pub variables: HashMap<String, (u64, usize)>,
}

impl Module {
    pub fn load(image: &Image, gpu: usize, memory: &mut Memory) -> Result<Self> {
        let text = match *image {
            Image::Ptx(text) => text,
            Image::Cubin(cubin) => &notes::read(cubin).map_err(|error| {
                Code::INVALID_IMAGE.because(format_args!(
                    "the PTX of this CUBIN was not noted ({error}); it must be compiled on the simulator"
                ))
            })?,
        };
        let syntax = ptx::parse(text)?;
        match image {
            Image::Cubin(_) => MACHINE.cards[gpu].check_cubin(syntax.target, syntax.version)?,
            Image::Ptx(_) => MACHINE.cards[gpu].check_ptx(syntax.target, syntax.version)?,
        }
        let mut module = Self::default();
        match module.fill(&syntax, image, gpu, memory) {
            Ok(()) => Ok(module),
            Err(error) => module.unload(gpu, memory, &Clock::default()).and(Err(error)),
        }
    }

    fn fill(&mut self, syntax: &ptx::Module, image: &Image, gpu: usize, memory: &mut Memory) -> Result<()> {
        let variables = || syntax.variables.iter().filter(|variable| variable.space != Space::Shared);
        // A function's address is its number, counted from one.
        let mut addresses =
            HashMap::from_iter(syntax.functions.iter().map(|function| function.name).zip(1..));
        for variable in variables() {
            let address = memory.allocate(gpu, variable.bytes, variable.space)?;
            addresses.insert(variable.name, address);
            self.variables.insert(variable.name.to_owned(), (address, variable.bytes));
        }
        for variable in variables() {
            let bytes = memory.fresh(addresses[variable.name])?;
            initialize(variable, bytes, &addresses)?;
        }
        for entry in syntax.functions.iter().filter(|function| function.is_entry) {
            let mut program = decode(syntax, entry, &addresses)?;
            if let Image::Cubin(image) = image {
                program.machine_registers = cubin::registers(image, entry.name);
            }
            self.programs.push(program);
        }
        Ok(())
    }

    /// `host` is what the host has waited for.
    pub fn unload(&self, gpu: usize, memory: &mut Memory, host: &Clock) -> Result<()> {
        self.variables.values().try_for_each(|&(address, _)| memory.free(gpu, address, host))
    }
}

fn initialize(variable: &Variable, bytes: &mut [u8], addresses: &HashMap<&str, u64>) -> Result<()> {
    bytes.fill(0);
    for (element, operand) in bytes.chunks_mut(variable.element_bytes).zip(&variable.initial) {
        let value = match *operand {
            Operand::Number(value) => Some(value),
            Operand::Name(name) => addresses.get(name).copied(),
            Operand::Sum(name, offset) => addresses.get(name).map(|address| address.wrapping_add(offset)),
            _ => None,
        };
        let unknown = || format!("the simulator cannot initialise `{}` with {operand:?}", variable.name);
        let value = value.ok_or_else(|| Code::INVALID_PTX.because(unknown()))?;
        element.copy_from_slice(&value.to_le_bytes()[..element.len()]);
    }
    Ok(())
}
