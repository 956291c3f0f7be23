//! Reduces the derive's input to a struct and its fields.

use syn::{Data, DeriveInput, Error, Generics, Ident, Member, Result, Type};

pub(crate) struct Record<'a> {
    pub name: &'a Ident,
    pub generics: &'a Generics,
    pub fields: Vec<(Member, &'a Type)>,
}

pub(crate) fn record(input: &DeriveInput) -> Result<Record<'_>> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(
            &input.ident,
            "only a struct can derive `GpuArray`; store an enum or a union as an integer field",
        ));
    };
    let types = data.fields.iter().map(|field| &field.ty);
    Ok(Record {
        name: &input.ident,
        generics: &input.generics,
        fields: data.fields.members().zip(types).collect(),
    })
}
