//! A random program over queues, devices, conversions, growth, drops and graphs, beside a model of it in plain Rust.

use std::ops::Range;

use fastrand::Rng;
use matog::{Array, Graph, HostArray, Queue, Result};

use crate::*;

/// Rust lays it out as a record, so a host array holds it in place.
#[derive(GpuArray, Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    wide: u64,
    pair: [u32; 2],
    tag: u16,
}

const CUDA: &str = "
    __constant__ unsigned factor;
    __device__ unsigned total = 0;
    __global__ void mix(matog::Array<Cell> auto to, matog::Array<Cell> auto from, unsigned salt) {
        auto i = matog::index();
        if (i >= to.size()) return;
        auto j = (i * 7 + salt) % from.size();
        to[i].wide = to[i].wide * 3 + from[j].pair[0];
        to[i].pair[0] += from[j].tag + salt;
        to[i].pair[1] ^= unsigned(from[j].wide) * factor;
    }
    __global__ void sum(matog::Array<Cell> auto from) {
        auto i = matog::index();
        if (i < from.size()) atomicAdd(&total, from[i].pair[1]);
    }
    __global__ void stamp(matog::Array<Cell> auto to) {
        auto i = matog::index();
        if (i < to.size()) to[i].tag += total;
    }";

const LAYOUTS: [&str; 3] = ["soa", "aos", "aosoa8"];
const MOST_CELLS: usize = 300;
const ARRAYS: usize = 6;

/// One device, with the model of its variables.
struct Gpu {
    device: Device,
    source: Source,
    mix: Kernel,
    sum: Kernel,
    stamp: Kernel,
    /// Each has a graph.
    queues: Vec<(Queue, Graph)>,
    hosts: Vec<(HostArray<Cell>, Vec<Cell>)>,
    factor: u32,
    total: u32,
}

fn with_graph(queue: Queue) -> (Queue, Graph) {
    let graph = queue.graph();
    (queue, graph)
}

impl Gpu {
    fn new(device: Device) -> Self {
        let source = Source::new("cells.cu", CUDA);
        device.set_symbol(&source, "factor", &[1_u32]).unwrap();
        let [mix, sum, stamp] =
            ["mix", "sum", "stamp"].map(|name| device.kernel(&source, name).build().unwrap());
        let host = || (device.host_zeroed(MOST_CELLS).unwrap(), vec![Cell::default(); MOST_CELLS]);
        let hosts = vec![host(), host()];
        let queues = vec![with_graph(device.default_queue())];
        Self { device, source, mix, sum, stamp, queues, hosts, factor: 1, total: 0 }
    }
}

/// An array, with its model. It is never empty.
struct Cells {
    array: Array<Cell>,
    model: Vec<Cell>,
    gpu: usize,
}

fn cell(rng: &mut Rng) -> Cell {
    Cell { wide: rng.u64(..), pair: [rng.u32(..), rng.u32(..)], tag: rng.u16(..) }
}

fn cells(rng: &mut Rng, len: usize) -> Vec<Cell> {
    (0..len).map(|_| cell(rng)).collect()
}

/// A range among `from` elements, and a start at which it fits among `to`.
fn fitting(rng: &mut Rng, to: usize, from: usize) -> (usize, Range<usize>) {
    let len = if rng.bool() { to.min(from) } else { rng.usize(..=to.min(from)) };
    let first = rng.usize(..=from - len);
    (rng.usize(..=to - len), first..first + len)
}

fn mix(kernel: &Kernel, queue: &Queue, factor: u32, [to, from]: [&mut Cells; 2], salt: u32) -> Result<()> {
    unsafe { kernel.launch_on(queue, to.model.len(), (&mut to.array, &from.array, salt)) }?;
    for (i, cell) in to.model.iter_mut().enumerate() {
        let other = from.model[(i * 7 + salt as usize) % from.model.len()];
        cell.wide = cell.wide.wrapping_mul(3).wrapping_add(other.pair[0].into());
        cell.pair[0] = cell.pair[0].wrapping_add(u32::from(other.tag) + salt);
        cell.pair[1] ^= (other.wide as u32).wrapping_mul(factor);
    }
    Ok(())
}

pub struct Program {
    rng: Rng,
    arrays: Vec<Cells>,
    gpus: Vec<Gpu>,
    /// Whether it may open more queues.
    has_queues: bool,
}

impl Program {
    pub fn new(seed: u64, devices: Vec<Device>, has_queues: bool) -> Self {
        let gpus = Vec::from_iter(devices.into_iter().map(Gpu::new));
        let mut program = Self { rng: Rng::with_seed(seed), arrays: Vec::new(), gpus, has_queues };
        for index in 0..ARRAYS {
            let cells = program.new_array(index % program.gpus.len()).unwrap();
            program.arrays.push(cells);
        }
        program
    }

    fn new_array(&mut self, gpu: usize) -> Result<Cells> {
        let len = if self.rng.bool() { MOST_CELLS } else { self.rng.usize(1..MOST_CELLS) };
        let model = cells(&mut self.rng, len);
        Ok(Cells { array: self.gpus[gpu].device.array("cells", &model)?, model, gpu })
    }

    /// How often its steps have run as graphs.
    pub fn graph_launches(&self) -> u64 {
        self.gpus.iter().flat_map(|gpu| &gpu.queues).map(|(_, graph)| graph.replays()).sum()
    }

    /// Does one random thing. The model follows only what has succeeded.
    pub fn advance(&mut self) -> Result<()> {
        self.rng.shuffle(&mut self.arrays);
        match self.rng.u8(..10) {
            0..=2 => self.launch(),
            3..=4 => self.transfer(),
            5..=6 => self.change_array(),
            7 => self.copy(),
            8 => self.step(),
            _ => self.change_device(),
        }
    }

    fn launch(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let (own, others) = self.arrays.split_first_mut().unwrap();
        let other = others.iter_mut().find(|other| other.gpu == own.gpu).unwrap();
        let gpu = &mut self.gpus[own.gpu];
        let queue = &gpu.queues[rng.usize(..gpu.queues.len())].0;
        let len = own.model.len();
        match rng.u8(..4) {
            0 => {
                unsafe { gpu.sum.launch_on(queue, len, &own.array) }?;
                gpu.total = own.model.iter().fold(gpu.total, |total, cell| total.wrapping_add(cell.pair[1]));
            }
            1 => {
                unsafe { gpu.stamp.launch_on(queue, len, &mut own.array) }?;
                own.model.iter_mut().for_each(|cell| cell.tag = cell.tag.wrapping_add(gpu.total as u16));
            }
            _ => mix(&gpu.mix, queue, gpu.factor, [own, other], rng.u32(..100))?,
        }
        Ok(())
    }

    /// Repeats a step whose arrays swap, and which now and then does something else in the middle.
    fn step(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let (own, others) = self.arrays.split_first_mut().unwrap();
        let other = others.iter_mut().find(|other| other.gpu == own.gpu).unwrap();
        let Gpu { queues, mix: kernel, factor, .. } = &mut self.gpus[own.gpu];
        let elsewhere = queues[rng.usize(..queues.len())].0.clone();
        let index = rng.usize(..queues.len());
        let (queue, graph) = &mut queues[index];
        for _ in 0..5 {
            graph.run(|| {
                mix(kernel, queue, *factor, [own, other], rng.u32(..100))?;
                match rng.u8(..16) {
                    0 => assert_eq!(own.array.to_vec()?, own.model),
                    1 => mix(kernel, &elsewhere, *factor, [other, own], 1)?,
                    2 => own.array.convert(&layout(LAYOUTS[rng.usize(..LAYOUTS.len())]))?,
                    3 => other.array = other.array.try_clone()?,
                    _ => {}
                }
                mix(kernel, queue, *factor, [other, own], 5)
            })?;
            std::mem::swap(own, other);
        }
        Ok(())
    }

    fn transfer(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let Cells { array, model, gpu } = &mut self.arrays[0];
        let Gpu { queues, hosts, device, .. } = &mut self.gpus[*gpu];
        let queue = &queues[rng.usize(..queues.len())].0;
        let (host, host_model) = &mut hosts[rng.usize(..2)];
        let (start, range) = fitting(rng, model.len(), MOST_CELLS);
        let own = start..start + range.len();
        match rng.u8(..12) {
            0..=2 => {
                queue.upload(array, start, host, range.clone())?;
                model[own].copy_from_slice(&host_model[range]);
            }
            3..=5 => {
                queue.download(host, range.start, array, own.clone())?;
                host_model[range].copy_from_slice(&model[own]);
            }
            6 => {
                assert_eq!(host.as_slice()?, host_model);
                let values = cells(rng, MOST_CELLS);
                host.as_mut_slice()?.copy_from_slice(&values);
                *host_model = values;
            }
            7 => {
                let values = cells(rng, MOST_CELLS);
                *host = device.host_array(&values)?;
                *host_model = values;
            }
            8 => assert_eq!(array.read(own.clone())?, model[own]),
            9 => {
                let values = cells(rng, own.len());
                array.write(start, &values)?;
                model[own].copy_from_slice(&values);
            }
            10 => {
                let pairs = Vec::from_iter(model[own.clone()].iter().map(|cell| cell.pair));
                assert_eq!(array.read_field::<[u32; 2]>("pair", own)?, pairs);
            }
            _ => {
                let tags = Vec::from_iter(own.clone().map(|_| rng.u16(..)));
                array.write_field("tag", start, &tags)?;
                model[own].iter_mut().zip(tags).for_each(|(cell, tag)| cell.tag = tag);
            }
        }
        Ok(())
    }

    fn change_array(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let Cells { array, model, gpu } = &mut self.arrays[0];
        let value = if rng.bool() { cell(rng) } else { Cell::default() };
        match rng.u8(..9) {
            0..=2 => array.convert(&layout(LAYOUTS[rng.usize(..LAYOUTS.len())]))?,
            3 => {
                array.fill(value)?;
                model.fill(value);
            }
            4 => {
                let len = rng.usize(1..2 * MOST_CELLS);
                array.resize(len, value)?;
                model.resize(len, value);
            }
            5 => {
                let values = cells(rng, 40);
                array.extend_from_slice(&values)?;
                model.extend(values);
            }
            6 => array.shrink_to_fit()?,
            7 => *array = array.try_clone()?,
            _ => {
                let gpu = *gpu;
                self.arrays[0] = self.new_array(gpu)?;
            }
        }
        Ok(())
    }

    fn copy(&mut self) -> Result<()> {
        let [to, from] = self.arrays.get_disjoint_mut([0, 1]).unwrap();
        if to.model.len() == from.model.len() {
            to.array.copy_from(&from.array)?;
            to.model.clone_from(&from.model);
            return Ok(());
        }
        let (start, range) = fitting(&mut self.rng, to.model.len(), from.model.len());
        to.array.copy_range_from(start, &from.array, range.clone())?;
        to.model[start..][..range.len()].copy_from_slice(&from.model[range]);
        Ok(())
    }

    fn change_device(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let gpu = &mut self.gpus[self.arrays[0].gpu];
        let index = rng.usize(..gpu.queues.len());
        match rng.u8(..8) {
            0..=3 if self.has_queues && gpu.queues.len() < 4 => {
                gpu.queues.push(with_graph(gpu.device.queue()?))
            }
            0..=2 if index > 0 => drop(gpu.queues.remove(index)),
            4 => gpu.queues[index].0.synchronize()?,
            5 => assert_eq!(gpu.device.read_symbol::<u32>(&gpu.source, "total")?, [gpu.total]),
            _ => {
                let factor = rng.u32(..);
                gpu.device.set_symbol(&gpu.source, "factor", &[factor])?;
                gpu.factor = factor;
            }
        }
        Ok(())
    }

    /// Compares everything with its model.
    pub fn check(&self) -> Result<()> {
        for Cells { array, model, .. } in &self.arrays {
            assert_eq!(array.to_vec()?, *model);
        }
        for gpu in &self.gpus {
            assert_eq!(gpu.device.read_symbol::<u32>(&gpu.source, "total")?, [gpu.total]);
            for (host, model) in &gpu.hosts {
                assert_eq!(host.as_slice()?, model);
            }
            gpu.device.synchronize()?;
        }
        Ok(())
    }
}
