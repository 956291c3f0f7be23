//! Sharing memory with cudarc: on the simulated GPU, and on a real one if there is one.

use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use matog::cuda::cudarc::driver::CudaContext;
use matog::{Adapt, Backend, Device, ErrorKind, Graph, Layout, Queue, Source};
use matog_runtime::__testing::open_driver;
use matog_testing::sim;

/// With this argument the executable only runs [`run_all`].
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

    #[derive(matog::GpuArray)]
    #[repr(u8)]
    enum Phase {
        Gas = 3,
    }
    let mut phases = device.array("phases", &[Phase::Gas]).unwrap();
    // SAFETY: the slice is null and has no elements.
    let mut none = unsafe { stream.upgrade_device_ptr::<Phase>(0, 0) };
    assert!(phases.copy_to_cuda(0, &mut none).unwrap_err().to_string().contains("holds an enum"));
    none.leak();
    let loan = phases.lend(&Layout::soa()).unwrap();
    assert_eq!(stream.clone_dtoh(&loan.elements::<u8>().unwrap().view()).unwrap(), [3]);

    let error = Device::builder().cuda_stream(stream.context().per_thread_stream()).open().unwrap_err();
    assert!(error.to_string().contains("per-thread stream"), "{error}");
}

/// cudarc's work on a queue's stream takes its place among matog's, with no wait on the host.
fn share_a_queue() {
    let device = Device::open().unwrap();
    let first = device.cuda_stream().unwrap();
    let stream = first.context().new_stream().unwrap();
    let side = device.queue_from_cuda(stream.clone()).unwrap();
    assert_eq!((side.cuda_stream(), device.default_queue().cuda_stream()), (Some(&stream), Some(first)));
    assert_ne!(device.queue().unwrap().cuda_stream(), Some(first));
    let error = device.queue_from_cuda(first.context().per_thread_stream()).unwrap_err();
    assert!(error.to_string().contains("per-thread stream"), "{error}");

    let source = Source::new("k.cu", "__global__ void k(int* x, int n) { x[threadIdx.x] += n; }");
    let add = device.kernel(&source, "k").block(2).build().unwrap();
    let mut numbers = device.zeroed::<i32>("numbers", 2).unwrap();
    let mut theirs = first.alloc_zeros::<i32>(2).unwrap();
    let mut graph = device.graph();
    for turn in 1..=20 {
        let step = graph.run(|| {
            // SAFETY: each of two threads changes its own element.
            let add_one = |numbers: &mut matog::Array<i32>| unsafe { add.launch(2, (numbers, 1)) };
            add_one(&mut numbers)?;
            let loan = numbers.lend_on(&side, &Layout::soa())?;
            stream.memset_zeros(&mut loan.elements::<i32>()?.view_mut().slice_mut(..1)).unwrap();
            drop(loan);
            add_one(&mut numbers)?;
            numbers.copy_to_cuda(0, &mut theirs)?;
            Ok(first.clone_dtoh(&theirs).unwrap())
        });
        assert_eq!(step.unwrap(), [1, 2 * turn]);
    }
}

/// It is here and not with the CPU's test of this, since it needs the simulator and the allocator that counts.
fn settled_work_allocates_nothing() {
    let device = Device::builder().adapt(Adapt::Off).open().unwrap();
    let source =
        Source::new("k.cu", "__device__ int sum = 0; __global__ void k(int* x, int n) { sum += *x += n; }");
    let add = device.kernel(&source, "k").block(1).build().unwrap();
    let mut number = device.zeroed::<i32>("number", 1).unwrap();
    let mut allocations = |queues: &[Queue], mut graph: Option<Graph>| {
        let mut turn = |turn: i32| {
            let mut step = || {
                // SAFETY: one thread changes the one element.
                queues.iter().try_for_each(|queue| unsafe { add.launch_on(queue, 1, (&mut number, turn)) })
            };
            match &mut graph {
                Some(graph) => graph.run(step).unwrap(),
                None => step().unwrap(),
            }
        };
        (0..300).for_each(&mut turn);
        allocation_counter::measure(|| (0..300).for_each(&mut turn)).count_total
    };
    let first = [device.default_queue(), device.default_queue()];
    assert_eq!(allocations(&first, None), 0);
    assert_eq!(allocations(&first, Some(device.graph())), 0);
    assert_eq!(allocations(&[device.queue().unwrap(), device.default_queue()], None), 0);
}

/// cudarc tracks no events for a context that has only its default stream.
fn copy_beside_the_default_stream() {
    let stream = CudaContext::new(0).unwrap().default_stream();
    let mut numbers = Device::open().unwrap().zeroed::<i32>("numbers", 2).unwrap();
    let mut theirs = stream.alloc_zeros::<i32>(2).unwrap();
    for turn in 1..10 {
        stream.memcpy_htod(&[turn; 2], &mut theirs).unwrap();
        numbers.copy_from_cuda(0, &theirs).unwrap();
        stream.memset_zeros(&mut theirs).unwrap();
        numbers.copy_to_cuda(0, &mut theirs).unwrap();
        assert_eq!(stream.clone_dtoh(&theirs).unwrap(), [turn; 2]);
    }
}

fn run_all() {
    copy_beside_the_default_stream();
    share_a_queue();
    settled_work_allocates_nothing();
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
    assert_eq!(device.queue().unwrap().cuda_stream(), None);
}

fn main() {
    if std::env::args().any(|argument| argument == INNER) {
        return run_all();
    }
    let is_required = |name| std::env::var("MATOG_TEST_REQUIRE").is_ok_and(|names| names.contains(name));
    let tests: [(_, fn(), _); 3] = [
        ("on_the_simulator", on_the_simulator, is_required("sim") || sim::environment().is_some()),
        ("on_a_gpu", run_all, is_required("cuda") || open_driver(Some(Backend::Cuda)).is_ok()),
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
