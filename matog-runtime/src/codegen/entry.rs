//! Wraps a user's kernel in an entry that builds its views.
//!
//! The entry's parameters are, for each distinct array, its pointers and its frame; then each value and
//! range; then, for each dynamic shared array, its offset in units of 16 bytes and its frame.

use std::sync::Arc;

use super::maps::{self, Streams, Traits};
use super::structs::{Structs, spelling};
use super::text::{emit, line_marker};
use super::unit::{Unit, opening, user_text};
use crate::layout::{Layout, Mapping, Spacing};
use crate::schema::{Scalar, Schema, Struct, Type};
use crate::source::analysis::Analysis;
use crate::variant::{Access, Build, Call, MemorySpace, Operand, Program, Window};
use crate::{Error, Result};

/// A failed signature check puts this in the compiler's log.
pub(super) const MISMATCH: &str = "matog: the arguments do not match the kernel";

pub(crate) fn constant_symbol(array: usize) -> String {
    format!("matog_constant_{array}")
}

pub(crate) fn probe_symbol(array: usize, stream: usize) -> String {
    format!("matog_probe_{array}_{stream}_")
}

/// The parts of one unit. The entry follows the user's macros, so it uses only names that start
/// with `matog_`, which `declarations` defines before them.
pub(crate) struct Generator<'a> {
    pub(super) program: &'a Program,
    pub(super) call: &'a Call,
    build: &'a Build,
    structs: Structs,
    declarations: String,
    parameters: Vec<String>,
    locals: String,
    /// The variable passed for each of the kernel's parameters, and the type that checks it.
    pub(super) arguments: Vec<(String, String)>,
}

impl<'a> Generator<'a> {
    pub fn new(program: &'a Program, call: &'a Call, build: &'a Build) -> Result<Self> {
        let structs = Structs::of(program, call)?;
        let mut generator = Self {
            program,
            call,
            build,
            declarations: structs.text(),
            structs,
            parameters: Vec::new(),
            locals: String::new(),
            arguments: Vec::new(),
        };
        for array in 0..call.passed() {
            generator.add_array(array)?;
        }
        for (position, operand) in call.operands.iter().enumerate() {
            match operand {
                Operand::Array(array, window) if window.is_plain(&call.arrays[*array]) => {
                    generator.pass_view(*array)
                }
                Operand::Array(array, window) => generator.add_part(position, *array, *window),
                Operand::Value(schema, _) => generator.add_value(position, &schema.ty)?,
            }
        }
        generator.add_shared()?;
        Ok(generator)
    }

    fn analysis(&self) -> &'a Analysis {
        &self.program.analysis
    }

    /// Declares map `id`, takes its frame as a parameter, and builds its view from `pointers`.
    fn add_view(
        &mut self,
        id: usize,
        mapping: &Mapping,
        streams: &Streams,
        traits: Traits,
        pointers: &[String],
    ) {
        let out = &mut self.declarations;
        emit!(
            out,
            "using matog_frame{id} = matog::Frame<{}, {}>;",
            spelling(&mapping.schema.ty),
            mapping.rank()
        );
        emit!(out, "struct matog_map{id} : matog_frame{id} {{");
        maps::constants(out, mapping, traits);
        maps::places(out, mapping, streams);
        emit!(out, "}};\nusing matog_view{id} = matog::View<matog::Borrowed<matog_map{id}>>;");
        self.parameters.push(format!("const matog_frame{id} matog_f{id}"));
        emit!(self.locals, "    const matog_map{id} matog_m{id}{{matog_f{id}, {}}};", pointers.join(", "));
        emit!(self.locals, "    const matog_view{id} matog_a{id}{{{{&matog_m{id}}}}};");
    }

    fn pass_view(&mut self, id: usize) {
        self.arguments.push((format!("matog_a{id}"), format!("matog_view{id}")));
    }

    fn add_array(&mut self, id: usize) -> Result<()> {
        let array = &self.call.arrays[id];
        let access = &self.build.arrays[id];
        let mapping = Mapping::new(&array.schema, array.extents.len(), &access.layout)?;
        let streams = match access.space {
            MemorySpace::Constant(_) => Streams::single(&mapping),
            _ => Streams::new(&mapping, array.writable),
        };
        let mut pointers = Vec::new();
        for stream in 0..streams.roots.len() {
            let name = format!("matog_s{id}_{stream}");
            pointers.push(match access.space {
                MemorySpace::Constant(bytes) => {
                    emit!(self.declarations, "MATOG_CONSTANT char {}[{bytes}] = {{}};", constant_symbol(id));
                    constant_symbol(id)
                }
                MemorySpace::Probe => {
                    let bytes = 256 * mapping.element_bytes();
                    emit!(
                        self.declarations,
                        "MATOG_PROBE char {}[{bytes}] = {{}};",
                        probe_symbol(id, stream)
                    );
                    probe_symbol(id, stream)
                }
                MemorySpace::Cached => {
                    self.parameters.push(format!("const char* __restrict__ {name}"));
                    // NVRTC gives a pointer either vector loads or the read-only cache. Vectors save more,
                    // and a whole element is loaded explicitly with both.
                    let is_column = mapping.groups[streams.roots[stream]].leaves.len() == 1;
                    if is_column { format!("(char*){name}") } else { format!("(char*)MATOG_ALIGNED({name})") }
                }
                MemorySpace::Global => {
                    // `__restrict__` lets a compiler drop a load that follows another thread's store.
                    let shared = array.writable && self.analysis().usage.communicates;
                    self.parameters
                        .push(format!("char* {}{name}", if shared { "" } else { "__restrict__ " }));
                    format!("(char*)MATOG_ALIGNED({name})")
                }
            });
        }
        let cached = access.space == MemorySpace::Cached;
        let traits =
            Traits { writable: array.writable, cached, narrow: access.narrow, walked: access.walked };
        self.add_view(id, &mapping, &streams, traits, &pointers);
        Ok(())
    }

    /// The parts of one array share its pointers, so the compiler knows that they may overlap.
    fn add_part(&mut self, position: usize, id: usize, Window { range, access }: Window) {
        let writable = access == Access::Write;
        let loose = access == Access::NonConst;
        let ranged = range.is_some();
        let part = format!("matog_part{position}");
        let view = format!("matog_partial{position}");
        emit!(self.declarations, "using {part} = matog::Part<matog_map{id}, {writable}, {loose}, {ranged}>;");
        emit!(self.declarations, "using {view} = matog::View<matog::Borrowed<{part}>>;");
        let range = if ranged { format!("matog_r{position}") } else { "{}".to_owned() };
        if ranged {
            self.parameters.push(format!("const matog::Range {range}"));
        }
        emit!(self.locals, "    const {part} matog_p{position}(matog_m{id}, {range});");
        emit!(self.locals, "    const {view} matog_w{position}{{{{&matog_p{position}}}}};");
        self.arguments.push((format!("matog_w{position}"), view));
    }

    fn add_value(&mut self, position: usize, ty: &Type) -> Result<()> {
        let (value, exactly) = match ty {
            Type::Array(lane, lanes @ 2..=4) if matches!(**lane, Type::Scalar(_)) => {
                (format!("matog::Lanes<{}, {lanes}>", spelling(lane)), format!("matog_value{position}"))
            }
            Type::Array(..) => {
                return Err(Error::invalid(format_args!(
                    "argument {} is `{ty}`, and C++ cannot pass an array by value; put it in a derived struct",
                    position + 1
                )));
            }
            _ => (spelling(ty), format!("matog::Exactly<matog_value{position}>")),
        };
        emit!(self.declarations, "using matog_value{position} = {value};");
        emit!(self.declarations, "using matog_exactly{position} = {exactly};");
        self.parameters.push(format!("const matog_value{position} matog_v{position}"));
        self.arguments.push((format!("matog_v{position}"), format!("matog_exactly{position}")));
        Ok(())
    }

    fn add_shared(&mut self) -> Result<()> {
        let traits = Traits { writable: true, narrow: true, ..Traits::default() };
        let mut layouts = self.build.shared.iter();
        let unused = Layout::aos();
        for (site, (declared, reached)) in self.analysis().shared_sites.iter().enumerate() {
            let layout = if *reached { layouts.next().unwrap_or(&unused) } else { &unused };
            // The element may hide behind an alias or a template parameter, and then be any struct.
            let named = |record: &&Arc<Struct>| declared.element.contains(&record.name);
            let mut records: Vec<_> = self.structs.records.iter().filter(named).collect();
            if records.is_empty() {
                records.extend(&self.structs.records);
            }
            let out = &mut self.declarations;
            let plain = Arc::new(Schema::try_from(Type::Scalar(Scalar::U8))?);
            let mapping = Mapping::new(&plain, declared.rank, layout)?;
            emit!(
                out,
                "template <class T> struct matog::SharedMap<{site}, T> : matog::Whole<T, {}> {{",
                declared.rank
            );
            shared_constants(out, &mapping, traits);
            emit!(out, "}};");
            for record in records {
                let ty = Type::Struct(record.clone());
                let name = spelling(&ty);
                let mapping = Mapping::new(&Arc::new(ty.try_into()?), declared.rank, layout)?;
                emit!(
                    out,
                    "template <> struct matog::SharedMap<{site}, {name}> : matog::Frame<{name}, {}> {{",
                    declared.rank
                );
                shared_constants(out, &mapping, traits);
                emit!(out, "    static constexpr int element_bytes = {};", mapping.element_bytes());
                maps::places(out, &mapping, &Streams::single(&mapping));
                emit!(out, "}};");
            }
        }
        for (i, ((schema, extents), layout)) in self.program.dynamic_shared.iter().zip(layouts).enumerate() {
            let id = self.call.passed() + i;
            let mapping = Mapping::new(schema, extents.len(), layout)?;
            self.parameters.push(format!("const unsigned long long matog_o{id}"));
            let pointer = format!("MATOG_DYNAMIC_BYTES + 16 * unsigned(matog_o{id})");
            self.add_view(id, &mapping, &Streams::single(&mapping), traits, &[pointer]);
            self.pass_view(id);
        }
        Ok(())
    }

    /// The unit that runs the kernel.
    pub fn unit(&self) -> Unit {
        let (variables, types): (Vec<_>, Vec<_>) = self.arguments.iter().cloned().unzip();
        let bounds = self.analysis().launch_bounds.as_ref().map(|bounds| format!("MATOG_BOUNDS({bounds}) "));
        let mut out = String::new();
        emit!(out, "static_assert(matog_accepts<{}>, \"{MISMATCH}\");", types.join(", "));
        emit!(
            out,
            "MATOG_ENTRY {}matog_entry({}) {{",
            bounds.unwrap_or_default(),
            self.parameters.join(", ")
        );
        emit!(
            out,
            "{}    MATOG_EACH_THREAD(::{}({}));",
            self.locals,
            self.program.spec.name,
            variables.join(", ")
        );
        emit!(out, "}}\nMATOG_EXPORT_ENTRY");
        self.unit_ending("", &out)
    }

    /// A unit with more declarations before the user's text, and `ending` after it.
    pub(super) fn unit_ending(&self, declarations: &str, ending: &str) -> Unit {
        let spec = &self.program.spec;
        let analysis = self.analysis();
        let mut prelude = opening(self.build.walk, self.build.many_threads);
        emit!(prelude, "#define MATOG_HAS_PROXIES {}", u8::from(self.has_proxies()));
        emit!(prelude, "#include \"matog/accessors.h\"");
        if self.structs.has_half || analysis.names_half {
            emit!(prelude, "#include \"matog/half.h\"");
        }
        prelude.extend([&self.declarations, declarations]);

        let mut entry = line_marker("matog-entry");
        emit!(entry, "template <class... matog_A>");
        emit!(
            entry,
            "concept matog_accepts = requires(const matog_A&... matog_a) {{ ::{}(matog_a...); }};",
            spec.name
        );
        Unit::of(self.program, self.build, [prelude, user_text(self.program, self.build), entry + ending])
    }

    /// Whether the kernel can meet a proxy or a `matog::Shared`.
    fn has_proxies(&self) -> bool {
        let passed = self.call.arrays[..self.call.passed()].iter().map(|array| &array.schema);
        let mut schemas = passed.chain(self.program.dynamic_shared.iter().map(|(schema, _)| schema));
        schemas.any(|schema| !matches!(schema.ty, Type::Scalar(_)))
            || !self.analysis().shared_sites.is_empty()
    }

    pub(super) fn declares(&self, name: &str) -> bool {
        self.structs.records.iter().any(|record| record.name == name)
    }
}

fn shared_constants(out: &mut String, mapping: &Mapping, traits: Traits) {
    maps::constants(out, mapping, traits);
    let inside_out = mapping.packed_order();
    emit!(
        out,
        "    static constexpr int inside_out = {inside_out}, granule = {};",
        mapping.granule(Spacing::SHARED)
    );
    emit!(out, "    static constexpr int align = {}, skew = {};", mapping.align, mapping.skew);
}
