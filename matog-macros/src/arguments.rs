//! Emits the `Arguments` implementation.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, Result};

use crate::attributes::{self, Options};

pub(crate) fn implementation(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new_spanned(name, "only a struct with named fields can derive `Arguments`"));
    };
    let mut options = Options::default();
    options.read(&input.attrs)?;
    if let Some(marker) = options.markers.first() {
        return Err(Error::new_spanned(marker, "`Arguments` takes no `marker`; remove the option"));
    }
    let matog = &options.matog;
    let mut gathered = Vec::new();
    for field in &fields.named {
        attributes::refuse(&field.attrs, "a field of a struct of arguments")?;
        let Some(member) = &field.ident else { continue };
        let text = member.unraw().to_string();
        gathered.push(quote_spanned!(field.ty.span()=> #matog::__derive::field(#text, &self.#member)));
    }
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    // A reference lets one struct serve many launches.
    let implementations = [quote!(#name #arguments), quote!(&mut #name #arguments)].map(|target| {
        quote! {
            #[automatically_derived]
            impl #parameters #matog::Arguments for #target #bounds {}
        }
    });
    Ok(quote! {
        #(#implementations)*

        #[automatically_derived]
        impl #parameters #matog::__derive::Gather for #name #arguments #bounds {
            fn gather<'matog>(&'matog self, gathered: &mut #matog::__derive::Gathered<'matog>) -> #matog::Result<()> {
                gathered.add_struct(&[#(#gathered),*])
            }
        }

        #[automatically_derived]
        impl #parameters #matog::__derive::Gather for &mut #name #arguments #bounds {
            fn gather<'matog>(&'matog self, gathered: &mut #matog::__derive::Gathered<'matog>) -> #matog::Result<()> {
                #matog::__derive::Gather::gather(&**self, gathered)
            }
        }
    })
}
