//! The structs that stand for CUDA's vectors, such as `float3`.

use super::names::identifier;
use super::text::emit;
use crate::schema::{Scalar, Struct, Type};

const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// The scalar of a struct that stands for a vector such as `float3`: it has up to four of that one, and any that is
/// named as a vector's component is in that component's place.
pub(super) fn lane_scalar(record: &Struct) -> Option<Scalar> {
    let (_, first @ Type::Scalar(scalar)) = record.fields.first()? else { return None };
    let is_lane = |(index, (name, ty)): (usize, &(String, Type))| {
        ty == first && COMPONENTS.get(index).is_some_and(|own| own == name || !COMPONENTS.contains(&&**name))
    };
    record.fields.iter().enumerate().all(is_lane).then_some(*scalar)
}

/// If a struct is a library's vector, declares the members by which its values convert to and from CUDA's vector.
///
/// The conversions are templates, so that a proxy, which converts to both types, never has two ways to either.
pub(super) fn conversion_members(out: &mut String, name: &str, record: &Struct) {
    let Some(scalar) = record.library().and(lane_scalar(record)) else { return };
    let scalar = scalar.cuda_name();
    let lanes = format!("{scalar}[{}]", record.fields.len());
    let fields = Vec::from_iter(record.fields.iter().map(|(field, _)| identifier(field)));
    let list = |item: &dyn Fn(&str, &str) -> String| {
        let items = fields.iter().zip(COMPONENTS).map(|(field, component)| item(field, component));
        Vec::from_iter(items).join(", ")
    };
    let parameters = list(&|_, component| format!("{scalar} matog_{component}"));
    let from_parameters = list(&|field, component| format!("{field}(matog_{component})"));
    let from_vector = list(&|field, component| format!("{field}(matog_v.{component})"));
    let template = format!("template <matog::VectorFor<{lanes}> matog_V>");
    emit!(out, "    {name}() = default;");
    emit!(out, "    constexpr MATOG_INLINE {name}({parameters}) : {from_parameters} {{}}");
    emit!(out, "    {template} constexpr MATOG_INLINE {name}(const matog_V& matog_v) : {from_vector} {{}}");
    emit!(
        out,
        "    {template} MATOG_INLINE operator matog_V() const {{ return {{{}}}; }}",
        fields.join(", ")
    );
    for operator in ["+=", "-=", "*=", "/="] {
        emit!(
            out,
            "    template <class matog_B, class matog_V = typename matog::Compounded<{lanes}, {lanes}>::Type>
        requires requires(matog_V& matog_v, matog_B&& matog_b) {{ matog_v {operator} static_cast<matog_B&&>(matog_b); }}
    MATOG_INLINE {name}& operator{operator}(matog_B&& matog_b) {{
        matog_V matog_v = *this;
        matog_v {operator} static_cast<matog_B&&>(matog_b);
        return *this = matog_v;
    }}"
        );
    }
}
