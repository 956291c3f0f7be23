//! The thread that compiles in the background, and how it ends.
//!
//! Dropping it cancels its work, and does not wait for a compiler that runs in this process. The end of the
//! process must: `exit` destroys that compiler's static objects, which crashes it if it still runs.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::cancel::Cancellation;

type Job = Box<dyn FnOnce() + Send>;

/// Every background thread that may not have ended, including those of dropped devices.
static THREADS: Mutex<Vec<(Arc<Cancellation>, JoinHandle<()>)>> = Mutex::new(Vec::new());

/// The process that has those threads. A child of `fork` has none.
static OWNER: AtomicU32 = AtomicU32::new(0);

extern "C" fn stop_all() {
    // A compiler may call `exit` itself, and its thread cannot wait for its own end.
    if OWNER.load(Ordering::Relaxed) != std::process::id() || Cancellation::current().is_some() {
        return;
    }
    let threads = std::mem::take(&mut *THREADS.lock());
    for (cancellation, _) in &threads {
        cancellation.cancel();
    }
    for (_, thread) in threads {
        let _ = thread.join();
    }
}

/// Calls [`stop_all`] when the main thread ends, which is before any exit handler runs.
struct MainThreadGuard;

impl Drop for MainThreadGuard {
    fn drop(&mut self) {
        stop_all();
    }
}

thread_local! {
    static GUARD: MainThreadGuard = const { MainThreadGuard };
}

/// Has the threads stop before the destructors of all static objects that exist by now. Exit handlers run in
/// reverse order, and a compiler makes such objects as it goes, so once is not enough.
fn stop_at_exit() {
    // SAFETY: the function lives as long as the program, and a panic in it aborts.
    unsafe { libc::atexit(stop_all) };
}

/// On the main thread, covers even the static objects that the running compile has yet to make.
pub(super) fn guard_main_thread() {
    // Windows kills the other threads before it drops the main thread's variables, so none could be waited for.
    if cfg!(unix) && std::thread::current().name() == Some("main") {
        let _ = GUARD.try_with(|_| {});
    }
}

#[derive(Default)]
pub(super) struct Background {
    /// The queue of the thread, while there is one. The thread ends when it finds no job there.
    running: Arc<Mutex<Option<mpsc::Sender<Job>>>>,
    cancellation: Arc<Cancellation>,
    /// The jobs that it has been given and not finished.
    backlog: Arc<AtomicUsize>,
}

impl Background {
    pub fn is_busy(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) > 0
    }

    /// Queues a job, unless no thread can be had.
    pub fn start(&self, job: impl FnOnce() + Send + 'static) -> bool {
        guard_main_thread();
        let mut running = self.running.lock();
        if running.is_none() && !self.cancellation.is_cancelled() {
            *running = self.spawn();
        }
        // The thread cannot count the job as finished before this lock is released.
        let is_sent = running.as_ref().is_some_and(|queue| queue.send(Box::new(job)).is_ok());
        self.backlog.fetch_add(is_sent.into(), Ordering::Relaxed);
        is_sent
    }

    fn spawn(&self) -> Option<mpsc::Sender<Job>> {
        let (queue, jobs) = mpsc::channel::<Job>();
        let running = self.running.clone();
        let cancellation = self.cancellation.clone();
        let backlog = self.backlog.clone();
        let work = move || {
            cancellation.install();
            let mut finished = 0;
            loop {
                let mut running = running.lock();
                backlog.fetch_sub(finished, Ordering::Relaxed);
                let Some(job) = jobs.try_recv().ok().filter(|_| !cancellation.is_cancelled()) else {
                    backlog.store(0, Ordering::Relaxed);
                    *running = None;
                    return;
                };
                drop(running);
                job();
                finished = 1;
                stop_at_exit();
            }
        };
        let mut threads = THREADS.lock();
        threads.retain(|(_, thread)| !thread.is_finished());
        OWNER.store(std::process::id(), Ordering::Relaxed);
        stop_at_exit();
        let thread = std::thread::Builder::new().name("matog-compile".to_owned()).spawn(work).ok()?;
        threads.push((self.cancellation.clone(), thread));
        Some(queue)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A child of `fork` has no thread, and must leave its parent's compiler alone.
        if OWNER.load(Ordering::Relaxed) != std::process::id() {
            return;
        }
        self.cancellation.cancel();
        if self.is_busy() {
            stop_at_exit();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn dropping_neither_waits_for_a_job_nor_starts_the_next() {
        let background = Background::default();
        let (report, reports) = mpsc::channel();
        let (release, released) = mpsc::channel::<()>();
        let next_report = report.clone();
        assert!(background.start(move || {
            report.send("started").unwrap();
            let _ = released.recv_timeout(std::time::Duration::from_secs(120));
            report.send(if crate::cancel::is_cancelled() { "cancelled" } else { "wanted" }).unwrap();
        }));
        assert!(background.start(move || next_report.send("next").unwrap()));
        assert_eq!(reports.recv(), Ok("started"));
        assert!(background.is_busy());
        drop(background);
        release.send(()).expect("the job is still running");
        assert_eq!(Vec::from_iter(reports), ["cancelled"]);
    }

    /// The job stands for a compiler in this process, which makes a static object only once it has started.
    #[test]
    fn a_compiler_has_stopped_before_exit_destroys_its_objects() {
        const ENDING: &str = "MATOG_TEST_ENDING";
        static IS_COMPILING: AtomicBool = AtomicBool::new(true);
        extern "C" fn destroy() {
            eprintln!("destroyed while compiling: {}", IS_COMPILING.load(Ordering::SeqCst));
        }
        let Ok(ending) = std::env::var(ENDING) else {
            for ending in ["main", "dropped"] {
                let mut child = std::process::Command::new(std::env::current_exe().unwrap());
                child.args(["--nocapture", "a_compiler_has_stopped_before_exit"]).env(ENDING, ending);
                let output = child.output().unwrap();
                let text = String::from_utf8_lossy(&output.stderr);
                assert!(
                    output.status.success() && text.contains("while compiling: false"),
                    "{ending}: {text}"
                );
            }
            return;
        };
        let program = move || {
            let background = Background::default();
            let (start, started) = mpsc::channel();
            background.start(move || {
                // SAFETY: the function lives as long as the program.
                unsafe { libc::atexit(destroy) };
                start.send(()).unwrap();
                while !crate::cancel::is_cancelled() {
                    std::thread::yield_now();
                }
                // A compiler does not stop at once. This can only make a fault show, never fail a test.
                std::thread::sleep(std::time::Duration::from_millis(50));
                IS_COMPILING.store(false, Ordering::SeqCst);
            });
            started.recv().unwrap();
            if std::thread::current().name() != Some("main") {
                drop(background);
            }
            std::process::exit(0);
        };
        let _: std::thread::Result<()> =
            std::thread::Builder::new().name(ending).spawn(program).unwrap().join();
    }
}
