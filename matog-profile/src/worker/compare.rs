//! Compares arrays as records: integers exactly, and floats within a tolerance.

use std::sync::Arc;

use matog_runtime::__profiler::{Mapping, Scalar, Schema};

/// A float's value, and the default tolerance of its type.
fn float(scalar: Scalar, bytes: &[u8]) -> Option<(f64, f64)> {
    Some(match scalar {
        Scalar::F64 => (f64::from_le_bytes(bytes.try_into().ok()?), 1e-9),
        Scalar::F32 => (f32::from_le_bytes(bytes.try_into().ok()?).into(), 1e-4),
        Scalar::F16 => (half::f16::from_le_bytes(bytes.try_into().ok()?).to_f64(), 2e-2),
        Scalar::Bf16 => (half::bf16::from_le_bytes(bytes.try_into().ok()?).to_f64(), 2e-2),
        _ => return None,
    })
}

/// Each leaf's path and type, and its bytes in every record of two arrays.
fn columns<'a>(
    schema: &'a Arc<Schema>,
    a: &'a [u8],
    b: &'a [u8],
) -> impl Iterator<Item = (&'a str, Scalar, impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone)> {
    let mapping = Mapping::records(schema);
    let size = mapping.element_bytes();
    schema.leaves.iter().zip(mapping.places).map(move |(leaf, place)| {
        let cut = move |record: &'a [u8]| &record[place.offset..][..leaf.scalar.size()];
        (&*leaf.path, leaf.scalar, a.chunks_exact(size).map(cut).zip(b.chunks_exact(size).map(cut)))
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
    columns(schema, expected, actual).find_map(|(path, scalar, pairs)| {
        let typical = std::cell::LazyCell::new(|| {
            let sizes = pairs.clone().filter_map(|(expected, _)| Some(float(scalar, expected)?.0.abs()));
            crate::measurement::median(sizes.filter(|size| size.is_normal()))
        });
        let mut differing = pairs.clone().enumerate().filter(|(_, (expected, actual))| expected != actual);
        differing.find_map(|(index, (expected, actual))| {
            let values = match (float(scalar, expected), float(scalar, actual)) {
                (Some((expected, default)), Some((actual, _))) => {
                    let allowed = tolerance.unwrap_or(default) * expected.abs().max(*typical);
                    let close = expected.is_finite() && (actual - expected).abs() <= allowed;
                    (!(close || expected.is_nan() && actual.is_nan()))
                        .then(|| format!("{actual:e}, not {expected:e}"))
                }
                _ => {
                    let [expected, actual] =
                        [expected, actual].map(|bytes| scalar.integer(bytes).unwrap_or_default());
                    (scalar != Scalar::Bool || (expected == 0) != (actual == 0))
                        .then(|| format!("{actual}, not {expected}"))
                }
            };
            let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
            Some(format!("[{index}]{dot}{path} is {}", values?))
        })
    })
}

/// Whether each leaf differs in any record.
pub(super) fn changed_leaves(schema: &Arc<Schema>, before: &[u8], after: &[u8]) -> Vec<bool> {
    columns(schema, before, after)
        .map(|(.., mut pairs)| pairs.any(|(before, after)| before != after))
        .collect()
}

/// Whether each float that changed is NaN afterwards.
pub(super) fn changed_floats_are_nan<'a>(
    schema: &'a Arc<Schema>,
    before: &'a [u8],
    after: &'a [u8],
) -> impl Iterator<Item = bool> {
    columns(schema, before, after).flat_map(|(_, scalar, pairs)| {
        pairs
            .filter(|(before, after)| before != after)
            .filter_map(move |(_, after)| Some(float(scalar, after)?.0.is_nan()))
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
