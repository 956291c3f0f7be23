//! Compares arrays as records: integers exactly, and floats within a tolerance.

use std::sync::Arc;

use matog_runtime::__profiler::{Mapping, Scalar, Schema};

/// The tolerance of a type, for where the user gives none.
pub(super) fn default_tolerance(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F64 => 1e-9,
        Scalar::F32 => 1e-4,
        Scalar::F16 | Scalar::Bf16 => 2e-2,
        _ => 0.0,
    }
}

/// `None` if the type is no float.
fn float(scalar: Scalar, bytes: &[u8]) -> Option<f64> {
    Some(match scalar {
        Scalar::F64 => f64::from_le_bytes(bytes.try_into().ok()?),
        Scalar::F32 => f32::from_le_bytes(bytes.try_into().ok()?).into(),
        Scalar::F16 => half::f16::from_le_bytes(bytes.try_into().ok()?).to_f64(),
        Scalar::Bf16 => half::bf16::from_le_bytes(bytes.try_into().ok()?).to_f64(),
        _ => return None,
    })
}

/// One leaf of an array's records.
#[derive(Clone, Copy)]
struct Column<'a> {
    path: &'a str,
    scalar: Scalar,
    offset: usize,
    record_bytes: usize,
}

impl Column<'_> {
    /// The leaf's bytes in each record.
    fn values(self, records: &[u8]) -> impl Iterator<Item = &[u8]> {
        let bytes = self.offset..self.offset + self.scalar.size();
        records.chunks_exact(self.record_bytes).map(move |record| &record[bytes.clone()])
    }

    /// The median size of the floats that are not zero.
    fn typical_size(self, records: &[u8]) -> f64 {
        let sizes = self.values(records).filter_map(|bytes| Some(float(self.scalar, bytes)?.abs()));
        crate::measurement::median(sizes.filter(|size| size.is_normal()))
    }

    /// The index of the first value that is wrong, and how it is wrong.
    fn difference(self, expected: &[u8], actual: &[u8], tolerance: Option<f64>) -> Option<(usize, String)> {
        let typical = std::cell::LazyCell::new(|| self.typical_size(expected));
        for (index, (expected, actual)) in self.values(expected).zip(self.values(actual)).enumerate() {
            if expected == actual {
                continue;
            }
            if let Some(expected) = float(self.scalar, expected)
                && let Some(actual) = float(self.scalar, actual)
            {
                let allowed =
                    tolerance.unwrap_or(default_tolerance(self.scalar)) * expected.abs().max(*typical);
                let is_close = expected.is_finite() && (actual - expected).abs() <= allowed;
                let are_both_nan = expected.is_nan() && actual.is_nan();
                if !is_close && !are_both_nan {
                    return Some((index, format!("{actual:e}, not {expected:e}")));
                }
            } else {
                let expected = self.scalar.integer(expected).unwrap_or_default();
                let actual = self.scalar.integer(actual).unwrap_or_default();
                let is_same_bool = self.scalar == Scalar::Bool && (expected == 0) == (actual == 0);
                if !is_same_bool {
                    return Some((index, format!("{actual}, not {expected}")));
                }
            }
        }
        None
    }
}

fn columns(schema: &Arc<Schema>) -> impl Iterator<Item = Column<'_>> {
    let mapping = Mapping::records(schema);
    let record_bytes = mapping.element_bytes();
    let leaves = schema.leaves.iter().zip(mapping.places);
    leaves.map(move |(leaf, place)| Column {
        path: &leaf.path,
        scalar: leaf.scalar,
        offset: place.offset,
        record_bytes,
    })
}

/// Describes a leaf in which `actual` is not `expected`, such as `[7].pos[1] is 2, not 3`.
///
/// A float may be off by the tolerance times its size, or times the median size of the nonzero values
/// of that leaf if that is more: a sum that nearly cancels keeps the rounding errors of its terms.
pub(crate) fn difference(
    schema: &Arc<Schema>,
    expected: &[u8],
    actual: &[u8],
    tolerance: Option<f64>,
) -> Option<String> {
    if expected == actual {
        return None;
    }
    columns(schema).find_map(|column| {
        let (index, values) = column.difference(expected, actual, tolerance)?;
        let path = column.path;
        let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
        Some(format!("[{index}]{dot}{path} is {values}"))
    })
}

/// Whether each float that changed is NaN afterwards.
pub(super) fn changed_floats_are_nan<'a>(
    schema: &'a Arc<Schema>,
    before: &'a [u8],
    after: &'a [u8],
) -> impl Iterator<Item = bool> {
    let has_floats = |column: &Column| default_tolerance(column.scalar) > 0.0;
    columns(schema).filter(has_floats).flat_map(move |column| {
        let changed = column.values(before).zip(column.values(after)).filter(|(old, new)| old != new);
        changed.filter_map(move |(_, new)| Some(float(column.scalar, new)?.is_nan()))
    })
}

#[cfg(test)]
mod tests {
    use matog_runtime::__profiler::schema_of;

    use super::*;

    fn floats(expected: &[f32], actual: &[f32], tolerance: Option<f64>) -> Option<String> {
        let [expected, actual] =
            [expected, actual].map(|values| Vec::from_iter(values.iter().flat_map(|v| v.to_le_bytes())));
        difference(&schema_of::<f32>().unwrap(), &expected, &actual, tolerance)
    }

    #[test]
    fn floats_may_differ_by_rounding_and_no_more() {
        assert_eq!(floats(&[1.0, 2.0, 1e-7, f32::NAN], &[1.00001, 2.0, -1e-7, -f32::NAN], None), None);
        assert_eq!(floats(&[1.0, 2.0], &[1.0, 2.5], None).unwrap(), "[1] is 2.5e0, not 2e0");
        assert_eq!(floats(&[1.0, 2.0], &[1.0, 2.5], Some(0.3)), None);
        for (expected, actual) in [(1.0, f32::NAN), (f32::NAN, 1.0), (f32::INFINITY, 1.0), (0.0, 1e-30)] {
            assert!(floats(&[expected], &[actual], None).is_some(), "{expected} and {actual}");
        }
    }

    #[test]
    fn one_huge_value_does_not_excuse_the_others() {
        assert!(floats(&[1.0, 1.0, f32::MAX], &[1.0, 2.0, f32::MAX], None).is_some());
    }

    #[test]
    fn integers_are_compared_exactly_whatever_the_tolerance() {
        let found = difference(&schema_of::<[i8; 2]>().unwrap(), &[1, 2, 3, 4], &[1, 2, 3, 255], Some(1e9));
        assert_eq!(found.unwrap(), "[1][1] is -1, not 4");
    }
}
