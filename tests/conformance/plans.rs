//! The runtime under plans that are written out here, so that no test depends on a timing.

use std::sync::Mutex;

use matog::{Adapt, Array, ErrorKind};
use matog_runtime::__testing::*;

use crate::scripted::{Script, wait_for_compiler};
use crate::*;

cases![
    arrays_start_and_are_converted_as_planned,
    live_converts_once_the_code_has_compiled,
    swapped_buffers_are_not_converted_again,
    a_pin_or_off_overrules_the_plan,
    a_plan_for_something_else_is_passed_over,
    an_unknown_device_starts_from_the_nearest_or_the_most_portable,
    tuning_never_fails_a_launch,
    the_nearest_size_is_taken_by_ratio,
    a_tree_chooses_by_declared_values,
    a_file_that_is_no_whole_plan_is_refused,
];

const LEN: usize = 1000;

/// Each kernel notes its `V` in `id`, and counts its launches in `mass`.
const TEXT: &str = "
    __device__ void note(auto p) {
        static_assert(V != 3);
        auto i = matog::index();
        if (i < p.size()) p[i].id = V, p[i].mass += 1;
    }
    __global__ void gather(matog::Array<Particle> auto p) { note(p); }
    __global__ void stream(matog::Array<Particle> auto p) { note(p); }";

const OPENCL: &str = "
    #define NOTE _Static_assert(V != 3, \"\"); long i = get_global_id(0); if (i < p.size) *p_id(p, i) = V, *p_mass(p, i) += 1;
    __kernel void gather(matog_array(Particle) p) { NOTE }
    __kernel void stream(matog_array(Particle) p) { NOTE }";

/// `edit` is added to an expression that both kernels reach.
fn build(device: &Device, edit: &str, name: &str) -> Kernel {
    let [cuda, opencl] = [TEXT, OPENCL].map(|text| text.replace("V != 3", &format!("V != 3 {edit}")));
    device.kernel(&either(device, &cuda, &opencl), name).parameter("V", 0..4).build().unwrap()
}

/// A kernel with a site for each length. Each gains more than a conversion costs in one layout of the
/// family, and has a value of `V`.
fn planned(device: &Device, name: &str, sites: &[(usize, u8, i64)]) -> KernelPlan {
    let shape = |len| ArrayShape {
        schema: schema_of::<Particle>().unwrap(),
        extents: vec![len].into(),
        writable: true,
        spare: 0,
    };
    let call = |len| Call::on_arrays(&[len], [shape(len)]);
    let kernel = build(device, "", name);
    let site = |&(len, best, value): &(usize, u8, i64)| {
        let base = kernel.program().base(&call(len), device.driver().properties()).unwrap();
        let choice = |layout| Choice {
            layouts: vec![layout],
            settings: Some(Settings { parameters: vec![value].into(), ..base.clone() }),
            seconds: len as f64 * if layout == best { 1.0 } else { 4.0 },
            scheduled: layout == best,
        };
        SitePlan {
            size: call(len).measure(),
            choices: (0..3).map(choice).collect(),
            forecasts: vec![],
            profiled: true,
        }
    };
    KernelPlan {
        name: name.to_owned(),
        repeating: 0,
        verified_constants: Vec::new(),
        signature: call(1).signature(kernel.program().id),
        families: call(1).families(),
        sites: sites.iter().map(site).collect(),
        tree: Tree::leaf(Leaf { general: (0..sites.len()).collect(), particular: vec![] }),
    }
}

/// The bytes of a plan in which `p` starts as `aosoa8`, `gather` wants `aos` and `V = 1`, and `stream`
/// wants `soa` and `V = 2`.
fn plan(target: Target, edit: impl FnOnce(&Device, &mut Section)) -> Vec<u8> {
    let device = target.device();
    let schema = schema_of::<Particle>().unwrap().id;
    let mut section = Section {
        device: device.driver().properties().clone(),
        is_fixed: false,
        regions: vec![],
        overhead: 0.0,
        untuned: vec![],
        families: vec![Family {
            schema,
            rank: 1,
            layouts: layouts().into(),
            conversion_costs: vec![vec![1.0; 3]; 3],
        }],
        initial_layouts: vec![InitialLayout { name: "p".to_owned(), family: 0, layouts: Tree::leaf(2) }],
        kernels: vec![planned(&device, "gather", &[(LEN, 0, 1)]), planned(&device, "stream", &[(LEN, 1, 2)])],
    };
    edit(&device, &mut section);
    let file = tempfile::NamedTempFile::new().unwrap();
    Plan { sections: vec![section], ..Plan::default() }.save(file.path()).unwrap();
    std::fs::read(file.path()).unwrap()
}

fn following(plan: &[u8]) -> DeviceBuilder {
    Device::builder().plan_bytes(plan).adapt(Adapt::Plan)
}

/// Launches a kernel, and returns the array's layout and the kernel's `V`.
fn step(kernel: &Kernel, p: &mut Array<Particle>) -> String {
    let mut expected = p.to_vec().unwrap();
    unsafe { kernel.launch(p.len(), &mut *p) }.unwrap();
    let actual = p.to_vec().unwrap();
    expected.iter_mut().for_each(|old| (old.id, old.mass) = (actual[0].id, old.mass + 1.0));
    assert_eq!(actual, expected);
    format!("{} {}", p.layout(), actual[0].id)
}

/// What `gather` and then `stream` run with.
fn both(device: &Device, p: &mut Array<Particle>) -> [String; 2] {
    ["gather", "stream"].map(|name| step(&build(device, "", name), p))
}

fn array(device: &Device) -> Array<Particle> {
    device.array("p", &particles(LEN)).unwrap()
}

fn arrays_start_and_are_converted_as_planned(target: Target) {
    let device = target.open(following(&plan(target, |_, _| ())));
    let mut p = array(&device);
    assert_eq!(p.layout(), layout("aosoa8"));
    assert_eq!(device.zeroed::<Particle>("other", LEN).unwrap().layout(), Layout::soa());
    assert_eq!(both(&device, &mut p), ["aos 1", "soa 2"]);
    let stats = device.stats();
    assert_eq!((stats.conversions(), stats.planned_launches()), (2, 2));
    assert_eq!(
        Vec::from_iter(stats.decisions().iter().map(|decision| (decision.launch(), decision.change()))),
        [
            (0, "arrays named `p` start in aosoa8"),
            (0, "launches of about 1000 threads are planned, with block 256, V = 1"),
            (0, "`p` from aosoa8 to aos"),
            (1, "launches of about 1000 threads are planned, with block 256, V = 2"),
            (1, "`p` from aos to soa"),
        ]
    );
}

fn live_converts_once_the_code_has_compiled(target: Target) {
    let cache = tempfile::tempdir().unwrap();
    let gate = Arc::new(Mutex::new(()));
    let mut script = Script::new(|_| 4.0 * LEN as f64);
    let own_thread = std::thread::current().id();
    let background_gate = gate.clone();
    script.before_load = Arc::new(move || {
        if std::thread::current().id() != own_thread {
            drop(background_gate.lock());
        }
    });
    let builder = following(&plan(target, |_, _| ())).adapt(Adapt::Live).cache(cache.path());
    let device = builder.open_driver(script.on(target.driver().unwrap())).unwrap();
    let gather = build(&device, "", "gather");
    let mut p = array(&device);
    let closed = gate.lock().unwrap();
    assert_eq!(step(&gather, &mut p), "aosoa8 1");
    assert!(device.is_compiling());
    drop(closed);
    wait_for_compiler(&device);
    assert_eq!(step(&gather, &mut p), "aos 1");
}

fn swapped_buffers_are_not_converted_again(target: Target) {
    let device = target.open(following(&plan(target, |_, _| ())));
    let gather = build(&device, "", "gather");
    let mut front = array(&device);
    let mut back = array(&device);
    for _ in 0..6 {
        assert_eq!(step(&gather, &mut front), "aos 1");
        std::mem::swap(&mut front, &mut back);
    }
    assert_eq!(device.stats().conversions(), 2);
}

fn a_pin_or_off_overrules_the_plan(target: Target) {
    let plan = plan(target, |_, _| ());
    let device = target.open(following(&plan));
    let mut p = array(&device);
    p.limit(&[layout("aosoa8"), Layout::soa()]).unwrap();
    assert_eq!(both(&device, &mut p), ["aosoa8 1", "soa 2"]);
    let off = target.open(following(&plan).adapt(Adapt::Off));
    assert_eq!(both(&off, &mut array(&off)), ["soa 0", "soa 0"]);
    let fixed = target.open(following(&plan).layout(Layout::aos()));
    assert_eq!(both(&fixed, &mut array(&fixed)), ["aos 1", "aos 2"]);
}

fn a_plan_for_something_else_is_passed_over(target: Target) {
    let other = target.open(following(&plan(target, |_, section| {
        section.device.name.push('!');
        section.device.gpu ^= true;
    })));
    assert_eq!(both(&other, &mut array(&other)), ["soa 0", "soa 0"]);
    let device = target.open(following(&plan(target, |_, _| ())));
    let mut p = array(&device);
    assert_eq!(step(&build(&device, "&& V != 9", "gather"), &mut p), "aosoa8 0");
    assert_eq!(step(&build(&device, "/* a comment */", "stream"), &mut p), "soa 2");
}

fn an_unknown_device_starts_from_the_nearest_or_the_most_portable(target: Target) {
    // Each device has a backend, a size against this one's, and its best layout and `V` for `gather`.
    let chosen = |others: [(bool, usize, u8, i64); 3]| {
        let section = |(is_kin, size, best, value)| {
            let bytes = plan(target, |device, section| {
                section.kernels[0] = planned(device, "gather", &[(LEN, best, value)]);
                let foreign = if device.backend() == Backend::Hip { Backend::Cuda } else { Backend::Hip };
                section.device.backend = if is_kin { device.backend() } else { foreign };
                section.device.name = format!("{size} times the size");
                section.device.multiprocessors *= size;
            });
            Plan::from_bytes(&bytes).unwrap().sections.remove(0)
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        Plan { sections: others.map(section).into(), ..Plan::default() }.save(file.path()).unwrap();
        let device = target.open(following(&std::fs::read(file.path()).unwrap()));
        let ran = step(&build(&device, "", "gather"), &mut array(&device));
        device.save_plan(file.path()).unwrap();
        assert_eq!(Plan::load(file.path()).unwrap().sections[3].device.name, device.name());
        ran
    };
    assert_eq!(chosen([(true, 9, 0, 1), (true, 2, 1, 2), (false, 1, 0, 1)]), "soa 2");
    assert_eq!(chosen([(false, 9, 0, 1), (false, 8, 0, 1), (false, 1, 1, 2)]), "aos 1");
}

fn tuning_never_fails_a_launch(target: Target) {
    let broken =
        plan(target, |device, section| section.kernels[0] = planned(device, "gather", &[(LEN, 0, 3)]));
    let device = target.open(following(&broken));
    assert_eq!(both(&device, &mut array(&device)), ["aosoa8 0", "soa 2"]);

    // There is room for the array, and not for a second copy.
    let device = target.open(following(&plan(target, |_, _| ())).memory_limit(48 * LEN));
    let mut p = device.zeroed::<Particle>("p", LEN).unwrap();
    unsafe { build(&device, "", "gather").launch(LEN, &mut p) }.unwrap();
    assert_eq!((p.layout(), p.read(..1).unwrap()[0].mass), (layout("aosoa8"), 1.0));
}

fn the_nearest_size_is_taken_by_ratio(target: Target) {
    let sized = plan(target, |device, section| {
        section.kernels[0] = planned(device, "gather", &[(LEN, 0, 1), (10, 1, 2)])
    });
    let device = target.open(following(&sized));
    let gather = build(&device, "", "gather");
    let states = [1, 60, 130, 5000].map(|len| step(&gather, &mut device.zeroed("p", len).unwrap()));
    assert_eq!(states, ["soa 2", "soa 2", "aos 1", "aos 1"]);
}

fn by_density<L>(low: L, high: L) -> Tree<L> {
    let feature = Feature::Observed("density".to_owned());
    let split = Node::Split { feature, threshold: 0.5, children: [1, 2], missing_is_above: true };
    Tree { nodes: vec![split, Node::Leaf(low), Node::Leaf(high)] }
}

fn a_tree_chooses_by_declared_values(target: Target) {
    let plan = plan(target, |device, section| {
        let [low, high] = [0, 1].map(|site| Leaf { general: vec![site], particular: vec![] });
        section.kernels[0] = KernelPlan {
            tree: by_density(low, high),
            ..planned(device, "gather", &[(LEN, 0, 1), (LEN, 1, 2)])
        };
        section.initial_layouts[0].layouts = by_density(0, 1);
    });
    let device = target.open(following(&plan));
    let gather = build(&device, "", "gather");
    assert_eq!(step(&gather, &mut array(&device)), "soa 2");
    let states = [0.1, 0.5, -1.0, f64::NAN].map(|density| {
        device.observe("density", density);
        step(&gather, &mut array(&device))
    });
    assert_eq!(
        (states, device.stats().conversions()),
        (["aos 1", "soa 2", "aos 1", "soa 2"].map(String::from), 0)
    );
}

fn a_file_that_is_no_whole_plan_is_refused(target: Target) {
    let whole = plan(target, |_, _| ());
    let file = tempfile::NamedTempFile::new().unwrap();
    let malformed = plan(target, |_, section| section.initial_layouts[0].family = 1);
    let endless = plan(target, |_, section| {
        let split = Node::Split {
            feature: Feature::Threads,
            threshold: 0.0,
            children: [0, 0],
            missing_is_above: true,
        };
        section.kernels[0].tree.nodes = vec![split];
    });
    let open = |builder: DeviceBuilder| builder.open_driver(target.driver().unwrap());
    for (bytes, cause) in [
        (&[][..], "empty"),
        (b"layout = aos", "not a matog plan"),
        (&whole[..20], "truncated"),
        (&whole[..whole.len() - 1], "truncated"),
        (&malformed, "malformed"),
        (&endless, "malformed"),
    ] {
        std::fs::write(&file, bytes).unwrap();
        let name = file.path().to_str().unwrap();
        assert_fails(open(Device::builder().plan(name)), ErrorKind::File, &[name, cause]);
        assert_fails(open(Device::builder().plan_bytes(bytes)), ErrorKind::File, &["embedded plan", cause]);
    }
    assert_fails(open(Device::builder().plan("absent.plan")), ErrorKind::File, &["absent.plan"]);
}
