//! The program's own choices.

use matog::ErrorKind::Invalid;
use matog_runtime::__testing::*;

use crate::*;

cases![
    a_plan_chooses_by_size_within_the_restrictions,
    a_choice_is_a_parameter_until_its_region_ends,
    each_mistake_names_its_cause
];

/// Regions named `r` take `GROUPS = 8, ITEMS = 4` from a size of 100 on.
fn planned(target: Target) -> Device {
    let values = |pairs: &[(&str, &str)]| {
        Node::Leaf(pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect())
    };
    let split = Node::Split {
        feature: Feature::Elements(0),
        threshold: 100.0,
        children: [1, 2],
        missing_is_above: false,
    };
    let nodes =
        vec![split, values(&[("GROUPS", "4"), ("ITEMS", "99")]), values(&[("GROUPS", "8"), ("ITEMS", "4")])];
    let regions = vec![RegionPlan { name: "r".to_owned(), choices: Tree { nodes } }];
    let device = target.device().driver().properties().clone();
    let file = tempfile::NamedTempFile::new().unwrap();
    Plan { sections: vec![Section { device, regions, ..Section::default() }], ..Plan::default() }
        .save(file.path())
        .unwrap();
    target.open(Device::builder().plan(file.path()))
}

fn a_plan_chooses_by_size_within_the_restrictions(target: Target) {
    let choose = |device: &Device, name, size, restriction| {
        let region = device.region(name, size);
        region.restrict(restriction).unwrap();
        [device.choice("GROUPS", [2, 4, 8]).unwrap(), device.choice("ITEMS", [1, 2, 4]).unwrap()]
    };
    let device = planned(target);
    assert_eq!(choose(&device, "r", 1000, "GROUPS * ITEMS <= size"), [8, 4]);
    assert_eq!(choose(&device, "r", 10, "1"), [4, 1], "99 is no longer a value");
    assert_eq!(choose(&device, "r", 1001, "size % (GROUPS * ITEMS) <= 1"), [2, 1]);
    assert_eq!(choose(&device, "other", 1000, "GROUPS * ITEMS >= 4"), [2, 2]);
    assert_eq!(choose(&target.device(), "r", 1000, "1"), [2, 1]);
}

fn a_choice_is_a_parameter_until_its_region_ends(target: Target) {
    let device = planned(target);
    let source = either(
        &device,
        "__global__ void k(int* out) { atomicAdd(out, GROUPS); }",
        "__kernel void k(__global int* out) { atomic_add(out, GROUPS); }",
    );
    let kernel = device.kernel(&source, "k").choice("GROUPS").block(1).grid("GROUPS").build().unwrap();
    let launch = || {
        let mut out = device.zeroed::<i32>("out", 1)?;
        unsafe { kernel.launch(1, &mut out) }.and_then(|()| Ok(out.to_vec()?[0]))
    };
    let groups = || device.choice("GROUPS", [2, 4, 8]).unwrap();
    let outer = device.region("r", 1000);
    assert_eq!((groups(), launch().unwrap()), (8, 64));
    let inner = device.region("r", 10);
    assert_eq!((groups(), launch().unwrap()), (8, 64));
    std::thread::scope(|scope| {
        scope.spawn(|| assert_fails(launch(), Invalid, &["`GROUPS` has not been made"])).join()
    })
    .unwrap();
    drop((outer, inner));
    let region = device.region("r", 10);
    assert_eq!((groups(), launch().unwrap()), (4, 16));
    drop(region);
    assert_eq!(groups(), 2);
    assert_eq!(std::thread::scope(|scope| scope.spawn(launch).join()).unwrap().unwrap(), 4);
}

fn each_mistake_names_its_cause(target: Target) {
    let device = target.device();
    let region = device.region("r", 5);
    assert_fails(region.restrict("A <"), Invalid, &["ends early"]);
    assert_fails(region.restrict("size > 9"), Invalid, &["does not hold"]);
    region.restrict("A > size").unwrap();
    assert_fails(device.choice("A", [1, 2]), Invalid, &["choice `A`", "no value meets `A > size`"]);
    assert_fails(device.choice("A", ["six"]), Invalid, &["no number"]);
    assert_fails(device.choice::<u8>("B", []), Invalid, &["1 to 1024 values"]);
    assert_fails(device.choice("B", 0..), Invalid, &["1 to 1024 values"]);
    assert_fails(device.choice("B", [1, 1]), Invalid, &["print alike"]);
    assert_eq!(device.choice("B", [1, 2]).unwrap(), 1);
    assert_fails(device.choice("B", [2, 3]), Invalid, &["made already, among 1, 2"]);
    assert_fails(region.restrict("B > 0"), Invalid, &["before its first choice"]);
}
