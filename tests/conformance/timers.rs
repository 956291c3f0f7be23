//! Live tuning by a GPU's own timers, which on the simulated GPU report counted costs.
//!
//! A CPU's timers read the clock, so the command's tests do the same for it in a process whose clock counts.

use crate::live::{Counted, LEN, until};
use crate::*;

cases![they_lead_to_the_best_layout];

fn they_lead_to_the_best_layout(target: Target) {
    let device = target.open(Device::builder());
    // Outside `aos` it takes some hundred times as long.
    let text = "__global__ void k(matog::Array<Particle> auto p, unsigned* waste) {
        auto i = matog::index();
        if (i >= p.size()) return;
        p[i].id += 1;
        if ((char*)&p[1].id - (char*)&p[0].id == 4) for (int k = 0; k < 200; ++k) atomicAdd(waste, 1u);
    }";
    let kernel = device.kernel(&Source::new("k.cu", text), "k").block(256).build().unwrap();
    let mut p = Counted::new(&device);
    let mut waste = device.zeroed::<u32>("waste", 1).unwrap();
    let mut step = || {
        unsafe { kernel.launch(LEN, (&mut p.array, &mut waste)) }.unwrap();
        p.count_launch();
        p.array.layout() == Layout::aos()
    };
    until(|| (0..200).all(|_| step()));
    p.check();
}
