//! A kernel's own signature takes Rust's arguments as it is.

use matog::ErrorKind::Invalid;
use matog::{Adapt, Arguments, Array, NonConst, Reason};

use crate::*;

cases![
    a_pointer_to_a_struct_binds_to_an_array_in_any_layout,
    a_struct_that_vectors_and_attributes_pad_binds_to_a_pointer,
    live_tuning_leaves_an_array_where_a_pointer_needs_it,
    vectors_rows_enums_and_null_pointers_bind,
    a_struct_of_pointers_is_one_argument,
    a_field_that_does_not_match_is_named,
    a_kernel_takes_64_arguments,
];

#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
struct Record {
    tag: u8,
    pos: [f32; 3],
    link: u64,
    kind: i32,
}

const RECORD: &str = "enum Kind { LIGHT, HEAVY };
    typedef struct { unsigned char tag; float3 pos; const char* link; Kind kind; } record_t;\n";

fn records() -> Vec<Record> {
    (0..40)
        .map(|i| Record { tag: i, pos: [i.into(), 1.0, 2.0], link: u64::MAX - u64::from(i), kind: 0 })
        .collect()
}

fn one_thread(device: &Device, text: &str) -> Kernel {
    device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap()
}

fn a_pointer_to_a_struct_binds_to_an_array_in_any_layout(target: Target) {
    let device = target.device();
    let body = "__global__ void k(record_t* all, record_t one) {
        record_t* last = all + 39;
        *last = one;
        all[1].pos.y += all[2].tag;
        all[1].kind = HEAVY;
    }";
    let kernel = one_thread(&device, &format!("{RECORD}{body}"));
    let mut expected = records();
    expected[39] = expected[7];
    expected[1] = Record { pos: [1.0, 3.0, 2.0], kind: 1, ..expected[1] };

    let mut free = device.array("free", &records()).unwrap();
    let mut pinned = device.array("pinned", &records()).unwrap();
    pinned.pin(&layout("aosoa8")).unwrap();
    for (array, left_in) in [(&mut free, "structs"), (&mut pinned, "aosoa8")] {
        unsafe { kernel.launch(1, (&mut *array, expected[7])) }.unwrap();
        assert_eq!(array.to_vec().unwrap(), expected);
        assert_eq!(array.layout(), layout(left_in));
    }
    unsafe { kernel.launch(1, (&mut free, expected[7])) }.unwrap();
    assert_eq!(device.stats().conversions(), 4);
    assert_eq!(device.stats().decisions()[0].reason(), Reason::Pointer);
}

#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
struct Link {
    to: i32,
    span: [f32; 2],
}

#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
struct Node {
    age: i16,
    mass: f32,
    pos: [f32; 4],
    links: [Link; 2],
}

#[derive(Arguments)]
struct Graph<'a> {
    nodes: &'a mut Array<Node>,
    none: Option<&'a Array<Node>>,
}

/// The fields are also in another order than in Rust.
fn a_struct_that_vectors_and_attributes_pad_binds_to_a_pointer(target: Target) {
    let device = target.device();
    let types = "struct Link { int to; float2 span; };
        struct __align__(32) Node { float mass; float4 pos; Link links[2]; short age; };
        struct Graph { Node* nodes; const Node* none; };
        __device__ void grow(Node* n) { n[2] = n[1]; n[2].pos.w += n[3].links[1].span.y; n[3].age += 1; }\n";
    let kernel = |rest: &str| one_thread(&device, &format!("{types}__global__ void k{rest}"));
    let node = |i: i16| {
        let link = |to: i16| Link { to: to.into(), span: [0.5, to.into()] };
        Node { age: i, mass: i.into(), pos: [1.0, 2.0, 3.0, i.into()], links: [link(i), link(i + 100)] }
    };
    let mut expected = Vec::from_iter((0..300).map(node));
    let mut nodes = device.array("nodes", &expected).unwrap();
    unsafe { kernel("(Node* n) { grow(n); }").launch(1, &mut nodes) }.unwrap();
    assert_eq!(nodes.layout(), layout("structs@96(64,0,16,20,24,28,32,40,44,48,56,60)"));
    unsafe { kernel("(Node* n) { grow(n); }").launch(1, nodes.slice_mut(100..200).unwrap()) }.unwrap();
    let port = kernel("(matog::Array<Node> auto n) { n[0].age = n[2].pos.w; }");
    unsafe { port.launch(1, &mut nodes) }.unwrap();
    nodes.convert(&layout("soa")).unwrap();
    let graph = Graph { nodes: &mut nodes, none: None };
    unsafe { kernel("(Graph g) { if (!g.none) grow(g.nodes + 290); }").launch(1, graph) }.unwrap();
    for first in [0, 100, 290] {
        expected[first + 2] = expected[first + 1];
        expected[first + 2].pos[3] += expected[first + 3].links[1].span[1];
        expected[first + 3].age += 1;
    }
    expected[0].age = 104;
    assert_eq!(nodes.to_vec().unwrap(), expected);

    // The tokens do not tell this padding, and the compiler's check catches it.
    let packed = format!("#pragma pack(2)\n{types}__global__ void k(Node* n) {{}}");
    let packed = packed
        .replace("float mass; float4 pos;", "short age; float mass; float pos[4];")
        .replace("short age; }", "}");
    assert_fails(one_thread(&device, &packed).compile(1, &mut nodes), Invalid, &["argument 1"]);
}

fn live_tuning_leaves_an_array_where_a_pointer_needs_it(target: Target) {
    let device = target.open(Device::builder().adapt(Adapt::Live));
    let kernel = one_thread(&device, "__global__ void k(Particle* p) { p[3].id += 1; }");
    let mut p = device.array("p", &particles(64)).unwrap();
    for _ in 0..2000 {
        unsafe { kernel.launch(1, &mut p) }.unwrap();
    }
    assert_eq!(p.to_vec().unwrap()[3].id, 2003);
    assert_eq!(device.stats().conversions(), 1);
}

#[derive(GpuArray, Clone, Copy)]
struct Colour {
    r: f32,
    g: f32,
}

/// It has the name of one of CUDA's types.
#[derive(GpuArray, Clone, Copy)]
#[expect(non_camel_case_types)]
struct float3 {
    x: f32,
    y: f32,
    z: f32,
}

fn vectors_rows_enums_and_null_pointers_bind(target: Target) {
    let device = target.device();
    let text = "struct __align__(16) float8 { float4 low, high; };
        enum class Mode : unsigned char { Add = 3 };
        __global__ void k(void* bytes, const float8* wide, const float8* __restrict__ flat, const float2 colours[],
                          const float (*rows)[3], const float* grid, matog::Array<float3> auto points, dim3 size,
                          Mode mode, float8 value, const int* absent, int* present, matog::Array<float> auto none) {
            float results[] = {wide[1].high.y, flat[1].low.w, colours[0].y, rows[1][2], grid[4], points[0].z,
                               float(size.z), float(mode), value.high.w, float(!absent + *present), float(!none + none.size())};
            memcpy(bytes, results, sizeof results);
        }";
    let counting = Vec::from_iter((0..16_u8).map(f32::from));
    let mut out = device.zeroed::<f32>("out", 11).unwrap();
    let wide = device.array::<[f32; 8]>("wide", counting.as_chunks().0).unwrap();
    let flat = device.array("flat", &counting).unwrap();
    let colours = device.array("colours", &[Colour { r: 0.0, g: 0.5 }]).unwrap();
    let rows = device.array::<[f32; 3]>("rows", counting.as_chunks().0).unwrap();
    let grid = device.array_nd("grid", &[2, 3], &counting[..6]).unwrap();
    grid.convert(&layout("soa order(1,0)")).unwrap();
    let points = device.array("points", &[float3 { x: 0.0, y: 0.0, z: 6.0 }]).unwrap();
    let present = device.array("present", &[20]).unwrap();
    let arrays = (&mut out, &wide, &flat, &colours, rows.slice(2..).unwrap(), &grid, &points);
    let optional = (None::<&Array<i32>>, Some(NonConst(&present)), None::<&Array<f32>>);
    unsafe { one_thread(&device, text).launch(1, (arrays, [1_u32, 2, 7], 3_u8, [9.0_f32; 8], optional)) }
        .unwrap();
    assert_eq!(out.to_vec().unwrap(), [13.0, 11.0, 0.5, 11.0, 4.0, 6.0, 7.0, 3.0, 9.0, 21.0, 1.0]);
}

#[derive(Arguments)]
struct Output<'a> {
    sums: &'a mut Array<f32>,
    scale: [f32; 2],
}

#[derive(Arguments)]
struct Inputs<'a> {
    records: NonConst<&'a Array<Record>>,
    weights: Option<&'a Array<f32>>,
    len: i64,
    output: Output<'a>,
}

fn a_struct_of_pointers_is_one_argument(target: Target) {
    let device = target.device();
    let with_inputs = |fields: &str, body: &str| {
        let output = "struct Output { float scale[2]; float* __restrict__ sums; };";
        one_thread(
            &device,
            &format!(
                "{RECORD}{output} struct Inputs {{ {fields} }};\n__global__ void k(Inputs in) {{ {body} }}"
            ),
        )
    };
    let fields =
        "long len; record_t* records; const float* weights; double* only_for_the_host; Output output;";
    let body = "for (int i = 0; i < in.len; ++i) *in.output.sums += in.records[i].pos.x * (in.weights ? *in.weights : in.output.scale[1]);";
    let kernel = with_inputs(fields, body);
    let all = device.array("records", &records()).unwrap();
    let weights = device.array("weights", &[100.0]).unwrap();
    let mut sums = device.zeroed::<f32>("sums", 1).unwrap();
    let output = Output { sums: &mut sums, scale: [0.0, 2.0] };
    let mut inputs = Inputs { records: NonConst(&all), weights: None, len: 4, output };
    unsafe { kernel.launch(1, &mut inputs) }.unwrap();
    inputs.weights = Some(&weights);
    unsafe { kernel.launch(1, &mut inputs) }.unwrap();
    for (kernel, cause) in [
        (with_inputs(fields, "*in.only_for_the_host = 1;"), "uses the field `only_for_the_host`"),
        (with_inputs(&fields.replace("long len", "int len"), ""), "its field `len` does not match"),
        (with_inputs(&fields.replace("const float", "float"), ""), "its field `weights` does not match"),
    ] {
        assert_fails(kernel.compile(1, &mut inputs), Invalid, &[cause]);
    }
    assert_eq!(sums.to_vec().unwrap(), [612.0]);
}

fn a_field_that_does_not_match_is_named(target: Target) {
    let device = target.device();
    let all = device.array("records", &records()).unwrap();
    for (old, new, parameter, cause) in [
        (
            "kind;",
            "sort;",
            "const record_t* r",
            "`Record` has a field `kind` in Rust, and the file's `record_t` has none",
        ),
        ("kind;", "kind, more;", "matog::Array<record_t> auto r", "the file's `record_t` has a field `more`"),
        ("float3", "int3", "const record_t* r", "the field `pos` of `Record` is [f32; 3] in Rust"),
        (
            "Kind kind",
            "float kind",
            "matog::Array<record_t> auto r",
            "the field `kind` of `Record` is i32 in Rust",
        ),
        (
            "float3 pos",
            "alignas(4 * sizeof(float)) float3 pos",
            "const record_t* r",
            "the field `pos` of `Record` lies at another offset",
        ),
        (
            "struct {",
            "struct alignas(8 * sizeof(long)) {",
            "const record_t* r",
            "`Record` has 32 bytes in Rust",
        ),
    ] {
        let kernel =
            one_thread(&device, &format!("{}__global__ void k({parameter}) {{}}", RECORD.replace(old, new)));
        assert_fails(kernel.compile(1, &all), Invalid, &["argument 1", "k.cu:3", cause]);
    }
    assert_eq!(device.stats().conversions(), 0);
}

fn a_kernel_takes_64_arguments(target: Target) {
    let device = target.device();
    let parameters = String::from_iter((1..64).map(|i| format!(", int v{i}")));
    let kernel =
        one_thread(&device, &format!("__global__ void k(int* out{parameters}) {{ *out = v1 + v32 + v63; }}"));
    let mut out = device.zeroed::<i32>("out", 1).unwrap();
    #[rustfmt::skip]
    let arguments = (
        &mut out, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
        29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56,
        57, 58, 59, 60, 61, 62, 63,
    );
    unsafe { kernel.launch(1, arguments) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [96]);
}
