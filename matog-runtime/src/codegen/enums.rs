//! Declares derived enums in C++, and compares them with a kernel's own.

use std::sync::Arc;

use super::names::identifier;
use super::text::emit;
use crate::schema::Enum;
use crate::source::records::Records;
use crate::source::tokens::in_ascii;

/// The C++ type that a Rust enum is in one unit.
enum Form {
    /// An `enum class` that matog declares.
    Generated,
    /// The file's enum of the same name. This text declares it ahead of the structs that hold it.
    Own(String),
    /// Its integer, because the file has a type of that name that cannot be declared ahead.
    Integer,
}

/// A Rust enum in one unit.
pub(super) struct DeclaredEnum {
    pub rust: Arc<Enum>,
    form: Form,
    /// The path of the file's enum of the same name.
    own_path: Option<String>,
}

/// Stops the compiler with `prefix` and a sentence, if the kernel's type `own` is an enum of another width.
pub(super) fn width_assertion(rust: &Enum, own: &str, prefix: &str) -> String {
    let bytes = rust.integer.size();
    format!(
        "    static_assert(!__is_enum({own}) || sizeof({own}) == {bytes}, \"{prefix}`{}` has {} bits in Rust, and \
         another width in the kernel, so declare the enum there with `: {}`.\");",
        rust.name,
        8 * bytes,
        rust.integer.cuda_name()
    )
}

impl DeclaredEnum {
    pub fn new(rust: &Arc<Enum>) -> Self {
        Self { rust: rust.clone(), form: Form::Generated, own_path: None }
    }

    /// Takes account of a type of the same name that the kernel's file or CUDA has.
    pub fn leave_name_to(&mut self, records: &Records) {
        self.form = Form::Integer;
        let Some(own) = records.own_enum(&self.rust.name) else { return };
        self.own_path = Some(in_ascii(&own.path));
        if let Some(base) = records.base_of(own)
            && base.scalar().is_some_and(|scalar| scalar.size() == self.rust.integer.size())
        {
            let key = if own.is_scoped { "enum class" } else { "enum" };
            self.form =
                Form::Own(format!("{key} {} : {};", identifier(&self.rust.name), base.words.join(" ")));
        }
    }

    /// Whether its name is free for matog to declare.
    pub fn has_its_name(&self) -> bool {
        matches!(self.form, Form::Generated)
    }

    pub fn spelling(&self) -> String {
        match self.form {
            Form::Generated | Form::Own(_) => format!("::{}", identifier(&self.rust.name)),
            Form::Integer => self.rust.integer.cuda_name().to_owned(),
        }
    }

    /// Declares the type, and says which types of the kernel's match it. See `types.h`.
    pub fn declare(&self, out: &mut String) {
        let name = identifier(&self.rust.name);
        let integer = self.rust.integer.cuda_name();
        if self.has_its_name() {
            emit!(out, "enum class {name} : {integer} {{");
            for (variant, value) in &self.rust.variants {
                emit!(out, "    {} = {},", identifier(variant), self.literal(*value));
            }
            emit!(out, "}};");
        }
        if self.own_path.is_some() {
            emit!(
                out,
                "template <class matog_U> struct matog_values_of_{name} {{\n{}}};",
                self.assertions("")
            );
        }
        match &self.form {
            Form::Generated => {}
            Form::Own(declaration) => emit!(out, "{declaration}"),
            Form::Integer => return,
        }
        let variants = self.rust.variants.iter();
        let agreements =
            String::from_iter(variants.map(|variant| format!(" && {}", self.agreement(variant))));
        emit!(out, "namespace matog {{");
        emit!(
            out,
            "template <class matog_U> requires(!same<matog_U, ::{name}> && ScalarFor<matog_U, {integer}> && \
             !is_pointer<matog_U>{agreements})"
        );
        emit!(out, "constexpr bool matches<matog_U, ::{name}> = true;\n}}");
    }

    /// After the user's text, stops the compiler if the file's enum of this name gives a variant another value.
    pub fn check_own(&self, out: &mut String) {
        if let Some(path) = &self.own_path {
            emit!(out, "static_assert(sizeof(matog_values_of_{}<{path}>) > 0);", identifier(&self.rust.name));
        }
    }

    /// Specialises `Explained`, which stops the compiler with `prefix` and the name of a variant that differs.
    pub fn explain(&self, out: &mut String, prefix: &str) {
        if !matches!(self.form, Form::Integer) {
            emit!(
                out,
                "template <class matog_U, bool matog_exact> struct matog::Explained<matog_U, {}, matog_exact> {{\n{}}};",
                self.spelling(),
                self.assertions(prefix)
            );
        }
    }

    /// Declares `matog_enum_explained`, which stops the compiler with `prefix` and how a parameter's type differs
    /// from this enum. It looks through a pointer.
    pub fn explain_parameter(&self, out: &mut String, prefix: &str) {
        emit!(out, "template <class matog_U> struct matog_enum_explained {{");
        emit!(out, "{}", width_assertion(&self.rust, "matog_U", prefix));
        emit!(out, "{}}};", self.assertions(prefix));
        emit!(
            out,
            "template <class matog_U> struct matog_enum_explained<matog_U*> : matog_enum_explained<matog::Plain<matog_U>> {{}};"
        );
    }

    fn assertions(&self, prefix: &str) -> String {
        let mut out = String::new();
        for variant in &self.rust.variants {
            let (name, value) = variant;
            emit!(
                out,
                "    static_assert({}, \"{prefix}{}::{name} is {value} in Rust, and has another value in the kernel.\");",
                self.agreement(variant),
                self.rust.name
            );
        }
        out
    }

    /// The condition that `matog_U` has no enumerator of a variant's name, or gives it the same value.
    fn agreement(&self, (name, value): &(String, i128)) -> String {
        let integer = self.rust.integer.cuda_name();
        format!(
            "!requires {{ requires (({integer})matog_U::{} != {}); }}",
            identifier(name),
            self.literal(*value)
        )
    }

    /// C++ has no literal for the least `long long`, so every value is cast from its bits.
    fn literal(&self, value: i128) -> String {
        format!("({}){:#x}ull", self.rust.integer.cuda_name(), value as u64)
    }
}
