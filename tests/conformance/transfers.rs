//! Host arrays, fills, and copies of ranges and of fields.

use std::fmt::Debug;

use matog::ErrorKind::{Invalid, OutOfMemory};

use crate::*;

cases![
    host_arrays_hold_any_type,
    a_host_array_can_be_dropped_or_forgotten,
    a_field_moves_alone_in_every_layout,
    a_fill_reaches_every_element_and_no_spare_room,
    ranges_are_copied_between_layouts_and_ranks,
    shrinking_keeps_the_elements_and_frees_the_rest,
    wrong_ranges_and_fields_change_nothing,
];

fn chunked(target: Target) -> Device {
    target.open(Device::builder().adapt(matog::Adapt::Off).chunk_bytes(1000))
}

/// Those of two dimensions, with padding, bricks and groups.
const GRID_LAYOUTS: [&str; 4] =
    ["aos", "aosoa8 order(1,0)", "aos@16(pos)+soa align(32) offset(31)", "soa bricks(4,8)"];

fn round_trip<T: GpuArray + Copy + PartialEq + Debug>(device: &Device, value: impl Fn(usize) -> T) {
    let queue = device.queue().unwrap();
    let mut expected = Vec::from_iter((0..300).map(&value));
    let mut host = device.host_array(&expected).unwrap();
    let mut array = device.zeroed::<T>("array", 200).unwrap();
    for (turn, layout) in [Layout::soa(), Layout::aos()].iter().enumerate() {
        array.convert(layout).unwrap();
        queue.upload(&mut array, 0, &host, 100..).unwrap();
        let uploaded = expected[100..].to_vec();
        // Neither change may reach the upload, and the download must keep both.
        for index in [299 - turn, 0] {
            expected[index] = value(1000 + turn);
            host.as_mut_slice().unwrap()[index] = expected[index];
        }
        queue.download(&mut host, 1, &array, 50..).unwrap();
        expected[1..151].copy_from_slice(&uploaded[50..]);
        assert_eq!(host.as_slice().unwrap(), expected);
        assert!(host.is_ready().unwrap());
        assert_eq!(array.to_vec().unwrap(), uploaded);
    }
}

fn host_arrays_hold_any_type(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Padded(u8, f64, u16);
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    #[repr(align(32))]
    struct Flagged(bool, u32);

    let device = chunked(target);
    round_trip(&device, |i| i as f64);
    round_trip(&device, |i| Padded(i as u8, i as f64, i as u16));
    round_trip(&device, |i| Flagged(i % 3 == 0, i as u32));
    assert_eq!(device.host_zeroed::<Flagged>(2).unwrap().as_slice().unwrap(), [Flagged(false, 0); 2]);

    let mut empty = device.host_zeroed::<f64>(0).unwrap();
    device.default_queue().download(&mut empty, 0, &device.zeroed("x", 1).unwrap(), 1..).unwrap();
    assert!(empty.is_empty() && empty.as_slice().unwrap().is_empty());
    assert_fails(device.host_zeroed::<f64>(usize::MAX / 4), OutOfMemory, &[]);
}

fn a_host_array_can_be_dropped_or_forgotten(target: Target) {
    let device = chunked(target);
    let queue = device.queue().unwrap();
    let mut array = device.zeroed::<Particle>("p", 200).unwrap();
    for (half, dispose) in [drop, std::mem::forget].into_iter().enumerate() {
        let from = device.host_array(&particles(200)).unwrap();
        let mut to = device.host_zeroed(200).unwrap();
        queue.upload(&mut array, 100 * half, &from, 100 * half..100 * (half + 1)).unwrap();
        queue.download(&mut to, 0, &array, ..).unwrap();
        dispose(from);
        dispose(to);
    }
    drop((queue, device));
    assert_eq!(array.to_vec().unwrap(), particles(200));
}

fn a_field_moves_alone_in_every_layout(target: Target) {
    let device = chunked(target);
    for name in GRID_LAYOUTS.into_iter().chain(["soa", "aos(pos)+soa"]) {
        let mut expected = particles(9 * 35);
        let mut array = device.array_nd("p", &[9, 35], &expected).unwrap();
        array.convert(&layout(name)).unwrap();
        let new = Vec::from_iter((0..300).map(|i| [-(i as f32); 3]));
        array.write_field("pos", 7, &new).unwrap();
        array.write_field("vel[1]", 1, &[0.5_f32; 2]).unwrap();
        expected[7..].iter_mut().zip(new).for_each(|(particle, pos)| particle.pos = pos);
        expected[1..3].iter_mut().for_each(|particle| particle.vel[1] = 0.5);
        assert_eq!(array.to_vec().unwrap(), expected, "{name}");
        assert_eq!(array.read_field::<u32>("id", 3..).unwrap(), Vec::from_iter(3..315), "{name}");
        let velocities = Vec::from_iter(expected.iter().map(|particle| particle.vel));
        assert_eq!(array.read_field::<[f32; 3]>("vel", ..).unwrap(), velocities, "{name}");
    }
}

fn a_fill_reaches_every_element_and_no_spare_room(target: Target) {
    let device = target.device();
    let values = [particles(6)[5], Particle { id: 1, ..Particle::default() }, Particle::default()];
    for name in GRID_LAYOUTS {
        let mut grid = device.array_nd("p", &[9, 35], &particles(9 * 35)).unwrap();
        grid.convert(&layout(name)).unwrap();
        for value in values {
            grid.fill(value).unwrap();
            assert_eq!(grid.to_vec().unwrap(), [value; 9 * 35], "{name}");
        }
    }
    // It is long enough for the pattern to be doubled twice.
    let start = particles(7001);
    for layout in layouts() {
        let mut line = device.array("p", &start).unwrap();
        line.convert(&layout).unwrap();
        for value in values {
            line.set_len(6995).unwrap();
            line.fill(value).unwrap();
            line.set_len(7001).unwrap();
            assert!(line.to_vec().unwrap() == [&[value; 6995], &start[6995..]].concat(), "{layout}");
        }
    }
    device.zeroed::<u8>("empty", 0).unwrap().fill(1).unwrap();
}

fn ranges_are_copied_between_layouts_and_ranks(target: Target) {
    let device = chunked(target);
    let other = queues::second_device(target, Device::builder());
    let start = particles(9 * 35);
    // Few columns are copied one by one.
    let pairs = device.array("pairs", &[[1, 2], [3, 4], [5, 6]]).unwrap();
    let mut shifted = other.zeroed::<[i32; 2]>("shifted", 3).unwrap();
    shifted.copy_range_from(0, &pairs, 1..).unwrap();
    assert_eq!(shifted.to_vec().unwrap(), [[3, 4], [5, 6], [0, 0]]);

    for name in GRID_LAYOUTS.into_iter().chain(["soa"]) {
        let grid = device.array_nd("grid", &[9, 35], &start).unwrap();
        grid.convert(&layout(name)).unwrap();
        for owner in [&device, &other] {
            let mut line = owner.zeroed::<Particle>("line", 300).unwrap();
            line.copy_range_from(5, &grid, 20..310).unwrap();
            let zeros = [Particle::default(); 5];
            assert_eq!(line.to_vec().unwrap(), [&zeros, &start[20..310], &zeros].concat(), "{name}");
        }
        for own in ["soa", name] {
            let mut copy = other.zeroed_nd::<Particle>("copy", &[9, 35]).unwrap();
            copy.pin(&layout(own)).unwrap();
            copy.copy_from(&grid).unwrap();
            assert_eq!(copy.to_vec().unwrap(), start, "{name} to {own}");
        }
    }
}

fn shrinking_keeps_the_elements_and_frees_the_rest(target: Target) {
    let device = target.open(Device::builder().memory_limit(1 << 20));
    for layout in layouts() {
        let mut array = device.array("p", &particles(1001)).unwrap();
        array.pin(&layout).unwrap();
        array.reserve(25_000).unwrap();
        assert_fails(device.zeroed::<u8>("large", 900_000), OutOfMemory, &[]);
        for len in [1001, 1000, 0] {
            array.set_len(len).unwrap();
            array.shrink_to_fit().unwrap();
            assert_eq!((array.capacity(), array.to_vec().unwrap()), (len, particles(len)));
            device.zeroed::<u8>("large", 900_000).unwrap();
        }
        array.resize(2, Particle::default()).unwrap();
        assert_eq!((array.layout(), array.to_vec().unwrap()), (layout, vec![Particle::default(); 2]));
    }
}

fn wrong_ranges_and_fields_change_nothing(target: Target) {
    let device = target.device();
    let queue = device.queue().unwrap();
    let mut array = device.array("p", &particles(4)).unwrap();
    let other = device.zeroed::<Particle>("other", 3).unwrap();
    let mut host = device.host_zeroed::<Particle>(3).unwrap();
    assert_fails(queue.upload(&mut array, 2, &host, ..), Invalid, &["`p`", "2..5 is outside its 4"]);
    assert_fails(queue.upload(&mut array, 0, &host, ..4), Invalid, &["host array", "0..4 is outside its 3"]);
    assert_fails(queue.download(&mut host, 0, &array, ..), Invalid, &["host array", "0..4 is outside its 3"]);
    assert_fails(queue.download(&mut host, usize::MAX, &array, ..1), Invalid, &["host array"]);
    assert_fails(array.copy_range_from(2, &other, ..), Invalid, &["`p`", "2..5 is outside its 4"]);
    assert_fails(array.copy_range_from(0, &other, ..4), Invalid, &["`other`", "0..4 is outside its 3"]);
    assert_fails(array.write_field("mass", 3, &[0.0_f32; 2]), Invalid, &["3..5 is outside its 4"]);
    assert_fails(array.write_field("mass", 0, &[0.0_f64]), Invalid, &["`mass` is `f32`, and not `f64`"]);
    assert_fails(array.read_field::<f32>("pos", ..), Invalid, &["`pos` is `[f32; 3]`, and not `f32`"]);
    assert_fails(array.read_field::<f32>("pos[3]", ..), Invalid, &["no field `pos[3]`; `pos` is `[f32; 3]`"]);
    assert_fails(array.read_field::<f32>("mass.x", ..), Invalid, &["no field `mass.x`; `mass` is `f32`"]);
    for path in ["", "po", "[", "size.x"] {
        assert_fails(array.read_field::<f32>(path, ..), Invalid, &["no field", "pos, vel, mass, id"]);
    }
    assert_eq!(array.to_vec().unwrap(), particles(4));
    assert_eq!(host.as_slice().unwrap(), [Particle::default(); 3]);
}
