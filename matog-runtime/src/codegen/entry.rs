//! Wraps a user's kernel in an entry that builds its views.
//!
//! The entry's parameters are, for each distinct array, its pointers and its frame; then each value, range
//! and texture; then, for each dynamic shared array, its offset in units of 16 bytes and its frame; and last a
//! `matog::Blocks`, if it gives the kernel its index variables. Special code has the same, and ignores some.

use std::borrow::Cow;

use super::headers::library_includes;
use super::maps::{self, Streams, Traits};
use super::structs::Structs;
use super::text::{emit, line_marker};
use super::textures;
use super::unit::{Unit, loop_macros, opening};
use crate::Result;
use crate::error::ensure;
use crate::layout::Mapping;
use crate::schema::Type;
use crate::source::analysis::Analysis;
use crate::source::tokens::in_ascii;
use crate::source::usage::Usage;
use crate::variant::{Build, Call, LaunchBounds, MemorySpace, Operand, Program};

/// A failed signature check puts this in the compiler's log.
pub(super) const MISMATCH: &str = "matog: the arguments do not match the kernel";

/// The user's text defines `MATOG_KERNEL_BOUNDS` where its kernel has bounds.
const BOUNDS_ON_ENTRY: &str = "#ifndef MATOG_KERNEL_BOUNDS
#define MATOG_KERNEL_BOUNDS
#endif
#undef __launch_bounds__
#define __launch_bounds__(...) MATOG_BOUNDS(__VA_ARGS__)
";

pub(crate) fn constant_symbol(array: usize) -> String {
    format!("matog_constant_{array}")
}

pub(crate) fn probe_symbol(array: usize, stream: usize) -> String {
    format!("matog_probe_{array}_{stream}_")
}

/// What the entry passes for one of the kernel's parameters.
#[derive(Clone)]
pub(super) struct Argument {
    pub expression: String,
    /// The type that checks it against the kernel's signature.
    pub ty: String,
}

/// The parts of one unit. The entry follows the user's macros, so it uses only names that start
/// with `matog_`, which `declarations` defines before them.
pub(crate) struct Generator<'a> {
    pub(super) program: &'a Program,
    pub(super) call: &'a Call,
    pub(super) build: &'a Build,
    usage: Cow<'a, Usage>,
    pub(super) structs: Structs,
    pub(super) declarations: String,
    /// Those that need a type of the user's, and so follow the user's text.
    pub(super) late_declarations: String,
    pub(super) parameters: Vec<String>,
    pub(super) locals: String,
    pub(super) arguments: Vec<Argument>,
    /// The variable of each scalar that is passed by value.
    pub(super) scalars: Vec<String>,
}

impl<'a> Generator<'a> {
    /// One that has the call's arrays, and passes nothing yet.
    pub(super) fn new(program: &'a Program, call: &'a Call, build: &'a Build) -> Result<Self> {
        let structs = Structs::of(program, call)?;
        let mut generator = Self {
            program,
            call,
            build,
            usage: program.analysis.usage_with(&build.parameters),
            declarations: structs.text(),
            structs,
            late_declarations: String::new(),
            parameters: Vec::new(),
            locals: String::new(),
            arguments: Vec::new(),
            scalars: Vec::new(),
        };
        for array in 0..call.passed() {
            generator.add_array(array)?;
        }
        Ok(generator)
    }

    pub(super) fn analysis(&self) -> &'a Analysis {
        &self.program.analysis
    }

    /// Declares the map `matog_map{label}`, and makes it as `matog_m{label}` from a frame and from pointers.
    pub(super) fn add_map(
        &mut self,
        label: &str,
        mapping: &Mapping,
        streams: &Streams,
        traits: Traits,
        frame_and_pointers: &[String],
    ) {
        let element = self.structs.spelling(&mapping.schema.ty);
        let out = &mut self.declarations;
        emit!(out, "using matog_frame{label} = matog::Frame<{element}, {}>;", mapping.rank());
        emit!(out, "struct matog_map{label} : matog_frame{label} {{");
        maps::constants(out, mapping, traits);
        maps::places(out, mapping, streams);
        if traits.writable && !self.build.is_gpu && self.program.analysis.names.contains("swap") {
            maps::exchange(out, mapping, streams);
        }
        let mut members = frame_and_pointers.join(", ");
        if traits.adjacent > 1 {
            emit!(
                out,
                "    static constexpr int adjacent = {};\n    const matog::Own* own;",
                traits.adjacent
            );
            members += ", &matog_own";
        }
        emit!(out, "}};");
        emit!(self.locals, "    const matog_map{label} matog_m{label}{{{members}}};");
    }

    /// Takes the frame of a map as the next parameter, and returns its name.
    pub(super) fn take_frame(&mut self, label: &str) -> String {
        self.parameters.push(format!("const matog_frame{label} matog_f{label}"));
        format!("matog_f{label}")
    }

    /// The layout of a distinct array in this variant.
    pub(super) fn mapping(&self, id: usize) -> Result<Mapping> {
        let array = &self.call.arrays[id];
        Mapping::new(&array.schema, array.extents.len(), &self.build.arrays[id].layout)
    }

    fn add_array(&mut self, id: usize) -> Result<()> {
        let array = &self.call.arrays[id];
        let access = &self.build.arrays[id];
        let mapping = self.mapping(id)?;
        ensure!(
            mapping.as_structs().is_some() || !self.program.points_to(self.call, id),
            "it takes `{}` through a plain pointer, which cannot address the layout `{}`",
            self.program.array_name(self.call, id),
            mapping.layout
        );
        let streams = match access.space {
            MemorySpace::Constant(_) => Streams::single(&mapping),
            _ => Streams::of_argument(&mapping, array.writable, access),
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
                    if is_column && access.adjacent == 1 {
                        format!("(char*){name}")
                    } else {
                        format!("(char*)MATOG_ALIGNED({name})")
                    }
                }
                MemorySpace::Global => {
                    // `__restrict__` lets a compiler drop a load that follows another thread's store.
                    let shared = array.writable && self.usage.communicates;
                    self.parameters
                        .push(format!("char* {}{name}", if shared { "" } else { "__restrict__ " }));
                    format!("(char*)MATOG_ALIGNED({name})")
                }
            });
        }
        let cached = access.space == MemorySpace::Cached;
        let traits = Traits {
            writable: array.writable,
            cached,
            narrow: access.narrow,
            walked: access.walked,
            adjacent: access.adjacent,
        };
        let label = id.to_string();
        pointers.insert(0, self.take_frame(&label));
        self.fold_array(id, &mapping, &streams, &mut pointers)?;
        self.add_map(&label, &mapping, &streams, traits, &pointers);
        Ok(())
    }

    /// The unit that runs the kernel.
    pub fn unit(&self) -> Result<Unit> {
        let types = Vec::from_iter(self.arguments.iter().map(|argument| &*argument.ty));
        let expressions = Vec::from_iter(self.arguments.iter().map(|argument| &*argument.expression));
        let mut out = String::new();
        for declared in &self.structs.enums {
            declared.check_own(&mut out);
        }
        emit!(out, "static_assert(matog_accepts<{}>, \"{MISMATCH}\");", types.join(", "));
        if self.analysis().has_launch_bounds {
            out.push_str(BOUNDS_ON_ENTRY);
        }
        let mut parameters = self.parameters.clone();
        if self.build.is_relabelled() {
            parameters.push("const matog::Blocks matog_blocks".to_owned());
        }
        emit!(out, "MATOG_ENTRY {}matog_entry({}) {{", self.bounds(), parameters.join(", "));
        let calls = self.calls(&in_ascii(&self.analysis().callee), &expressions.join(", "))?;
        if self.has_own_elements() {
            emit!(out, "    matog::Own matog_own{{}};");
        }
        emit!(out, "{}{}    MATOG_EACH_THREAD({calls});", self.known_sizes(), self.locals);
        emit!(out, "}}\nMATOG_EXPORT_ENTRY");
        self.unit_ending("", &out)
    }

    /// The entry's launch bounds, if it has any.
    fn bounds(&self) -> String {
        let Some(LaunchBounds { mut threads, registers }) = self.build.bounds else {
            return if self.analysis().has_launch_bounds { "MATOG_KERNEL_BOUNDS " } else { "" }.to_owned();
        };
        if self.build.elements.are_adjacent {
            threads /= self.build.elements.count;
        }
        match registers {
            Some(registers) => format!("MATOG_REGISTER_BOUNDS({threads}, {registers}) "),
            None => format!("MATOG_BOUNDS({threads}) "),
        }
    }

    /// A unit with more declarations before the user's text, and `ending` after it.
    pub(super) fn unit_ending(&self, declarations: &str, ending: &str) -> Result<Unit> {
        let analysis = self.analysis();
        let mut prelude = self.opening();
        prelude.extend([&self.declarations, declarations]);

        // Within the kernel's namespace, its types and constants go by the names that it uses.
        let mut entry = line_marker("matog-entry");
        for namespace in &analysis.namespaces {
            emit!(entry, "namespace {} {{", in_ascii(namespace));
        }
        entry.push_str(&in_ascii(&self.late_declarations));
        let indices = if self.build.is_relabelled() {
            "matog::Coordinates(), matog::Coordinates(), dim3(), dim3(), "
        } else {
            ""
        };
        emit!(entry, "template <class... matog_A>");
        emit!(
            entry,
            "concept matog_accepts = requires(const matog_A&... matog_a) {{ {}({indices}matog_a...); }};",
            in_ascii(&analysis.callee)
        );
        entry.push_str(ending);
        entry.extend(analysis.namespaces.iter().map(|_| "}\n"));
        Unit::of(self.program, self.build, prelude, entry)
    }

    /// matog's own headers and the libraries', which come before any macro of the user's can change them.
    fn opening(&self) -> String {
        let analysis = self.analysis();
        let mut text = loop_macros(self.build) + &opening(self.build.walk, self.build.many_threads);
        let has_proxies = self.has_proxies();
        emit!(text, "#define MATOG_HAS_PROXIES {}", u8::from(has_proxies));
        emit!(text, "#define MATOG_EXPLICIT_VECTORS {}", analysis.overloads_on_vectors);
        let methods = analysis
            .methods
            .iter()
            .filter(|_| has_proxies)
            .map(|name| format!(" MATOG_METHOD({})", in_ascii(name)));
        emit!(text, "#define MATOG_METHODS{}", String::from_iter(methods));
        emit!(text, "#include \"matog/arguments.h\"");
        if self.build.is_relabelled() {
            emit!(text, "#include \"matog/threads.h\"");
        }
        text + &textures::macros(analysis, self.call) + &library_includes(analysis, self.structs.has_half)
    }

    /// Whether the kernel can meet a proxy or a `matog::Shared`.
    fn has_proxies(&self) -> bool {
        let mut operands = self.call.operands.iter().enumerate();
        let is_composite = |ty: &Type| ty.scalar().is_none();
        let gives_proxies = |(position, operand)| {
            let is_array = matches!(operand, &Operand::Array(..) | &Operand::Null(..));
            is_array
                && !self.program.takes_pointers(position, operand)
                && self.call.schema(operand).is_some_and(|schema| is_composite(&schema.ty))
        };
        operands.any(gives_proxies)
            || self.program.dynamic_shared.iter().any(|(schema, _)| is_composite(&schema.ty))
            || !self.analysis().shared_sites.is_empty()
    }
}
