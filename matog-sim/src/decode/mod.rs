//! Turns a kernel's syntax tree into a program. Whatever the simulator does not know is an error here.

mod instruction;
mod names;
mod order;
mod synchronization;
mod texture;

use std::collections::HashMap;

use self::names::{Binding, Names};
use crate::error::{Code, Result};
use crate::program::{Instruction, Operation, Predicate, Program, Register};
use crate::ptx::{self, Opcode, Operand, Space, Statement};

/// Decodes a kernel, given the address of each of its module's functions, and global and constant variables.
pub fn decode(
    module: &ptx::Module,
    entry: &ptx::Function,
    addresses: &HashMap<&str, u64>,
) -> Result<Program> {
    let mut names = Names::new();
    for function in &module.functions {
        names.bind(function.name, Binding::Variable(Space::Generic, addresses[function.name]));
    }
    for variable in &module.variables {
        match addresses.get(variable.name) {
            Some(&address) => names.bind(variable.name, Binding::Variable(variable.space, address)),
            None => names.declare(variable),
        }
    }
    names.enter();
    let mut end = 0_usize;
    for parameter in &entry.parameters {
        let start = end.next_multiple_of(parameter.alignment);
        end = start + parameter.bytes;
        names.program.parameters.push(start..end);
        names.bind(parameter.name, Binding::Variable(Space::Parameter, start as u64));
    }
    let mut decoder = Decoder { module, names, calls: Vec::new() };
    decoder.block(&entry.body)?;
    decoder.emit("ret", None, Operation::Exit);
    let mut program = decoder.names.program;
    program.name = entry.name.to_owned();
    program.max_threads = entry.max_threads;
    program.ranks = order::ranks(&program);
    Ok(program)
}

struct Decoder<'a> {
    module: &'a ptx::Module<'a>,
    names: Names,
    /// Each function that is being inlined, with the label after its call.
    calls: Vec<(&'a str, usize)>,
}

impl<'a> Decoder<'a> {
    fn emit(&mut self, opcode: &str, guard: Option<Predicate>, operation: Operation) {
        self.names.program.instructions.push(Instruction { opcode: opcode.to_owned(), guard, operation });
    }

    fn place(&mut self, label: usize) {
        self.names.program.labels[label] = self.names.program.instructions.len();
    }

    fn block(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        self.names.enter();
        for statement in statements {
            if let Statement::Label(name) = statement {
                let label = self.names.new_label();
                self.names.bind(name, Binding::Label(label));
            }
        }
        for statement in statements {
            match statement {
                Statement::Block(inner) => self.block(inner)?,
                Statement::Label(name) => {
                    self.place(self.names.label(&Operand::Name(name)).expect("it was bound"))
                }
                Statement::Targets(name, targets) => {
                    let labels: Option<_> = targets.iter().map(|target| self.names.label(target)).collect();
                    let labels = labels.ok_or(Code::INVALID_PTX.because("a jump table names no label"))?;
                    self.names.bind(name, Binding::Table(labels));
                }
                Statement::Registers(names) => {
                    names.iter().for_each(|name| self.names.bind(name, Binding::UnusedRegister));
                }
                Statement::Variable(variable) => self.names.declare(variable),
                Statement::Instruction(instruction) => self.instruction(instruction)?,
            }
        }
        self.names.leave();
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a ptx::Instruction<'a>) -> Result<()> {
        let ptx::Instruction { guard, opcode: text, operands } = instruction;
        let unknown = || {
            Code::INVALID_PTX.because(format_args!(
                "the simulator does not know the instruction `{text}` with {operands:?}"
            ))
        };
        let guard =
            guard.as_ref().map(|guard| self.names.predicate(guard).ok_or_else(unknown)).transpose()?;
        let mut opcode = Opcode::new(text);
        opcode.take_with(|modifier| (modifier == "uni" && !text.starts_with("vote")).then_some(()));
        let operation = match (opcode.name, self.calls.last()) {
            ("call", _) => return self.call(guard, operands),
            ("ret", Some(&(_, after))) => Some(Operation::Branch(after)),
            _ => instruction::operation(&mut self.names, &mut opcode, operands),
        };
        let operation = operation.filter(|_| opcode.is_understood()).ok_or_else(unknown)?;
        self.emit(text, guard, operation);
        Ok(())
    }

    fn call(&mut self, guard: Option<Predicate>, operands: &'a [Operand<'a>]) -> Result<()> {
        let refuse = |what: &str| Code::INVALID_PTX.because(format_args!("the simulator cannot call {what}"));
        let (results, callee, rest) = match operands {
            [Operand::List(results), Operand::Name(callee), rest @ ..] => (&results[..], *callee, rest),
            [Operand::Name(callee), rest @ ..] => (&[][..], *callee, rest),
            _ => return Err(refuse(&format!("{operands:?}"))),
        };
        let arguments = match rest {
            [Operand::List(arguments), ..] => &arguments[..],
            _ => &[],
        };
        let variables: Option<Vec<_>> =
            results.iter().chain(arguments).map(|name| self.names.binding(name)).collect();
        let variables = variables.ok_or_else(|| refuse(&format!("{operands:?}")))?;
        let after = self.names.new_label();
        if let Some(guard) = guard {
            let skips = Predicate { is_negated: !guard.is_negated, ..guard };
            self.emit("call", Some(skips), Operation::Branch(after));
        }
        match self.module.functions.iter().find(|function| function.name == callee) {
            Some(_) if self.is_inlining(callee) => return Err(refuse(&format!("`{callee}` recursively"))),
            Some(function) => self.inline(function, &variables, after)?,
            None if callee == "__assertfail" => {
                self.emit("call", None, Operation::Trap { is_assertion: true })
            }
            None => {
                let pointer = self.names.register(&Operand::Name(callee));
                self.call_through(pointer.ok_or_else(|| refuse(&format!("`{callee}`")))?, &variables, after)?;
            }
        }
        self.place(after);
        Ok(())
    }

    fn is_inlining(&self, name: &str) -> bool {
        self.calls.iter().any(|&(caller, _)| caller == name)
    }

    /// Inlines every function that a pointer could name, behind a jump table. Any other address traps.
    fn call_through(&mut self, pointer: Register, variables: &[Binding], after: usize) -> Result<()> {
        let labels = Vec::from_iter((0..=self.module.functions.len()).map(|_| self.names.new_label()));
        self.emit("call", None, Operation::Switch(pointer, labels.clone()));
        self.place(labels[0]);
        self.emit("call", None, Operation::Trap { is_assertion: false });
        for (function, &label) in self.module.functions.iter().zip(&labels[1..]) {
            self.place(label);
            let fits = function.results.len() + function.parameters.len() == variables.len();
            if fits && !function.is_entry && !self.is_inlining(function.name) {
                self.inline(function, variables, after)?;
            }
            self.emit("call", None, Operation::Trap { is_assertion: false });
        }
        Ok(())
    }

    /// The function's results and parameters are the caller's own variables.
    fn inline(&mut self, function: &'a ptx::Function<'a>, variables: &[Binding], after: usize) -> Result<()> {
        self.names.enter();
        for (formal, actual) in function.results.iter().chain(&function.parameters).zip(variables) {
            self.names.bind(formal.name, actual.clone());
        }
        self.calls.push((function.name, after));
        self.block(&function.body)?;
        self.calls.pop();
        self.names.leave();
        Ok(())
    }
}
