//! Changing `Body* p` to `matog::Array<Body> auto p` leaves a kernel's meaning as it is, or does not compile.

use matog::ErrorKind::Compile;

use crate::*;

cases![a_kernel_means_the_same_after_the_edit, what_would_differ_is_explained];

#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
struct Vec2 {
    u: f32,
    v: f32,
}

#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
struct Body {
    pos: [f32; 3],
    vel: Vec2,
    raw: [f32; 4],
    kind: u32,
}

const DECLARATIONS: &str = "
    enum Kind { DUST, ROCK };
    struct Vec2 {
        float u, v;
        __device__ Vec2(float u, float v) : u(u), v(v) {}
        __device__ float length() const { return u + v; }
        __device__ Vec2 operator*(float by) const { return {u * by, v * by}; }
        __device__ void operator+=(Vec2 other) { u += other.u, v += other.v; }
    };
    struct Body {
        float3 pos; Vec2 vel; float raw[4]; Kind kind;
        __device__ float energy(float mass) const { return mass * vel.length(); }
        __device__ void stop() { vel = Vec2(0, 0); }
        __host__ void print() const { std::cout << kind; }
    };
    __device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
    __device__ void operator+=(float3& a, float3 b) { a = a + b; }
    __device__ float sum(const Body& b) { return b.pos.x + b.pos.z; }\n";

/// Each line uses the pointers as C code does.
const BODY: &str = "
    auto q = p + 2;
    q->pos.y = q[1].vel.length() + p->energy(2) + sum(*q);
    q = &p[5];
    q->kind = ROCK;
    (q - 1)->pos = q->pos + (p + 1)->pos;
    q->vel += q[1].vel * 2;
    p[7].pos += make_float3(1, 2, 3);
    decltype(q) end;
    end = 9 + p;
    for (auto at = &q[3]; at < end; ++at) *at = at[-8];
    p += 10;
    p[0].raw[0] = end - q + (q != end) + (p == nullptr);
    Body copy = p[1];
    copy.stop();
    *(p + 2) = copy;
    other[1] = other[0];
    other[0].w = p[3].pos.z;
    float4 v = other[2];
    other[3] = make_float4(v.w, v.z, v.y, v.x);";

fn bodies() -> Vec<Body> {
    let body = |i: u8| {
        let x = f32::from(i);
        Body { pos: [x, 2.0 * x, 3.0 * x], vel: Vec2 { u: x, v: 1.0 }, raw: [x, 0.0, 1.0, 2.0], kind: 0 }
    };
    (0..16).map(body).collect()
}

fn kernel_with(device: &Device, parameters: &str, body: &str) -> Kernel {
    let text = format!("{DECLARATIONS}__global__ void k({parameters}) {{\n{body}\n}}");
    device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap()
}

const EDITED: &str = "matog::Array<Body> auto p, matog::Array<float4> auto other";

fn a_kernel_means_the_same_after_the_edit(target: Target) {
    let device = target.device();
    let vectors = Vec::from_iter(bodies().iter().map(|body| body.raw));
    let run = |kernel: &Kernel, layout: &Layout, rank: usize| {
        let mut p = device.array_nd("p", [&[16][..], &[4, 4]][rank - 1], &bodies()).unwrap();
        let mut other = device.array("other", &vectors).unwrap();
        p.convert(layout).unwrap();
        other.convert(&if rank == 1 { layout.clone() } else { Layout::soa() }).unwrap();
        unsafe { kernel.launch(1, (&mut p, &mut other)) }.unwrap();
        (p.to_vec().unwrap(), other.to_vec().unwrap())
    };
    let expected = run(&kernel_with(&device, "Body* p, float4* other", BODY), &Layout::soa(), 1);
    assert_eq!(expected.0.iter().zip(bodies()).filter(|(after, before)| *after != before).count(), 7);
    let edited = kernel_with(&device, EDITED, BODY);
    for (name, rank) in [("soa", 1), ("aosoa8", 1), ("aos order(1,0)", 2)] {
        assert_eq!(run(&edited, &layout(name), rank), expected, "{name}");
    }

    let converting =
        "float4 v = p[3].raw; p[0].raw = make_float4(v.w, float4(p[1].raw).x, ((float2)p[2].vel).x, v.x);
        p[0].vel = make_float2(8, 9);
        __shared__ matog::Shared<Body, 2> tile;
        tile[1] = p[4];
        p[0].pos.x = tile[1].energy(3);";
    let first = run(&kernel_with(&device, EDITED, converting), &Layout::soa(), 1).0[0];
    assert_eq!(
        first,
        Body { pos: [15.0, 0.0, 0.0], vel: Vec2 { u: 8.0, v: 9.0 }, raw: [2.0, 1.0, 2.0, 3.0], kind: 0 }
    );
}

fn what_would_differ_is_explained(target: Target) {
    let device = target.device();
    let mut p = device.array("p", &bodies()).unwrap();
    let mut other = device.array("other", &bodies()).unwrap();
    for (body, cause) in [
        ("Body* q = p + 1;", "declare the pointer as auto"),
        ("const Body* q = &p[1];", "declare the pointer as auto"),
        ("Body& q = p[1];", "write `auto q = p + i`"),
        ("p[0].stop();", "a method must be const"),
        ("p = other;", "cannot point into another"),
        ("auto v = p->vel; p->vel = other->vel; other->vel = v * 1;", "is no copy"),
    ] {
        let kernel = kernel_with(&device, "matog::Array<Body> auto p, matog::Array<Body> auto other", body);
        let outcome = kernel.compile(1, (&mut p, &mut other));
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().lines().count() <= 3), "{outcome:?}");
        assert_fails(outcome, Compile, &["k.cu:20: ", cause, body]);
    }
}
