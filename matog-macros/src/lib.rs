//! `#[derive(GpuArray)]` and `#[derive(Arguments)]`. Depend on `matog`, which re-exports them.
//!
//! The first describes a struct as a constant. It knows no layout and no C++.

mod arguments;
mod expand;
mod parse;
mod validate;

/// Lets a struct be the element of a `matog::Array`, and be named in a kernel.
///
/// The struct may have named or tuple fields, and type or const parameters. A field is an integer
/// of 8 to 64 bits, a float, a `bool`, a fixed array of these, or another derived struct.
///
/// A kernel can store any value in any field, so derive this only where every value is valid.
#[proc_macro_derive(GpuArray)]
pub fn derive_gpu_array(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    let checked = parse::record(&input).and_then(|record| {
        validate::record(&record)?;
        Ok(record)
    });
    match checked {
        Ok(record) => expand::record(&record),
        Err(error) => expand::fallback(&input, &error),
    }
    .into()
}

/// Lets a struct of a kernel's arguments be passed as one, for a C++ struct that holds pointers.
///
/// Each field is anything that a launch takes as an argument, and has the name of its C++ field.
#[proc_macro_derive(Arguments)]
pub fn derive_arguments(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    arguments::implementation(&input).unwrap_or_else(|error| error.to_compile_error()).into()
}
