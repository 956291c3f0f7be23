//! matog's headers beside the declarations that hiprtc puts before every unit.

use crate::*;

cases![sixteen_bit_conversions_leave_their_names_to_hiprtc, the_standard_tests_of_floats_are_not_hidden];

fn sixteen_bit_conversions_leave_their_names_to_hiprtc(target: Target) {
    let device = target.device();
    // As ROCm 7 does, this defines the functions under their true names, with types of its own.
    let text = r#"#include <cuda_bf16.h>
        __global__ void k(float* out, float x) {
            out[0] = __bfloat162float(__float2bfloat16(x));
            out[1] = __bfloat162float(__float2bfloat16_rn(x) * nv_bfloat16(2.0f));
            out[2] = __half2float(__hadd(__float2half(x), __float2half_rn(1.0f)));
        }
        #ifdef MATOG_HIP
        #undef __float2bfloat16
        #undef __float2bfloat16_rn
        struct Theirs {};
        __device__ Theirs __float2bfloat16(float);
        __device__ Theirs __float2bfloat16_rn(float);
        #endif"#;
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
    let mut out = device.zeroed::<f32>("out", 3).unwrap();
    unsafe { kernel.launch(1, (&mut out, 257.0_f32)) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [256.0, 512.0, 258.0]);
}

fn the_standard_tests_of_floats_are_not_hidden(target: Target) {
    let device = target.device();
    let text = "#include <cmath>
        __global__ void k(bool* out, float x) {
            out[0] = std::isinf(x);
            out[1] = std::isnan(x);
            out[2] = std::isnan(double(x) - x);
        }";
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap();
    let mut out = device.zeroed::<bool>("out", 3).unwrap();
    unsafe { kernel.launch(1, (&mut out, f32::INFINITY)) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [true, false, true]);
}
