//! An application with choices of its own. Each costs what it sleeps, which the counted clock makes exact.

use std::time::Duration;

use matog::{Device, Source};

/// The name under which this executable is that application.
pub const COMMAND: &str = "./chooser";

/// The group count sets a grid, a scratch buffer's length and an argument.
const TEXT: &str = "
__global__ void partial(int* scratch, int n) {
    for (int i = blockIdx.x; i < n; i += GROUPS) scratch[blockIdx.x] += i;
}
__global__ void total(const int* scratch, int* out, int groups) {
    // A planted fault.
    for (int g = 0; g < (GROUPS == 16 ? groups - 1 : groups); ++g) *out += scratch[g];
}";

fn run(sizes: &[usize]) -> matog::Result<Vec<String>> {
    let device = Device::open()?;
    let source = Source::new("chooser.cu", TEXT);
    let builder = |name| device.kernel(&source, name).choice("GROUPS").block(1);
    let partial = builder("partial").grid("GROUPS").build()?;
    let total = builder("total").build()?;
    let step = |&size: &usize| {
        let region = device.region("sum", size);
        region.restrict(if size == 13 { "GROPUS != 8" } else { "not min(GROUPS, 9) == 8" })?;
        let groups = device.choice("GROUPS", [1, 2, 4, 8, 16, 32])?;
        assert!(groups != 32, "a planted crash");
        if std::fs::remove_file(format!("kill-{groups}")).is_ok() {
            // SAFETY: `raise` has no preconditions.
            unsafe { libc::raise(libc::SIGKILL) };
        }
        let mut scratch = device.zeroed::<i32>("scratch", groups)?;
        let mut out = device.zeroed::<i32>("out", 1)?;
        // SAFETY: each block of one thread has an element of its own.
        unsafe {
            partial.launch(1, (&mut scratch, size as i32))?;
            total.launch(1, (&scratch, &mut out, groups as i32))?;
        }
        let best = if size < 1000 { 2 } else { 4 };
        std::thread::sleep(Duration::from_millis(if groups == 16 {
            0
        } else if groups == best {
            10
        } else {
            80
        }));
        region.output(&out)?;
        Ok(format!("{groups}: {}", out.to_vec()?[0]))
    };
    sizes.iter().map(step).collect()
}

pub fn main() {
    let sizes = Vec::from_iter(std::env::args().skip(1).map(|size| size.parse().unwrap()));
    println!("{}", serde_json::json!(run(&sizes).unwrap()));
}
