//! Moves values between Rust's representation and a device's, leaf by leaf, so that Rust's padding
//! is never read.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;
use crate::layout::Mapping;
use crate::schema::{GpuArray, Scalar, Schema, Shape, Type};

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

    fn new(shape: &Shape) -> Result<Self> {
        let schema = Arc::new(Schema::try_from(Type::of(shape))?);
        let mut offsets = Vec::new();
        shape.offsets(0, &mut offsets);
        let rust = (shape.size(), offsets);
        let record = Mapping::records(&schema);
        let record = (record.element_bytes(), record.places.iter().map(|p| p.offset).collect());
        let (size, _, offsets) = schema.ty.c_layout();
        Ok(Self {
            to_record: Transcription::new(&schema, &rust, &record),
            to_struct: Transcription::new(&schema, &rust, &(size, offsets)),
            schema,
        })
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
    let transcription = &HostType::of::<T>()?.to_struct;
    let len = bytes.len() / transcription.device_size;
    let mut values = Vec::<T>::with_capacity(len);
    // SAFETY: the transcription is that of `T`, and it initialises as many values as there is room for.
    unsafe {
        transcription.unpack(bytes, values.as_mut_ptr().cast());
        values.set_len(len);
    }
    Ok(values)
}

/// Adjacent leaves that are adjacent on both sides.
struct Run {
    rust: usize,
    device: usize,
    bytes: usize,
}

/// The copies that turn a Rust value into a device's record, or back.
pub(crate) struct Transcription {
    pub rust_size: usize,
    pub device_size: usize,
    runs: Vec<Run>,
    /// The offsets of the `bool`s in the Rust value.
    bools: Vec<usize>,
}

impl Transcription {
    /// Each side is a size and the offset of every leaf.
    fn new(schema: &Schema, rust: &(usize, Vec<usize>), device: &(usize, Vec<usize>)) -> Self {
        let mut leaves: Vec<usize> = (0..schema.leaves.len()).collect();
        leaves.sort_by_key(|&leaf| rust.1[leaf]);
        let mut runs = Vec::<Run>::new();
        let mut bools = Vec::new();
        for leaf in leaves {
            let scalar = schema.leaves[leaf].scalar;
            let run = Run { rust: rust.1[leaf], device: device.1[leaf], bytes: scalar.size() };
            if scalar == Scalar::Bool {
                bools.push(run.rust);
            }
            match runs.last_mut() {
                Some(last)
                    if (last.rust + last.bytes, last.device + last.bytes) == (run.rust, run.device) =>
                {
                    last.bytes += run.bytes;
                }
                _ => runs.push(run),
            }
        }
        Self { rust_size: rust.0, device_size: device.0, runs, bools }
    }

    /// That of values which are records of this size already.
    pub fn bytewise(size: usize) -> Self {
        let runs = vec![Run { rust: 0, device: 0, bytes: size }];
        Self { rust_size: size, device_size: size, runs, bools: Vec::new() }
    }

    /// Whether any record is a valid Rust value as it lies.
    pub fn is_in_place(&self) -> bool {
        self.bools.is_empty() && self.keeps_offsets()
    }

    /// Whether the Rust value has no padding and is, byte for byte, the device's record.
    pub fn is_identity(&self) -> bool {
        self.bools.is_empty() && self.rust_size == self.device_size && self.runs[0].bytes == self.rust_size
    }

    /// Whether every leaf has the same offset on both sides.
    pub fn keeps_offsets(&self) -> bool {
        self.rust_size == self.device_size && self.runs.iter().all(|run| run.rust == run.device)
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
            for run in &self.runs {
                // SAFETY: a run covers only leaves of value `i`, which are initialised.
                let leaves = unsafe {
                    std::slice::from_raw_parts(values.add(i * self.rust_size + run.rust), run.bytes)
                };
                record[run.device..][..run.bytes].copy_from_slice(leaves);
            }
        }
    }

    /// Writes a valid value for each of the whole `records`.
    ///
    /// # Safety
    ///
    /// `values` is valid for writing that many values of the type that this transcription was made
    /// for.
    pub unsafe fn unpack(&self, records: &[u8], values: *mut u8) {
        if self.is_identity() {
            // SAFETY: the values have as many bytes as the records, which cannot overlap them.
            return unsafe { values.copy_from_nonoverlapping(records.as_ptr(), records.len()) };
        }
        for (i, record) in records.chunks_exact(self.device_size).enumerate() {
            let value = values.wrapping_add(i * self.rust_size);
            for run in &self.runs {
                let leaves = &record[run.device..][..run.bytes];
                // SAFETY: the run lies within the value, which `records` cannot overlap.
                unsafe { value.add(run.rust).copy_from_nonoverlapping(leaves.as_ptr(), run.bytes) };
            }
            for &at in &self.bools {
                // SAFETY: the byte lies within the value, and has just been written.
                unsafe { value.add(at).write(u8::from(value.add(at).read() != 0)) };
            }
        }
    }
}
