//! Resolves operands, and gives each register, literal and variable its place in the program.

use std::collections::HashMap;

use crate::program::{Predicate, Program, Register, SHARED_SPACING, Special, ZERO};
use crate::ptx::{Operand, Space, Variable};

#[derive(Clone)]
pub enum Binding {
    Register(Register),
    /// Most declared registers are never used, so a register gets its place at its first use.
    UnusedRegister,
    /// With its address in that space.
    Variable(Space, u64),
    /// A shared variable of this size. It takes room only in the kernels that use it.
    Shared(usize),
    Label(usize),
    Table(Vec<usize>),
}

pub struct Names {
    pub program: Program,
    /// The register for the carry flag.
    pub carry: Register,
    /// The register for results that nothing reads.
    pub discard: Register,
    scopes: Vec<HashMap<String, Binding>>,
    literals: HashMap<u64, Register>,
    /// The index of each shared variable in use. It is the same wherever its function is inlined.
    shared: HashMap<String, usize>,
}

impl Names {
    pub fn new() -> Self {
        let mut names = Self {
            program: Program {
                registers: 3,
                literals: vec![(ZERO, 0)],
                shared: vec![0],
                ..Program::default()
            },
            carry: 1,
            discard: 2,
            scopes: vec![HashMap::new()],
            literals: HashMap::from([(0, ZERO)]),
            shared: HashMap::new(),
        };
        names.bind("_", Binding::Register(names.discard));
        names
    }

    pub fn enter(&mut self) {
        self.scopes.push(HashMap::new());
    }

    pub fn leave(&mut self) {
        self.scopes.pop();
    }

    pub fn bind(&mut self, name: &str, binding: Binding) {
        self.scopes.last_mut().expect("the module's scope stays").insert(name.to_owned(), binding);
    }

    /// Declares a shared or local variable. The parameters of calls are in local memory too.
    pub fn declare(&mut self, variable: &Variable) {
        if variable.space == Space::Shared {
            return self.bind(variable.name, Binding::Shared(variable.bytes));
        }
        let start = self.program.local_bytes.next_multiple_of(variable.alignment);
        self.program.local_bytes = start + variable.bytes;
        self.bind(variable.name, Binding::Variable(Space::Local, start as u64));
    }

    pub fn new_label(&mut self) -> usize {
        self.program.labels.push(0);
        self.program.labels.len() - 1
    }

    fn new_register(&mut self) -> Register {
        self.program.registers += 1;
        self.program.registers - 1
    }

    fn literal(&mut self, value: u64) -> Register {
        if let Some(&register) = self.literals.get(&value) {
            return register;
        }
        let register = self.new_register();
        self.literals.insert(value, register);
        self.program.literals.push((register, value));
        register
    }

    pub fn binding(&self, operand: &Operand) -> Option<Binding> {
        let Operand::Name(name) = operand else { return None };
        self.scopes.iter().rev().find_map(|scope| scope.get(*name)).cloned()
    }

    pub fn label(&self, operand: &Operand) -> Option<usize> {
        match self.binding(operand)? {
            Binding::Label(label) => Some(label),
            _ => None,
        }
    }

    /// What a name means, once it has its place.
    fn resolve(&mut self, name: &str) -> Option<Binding> {
        let Some(depth) = self.scopes.iter().rposition(|scope| scope.contains_key(name)) else {
            return self.special(name);
        };
        let placed = match self.scopes[depth][name] {
            Binding::UnusedRegister => Binding::Register(self.new_register()),
            Binding::Shared(bytes) => Binding::Variable(Space::Shared, self.shared_address(name, bytes)),
            ref placed => return Some(placed.clone()),
        };
        self.scopes[depth].insert(name.to_owned(), placed.clone());
        Some(placed)
    }

    fn shared_address(&mut self, name: &str, bytes: usize) -> u64 {
        let sizes = &mut self.program.shared;
        let index = *self.shared.entry(name.to_owned()).or_insert_with(|| {
            // Every array without a size is the dynamic one.
            if bytes == 0 {
                return 0;
            }
            sizes.push(bytes);
            sizes.len() - 1
        });
        index as u64 * SHARED_SPACING + SHARED_SPACING / 2
    }

    fn special(&mut self, name: &str) -> Option<Binding> {
        let (base, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis);
        let special = match base {
            "WARP_SZ" => return Some(Binding::Register(self.literal(32))),
            // No launch asks for clusters, so each block is one.
            "%cluster_ctarank" => return Some(Binding::Register(ZERO)),
            "%cluster_nctarank" => return Some(Binding::Register(self.literal(1))),
            "%tid" => Special::Thread(axis?),
            "%ntid" => Special::Threads(axis?),
            "%ctaid" => Special::Block(axis?),
            "%nctaid" => Special::Blocks(axis?),
            "%laneid" => Special::Lane,
            "%lanemask_lt" => Special::LowerLanes,
            "%envreg1" => Special::Workspace { shift: 32 },
            "%envreg2" => Special::Workspace { shift: 0 },
            "%dynamic_smem_size" => Special::DynamicSharedBytes,
            _ => return None,
        };
        let register = self.new_register();
        self.program.specials.push((register, special));
        self.scopes[0].insert(name.to_owned(), Binding::Register(register));
        Some(Binding::Register(register))
    }

    /// The register that holds an operand's value. A variable stands for its address.
    pub fn register(&mut self, operand: &Operand) -> Option<Register> {
        match *operand {
            Operand::Number(value) => Some(self.literal(value)),
            Operand::Name(name) => Some(self.base(name)?.0),
            Operand::Sum(name, offset) => match self.resolve(name)? {
                Binding::Variable(_, address) => Some(self.literal(address.wrapping_add(offset))),
                _ => None,
            },
            _ => None,
        }
    }

    /// The registers of some operands, and then zeros.
    pub fn sources<const N: usize>(&mut self, operands: &[Operand]) -> Option<[Register; N]> {
        let mut registers = [ZERO; N];
        for (position, operand) in operands.iter().enumerate() {
            *registers.get_mut(position)? = self.register(operand)?;
        }
        Some(registers)
    }

    pub fn predicate(&mut self, operand: &Operand) -> Option<Predicate> {
        Some(match *operand {
            Operand::Not(name) => Predicate { register: self.base(name)?.0, is_negated: true },
            _ => Predicate { register: self.register(operand)?, is_negated: false },
        })
    }

    /// The register for a name, and its space if it names a variable.
    fn base(&mut self, name: &str) -> Option<(Register, Option<Space>)> {
        match self.resolve(name)? {
            Binding::Register(register) => Some((register, None)),
            Binding::Variable(space, address) => Some((self.literal(address), Some(space))),
            _ => None,
        }
    }

    /// The space, base and offset of an address in an instruction for this space.
    pub fn address(&mut self, operand: &Operand, space: Space) -> Option<(Space, Register, u64)> {
        let Operand::Address(address) = operand else { return None };
        let (name, offset) = match **address {
            Operand::Number(offset) => return Some((space, ZERO, offset)),
            Operand::Name(name) => (name, 0),
            Operand::Sum(name, offset) => (name, offset),
            _ => return None,
        };
        let (base, own_space) = self.base(name)?;
        Some((own_space.unwrap_or(space), base, offset))
    }
}
