//! The same physics in plain Rust.

use std::array::from_fn;

use super::{FIELD, Grain, Load, Options, SOFTENING, STEP};

fn load<'a>(own: &Grain, others: impl Iterator<Item = &'a Grain>) -> Load {
    let mut load = Load::default();
    for other in others {
        let apart: [f32; 3] = from_fn(|d| other.pos[d] - own.pos[d]);
        let squared = SOFTENING + apart.iter().map(|x| x * x).sum::<f32>();
        let closing: f32 = (0..3).map(|d| apart[d] * (other.vel[d] - own.vel[d])).sum();
        let distance = squared.sqrt();
        let spring = (own.stiffness + other.stiffness) * (distance - own.radius - other.radius);
        let dashpot = (own.damping * own.mass + other.damping * other.mass) * closing / distance;
        let pull = (spring + dashpot - own.charge * other.charge / squared) / distance;
        load.force = from_fn(|d| load.force[d] + pull * apart[d]);
        load.heating += other.heat - own.heat;
    }
    load
}

/// Takes one grain through one step, and returns its mean energy along x.
fn advance(grain: &mut Grain, load: &Load, substeps: u32) -> f32 {
    grain.vel = from_fn(|d| grain.vel[d] + load.force[d] / grain.mass * STEP);
    grain.heat += load.heating * STEP;
    let dt = STEP / substeps as f32;
    // Boris's scheme turns the velocity by exactly this angle.
    let (sin, cos) = (2.0 * (0.5 * FIELD * dt * grain.charge / grain.mass).atan()).sin_cos();
    let mut energy = 0.0;
    for _ in 0..substeps {
        let [x, y, z] = grain.vel;
        grain.vel = [cos * x + sin * y, cos * y - sin * x, z];
        grain.pos = from_fn(|d| grain.pos[d] + grain.vel[d] * dt);
        energy += 0.5 * grain.mass * grain.vel[0].powi(2) / substeps as f32;
    }
    energy
}

/// Panics unless these grains and energies are what becomes of the start.
pub(super) fn check(
    mut expected: Vec<Grain>,
    bonds: &[u32],
    options: &Options,
    grains: &[Grain],
    energy: &[f32],
) {
    let count = expected.len();
    let mut energies = vec![0.0; count];
    for _ in 0..options.steps {
        let bonded = |i: usize| bonds[i..].iter().step_by(count).map(|&other| &expected[other as usize]);
        let loads: Vec<_> = (0..count).map(|i| load(&expected[i], bonded(i))).collect();
        for ((grain, load), energy) in expected.iter_mut().zip(&loads).zip(&mut energies) {
            *energy += advance(grain, load, options.substeps) / options.steps as f32;
        }
    }
    // Rounding moves a grain by a fraction of its coordinates' last digit in each small step.
    let tolerance = 1e-4 + 1e-7 * options.side as f32 * options.steps as f32 * options.substeps as f32;
    let state =
        |g: &Grain, energy| [g.pos[0], g.pos[1], g.pos[2], g.vel[0], g.vel[1], g.vel[2], g.heat, energy];
    for i in 0..count {
        let (actual, expected) = (state(&grains[i], energy[i]), state(&expected[i], energies[i]));
        let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * (1.0 + b.abs()));
        assert!(close, "grain {i} is {actual:?}, but should be {expected:?}");
    }
}
