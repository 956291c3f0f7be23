//! The types of other crates as fields, and fields that a kernel does not see as they are.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::net::Ipv4Addr;

use glam::{IVec2, Mat2, Quat, Vec3, Vec3A, Vec4};
use matog::ErrorKind::Invalid;
use matog_runtime::__testing::schema_of;

use crate::*;

cases![
    glam_vectors_and_an_enum_are_right_on_every_layout,
    a_file_may_declare_vectors_of_its_own,
    the_libraries_types_meet_in_one_kernel,
    a_vector_is_an_element_and_an_argument,
    markers_are_not_stored,
    a_field_is_stored_via_another_type,
];

pub(crate) const ON_THE_HOST: &[Case] =
    &[("each_leaf_has_its_name_and_place", each_leaf_has_its_name_and_place)];

#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Phase {
    Solid,
    Gas,
}

fn glam_vectors_and_an_enum_are_right_on_every_layout(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Body {
        pos: Vec3,
        phase: Phase,
        vel: Vec3A,
        turn: Quat,
        cell: IVec2,
    }
    let device = target.device();
    let kernel = kernel(
        &device,
        "__device__ float3 operator*(float3 a, float s) { return make_float3(a.x * s, a.y * s, a.z * s); }
        __device__ void operator+=(float3& a, float3 b) { a.x += b.x, a.y += b.y, a.z += b.z; }
        __global__ void k(matog::Array<Body> auto b, Vec3 wind, float3 gravity) {
            auto i = matog::index();
            if (i >= b.size()) return;
            b[i].vel += b[i].phase == Phase::Gas ? float3(wind) : gravity;
            Body q = b[i];
            q.pos += q.vel * 2;
            float4 turn = b[i].turn;
            q.turn = make_float4(turn.w, turn.z, turn.y, turn.x);
            q.phase = Phase::Gas;
            b[i] = q;
            Vec3 pos(b[i].pos);
            b[i].cell = make_int2(pos.x, b[i].pos.z);
        }",
    );
    let wind = Vec3::new(1.0, 2.0, 3.0);
    let gravity = Vec3::NEG_Z;
    let body = |i: usize| Body {
        pos: Vec3::new(i as f32, 0.5, -4.0),
        phase: [Phase::Solid, Phase::Gas][i % 2],
        vel: Vec3A::new(1.0, i as f32, 8.0),
        turn: Quat::from_xyzw(1.0, 2.0, 3.0, i as f32),
        cell: IVec2::ZERO,
    };
    let step = |body: &Body| {
        let vel = Vec3::from(body.vel) + if body.phase == Phase::Gas { wind } else { gravity };
        let pos = body.pos + vel * 2.0;
        let turn = Quat::from_xyzw(body.turn.w, body.turn.z, body.turn.y, body.turn.x);
        Body { pos, phase: Phase::Gas, vel: vel.into(), turn, cell: IVec2::new(pos.x as i32, pos.z as i32) }
    };
    let start = Vec::from_iter((0..37).map(body));
    for name in ["aos", "structs", "soa", "aosoa8", "aos@16(pos,phase)+aosoa4(vel.x,turn)+soa"] {
        let mut bodies = device.array("bodies", &start).unwrap();
        bodies.pin(&layout(name)).unwrap();
        unsafe { kernel.launch(start.len(), (&mut bodies, wind, gravity)) }.unwrap();
        assert_eq!(bodies.to_vec().unwrap(), Vec::from_iter(start.iter().map(step)), "{name}");
    }
}

fn a_file_may_declare_vectors_of_its_own(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Body {
        pos: Vec3,
        vel: Vec3A,
        colour: Vec4,
    }
    let device = target.device();
    let kernel = kernel(
        &device,
        "struct Vec3 { float x, y, z; };
        struct Body { Vec3 pos; float3 vel; float4 colour; };
        __global__ void k(Body* b, Vec3 pos) {
            if (matog::index() == 0) b[1] = {pos, b->vel, make_float4(1, 2, 3, b->colour.x)};
        }",
    );
    let start = Body { pos: Vec3::ZERO, vel: Vec3A::Y, colour: Vec4::splat(4.0) };
    let mut bodies = device.array("bodies", &[start; 2]).unwrap();
    unsafe { kernel.launch(1, (&mut bodies, Vec3::Z)) }.unwrap();
    let end = Body { pos: Vec3::Z, colour: Vec4::new(1.0, 2.0, 3.0, 4.0), ..start };
    assert_eq!(bodies.to_vec().unwrap(), [start, end]);
}

fn the_libraries_types_meet_in_one_kernel(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Mixed {
        a: mint::Vector3<f32>,
        b: nalgebra::Vector3<f32>,
        wave: num_complex::Complex64,
        grid: nalgebra::Matrix2x3<f32>,
        turn: Mat2,
    }
    let device = target.device();
    let kernel = kernel(
        &device,
        "#include <cuComplex.h>
        __global__ void k(matog::Array<Mixed> auto m, Complex<double> factor) {
            if (matog::index() > 0) return;
            mint::Vector3<float> a = m[0].a;
            m[0].b = float3(a);
            m[0].a = {m[0].grid[2][0], m[0].turn.y_axis.x, a.x};
            m[0].wave = cuCmul(m[0].wave, factor);
        }",
    );
    let start = Mixed {
        a: [1.0, 2.0, 3.0].into(),
        b: nalgebra::Vector3::zeros(),
        wave: num_complex::Complex64::new(1.0, 2.0),
        grid: nalgebra::Matrix2x3::new(10.0, 11.0, 12.0, 20.0, 21.0, 22.0),
        turn: Mat2::from_cols_array(&[5.0, 6.0, 7.0, 8.0]),
    };
    let mut mixed = device.array("mixed", &[start]).unwrap();
    unsafe { kernel.launch(1, (&mut mixed, num_complex::Complex64::I)) }.unwrap();
    let wave = num_complex::Complex64::new(-2.0, 1.0);
    let end = Mixed { a: [12.0, 7.0, 1.0].into(), b: [1.0, 2.0, 3.0].into(), wave, ..start };
    assert_eq!(mixed.to_vec().unwrap(), [end]);
}

fn a_vector_is_an_element_and_an_argument(target: Target) {
    let device = target.device();
    let source = either(
        &device,
        "__global__ void k(matog::Array<Vec3A> auto out, const float3* in, float3 shift) {
            __shared__ matog::Shared<Vec3A, 1> tile;
            tile[0] = in[1];
            out[0].y = tile[0].x + shift.z;
        }",
        "__kernel void k(matog_array(glam_Vec3A) out, matog_array(glam_Vec3) in, float3 shift) {
            *out_y(out, 0) = load_in(in, 1).x + shift.z;
        }",
    );
    let kernel = device.kernel(&source, "k").block(1).build().unwrap();
    let input = device.array("in", &[Vec3::ZERO, Vec3::X]).unwrap();
    let mut output = device.array("out", &[Vec3A::ONE]).unwrap();
    unsafe { kernel.launch(1, (&mut output, &input, Vec3A::new(2.0, 3.0, 4.0))) }.unwrap();
    let mut host = device.host_zeroed::<Vec3A>(1).unwrap();
    device.default_queue().download(&mut host, 0, &output, ..).unwrap();
    assert_eq!(host.as_slice().unwrap(), [Vec3A::new(1.0, 5.0, 1.0)]);
}

fn each_leaf_has_its_name_and_place(target: Target) {
    /// The value has the leaves 1, 2, 3 and so on, the last of which is at this path.
    #[track_caller]
    fn check<T: GpuArray + Copy + Debug + PartialEq>(device: &Device, value: T, name: &str, last: &str) {
        let schema = schema_of::<T>().unwrap();
        assert_eq!(schema.ty.to_string(), name);
        assert_eq!(schema.leaves.last().unwrap().path, last);
        let array = device.array("values", &[value; 2]).unwrap();
        array.pin(&Layout::aos()).unwrap();
        let record = Vec::from_iter((1..=schema.leaves.len()).flat_map(|leaf| (leaf as f32).to_ne_bytes()));
        assert_eq!(array.raw().records().unwrap(), record.repeat(2));
        assert_eq!(array.to_vec().unwrap(), [value; 2]);
    }
    fn count<const N: usize>() -> [f32; N] {
        std::array::from_fn(|index| index as f32 + 1.0)
    }
    let device = &target.device();
    check(device, Vec4::from_array(count()), "glam::Vec4", "w");
    check(device, glam::Affine2::from_cols_array(&count()), "glam::Affine2", "translation.y");
    check(device, glam::Affine3A::from_cols_array(&count()), "glam::Affine3A", "translation.z");
    check(device, glam::Mat4::from_cols_array(&count()), "glam::Mat4", "w_axis.w");
    check(device, mint::Quaternion::from(count::<4>()), "mint::Quaternion<f32>", "s");
    check(device, mint::RowMatrix2x3::from(count::<6>()), "mint::RowMatrix2x3<f32>", "y.z");
    check(device, nalgebra::Point2::new(1.0_f32, 2.0), "nalgebra::Point2<f32>", "y");
    check(device, nalgebra::RowVector2::new(1.0_f32, 2.0), "nalgebra::RowVector2<f32>", "y");
    check(device, nalgebra::Vector5::from(count::<5>()), "[f32; 5]", "[4]");
    check(device, nalgebra::Matrix2x3::from_column_slice(&count::<6>()), "[[f32; 2]; 3]", "[2][1]");
    let turn = nalgebra::UnitQuaternion::new_unchecked(nalgebra::Quaternion::new(4.0_f32, 1.0, 2.0, 3.0));
    check(device, turn, "nalgebra::Quaternion<f32>", "w");
}

fn markers_are_not_stored(target: Target) {
    #[derive(Debug, PartialEq)]
    enum Metres {}

    #[derive(GpuArray, Debug, PartialEq)]
    struct Length<Unit, T>(PhantomData<Unit>, T);

    #[derive(GpuArray, Debug, PartialEq)]
    #[gpu_array(marker = "Unit")]
    struct Rod<'a, Unit, Owner: ?Sized> {
        length: Length<Unit, f32>,
        owner: PhantomData<&'a Owner>,
    }
    let rod = |length| Rod::<Metres, str> { length: Length(PhantomData, length), owner: PhantomData };
    let device = target.device();
    let kernel = kernel(
        &device,
        "__global__ void k(matog::Array<Rod> auto r, Length<float> more) {
            if (matog::index() == 0) r[0].length._1 += more._1;
        }",
    );
    let mut rods = device.array("rods", &[rod(1.0)]).unwrap();
    unsafe { kernel.launch(1, (&mut rods, rod(2.0).length)) }.unwrap();
    assert_eq!(rods.to_vec().unwrap(), [rod(3.0)]);
}

fn a_field_is_stored_via_another_type(target: Target) {
    /// What the device holds of an `Option<f32>`. It has an enum and a converted field of its own.
    #[derive(GpuArray)]
    struct Maybe {
        phase: Phase,
        #[gpu_array(via = "[f32; 3]")]
        value: Vec3,
    }
    impl From<Option<f32>> for Maybe {
        fn from(value: Option<f32>) -> Self {
            let phase = if value.is_some() { Phase::Solid } else { Phase::Gas };
            Self { phase, value: Vec3::splat(value.unwrap_or_default()) }
        }
    }
    impl From<Maybe> for Option<f32> {
        fn from(maybe: Maybe) -> Self {
            (maybe.phase == Phase::Solid).then_some(maybe.value.y)
        }
    }
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    #[repr(C, packed)]
    struct Entry {
        is_open: bool,
        #[gpu_array(via = "u32")]
        letter: char,
        #[gpu_array(via = "u32")]
        address: Ipv4Addr,
        #[gpu_array(via = "Maybe")]
        weight: Option<f32>,
    }
    let device = target.device();
    let kernel = kernel(
        &device,
        "__global__ void k(matog::Array<Entry> auto e, Entry given) {
            if (matog::index() > 0) return;
            e[0].letter += 1, e[0].address += 5, e[0].weight = given.weight, e[0].weight.value[1] *= 2;
        }",
    );
    let start = Entry { is_open: true, letter: 'a', address: Ipv4Addr::new(1, 2, 3, 4), weight: None };
    let mut entries = device.array("entries", &[start; 2]).unwrap();
    unsafe { kernel.launch(1, (&mut entries, Entry { weight: Some(1.5), ..start })) }.unwrap();
    let end = Entry { letter: 'b', address: Ipv4Addr::new(1, 2, 3, 9), weight: Some(3.0), ..start };
    assert_eq!(entries.to_vec().unwrap(), [end, start]);

    entries.write_field("letter", 1, &[0xd800_u32]).unwrap();
    let mut values = [start; 2];
    assert_fails(entries.read_into(0, &mut values), Invalid, &["in element 1, `letter`", "`char`"]);
    assert_eq!(values, [end, start]);
    entries.write_field("weight.phase", 0, &[2_u8]).unwrap();
    assert_fails(entries.to_vec(), Invalid, &["in element 0, `weight.phase` is 2"]);
}
