//! Sharing memory with cudarc: on a mock of the driver, and on a GPU if there is one.

use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use matog::__private::{Nvrtc, open_driver};
use matog::cuda::cudarc::driver::CudaContext;
use matog::{Backend, Device, ErrorKind, Layout};

/// With this argument the executable only runs [`exchange`].
const INNER: &str = "--exchange";

fn exchange(layout: &Layout) {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let device = Device::builder().cuda_stream(stream.clone()).layout(layout.clone()).open().unwrap();
    assert_eq!(device.cuda_stream(), Some(&stream));

    let mut pairs = device.array("pairs", &[[1_u32, 2], [3, 4], [5, 6]]).unwrap();
    {
        let loan = pairs.lend(&Layout::aos()).unwrap();
        let (all, mut seconds) = (loan.elements::<u32>().unwrap(), loan.field::<u32>("[1]").unwrap());
        assert_eq!(
            (stream.clone_dtoh(&seconds.view()).unwrap(), seconds.strides()),
            (vec![2, 3, 4, 5, 6], &[2][..])
        );
        stream.memcpy_htod(&[9], &mut seconds.view_mut().slice_mut(2..3)).unwrap();
        assert_eq!(stream.clone_dtoh(&all.view()).unwrap(), [1, 2, 3, 9, 5, 6]);
        assert_eq!(loan.elements::<f32>().err().unwrap().kind(), ErrorKind::Invalid);
    }
    assert_eq!((pairs.to_vec().unwrap(), pairs.layout()), (vec![[1, 2], [3, 9], [5, 6]], layout.clone()));

    let (mut numbers, mut theirs) =
        (device.zeroed::<u32>("numbers", 4).unwrap(), stream.clone_htod(&[7_u32, 8, 9]).unwrap());
    numbers.copy_from_cuda(2, &theirs.slice(1..)).unwrap();
    numbers.copy_to_cuda(1, &mut theirs).unwrap();
    assert_eq!(stream.clone_dtoh(&theirs).unwrap(), [0, 8, 9]);
    assert!(numbers.copy_from_cuda(2, &theirs).unwrap_err().to_string().contains("2..5 is outside its 4"));

    let error = Device::builder().cuda_stream(stream.context().per_thread_stream()).open().unwrap_err();
    assert!(error.to_string().contains("per-thread stream"), "{error}");
}

fn on_a_mock() {
    let directory = tempfile::tempdir().unwrap();
    let [source, library] = ["libcuda.cpp", "libcuda.so"].map(|name| directory.path().join(name));
    std::fs::write(&source, include_str!("support/libcuda.cpp")).unwrap();
    assert!(
        Command::new("c++")
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &source])
            .status()
            .unwrap()
            .success()
    );
    let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let mut inner = Command::new(std::env::current_exe().unwrap());
    inner.arg(INNER).env("LD_LIBRARY_PATH", format!("{}:{inherited}", directory.path().display()));
    assert!(inner.env_remove("MATOG_BACKEND").status().unwrap().success());
}

fn another_backend_refuses() {
    let device = Device::builder().open_driver(open_driver(Some(Backend::Host)).unwrap()).unwrap();
    let error = device.zeroed::<f32>("x", 1).unwrap().lend(&Layout::soa()).err().unwrap();
    assert_eq!((error.kind(), device.cuda_stream()), (ErrorKind::Unsupported, None));
}

fn main() {
    if std::env::args().any(|argument| argument == INNER) {
        // In any other layout the transfers would need kernels.
        return exchange(&Layout::aos());
    }
    let tests: [(_, fn(), _); 3] = [
        ("on_a_mock", on_a_mock, Nvrtc::new(90).is_ok()),
        ("on_a_gpu", || exchange(&Layout::soa()), open_driver(Some(Backend::Cuda)).is_ok()),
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
