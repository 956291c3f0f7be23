//! Making, reading, writing, copying and converting arrays.

use matog::{Device, ErrorKind};

use crate::*;

cases![
    no_tile_is_short_or_lost,
    ranges_are_read_and_written_in_row_major_order,
    transfers_of_many_chunks_arrive_whole,
    a_zeroed_array_is_zero_in_reused_memory,
    copies_keep_each_layout,
    a_record_among_columns_is_downloaded,
    pins_and_limits_hold,
    a_fixed_layout_overrides_all,
    a_conversion_needs_one_extra_copy_and_loses_nothing_without_it,
    an_array_of_more_than_4_gib_works,
    threads_share_arrays_while_they_convert,
];

fn no_tile_is_short_or_lost(target: Target) {
    let device = target.device();
    let bump = twin(
        &device,
        "__global__ void k(matog::Array<Particle> auto p) {
        auto i = matog::index();
        if (i < p.size()) p[i].id += 7;
    }",
        "__kernel void k(matog_array(Particle) p) { long i = get_global_id(0); if (i < p.size) *p_id(p, i) += 7; }",
    );
    for width in [4, 32, 128] {
        for len in [0, 1, width - 1, width, width + 1, 257] {
            let mut array = device.array("p", &particles(len)).unwrap();
            array.convert(&Layout::aosoa(width).unwrap()).unwrap();
            unsafe { bump.launch(len, &mut array) }.unwrap();
            let expected: Vec<_> =
                particles(len).into_iter().map(|p| Particle { id: p.id + 7, ..p }).collect();
            assert_eq!(array.to_vec().unwrap(), expected, "width {width}, length {len}");
        }
    }
}

fn ranges_are_read_and_written_in_row_major_order(target: Target) {
    let device = target.device();
    for text in ["aos", "soa", "aosoa8 order(1,0) align(8) skew(1)"] {
        let mut model = particles(7 * 13);
        let mut array = device.array_nd("p", &[7, 13], &model).unwrap();
        array.convert(&layout(text)).unwrap();
        let patch = &particles(130)[100..];
        array.write(11, patch).unwrap();
        array.write(91, &[]).unwrap();
        model[11..41].copy_from_slice(patch);
        assert_eq!(array.to_vec().unwrap(), model, "{text}");
        assert_eq!(array.read(9..=14).unwrap(), model[9..=14]);
        let mut tail = [Particle::default(); 3];
        array.read_into(88, &mut tail).unwrap();
        assert_eq!(tail, model[88..]);
    }
}

fn transfers_of_many_chunks_arrive_whole(target: Target) {
    let values = particles(1_100_003);
    let array = target.device().array("p", &values).unwrap();
    assert!(array.to_vec().unwrap() == values);
    assert!(array.read(5..).unwrap() == values[5..]);
}

fn a_zeroed_array_is_zero_in_reused_memory(target: Target) {
    let device = target.device();
    drop(device.array("p", &particles(1000)).unwrap());
    let zeros = device.zeroed::<Particle>("p", 1000).unwrap();
    assert_eq!(zeros.to_vec().unwrap(), [Particle::default(); 1000]);
}

fn copies_keep_each_layout(target: Target) {
    let device = target.device();
    let mut source = device.array("source", &particles(300)).unwrap();
    let mut copy = device.zeroed::<Particle>("copy", 300).unwrap();
    copy.convert(&Layout::aos()).unwrap();
    copy.copy_from(&source).unwrap();
    let clone = copy.try_clone().unwrap();
    source.write(0, &[Particle::default()]).unwrap();
    assert_eq!([source.layout(), copy.layout(), clone.layout()], ["soa", "aos", "aos"].map(layout));
    assert_eq!(clone.to_vec().unwrap(), particles(300));
}

/// GCC 12 deletes this download's kernel, unless it is told not to reason from null pointers.
fn a_record_among_columns_is_downloaded(target: Target) {
    let values = Vec::from_iter((0..1000).map(|i| std::array::from_fn::<u32, 12, _>(|k| 100 * i + k as u32)));
    let array = target.device().array("a", &values).unwrap();
    array.convert(&layout("aos@16([3],[6])+soa")).unwrap();
    assert!(array.to_vec().unwrap() == values);
}

fn pins_and_limits_hold(target: Target) {
    let device = target.device();
    let array = device.array("p", &particles(50)).unwrap();
    array.limit(&[layout("aosoa8"), Layout::soa()]).unwrap();
    assert_eq!(array.layout(), Layout::soa());
    array.pin(&layout("aos(vel,pos)+soa")).unwrap();
    assert_eq!(array.layout().to_string(), "aos(pos,vel)+soa");
    assert_fails(array.convert(&Layout::aos()), ErrorKind::Invalid, &["array `p`", "unpin"]);
    array.unpin();
    array.convert(&Layout::aos()).unwrap();
    assert_eq!((array.to_vec().unwrap(), device.stats().conversions()), (particles(50), 2));
}

fn a_fixed_layout_overrides_all(target: Target) {
    let array = target.open(Device::builder().layout(layout("aosoa8"))).array("p", &particles(9)).unwrap();
    array.pin(&Layout::soa()).unwrap();
    array.unpin();
    array.convert(&Layout::aos()).unwrap();
    assert_eq!(array.layout(), layout("aosoa8"));
}

fn a_conversion_needs_one_extra_copy_and_loses_nothing_without_it(target: Target) {
    let values = particles(1 << 20);
    let bytes = 32 << 20;
    let roomy = target.open(Device::builder().memory_limit(2 * bytes + 4096)).array("p", &values).unwrap();
    for text in ["aos", "aosoa8", "soa"] {
        roomy.convert(&layout(text)).unwrap();
    }
    let tight = target.open(Device::builder().memory_limit(2 * bytes - 4096)).array("p", &values).unwrap();
    assert_fails(tight.convert(&Layout::aos()), ErrorKind::OutOfMemory, &["array `p`", "too little memory"]);
    assert_eq!(tight.layout(), Layout::soa());
    assert!(tight.to_vec().unwrap() == values && roomy.to_vec().unwrap() == values);
}

fn an_array_of_more_than_4_gib_works(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    struct Halves {
        low: u8,
        high: u8,
    }
    // More threads than an `int` counts, and more bytes than an `unsigned`.
    let len = (1 << 31) + 1000;
    let device = target.open(Device::builder());
    let mut array = device.zeroed::<Halves>("halves", len).unwrap();
    array.write(len - 1, &[Halves { low: 1, high: 2 }]).unwrap();
    array.convert(&Layout::aos()).unwrap();
    assert_eq!(array.read(len - 1..).unwrap(), [Halves { low: 1, high: 2 }]);
    let mark = twin(
        &device,
        "__global__ void k(matog::Array<Halves> auto h) {
        auto i = matog::index();
        if (i < h.size()) h[i] = Halves{(unsigned char)i, (unsigned char)(i >> 24)};
    }",
        "__kernel void k(matog_array(Halves) h) {
        long i = get_global_id(0);
        if (i < h.size) store_h(h, i, (Halves){i, i >> 24});
    }",
    );
    unsafe { mark.launch(len, &mut array) }.unwrap();
    for i in [0, 77, (1 << 31) - 1, 1 << 31, len - 1] {
        assert_eq!(array.read(i..=i).unwrap(), [Halves { low: i as u8, high: (i >> 24) as u8 }], "{i}");
    }
}

fn threads_share_arrays_while_they_convert(target: Target) {
    let device = target.device();
    let [a, b] = [(); 2].map(|()| device.array("shared", &particles(500)).unwrap());
    let add = twin(
        &device,
        "__global__ void k(unsigned* sum, matog::Array<Particle> auto a, matog::Array<Particle> auto b) {
        auto i = matog::index();
        if (i < a.size()) sum[i] += a[i].id + b[i].id;
    }",
        "__kernel void k(__global uint* sum, matog_array(Particle) a, matog_array(Particle) b) {
        long i = get_global_id(0);
        if (i < a.size) sum[i] += *a_id(a, i) + *b_id(b, i);
    }",
    );
    std::thread::scope(|scope| {
        for (first, second) in [(&a, &b), (&b, &a), (&a, &a)] {
            let device = &device;
            let add = &add;
            scope.spawn(move || {
                let mut sum = device.zeroed::<u32>("sum", 500).unwrap();
                for round in 0..100 {
                    first.convert(&layouts()[round % 2]).unwrap();
                    unsafe { add.launch(500, (&mut sum, first, second)) }.unwrap();
                }
                assert_eq!(sum.to_vec().unwrap(), Vec::from_iter((0..500).map(|i| 200 * i)));
            });
        }
    });
}
