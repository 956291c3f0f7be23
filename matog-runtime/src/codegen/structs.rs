//! Declares derived structs in C++, each with the proxy that stands for it in an array.

use std::sync::Arc;

use super::emit;
use crate::Result;
use crate::error::ensure;
use crate::schema::{Scalar, Schema, Struct, Type, TypeArgument};
use crate::source::tokens::in_ascii;
use crate::variant::{Call, Program};

/// Rust names that mean something else in C++ or CUDA.
const RESERVED: &str = "NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    char8_t char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval \
    constexpr constinit continue decltype default delete do double dynamic_cast else enum explicit export \
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr \
    operator or or_eq private protected public register reinterpret_cast requires return short signed \
    sizeof static static_assert static_cast struct switch template this thread_local throw true try \
    typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq";

/// The C++ name of a struct or field: `_0` for a tuple's first, and `class_` for `class`.
///
/// A name that is reserved but for its trailing underscores gains one too, so no two names meet.
pub(super) fn identifier(name: &str) -> String {
    let name = &in_ascii(name);
    let stem = name.trim_end_matches('_');
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{name}")
    } else if RESERVED.split(' ').any(|word| word == stem) || stem.to_lowercase().starts_with("matog") {
        format!("{name}_")
    } else {
        name.to_owned()
    }
}

/// The parts of a declaration before and after the name.
fn declarator(ty: &Type) -> (String, String) {
    match ty {
        Type::Scalar(scalar) => (scalar.cuda_name().to_owned(), String::new()),
        Type::Array(element, len) => {
            let (base, lens) = declarator(element);
            (base, format!("[{len}]{lens}"))
        }
        Type::Struct(record) => (format!("::{}", struct_name(record)), String::new()),
    }
}

/// A type as C++ spells it.
pub(super) fn spelling(ty: &Type) -> String {
    let (base, lens) = declarator(ty);
    base + &lens
}

fn struct_name(record: &Struct) -> String {
    let name = identifier(&record.name);
    if record.arguments.is_empty() {
        return name;
    }
    let arguments = record.arguments.iter().map(|argument| match argument {
        TypeArgument::Type(ty) => spelling(ty),
        TypeArgument::Const(value) => value.to_string(),
    });
    format!("{name}<{}>", arguments.collect::<Vec<_>>().join(", "))
}

/// The structs of one unit, each after those that it needs.
#[derive(Default)]
pub(super) struct Structs {
    pub records: Vec<Arc<Struct>>,
    pub has_half: bool,
}

impl Structs {
    /// Those of a kernel's source, its shared arrays and its arguments.
    pub fn of(program: &Program, call: &Call) -> Result<Self> {
        let mut structs = Self::default();
        for ty in &program.spec.source.uses {
            Schema::try_from(ty.clone())?;
            structs.add(ty)?;
        }
        for (schema, _) in &program.dynamic_shared {
            structs.add(&schema.ty)?;
        }
        for operand in &call.operands {
            structs.add(&call.schema(operand).ty)?;
        }
        Ok(structs)
    }

    fn add(&mut self, ty: &Type) -> Result<()> {
        match ty {
            Type::Scalar(scalar) => self.has_half |= matches!(scalar, Scalar::F16 | Scalar::Bf16),
            Type::Array(element, _) => self.add(element)?,
            Type::Struct(record) if self.records.contains(record) => {}
            Type::Struct(record) => {
                for argument in &record.arguments {
                    if let TypeArgument::Type(ty) = argument {
                        self.add(ty)?;
                    }
                }
                for (_, ty) in &record.fields {
                    self.add(ty)?;
                }
                let clashes = |other: &Arc<Struct>| {
                    other.name == record.name
                        && (other.arguments == record.arguments || parameters(other) != parameters(record))
                };
                ensure!(
                    !self.records.iter().any(clashes),
                    "two different structs are named `{}`, and a kernel knows a struct by its name \
                     alone; rename one",
                    record.name
                );
                self.records.push(record.clone());
            }
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        let mut out = String::new();
        for record in &self.records {
            declare(&mut out, record);
            proxy(&mut out, record);
        }
        out
    }
}

fn parameters(record: &Struct) -> String {
    let kinds = record.arguments.iter().map(|argument| match argument {
        TypeArgument::Type(_) => "class",
        TypeArgument::Const(_) => "long long",
    });
    kinds.collect::<Vec<_>>().join(", ")
}

fn declare(out: &mut String, record: &Arc<Struct>) {
    if !record.arguments.is_empty() {
        emit!(out, "template <{}> struct {};\ntemplate <>", parameters(record), identifier(&record.name));
    }
    let name = struct_name(record);
    emit!(out, "struct {name} {{");
    for (field, ty) in &record.fields {
        let (base, lens) = declarator(ty);
        emit!(out, "    {base} {}{lens};", identifier(field));
    }
    let (size, ..) = Type::Struct(record.clone()).c_layout();
    emit!(
        out,
        "}};\nstatic_assert(sizeof(::{name}) == {size}, \"Rust and C++ disagree on a struct's size\");"
    );
}

/// Every name of the generator's own starts with `matog_`, which no field's does.
fn proxy(out: &mut String, record: &Struct) {
    let name = format!("::{}", struct_name(record));
    let base = format!("matog_proxy<{name}, matog_N, matog_C>");
    let mut members = String::new();
    let mut refs = String::new();
    let mut loads = String::new();
    let mut stores = String::new();
    emit!(out, "namespace matog {{\ntemplate <> constexpr bool is_composite<{name}> = true;");
    emit!(out, "template <int matog_N, class matog_C> struct Access<{name}, matog_N, matog_C> {{");
    let mut column = 0;
    for (i, (field, ty)) in record.fields.iter().enumerate() {
        let field = identifier(field);
        emit!(out, "    using matog_{i} = Access<{}, matog_N + {column}, matog_C>;", spelling(ty));
        column += ty.column_count();
        emit!(members, "        typename matog_{i}::Ref {field};");
        refs += &format!(", matog_{i}::ref(at)");
        emit!(loads, "        matog_{i}::load(at, value.{field});");
        emit!(stores, "        matog_{i}::store(at, value.{field});");
    }
    emit!(out, "    struct matog_ref : {base} {{\n        using matog_base = {base};");
    emit!(out, "        MATOG_PROXY_MEMBERS(matog_ref, matog_C)\n{members}    }};");
    emit!(out, "    using Ref = matog_ref;");
    emit!(out, "    static MATOG_INLINE Ref ref(const matog_C& at) {{ return {{{base}(at){refs}}}; }}");
    emit!(out, "    static MATOG_INLINE void load(const matog_C& at, {name}& value) {{\n{loads}    }}");
    emit!(
        out,
        "    static MATOG_INLINE void store(const matog_C& at, const {name}& value) {{\n{stores}    }}"
    );
    emit!(out, "}};\n}}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinct_names_stay_distinct() {
        let names = ["index", "class", "class_", "0", "matog_at", "MATOG_INLINE"].map(identifier);
        assert_eq!(names, ["index", "class_", "class__", "_0", "matog_at_", "MATOG_INLINE_"]);
    }
}
