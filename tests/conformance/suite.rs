//! The suite's programs at a small size, with generated accessors and by hand. On sm_90, the accessors must
//! also need no more global loads and stores, and no local memory.

use crate::*;
use matog_examples::suite::{HANDS, PROGRAMS};

macro_rules! each {
    ($($name:ident),*) => {
        cases![$($name),*];
        $(fn $name(target: Target) {
            check(target, stringify!($name));
        })*
    };
}
each![bitonic, convolution, kmeans, lattice, particles, rays, thermal];

/// The global loads, the global stores, and the uses of local memory.
fn counts(instructions: &[String]) -> [usize; 3] {
    let count = |starts: &[&str]| {
        instructions.iter().filter(|name| starts.iter().any(|s| name.starts_with(s))).count()
    };
    [count(&["LDG", "LD."]), count(&["STG", "ST."]), count(&["LDL", "STL"])]
}

fn check(target: Target, name: &str) {
    let program = PROGRAMS.iter().find(|program| program.name == name).unwrap();
    let run = (program.prepare)(program.tiny.0);
    let mut worse = Vec::new();
    for (hand, layout) in HANDS.iter().enumerate() {
        let builder = || Device::builder().adapt(matog::Adapt::Off).layout(program.layout(hand));
        if target != Target::Sm90 {
            run(&target.open(builder()), program.generated(), true).unwrap();
            continue;
        }
        let [generated, by_hand] = [program.generated(), program.hand(hand, program.tiny)].map(|source| {
            let driver = Sm90::open().unwrap();
            run(&builder().open_driver(driver.clone()).unwrap(), source, true).unwrap();
            driver.kernels()
        });
        assert!(!generated.is_empty() && generated.len() == by_hand.len());
        for ((kernel, generated), (_, by_hand)) in generated.iter().zip(&by_hand) {
            let [loads, stores, local] = counts(generated);
            let most = counts(by_hand);
            if !(1..=most[0]).contains(&loads) || stores > most[1] || local > 0 {
                worse.push(format!("`{kernel}` in {layout}: {:?}, by hand {most:?}", counts(generated)));
            }
        }
    }
    assert!(worse.is_empty(), "{worse:#?}");
}
