//! An element is a proxy, and must give what a plain C++ element gives, or not compile.

use matog::ErrorKind;

use crate::*;

cases![
    sizes_and_addresses_are_those_of_plain_elements,
    the_bytes_of_a_proxy_cannot_be_reached,
    elements_and_fields_are_copied_within_one_array,
    a_later_store_to_a_copied_element_wins,
];

#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
struct Point {
    x: f32,
    y: f32,
    z: f32,
}

/// Every field is a proxy itself.
#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
struct Body {
    pos: [f32; 3],
    vel: Point,
    wide: [f32; 8],
}

fn bodies() -> [Body; 3] {
    [1.0, 10.0, 100.0].map(|s| Body {
        pos: [s, 2.0 * s, 3.0 * s],
        vel: Point { x: s, y: -s, z: 0.0 },
        wide: [s; 8],
    })
}

const BEFORE: &str = "
    #define COUNT(a) (sizeof(a) / sizeof(a)[0])
    #define AS(T, value) ((T)(value))
    struct Doubled { float x; __device__ Doubled(Point p) : x(2 * p.x) {} };
    namespace own::std {
    template <class T> __device__ auto&& move(T&& value) { return static_cast<matog::Plain<T>&&>(value); }
    }
    struct Eight { float lanes[8]; };
    template <class T> __device__ int size_of(T) { return sizeof(T); }
    __device__ float through(auto pointer) { return pointer->pos[2] + (*pointer).vel.x; }";

/// Runs one thread, and returns `out`.
fn run(device: &Device, p: &mut matog::Array<Body>, body: &str) -> matog::Result<Vec<f32>> {
    let text = format!(
        "{BEFORE}\n__global__ void k(matog::Array<Body> auto p, float* out) {{
            __shared__ matog::Shared<Point, 3, 5> tile;
            auto named = p[0];\n{body}\n}}"
    );
    let mut out = device.zeroed::<f32>("out", 32)?;
    unsafe { device.kernel(&Source::new("k.cu", text), "k").block(1).build()?.launch(1, (p, &mut out)) }?;
    out.to_vec()
}

fn sizes_and_addresses_are_those_of_plain_elements(target: Target) {
    let values = [
        ("sizeof(p[0])", 56.0),
        ("sizeof p[0].pos", 12.0),
        ("sizeof(named.vel)", 12.0),
        ("sizeof(decltype(p[0].wide))", 32.0),
        ("size_of(p[0])", 56.0),
        ("COUNT(p[0].wide)", 8.0),
        ("alignof(decltype(named))", 4.0),
        ("sizeof(tile) / sizeof(tile[0])", 15.0),
        ("sizeof(float[5]) + sizeof(out) + sizeof *out + alignof(double2)", 48.0),
        ("((const Point&)p[1].vel).y", -10.0),
        ("((float3&&)p[1].pos).y + AS(const float3&, p[1].pos).z", 50.0),
        ("Doubled(p[1].vel).x", 20.0),
        ("(&p[2])->pos[1] + through(&named)", 204.0),
        ("(const float&)named.pos[1] + reinterpret_cast<const float&>(p[1].vel.x)", 12.0),
        ("(tile[14].z = 5, memset(&tile, 0, sizeof(tile)), tile[14].z + 1)", 1.0),
    ];
    let body =
        String::from_iter(values.iter().enumerate().map(|(i, (text, _))| format!("out[{i}] = {text};\n")));
    let device = target.device();
    for layout in [Layout::aos(), Layout::soa()] {
        let mut p = device.array("p", &bodies()).unwrap();
        p.convert(&layout).unwrap();
        for ((text, expected), value) in values.iter().zip(run(&device, &mut p, &body).unwrap()) {
            assert_eq!(value, *expected, "{text} in {layout}");
        }
    }
}

fn the_bytes_of_a_proxy_cannot_be_reached(target: Target) {
    let device = target.device();
    let mut p = device.array("p", &bodies()).unwrap();
    let explained = [
        "float3 v = (const float3&)named.pos;",
        "Point v = (Point&)named.vel;",
        "Doubled v = (const Doubled&)p[0].vel;",
        "float3 v = AS(float3&, p[0].pos);",
        "out[0] = ((float(&)[3])named.pos)[1];",
        "float3 v = AS(const float3&, named.pos);",
        "Point v = AS(Point&, named.vel);",
        "float3 v = reinterpret_cast<const float3&>(p[0].pos);",
        "float3 v = *(float3*)&named.pos;",
        "memcpy(out, &named.pos, 12);",
        "memset(&named, 0, sizeof named);",
        "const void* bytes = &named;",
        "out[0] = ((float*)&tile)[1];",
        "memcpy(out, &tile, 12);",
    ];
    for body in explained {
        assert_fails(run(&device, &mut p, body), ErrorKind::Compile, &["copy the element"]);
    }
    for body in [
        "float3 v = *reinterpret_cast<float3*>(&named.pos);",
        "float3 v = AS(float3&&, named.pos);",
        "auto v = __builtin_bit_cast(Eight, p[0].wide);",
    ] {
        assert_fails(run(&device, &mut p, body), ErrorKind::Compile, &["k.cu"]);
    }
    let cured = "Body q = p[1]; float3 v = (const float3&)q.pos; memcpy(out, &q.vel, 12); out[2] = v.y;";
    assert_eq!(run(&device, &mut p, cured).unwrap()[..3], [10.0, -10.0, 20.0]);
}

fn elements_and_fields_are_copied_within_one_array(target: Target) {
    let device = target.device();
    let [first, second, third] = bodies();
    for layout in layouts() {
        let mut p = device.array("p", &bodies()).unwrap();
        p.convert(&layout).unwrap();
        run(
            &device,
            &mut p,
            "p[0] = p[1]; p[1].pos = own::std::move(p[2].pos); p[2].vel = p[0].vel; p[2] = p[2];",
        )
        .unwrap();
        let expected = [second, Body { pos: third.pos, ..second }, Body { vel: second.vel, ..third }];
        assert_eq!(p.to_vec().unwrap(), expected, "{layout}");
    }
    let mut rows = device.array("rows", &[[first.pos; 2], [second.pos, third.pos]]).unwrap();
    let text = "__global__ void k(matog::Array<float[2][3]> auto a) {
        if (matog::index() == 0) a[0] = a[1], a[1][0] = a[1][1];
    }";
    unsafe { kernel(&device, text).launch(1, &mut rows) }.unwrap();
    assert_eq!(rows.to_vec().unwrap(), [[second.pos, third.pos], [third.pos; 2]]);

    let mut p = device.array("p", &bodies()).unwrap();
    for body in [
        "named = p[1];",
        "p[1] = named;",
        "const auto fixed = p[1]; named = fixed;",
        "p[1] = own::std::move(named);",
    ] {
        assert_fails(run(&device, &mut p, body), ErrorKind::Compile, &["a named element"]);
    }
}

/// GCC's loop distribution reordered the two stores under AoSoA, where the leaves have several widths.
fn a_later_store_to_a_copied_element_wins(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
    struct Mixed {
        pos: [f32; 3],
        vel: [f32; 3],
        mass: f32,
        flag: u8,
        energy: f64,
    }
    let start = Mixed { pos: [1.0, 2.0, 3.0], vel: [4.0, 5.0, 6.0], mass: 7.0, flag: 8, energy: 9.0 };
    let device = target.device();
    let input = device.array("in", &[start; 1000]).unwrap();
    input.convert(&layout("aosoa32")).unwrap();
    for (body, expected) in [
        ("out[i] = in[i]; out[i].mass = 0;", Mixed { mass: 0.0, ..start }),
        ("out[i] = Mixed{}; out[i].mass = in[i].mass;", Mixed { mass: 7.0, ..Mixed::default() }),
        ("out[i] = in[i]; out[i].vel = out[i].pos;", Mixed { vel: start.pos, ..start }),
    ] {
        let text = format!(
            "__global__ void k(matog::Array<Mixed> auto out, matog::Array<Mixed> auto in) {{
                auto i = matog::index();
                if (i >= out.size()) return;
                {body}
            }}"
        );
        let mut out = input.try_clone().unwrap();
        out.convert(&layout("aosoa32")).unwrap();
        unsafe { kernel(&device, &text).launch(1000, (&mut out, &input)) }.unwrap();
        assert!(out.to_vec().unwrap() == [expected; 1000], "{body}");
    }
}
