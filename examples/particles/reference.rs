//! The same physics in plain Rust.

use std::array::from_fn;

use num_complex::Complex64;

use super::{DAMPING, FIELD, Grain, Load, Options, SOFTENING, STEP, STIFFNESS};

fn load(own: &Grain, others: [Grain; 6]) -> Load {
    let mut load = Load::default();
    for other in others {
        let apart: [f32; 3] = from_fn(|d| other.pos[d] - own.pos[d]);
        let squared = SOFTENING + apart.iter().map(|x| x * x).sum::<f32>();
        let pull = STIFFNESS - (STIFFNESS + own.charge * other.charge) / squared.sqrt();
        let drag = DAMPING * (own.mass + other.mass);
        load.force = from_fn(|d| load.force[d] + (pull * apart[d] + drag * (other.vel[d] - own.vel[d])));
        load.uptake = from_fn(|s| load.uptake[s] + (other.solutes[s] - own.solutes[s]));
    }
    load
}

/// Takes one grain through one step, and returns its mean energy along x.
fn advance(grain: &mut Grain, load: &Load, substeps: u32) -> f32 {
    grain.vel = from_fn(|d| grain.vel[d] + load.force[d] / grain.mass * STEP);
    grain.solutes = from_fn(|s| grain.solutes[s] + load.uptake[s] * STEP);
    let dt = STEP / substeps as f32;
    // As a complex number, the velocity across the field is multiplied by `turn` in each small step of
    // Boris's scheme. The sums over those steps are then geometric series.
    let half = Complex64::new(1.0, (-0.5 * FIELD * dt * grain.charge / grain.mass).into());
    let turn = half / half.conj();
    let start = Complex64::new(grain.vel[0].into(), grain.vel[1].into());
    let whole = turn.powu(substeps);
    let end = start * whole;
    let moved = start * turn * (whole - 1.0) / (turn - 1.0) * f64::from(dt);
    let squares = (start * turn).powu(2) * (whole * whole - 1.0) / (turn * turn - 1.0);
    grain.vel = [end.re as f32, end.im as f32, grain.vel[2]];
    grain.pos = from_fn(|d| grain.pos[d] + [moved.re as f32, moved.im as f32, grain.vel[2] * STEP][d]);
    0.25 * grain.mass * (start.norm_sqr() + squares.re / f64::from(substeps)) as f32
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
        let bonded = |i: usize| from_fn(|k| expected[bonds[k * count + i] as usize]);
        let loads: Vec<_> = (0..count).map(|i| load(&expected[i], bonded(i))).collect();
        for ((grain, load), energy) in expected.iter_mut().zip(&loads).zip(&mut energies) {
            *energy += advance(grain, load, options.substeps) / options.steps as f32;
        }
    }
    // Rounding moves a grain by a fraction of its coordinates' last digit in each small step, and over the
    // next few steps the bonds turn that into speed.
    let drift = 1e-7 * options.side as f32 * options.steps as f32 * options.substeps as f32;
    let tolerance = 1e-4 + drift * options.steps.min(8) as f32;
    let state = |g: &Grain, energy| g.pos.into_iter().chain(g.vel).chain(g.solutes).chain([energy]);
    for i in 0..count {
        let actual = state(&grains[i], energy[i]);
        let expected = state(&expected[i], energies[i]);
        let close = actual.clone().zip(expected.clone()).all(|(a, b)| (a - b).abs() <= tolerance);
        assert!(
            close,
            "grain {i} is {:?}, but should be {:?}",
            Vec::from_iter(actual),
            Vec::from_iter(expected)
        );
    }
}
