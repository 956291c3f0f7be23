//! Texture and surface objects, against the arithmetic of CUDA's programming guide.

use half::f16;
use matog::AddressMode::{self, Border, Clamp, Mirror, Wrap};
use matog::ErrorKind::{Fault, Invalid, Unsupported};
use matog::{Array, Filter, Texture};

use crate::*;

cases![
    every_filter_and_address_mode_samples_an_image,
    a_line_is_fetched_and_sampled,
    a_volume_is_sampled_whole_and_by_layer,
    a_surface_is_read_and_written,
    every_kind_of_element_is_read,
    a_texture_follows_its_array,
    a_texture_that_cuda_cannot_make_is_refused,
];

pub(crate) const ON_THE_HOST: &[Case] =
    &[("what_the_host_cannot_read_is_named", what_the_host_cannot_read_is_named)];

/// For the backends that have no textures.
pub(crate) const ELSEWHERE: &[Case] = &[("a_texture_is_refused", a_texture_is_refused)];

const MODES: [AddressMode; 4] = [Wrap, Clamp, Mirror, Border];

fn single_thread(device: &Device, text: &str) -> Kernel {
    device.kernel(&Source::new("k.cu", text), "k").block(1).build().unwrap()
}

/// The element that an index stands for, or `None` for the border.
fn addressed(index: i32, extent: usize, mode: AddressMode) -> Option<usize> {
    let extent = extent as i32;
    let is_reversed = index.div_euclid(extent) % 2 != 0;
    let inside = match mode {
        Clamp => index.clamp(0, extent - 1),
        Mirror if is_reversed => extent - 1 - index.rem_euclid(extent),
        Wrap | Mirror => index.rem_euclid(extent),
        _ => index,
    };
    (0..extent).contains(&inside).then_some(inside as usize)
}

/// Reads along one axis, at a position that counts elements.
fn along(
    position: f32,
    extent: usize,
    filter: Filter,
    mode: AddressMode,
    element: impl Fn(usize) -> f32,
) -> f32 {
    let at = |index: f32| addressed(index as i32, extent, mode).map_or(0.0, &element);
    if filter == Filter::Point {
        return at(position.floor());
    }
    let first = (position - 0.5).floor();
    let weight = ((position - 0.5 - first) * 256.0).round() / 256.0;
    (1.0 - weight) * at(first) + weight * at(first + 1.0)
}

/// Fractions of an extent, on both sides of the array and beyond its first repeat. None lies on the edge of an element
/// of these tests, or halfway between two weights, where a GPU's rounding would decide.
fn fractions() -> impl Iterator<Item = f32> + Clone {
    (-9..14).map(|step| (step * 1187) as f32 / 8192.0 + 1.0 / 65536.0)
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32]) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= 1e-5 * expected.abs().max(1.0),
            "{index}: {actual}, not {expected}"
        );
    }
}

fn every_filter_and_address_mode_samples_an_image(target: Target) {
    // Rows of five floats need padding.
    const WIDTH: usize = 5;
    const HEIGHT: usize = 3;
    let device = target.device();
    let pixels = Vec::from_iter((0..WIDTH * HEIGHT).map(|i| (i * i % 17) as f32 - 4.0));
    let image = device.array_nd("image", &[HEIGHT, WIDTH], &pixels).unwrap();
    let points = Vec::from_iter(fractions().flat_map(|x| fractions().map(move |y| [x, y])));
    let positions = device.array("positions", &points).unwrap();
    let text = "__global__ void k(float* out, const float2* at, int n, cudaTextureObject_t first,
                                 cudaTextureObject_t second, CUtexObject third, cudaTextureObject_t counted) {
        int i = matog::index();
        if (i >= n) return;
        out[4 * i] = tex2D<float>(first, at[i].x, at[i].y);
        tex2D(&out[4 * i + 1], second, at[i].x, at[i].y);
        out[4 * i + 2] = tex2DLod<float1>(third, at[i].x, at[i].y, 0).x;
        out[4 * i + 3] = tex2D<float>(counted, 5 * at[i].x, 3 * at[i].y);
    }";
    let kernel = kernel(&device, text);
    let mut out = device.zeroed::<f32>("out", 4 * points.len()).unwrap();
    for filter in [Filter::Point, Filter::Linear] {
        let modes = [[Wrap, Mirror], [Mirror, Clamp], [Border, Wrap], [Clamp, Border]];
        let [first, second, third, counted] =
            modes.map(|[x, y]| image.texture().filter(filter).address_x(x).address_y(y));
        let [first, second, third] = [first, second, third].map(Texture::normalized_coordinates);
        let arguments = (&mut out, &positions, points.len() as i32, first, second, third, counted);
        unsafe { kernel.launch(points.len(), arguments) }.unwrap();

        let sample = |[x, y]: [f32; 2], [along_x, along_y]: [AddressMode; 2]| {
            let row = |row: usize| {
                along(x * WIDTH as f32, WIDTH, filter, along_x, |column| pixels[row * WIDTH + column])
            };
            along(y * HEIGHT as f32, HEIGHT, filter, along_y, row)
        };
        let expected =
            Vec::from_iter(points.iter().flat_map(|&point| modes.map(|modes| sample(point, modes))));
        assert_close(&out.to_vec().unwrap(), &expected);
    }
}

fn a_line_is_fetched_and_sampled(target: Target) {
    #[derive(matog::Arguments)]
    struct Curves<'a> {
        wrapped: Texture<'a, f32>,
        clamped: Texture<'a, f32>,
        mirrored: Texture<'a, f32>,
        bordered: Texture<'a, f32>,
        at: &'a Array<f32>,
    }
    let device = target.device();
    let values = [3.0, -1.0, 4.0, 1.5, 9.0, 2.0, 6.0];
    let line = device.array("line", &values).unwrap();
    let at = device.array("at", &Vec::from_iter(fractions())).unwrap();
    let text = "struct Curves { cudaTextureObject_t wrapped, clamped, mirrored, bordered; const float* at; };
        __global__ void k(float* out, Curves curves, cudaTextureObject_t plain, int n) {
            cudaTextureObject_t all[] = {curves.wrapped, curves.clamped, curves.mirrored, curves.bordered};
            for (int i = 0; i < n; ++i) {
                for (cudaTextureObject_t curve : all) *out++ = tex1D<float>(curve, curves.at[i]);
                tex1Dfetch(out++, plain, i - 3);
            }
        }";
    let [wrapped, clamped, mirrored, bordered] =
        MODES.map(|mode| line.texture().filter(Filter::Linear).address(mode).normalized_coordinates());
    let curves = Curves { wrapped, clamped, mirrored, bordered, at: &at };
    let mut out = device.zeroed::<f32>("out", 5 * at.len()).unwrap();
    unsafe { single_thread(&device, text).launch(1, (&mut out, curves, line.texture(), at.len() as i32)) }
        .unwrap();

    let mut expected = Vec::new();
    for (index, fraction) in (-3..).zip(fractions()) {
        expected.extend(MODES.map(|mode| along(7.0 * fraction, 7, Filter::Linear, mode, |i| values[i])));
        expected.push(addressed(index, 7, Border).map_or(0.0, |i| values[i]));
    }
    assert_close(&out.to_vec().unwrap(), &expected);
}

fn a_volume_is_sampled_whole_and_by_layer(target: Target) {
    let device = target.device();
    let voxels = Vec::from_iter((0..3 * 2 * 5).map(|i| (i * i % 251) as u8));
    let volume = device.array_nd("volume", &[3, 2, 5], &voxels).unwrap();
    let steps = Vec::from_iter(fractions());
    let points =
        Vec::from_iter((0..steps.len()).map(|i| [1, 5, 9].map(|pace| steps[i * pace % steps.len()])));
    let positions = device.array("positions", &points).unwrap();
    let text = "__global__ void k(float* out, const float3* at, int n, cudaTextureObject_t volume) {
        for (int i = 0; i < n; ++i) {
            *out++ = tex3D<float>(volume, at[i].x, at[i].y, at[i].z);
            tex2DLayered(out++, volume, at[i].x, at[i].y, i % 3);
        }
    }";
    let texture = volume.texture().normalized_values().normalized_coordinates().filter(Filter::Linear);
    let texture = texture.address(Wrap).address_y(Mirror).address_z(Border);
    let mut out = device.zeroed::<f32>("out", 2 * points.len()).unwrap();
    unsafe { single_thread(&device, text).launch(1, (&mut out, &positions, points.len() as i32, texture)) }
        .unwrap();

    let mut expected = Vec::new();
    for (i, [x, y, z]) in points.into_iter().enumerate() {
        let row = |row: usize| {
            along(5.0 * x, 5, Filter::Linear, Wrap, |column| f32::from(voxels[5 * row + column]) / 255.0)
        };
        let plane =
            |plane: usize| along(2.0 * y, 2, Filter::Linear, Mirror, |within| row(2 * plane + within));
        expected.extend([along(3.0 * z, 3, Filter::Linear, Border, plane), plane(i % 3)]);
    }
    assert_close(&out.to_vec().unwrap(), &expected);
}

fn a_surface_is_read_and_written(target: Target) {
    let device = target.device();
    let mut line = device.array("line", &[1, 2, 3]).unwrap();
    let mut image =
        device.array_nd("image", &[2, 3], &[[1_u8, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12]]).unwrap();
    let mut volume = device.zeroed_nd::<f32>("volume", &[2, 3, 2]).unwrap();
    volume.convert(&layout("soa order(2,0,1)")).unwrap();
    let text = "__global__ void k(cudaSurfaceObject_t line, CUsurfObject image, cudaSurfaceObject_t volume) {
        uchar2 corner;
        surf2Dread(&corner, image, 20, 5, cudaBoundaryModeClamp);
        surf2Dwrite(corner, image, 2, 0);
        surf1Dwrite(10 + surf1Dread<int>(line, 12, cudaBoundaryModeZero), line, 4);
        surf1Dwrite(99, line, -4, cudaBoundaryModeZero);
        surf3Dwrite(0.5f, volume, 4, 2, 0);
        surf2DLayeredwrite(3 * surf3Dread<float>(volume, 4, 2, 0), volume, 0, 1, 1);
    }";
    unsafe {
        single_thread(&device, text).launch(1, (line.surface(), &mut image.surface(), volume.surface()))
    }
    .unwrap();
    assert_eq!(line.to_vec().unwrap(), [1, 10, 3]);
    assert_eq!(image.to_vec().unwrap()[..3], [[1, 2], [11, 12], [5, 6]]);
    assert_eq!(volume.to_vec().unwrap(), [0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 1.5, 0.0, 0.0, 0.0]);
}

fn every_kind_of_element_is_read(target: Target) {
    #[derive(GpuArray, Clone, Copy)]
    struct Color {
        red: u8,
        green: u8,
        blue: u8,
        alpha: u8,
    }
    let device = target.device();
    let colors = [[0, 10, 20, 30], [255, 51, 102, 7]].map(|[red, green, blue, alpha]| Color {
        red,
        green,
        blue,
        alpha,
    });
    let colors = device.array_nd("colors", &[2, 1], &colors).unwrap();
    let vectors = device.array("vectors", &[[0.0; 4], [1.5_f32, 2.5, 3.5, 4.5]]).unwrap();
    let shorts = device.array("shorts", &[[i16::MIN, 16384]]).unwrap();
    let bytes = device.array("bytes", &[-128_i8, -127, 127]).unwrap();
    let words = device.array("words", &[u32::MAX]).unwrap();
    let halves = device.array("halves", &[[-0.375, 3.0 / (1 << 24) as f32].map(f16::from_f32)]).unwrap();
    let text = "typedef cudaTextureObject_t Texture;
        __global__ void k(float* out, Texture colors, Texture blended, Texture vectors, Texture shorts, Texture units,
                          Texture bytes, Texture words, auto halves) {
            auto put = [&](auto... values) { ((*out++ = values), ...); };
            uchar4 color = tex2D<uchar4>(colors, 0, 1);
            float4 blend = tex2D<float4>(blended, 0.5f, 1.0f);
            float4 vector = tex1Dfetch<float4>(vectors, 1);
            short2 pair = tex1Dfetch<short2>(shorts, 0);
            float2 unit = tex1Dfetch<float2>(units, 0);
            float2 small = tex1Dfetch<float2>(halves, 0);
            put(color.x, color.y, color.z, color.w, blend.x, blend.w, vector.x, vector.w, pair.x, pair.y, unit.x, unit.y);
            put(tex1Dfetch<float>(bytes, 0), tex1Dfetch<float>(bytes, 1), tex1Dfetch<float>(bytes, 2));
            put(tex1Dfetch<unsigned>(words, 0) == 0xffffffff, small.x, small.y * (1 << 24));
        }";
    let expected = [
        &[255.0, 51.0, 102.0, 7.0][..],
        &[0.5, 18.5 / 255.0, 1.5, 4.5],
        &[-32768.0, 16384.0, -1.0, 16384.0 / 32767.0],
        &[-1.0, -1.0, 1.0],
        &[1.0, -0.375, 3.0],
    ]
    .concat();
    let mut out = device.zeroed::<f32>("out", expected.len()).unwrap();
    let arguments = (
        &mut out,
        (colors.texture(), colors.texture().normalized_values().filter(Filter::Linear), vectors.texture()),
        (shorts.texture(), shorts.texture().normalized_values(), bytes.texture().normalized_values()),
        (words.texture(), halves.texture()),
    );
    unsafe { single_thread(&device, text).launch(1, arguments) }.unwrap();
    assert_close(&out.to_vec().unwrap(), &expected);
}

/// Nothing waits between the launches, so a GPU still has them queued when their arrays are converted or dropped.
fn a_texture_follows_its_array(target: Target) {
    let device = target.device();
    let text = "__global__ void k(int* out, cudaTextureObject_t image, int width) { *out += tex2D<int>(image, width - 1, 1); }";
    let add_corner = single_thread(&device, text);
    let mut sum = device.zeroed::<i32>("sum", 1).unwrap();
    let mut add = |image: &Array<i32>| {
        unsafe { add_corner.launch(1, (&mut sum, image.texture(), image.extents()[1] as i32)) }.unwrap();
    };
    let image =
        |width: usize| device.array_nd("image", &[2, width], &Vec::from_iter(0..2 * width as i32)).unwrap();

    let aligned = image(8);
    add(&aligned);
    assert_eq!((aligned.layout(), device.stats().conversions()), (Layout::soa(), 0));

    let mut narrow = image(3);
    add(&narrow);
    assert_eq!(narrow.layout(), layout("soa align(8)"));
    narrow.write(5, &[100]).unwrap();
    narrow.pin(&layout("soa order(1,0)")).unwrap();
    add(&narrow);
    assert_eq!(narrow.layout(), layout("soa order(1,0)"));
    drop(narrow);
    add(&image(5));
    assert_eq!(sum.to_vec().unwrap(), [15 + 5 + 100 + 9]);
}

fn a_texture_that_cuda_cannot_make_is_refused(target: Target) {
    fn refused<T: GpuArray>(kernel: &Kernel, texture: Texture<T>, parts: &[&str]) {
        assert_fails(unsafe { kernel.launch(1, texture) }, Invalid, parts);
    }
    let device = target.device();
    let kernel = single_thread(&device, "__global__ void k(cudaTextureObject_t t) {}");
    let floats = |extents: &[usize]| device.zeroed_nd::<f32>("floats", extents).unwrap();
    let integers = device.zeroed::<i32>("integers", 4).unwrap();
    refused(
        &kernel,
        device.zeroed::<f64>("a", 4).unwrap().texture(),
        &["`a`", "no texture has elements of `f64`"],
    );
    refused(&kernel, device.zeroed::<[f32; 3]>("a", 4).unwrap().texture(), &["1, 2 or 4 numbers"]);
    refused(&kernel, floats(&[2, 2, 2, 2]).texture(), &["4 dimensions"]);
    refused(&kernel, floats(&[0]).texture(), &["empty"]);
    refused(&kernel, floats(&[4]).texture().address(Mirror), &["Mirror", "normalized_coordinates"]);
    refused(&kernel, integers.texture().filter(Filter::Linear), &["linear filtering needs floats", "`i32`"]);
    refused(&kernel, integers.texture().normalized_values(), &["8- and 16-bit"]);
    assert_fails(unsafe { kernel.launch(1, &integers) }, Invalid, &["pass `array.texture()`"]);
}

fn what_the_host_cannot_read_is_named(target: Target) {
    let device = target.device();
    let image = device.zeroed_nd::<f32>("image", &[1, 8]).unwrap();
    for (body, kind, cause) in [
        (
            "texCubemapLod<float>(t, 0, 0, 0, 0);",
            Unsupported,
            "k.cu:1: the host backend cannot run `texCubemap`",
        ),
        ("surf2Dwrite(1, CUsurfObject(t), 0, 0);", Fault, "takes a texture for a surface"),
        ("tex2D<int>(t, 0, 0);", Fault, "reads integers from a texture that gives floats"),
        ("tex1Dfetch<float>(t, 0);", Fault, "wrong number of dimensions"),
    ] {
        let kernel =
            single_thread(&device, &format!("__global__ void k(cudaTextureObject_t t) {{ {body} }}"));
        assert_fails(unsafe { kernel.launch(1, image.texture()) }, kind, &[cause]);
    }
}

fn a_texture_is_refused(target: Target) {
    let device = target.device();
    let kernel = twin(&device, "__global__ void k(cudaTextureObject_t t) {}", "__kernel void k(ulong t) {}");
    let line = device.zeroed::<f32>("line", 4).unwrap();
    assert_fails(unsafe { kernel.launch(1, line.texture()) }, Unsupported, &["has no textures"]);
}
