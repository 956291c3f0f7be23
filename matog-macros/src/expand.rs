//! Emits the `GpuArray` implementation.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, GenericParam, Generics, Ident, Member, parse_quote};

use crate::parse::Record;

pub(crate) fn record(record: &Record) -> TokenStream {
    let fields = record.fields.iter().map(|(member, ty)| {
        let name = match member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        };
        // The only mention of the field's type, so an unsupported one is reported once.
        let shape = quote_spanned!(ty.span()=> <#ty as ::matog::GpuArray>::SHAPE);
        quote!((#name, ::core::mem::offset_of!(Self, #member), #shape))
    });
    let arguments = record.generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. }) => Some(quote!(
            ::matog::__derive::ShapeArgument::Type(<#ident as ::matog::GpuArray>::SHAPE)
        )),
        GenericParam::Const(syn::ConstParam { ident, .. }) => {
            Some(quote!(::matog::__derive::ShapeArgument::Const(#ident as i64)))
        }
        GenericParam::Lifetime(_) => None,
    });
    let name = record.name.unraw().to_string();
    let shape = quote!(&::matog::__derive::Shape::Struct {
        name: #name,
        size: ::core::mem::size_of::<Self>(),
        arguments: &[#(#arguments),*],
        fields: &[#(#fields),*],
    });
    implementation(record.name, record.generics, &shape)
}

/// The error, and an implementation that keeps uses of the type from adding errors of their own.
/// The crate does not compile, so the shape is never read.
pub(crate) fn fallback(input: &DeriveInput, error: &Error) -> TokenStream {
    let mut tokens = error.to_compile_error();
    let shape = quote!(<u8 as ::matog::GpuArray>::SHAPE);
    tokens.extend(implementation(&input.ident, &input.generics, &shape));
    tokens
}

fn implementation(name: &Ident, generics: &Generics, shape: &TokenStream) -> TokenStream {
    let mut generics = generics.clone();
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::matog::GpuArray));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    // The shape lists every field at the offset that the compiler gave it, and each field's type
    // is itself `GpuArray`: that is the trait's whole contract.
    quote! {
        #[automatically_derived]
        unsafe impl #parameters ::matog::GpuArray for #name #arguments #bounds {
            const SHAPE: &'static ::matog::__derive::Shape = #shape;
        }
    }
}
