//! Sharing memory with cudarc: on the simulated GPU, and on a real one if there is one.

#[path = "support/sim.rs"]
mod sim;

use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use matog::cuda::cudarc::driver::CudaContext;
use matog::{Backend, Device, ErrorKind, Layout};
use matog_runtime::__testing::open_driver;

/// With this argument the executable only runs [`exchange_in_each_layout`].
const INNER: &str = "--exchange";

fn exchange(layout: &Layout) {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let device = Device::builder().cuda_stream(stream.clone()).layout(layout.clone()).open().unwrap();
    assert_eq!(device.cuda_stream(), Some(&stream));

    let mut pairs = device.array("pairs", &[[1_u32, 2], [3, 4], [5, 6]]).unwrap();
    {
        let loan = pairs.lend(&Layout::aos()).unwrap();
        let all = loan.elements::<u32>().unwrap();
        let mut seconds = loan.field::<u32>("[1]").unwrap();
        assert_eq!(
            (stream.clone_dtoh(&seconds.view()).unwrap(), seconds.strides()),
            (vec![2, 3, 4, 5, 6], &[2][..])
        );
        stream.memcpy_htod(&[9], &mut seconds.view_mut().slice_mut(2..3)).unwrap();
        assert_eq!(stream.clone_dtoh(&all.view()).unwrap(), [1, 2, 3, 9, 5, 6]);
        assert_eq!(loan.elements::<f32>().err().unwrap().kind(), ErrorKind::Invalid);
    }
    assert_eq!((pairs.to_vec().unwrap(), pairs.layout()), (vec![[1, 2], [3, 9], [5, 6]], layout.clone()));

    let mut numbers = device.zeroed::<u32>("numbers", 4).unwrap();
    let mut theirs = stream.clone_htod(&[7_u32, 8, 9]).unwrap();
    numbers.copy_from_cuda(2, &theirs.slice(1..)).unwrap();
    numbers.copy_to_cuda(1, &mut theirs).unwrap();
    assert_eq!(stream.clone_dtoh(&theirs).unwrap(), [0, 8, 9]);
    assert!(numbers.copy_from_cuda(2, &theirs).unwrap_err().to_string().contains("2..5 is outside its 4"));

    let error = Device::builder().cuda_stream(stream.context().per_thread_stream()).open().unwrap_err();
    assert!(error.to_string().contains("per-thread stream"), "{error}");
}

fn exchange_in_each_layout() {
    exchange(&Layout::aos());
    exchange(&Layout::soa());
}

fn on_the_simulator() {
    let mut inner = Command::new(std::env::current_exe().unwrap());
    assert!(inner.arg(INNER).envs(sim::environment().unwrap()).status().unwrap().success());
}

fn another_backend_refuses() {
    let device = Device::builder().open_driver(open_driver(Some(Backend::Host)).unwrap()).unwrap();
    let error = device.zeroed::<f32>("x", 1).unwrap().lend(&Layout::soa()).err().unwrap();
    assert_eq!((error.kind(), device.cuda_stream()), (ErrorKind::Unsupported, None));
}

fn main() {
    if std::env::args().any(|argument| argument == INNER) {
        return exchange_in_each_layout();
    }
    let is_required = |name| std::env::var("MATOG_TEST_REQUIRE").is_ok_and(|names| names.contains(name));
    let tests: [(_, fn(), _); 3] = [
        ("on_the_simulator", on_the_simulator, is_required("sim") || sim::environment().is_some()),
        (
            "on_a_gpu",
            exchange_in_each_layout,
            is_required("cuda") || open_driver(Some(Backend::Cuda)).is_ok(),
        ),
        ("another_backend_refuses", another_backend_refuses, true),
    ];
    let trial = |(name, run, can_run): (_, fn(), bool)| {
        let test = move || {
            run();
            Ok(())
        };
        Trial::test(name, test).with_ignored_flag(!can_run)
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit();
}
