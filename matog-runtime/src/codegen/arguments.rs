//! Generates what the entry passes for each of a kernel's parameters. The types are those of `arguments.h`.

use std::borrow::Cow;
use std::sync::Arc;

use super::entry::{Argument, Generator};
use super::maps::{Streams, Traits};
use super::names::identifier;
use super::pointee::declare_pointee;
use super::structs::FIELD_MISMATCH;
use super::text::emit;
use super::textures;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::schema::{Schema, Type};
use crate::source::signature::{Binding, Parameter};
use crate::variant::{Access, Build, Call, Operand, Program, Sampling, Window};
use crate::{Error, Result};

/// What an argument is given to.
#[derive(Clone, Copy)]
pub(super) enum Receiver<'a> {
    /// A parameter or a field with a type of its own, to which the argument converts.
    Declared,
    /// A parameter that takes the argument's type, or one that is hidden.
    Deducing(Option<&'a Parameter>),
}

impl<'a> Generator<'a> {
    pub fn for_launch(program: &'a Program, call: &'a Call, build: &'a Build) -> Result<Self> {
        let mut generator = Self::new(program, call, build)?;
        for (position, operand) in call.operands.iter().enumerate() {
            let receiver = match program.takes_pointers(position, operand) {
                true => Receiver::Declared,
                false => Receiver::Deducing(program.analysis.parameter(position)),
            };
            let argument = generator.argument(&position.to_string(), operand, receiver)?;
            generator.arguments.push(argument);
        }
        generator.add_static_shared()?;
        for (map, schema) in generator.add_dynamic_shared()? {
            let position = generator.arguments.len();
            let parameter = program.analysis.parameter(position);
            let argument = generator.view(&position.to_string(), &map, &schema.ty, parameter);
            generator.arguments.push(argument);
        }
        Ok(generator)
    }

    /// `label` makes the names of this argument's types and variables unique.
    pub(super) fn argument(
        &mut self,
        label: &str,
        operand: &Operand,
        receiver: Receiver,
    ) -> Result<Argument> {
        let (map, schema) = match operand {
            Operand::Value(schema, _) => return self.value(label, &schema.ty, receiver),
            Operand::Struct(fields) => return self.structure(label, fields),
            Operand::Texture(array, sampling) => return self.texture(label, *array, *sampling, receiver),
            Operand::Surface(array) => return self.surface(label, *array, receiver),
            Operand::Array(array, window) => {
                (self.part(label, *array, *window), &self.call.arrays[*array].schema)
            }
            Operand::Null(schema, access) => (self.null(label, schema, *access, receiver)?, schema),
        };
        Ok(match receiver {
            Receiver::Deducing(parameter) => self.view(label, &map, &schema.ty, parameter),
            Receiver::Declared => {
                let pointee = self.pointee(label, operand)?;
                emit!(
                    self.declarations,
                    "using matog_type{label} = matog::Pointer<matog_map{map}, {pointee}>;"
                );
                Argument {
                    expression: format!("matog_type{label}{{&matog_m{map}}}"),
                    ty: format!("matog_type{label}"),
                }
            }
        })
    }

    /// The class that says which types a plain pointer to an array may point to.
    fn pointee(&mut self, label: &str, operand: &Operand) -> Result<String> {
        let Operand::Array(array, _) = operand else { return Ok("matog::NoPointee".to_owned()) };
        let mapping = self.mapping(*array)?;
        let Some(placement) = mapping.as_structs().filter(|_| !mapping.is_c_layout()) else {
            return Ok("matog::NaturalPointee".to_owned());
        };
        let name = format!("matog_pointee{label}");
        declare_pointee(&mut self.declarations, &name, &self.structs, &mapping.schema.ty, &placement);
        Ok(name)
    }

    /// Returns the label of the map through which an argument shows its array. The parts of one array share its
    /// pointers, so the compiler knows that they may overlap.
    fn part(&mut self, label: &str, array: usize, window: Window) -> String {
        if window.is_plain(self.call.arrays[array].writable) {
            return array.to_string();
        }
        let writable = window.access == Access::Write;
        let loose = window.access == Access::NonConst;
        let ranged = window.range.is_some();
        let part = format!("_part{label}");
        emit!(
            self.declarations,
            "using matog_map{part} = matog::Part<matog_map{array}, {writable}, {loose}, {ranged}>;"
        );
        let range = if ranged { format!("matog_r{label}") } else { "{}".to_owned() };
        if ranged {
            self.parameters.push(format!("const matog::Range {range}"));
        }
        emit!(self.locals, "    const matog_map{part} matog_m{part}(matog_m{array}, {range});");
        part
    }

    /// Returns the label of a map that has no elements and a null pointer.
    fn null(
        &mut self,
        label: &str,
        schema: &Arc<Schema>,
        access: Access,
        receiver: Receiver,
    ) -> Result<String> {
        let rank = match receiver {
            Receiver::Deducing(Some(parameter)) => parameter.rank,
            _ => 1,
        };
        let mapping = Mapping::structs(schema, rank)?;
        let map = format!("_null{label}");
        // Nothing can be written through it, so a pointer may lack `const` wherever it could with an array.
        let traits = Traits { writable: access != Access::Read, ..Traits::default() };
        self.add_map(
            &map,
            &mapping,
            &Streams::single(&mapping),
            traits,
            &["{}".to_owned(), "nullptr".to_owned()],
        );
        Ok(map)
    }

    /// A view whose elements have the type that the kernel states, or else the file's own type of Rust's name.
    fn view(&mut self, label: &str, map: &str, rust: &Type, parameter: Option<&Parameter>) -> Argument {
        let element = match (parameter, rust) {
            (Some(parameter), _) if parameter.binding == Binding::Array => &parameter.type_text,
            (_, Type::Struct(record)) if record.arguments.is_empty() && self.structs.is_taken(record) => {
                record.short_name()
            }
            _ => "void",
        };
        emit!(self.late_declarations, "using matog_type{label} = matog_view<matog_map{map}, {element}>;");
        Argument {
            expression: format!("matog_type{label}{{{{&matog_m{map}}}}}"),
            ty: format!("matog_type{label}"),
        }
    }

    fn value(&mut self, label: &str, ty: &Type, receiver: Receiver) -> Result<Argument> {
        let rust = self.structs.spelling(ty);
        let variable = format!("matog_v{label}");
        let converting = format!("matog::Value<{rust}>");
        let is_own = matches!(ty, Type::Struct(record) if self.structs.is_taken(record));
        // The type of the entry's parameter, the type that checks it, and what is passed.
        let (taken, checked, expression) = match (ty, receiver) {
            (Type::Array(..), Receiver::Declared) => (converting.clone(), converting, variable.clone()),
            (Type::Array(lane, 2..=4), _) if matches!(**lane, Type::Scalar(_)) => {
                (converting.clone(), converting, variable.clone())
            }
            (Type::Array(..), _) => {
                return Err(Error::invalid(format_args!(
                    "an argument is `{ty}`, and C++ cannot pass an array by value; put it in a derived struct"
                )));
            }
            (_, Receiver::Declared) => (rust, converting, format!("matog_type{label}{{{variable}}}")),
            _ if is_own => (rust, converting, format!("matog_type{label}{{{variable}}}")),
            _ => (rust.clone(), format!("matog::Exactly<{rust}>"), variable.clone()),
        };
        emit!(self.declarations, "using matog_value{label} = {taken};\nusing matog_type{label} = {checked};");
        if ty.scalar().is_some() {
            self.take_scalar(&format!("matog_value{label}"), &variable);
        } else {
            self.parameters.push(format!("const matog_value{label} {variable}"));
        }
        Ok(Argument { expression, ty: format!("matog_type{label}") })
    }

    fn texture(
        &mut self,
        label: &str,
        array: usize,
        sampling: Sampling,
        receiver: Receiver,
    ) -> Result<Argument> {
        let argument = self.handle(label, receiver);
        let mapping = self.mapping(array)?;
        textures::declare(&mut self.declarations, label, &mapping, sampling)?;
        self.parameters.push(format!("const matog::TextureObjects matog_o{label}"));
        emit!(self.locals, "    const matog_texture{label} matog_h{label}(matog_m{array}, matog_o{label});");
        Ok(argument)
    }

    fn surface(&mut self, label: &str, array: usize, receiver: Receiver) -> Result<Argument> {
        let mapping = self.mapping(array)?;
        ensure!(mapping.is_c_layout(), "a surface cannot address the layout `{}`", mapping.layout);
        emit!(self.locals, "    const matog::Surface matog_h{label}(matog_m{array});");
        Ok(self.handle(label, receiver))
    }

    /// Passes the handle of the texture or the surface `matog_h{label}`.
    fn handle(&mut self, label: &str, receiver: Receiver) -> Argument {
        emit!(self.declarations, "#include \"matog/textures.h\"");
        emit!(self.declarations, "using matog_type{label} = matog::HandleArgument;");
        let handle = format!("matog_h{label}.matog_handle()");
        let expression = match receiver {
            Receiver::Declared => format!("matog_type{label}{{{handle}}}"),
            Receiver::Deducing(_) => handle,
        };
        Argument { expression, ty: format!("matog_type{label}") }
    }

    /// A struct of arguments converts to any struct whose fields of those names take them. Its other fields are zero.
    fn structure(&mut self, label: &str, fields: &[(Cow<'static, str>, Operand)]) -> Result<Argument> {
        let mut members = String::new();
        let mut conditions = String::new();
        let mut assignments = String::new();
        let mut explanations = String::new();
        let mut expressions = Vec::new();
        for (index, (name, operand)) in fields.iter().enumerate() {
            let Argument { expression, ty } =
                self.argument(&format!("{label}_{index}"), operand, Receiver::Declared)?;
            let field = identifier(name);
            let types = format!("matog::Plain<decltype(matog_U::{field})>, {ty}");
            emit!(members, "    {ty} matog_{index};");
            conditions += &format!(" && matog::Takes<{types}>");
            emit!(assignments, "        matog::put(matog_u.{field}, matog_{index});");
            let need = match (self.call.schema(operand), operand) {
                (Some(schema), Operand::Value(..)) => format!("; it is {} in Rust", schema.ty),
                (
                    Some(schema),
                    Operand::Array(_, Window { access: Access::Read, .. }) | Operand::Null(_, Access::Read),
                ) => {
                    format!(
                        "; it must be a `const` pointer to {}, or else `&mut` or `matog::NonConst` in Rust",
                        schema.ty
                    )
                }
                (Some(schema), Operand::Array(..) | Operand::Null(..)) => {
                    format!("; it must point to {}", schema.ty)
                }
                _ => String::new(),
            };
            emit!(
                explanations,
                "        static_assert(requires {{ requires matog::Takes<{types}>; }}, \"{FIELD_MISMATCH}its field `{name}` does \
                 not match{need}.\");"
            );
            expressions.push(expression);
        }
        let out = &mut self.declarations;
        emit!(out, "struct matog_type{label} {{\n{members}");
        emit!(out, "    template <class matog_U> requires(__is_class(matog_U){conditions})");
        emit!(out, "    MATOG_INLINE operator matog_U() const {{\n        matog_U matog_u{{}};");
        emit!(out, "{assignments}        return matog_u;\n    }}");
        emit!(out, "    template <class matog_U> struct matog_explained {{\n{explanations}    }};\n}};");
        let expression = format!("matog_type{label}{{{}}}", expressions.join(", "));
        Ok(Argument { expression, ty: format!("matog_type{label}") })
    }
}
