//! Moves values between Rust's representation and a device's, leaf by leaf, so that Rust's padding
//! is never read.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::layout::Mapping;
use crate::schema::{Conversion, GpuArray, Leaf, Scalar, Schema, Shape, Type};
use crate::{Error, ErrorKind, Result};

/// What matog knows of a Rust type.
pub(crate) struct HostType {
    pub(crate) schema: Arc<Schema>,
    /// Between Rust and the AoS record, in which transfers travel.
    pub(crate) to_record: Transcription,
    /// From Rust to the C++ struct, for an argument by value.
    pub(crate) to_struct: Transcription,
}

/// The schema of a Rust type.
pub fn schema_of<T: GpuArray>() -> Result<Arc<Schema>> {
    Ok(HostType::of::<T>()?.schema.clone())
}

impl HostType {
    pub(crate) fn of<T: GpuArray>() -> Result<&'static Self> {
        // Keyed by the shape's address: a shape is immutable and lives for ever.
        static KNOWN: Mutex<BTreeMap<usize, &'static HostType>> = Mutex::new(BTreeMap::new());
        let key = std::ptr::from_ref(T::SHAPE).addr();
        let mut known = KNOWN.lock();
        if let Some(host) = known.get(&key) {
            return Ok(host);
        }
        let host = Box::leak(Box::new(Self::new(T::SHAPE)?));
        known.insert(key, host);
        Ok(host)
    }

    fn new(shape: &'static Shape) -> Result<Self> {
        let schema = Arc::new(Schema::try_from(Type::of(shape))?);
        let record = Mapping::records(&schema);
        let mut in_record = schema.leaves.iter().zip(record.places.iter().map(|place| place.offset));
        let (size, _, offsets) = schema.ty.c_layout();
        let mut in_struct = schema.leaves.iter().zip(offsets);
        let to_record = Transcription::new(shape, record.element_bytes(), &mut in_record);
        let to_struct = Transcription::new(shape, size, &mut in_struct);
        Ok(Self { schema, to_record, to_struct })
    }
}

/// Values as records, with zeros for padding.
pub(crate) fn to_records<T: GpuArray>(values: &[T]) -> Result<Vec<u8>> {
    // SAFETY: the transcription is that of `T`.
    Ok(unsafe { HostType::of::<T>()?.to_record.bytes(values) })
}

/// Values as C structs, with zeros for padding.
pub(crate) fn to_structs<T: GpuArray>(values: &[T]) -> Result<Vec<u8>> {
    // SAFETY: the transcription is that of `T`.
    Ok(unsafe { HostType::of::<T>()?.to_struct.bytes(values) })
}

/// The values of whole C structs.
pub(crate) fn from_structs<T: GpuArray>(bytes: &[u8]) -> Result<Vec<T>> {
    // SAFETY: the transcription is that of `T`.
    unsafe { HostType::of::<T>()?.to_struct.values(bytes) }
}

/// An empty vector with room for `len`, or an error where `Vec` would abort.
pub(crate) fn host_vec<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    if values.try_reserve_exact(len).is_err() {
        return Err(Error::new(
            ErrorKind::OutOfMemory,
            format_args!("the host has too little memory for {len} elements"),
        ));
    }
    Ok(values)
}

/// Adjacent leaves that are adjacent on both sides.
struct Run {
    rust: usize,
    device: usize,
    bytes: usize,
}

/// A leaf that is an enum, and so has values that Rust must never see.
struct EnumLeaf {
    device: usize,
    integer: Scalar,
    /// Those of the variants, in ascending order.
    values: Vec<i128>,
    name: &'static str,
    path: String,
}

impl EnumLeaf {
    fn check(&self, record: &[u8], position: usize) -> Result<()> {
        let value = self.integer.integer(&record[self.device..]).expect("an enum is held by an integer");
        if self.values.binary_search(&value).is_ok() {
            return Ok(());
        }
        Err(invalid_value(
            position,
            &self.path,
            format_args!("{value}, which is no variant of `{}`", self.name),
        ))
    }
}

/// A field that the device holds as another type.
struct ConvertedField {
    rust: usize,
    conversion: &'static Conversion,
    /// Between that other type and its leaves in the whole record.
    stored: Transcription,
    /// That of its first leaf.
    path: String,
}

fn invalid_value(position: usize, path: &str, value: std::fmt::Arguments) -> Error {
    if path.is_empty() {
        return Error::invalid(format_args!("element {position} is {value}"));
    }
    Error::invalid(format_args!("in element {position}, `{path}` is {value}"))
}

/// The leaves that are still to come, each with its offset on the device.
type Leaves<'a, 'b> = &'a mut dyn Iterator<Item = (&'b Leaf, usize)>;

/// The copies that turn a Rust value into a device's record, or back.
#[derive(Default)]
pub(crate) struct Transcription {
    pub rust_size: usize,
    pub device_size: usize,
    runs: Vec<Run>,
    /// The offsets of the `bool`s in the Rust value.
    bools: Vec<usize>,
    enums: Vec<EnumLeaf>,
    converted: Vec<ConvertedField>,
}

impl Transcription {
    fn new(shape: &'static Shape, device_size: usize, leaves: Leaves) -> Self {
        let mut transcription = Self { rust_size: shape.size(), device_size, ..Self::default() };
        transcription.add(shape, 0, leaves);
        transcription.runs.sort_by_key(|run| run.rust);
        transcription.runs.dedup_by(|run, last| {
            let is_adjacent = last.rust + last.bytes == run.rust && last.device + last.bytes == run.device;
            if is_adjacent {
                last.bytes += run.bytes;
            }
            is_adjacent
        });
        transcription
    }

    /// Adds the part of the Rust value that starts at the offset `rust`.
    fn add(&mut self, shape: &'static Shape, rust: usize, leaves: Leaves) {
        const MATCHING: &str = "a schema has the leaves of its shape";
        match shape {
            Shape::Scalar(scalar) => {
                let (_, device) = leaves.next().expect(MATCHING);
                self.runs.push(Run { rust, device, bytes: scalar.size() });
                if *scalar == Scalar::Bool {
                    self.bools.push(rust);
                }
            }
            Shape::Enum { name, integer, variants, .. } => {
                let (leaf, device) = leaves.next().expect(MATCHING);
                self.runs.push(Run { rust, device, bytes: integer.size() });
                let mut values = Vec::from_iter(variants.iter().map(|(_, value)| *value));
                values.sort_unstable();
                self.enums.push(EnumLeaf {
                    device,
                    integer: *integer,
                    values,
                    name,
                    path: leaf.path.clone(),
                });
            }
            Shape::Array { element, len } => {
                for index in 0..*len {
                    self.add(element, rust + index * element.size(), leaves);
                }
            }
            Shape::Struct { fields, .. } => {
                for (_, offset, field) in *fields {
                    self.add(field, rust + offset, leaves);
                }
            }
            Shape::Converted(conversion) => {
                let first = leaves.next().expect(MATCHING);
                let mut own = std::iter::once(first).chain(leaves);
                let stored = Self::new(conversion.stored, self.device_size, &mut own);
                self.converted.push(ConvertedField { rust, conversion, stored, path: first.0.path.clone() });
            }
        }
    }

    /// That of values which are records of this size already.
    pub fn bytewise(size: usize) -> Self {
        let runs = vec![Run { rust: 0, device: 0, bytes: size }];
        Self { rust_size: size, device_size: size, runs, ..Self::default() }
    }

    /// Whether the Rust value itself holds an enum.
    pub fn has_enums(&self) -> bool {
        !self.enums.is_empty()
    }

    /// Whether the device holds a field as another type.
    pub fn has_conversions(&self) -> bool {
        !self.converted.is_empty()
    }

    /// Whether any record is a valid Rust value as it lies.
    pub fn is_in_place(&self) -> bool {
        self.bools.is_empty() && !self.has_enums() && self.keeps_offsets()
    }

    /// Whether that is so, and the Rust value has no padding.
    pub fn is_identity(&self) -> bool {
        self.is_in_place() && self.runs[0].bytes == self.rust_size
    }

    /// Whether every leaf has the same offset on both sides.
    pub fn keeps_offsets(&self) -> bool {
        !self.has_conversions()
            && self.rust_size == self.device_size
            && self.runs.iter().all(|run| run.rust == run.device)
    }

    /// # Safety
    ///
    /// This transcription was made for `T`.
    unsafe fn bytes<T>(&self, values: &[T]) -> Vec<u8> {
        let mut bytes = vec![0; values.len() * self.device_size];
        // SAFETY: the caller's, and there are as many values as records.
        unsafe { self.pack(values.as_ptr().cast(), &mut bytes) };
        bytes
    }

    /// The values of whole `records`.
    ///
    /// # Safety
    ///
    /// This transcription was made for `T`.
    pub unsafe fn values<T>(&self, records: &[u8]) -> Result<Vec<T>> {
        let len = records.len() / self.device_size;
        let mut values = host_vec::<T>(len)?;
        // SAFETY: the caller's, and this initialises as many values as there is room for.
        unsafe {
            self.unpack(records, values.as_mut_ptr().cast(), 0)?;
            values.set_len(len);
        }
        Ok(values)
    }

    /// Fills the leaves of whole `records` from as many values.
    ///
    /// # Safety
    ///
    /// `values` points to that many values of the type that this transcription was made for.
    pub unsafe fn pack(&self, values: *const u8, records: &mut [u8]) {
        if self.is_identity() {
            // SAFETY: the values have as many bytes as the records, and no padding.
            return records.copy_from_slice(unsafe { std::slice::from_raw_parts(values, records.len()) });
        }
        for (i, record) in records.chunks_exact_mut(self.device_size).enumerate() {
            // SAFETY: there is a value for each record.
            unsafe { self.pack_one(values.add(i * self.rust_size), record) };
        }
    }

    /// # Safety
    ///
    /// As for [`Self::pack`], with one value.
    #[inline]
    unsafe fn pack_one(&self, value: *const u8, record: &mut [u8]) {
        for run in &self.runs {
            // SAFETY: a run covers only leaves of the value, which are initialised.
            let leaves = unsafe { std::slice::from_raw_parts(value.add(run.rust), run.bytes) };
            record[run.device..][..run.bytes].copy_from_slice(leaves);
        }
        for ConvertedField { rust, conversion, stored, .. } in &self.converted {
            // SAFETY: the field lies there, and converts to a value of the type that `stored` was made for.
            unsafe { (conversion.to_stored)(value.add(*rust), &mut |value| stored.pack_one(value, record)) };
        }
    }

    /// Writes a valid value for each of the whole `records`, the first of which is at position `first` of its array.
    ///
    /// It fails at the first record that is no such value. Values that were valid before are still valid then.
    ///
    /// # Safety
    ///
    /// `values` is valid for writing that many values of the type that this transcription was made
    /// for.
    pub unsafe fn unpack(&self, records: &[u8], values: *mut u8, first: usize) -> Result<()> {
        if self.is_identity() {
            // SAFETY: the values have as many bytes as the records, which cannot overlap them.
            unsafe { values.copy_from_nonoverlapping(records.as_ptr(), records.len()) };
            return Ok(());
        }
        for (i, record) in records.chunks_exact(self.device_size).enumerate() {
            // SAFETY: there is room for a value for each record.
            unsafe { self.unpack_one(record, values.add(i * self.rust_size), first + i) }?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Self::unpack`], with one record.
    #[inline]
    unsafe fn unpack_one(&self, record: &[u8], value: *mut u8, position: usize) -> Result<()> {
        for leaf in &self.enums {
            leaf.check(record, position)?;
        }
        for run in &self.runs {
            let leaves = &record[run.device..][..run.bytes];
            // SAFETY: the run lies within the value, which `record` cannot overlap.
            unsafe { value.add(run.rust).copy_from_nonoverlapping(leaves.as_ptr(), run.bytes) };
        }
        for &at in &self.bools {
            // SAFETY: the byte lies within the value, and has just been written.
            unsafe { value.add(at).write(u8::from(value.add(at).read() != 0)) };
        }
        // A conversion may fail or panic, so these come after the `bool`s are valid.
        for ConvertedField { rust, conversion, stored, path } in &self.converted {
            // SAFETY: the field lies there, and the closure writes a value of the type that it is stored as.
            let converts = unsafe {
                (conversion.from_stored)(value.add(*rust), &|room| stored.unpack_one(record, room, position))
            }?;
            if !converts {
                let name = (conversion.name)();
                return Err(invalid_value(position, path, format_args!("part of no valid `{name}`")));
            }
        }
        Ok(())
    }
}
