//! Random element types, layouts, settings and contents.

use std::sync::Arc;

use fastrand::Rng;
use matog::Layout;
use matog_runtime::__testing::{
    Call, KnobValue, Mapping, Program, Scalar, Schema, Settings, Struct, TILE_WIDTHS, Type,
};

fn field(rng: &mut Rng, scalars: &[Scalar], depth: usize, names: &mut usize) -> Type {
    match rng.usize(..if depth < 2 { 8 } else { 1 }) {
        5 | 6 => Type::Array(Box::new(field(rng, scalars, depth + 1, names)), [1, 2, 3, 6][rng.usize(..4)]),
        7 => record(rng, scalars, depth + 1, names),
        _ => Type::Scalar(*rng.choice(scalars).unwrap()),
    }
}

fn record(rng: &mut Rng, scalars: &[Scalar], depth: usize, names: &mut usize) -> Type {
    let name = format!("S{names}");
    *names += 1;
    let fields =
        (0..rng.usize(1..6 - depth)).map(|i| (format!("f{i}"), field(rng, scalars, depth, names))).collect();
    Type::Struct(Arc::new(Struct { name, arguments: vec![], fields }))
}

/// A struct named `S0`. Some have leaves of one type, which compilers optimise much further.
pub fn schema(rng: &mut Rng) -> Arc<Schema> {
    let only = rng.usize(..Scalar::ALL.len());
    let scalars = if rng.usize(..3) == 0 { &Scalar::ALL[only..=only] } else { &Scalar::ALL[..] };
    Arc::new(record(rng, scalars, 0, &mut 0).try_into().unwrap())
}

/// A struct named `S0` of many numbers and short arrays of them, as programs usually have.
pub fn flat_schema(rng: &mut Rng) -> Arc<Schema> {
    let mut fields = Vec::new();
    for i in 0..rng.usize(5..11) {
        let scalar = Type::Scalar(*rng.choice(&Scalar::ALL).unwrap());
        let ty = if rng.usize(..4) == 0 { Type::Array(Box::new(scalar), rng.usize(2..5)) } else { scalar };
        fields.push((format!("f{i}"), ty));
    }
    let record = Struct { name: "S0".to_owned(), arguments: vec![], fields };
    Arc::new(Type::Struct(Arc::new(record)).try_into().unwrap())
}

/// Extents of up to a few thousand elements.
pub fn extents(rng: &mut Rng) -> Vec<usize> {
    let most = [&[700][..], &[70, 150], &[5, 40, 20], &[3, 6, 4, 35]][rng.usize(..4)];
    most.iter().map(|&most| rng.usize(1..=most)).collect()
}

fn storage(rng: &mut Rng) -> String {
    match rng.usize(..6) {
        4 | 5 => format!("aosoa{}", rng.choice(TILE_WIDTHS).unwrap()),
        kind => ["aos", "aos@8", "aos@16", "soa"][kind].to_owned(),
    }
}

/// Any layout. With no schema, one that names no field.
pub fn layout(rng: &mut Rng, schema: Option<&Schema>, rank: usize) -> Layout {
    // The tuner's own proposals are a few fields together, and the rest in columns.
    let mut groups = vec![Vec::new(); rng.usize(1..4)];
    let sparse = rng.usize(..3) == 0;
    for leaf in schema.iter().flat_map(|schema| &schema.leaves) {
        let group = if sparse && rng.bool() { 0 } else { rng.usize(..groups.len()) };
        groups[group].push(leaf.path.as_str());
    }
    let listed = groups[1..].iter().filter(|group| !group.is_empty());
    let mut text: String = listed.map(|group| format!("{}({})+", storage(rng), group.join(","))).collect();
    text += &if sparse { "soa".to_owned() } else { storage(rng) };
    if rng.bool() {
        let mut order: Vec<_> = (0..rank).map(|dimension| dimension.to_string()).collect();
        rng.shuffle(&mut order);
        text += &format!(
            " order({}) align({}) skew({})",
            order.join(","),
            [1, 8, 32][rng.usize(..3)],
            rng.usize(..2)
        );
    }
    // Shared arrays, which come with no schema, have neither bricks nor an offset.
    if schema.is_some() && rank > 1 && rng.usize(..3) == 0 {
        let sides = Vec::from_iter((0..rank).map(|_| (1 << rng.usize(..4)).to_string()));
        let parts =
            [format!(" bricks({})", sides.join(",")), format!(" offset({})", [1, 8, 31][rng.usize(..3)])];
        text += &parts[[0..1, 1..2, 0..2][rng.usize(..3)].clone()].concat();
    }
    text.parse().unwrap()
}

/// Any settings that keep the parameters of these.
pub fn settings(rng: &mut Rng, program: &Program, call: &Call, mut settings: Settings) -> Settings {
    settings.block = rng.usize(..program.block_count(call));
    let path = rng.choice(["cached", "plain", "constant"]).unwrap();
    for array in 0..call.arrays.len() {
        settings.set_named("path", Some(array), path);
    }
    settings.set_named("index.bits", None, if rng.bool() { 32 } else { 64 });
    if let Some(percent) = rng.choice([None, Some(0), Some(100)]).unwrap() {
        settings.set_named("shared.carveout", None, percent);
    }
    let words = |rng: &mut Rng, words: &[&str]| KnobValue::from(*rng.choice(words).unwrap());
    settings.set_named("constants", None, words(rng, &["none", "integers", "all"]));
    settings.set_named("block.order", None, words(rng, &["forward", "alternating", "tiled"]));
    settings.set_named("stores", None, words(rng, &["default", "streaming"]));
    let bounds = [words(rng, &["none", "block"]), words(rng, &["none", "block"]), 128.into()];
    settings.set_named("launch.bounds", None, rng.choice(bounds).unwrap());
    let elements = [1.into(), 2.into(), 4.into(), words(rng, &["2 apart", "4 apart"])];
    settings.set_named("thread.elements", None, rng.choice(elements).unwrap());
    settings.shared = program.shared().iter().map(|array| layout(rng, None, array.rank)).collect();
    settings
}

/// Each leaf's bytes within a record.
pub fn leaf_ranges(schema: &Arc<Schema>) -> Vec<std::ops::Range<usize>> {
    let places = Mapping::records(schema).places;
    places
        .iter()
        .zip(&schema.leaves)
        .map(|(place, leaf)| place.offset..place.offset + leaf.scalar.size())
        .collect()
}

/// Records of any bits, NaNs among them, but with valid `bool`s and zeros for padding.
pub fn records(rng: &mut Rng, schema: &Arc<Schema>, len: usize) -> Vec<u8> {
    let size = Mapping::records(schema).element_bytes();
    let ranges = leaf_ranges(schema);
    let mut records = vec![0; len * size];
    for record in records.chunks_mut(size) {
        for (range, leaf) in ranges.iter().zip(&schema.leaves) {
            let most = if leaf.scalar == Scalar::Bool { 1 } else { 255 };
            record[range.clone()].fill_with(|| if rng.usize(..4) == 0 { most } else { rng.u8(..=most) });
        }
    }
    records
}
