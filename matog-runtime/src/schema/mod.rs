//! A struct as data: its leaves and their types.

mod libraries;
mod scalar;
mod shape;
mod via;

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::scalar::Scalar;
pub(crate) use self::shape::Conversion;
pub use self::shape::{GpuArray, Phantom, Shape, ShapeArgument};
pub use self::via::Via;
use crate::Result;
use crate::error::ensure;
use crate::file::Digest;

/// The most leaves in one element. Compile time and the entry's parameters grow with them.
pub const MAX_LEAVES: usize = 512;

/// A type as a kernel sees it. Rust's offsets are no part of it, so it can go in a capture.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A fixed array, and its length.
    Array(Box<Type>, usize),
    /// A derived struct.
    Struct(Arc<Struct>),
    /// A derived enum.
    Enum(Arc<Enum>),
}

/// A derived enum, whose variants have no fields.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Enum {
    /// The Rust name, without its path.
    pub name: String,
    /// The integer that holds it.
    pub integer: Scalar,
    /// The name and the value of each variant, as declared.
    pub variants: Vec<(String, i128)>,
}

/// A derived struct.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Struct {
    /// The Rust name, without its path or arguments. That of a library's type starts with the crate, as in `glam::Vec3`.
    pub name: String,
    /// The arguments, if it is generic.
    pub arguments: Vec<TypeArgument>,
    /// The fields as declared. Those of a tuple struct are named `0`, `1` and so on.
    pub fields: Vec<(String, Type)>,
}

impl Struct {
    /// The crate of a library's type.
    pub(crate) fn library(&self) -> Option<&str> {
        self.name.split_once("::").map(|(library, _)| library)
    }

    /// Its name without any crate.
    pub(crate) fn short_name(&self) -> &str {
        self.name.split_once("::").map_or(&self.name, |(_, name)| name)
    }
}

/// An argument of a generic struct.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeArgument {
    /// A type argument.
    Type(Type),
    /// A const argument.
    Const(i64),
}

impl Type {
    pub(crate) fn of(shape: &Shape) -> Self {
        match shape {
            Shape::Scalar(scalar) => Self::Scalar(*scalar),
            Shape::Array { element, len } => Self::Array(Box::new(Self::of(element)), *len),
            Shape::Struct { name, arguments, fields, .. } => {
                let argument = |argument: &ShapeArgument| match argument {
                    ShapeArgument::Type(shape) => TypeArgument::Type(Self::of(shape)),
                    ShapeArgument::Const(value) => TypeArgument::Const(*value),
                };
                let field = |&(name, _, shape): &(&str, _, _)| (name.to_owned(), Self::of(shape));
                Self::Struct(Arc::new(Struct {
                    name: (*name).to_owned(),
                    arguments: arguments.iter().map(argument).collect(),
                    fields: fields.iter().map(field).collect(),
                }))
            }
            Shape::Enum { name, integer, variants, .. } => Self::Enum(Arc::new(Enum {
                name: (*name).to_owned(),
                integer: *integer,
                variants: variants.iter().map(|&(name, value)| (name.to_owned(), value)).collect(),
            })),
            Shape::Converted(conversion) => Self::of(conversion.stored),
        }
    }

    /// The scalar that it is, or that holds it if it is an enum.
    #[inline]
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Enum(enumeration) => Some(enumeration.integer),
            Self::Array(..) | Self::Struct(_) => None,
        }
    }

    /// The number of leaves, or `None` if an array has no elements, which C++ cannot declare.
    fn leaf_count(&self) -> Option<usize> {
        match self {
            Self::Scalar(_) | Self::Enum(_) => Some(1),
            Self::Array(_, 0) => None,
            Self::Array(element, len) => Some(element.leaf_count()?.saturating_mul(*len)),
            Self::Struct(record) => record
                .fields
                .iter()
                .try_fold(0_usize, |sum, (_, ty)| Some(sum.saturating_add(ty.leaf_count()?))),
        }
    }

    /// The number of [`Column`]s.
    pub(crate) fn column_count(&self) -> usize {
        match self {
            Self::Scalar(_) | Self::Enum(_) => 1,
            Self::Array(element, _) => element.column_count(),
            Self::Struct(record) => record.fields.iter().map(|(_, ty)| ty.column_count()).sum(),
        }
    }

    /// The size and alignment of the C++ type, and each leaf's offset in it.
    pub fn c_layout(&self) -> (usize, usize, Vec<usize>) {
        let parts: Vec<&Self> = match self {
            Self::Scalar(scalar) => return (scalar.size(), scalar.size(), vec![0]),
            Self::Enum(enumeration) => return Self::Scalar(enumeration.integer).c_layout(),
            Self::Array(element, len) => vec![element; *len],
            Self::Struct(record) => record.fields.iter().map(|(_, ty)| ty).collect(),
        };
        let mut size = 0_usize;
        let mut align = 1;
        let mut offsets = Vec::new();
        for part in parts {
            let (part_size, part_align, part_offsets) = part.c_layout();
            size = size.next_multiple_of(part_align);
            offsets.extend(part_offsets.iter().map(|offset| size + offset));
            size += part_size;
            align = align.max(part_align);
        }
        (size.next_multiple_of(align), align, offsets)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => f.write_str(scalar.rust_name()),
            Self::Enum(enumeration) => f.write_str(&enumeration.name),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Struct(record) if record.arguments.is_empty() => f.write_str(&record.name),
            Self::Struct(record) => {
                let arguments = record.arguments.iter().map(|argument| match argument {
                    TypeArgument::Type(ty) => ty.to_string(),
                    TypeArgument::Const(value) => value.to_string(),
                });
                write!(f, "{}<{}>", record.name, arguments.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// One scalar of an element.
#[derive(Debug)]
pub struct Leaf {
    /// How Rust reaches it, such as `pos[1]` or `inner.x`.
    pub path: String,
    /// Its type.
    pub scalar: Scalar,
}

/// The leaves that differ only in array indices, such as `pos[0]`, `pos[1]` and `pos[2]`. A kernel
/// picks the column at compile time, but may pick the leaf at run time.
#[derive(Debug)]
pub(crate) struct Column {
    /// The leaves, in row-major order of their indices.
    pub leaves: Vec<usize>,
}

/// An element type, flattened into leaves.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Type")]
pub struct Schema {
    /// The type.
    pub ty: Type,
    /// Identifies the type in plans.
    pub id: Digest,
    /// Depth first, in the order of declaration.
    pub leaves: Vec<Leaf>,
    pub(crate) columns: Vec<Column>,
}

impl Serialize for Schema {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.ty.serialize(serializer)
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl TryFrom<Type> for Schema {
    type Error = crate::Error;

    fn try_from(ty: Type) -> Result<Self> {
        let count = ty.leaf_count().unwrap_or(0);
        ensure!(count > 0, "`{ty}` holds an array of length 0, which a kernel cannot declare");
        ensure!(
            count <= MAX_LEAVES,
            "`{ty}` has {count} leaves (scalars, counting each element of an array field), and \
             the limit is {MAX_LEAVES}; make a long array field a dimension of the array"
        );
        let id = Digest::of(&ty);
        let mut schema = Self { ty: ty.clone(), id, leaves: Vec::new(), columns: Vec::new() };
        schema.flatten(&ty, String::new(), 0);
        Ok(schema)
    }
}

impl Schema {
    fn flatten(&mut self, ty: &Type, path: String, mut column: usize) {
        match ty {
            Type::Scalar(scalar) => {
                if column == self.columns.len() {
                    self.columns.push(Column { leaves: Vec::new() });
                }
                self.columns[column].leaves.push(self.leaves.len());
                self.leaves.push(Leaf { path, scalar: *scalar });
            }
            Type::Enum(enumeration) => self.flatten(&Type::Scalar(enumeration.integer), path, column),
            Type::Array(element, len) => {
                (0..*len).for_each(|i| self.flatten(element, format!("{path}[{i}]"), column));
            }
            Type::Struct(record) => {
                let dot = if path.is_empty() { "" } else { "." };
                for (name, field) in &record.fields {
                    self.flatten(field, format!("{path}{dot}{name}"), column);
                    column += field.column_count();
                }
            }
        }
    }

    /// The bytes of all leaves, without padding.
    pub(crate) fn leaf_bytes(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.scalar.size()).sum()
    }

    /// The type of the field that `path` names, and its first leaf.
    pub(crate) fn field(&self, path: &str) -> Result<(&Type, usize)> {
        let find = || {
            let first = *self.select(path).first()?;
            let mut ty = &self.ty;
            // The path is the start of a leaf's, so each of its steps exists.
            for step in path.split(['.', '[']).filter(|step| !step.is_empty()) {
                ty = match ty {
                    Type::Array(element, _) => element,
                    Type::Struct(record) => &record.fields.iter().find(|(name, _)| name == step)?.1,
                    Type::Scalar(_) | Type::Enum(_) => return None,
                };
            }
            Some((ty, first))
        };
        find().filter(|_| !path.is_empty()).ok_or_else(|| {
            if let Some((outer, _)) = path.rsplit_once(['.', '['])
                && let Ok((ty, _)) = self.field(outer)
            {
                return crate::Error::invalid(format_args!(
                    "`{}` has no field `{path}`; `{outer}` is `{ty}`",
                    self.ty
                ));
            }
            let names = Vec::from_iter(self.fields().into_iter().map(|(name, _)| name));
            let known = if self.ty.scalar().is_some() { "none".to_owned() } else { names.join(", ") };
            crate::Error::invalid(format_args!("`{}` has no field `{path}`; it has {known}", self.ty))
        })
    }

    /// The leaves of the field that `path` names.
    pub(crate) fn select(&self, path: &str) -> Vec<usize> {
        let within = |leaf: &Leaf| {
            let rest = leaf.path.strip_prefix(path);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        (0..self.leaves.len()).filter(|&leaf| within(&self.leaves[leaf])).collect()
    }

    /// Each field's name and leaves. An element with one field is shown by its leaves.
    pub fn fields(&self) -> Vec<(String, Vec<usize>)> {
        match &self.ty {
            Type::Struct(record) if record.fields.len() > 1 => {
                record.fields.iter().map(|(name, _)| (name.clone(), self.select(name))).collect()
            }
            _ => self.leaves.iter().zip(0..).map(|(leaf, index)| (leaf.path.clone(), vec![index])).collect(),
        }
    }

    /// The shortest list of paths that selects exactly these leaves.
    pub fn paths(&self, leaves: &[usize]) -> Vec<&str> {
        let mut paths: Vec<&str> = Vec::new();
        for &leaf in leaves {
            let path = self.leaves[leaf].path.as_str();
            let mut prefixes = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]);
            let whole = |prefix: &&str| {
                !prefix.is_empty() && self.select(prefix).iter().all(|leaf| leaves.contains(leaf))
            };
            let path = prefixes.find(whole).unwrap_or(path);
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn record(name: &str, fields: &[(&str, Type)]) -> Type {
        let fields = fields.iter().map(|(name, ty)| ((*name).to_owned(), ty.clone())).collect();
        Type::Struct(Arc::new(Struct { name: name.to_owned(), arguments: vec![], fields }))
    }

    /// `struct Mixed { flag: u8, pos: [f32; 3], time: f64 }`
    pub(crate) fn mixed() -> Arc<Schema> {
        let fields = [
            ("flag", Type::Scalar(Scalar::U8)),
            ("pos", Type::of(<[f32; 3]>::SHAPE)),
            ("time", Type::Scalar(Scalar::F64)),
        ];
        Arc::new(record("Mixed", &fields).try_into().unwrap())
    }

    #[test]
    fn leaves_and_columns_of_an_array_of_structs() {
        let pair = record("Pair", &[("a", Type::of(u8::SHAPE)), ("b", Type::of(<[i32; 2]>::SHAPE))]);
        let outer = record("Outer", &[("p", Type::Array(Box::new(pair), 2))]);
        let schema = Schema::try_from(outer).unwrap();
        let paths: Vec<_> = schema.leaves.iter().map(|leaf| leaf.path.as_str()).collect();
        assert_eq!(paths, ["p[0].a", "p[0].b[0]", "p[0].b[1]", "p[1].a", "p[1].b[0]", "p[1].b[1]"]);
        assert_eq!(schema.columns[0].leaves, [0, 3]);
        assert_eq!(schema.columns[1].leaves, [1, 2, 4, 5]);
        assert_eq!(schema.paths(&[0, 1, 2, 4]), ["p[0]", "p[1].b[0]"]);
    }

    #[test]
    fn each_kind_of_type_keeps_its_number_in_files() {
        let variants = vec![("A".to_owned(), -1)];
        let enumeration = Type::Enum(Arc::new(Enum { name: "E".to_owned(), integer: Scalar::I8, variants }));
        assert_eq!(Digest::of(&Type::of(<[u8; 2]>::SHAPE)), Digest::of(&[1_u8, 0, 2, 2]));
        assert_eq!(Digest::of(&record("S", &[])), Digest::of(&[2, 1, b'S', 0, 0]));
        assert_eq!(Digest::of(&enumeration), Digest::of(&[3, 1, b'E', 1, 1, 1, b'A', 1]));
    }

    #[test]
    fn c_layout_pads_as_c_does() {
        assert_eq!(mixed().ty.c_layout(), (24, 8, vec![0, 4, 8, 12, 16]));
    }

    #[test]
    fn limits_are_checked_before_any_leaf_is_listed() {
        let error = |ty: Type| Schema::try_from(ty).unwrap_err().to_string();
        assert!(Schema::try_from(Type::of(<[u8; 512]>::SHAPE)).is_ok());
        assert!(error(Type::of(<[u8; 513]>::SHAPE)).contains("513 leaves"));
        assert!(error(Type::of(<[u8; 1 << 40]>::SHAPE)).contains("the limit is 512"));
        assert!(error(Type::of(<[u8; 0]>::SHAPE)).contains("length 0"));
    }
}
