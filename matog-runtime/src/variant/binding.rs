//! How a call's arguments meet a kernel's parameters, as far as that shows without a compiler.

use std::sync::Arc;

use super::call::Call;
use super::operand::Operand;
use super::program::Program;
use super::spec::KernelSpec;
use crate::error::ensure;
use crate::schema::{Scalar, Type};
use crate::source::records::{Spelling, is_same_name};
use crate::source::signature::{Binding, Parameter, Signature};
use crate::{Error, Result};

impl Program {
    /// The program for the overload that takes these arguments.
    pub(crate) fn for_call(self: &Arc<Self>, call: &Call) -> Result<Arc<Self>> {
        let signatures = &self.analysis.signatures;
        if self.spec.overload.is_some() || signatures.len() < 2 {
            return Ok(self.clone());
        }
        let fitting =
            Vec::from_iter((0..signatures.len()).filter(|&index| self.may_take(&signatures[index], call)));
        // If there is none, the compiler says what is wrong.
        let Some(&first) = fitting.first() else { return Ok(self.clone()) };
        if let Some(&other) =
            fitting.iter().find(|&&other| !self.are_interchangeable(&signatures[first], &signatures[other]))
        {
            return Err(Error::invalid(format_args!(
                "its definitions in {} and {} may both take these arguments, but under other names; rename one",
                signatures[first].place, signatures[other].place
            )));
        }
        if fitting.len() == signatures.len() {
            return Ok(self.clone());
        }
        Ok(Arc::new(Self::new(KernelSpec { overload: Some(first), ..self.spec.clone() })?))
    }

    /// Whether the two bind their arguments alike, and agree on each name that an expression may use.
    fn are_interchangeable(&self, first: &Signature, second: &Signature) -> bool {
        let spec = &self.spec;
        let blocks =
            spec.blocks.iter().chain(&spec.grid).chain(spec.shared.iter().map(|(_, extents)| extents));
        let texts = Vec::from_iter(blocks.flatten().chain(&spec.restrictions).chain(&spec.shared_bytes));
        let is_used = |name: &str| {
            let mut words =
                texts.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
            words.any(|word| word == name) || spec.tolerances.iter().any(|(own, _)| own == name)
        };
        let mut pairs = first.parameters.iter().zip(&second.parameters);
        pairs.all(|(a, b)| {
            a.binding == b.binding && (a.name == b.name || !is_used(&a.name) && !is_used(&b.name))
        })
    }

    /// False only if a definition certainly does not take the call's arguments.
    fn may_take(&self, signature: &Signature, call: &Call) -> bool {
        let given = call.operands.len() + self.dynamic_shared.len();
        let Some(further) = signature.parameters.get(given..) else { return false };
        let fits = |(parameter, operand): (&Parameter, &Operand)| {
            let ty = self.analysis.records.resolve(&parameter.ty);
            let is_array = matches!(operand, Operand::Array(..) | Operand::Null(..));
            let scalar = match call.schema(operand).map(|schema| &schema.ty) {
                _ if operand.is_handle() => Some(Scalar::U64),
                given => given.and_then(Type::scalar),
            };
            let takes_array = match parameter.binding {
                Binding::Deduced => return true,
                Binding::Array => true,
                Binding::Declared if ty.is_address() => true,
                // Any other name may stand for a pointer.
                Binding::Declared if ty.scalar().is_none() => is_array,
                Binding::Declared => false,
            };
            let has_other_scalar =
                ty.pointers < 2 && ty.scalar().zip(scalar).is_some_and(|(own, given)| own != given);
            takes_array == is_array
                && !has_other_scalar
                && self.unmatched_field(&parameter.ty, call, operand).is_none()
        };
        further.iter().all(|parameter| parameter.has(&["="]))
            && signature.parameters.iter().zip(&call.operands).all(fits)
    }

    /// Fails if a struct of the kernel's file and its Rust struct do not have the same fields.
    pub(crate) fn check_fields(&self, call: &Call) -> Result<()> {
        let parameters = self.analysis.parameters().unwrap_or_default();
        if parameters.len() < call.operands.len() {
            return Ok(());
        }
        for (position, (parameter, operand)) in parameters.iter().zip(&call.operands).enumerate() {
            let unmatched = self.unmatched_field(&parameter.ty, call, operand);
            let Parameter { text, place, .. } = parameter;
            ensure!(
                unmatched.is_none(),
                "argument {} does not match `{text}` in {place}: {}",
                position + 1,
                unmatched.unwrap_or_default()
            );
        }
        Ok(())
    }

    /// Names a field that an argument has and its C++ type lacks, or the reverse.
    fn unmatched_field(&self, cpp: &Spelling, call: &Call, operand: &Operand) -> Option<String> {
        let Operand::Struct(given) = operand else {
            return self.unmatched_in(cpp, &call.schema(operand)?.ty);
        };
        let (name, fields) = self.analysis.records.fields(cpp)?;
        for (own, operand) in given {
            let Some(field) = fields.iter().find(|field| is_same_name(own, &field.name)) else {
                return Some(format!(
                    "the Rust struct has a field `{own}`, and the file's `{name}` has none"
                ));
            };
            if let Some(unmatched) = self.unmatched_field(&field.ty, call, operand) {
                return Some(unmatched);
            }
        }
        // Such a struct often has fields that only the host uses.
        let mut used = fields.iter().filter(|field| self.analysis.member_names.contains(&*field.name));
        let missing = used.find(|field| !given.iter().any(|(own, _)| is_same_name(own, &field.name)))?;
        Some(format!(
            "the kernel uses the field `{}` of `{name}`, and the Rust struct has none",
            missing.name
        ))
    }

    fn unmatched_in(&self, cpp: &Spelling, rust: &Type) -> Option<String> {
        let record = match rust {
            Type::Scalar(_) | Type::Enum(_) => return None,
            Type::Array(element, _) => return self.unmatched_in(cpp, element),
            Type::Struct(record) => record,
        };
        let (name, fields) = self.analysis.records.fields(cpp)?;
        for (own, ty) in &record.fields {
            let Some(field) = fields.iter().find(|field| is_same_name(own, &field.name)) else {
                return Some(format!(
                    "`{}` has a field `{own}` in Rust, and the file's `{name}` has none",
                    record.name
                ));
            };
            if let Some(unmatched) = self.unmatched_in(&field.ty, ty) {
                return Some(unmatched);
            }
        }
        let missing = fields
            .iter()
            .find(|field| !record.fields.iter().any(|(own, _)| is_same_name(own, &field.name)))?;
        Some(format!(
            "the file's `{name}` has a field `{}`, and `{}` in Rust has none",
            missing.name, record.name
        ))
    }

    /// Whether the argument at a position reaches the kernel as plain pointers.
    pub(crate) fn takes_pointers(&self, position: usize, operand: &Operand) -> bool {
        let binding = self.analysis.parameter(position).map(|parameter| parameter.binding);
        let is_cuda = self.spec.language() == crate::source::Language::Cuda;
        is_cuda && (binding == Some(Binding::Declared) || matches!(operand, Operand::Struct(_)))
    }
}
