//! Units in OpenCL C, which has no templates: each array argument gets functions of its own.
//!
//! The user's kernel becomes the entry, so its attributes and local variables stay as they are. Its
//! parameters are those of any entry, and then its local memory. The user's own become variables.

use std::sync::Arc;

use super::entry::MISMATCH;
use super::maps::{self, Streams};
use super::mismatch::wrong_argument;
use super::names::identifier;
use super::structs::Structs;
use super::text::emit;
use super::unit::Unit;
use super::vectors::lane_scalar;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::schema::{Enum, Scalar, Schema, Type};
use crate::source::signature::Parameter;
use crate::variant::{Access, Build, Call, Operand, Program, Window};
use crate::{Error, Result};

/// Words that C++ allows as names, and OpenCL C does not.
const RESERVED: [&str; 8] = ["constant", "generic", "global", "half", "kernel", "local", "pipe", "restrict"];

/// The bytes of parameters that every device allows a kernel, which is room for 128 pointers.
const PARAMETER_BYTES: usize = 1024;

/// A kernel's argument cannot hold a `bool`, and few devices compute in 16 bits.
fn scalar_name(scalar: Scalar) -> &'static str {
    use Scalar::*;
    match scalar {
        Bool | U8 => "uchar",
        I8 => "char",
        I16 => "short",
        U16 | F16 | Bf16 => "ushort",
        I32 => "int",
        U32 => "uint",
        I64 => "long",
        U64 => "ulong",
        F32 => "float",
        F64 => "double",
    }
}

fn field_name(name: &str) -> String {
    identifier(name) + if RESERVED.contains(&name.trim_end_matches('_')) { "_" } else { "" }
}

/// A variable of this type. `Body<f32, 3>` is `Body_f32_3`.
fn declaration(ty: &Type, name: &str) -> String {
    match ty {
        Type::Scalar(scalar) => format!("{} {name}", scalar_name(*scalar)),
        Type::Enum(enumeration) => declaration(&Type::Scalar(enumeration.integer), name),
        Type::Array(element, len) => declaration(element, &format!("{name}[{len}]")),
        Type::Struct(_) => {
            let text = ty.to_string();
            let words =
                text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
            format!("{} {name}", field_name(&Vec::from_iter(words).join("_")))
        }
    }
}

/// C gives an enum no width, so this declares an integer of its name, and a constant such as `Phase_Gas` for each variant.
fn declare_enum(out: &mut String, enumeration: &Enum) {
    let integer = scalar_name(enumeration.integer);
    emit!(out, "typedef {integer} {};", field_name(&enumeration.name));
    for (variant, value) in &enumeration.variants {
        let constant = field_name(&format!("{}_{variant}", enumeration.name));
        emit!(out, "enum {{ {constant} = ({integer}){:#x}ul }};", *value as u64);
    }
}

/// The type as which a value is passed. A library's vector stands for one of OpenCL's, if the parameter is one.
fn passed_type(ty: &Type, parameter: &Parameter) -> Type {
    if let Type::Struct(record) = ty
        && record.library().is_some()
        && let Some(lane) = lane_scalar(record)
        && parameter.has(&[&format!("{}{}", scalar_name(lane), record.fields.len())])
    {
        return Type::Array(Box::new(Type::Scalar(lane)), record.fields.len());
    }
    ty.clone()
}

/// How one column is reached: the fields on its way, its path with `k0`, `k1` and so on, and their lengths.
#[derive(Clone, Default)]
struct ColumnPath {
    fields: String,
    path: String,
    lens: Vec<usize>,
}

/// In the order of the schema's columns.
fn column_paths(ty: &Type, mut column: ColumnPath) -> Vec<ColumnPath> {
    match ty {
        Type::Scalar(_) | Type::Enum(_) => vec![column],
        Type::Array(element, len) => {
            column.path += &format!("[k{}]", column.lens.len());
            column.lens.push(*len);
            column_paths(element, column)
        }
        Type::Struct(record) => {
            let field = |(name, ty): &(String, Type)| {
                let fields = format!("{}_{name}", column.fields);
                let path = format!("{}.{}", column.path, field_name(name));
                column_paths(ty, ColumnPath { fields, path, lens: column.lens.clone() })
            };
            record.fields.iter().flat_map(field).collect()
        }
    }
}

#[derive(Default)]
struct Entry {
    declarations: String,
    parameters: Vec<String>,
    locals: Vec<String>,
}

impl Entry {
    fn add_frame(&mut self, id: usize, rank: usize) {
        emit!(
            self.declarations,
            "typedef struct {{ long capacity, gap, extent[{rank}], stride[{rank}], spare; }} matog_frame{id};"
        );
        self.parameters.push(format!("const matog_frame{id} matog_f{id}"));
    }

    /// Fails to compile, with a message for [`explain`](super::explain), unless a condition holds.
    fn require(&mut self, condition: &str, position: usize) {
        self.locals.push(format!("_Static_assert({condition}, \"{MISMATCH} at {position}.\");"));
    }

    /// Declares the view of an argument, and its functions.
    fn add_view(
        &mut self,
        name: &str,
        id: usize,
        mapping: &Mapping,
        streams: &Streams,
        window: Window,
        range: &str,
    ) {
        let out = &mut self.declarations;
        let rank = mapping.rank();
        let schema = &*mapping.schema;
        let pointers =
            String::from_iter((0..streams.roots.len()).map(|stream| format!(" __global char* s{stream};")));
        let view = format!("matog_view_{name}");
        emit!(
            out,
            "typedef struct {{ long size, capacity, extent[{rank}], first; matog_frame{id} frame;{pointers} }} {view};"
        );
        let [indices, passed] =
            ["long ", ""].map(|ty| String::from_iter((0..rank).map(|d| format!(", {ty}i{d}"))));
        let stride = |d: usize| {
            if mapping.has_bricks() {
                let (side, step) = (mapping.bricks[d], mapping.step_in_brick(d));
                format!(
                    " + (i{d} >> {}) * a.frame.stride[{d}] + (i{d} & {}) * {step}",
                    side.ilog2(),
                    side - 1
                )
            } else if d == mapping.order[rank - 1] {
                format!(" + i{d}")
            } else {
                format!(" + i{d} * a.frame.stride[{d}]")
            }
        };
        let slot = format!(" + {}{}", mapping.padding.offset, String::from_iter((0..rank).map(stride)));
        let constant = if window.access == Access::Write { "" } else { "const " };
        let mut loads = String::new();
        let mut stores = String::new();
        for (column, ColumnPath { fields, path, lens }) in
            schema.columns.iter().zip(column_paths(&schema.ty, ColumnPath::default()))
        {
            let ty = format!("__global {constant}{}*", scalar_name(schema.leaves[column.leaves[0]].scalar));
            let function = format!("{name}{}", if fields.is_empty() { "_at" } else { &fields });
            let [inner, entered] =
                ["int ", ""].map(|ty| String::from_iter((0..lens.len()).map(|k| format!(", {ty}k{k}"))));
            let k = lens
                .iter()
                .enumerate()
                .fold("0".to_owned(), |k, (depth, len)| format!("({k}) * {len} + k{depth}"));
            emit!(out, "static inline {ty} {function}(const {view} a{indices}{inner}) {{");
            emit!(out, "    const ulong slot = a.first{slot};\n    const int k = {k};");
            maps::place(out, mapping, streams, column, ["a.", "a.frame."], &|width| {
                format!("({ty})matog_locate({width}, ")
            });
            emit!(out, "}}");
            let loops = String::from_iter(
                lens.iter().enumerate().map(|(k, len)| format!("for (int k{k} = 0; k{k} < {len}; ++k{k}) ")),
            );
            emit!(loads, "    {loops}value{path} = *{function}(a{passed}{entered});");
            emit!(stores, "    {loops}*{function}(a{passed}{entered}) = value{path};");
        }
        // C cannot return or assign an array.
        if !matches!(schema.ty, Type::Array(..)) {
            let [load, value] = [&format!("load_{name}"), "value"].map(|name| declaration(&schema.ty, name));
            emit!(
                out,
                "static inline {load}(const {view} a{indices}) {{\n    {value};\n{loads}    return value;\n}}"
            );
            if window.access == Access::Write {
                emit!(
                    out,
                    "static inline void store_{name}(const {view} a{indices}, const {value}) {{\n{stores}}}"
                );
            }
        }
        let extents = Vec::from_iter((0..rank).map(|d| format!("matog_f{id}.extent[{d}]")));
        let sizes = match window.range {
            Some(_) => {
                format!("{0}, {0}, {{{0}}}, {range}.start", format_args!("{range}.end - {range}.start"))
            }
            None => {
                format!("{0}, {0} + matog_f{id}.spare, {{{1}}}, 0", extents.join(" * "), extents.join(", "))
            }
        };
        let pointers =
            String::from_iter((0..streams.roots.len()).map(|stream| format!(", matog_s{id}_{stream}")));
        self.locals.push(format!("const {view} {name} = {{{sizes}, matog_f{id}{pointers}}};"));
    }

    fn add_pointer(&mut self, parameter: &Parameter, position: usize, scalar: Scalar, start: &str) {
        let Parameter { name, text, .. } = parameter;
        self.locals.push(format!("{text} = (__typeof__({name}))({start});"));
        let is_half =
            if scalar == Scalar::F16 { format!(" || MATOG_IS(*{name}, half)") } else { String::new() };
        self.require(&format!("MATOG_POINTS_TO({name}, {}){is_half}", scalar_name(scalar)), position);
    }

    fn add_value(&mut self, Parameter { name, text, .. }: &Parameter, position: usize, ty: &Type) {
        let (own, value) = match ty {
            Type::Array(lane, lanes) => {
                emit!(
                    self.declarations,
                    "typedef struct {{ {}; }} matog_lanes{position};",
                    declaration(ty, "lanes")
                );
                self.parameters.push(format!("const matog_lanes{position} matog_v{position}"));
                (
                    format!("{}{lanes}", declaration(lane, "").trim_end()),
                    format!("vload{lanes}(0, matog_v{position}.lanes)"),
                )
            }
            _ => {
                self.parameters.push(format!("const {}", declaration(ty, &format!("matog_v{position}"))));
                (declaration(ty, ""), format!("matog_v{position}"))
            }
        };
        self.locals
            .push(format!("{text} = __builtin_choose_expr(MATOG_IS({name}, {own}), {value}, {name});"));
        self.require(&format!("MATOG_IS({name}, {own})"), position);
    }
}

fn scalar_of(schema: &Schema, rank: usize) -> Option<Scalar> {
    schema.ty.scalar().filter(|_| rank == 1)
}

/// The most bytes that the entry's parameters take, apart from the pointers to its arrays.
fn bytes_besides_pointers(program: &Program, call: &Call) -> usize {
    let frame = |rank: usize| 8 * (3 + 2 * rank);
    let frames: usize = call.arrays.iter().map(|array| frame(array.extents.len())).sum();
    let operand = |operand: &Operand| match operand {
        Operand::Value(_, bytes) => bytes.len().next_multiple_of(8),
        Operand::Null(..) | Operand::Struct(_) | Operand::Texture(..) | Operand::Surface(_) => 0,
        Operand::Array(_, window) => window.range.map_or(0, |_| 16),
    };
    let operands: usize = call.operands.iter().map(operand).sum();
    let local_memory = 8 + program.dynamic_shared.len() * (8 + frame(1));
    frames + operands + local_memory
}

/// The pointers to each array: one for each group where the entry has room for that, and else one in all.
pub(super) fn streams(program: &Program, call: &Call, mappings: &[&Mapping]) -> Vec<Streams> {
    let arrays = mappings.iter().zip(&call.arrays);
    let separate = Vec::from_iter(arrays.map(|(mapping, array)| Streams::new(mapping, array.writable)));
    let pointers: usize = separate.iter().map(|streams| streams.roots.len()).sum();
    if 8 * pointers + bytes_besides_pointers(program, call) <= PARAMETER_BYTES {
        return separate;
    }
    mappings.iter().map(|mapping| Streams::single(mapping)).collect()
}

pub(super) fn unit(program: &Program, call: &Call, build: &Build) -> Result<Unit> {
    let mut entry = Entry::default();
    let analysis = &program.analysis;
    let usage = analysis.usage_with(&build.parameters);
    let structs = Structs::of(program, call)?;
    for declared in structs.enums.iter().filter(|declared| declared.has_its_name()) {
        declare_enum(&mut entry.declarations, &declared.rust);
    }
    for record in &structs.records {
        let fields =
            record.fields.iter().map(|(name, ty)| format!(" {};", declaration(ty, &field_name(name))));
        let name = declaration(&Type::Struct(Arc::clone(record)), "");
        emit!(entry.declarations, "typedef struct {name}{{{} }} {name};", String::from_iter(fields));
    }
    let declared = analysis.parameters().ok_or_else(|| Error::invalid("a macro hides its parameters"))?;
    let (given, local) = declared.split_at(declared.partition_point(|parameter| !parameter.is_local()));
    ensure!(
        given.len() == call.operands.len(),
        "the launch gives {} arguments, but it takes {}",
        call.operands.len(),
        given.len()
    );

    let layouts = Vec::from_iter(build.arrays.iter().map(|access| access.layout.clone()));
    let mappings = call.mappings(&layouts)?;
    let streams = streams(program, call, &Vec::from_iter(&mappings));
    let arrays = Vec::from_iter(mappings.into_iter().zip(streams));
    for (id, (array, (mapping, streams))) in call.arrays.iter().zip(&arrays).enumerate() {
        let is_constant = call.positions(id).any(|at| given[at].has(&["__constant", "constant"]));
        let space = if is_constant { "__constant" } else { "__global" };
        let restrict = if array.writable && usage.communicates { "" } else { "restrict " };
        entry.parameters.extend(
            (0..streams.roots.len()).map(|stream| format!("{space} char* {restrict}matog_s{id}_{stream}")),
        );
        entry.add_frame(id, mapping.rank());
    }
    for (position, (operand, parameter)) in call.operands.iter().zip(given).enumerate() {
        let wrong = |cure: &str| Error::invalid(wrong_argument(call, position, parameter) + cure);
        let is_view = parameter.has(&["matog_array"]);
        let &Operand::Array(id, window) = operand else {
            match operand {
                Operand::Value(schema, _) if !is_view && !parameter.has(&["*"]) => {
                    entry.add_value(parameter, position, &passed_type(&schema.ty, parameter));
                }
                Operand::Value(..) => return Err(wrong("")),
                _ => return Err(wrong("; OpenCL C takes no null pointer and no struct of arrays")),
            }
            continue;
        };
        let (mapping, streams) = &arrays[id];
        let range = format!("matog_r{position}");
        if window.range.is_some() {
            entry.parameters.push(format!("const matog_range {range}"));
        }
        if is_view {
            let element = parameter.text.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')'));
            entry.add_view(&parameter.name, id, mapping, streams, window, &range);
            let element = element.ok_or_else(|| wrong(""))?.0;
            let own = declaration(&mapping.schema.ty, "");
            entry.require(&format!("__builtin_types_compatible_p({element}, {own})"), position);
            continue;
        }
        let scalar = scalar_of(&mapping.schema, mapping.rank()).filter(|_| parameter.has(&["*"]));
        let scalar = scalar.ok_or_else(|| wrong("; declare it as `matog_array(Element) name`"))?;
        let pointee = parameter.text.split('*').next().unwrap_or_default();
        if window.access == Access::Read && !pointee.contains("const") {
            return Err(wrong(
                "; pass it as `&mut`, or make the pointer `const`, or wrap it in `matog::NonConst`",
            ));
        }
        let offset = window.range.map_or(String::new(), |_| format!(" + {range}.start * {}", scalar.size()));
        entry.add_pointer(parameter, position, scalar, &format!("matog_s{id}_0{offset}"));
    }
    let shared = &program.dynamic_shared;
    ensure!(
        local.len()
            == shared.len() + usize::from(program.spec.shared_bytes.is_some() && local.len() > shared.len()),
        "it has {} `__local` pointers; give each a `.shared(..)`, or the first `.shared_bytes(..)`",
        local.len()
    );
    let (raw, typed) = local.split_at(local.len() - shared.len());
    entry.locals.extend(
        raw.iter().map(|Parameter { name, text, .. }| format!("{text} = (__typeof__({name}))matog_local;")),
    );
    for (i, ((schema, extents), parameter)) in shared.iter().zip(typed).enumerate() {
        let scalar = scalar_of(schema, extents.len());
        let scalar =
            scalar.ok_or_else(|| Error::invalid("in OpenCL, a shared array is one dimension of scalars"))?;
        let id = call.arrays.len() + i;
        entry.parameters.push(format!("const ulong matog_o{id}"));
        entry.add_frame(id, 1);
        entry.add_pointer(
            parameter,
            given.len() + raw.len() + i,
            scalar,
            &format!("matog_local + matog_o{id}"),
        );
    }
    entry.parameters.push("__local uint4* matog_local".to_owned());

    let mut prelude = [include_str!("include/opencl.h"), &entry.declarations].concat();
    emit!(
        prelude,
        "#define MATOG_PARAMETERS {}\n#define MATOG_ARGUMENTS {}",
        entry.parameters.join(", "),
        entry.locals.join(" ")
    );
    Unit::of(program, build, prelude, String::new())
}
