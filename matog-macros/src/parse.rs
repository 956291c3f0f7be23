//! Reduces the derive's input to a struct and its fields, or to an enum and its variants.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Data, DataEnum, DataStruct, DeriveInput, Error, Fields, Generics, Ident, Member, Meta, Result,
    Token, Type,
};

use crate::attributes::{self, Options};

const INTEGERS: [&str; 10] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "isize", "usize"];

pub(crate) enum Item<'a> {
    Record(Record<'a>),
    Enum(Enum<'a>),
}

pub(crate) struct Record<'a> {
    pub name: &'a Ident,
    pub generics: &'a Generics,
    /// The fields that hold data.
    pub fields: Vec<Field<'a>>,
    /// The types of the fields that are written as `PhantomData`.
    pub phantoms: Vec<&'a Type>,
    /// The type parameters of which no value is stored.
    pub markers: Vec<Ident>,
}

pub(crate) struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    /// The type that it converts to and from, if it is not stored as it is.
    pub via: Option<Type>,
}

impl Field<'_> {
    /// The type that a kernel sees.
    pub fn stored(&self) -> &Type {
        self.via.as_ref().unwrap_or(self.ty)
    }
}

pub(crate) struct Enum<'a> {
    pub name: &'a Ident,
    pub generics: &'a Generics,
    /// The integer of its `repr`.
    pub integer: Ident,
    pub variants: Vec<&'a Ident>,
}

pub(crate) fn item<'a>(input: &'a DeriveInput, options: &Options) -> Result<Item<'a>> {
    for marker in &options.markers {
        if !input.generics.type_params().any(|parameter| parameter.ident == *marker) {
            let message = format!("`{}` has no type parameter `{marker}`", input.ident);
            return Err(Error::new_spanned(marker, message));
        }
    }
    match &input.data {
        Data::Struct(data) => record(input, data, options).map(Item::Record),
        Data::Enum(data) => enumeration(input, data).map(Item::Enum),
        Data::Union(_) => Err(Error::new_spanned(
            &input.ident,
            "a union cannot derive `GpuArray`; store its bits as an integer field",
        )),
    }
}

fn record<'a>(input: &'a DeriveInput, data: &'a DataStruct, options: &Options) -> Result<Record<'a>> {
    let mut fields = Vec::new();
    let mut phantoms = Vec::new();
    for (member, field) in data.fields.members().zip(&data.fields) {
        let via = attributes::via(&field.attrs)?;
        if via.is_none() && is_phantom(&field.ty) {
            phantoms.push(&field.ty);
        } else {
            fields.push(Field { member, ty: &field.ty, via });
        }
    }
    let mut markers = options.markers.clone();
    for parameter in input.generics.type_params() {
        let is_in = |ty: &Type| mentions(ty.to_token_stream(), &parameter.ident);
        // A macro may name a parameter that its arguments do not show.
        let is_written = data.fields.iter().any(|field| is_in(&field.ty));
        if is_written && !fields.iter().map(Field::stored).any(is_in) {
            markers.push(parameter.ident.clone());
        }
    }
    Ok(Record { name: &input.ident, generics: &input.generics, fields, phantoms, markers })
}

fn is_phantom(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => is_phantom(&group.elem),
        Type::Paren(paren) => is_phantom(&paren.elem),
        Type::Path(path) => path.path.segments.last().is_some_and(|last| last.ident == "PhantomData"),
        _ => false,
    }
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

fn enumeration<'a>(input: &'a DeriveInput, data: &'a DataEnum) -> Result<Enum<'a>> {
    let name = &input.ident;
    if data.variants.is_empty() {
        return Err(Error::new_spanned(name, "an enum that derives `GpuArray` needs at least one variant"));
    }
    for variant in &data.variants {
        attributes::refuse(&variant.attrs, "a variant")?;
        if !matches!(variant.fields, Fields::Unit) {
            let message = "a variant of an enum that derives `GpuArray` cannot have fields; put them in a \
                           struct beside the enum";
            return Err(Error::new_spanned(&variant.fields, message));
        }
    }
    let Some(integer) = integer_repr(&input.attrs)? else {
        let message =
            "an enum that derives `GpuArray` needs an integer `repr` of 8 to 64 bits, such as `#[repr(u8)]`";
        return Err(Error::new_spanned(name, message));
    };
    let variants = data.variants.iter().map(|variant| &variant.ident).collect();
    Ok(Enum { name, generics: &input.generics, integer, variants })
}

fn integer_repr(attributes: &[Attribute]) -> Result<Option<Ident>> {
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        for hint in attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)? {
            if INTEGERS.iter().any(|integer| hint.path().is_ident(integer)) {
                return Ok(hint.path().get_ident().cloned());
            }
        }
    }
    Ok(None)
}
