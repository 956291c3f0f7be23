//! Has the compiler check that a kernel's own struct has its leaves where a layout puts them.

use super::names::identifier;
use super::structs::Structs;
use super::text::emit;
use crate::layout::Placement;
use crate::schema::Type;

/// Declares a class like `NaturalPointee` of `arguments.h`, for an array of `ty` whose leaves have this placement.
pub(super) fn declare_pointee(
    out: &mut String,
    name: &str,
    structs: &Structs,
    ty: &Type,
    placement: &Placement,
) {
    let Placement { size, offsets } = placement;
    let mut conditions =
        vec!["matog::matches<matog_U, matog_R>".to_owned(), format!("(sizeof(matog_U) == {size})")];
    add_conditions(&mut conditions, structs, ty, "matog_U", offsets, 0);
    emit!(out, "struct {name} {{\n    static constexpr bool is_natural = false;");
    emit!(out, "    template <class> static constexpr unsigned long long size = {size};");
    emit!(out, "    template <class matog_U, class matog_R> static constexpr bool may_be = requires {{");
    for condition in conditions {
        emit!(out, "        requires {condition};");
    }
    emit!(out, "    }};\n}};");
}

/// The conditions on `cpp`, which starts at the byte `start` of an element, for the leaves of `ty` to lie at `offsets`.
fn add_conditions(
    out: &mut Vec<String>,
    structs: &Structs,
    ty: &Type,
    cpp: &str,
    offsets: &[usize],
    start: usize,
) {
    let first = |offsets: &[usize]| offsets.iter().copied().min().unwrap_or(start);
    let (_, _, natural) = ty.c_layout();
    match ty {
        Type::Struct(record) => {
            let mut rest = offsets;
            for (field, ty) in &record.fields {
                let field = identifier(field);
                let (own, later) = rest.split_at(ty.c_layout().2.len());
                out.push(format!("(MATOG_OFFSET({cpp}, {field}) == {})", first(own) - start));
                let cpp = format!("matog::Plain<decltype({cpp}::{field})>");
                add_conditions(out, structs, ty, &cpp, own, first(own));
                rest = later;
            }
        }
        Type::Array(element, len) if has_struct(element) => {
            let cpp = format!("matog::ElementOf<{cpp}>");
            for (index, own) in offsets.chunks(offsets.len() / len).enumerate() {
                out.push(format!("({index} * sizeof({cpp}) == {})", first(own) - start));
                add_conditions(out, structs, element, &cpp, own, first(own));
            }
        }
        _ => {
            let is_contiguous = natural.iter().map(|offset| start + offset).eq(offsets.iter().copied());
            out.push(format!("({is_contiguous} && matog::has_layout<{cpp}, {}>)", structs.spelling(ty)));
        }
    }
}

fn has_struct(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) | Type::Enum(_) => false,
        Type::Array(element, _) => has_struct(element),
        Type::Struct(_) => true,
    }
}
