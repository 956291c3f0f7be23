//! Decides from a kernel's PTX whether constants could change its rounding.
//!
//! NVRTC fuses a product with the sum that takes it, and so rounds once where the text rounds twice. Constants can undo
//! that, since a product of constants is rounded when it is compiled. They can also bring it about, by removing a branch
//! or a loop between a product and a sum. Whatever might do either counts.

use std::collections::HashSet;

/// The starts of the special registers that differ among a launch's threads or with time.
const VARYING_REGISTERS: [&str; 7] =
    ["%tid", "%ctaid", "%laneid", "%warpid", "%smid", "%clock", "%globaltimer"];

/// The starts of the instructions whose results no constant decides. `cvta.to.global` takes an array's address.
const VARYING_RESULTS: [&str; 7] =
    ["ld.param.f", "ld.shared", "cvta.to.global", "atom", "shfl", "tex", "suld"];

struct Instruction<'a> {
    opcode: &'a str,
    /// The words of each operand. The first is the result.
    operands: Vec<Vec<&'a str>>,
}

impl<'a> Instruction<'a> {
    fn parse(statement: &'a str) -> Option<Self> {
        let is_prefix = |word: &&str| word.starts_with(['@', '{', '}']) || word.ends_with(':');
        let opcode = statement.split_whitespace().find(|word| !is_prefix(word))?;
        let rest = statement.split_once(opcode)?.1;
        let mut depth = 0;
        let is_separator = |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        };
        let words =
            |operand: &'a str| operand.split(|c: char| !c.is_alphanumeric() && !"%_.".contains(c)).collect();
        Some(Self { opcode, operands: rest.split(is_separator).map(words).collect() })
    }

    fn is(&self, name: &str) -> bool {
        self.opcode.split('.').next() == Some(name)
    }

    /// Whether it is this operation on floats, with a rounding that the compiler may leave out.
    fn is_fusible(&self, name: &str) -> bool {
        self.is(name)
            && (self.opcode.contains(".f") || self.opcode.contains(".bf"))
            && !self.opcode.contains(".r")
    }

    fn results(&self) -> impl Iterator<Item = &'a str> {
        let has_result = !self.is("st") && !self.is("red");
        self.operands[0].iter().copied().filter(move |word| has_result && word.starts_with('%'))
    }

    /// Whether one of the operands from `first` to `last` is among these registers.
    fn reads(&self, first: usize, last: usize, registers: &HashSet<&str>) -> bool {
        self.operands
            .iter()
            .take(last.saturating_add(1))
            .skip(first)
            .flatten()
            .any(|word| registers.contains(word))
    }

    fn reads_any(&self, registers: &HashSet<&str>) -> bool {
        self.reads(1, usize::MAX, registers)
    }
}

/// Adds the results of the instructions that pass a test, until no more do.
fn grow<'a>(
    registers: &mut HashSet<&'a str>,
    code: &[Instruction<'a>],
    test: impl Fn(&Instruction, &HashSet<&str>) -> bool,
) {
    loop {
        let count = registers.len();
        for instruction in code {
            if test(instruction, registers) {
                registers.extend(instruction.results());
            }
        }
        if registers.len() == count {
            return;
        }
    }
}

/// Whether the compiler might come to work out a rounded product, or an approximation, by itself.
fn may_fold_product(code: &[Instruction]) -> bool {
    let words = code.iter().flat_map(|instruction| instruction.operands.iter().flatten().copied());
    let mut varying =
        words.filter(|word| VARYING_REGISTERS.iter().any(|start| word.starts_with(start))).collect();
    grow(&mut varying, code, |instruction, varying| {
        VARYING_RESULTS.iter().any(|start| instruction.opcode.starts_with(start))
            || instruction.reads_any(varying)
    });
    code.iter().any(|instruction| {
        let is_inexact =
            instruction.is("fma") || instruction.is_fusible("mul") || instruction.opcode.contains(".approx");
        is_inexact && !instruction.reads(1, 2, &varying)
    })
}

/// Whether a product that is rounded now might come to be fused with a sum.
fn may_fuse_product(code: &[Instruction]) -> bool {
    let mut products = HashSet::new();
    grow(&mut products, code, |instruction, _| instruction.is_fusible("mul"));
    // These hold a product on some paths only.
    let mut chosen = HashSet::new();
    let mut assigned = HashSet::new();
    for result in code.iter().flat_map(Instruction::results) {
        if !assigned.insert(result) && products.contains(result) {
            chosen.insert(result);
        }
    }
    grow(&mut chosen, code, |instruction, chosen| {
        let passes_on = ["mov", "selp", "neg"].iter().any(|name| instruction.is(name));
        passes_on && (instruction.reads_any(&products) || instruction.reads_any(chosen))
    });
    code.iter().any(|instruction| {
        // A local array becomes registers once its indices are constants.
        let may_add = instruction.is_fusible("add")
            || instruction.is_fusible("sub")
            || instruction.opcode.starts_with("st.local");
        may_add && (instruction.reads_any(&products) || instruction.reads_any(&chosen))
            || instruction.is("fma") && instruction.reads(3, 3, &chosen)
    })
}

/// Whether this code might give other bits if its integer parameters and the sizes of its launch were constants.
pub(super) fn depends_on_constants(ptx: &str) -> bool {
    let lines = ptx.lines().map(|line| line.split("//").next().unwrap_or(line));
    let code = Vec::from_iter(lines.flat_map(|line| line.split(';')).filter_map(Instruction::parse));
    may_fold_product(&code) || may_fuse_product(&code)
}
