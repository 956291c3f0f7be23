//! Random kernels that are free of races and of undefined behaviour, over random structs.
//!
//! A kernel reads `in` anywhere, and writes only its own element of `out` and `aux` and its own two of a shared
//! tile. It reads what other threads wrote only between two barriers, where no thread writes. Integers are computed
//! unsigned, and floats are kept finite, so every correct compiler gives the same bits.

use std::sync::Arc;

use fastrand::Rng;
use matog_runtime::__testing::{Mapping, Scalar, Schema, Type};

use crate::random;

/// Larger structs take long to compile, and show nothing new.
const MAX_LEAVES: usize = 24;

/// What the two spellings of a kernel have in common.
const HELPERS: &str = "
    template <class T> __device__ T fit(T x) { return x > T(-1000) && x < T(1000) ? x : T(0.25); }";

const OVER_LAYOUTS: &str = "
    #define AT(array, y, x) array(y, x)
    #define TILE(name, rows, columns) matog::Shared<S0, rows, columns> name
    #define TILE_AT(name, row, column) name(row, column)
    #define SWAP(a, b) matog::swap(a, b)
    __global__ void k(matog::Array<S0> auto out, matog::Array<S0> auto aux, matog::Array<S0> auto in) {
        const long long n = in.size(), width = in.extent(in.rank - 1);";

const OVER_PLAIN_ARRAYS: &str = "
    #define AT(array, y, x) array[(y) * width + (x)]
    #define TILE(name, rows, columns) S0 name[rows][columns]
    #define TILE_AT(name, row, column) name[row][column]
    #define SWAP(a, b) { auto first = a; a = b; b = first; }
    __global__ void k(unsigned char* out_bytes, unsigned char* aux_bytes, const unsigned char* in_bytes, long long n,
                      long long width) {
        S0* out = (S0*)out_bytes;
        S0* aux = (S0*)aux_bytes;
        const S0* in = (const S0*)in_bytes;";

pub struct RandomKernel {
    pub schema: Arc<Schema>,
    /// Those of each of its three arrays.
    pub extents: Vec<usize>,
    /// The threads of a block, if it has barriers.
    pub block: Option<usize>,
    body: String,
}

impl RandomKernel {
    pub fn new(rng: &mut Rng) -> Self {
        let schema =
            std::iter::repeat_with(
                || if rng.bool() { random::flat_schema(rng) } else { random::schema(rng) },
            )
            .find(|schema| (2..=MAX_LEAVES).contains(&schema.leaves.len()))
            .unwrap();
        let has_barriers = rng.usize(..4) == 0;
        let has_rows = !has_barriers && rng.usize(..4) == 0;
        let extents =
            if has_rows { vec![rng.usize(1..9), rng.usize(1..90)] } else { vec![rng.usize(1..600)] };
        let block = has_barriers.then(|| [32, 48, 64][rng.usize(..3)]);
        let mut writer =
            Writer { rng, element: &schema.ty, has_rows, readable: Vec::new(), writable: Vec::new() };
        let body = match block {
            Some(threads) => writer.body_with_barriers(threads),
            None => writer.body(),
        };
        Self { schema, extents, block, body }
    }

    /// The kernel over matog's arrays.
    pub fn over_layouts(&self) -> String {
        format!("{HELPERS}{OVER_LAYOUTS}\n{}}}", self.body)
    }

    /// The same kernel over C's arrays of structs, which also takes their length and the length of a row.
    pub fn over_plain_arrays(&self) -> String {
        let structs = declarations(&self.schema.ty);
        let headers = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n";
        format!("{headers}{structs}{HELPERS}{OVER_PLAIN_ARRAYS}\n{}}}", self.body)
    }

    /// The value of each leaf of each element of an array, as its bytes.
    pub fn contents(&self, rng: &mut Rng) -> Vec<Vec<u8>> {
        let mut values = Vec::new();
        for _ in 0..self.extents.iter().product::<usize>() {
            for leaf in &self.schema.leaves {
                let number = 200.0 * rng.f64() - 100.0;
                values.push(match leaf.scalar {
                    Scalar::Bool => vec![rng.u8(..2)],
                    Scalar::F16 => half::f16::from_f64(number).to_ne_bytes().into(),
                    Scalar::Bf16 => half::bf16::from_f64(number).to_ne_bytes().into(),
                    Scalar::F32 => (number as f32).to_ne_bytes().into(),
                    Scalar::F64 => number.to_ne_bytes().into(),
                    integer => rng.u64(..).to_ne_bytes()[..integer.size()].into(),
                });
            }
        }
        values
    }

    /// Where each of those values lies in an array with this mapping.
    pub fn offsets(&self, mapping: &Mapping) -> Vec<usize> {
        let geometry = mapping.geometry(&self.extents).unwrap();
        let width = *self.extents.last().unwrap();
        let mut offsets = Vec::new();
        for position in 0..self.extents.iter().product::<usize>() {
            let index = [position / width, position % width];
            let index = &index[2 - self.extents.len()..];
            offsets.extend((0..self.schema.leaves.len()).map(|leaf| mapping.offset(&geometry, index, leaf)));
        }
        offsets
    }
}

/// The C++ declarations of all structs in a type, the innermost first.
fn declarations(ty: &Type) -> String {
    match ty {
        Type::Scalar(_) | Type::Enum(_) => String::new(),
        Type::Array(element, _) => declarations(element),
        Type::Struct(record) => {
            let mut text = String::from_iter(record.fields.iter().map(|(_, field)| declarations(field)));
            text += &format!("struct {} {{", record.name);
            for (name, field) in &record.fields {
                text += &format!(" {};", declarator(field, name));
            }
            text + " };\n"
        }
    }
}

fn declarator(ty: &Type, name: &str) -> String {
    match ty {
        Type::Scalar(scalar) => format!("{} {name}", scalar.cuda_name()),
        Type::Array(element, len) => declarator(element, &format!("{name}[{len}]")),
        Type::Struct(_) | Type::Enum(_) => format!("{ty} {name}"),
    }
}

/// The variables that every statement may use. `k` is the counter of the innermost loop.
const VARIABLES: &str =
    "unsigned u = i * 2654435761u, k = 1; unsigned long long w = i; float f = 0.5f; double d = i;
    S0 copy = in[i % n];\n";

struct Writer<'a> {
    rng: &'a mut Rng,
    element: &'a Type,
    has_rows: bool,
    /// The elements that a statement may name here, apart from those of `in`.
    readable: Vec<String>,
    writable: Vec<String>,
}

impl<'a> Writer<'a> {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        self.rng.choice(options).unwrap().clone()
    }

    /// Declares `name` as the thread's index along x, in one of the usual ways.
    fn index(&mut self, name: &str) -> String {
        match self.rng.usize(..4) {
            0 => format!("int {name} = blockIdx.x * blockDim.x + threadIdx.x;\n"),
            1 => format!("unsigned {name} = threadIdx.x + blockDim.x * blockIdx.x;\n"),
            _ => format!("auto {name} = matog::index();\n"),
        }
    }

    fn own(&self, array: &str) -> String {
        if self.has_rows { format!("AT({array}, y, x)") } else { format!("{array}[i]") }
    }

    fn allow(&mut self, writable: &[String], only_readable: &[String]) {
        self.writable = writable.to_vec();
        self.readable = [writable, only_readable].concat();
    }

    fn body(&mut self) -> String {
        let mut text = if self.has_rows {
            self.index("x")
                + "auto y = matog::index_y();\nif (x >= width || y * width >= n) return;\nauto i = y * width + x;\n"
        } else {
            self.index("i") + "if (i >= n) return;\n"
        };
        text += VARIABLES;
        let own = [self.own("out")];
        self.allow(&own, &[]);
        // A short kernel of copies and constants is optimised in ways that a longer one is not.
        if self.rng.usize(..3) == 0 {
            text += &format!("{} = {};\n", own[0], self.own("in"));
            for _ in 0..self.rng.usize(1..4) {
                text += &self.simple_statement();
            }
            return text;
        }
        let aux = if self.rng.usize(..3) == 0 { "aux[n - 1 - i]".to_owned() } else { self.own("aux") };
        self.allow(&[self.own("out"), self.own("out"), aux, "copy".to_owned()], &[]);
        let count = self.rng.usize(1..8);
        text + &self.statements(count, 0) + &self.record_variables()
    }

    fn body_with_barriers(&mut self, threads: usize) -> String {
        let mut text = self.index("i") + VARIABLES;
        text += &format!("__shared__ TILE(tile, 2, {threads});\nconst int t = threadIdx.x;\n");
        text += "TILE_AT(tile, 0, t) = copy;\nTILE_AT(tile, 1, t) = in[u % n];\n";
        let own =
            ["out[i]", "aux[i]", "TILE_AT(tile, 0, t)", "TILE_AT(tile, 1, t)", "copy"].map(String::from);
        for _ in 0..self.rng.usize(1..3) {
            self.allow(&own, &[]);
            text += &format!("if (i < n) {{\n{}}}\n__syncthreads();\n", self.statements(2, 1));
            let neighbour = format!("(t + {}) % {threads}", self.rng.usize(1..threads));
            let in_block = format!("min((long long)i - t + {neighbour}, n - 1)");
            let others = [
                format!("TILE_AT(tile, u % 2, {neighbour})"),
                format!("out[{in_block}]"),
                format!("aux[{in_block}]"),
            ];
            self.allow(&["copy".to_owned()], &others);
            text += &format!("if (i < n) {{\ncopy = {};\n", self.pick(&others));
            text += &format!("{}}}\n__syncthreads();\n", self.statements(2, 1));
        }
        self.allow(&own, &[]);
        text + "if (i >= n) return;\naux[i] = copy;\n" + &self.statements(2, 0) + &self.record_variables()
    }

    /// Makes the result depend on the variables.
    fn record_variables(&mut self) -> String {
        let own = self.own("out");
        let store = self.assignment(&own);
        format!("if ((u + w + (int)f + (int)fit(d)) % 3 == 0) {{ {store} }}\n")
    }

    fn statements(&mut self, count: usize, depth: usize) -> String {
        String::from_iter((0..count).map(|_| self.statement(depth)))
    }

    fn statement(&mut self, depth: usize) -> String {
        let target = self.target();
        match self.rng.usize(..if depth < 2 { 14 } else { 11 }) {
            0..3 => self.simple_statement(),
            3..6 => self.assignment(&target),
            6 => format!("{target} = {};\n", self.source()),
            7 => {
                let (path, _) = self.part(false);
                format!("SWAP({target}{path}, {}{path});\n", self.target())
            }
            8 => format!("{{ auto&& named = {target};\n{}}}\n", self.assignment("named")),
            9 | 10 => match self.rng.usize(..4) {
                0 => format!("u = {};\n", self.integer("unsigned", 2)),
                1 => format!("w = {};\n", self.integer("unsigned long long", 2)),
                2 => format!("f = fit({});\n", self.float("float", 2)),
                _ => format!("d = fit({});\n", self.float("double", 2)),
            },
            11 | 12 => {
                let condition = self.condition();
                let otherwise = self.rng.usize(..2);
                let branches = [2, otherwise].map(|count| self.statements(count, depth + 1));
                format!("if ({condition}) {{\n{}}} else {{\n{}}}\n", branches[0], branches[1])
            }
            _ => {
                let count = self.pick(&["2", "3", "6", "u % 4", "i % 3"]);
                let body = self.statements(2, depth + 1);
                format!("for (unsigned k = 0, end = {count}; k < end; ++k) {{\n{body}}}\n")
            }
        }
    }

    /// Zeroes a part of an element, or copies it from another element.
    fn simple_statement(&mut self) -> String {
        let target = self.target();
        let (path, ty) = self.part(false);
        let value = match (self.rng.usize(..3), ty) {
            (0, _) => format!("{}{path}", self.source()),
            (_, Type::Struct(record)) => format!("{}{{}}", record.name),
            (_, Type::Scalar(Scalar::F16 | Scalar::Bf16)) => format!("{}{path}", self.source()),
            _ => "0".to_owned(),
        };
        format!("{target}{path} = {value};\n")
    }

    /// Computes a leaf of an element.
    fn assignment(&mut self, target: &str) -> String {
        let (path, scalar) = self.leaf();
        let value = match scalar {
            Scalar::F16 | Scalar::Bf16 => format!("{}{path}", self.source()),
            Scalar::F32 | Scalar::F64 => format!("fit({})", self.float(scalar.cuda_name(), 2)),
            Scalar::Bool => self.condition(),
            Scalar::I64 | Scalar::U64 => self.integer("unsigned long long", 2),
            _ => self.integer("unsigned", 2),
        };
        format!("{target}{path} = {value};\n")
    }

    fn target(&mut self) -> String {
        self.rng.choice(&self.writable).unwrap().clone()
    }

    /// An element to read.
    fn source(&mut self) -> String {
        match self.rng.usize(..8) {
            0..4 => self.rng.choice(&self.readable).unwrap().clone(),
            4 | 5 => self.own("in"),
            _ => {
                self.pick(&["in[u % n]", "in[n - 1 - i]", "in[(i + k) % n]", "in[i / 2]", "in[0]"]).to_owned()
            }
        }
    }

    /// The path to a part of an element that C can assign, and its type.
    fn part(&mut self, must_be_leaf: bool) -> (String, &'a Type) {
        let mut path = String::new();
        let mut ty = self.element;
        loop {
            match ty {
                Type::Scalar(_) | Type::Enum(_) => return (path, ty),
                Type::Struct(_) if !must_be_leaf && self.rng.usize(..5) == 0 => return (path, ty),
                Type::Struct(record) => {
                    let (name, field) = self.rng.choice(&record.fields).unwrap();
                    path += &format!(".{name}");
                    ty = field;
                }
                Type::Array(element, len) => {
                    path += &match self.rng.usize(..6) {
                        0 => format!("[u % {len}]"),
                        1 => format!("[k % {len}]"),
                        _ => format!("[{}]", self.rng.usize(..*len)),
                    };
                    ty = element;
                }
            }
        }
    }

    fn leaf(&mut self) -> (String, Scalar) {
        match self.part(true) {
            (path, Type::Scalar(scalar)) => (path, *scalar),
            _ => unreachable!("a leaf is a scalar"),
        }
    }

    /// A leaf's value or a variable's, and whether it is a float. A float is at most 1000.
    fn operand(&mut self) -> (String, bool) {
        let (path, scalar) = self.leaf();
        if self.rng.usize(..4) == 0 {
            let (name, is_float) =
                self.pick(&[("u", false), ("w", false), ("i", false), ("f", true), ("d", true)]);
            return (name.to_owned(), is_float);
        }
        let text = format!("{}{path}", self.source());
        match scalar {
            Scalar::F16 | Scalar::Bf16 => (format!("float({text})"), true),
            _ => (text, matches!(scalar, Scalar::F32 | Scalar::F64)),
        }
    }

    fn condition(&mut self) -> String {
        match self.rng.usize(..3) {
            0 => format!("{} % 3 == 0", self.integer("unsigned", 0)),
            1 => format!("(int){} < (int){}", self.integer("unsigned", 0), self.integer("unsigned", 1)),
            _ => format!("{} < {}", self.float("float", 0), self.float("float", 1)),
        }
    }

    /// An expression of an unsigned type.
    fn integer(&mut self, ty: &str, depth: usize) -> String {
        if depth == 0 || self.rng.usize(..4) == 0 {
            return match self.operand() {
                (text, true) => format!("({ty})(int){text}"),
                (text, false) => format!("({ty}){text}"),
            };
        }
        let left = self.integer(ty, depth - 1);
        let right = self.integer(ty, depth - 1);
        match self.rng.usize(..6) {
            0 => format!("({left} {} {right} % 32)", self.pick(&["<<", ">>"])),
            1 => format!("({left} {} ({right} | 1))", self.pick(&["/", "%"])),
            2 => format!("({left} * {} + {})", self.rng.u8(..), self.rng.u8(..)),
            _ => format!("({left} {} {right})", self.pick(&["+", "-", "*", "&", "|", "^"])),
        }
    }

    /// An expression of `float` or `double`, which is finite at the depths in use.
    fn float(&mut self, ty: &str, depth: usize) -> String {
        if depth == 0 || self.rng.usize(..4) == 0 {
            return match self.operand() {
                (text, true) => format!("{ty}({text})"),
                (text, false) => format!("{ty}({text} % 100)"),
            };
        }
        let left = self.float(ty, depth - 1);
        let right = self.float(ty, depth - 1);
        match self.rng.usize(..6) {
            0 => format!("({left} / (fabs({right}) + 1))"),
            1 => format!("({left} * {ty}(0.3) + {right})"),
            2 => format!("sqrt(fabs({left}))"),
            _ => format!("({left} {} {right})", self.pick(&["+", "-", "*"])),
        }
    }
}
