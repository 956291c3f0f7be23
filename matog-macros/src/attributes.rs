//! Reads the `#[gpu_array(..)]` attributes.

use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::{Attribute, Ident, LitStr, Path, Result, Type, parse_quote};

/// The options of a struct or an enum.
pub(crate) struct Options {
    /// Where derived code finds the crate `matog`.
    pub matog: Path,
    /// The type parameters that are stated to be markers.
    pub markers: Vec<Ident>,
}

impl Default for Options {
    fn default() -> Self {
        Self { matog: parse_quote!(::matog), markers: Vec::new() }
    }
}

impl Options {
    /// Adds what the attributes say. After an error, it still has the options that came before the mistake.
    pub fn read(&mut self, attributes: &[Attribute]) -> Result<()> {
        let mut has_path = false;
        for_each_option(attributes, |option| {
            if option.path.is_ident("crate") {
                if has_path {
                    return Err(option.error("`crate` is given twice"));
                }
                self.matog = quoted(&option, "crate = \"engine::matog\"")?;
                has_path = true;
            } else if option.path.is_ident("marker") {
                self.markers.push(quoted(&option, "marker = \"Unit\"")?);
            } else {
                return Err(option.error("on a type, `gpu_array` takes only `crate` and `marker`"));
            }
            Ok(())
        })
    }
}

/// The type that a field is stored as, if its attributes name one.
pub(crate) fn via(attributes: &[Attribute]) -> Result<Option<Type>> {
    let mut stored = None;
    for_each_option(attributes, |option| {
        if !option.path.is_ident("via") {
            return Err(option.error("on a field, `gpu_array` takes only `via`"));
        }
        if stored.is_some() {
            return Err(option.error("`via` is given twice"));
        }
        stored = Some(quoted(&option, "via = \"[f32; 3]\"")?);
        Ok(())
    })?;
    Ok(stored)
}

/// Fails if a part of a type, such as a variant, has an option.
pub(crate) fn refuse(attributes: &[Attribute], part: &str) -> Result<()> {
    for_each_option(attributes, |option| Err(option.error(format!("`gpu_array` takes no option on {part}"))))
}

fn for_each_option(
    attributes: &[Attribute],
    mut visit: impl FnMut(ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    let mut own = attributes.iter().filter(|attribute| attribute.path().is_ident("gpu_array"));
    own.try_for_each(|attribute| attribute.parse_nested_meta(&mut visit))
}

/// An option's value, which is Rust code in a string.
fn quoted<T: Parse>(option: &ParseNestedMeta, example: &str) -> Result<T> {
    let text = option.value().and_then(|value| value.parse::<LitStr>());
    let value = text.and_then(|text| text.parse());
    value.map_err(|_| option.error(format!("write this option as in `{example}`")))
}
