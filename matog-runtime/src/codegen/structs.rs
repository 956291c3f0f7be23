//! Declares derived structs in C++, each with the proxy that stands for it in an array.

use std::sync::Arc;

use super::enums::{DeclaredEnum, width_assertion};
use super::names::{identifier, is_reserved};
use super::text::emit;
use super::vectors::{conversion_members, lane_scalar};
use crate::Result;
use crate::error::ensure;
use crate::schema::{Scalar, Schema, Struct, Type, TypeArgument};
use crate::source::is_built_in_type;
use crate::variant::{Call, Program};

/// In a compiler's log, a sentence about a field that does not match follows this.
pub(super) const FIELD_MISMATCH: &str = "matog explains: ";

/// The structs of one unit, each after those that it needs, and its enums.
#[derive(Default)]
pub(super) struct Structs {
    pub records: Vec<Arc<Struct>>,
    pub enums: Vec<DeclaredEnum>,
    pub has_half: bool,
    /// The names that the kernel's file or CUDA has types of. The struct from Rust then goes by another.
    taken_names: Vec<String>,
}

impl Structs {
    /// Those of a kernel's source, its shared arrays and its arguments.
    pub fn of(program: &Program, call: &Call) -> Result<Self> {
        let mut structs = Self::default();
        let source = &program.spec.source;
        for ty in &source.uses {
            Schema::try_from(ty.clone())?;
        }
        let mut types = Vec::from_iter(program.analysis.used_types(source));
        types.extend(program.dynamic_shared.iter().map(|(schema, _)| &schema.ty));
        call.for_each_part(|part| types.extend(call.schema(part).map(|schema| &schema.ty)));
        for ty in types {
            structs.add(ty)?;
        }
        let own = &program.analysis.records;
        let is_taken = |name: &str| own.declares(name) || is_built_in_type(name) && !is_reserved(name);
        let taken = structs.records.iter().filter(|record| is_taken(record.short_name()));
        structs.taken_names = taken.map(|record| record.name.clone()).collect();
        for declared in &mut structs.enums {
            let name = &declared.rust.name;
            ensure!(
                structs.records.iter().all(|record| record.name != *name),
                "a struct and an enum are both named `{name}`, and a kernel knows a type by its name alone; \
                 rename one"
            );
            if is_taken(name) {
                declared.leave_name_to(own);
            }
        }
        Ok(structs)
    }

    /// Whether the kernel knows another type by this struct's name.
    pub fn is_taken(&self, record: &Struct) -> bool {
        self.taken_names.contains(&record.name)
    }

    /// A type from Rust as C++ spells it.
    pub fn spelling(&self, ty: &Type) -> String {
        let (base, lens) = self.declarator(ty);
        base + &lens
    }

    /// The parts of a declaration before and after the name.
    fn declarator(&self, ty: &Type) -> (String, String) {
        match ty {
            Type::Scalar(scalar) => (scalar.cuda_name().to_owned(), String::new()),
            Type::Array(element, len) => {
                let (base, lens) = self.declarator(element);
                (base, format!("[{len}]{lens}"))
            }
            Type::Struct(record) => (self.path(record), String::new()),
            Type::Enum(rust) => {
                let declared = self.enums.iter().find(|declared| declared.rust == *rust);
                (declared.expect("every type of the unit has been added").spelling(), String::new())
            }
        }
    }

    /// A struct's name from the global namespace. A library's is in a namespace of the crate's name.
    fn path(&self, record: &Struct) -> String {
        let namespace = record.library().map(|library| format!("::{}", identifier(library)));
        format!("{}::{}", namespace.unwrap_or_default(), self.name(record))
    }

    /// Whether another type from Rust has the name that a library's struct has within its namespace.
    fn shares_short_name(&self, record: &Struct) -> bool {
        let name = record.short_name();
        self.records.iter().any(|other| other.short_name() == name && other.name != record.name)
            || self.enums.iter().any(|declared| declared.rust.name == name)
    }

    fn template_name(&self, record: &Struct) -> String {
        let prefix = if self.is_taken(record) { "matog_rust_" } else { "" };
        format!("{prefix}{}", identifier(record.short_name()))
    }

    fn name(&self, record: &Struct) -> String {
        let name = self.template_name(record);
        if record.arguments.is_empty() {
            return name;
        }
        let arguments = record.arguments.iter().map(|argument| match argument {
            TypeArgument::Type(ty) => self.spelling(ty),
            TypeArgument::Const(value) => value.to_string(),
        });
        format!("{name}<{}>", arguments.collect::<Vec<_>>().join(", "))
    }

    fn add(&mut self, ty: &Type) -> Result<()> {
        match ty {
            Type::Scalar(scalar) => self.has_half |= matches!(scalar, Scalar::F16 | Scalar::Bf16),
            Type::Array(element, _) => self.add(element)?,
            Type::Enum(rust) if self.enums.iter().any(|known| known.rust == *rust) => {}
            Type::Enum(rust) => {
                ensure!(
                    self.enums.iter().all(|known| known.rust.name != rust.name),
                    "two different enums are named `{}`, and a kernel knows an enum by its name alone; rename one",
                    rust.name
                );
                self.enums.push(DeclaredEnum::new(rust));
            }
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
        for declared in &self.enums {
            declared.declare(&mut out);
        }
        for record in &self.records {
            self.declare(&mut out, record);
            emit!(out, "namespace matog {{");
            self.describe(&mut out, record);
            self.proxy(&mut out, record);
            emit!(out, "}}");
        }
        out
    }

    fn declare(&self, out: &mut String, record: &Arc<Struct>) {
        let namespace = record.library().map(identifier);
        if let Some(namespace) = &namespace {
            emit!(out, "namespace {namespace} {{");
        }
        if !record.arguments.is_empty() {
            emit!(
                out,
                "template <{}> struct {};\ntemplate <>",
                parameters(record),
                self.template_name(record)
            );
        }
        let name = self.name(record);
        emit!(out, "struct {name} {{");
        for (field, ty) in &record.fields {
            let (base, lens) = self.declarator(ty);
            emit!(out, "    {base} {}{lens};", identifier(field));
        }
        conversion_members(out, &self.template_name(record), record);
        emit!(out, "}};");
        if let Some(namespace) = &namespace {
            emit!(out, "}}");
            if !self.is_taken(record) && !self.shares_short_name(record) {
                emit!(out, "using {namespace}::{};", self.template_name(record));
            }
        }
        let (size, ..) = Type::Struct(record.clone()).c_layout();
        let path = self.path(record);
        emit!(out, "static_assert(sizeof({path}) == {size}, \"Rust and C++ disagree on a struct's size\");");
    }

    /// Says how the struct compares with a type of the kernel's, and is copied to and from one. See `types.h`.
    fn describe(&self, out: &mut String, record: &Struct) {
        let name = self.path(record);
        let mut have_types = String::new();
        let mut have_offsets = String::new();
        let mut copies = String::new();
        for (field, ty) in &record.fields {
            let field = identifier(field);
            let types = format!("Plain<decltype(matog_U::{field})>, {}", self.spelling(ty));
            have_types += &format!(" && matches<{types}>");
            have_offsets += &format!(
                " && MATOG_OFFSET(matog_U, {field}) == MATOG_OFFSET(matog_R, {field}) && has_layout<{types}>"
            );
            emit!(copies, "        Copy<{}>::assign(to.{field}, from.{field});", self.spelling(ty));
        }
        emit!(out, "template <> constexpr bool is_composite<{name}> = true;");
        emit!(out, "template <class matog_U> requires(!is_composite<matog_U>{have_types})");
        emit!(out, "constexpr bool matches<matog_U, {name}> = true;");
        emit!(out, "template <> struct Copy<{name}> {{\n    using matog_R = {name};");
        emit!(out, "    template <class matog_U> static constexpr bool has_offsets = true{have_offsets};");
        emit!(
            out,
            "    template <class matog_U, class matog_V> static MATOG_INLINE void assign(matog_U& to, const matog_V& from) {{"
        );
        emit!(out, "{copies}    }}\n}};");
        if let Some(scalar) = lane_scalar(record) {
            emit!(
                out,
                "template <> struct Lanewise<{name}> : Lanewise<{}[{}]> {{}};",
                scalar.cuda_name(),
                record.fields.len()
            );
            if record.library().is_some() {
                let lanes = format!("{}[{}]", scalar.cuda_name(), record.fields.len());
                emit!(
                    out,
                    "template <> struct Compounded<{name}, {name}> : Compounded<{lanes}, {lanes}> {{}};"
                );
            }
        }
    }

    /// Specialises `Explained`, which stops the compiler with the name of a field that does not match.
    pub fn explanations(&self) -> String {
        let mut out = String::new();
        for declared in &self.enums {
            declared.explain(&mut out, FIELD_MISMATCH);
        }
        for record in &self.records {
            let name = self.path(record);
            emit!(
                out,
                "template <class matog_U, bool matog_exact> struct matog::Explained<matog_U, {name}, matog_exact> {{"
            );
            emit!(out, "    using matog_R = {name};");
            for (own, ty) in &record.fields {
                let field = identifier(own);
                let of = format!("{FIELD_MISMATCH}the field `{own}` of `{}`", record.name);
                emit!(
                    out,
                    "    static_assert(requires {{ typename Plain<decltype(matog_U::{field})>; }}, \"{of} is missing there.\");"
                );
                let own_type = format!("Plain<decltype(matog_U::{field})>");
                if let Type::Enum(rust) = ty {
                    emit!(out, "{}", width_assertion(rust, &own_type, FIELD_MISMATCH));
                }
                let types = format!("{own_type}, {}", self.spelling(ty));
                emit!(out, "    static_assert(sizeof(Explained<{types}, matog_exact>) > 0);");
                emit!(
                    out,
                    "    static_assert(matches<{types}>, \"{of} is {ty} in Rust, and has another type there.\");"
                );
                emit!(
                    out,
                    "    static_assert(!matog_exact || MATOG_OFFSET(matog_U, {field}) == MATOG_OFFSET(matog_R, {field}), \
                     \"{of} lies at another offset there, so give Rust the same order of fields and the same padding.\");"
                );
            }
            emit!(
                out,
                "    static_assert(!matog_exact || sizeof(matog_U) == sizeof(matog_R), \"{FIELD_MISMATCH}`{}` has {} bytes in \
                 Rust, and another size there, so give both the same fields and the same padding.\");\n}};",
                record.name,
                Type::Struct(record.clone()).c_layout().0
            );
        }
        out
    }

    /// Every name of the generator's own starts with `matog_`, which no field's does.
    fn proxy(&self, out: &mut String, record: &Struct) {
        let name = self.path(record);
        let base = format!("matog_proxy<{name}, matog_N, matog_C, matog_T>");
        let mut members = String::new();
        let mut refs = String::new();
        let mut loads = String::new();
        let mut stores = String::new();
        emit!(
            out,
            "template <int matog_N, class matog_C, class matog_T> struct Access<{name}, matog_N, matog_C, matog_T> {{"
        );
        let mut column = 0;
        for (i, (field, ty)) in record.fields.iter().enumerate() {
            let field = identifier(field);
            let own_type = format!("Plain<decltype(matog_T::{field})>");
            emit!(
                out,
                "    using matog_{i} = Access<{}, matog_N + {column}, matog_C, {own_type}>;",
                self.spelling(ty)
            );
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
        emit!(out, "}};");
    }
}

fn parameters(record: &Struct) -> String {
    let kinds = record.arguments.iter().map(|argument| match argument {
        TypeArgument::Type(_) => "class",
        TypeArgument::Const(_) => "long long",
    });
    kinds.collect::<Vec<_>>().join(", ")
}
