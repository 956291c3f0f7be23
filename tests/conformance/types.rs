//! Every kind of struct that the derive accepts, as Rust and a kernel both see it.

use std::sync::Arc;

use half::{bf16, f16};
use matog_runtime::__testing::{ArrayShape, Call, RawArray, Scalar, Schema, Struct, Type};

use crate::*;

cases![
    generic_tuple_and_nested_structs_work,
    names_that_cpp_reserves_work,
    a_downloaded_bool_is_true_or_false,
    sixteen_bit_floats_round_as_the_half_crate_does,
    structs_of_200_leaves_work,
];

fn generic_tuple_and_nested_structs_work(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Pair<T, const N: usize>(u8, [T; N]);

    // Rust reorders these fields, and C++ pads them.
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Mixed {
        flag: bool,
        wide: f64,
        short: i16,
        pairs: [Pair<f32, 2>; 2],
        grid: Pair<[i8; 2], 3>,
    }
    let device = target.device();
    let kernel = kernel(
        &device,
        "__global__ void k(matog::Array<Mixed> auto m, Mixed by_value, Pair<float, 2> pair, bool on) {
        auto i = matog::index();
        if (i >= m.size()) return;
        m[i].flag = on && by_value.flag;
        m[i].wide += by_value.wide;
        m[i].short_ -= by_value.short_;
        m[i].pairs[i % 2] = pair;
        m[i].grid._1[2][i % 2] = by_value.grid._1[1][1] + m[i].grid._0;
    }",
    );
    let grid = Pair(7, [[1, 2], [3, 4], [5, 6]]);
    let start = Mixed { flag: false, wide: 1.5, short: -3, pairs: [Pair(1, [2.0, 3.0]); 2], grid };
    let pair = Pair(9, [8.0, 7.0]);
    let expected = [0, 1, 0].map(|side| {
        let mut end = Mixed { flag: true, wide: 3.0, short: 0, ..start };
        end.pairs[side] = pair;
        end.grid.1[2][side] = 11;
        end
    });
    for layout in layouts() {
        let mut array = device.array("mixed", &[start; 3]).unwrap();
        array.convert(&layout).unwrap();
        unsafe { kernel.launch(3, (&mut array, Mixed { flag: true, ..start }, pair, true)) }.unwrap();
        assert_eq!(array.to_vec().unwrap(), expected, "{layout}");
    }
}

fn names_that_cpp_reserves_work(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
    struct Ref {
        index: u32,
        r#type: u32,
        r#ref: u32,
        class: u32,
        class_: u32,
        size: u32,
        at: u32,
        matog_at: u32,
        größe: u32,
    }
    let device = target.device();
    let kernel = kernel(&device, "__global__ void k(matog::Array<Ref> auto r) {
        if (matog::index() > 0) return;
        auto q = r[0];
        q.index = 1, q.type = 2, q.ref = 3, q.class_ = 4, q.class__ = 5, q.size = 6, q.at = 7, q.matog_at_ = 8, q.größe = 9;
    }");
    let mut array = device.zeroed::<Ref>("r", 1).unwrap();
    unsafe { kernel.launch(1, &mut array) }.unwrap();
    let expected =
        Ref { index: 1, r#type: 2, r#ref: 3, class: 4, class_: 5, size: 6, at: 7, matog_at: 8, größe: 9 };
    assert_eq!(array.to_vec().unwrap(), [expected]);
}

fn a_downloaded_bool_is_true_or_false(target: Target) {
    let device = target.device();
    let kernel = kernel(&device, "__global__ void k(bool* b) { if (matog::index() == 0) *(char*)b = 6; }");
    let mut array = device.zeroed::<bool>("b", 2).unwrap();
    unsafe { kernel.launch(1, &mut array) }.unwrap();
    assert_eq!(array.to_vec().unwrap().into_iter().map(u8::from).collect::<Vec<_>>(), [1, 0]);
}

fn sixteen_bit_floats_round_as_the_half_crate_does(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug)]
    struct Narrow {
        half: f16,
        brain: bf16,
        wide: f32,
    }
    let device = target.device();
    let kernel = kernel(
        &device,
        "#include <cuda_fp16.h>
        __global__ void k(matog::Array<Narrow> auto n, half* total, __half one) {
            auto i = matog::index();
            if (i >= n.size()) return;
            float x = n[i].wide;
            n[i].wide = __half2float(n[i].half * one);
            n[i].half = x;
            n[i].brain = __float2bfloat16(x);
            if (i < 1000) atomicAdd(total, one);
        }",
    );
    let mut rng = fastrand::Rng::with_seed(5);
    let narrow = |bits: u16| {
        // Ties, and their neighbours, in and around the range of a half.
        let wide = f32::from_bits(rng.u32(95 << 23..145 << 23) & !0xffe | u32::from(bits & 1) << 31);
        Narrow { half: f16::from_bits(bits), brain: bf16::ZERO, wide }
    };
    let start: Vec<_> = (0..=u16::MAX).map(narrow).collect();
    let mut array = device.array("n", &start).unwrap();
    let mut total = device.zeroed::<f16>("total", 1).unwrap();
    unsafe { kernel.launch(start.len(), (&mut array, &mut total, f16::ONE)) }.unwrap();
    for (before, after) in start.iter().zip(array.to_vec().unwrap()) {
        assert_eq!((after.half, after.brain), (f16::from_f32(before.wide), bf16::from_f32(before.wide)));
        assert!(
            after.wide == before.half.to_f32() || after.wide.is_nan() && before.half.is_nan(),
            "{before:?}"
        );
    }
    assert_eq!(total.to_vec().unwrap(), [f16::from_f32(1000.0)]);
}

fn structs_of_200_leaves_work(target: Target) {
    let device = target.device();
    let scalar = |i: usize| Type::Scalar([Scalar::F32, Scalar::U8, Scalar::F64, Scalar::I16][i % 4]);
    let many_fields = (0..200).map(|i| (format!("f{i}"), scalar(i))).collect();
    let one_field = vec![("f".to_owned(), Type::Array(Box::new(scalar(0)), 200))];
    let kernel = kernel(
        &device,
        "__global__ void k(matog::Array<Wide> auto w) {
        auto i = matog::index();
        if (i < w.size() / 2) matog::swap(w[i], w[w.size() - 1 - i]);
    }",
    );
    for fields in [many_fields, one_field] {
        let ty = Type::Struct(Arc::new(Struct { name: "Wide".to_owned(), arguments: vec![], fields }));
        let schema = Arc::new(Schema::try_from(ty).unwrap());
        let records = random::records(&mut fastrand::Rng::with_seed(6), &schema, 300);
        let array = RawArray::new(&device, "wide", &schema, &[300], Some(&Layout::aos())).unwrap();
        array.write_records(&records).unwrap();
        array.convert(&Layout::soa()).unwrap();
        let call = Call::on_arrays(
            &[150],
            [ArrayShape { schema, extents: vec![300].into(), writable: true, spare: 0 }],
        );
        let settings = kernel.program().base(&call, device.driver().properties()).unwrap();
        unsafe { kernel.launch_with(&call, &[&array], &settings) }.unwrap();
        assert!(
            array.records().unwrap() == records.rchunks(records.len() / 300).collect::<Vec<_>>().concat()
        );
    }
}
