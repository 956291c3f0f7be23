//! The workers for one model of device: one for each GPU of that model.

use std::time::Duration;

use anyhow::Result;
use matog_runtime::__profiler::Language;

use super::client::{Role, Worker};
use super::protocol::Machine;

/// A worker starts its process with its first request, so a GPU that gets no work is never opened.
#[derive(Default)]
pub(crate) struct Pool {
    /// Work that belongs to no site goes to the first.
    pub workers: Vec<Worker>,
}

impl Pool {
    /// Takes the devices with these ordinals, which must be at least one, and describes the first that works.
    pub fn open(
        ordinals: &[usize],
        timeout: Duration,
        language: Option<Language>,
    ) -> Result<(Self, Machine)> {
        let mut pool = Self::default();
        for &ordinal in ordinals {
            let role = match pool.workers.len() {
                0 if ordinals.len() == 1 => Role::Only,
                0 => Role::First,
                _ => Role::Further,
            };
            pool.workers.push(Worker::new(timeout, language, ordinal, role));
        }
        loop {
            match pool.workers[0].describe() {
                Ok(machine) => return Ok((pool, machine)),
                Err(_) if pool.remove_failed() => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn ordinals(&self) -> Vec<usize> {
        self.workers.iter().map(|worker| worker.ordinal).collect()
    }

    /// Removes the workers whose GPUs have failed, with a warning for each, unless none would be left. Returns whether it
    /// has removed any.
    pub fn remove_failed(&mut self) -> bool {
        let Some(first) = self.workers.iter_mut().find(|worker| worker.gpu_failure.is_none()) else {
            return false;
        };
        if first.role == Role::Further {
            first.role = Role::First;
        }
        let count_before = self.workers.len();
        for worker in &self.workers {
            if let Some(failure) = &worker.gpu_failure {
                eprintln!("warning: tuning goes on without GPU {}: {}", worker.ordinal, failure.headline());
            }
        }
        self.workers.retain(|worker| worker.gpu_failure.is_none());
        self.workers.len() < count_before
    }
}
