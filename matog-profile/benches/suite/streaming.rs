//! The memory-bound kernels on arrays far larger than the caches: beside a copy, and beside plain Rust.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use matog::{Adapt, Backend, Device};
use matog_runtime::__testing::Driver;
use multiversion::multiversion;
use rayon::prelude::*;
use soa_rs::{Soa, Soars};

use crate::speed;
use matog_examples::suite::PROGRAMS;
use matog_examples::{particles, rays};
use matog_testing::report::Report;

const ROUNDS: usize = 15;
const CHUNK: usize = 1 << 14;

/// The fields that the kernels stream over. A column that is never touched would cost nothing.
#[derive(Soars, Clone, Copy)]
struct Body {
    x: f32,
    y: f32,
    z: f32,
    u: f32,
    v: f32,
    w: f32,
    mass: f32,
    charge: f32,
}

#[multiversion(targets = "simd")]
#[expect(clippy::too_many_arguments, reason = "separate slices tell the compiler that they do not overlap")]
fn gyrate(
    x: &mut [f32],
    y: &mut [f32],
    z: &mut [f32],
    u: &mut [f32],
    v: &mut [f32],
    w: &[f32],
    mass: &[f32],
    charge: &[f32],
    dt: f32,
) {
    let n = x.len();
    let y = &mut y[..n];
    let z = &mut z[..n];
    let u = &mut u[..n];
    let v = &mut v[..n];
    let w = &w[..n];
    let mass = &mass[..n];
    let charge = &charge[..n];
    for i in 0..n {
        let t = 0.5 * dt * charge[i] / mass[i];
        let s = 2.0 * t / (1.0 + t * t);
        let a = u[i] + t * v[i];
        let b = v[i] - t * u[i];
        u[i] += s * b;
        v[i] -= s * a;
        x[i] += u[i] * dt;
        y[i] += v[i] * dt;
        z[i] += w[i] * dt;
    }
}

#[multiversion(targets = "simd")]
fn sample(energy: &mut [f32], mass: &[f32], u: &[f32], weight: f32) {
    energy.iter_mut().zip(mass).zip(u).for_each(|((energy, mass), u)| *energy += weight * 0.5 * mass * u * u);
}

#[multiversion(targets = "simd")]
fn animate(x: &mut [f32], y: &mut [f32], z: &mut [f32], u: &[f32], v: &[f32], w: &[f32], dt: f32) {
    let n = x.len();
    let y = &mut y[..n];
    let z = &mut z[..n];
    let u = &u[..n];
    let v = &v[..n];
    let w = &w[..n];
    (0..n).for_each(|i| (x[i], y[i], z[i]) = (x[i] + u[i] * dt, y[i] + v[i] * dt, z[i] + w[i] * dt));
}

fn in_rust(kernel: &str, bodies: &mut Soa<Body>, energy: &mut [f32]) {
    let BodySlicesMut { x, y, z, u, v, w, mass, charge } = bodies.slices_mut();
    let [x, y, z, u, v, w, mass, charge, energy] =
        [x, y, z, u, v, w, mass, charge, energy].map(|column| column.par_chunks_mut(CHUNK));
    (x, y, z, u, v, w, mass, charge, energy).into_par_iter().for_each(
        |(x, y, z, u, v, w, mass, charge, energy)| match kernel {
            "gyrate" => gyrate(x, y, z, u, v, w, mass, charge, 0.01),
            "sample" => sample(energy, mass, u, 0.01),
            _ => animate(x, y, z, u, v, w, 0.01),
        },
    );
}

pub fn compare(driver: &Arc<dyn Driver>, report: &mut Report) -> Result<()> {
    let device = Device::builder().adapt(Adapt::Off).open_driver(driver.clone())?;
    let on_cpu = device.backend() == Backend::Host;
    let source = |name| PROGRAMS.iter().find(|p| p.name == name).map(|p| p.generated());
    let len = if on_cpu { 1 << 23 } else { 1 << 25 };
    let grain_source = particles::complete(source("particles").expect("it is in the suite"));
    let sphere_source =
        source("rays").expect("it is in the suite").header("ray.h", matog_examples::suite::RAY_HEADER);
    let mut grains = device.zeroed("grains", 0)?;
    let mut spheres = device.zeroed("spheres", 0)?;
    grains.resize(len, particles::input(&clap::Parser::parse_from(["", "--side", "1"])).1[0])?;
    spheres.resize(len, rays::Sphere::default())?;
    let loads = device.zeroed::<particles::Load>("loads", len)?;
    let mut energy = device.zeroed::<f32>("energy", len)?;
    let from = device.zeroed::<f32>("from", 6 * len)?;
    let mut to = device.zeroed::<f32>("to", 6 * len)?;
    let body = Body { x: 0.0, y: 0.0, z: 0.0, u: 1.0, v: 1.0, w: 1.0, mass: 1.0, charge: 1.0 };
    let mut bodies = Soa::from_iter(std::iter::repeat_n(body, len));
    let mut energies = vec![1.0; len];
    let time = |work: &mut dyn FnMut() -> matog::Result<()>| {
        let start = driver.stream().mark()?;
        work()?;
        anyhow::Ok(driver.seconds(&start, &driver.stream().mark()?)?)
    };

    eprintln!("streaming over {len} elements, in soa");
    let mut vs_copy = f64::INFINITY;
    let mut vs_rust = f64::INFINITY;
    // Each has the number of floats that it reads, plus those that it writes.
    for (name, floats) in [("gyrate", 13.0), ("sample", 4.0), ("animate", 9.0), ("kick", 82.0)] {
        let kernel =
            device.kernel(if name == "animate" { &sphere_source } else { &grain_source }, name).build()?;
        let [mut own, mut copy, mut rust] = <[Vec<f64>; 3]>::default();
        for _ in 0..ROUNDS {
            // SAFETY: all arrays have this length, and each thread writes its own elements.
            own.push(time(&mut || unsafe {
                match name {
                    "gyrate" => kernel.launch(len, (&mut grains, 1.0_f32, 0.01_f32)),
                    "sample" => kernel.launch(len, (&grains, &mut energy, 0.01_f32)),
                    "kick" => kernel.launch(len, (&mut grains, &loads, 0.01_f32)),
                    _ => kernel.launch(len, (&mut spheres, 0.01_f32)),
                }
            })?);
            copy.push(time(&mut || to.copy_from(&from))? * floats / 12.0);
            if on_cpu && name != "kick" {
                let start = Instant::now();
                in_rust(name, &mut bodies, &mut energies);
                rust.push(start.elapsed().as_secs_f64());
            }
        }
        vs_copy = vs_copy.min(speed(&format!("{name} against a copy of its bytes"), &own, &copy));
        if !rust.is_empty() {
            vs_rust = vs_rust.min(speed(&format!("{name} against Rust on soa-rs"), &own, &rust));
        }
    }
    report.figure("streaming_vs_copy_worst", vs_copy, Some(0.85));
    if on_cpu {
        report.figure("streaming_vs_rust_worst", vs_rust, Some(0.9));
    }
    Ok(())
}
