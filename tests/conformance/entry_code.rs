//! What the compilers of GPUs make of the entry's knobs.

use matog::{ErrorKind, Result};
use matog_runtime::__testing::*;

use crate::entry::{Subject, shape};
use crate::sm_90::{dump, instructions};
use crate::*;

cases![
    adjacent_elements_take_vector_accesses_despite_the_bounds_check,
    the_fields_of_a_group_take_one_load,
    constants_remove_loops_and_divisions,
    streaming_stores_leave_the_cache_first,
    registers_are_limited_unless_that_spills_badly,
];

pub(crate) const FOR_AMD: &[Case] =
    &[("registers_are_limited_unless_that_spills_badly", registers_are_limited_unless_that_spills_badly)];

/// The machine code of a variant with these knobs.
fn compile(target: Target, subject: &Subject, layout: &str, knobs: &[(&str, KnobValue)]) -> Result<Vec<u8>> {
    let toolchain = Toolchain::new(if target == Target::Sm90 { "sm_90" } else { "gfx90a" })?;
    let variant = subject.variant(layout, knobs);
    let unit = subject.kernel.program().units(&subject.call, &variant, &toolchain.device)?.pop().unwrap();
    toolchain.compiler.compile(&unit)
}

fn code(subject: &Subject, layout: &str, knobs: &[(&str, KnobValue)]) -> Vec<String> {
    instructions(&compile(Target::Sm90, subject, layout, knobs).unwrap())
}

fn count(code: &[String], start: &str) -> usize {
    code.iter().filter(|name| name.starts_with(start)).count()
}

#[derive(GpuArray, Clone, Copy)]
struct Body {
    x: f32,
    v: f32,
    kind: u16,
    age: u8,
}

fn adjacent_elements_take_vector_accesses_despite_the_bounds_check(_: Target) {
    let usual = "blockIdx.x * blockDim.x + threadIdx.x";
    let mut scalar = Vec::new();
    for (layout, index, limit) in [
        ("soa", format!("int i = {usual}"), "n"),
        ("soa", format!("unsigned i = {usual}"), "n"),
        ("soa", format!("size_t i = {usual}"), "n"),
        ("soa", "int i = blockIdx.x * 256 + threadIdx.x".to_owned(), "n"),
        ("soa", "auto i = matog::index()".to_owned(), "p.size()"),
        ("soa", format!("int i = {usual}"), "q.size()"),
        ("aosoa32", format!("int i = {usual}"), "n"),
        ("aosoa32", "auto i = matog::index()".to_owned(), "p.size()"),
    ] {
        let text = format!(
            "__global__ void k(matog::Array<Body> auto p, matog::Array<Body> auto q, int n) {{
                {index};
                if (i >= {limit}) return;
                p[i].x += q[i].v, p[i].kind += q[i].kind, p[i].age += q[i].age;
            }}"
        );
        let arrays = [shape::<Body>(&[1001], true), shape::<Body>(&[1001], false)];
        let subject = Subject::new(&Target::Host.device(), &text, 256, &[1001], arrays, &[1001]);
        let with_four = code(&subject, layout, &[("thread.elements", 4.into())]);
        // Beside the code for whole groups there is one copy of the kernel, whose floats take 32 bits too.
        let widths =
            [("LDG.E.128", 2), ("LDG.E.64", 2), ("LDG", 12), ("STG.E.128", 1), ("STG.E.64", 1), ("STG", 6)];
        if widths.iter().any(|(start, expected)| count(&with_four, start) != *expected) {
            let accesses = Vec::from_iter(with_four.into_iter().filter(|name| name.contains("G.E")));
            scalar.push(format!("{layout}, {index}, {limit}: {accesses:?}"));
        }
    }
    assert!(scalar.is_empty(), "{scalar:#?}");

    let text = "__global__ void k(float* x, matog::Array<Body> auto p, const short* v, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) x[i] += v[i], p[i].x += v[i];
    }";
    let arrays = [shape::<f32>(&[1001], true), shape::<Body>(&[1001], true), shape::<i16>(&[1001], false)];
    let subject = Subject::new(&Target::Host.device(), text, 256, &[1001], arrays, &[1001]);
    let unchanged = code(&subject, "aosoa32", &[("thread.elements", 4.into())]);
    let widths = ["LDG.E.128", "LDG.E.64", "STG.E.128"].map(|start| count(&unchanged, start));
    assert_eq!(widths, [2, 1, 2], "{unchanged:?}");
}

fn the_fields_of_a_group_take_one_load(_: Target) {
    for (fields, is_writable) in [
        ("p.pos[0] + p.pos[1] + p.pos[2] + p.mass", false),
        ("p.pos[0] + p.pos[1] + p.pos[2]", false),
        ("p.pos[0] + p.pos[1] + p.pos[2]", true),
    ] {
        let text = format!(
            "__global__ void k(float* out, matog::Array<Particle> auto all) {{
                auto&& p = all[matog::index()];
                out[matog::index()] = {fields};
            }}"
        );
        let arrays = [shape::<f32>(&[256], true), shape::<Particle>(&[256], is_writable)];
        let subject = Subject::new(&Target::Host.device(), &text, 256, &[256], arrays, &[]);
        let code = code(&subject, "aos(pos,mass)+soa", &[]);
        assert_eq!([count(&code, "LDG.E.128"), count(&code, "LDG")], [1, 1], "{fields}: {code:?}");
    }
}

fn constants_remove_loops_and_divisions(_: Target) {
    let text = "__global__ void k(float* out, const float* in, int width, int radius) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, x = i % width, y = i / width;
        float sum = 0;
        for (int dy = 0; dy <= 2 * radius; ++dy)
            for (int dx = 0; dx <= 2 * radius; ++dx) sum += in[(y + dy) * (width + 2 * radius) + x + dx];
        out[i] = sum;
    }";
    let arrays = [shape::<f32>(&[10_000], true), shape::<f32>(&[104 * 104], false)];
    let subject = Subject::new(&Target::Host.device(), text, 100, &[10_000], arrays, &[100, 2]);
    let [general, special] =
        ["none", "integers"].map(|value| code(&subject, "soa", &[("constants", value.into())]));
    assert!(count(&general, "MUFU") > 0 && count(&general, "BRA") > 2, "{general:?}");
    // Every kernel ends with a branch to itself.
    assert_eq!(["MUFU", "BRA", "LDG"].map(|start| count(&special, start)), [0, 1, 25], "{special:?}");
    assert!(2 * special.len() < general.len());
}

fn streaming_stores_leave_the_cache_first(_: Target) {
    let text = "__global__ void k(float* out) { out[matog::index()] = 1; }";
    let subject = Subject::new(&Target::Host.device(), text, 256, &[256], [shape::<f32>(&[256], true)], &[]);
    let stores = |value: &str| count(&code(&subject, "soa", &[("stores", value.into())]), "STG.E.EF");
    assert_eq!(["default", "streaming"].map(stores), [0, 1]);
}

fn registers_are_limited_unless_that_spills_badly(target: Target) {
    // All values are live in the loop.
    let text = "__global__ void k(float* a, int n) {
        float v[100];
        #pragma unroll
        for (int j = 0; j < 100; ++j) v[j] = a[j * 256 + threadIdx.x];
        #pragma unroll 1
        for (int step = 0; step < n; ++step) {
            #pragma unroll
            for (int j = 0; j < 100; ++j) v[j] *= v[(j + 1) % 100];
        }
        #pragma unroll
        for (int j = 0; j < 100; ++j) a[j * 256 + threadIdx.x] = v[j];
    }";
    let subject =
        Subject::new(&Target::Host.device(), text, 256, &[256], [shape::<f32>(&[25_600], true)], &[3]);
    let limited = |registers: i64| compile(target, &subject, "soa", &[("launch.bounds", registers.into())]);
    assert_fails(limited(32).map(drop), ErrorKind::Compile, &["spills more than 16"]);
    let code = limited(128).unwrap();
    if target == Target::Sm90 {
        assert!(dump(&code, &["-elf"]).contains("EIATTR_MAX_THREADS"));
    }
}
