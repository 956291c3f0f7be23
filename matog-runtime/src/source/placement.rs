//! Where C++ puts the leaves of a kernel's own struct, which vectors and attributes may align more than Rust does.
//!
//! This goes by tokens alone. The generated code has the compiler check the result, so a mistake here is an error, and
//! never a wrong address.

use super::records::{Field, Records, Spelling, is_same_name};
use crate::layout::{MAX_STRUCT_BYTES, Placement};
use crate::schema::{Struct, Type};

/// The placement of a type, and its alignment.
type Aligned = (Placement, usize);

impl Records {
    /// Where the leaves of `rust` lie in the struct that `pointer` points to, if the file's tokens tell.
    pub fn placement(&self, pointer: &Spelling, rust: &Type) -> Option<Placement> {
        let Type::Struct(record) = rust else { return None };
        let (_, fields) = self.fields(pointer)?;
        let (placement, _) = self.place_struct(&self.resolve(pointer), fields, record)?;
        Some(placement)
    }

    fn place_struct(&self, cpp: &Spelling, fields: &[Field], record: &Struct) -> Option<Aligned> {
        let mut offsets = vec![Vec::new(); record.fields.len()];
        let mut size = 0_usize;
        let mut align = self.stated_alignment(cpp).max(1);
        for field in fields {
            let index = record.fields.iter().position(|(name, _)| is_same_name(name, &field.name))?;
            let ty = self.resolve(&field.ty);
            let (own, own_align) = self.place(&ty, ty.extents.len(), &record.fields[index].1)?;
            let own_align = own_align.max(ty.align).min(MAX_STRUCT_BYTES);
            size = size.next_multiple_of(own_align);
            offsets[index] = Vec::from_iter(own.offsets.iter().map(|offset| size + offset));
            size += own.size;
            align = align.max(own_align);
        }
        let size = size.checked_next_multiple_of(align).filter(|size| *size <= MAX_STRUCT_BYTES)?;
        Some((Placement { size, offsets: offsets.concat() }, align))
    }

    /// `rank` is the number of array dimensions of `cpp` that have not been entered.
    fn place(&self, cpp: &Spelling, rank: usize, rust: &Type) -> Option<Aligned> {
        match rust {
            Type::Array(element, len) if rank > 0 => {
                let (Placement { size, offsets }, align) = self.place(cpp, rank - 1, element)?;
                let starts = (0..*len).map(|index| index * size);
                let offsets =
                    starts.flat_map(|start| offsets.iter().map(move |offset| start + offset)).collect();
                Some((Placement { size: size * len, offsets }, align))
            }
            Type::Struct(record) if let Some((_, fields)) = self.fields(cpp) => {
                self.place_struct(cpp, fields, record)
            }
            _ => {
                let (size, align, offsets) = rust.c_layout();
                let own_align =
                    if cpp.pointers > 0 { 0 } else { self.stated_alignment(cpp).max(vector_alignment(cpp)) };
                Some((Placement { size, offsets }, align.max(own_align)))
            }
        }
    }
}

/// The alignment of one of CUDA's vectors where that is more than its scalar's, or 0.
fn vector_alignment(ty: &Spelling) -> usize {
    match (ty.vector(), &ty.words[..]) {
        (Some((scalar, lanes @ (2 | 4))), _) => (scalar.size() * lanes).min(16),
        (_, [word]) => match &**word {
            "half2" | "__half2" | "nv_bfloat162" | "__nv_bfloat162" => 4,
            "cuComplex" | "cuFloatComplex" => 8,
            "cuDoubleComplex" => 16,
            _ => 0,
        },
        _ => 0,
    }
}
