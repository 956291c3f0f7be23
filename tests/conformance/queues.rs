//! Queues, graphs and several devices give the results of one queue.

use std::panic::{AssertUnwindSafe, catch_unwind};

use matog::{Adapt, ErrorKind};
use matog_runtime::__testing::open_driver_at;

use crate::random_program::Program;
use crate::*;

cases![
    random_programs_match_a_rust_model,
    threads_share_arrays_across_their_own_queues,
    a_step_that_fails_or_panics_keeps_its_earlier_work,
    devices_are_listed_and_chosen,
];

pub(crate) const ON_THE_SIMULATOR: &[Case] = &[
    ("random_programs_match_without_pools_or_peers", random_programs_match_a_rust_model),
    ("running_out_of_memory_loses_no_array", running_out_of_memory_loses_no_array),
    ("running_out_of_memory_loses_no_array_without_pools_or_peers", running_out_of_memory_loses_no_array),
];

/// The last device of the target's backend, which is the first too if there is only one.
pub fn second_device(target: Target, builder: DeviceBuilder) -> Device {
    let backend = Some(target.device().backend());
    let driver = open_driver_at(backend, 1).or_else(|_| open_driver_at(backend, 0));
    builder.open_driver(driver.unwrap()).unwrap()
}

/// A third of the programs have one queue, and a quarter a CPU as their second device. Half tune while they run.
fn program(target: Target, seed: u64) -> Program {
    let adapt = if seed.is_multiple_of(2) { Adapt::Off } else { Adapt::Live };
    let builder = || Device::builder().adapt(adapt).chunk_bytes(1500);
    let second = if seed % 4 == 2 { Target::Host.open(builder()) } else { second_device(target, builder()) };
    if target == Target::Sim {
        sim_controls::seed(seed / 3);
    }
    Program::new(seed, vec![target.open(builder()), second], seed % 3 != 2)
}

fn random_programs_match_a_rust_model(target: Target) {
    let mut graph_launches = 0;
    for seed in properties::seeds(target, if target == Target::Host { 2 } else { 18 }) {
        eprintln!("seed {seed}");
        let mut program = program(target, seed);
        (0..400).try_for_each(|_| program.advance()).unwrap();
        program.check().unwrap();
        graph_launches += program.graph_launches();
    }
    assert_eq!(graph_launches > 0, matches!(target, Target::Sim | Target::Cuda));
    assert!(target != Target::Sim || sim_controls::errors() == 0);
}

/// Each step gets a few allocations, or none, before memory runs out for a moment or for the rest of the step.
fn running_out_of_memory_loses_no_array(target: Target) {
    let mut failures = 0;
    for seed in properties::seeds(target, 12) {
        eprintln!("seed {seed}");
        let mut program = program(target, seed);
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..300 {
            sim_controls::refuse_allocations(rng.u64(..3), if rng.bool() { 1 } else { 1000 });
            let outcome = program.advance();
            sim_controls::refuse_allocations(0, 0);
            if let Err(error) = outcome {
                assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
                failures += 1;
                program.check().unwrap();
            }
        }
        program.check().unwrap();
    }
    assert!(failures > 20 && sim_controls::errors() == 0, "{failures}");
}

const ADD: &str = "__global__ void k(int* to, const int* from) { *to += *from; }";

fn add(device: &Device) -> Kernel {
    device.kernel(&Source::new("k.cu", ADD), "k").block(1).build().unwrap()
}

fn threads_share_arrays_across_their_own_queues(target: Target) {
    let device = target.open(Device::builder());
    let add = add(&device);
    let one = device.array("one", &[1]).unwrap();
    let total = std::sync::Mutex::new(device.zeroed::<i32>("total", 1).unwrap());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let queue = device.queue().unwrap();
                let mut graph = queue.graph();
                let mut own = device.zeroed::<i32>("own", 1).unwrap();
                for _ in 0..50 {
                    let step = graph.run(|| unsafe {
                        add.launch_on(&queue, 1, (&mut own, &one))?;
                        add.launch_on(&queue, 1, (&mut *total.lock().unwrap(), &own))?;
                        add.launch(1, (&mut *total.lock().unwrap(), &one))
                    });
                    step.unwrap();
                }
            });
        }
    });
    assert_eq!(total.lock().unwrap().to_vec().unwrap(), [4 * (50 * 51 / 2 + 50)]);
}

fn a_step_that_fails_or_panics_keeps_its_earlier_work(target: Target) {
    let device = target.device();
    let add = add(&device);
    let one = device.array("one", &[1]).unwrap();
    let mut total = device.zeroed::<i32>("total", 1).unwrap();
    let mut graph = device.graph();
    let mut inner = device.graph();
    let mut twice = || (0..2).try_for_each(|_| unsafe { add.launch(1, (&mut total, &one)) });
    for _ in 0..5 {
        graph.run(|| inner.run(&mut twice)).unwrap();
        let failed = graph.run(|| twice().and_then(|()| unsafe { add.launch(1, 7) }));
        assert_fails(failed, ErrorKind::Invalid, &["kernel `k`"]);
        let panics = || graph.run::<()>(|| twice().map(|()| std::panic::resume_unwind(Box::new(()))));
        assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    }
    assert_eq!(total.to_vec().unwrap(), [30]);
    assert_eq!(inner.replays(), 0);
}

fn devices_are_listed_and_chosen(target: Target) {
    let builder = || Device::builder().backend(target.device().backend());
    let listed = builder().list().unwrap();
    assert!(target != Target::Sim || listed.len() == 2);
    for (ordinal, properties) in listed.iter().enumerate() {
        let device = builder().ordinal(ordinal).open().unwrap();
        assert_eq!((device.name(), device.properties().memory()), (properties.name(), properties.memory()));
        assert_eq!(device.ordinal(), ordinal);
        assert!(device.cuda_stream().is_none_or(|stream| stream.context().ordinal() == ordinal));
    }
    let missing = format!("no device {}", listed.len());
    assert_fails(
        builder().ordinal(listed.len()).open(),
        ErrorKind::Unavailable,
        &[&missing, listed[0].name()],
    );
}
