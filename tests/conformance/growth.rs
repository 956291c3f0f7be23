//! Arrays that change their length, and memory that other libraries use.

use matog::ErrorKind::{Invalid, OutOfMemory};

use crate::*;

cases![
    an_array_grows_as_a_vec_does,
    spare_room_never_shows_old_elements,
    what_is_promised_to_stay_in_spare_room_stays,
    growth_compiles_nothing,
    growth_that_fails_changes_nothing,
    c_structs_are_copied_on_the_device,
    a_field_is_found_where_its_layout_puts_it,
];

#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Mixed {
    flag: u8,
    pos: [f32; 2],
    time: f64,
}

fn mixed(i: usize) -> Mixed {
    Mixed { flag: i as u8, pos: [i as f32, -1.0], time: 0.5 + i as f64 }
}

fn an_array_grows_as_a_vec_does(target: Target) {
    let device = target.device();
    let mut rng = fastrand::Rng::with_seed(1);
    let layouts = ["soa", "aos", "aosoa128", "aosoa4(flag,time)+aos@16"].map(layout);
    let mut array = device.zeroed::<Mixed>("a", 0).unwrap();
    let mut model = Vec::new();
    for step in 0..300 {
        let len = rng.usize(..700);
        let before = array.layout();
        match rng.usize(..6) {
            0 => (array.resize(len, mixed(step)).unwrap(), model.resize(len, mixed(step))).0,
            1 => {
                let more = Vec::from_iter((0..len / 4).map(mixed));
                array.extend_from_slice(&more).unwrap();
                model.extend(more);
            }
            2 => {
                let old = model.len();
                array.reserve(len).unwrap();
                let new = array.capacity();
                assert!(new >= model.len() + len);
                array.set_len(new).unwrap();
                assert_eq!(array.read(old..).unwrap(), vec![Mixed::default(); new - old]);
                array.set_len(model.len()).unwrap();
            }
            3 => array = array.try_clone().unwrap(),
            4 => {
                let mut tight = device.zeroed("a", model.len()).unwrap();
                tight.convert(rng.choice(&layouts).unwrap()).unwrap();
                tight.copy_from(&array).unwrap();
                array = tight;
                continue;
            }
            _ => {
                array.convert(rng.choice(&layouts).unwrap()).unwrap();
                continue;
            }
        }
        assert_eq!(
            (array.to_vec().unwrap(), array.extents(), array.layout()),
            (model.clone(), &[model.len()][..], before)
        );
    }
}

/// Asserts that the array holds these elements, and then zeros up to its capacity.
#[track_caller]
fn assert_zeros_follow(array: &mut matog::Array<Mixed>, elements: &[Mixed]) {
    let mut expected = elements.to_vec();
    expected.resize(array.capacity(), Mixed::default());
    array.set_len(array.capacity()).unwrap();
    assert_eq!(array.to_vec().unwrap(), expected, "in {}", array.layout());
}

fn spare_room_never_shows_old_elements(target: Target) {
    let device = target.device();
    let values = Vec::from_iter((1..=300).map(mixed));
    for text in ["soa", "aos", "aosoa128", "aosoa4(flag,time)+aos@16"] {
        // Each array reuses the memory of the one before it.
        let shortened = || {
            let mut array = device.array("a", &values).unwrap();
            array.convert(&layout(text)).unwrap();
            array.set_len(3).unwrap();
            array
        };
        for additional in [1, 1000] {
            let mut array = shortened();
            array.reserve(additional).unwrap();
            assert_zeros_follow(&mut array, &values[..3]);
        }

        let mut resized = shortened();
        resized.resize(2, mixed(0)).unwrap();
        assert_zeros_follow(&mut resized, &values[..2]);

        let mut clone = shortened().try_clone().unwrap();
        clone.convert(&layout("soa")).unwrap();
        clone.extend_from_slice(&values[3..5]).unwrap();
        clone.reserve(1).unwrap();
        assert_zeros_follow(&mut clone, &values[..5]);

        let mut copy = device.zeroed::<Mixed>("a", 3).unwrap();
        copy.reserve(297).unwrap();
        copy.copy_from(&shortened()).unwrap();
        assert_zeros_follow(&mut copy, &values[..3]);
    }
}

fn what_is_promised_to_stay_in_spare_room_stays(target: Target) {
    let device = target.device();
    let append = twin(
        &device,
        "__global__ void k(matog::Array<int> auto a) { if (matog::index() == 0) a[a.size()] = 9; }",
        "__kernel void k(matog_array(int) a) { if (get_global_id(0) == 0) *a_at(a, a.size) = 9; }",
    );
    let mut numbers = device.array("numbers", &[1, 2, 3]).unwrap();
    numbers.set_len(1).unwrap();
    numbers.set_len(3).unwrap();
    assert_eq!(numbers.to_vec().unwrap(), [1, 2, 3]);

    numbers.set_len(1).unwrap();
    numbers.reserve(1).unwrap();
    unsafe { append.launch(1, &mut numbers) }.unwrap();
    numbers.reserve(100).unwrap();
    let mut clone = numbers.try_clone().unwrap();
    clone.set_len(3).unwrap();
    assert_eq!(clone.to_vec().unwrap(), [1, 9, 0]);
}

fn growth_compiles_nothing(target: Target) {
    let cache = tempfile::tempdir().unwrap();
    let device = target.open(Device::builder().adapt(matog::Adapt::Off).cache(cache.path()));
    let count = twin(
        &device,
        "__global__ void k(matog::Array<Particle> auto p, long long* out) {
        if (matog::index() == 0) out[0] = p.size(), out[1] = p.capacity(), out[2] = p[p.size() - 1].id;
    }",
        "__kernel void k(matog_array(Particle) p, __global long* out) {
        if (get_global_id(0) == 0) out[0] = p.size, out[1] = p.capacity, out[2] = *p_id(p, p.size - 1);
    }",
    );
    let mut p = device.zeroed::<Particle>("p", 3).unwrap();
    let mut out = device.zeroed::<i64>("out", 3).unwrap();
    p.convert(&layout("aosoa8")).unwrap();
    unsafe { count.launch(1, (&p, &mut out)) }.unwrap();
    let compiled = || cache.path().read_dir().unwrap().count();
    let before = compiled();
    for len in [4, 100, 70_000] {
        p.resize(len, particles(len)[len - 1]).unwrap();
        unsafe { count.launch(1, (&p, &mut out)) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), [len, len.max(6), len - 1].map(|n| n as i64));
    }
    assert_eq!((before, compiled()), (2, 2));
}

fn growth_that_fails_changes_nothing(target: Target) {
    let device = target.open(Device::builder().memory_limit(10_000));
    let mut bytes = device.array("bytes", &[7_u8; 4000]).unwrap();
    assert_fails(bytes.reserve(5000), OutOfMemory, &["array `bytes`"]);
    assert_fails(bytes.reserve(usize::MAX), Invalid, &["overflows"]);
    assert_fails(bytes.set_len(4001), Invalid, &["capacity of 4000"]);
    // There is no room to double, but room for what is asked.
    bytes.reserve(1).unwrap();
    assert_fails(bytes.write(4000, &[1]), Invalid, &["outside its 4000"]);
    assert_eq!((bytes.to_vec().unwrap(), bytes.capacity()), (vec![7; 4000], 4001));
    assert_fails(device.zeroed_nd::<u8>("grid", &[2, 2]).unwrap().resize(5, 0), Invalid, &["2 dimensions"]);
}

fn c_structs_are_copied_on_the_device(target: Target) {
    let device = target.device();
    let values = Vec::from_iter((0..50).map(mixed));
    let theirs = device.driver().allocate(8 + size_of_val(&values[..])).unwrap();
    let address = theirs.address() + 8;
    for layout in layouts() {
        let [from, to] =
            [&values, &vec![Mixed::default(); 50]].map(|values| device.array("a", values).unwrap());
        [&from, &to].iter().for_each(|array| array.convert(&layout).unwrap());
        let mut seen = [Mixed::default(); 40];
        unsafe {
            from.raw().exchange(10..50, address, true).unwrap();
            device.driver().stream().download(seen.as_mut_ptr().cast(), address, size_of_val(&seen)).unwrap();
            to.raw().exchange(1..41, address, false).unwrap();
        }
        assert_eq!((&seen[..], &to.read(1..41).unwrap()[..]), (&values[10..], &values[10..]));
    }
}

fn a_field_is_found_where_its_layout_puts_it(target: Target) {
    use matog_runtime::__testing::Scalar::{F32, F64};
    let device = target.device();
    let array = device.array_nd("a", &[2, 3], &Vec::from_iter((0..6).map(mixed))).unwrap();
    let find = |text: &str, path, scalar| {
        array.convert(&layout(text)).and_then(|()| array.raw().strided(path, scalar))
    };
    for (text, path, strides, len) in [
        ("soa", "pos[0]", [3, 1], 6),
        ("aos", "pos", [18, 6], 32),
        ("aos(pos)+soa order(1,0) align(4)", "pos", [2, 8], 20),
    ] {
        let found = find(text, Some(path), F32).unwrap();
        let mut numbers = vec![0_f32; found.len];
        unsafe {
            device.driver().stream().download(numbers.as_mut_ptr().cast(), found.address, 4 * found.len)
        }
        .unwrap();
        assert_eq!(
            (&found.strides[..], found.len, numbers[strides[0] + 2 * strides[1]]),
            (&strides[..], len, 5.0)
        );
    }
    assert_fails(find("soa", Some("pos"), F32), Invalid, &["`pos` is not in one evenly spaced piece"]);
    assert_fails(find("aosoa8", Some("time"), F64), Invalid, &["evenly spaced"]);
    assert_fails(find("aos", None, F32), Invalid, &["does not consist of f32"]);
    assert_fails(find("aos", Some("mass"), F32), Invalid, &["no field `mass`, but: flag, pos, time"]);
}
