//! `#[derive(GpuArray)]` and `#[derive(Arguments)]`. Depend on `matog`, which re-exports them.
//!
//! The first describes a struct or an enum as a constant. It knows no layout and no C++.

mod arguments;
mod attributes;
mod expand;
mod parse;
mod validate;

use proc_macro2::TokenStream;

use crate::attributes::Options;
use crate::parse::Item;

/// Lets a struct or an enum be the element of a `matog::Array`, and be named in a kernel.
///
/// A struct may have named or tuple fields, and type or const parameters. A field is an integer
/// of 8 to 64 bits, a float, a `bool`, a fixed array of these, or another type that implements
/// `GpuArray`. A kernel does not see a `PhantomData` field, or a type parameter that only such
/// fields name.
///
/// An enum needs an integer `repr`, and its variants have no fields. Downloading a value that is
/// no variant is an error.
///
/// A kernel can store any value in any other field, so derive this only where every value is valid.
///
/// | `#[gpu_array(..)]` | On | Meaning |
/// |---|---|---|
/// | `via = "Stored"` | a field | The device holds a `Stored` in its place. The field's type must be `Copy` and `Into<Stored>`, and `Stored` must be `TryInto` the field's type. |
/// | `marker = "Unit"` | a struct | The type parameter `Unit` is only a marker, although the struct passes it on to a field's type. |
/// | `crate = "engine::matog"` | a struct or an enum | Where `matog` is, if it is reached through a re-export. |
#[proc_macro_derive(GpuArray, attributes(gpu_array))]
pub fn derive_gpu_array(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    let mut options = Options::default();
    let derived = options.read(&input.attrs).and_then(|()| gpu_array(&input, &options));
    derived.unwrap_or_else(|error| expand::fallback(&input, &error, &options.matog)).into()
}

fn gpu_array(input: &syn::DeriveInput, options: &Options) -> syn::Result<TokenStream> {
    match parse::item(input, options)? {
        Item::Record(record) => {
            validate::record(&record)?;
            Ok(expand::record(&record, &options.matog))
        }
        Item::Enum(enumeration) => Ok(expand::enumeration(&enumeration, &options.matog)),
    }
}

/// Lets a struct of a kernel's arguments be passed as one, for a C++ struct that holds pointers.
///
/// Each field is anything that a launch takes as an argument, and has the name of its C++ field.
///
/// `#[gpu_array(crate = "engine::matog")]` on the struct says where `matog` is, if it is reached through a re-export.
#[proc_macro_derive(Arguments, attributes(gpu_array))]
pub fn derive_arguments(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    arguments::implementation(&input).unwrap_or_else(|error| error.to_compile_error()).into()
}
