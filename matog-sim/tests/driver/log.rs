//! The log has a line for each call, and one with the logical times of each piece of work.

use cudarc::driver::result;

use crate::cases;
use crate::controls::{log_of, seed, set, work_of};
use crate::gpu::{APPEND, Gpu};

cases![the_variable_logs_calls_and_work, the_log_stops_when_asked, work_overlaps_unless_something_waits,];

fn the_variable_logs_calls_and_work() {
    let file = tempfile::NamedTempFile::new().unwrap();
    set("MATOG_SIM_LOG", file.path().to_str().unwrap());
    let gpu = Gpu::open();
    let array = gpu.allocate_async(8).unwrap();
    gpu.upload(array, &mut 1).unwrap();
    gpu.copy(array + 4, array, 4).unwrap();
    gpu.download(&mut 0, array).unwrap();
    unsafe { result::free_sync(array) }.unwrap();
    let stream = gpu.stream as usize;
    let expected = [
        "call cuMemAllocAsync",
        "call cuMemcpyHtoDAsync",
        "call cuMemcpyDtoDAsync",
        "call cuMemcpyDtoHAsync",
        &format!("work upload 0 {stream} 0 1020 4"),
        &format!("work copy 0 {stream} 1020 2060 4"),
        &format!("work download 0 {stream} 2060 3080 4"),
        "call cuMemFree",
    ];
    assert_eq!(Vec::from_iter(std::fs::read_to_string(file.path()).unwrap().lines()), expected);
}

fn the_log_stops_when_asked() {
    let file = tempfile::NamedTempFile::new().unwrap();
    set("MATOG_SIM_LOG", file.path().to_str().unwrap());
    let gpu = Gpu::open();
    assert_eq!(log_of(|| gpu.wait().unwrap()), "call cuStreamSynchronize\n");
    gpu.wait().unwrap();
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "");
}

fn work_overlaps_unless_something_waits() {
    let first = Gpu::open();
    let second = first.another_stream();
    let kernel = first.kernel(APPEND);
    let [number, other] = [0_i32; 2].map(|value| first.array(&[value]));
    let overlaps = |between: &dyn Fn()| {
        let mut work = work_of(|| {
            first.launch(kernel, 1, 1, &[number, 0]).unwrap();
            between();
            second.memset(other, 0, 4).unwrap();
            result::ctx::synchronize().unwrap();
        });
        work.sort_by_key(|work| work.bytes);
        assert_eq!(
            Vec::from_iter(work.iter().map(|work| (&*work.kind, work.bytes))),
            [("kernel", 0), ("memset", 4)]
        );
        work[1].start < work[0].end
    };
    for number in 0..3 {
        seed(number);
        assert!(overlaps(&|| {}));
        assert!(overlaps(&|| second.wait().unwrap()));
        assert!(!overlaps(&|| first.wait().unwrap()));
        assert!(!overlaps(&|| second.wait_for(first.record()).unwrap()));
    }
}
