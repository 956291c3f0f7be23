//! The threads that run a launch.
//!
//! A work-stealing pool will not do. Its caller, while waiting, may pick up another task that
//! launches too, and deadlock on the arrays that it has locked.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use crate::sync::lock;

/// How long a thread polls before it sleeps. Launches come in bursts, and waking a thread takes
/// longer than a small kernel.
const POLL: Duration = Duration::from_micros(200);

type Task = dyn Fn(usize) + Sync;

#[derive(Clone)]
struct Job {
    task: &'static Task,
    caller: Thread,
}

#[derive(Default)]
struct Shared {
    /// `None` with a new round tells the workers to end.
    job: Mutex<Option<Job>>,
    round: AtomicU64,
    running: AtomicUsize,
}

pub(super) struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

fn wait_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        if start.elapsed() < POLL { thread::yield_now() } else { thread::park() }
    }
}

impl Pool {
    /// A pool of `threads`, of which the caller is one.
    pub fn new(threads: usize) -> std::io::Result<Self> {
        let mut pool = Self { shared: Arc::default(), workers: Vec::new() };
        for index in 1..threads {
            let shared = pool.shared.clone();
            let work = move || {
                for round in 1.. {
                    wait_until(|| shared.round.load(Ordering::Acquire) == round);
                    let Some(job) = lock(&shared.job).clone() else { return };
                    (job.task)(index);
                    if shared.running.fetch_sub(1, Ordering::AcqRel) == 1 {
                        job.caller.unpark();
                    }
                }
            };
            pool.workers.push(thread::Builder::new().name(format!("matog-{index}")).spawn(work)?);
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Calls `task` with each thread's number, on that thread, and waits for all. A panic in it
    /// aborts the process, since the other threads still borrow it.
    pub fn run(&mut self, task: &(dyn Fn(usize) + Sync)) {
        let task = |index| {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| task(index))).is_err() {
                std::process::abort();
            }
        };
        // SAFETY: only the lifetime changes. Workers call the task only while `running` counts
        // them, and this function cannot return or unwind before that is zero.
        let erased = unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), &'static Task>(&task) };
        self.shared.running.store(self.workers.len(), Ordering::Relaxed);
        self.start(Some(Job { task: erased, caller: thread::current() }));
        task(0);
        wait_until(|| self.shared.running.load(Ordering::Acquire) == 0);
        *lock(&self.shared.job) = None;
    }

    fn start(&self, job: Option<Job>) {
        *lock(&self.shared.job) = job;
        self.shared.round.fetch_add(1, Ordering::Release);
        self.workers.iter().for_each(|worker| worker.thread().unpark());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.start(None);
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}
