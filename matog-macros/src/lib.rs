//! `#[derive(GpuArray)]`. Depend on `matog`, which re-exports it.
//!
//! The derive describes a struct as a constant. It knows no layout and no C++.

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
