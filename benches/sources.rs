//! How the time to build every kernel of one file grows with their number.

use std::time::Instant;

use matog::{Device, Result, Source};

use matog_testing::report::{Report, median};

/// The seconds for each kernel of a file that has not been read before.
fn seconds_for_each(device: &Device, count: usize, round: usize) -> Result<f64> {
    let kernel = |index: usize| {
        format!(
            "#define SCALE_{index} {round}
            __device__ float helper_{index}(float x) {{ return x * SCALE_{index}; }}
            __global__ void kernel_{index}(float* a, int n) {{
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) a[i] = helper_{index}(a[i]);
            }}\n"
        )
    };
    let text = String::from_iter((0..count).map(kernel));
    let start = Instant::now();
    let source = Source::new("many.cu", text);
    for index in 0..count {
        device
            .kernel(&source, &format!("kernel_{index}"))
            .parameter(&format!("TILE_{index}"), [1, 2])
            .build()?;
    }
    Ok(start.elapsed().as_secs_f64() / count as f64)
}

fn main() -> Result<()> {
    let mut report = Report::from_args();
    let device = Device::open()?;
    let mut rounds = Vec::new();
    for round in 0..15 {
        let time = |count| seconds_for_each(&device, count, round);
        rounds.push([time(30)?, time(300)?, time(3000)?]);
    }
    let [few, many, most] = [0, 1, 2].map(|size| median(rounds.iter().map(|round| round[size])));
    eprintln!(
        "building 30, 300 and 3000 kernels takes {:.1}, {:.1} and {:.0} ms",
        3e4 * few,
        3e5 * many,
        3e6 * most
    );
    report.figure("each_of_30_vs_each_of_300", few / many, Some(0.8));
    report.figure("each_of_30_vs_each_of_3000", few / most, None);
    report.finish();
    Ok(())
}
