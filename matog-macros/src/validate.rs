//! Refuses what syntax alone shows to be unsupported. Named types are left to the trait bound,
//! which sees through aliases.

use syn::{Error, Result, Type};

use crate::parse::Record;

const ALLOWED: &str = "a field is an integer of 8 to 64 bits, a float, a `bool`, a fixed array of \
                       these, or a struct or an enum that derives `GpuArray`";

pub(crate) fn record(record: &Record) -> Result<()> {
    if record.fields.is_empty() {
        let message = "a struct that derives `GpuArray` needs at least one field that holds data";
        return Err(Error::new_spanned(record.name, message));
    }
    record.fields.iter().try_for_each(|own| field(own.stored()))
}

fn field(ty: &Type) -> Result<()> {
    let kind = match ty {
        Type::Array(array) => return field(&array.elem),
        Type::Group(group) => return field(&group.elem),
        Type::Paren(paren) => return field(&paren.elem),
        Type::Path(_) | Type::Macro(_) => return Ok(()),
        Type::Reference(_) => "a reference",
        Type::Ptr(_) => "a pointer",
        Type::Slice(_) => "a slice",
        Type::Tuple(_) => "a tuple",
        _ => "this type",
    };
    let message = format!("{kind} cannot be stored in a GPU array; {ALLOWED}");
    Err(Error::new_spanned(ty, message))
}
