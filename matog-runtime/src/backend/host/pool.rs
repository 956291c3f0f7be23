//! The threads that run a launch.
//!
//! A work-stealing pool will not do. Its caller, while waiting, may pick up another task that
//! launches too, and deadlock on the arrays that it has locked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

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
    /// The job, while workers may still join it.
    job: Mutex<Option<Job>>,
    /// Grows by one for each job, and once more when the pool ends.
    round: AtomicU64,
    /// The workers that have joined and not finished.
    running: AtomicUsize,
    ended: AtomicBool,
}

impl Shared {
    /// Runs jobs as the worker with this number, until the pool ends.
    fn serve(&self, index: usize) {
        let mut seen_round = 0;
        loop {
            wait_until(|| self.round.load(Ordering::Acquire) != seen_round);
            seen_round = self.round.load(Ordering::Acquire);
            if self.ended.load(Ordering::Relaxed) {
                return;
            }
            let Some(job) = self.join_job() else { continue };
            (job.task)(index);
            if self.running.fetch_sub(1, Ordering::AcqRel) == 1 {
                job.caller.unpark();
            }
        }
    }

    /// Counts a worker as running and gives it the job, unless that has been withdrawn.
    fn join_job(&self) -> Option<Job> {
        // The count must grow while the lock is held, so that whoever withdraws the job then sees it.
        let published = self.job.lock();
        let job = published.as_ref()?;
        self.running.fetch_add(1, Ordering::Relaxed);
        Some(job.clone())
    }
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
            let builder = thread::Builder::new().name(format!("matog-{index}"));
            pool.workers.push(builder.spawn(move || shared.serve(index))?);
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Calls `task` with 0 on this thread, and with its own number on any other that is free in time.
    /// So each call must claim work until none is left. A worker that the system has not scheduled yet
    /// then delays nothing.
    ///
    /// A panic in `task` aborts the process, since the other threads still borrow it.
    pub fn run(&mut self, task: &(dyn Fn(usize) + Sync)) {
        let task = |index| {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| task(index))).is_err() {
                std::process::abort();
            }
        };
        // SAFETY: only the lifetime changes. Workers call the task only while `running` counts
        // them, none joins once the job is withdrawn, and this function cannot return or unwind before
        // the count is then zero.
        let erased = unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), &'static Task>(&task) };
        self.start(Some(Job { task: erased, caller: thread::current() }));
        task(0);
        self.publish(None);
        wait_until(|| self.shared.running.load(Ordering::Acquire) == 0);
    }

    /// Polls for the lock, because a thread allocates when it first sleeps on one, and a launch must not allocate.
    fn publish(&self, job: Option<Job>) {
        loop {
            if let Some(mut published) = self.shared.job.try_lock() {
                *published = job;
                return;
            }
            thread::yield_now();
        }
    }

    fn start(&self, job: Option<Job>) {
        self.publish(job);
        self.shared.round.fetch_add(1, Ordering::Release);
        for worker in &self.workers {
            worker.thread().unpark();
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.ended.store(true, Ordering::Relaxed);
        self.start(None);
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
    }
}
