//! Parses the PTX that NVRTC writes.

use super::tokens::{number, tokens};
use super::{Function, Instruction, Module, Operand, Space, Statement, Variable};
use crate::error::{Code, Error, Result};
use crate::scalar::Type;

pub fn parse(text: &str) -> Result<Module<'_>> {
    let mut parser = Parser { tokens: tokens(text), position: 0 };
    let mut module = Module::default();
    if parser.peek() != ".version" {
        return Err(Code::INVALID_IMAGE.because("the image is neither a CUBIN nor PTX"));
    }
    while !parser.peek().is_empty() {
        parser.item(&mut module)?;
    }
    Ok(module)
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    position: usize,
}

impl<'a> Parser<'a> {
    /// The next token, which is empty at the end.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.position).copied().unwrap_or_default()
    }

    fn next(&mut self) -> Result<&'a str> {
        self.read(|token| (!token.is_empty()).then_some(token))
    }

    /// Takes the next token, which `interpret` must understand.
    fn read<T>(&mut self, interpret: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let value = interpret(self.peek()).ok_or_else(|| self.unexpected())?;
        self.position += 1;
        Ok(value)
    }

    fn accept(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.position += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, expected: &str) -> Result<()> {
        self.read(|token| (token == expected).then_some(()))
    }

    fn skip_past(&mut self, token: &str) -> Result<()> {
        while self.next()? != token {}
        Ok(())
    }

    fn unexpected(&self) -> Error {
        let before = self.tokens[self.position.saturating_sub(8)..self.position].join(" ");
        Code::INVALID_PTX
            .because(format_args!("the simulator cannot read `{}` after `{before}`", self.peek()))
    }

    /// Items with commas between them, up to and including `end`.
    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn item(&mut self, module: &mut Module<'a>) -> Result<()> {
        if space(self.peek()).is_some() {
            module.variables.push(self.variable()?);
            return self.expect(";");
        }
        match self.next()? {
            ".version" => {
                module.version = self.read(|token| {
                    let (major, minor) = token.split_once('.')?;
                    major.parse().ok().zip(minor.parse().ok())
                })?;
            }
            ".target" => {
                let capability =
                    |token: &str| token.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok();
                module.target = self.read(capability)?;
                while self.accept(",") {
                    self.next()?;
                }
            }
            ".address_size" => self.expect("64")?,
            ".visible" | ".extern" | ".weak" | ".common" => {}
            ".pragma" => self.skip_past(";")?,
            ".section" => self.skip_past("}")?,
            kind @ (".entry" | ".func") => {
                let mut function = self.signature(kind == ".entry")?;
                if !self.accept(";") {
                    self.expect("{")?;
                    function.body = self.block()?;
                    module.functions.push(function);
                }
            }
            _ => {
                self.position -= 1;
                return Err(self.unexpected());
            }
        }
        Ok(())
    }

    fn signature(&mut self, is_entry: bool) -> Result<Function<'a>> {
        let mut function = Function { is_entry, ..Function::default() };
        if self.accept("(") {
            function.results = self.list(")", Self::variable)?;
        }
        function.name = self.next()?;
        if self.accept("(") {
            function.parameters = self.list(")", Self::variable)?;
        }
        loop {
            if self.accept(".maxntid") {
                let mut threads = self.read(number)?;
                while self.accept(",") {
                    threads *= self.read(number)?;
                }
                function.max_threads = Some(threads);
            } else if self.accept(".minnctapersm") || self.accept(".maxnreg") {
                self.read(number)?;
            } else if !self.accept(".noreturn") {
                return Ok(function);
            }
        }
    }

    fn variable(&mut self) -> Result<Variable<'a>> {
        let space = self.read(space)?;
        let mut alignment = if self.accept(".align") { self.read(number)? as usize } else { 1 };
        let element_bytes = self.read(|token| Type::named(token.strip_prefix('.')?))?.bytes();
        alignment = alignment.max(element_bytes);
        // What a pointer points to is only a hint.
        if self.accept(".ptr") {
            self.accept(".global");
            if self.accept(".align") {
                self.read(number)?;
            }
        }
        let name = self.next()?;
        let mut bytes = element_bytes;
        while self.accept("[") {
            bytes *= if self.peek() == "]" { 0 } else { self.read(number)? as usize };
            self.expect("]")?;
        }
        let initial = match self.accept("=").then(|| self.operand()).transpose()? {
            Some(Operand::List(values)) => values,
            single => Vec::from_iter(single),
        };
        Ok(Variable { space, name, alignment, element_bytes, bytes, initial })
    }

    /// The statements up to and including a closing brace.
    fn block(&mut self) -> Result<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        while !self.accept("}") {
            if self.accept(".pragma") {
                self.skip_past(";")?;
            } else if !self.accept(";") {
                statements.push(self.statement()?);
            }
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        if self.accept("{") {
            return Ok(Statement::Block(self.block()?));
        }
        if self.peek().starts_with(".reg") {
            // Inline PTX may leave out the space before the type.
            if self.next()? == ".reg" {
                self.next()?;
            }
            return Ok(Statement::Registers(self.list(";", Self::registers)?.concat()));
        }
        if space(self.peek()).is_some() {
            return Ok(Statement::Variable(self.variable()?));
        }
        let guard = self.accept("@").then(|| self.operand()).transpose()?;
        let word = self.next()?;
        if !self.accept(":") {
            let operands =
                self.list(";", Self::operand).map_err(|error| error.within(format_args!("`{word}`")))?;
            return Ok(Statement::Instruction(Instruction { guard, opcode: word, operands }));
        }
        if self.accept(".branchtargets") {
            return Ok(Statement::Targets(word, self.list(";", Self::operand)?));
        }
        if self.accept(".callprototype") {
            self.skip_past(";")?;
        }
        Ok(Statement::Label(word))
    }

    /// `name`, or `name<count>` for `name0`, `name1` and so on.
    fn registers(&mut self) -> Result<Vec<String>> {
        let name = self.next()?;
        if !self.accept("<") {
            return Ok(vec![name.to_owned()]);
        }
        let count = self.read(number)?;
        self.expect(">")?;
        Ok((0..count).map(|index| format!("{name}{index}")).collect())
    }

    fn signed_number(&mut self) -> Result<u64> {
        if self.accept("-") { Ok(self.read(number)?.wrapping_neg()) } else { self.read(number) }
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        if self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            return Ok(Operand::Number(self.signed_number()?));
        }
        let mut name = self.next()?;
        match name {
            "{" => return Ok(Operand::List(self.list("}", Self::operand)?)),
            "(" => return Ok(Operand::List(self.list(")", Self::operand)?)),
            "!" => return Ok(Operand::Not(self.next()?)),
            "[" => {
                let mut address = self.operand()?;
                // A texture's handle comes with its coordinates.
                if self.accept(",") {
                    address = Operand::List(vec![address, self.operand()?]);
                }
                self.expect("]")?;
                return Ok(Operand::Address(Box::new(address)));
            }
            // A global variable's address is generic already.
            "generic" if self.accept("(") => {
                name = self.next()?;
                self.expect(")")?;
            }
            _ => {}
        }
        if self.accept("+") {
            Ok(Operand::Sum(name, self.signed_number()?))
        } else if self.accept("|") {
            Ok(Operand::List(vec![Operand::Name(name), Operand::Name(self.next()?)]))
        } else {
            Ok(Operand::Name(name))
        }
    }
}

fn space(token: &str) -> Option<Space> {
    Space::named(token.strip_prefix('.')?)
}
