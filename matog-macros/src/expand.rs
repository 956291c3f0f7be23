//! Emits the `GpuArray` implementation.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, GenericParam, Generics, Ident, Member, Path, parse_quote};

use crate::parse::{Enum, Field, Record};

pub(crate) fn record(record: &Record, matog: &Path) -> TokenStream {
    let fields = record.fields.iter().map(|field| {
        let Field { member, ty, via } = field;
        let name = match member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        };
        // The only mention of the field's type, so an unsupported one is reported once.
        let shape = match via {
            Some(stored) => quote_spanned!(ty.span()=> <#ty as #matog::__derive::Via<#stored>>::CONVERTED),
            None => quote_spanned!(ty.span()=> <#ty as #matog::GpuArray>::SHAPE),
        };
        quote!((#name, ::core::mem::offset_of!(Self, #member), #shape))
    });
    let arguments = record.generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. }) if !record.markers.contains(ident) => {
            Some(quote!(#matog::__derive::ShapeArgument::Type(<#ident as #matog::GpuArray>::SHAPE)))
        }
        GenericParam::Const(syn::ConstParam { ident, .. }) => {
            Some(quote!(#matog::__derive::ShapeArgument::Const(#ident as i64)))
        }
        GenericParam::Type(_) | GenericParam::Lifetime(_) => None,
    });
    // A download leaves these fields alone, so each must be the real `PhantomData`, and not a type of that name.
    let checks = record
        .phantoms
        .iter()
        .map(|ty| quote_spanned!(ty.span()=> let () = <#ty as #matog::__derive::Phantom>::CHECK;));
    let name = record.name.unraw().to_string();
    let shape = quote!({
        #(#checks)*
        &#matog::__derive::Shape::Struct {
            name: #name,
            size: ::core::mem::size_of::<Self>(),
            arguments: &[#(#arguments),*],
            fields: &[#(#fields),*],
        }
    });
    implementation(record.name, &bounded(record, matog), &shape, matog)
}

/// The struct's generics, with what the implementation needs of them.
fn bounded(record: &Record, matog: &Path) -> Generics {
    let mut generics = record.generics.clone();
    for parameter in generics.type_params_mut() {
        if !record.markers.contains(&parameter.ident) {
            parameter.bounds.push(parse_quote!(#matog::GpuArray));
        }
    }
    // Whether a field converts may depend on the arguments.
    if !generics.params.is_empty() {
        for Field { ty, via, .. } in &record.fields {
            if let Some(stored) = via {
                let converts = parse_quote!(#ty: #matog::__derive::Via<#stored>);
                generics.make_where_clause().predicates.push(converts);
            }
        }
    }
    generics
}

pub(crate) fn enumeration(enumeration: &Enum, matog: &Path) -> TokenStream {
    let integer = &enumeration.integer;
    let name = enumeration.name.unraw().to_string();
    let variants = enumeration.variants.iter().map(|variant| {
        let name = variant.unraw().to_string();
        quote!((#name, Self::#variant as ::core::primitive::i128))
    });
    let shape = quote!(&#matog::__derive::Shape::Enum {
        name: #name,
        size: ::core::mem::size_of::<Self>(),
        integer: <::core::primitive::#integer as #matog::GpuArray>::SHAPE.scalar(),
        variants: &[#(#variants),*],
    });
    implementation(enumeration.name, enumeration.generics, &shape, matog)
}

/// The error, and an implementation that keeps uses of the type from adding errors of their own.
/// The crate does not compile, so the shape is never read.
pub(crate) fn fallback(input: &DeriveInput, error: &Error, matog: &Path) -> TokenStream {
    let mut tokens = error.to_compile_error();
    let shape = quote!(<u8 as #matog::GpuArray>::SHAPE);
    tokens.extend(implementation(&input.ident, &input.generics, &shape, matog));
    tokens
}

fn implementation(name: &Ident, generics: &Generics, shape: &TokenStream, matog: &Path) -> TokenStream {
    let (parameters, arguments, bounds) = generics.split_for_impl();
    // The shape lists every field that holds data at the offset that the compiler gave it, with the shape of
    // its own type, or every variant with the value that the compiler gave it: that is the trait's whole contract.
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #matog::GpuArray for #name #arguments #bounds {
            const SHAPE: &'static #matog::__derive::Shape = #shape;
        }
    }
}
