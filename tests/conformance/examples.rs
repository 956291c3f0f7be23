//! Each example outside the suite checks its own result, here at a small size and on every kind of layout.

use clap::Parser;
use matog_examples::{fission, graph, heat, nbody, pairs, pipeline, portable, reduce, tutorial};

use crate::{Device, Target, cases, layouts};

cases![fission, graph, heat, nbody, pairs, pipeline, portable, reduce, tutorial];

fn check<O: Parser>(target: Target, run: fn(&Device, &O) -> matog::Result<()>, command: &str) {
    for layout in layouts() {
        let device = target.open(Device::builder().layout(layout));
        run(&device, &O::parse_from(command.split(' '))).unwrap();
        assert!(device.stats().launches() > 0);
    }
}

fn fission(target: Target) {
    let command = "fission --drops 33 --steps 25 --convert aos --convert aosoa32 --convert aos(pos,id)+soa --convert soa";
    let device = target.device();
    fission::run(&device, &Parser::parse_from(command.split(' '))).unwrap();
    assert_eq!(device.stats().conversions(), 25);
}

fn nbody(target: Target) {
    nbody::run(&target.device(), &Parser::parse_from(["nbody", "--bodies", "300"])).unwrap();
    check(target, nbody::run, "nbody --bodies 300 --derived");
}

fn pipeline(target: Target) {
    check(target, pipeline::run, "pipeline --grains 1001 --batches 7 --steps 20");
}

fn portable(target: Target) {
    check(target, portable::run, "portable --items 1001 --steps 2");
}

fn reduce(target: Target) {
    reduce::run(&target.device(), &Parser::parse_from(["reduce", "1", "1001"])).unwrap();
}

fn graph(target: Target) {
    check(target, graph::run, "graph --nodes 1001 --steps 3");
}

fn heat(target: Target) {
    check(target, heat::run, "heat --side 21 --steps 5");
}

fn pairs(target: Target) {
    check(target, pairs::run, "pairs --stars 2500");
}

fn tutorial(target: Target) {
    for layout in layouts() {
        tutorial::run(&target.open(Device::builder().layout(layout)), 37, 301).unwrap();
    }
}
