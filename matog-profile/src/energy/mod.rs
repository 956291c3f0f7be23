//! Measures the energy of work with a counter that is coarse, and that wraps around.

mod nvml;
mod rapl;
mod sensors;

use anyhow::{Result, ensure};

pub(crate) use self::sensors::open;

/// A counter that has not moved for this many windows never will.
const PATIENCE: f64 = 5.0;

/// Counters of microjoules, whose sum is a device's energy.
pub(crate) trait Sensor {
    /// Each counter, with the value at which it starts again from 0.
    fn read(&mut self) -> Result<Vec<[u64; 2]>>;

    /// The seconds that a measurement takes at least.
    fn window(&self) -> f64;

    /// The seconds since any fixed time.
    fn now(&self) -> f64;
}

/// The joules of one call of `work`, which is repeated for a window. That starts and ends just as the counter
/// moves, so that its coarseness does not matter.
pub(crate) fn joules(sensor: &mut dyn Sensor, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut before = sensor.read()?;
    let mut moved = sensor.now();
    // The first step also holds whatever ran before, so it only opens the window.
    let mut start = None;
    let mut calls = 0_u64;
    let mut total = 0;
    loop {
        work()?;
        calls += 1;
        let after = sensor.read()?;
        let now = sensor.now();
        let step = |(&[old, range], &[new, _]): (&[u64; 2], &[u64; 2])| {
            if new >= old { new - old } else { range.saturating_sub(old) + new }
        };
        let step: u64 = before.iter().zip(&after).map(step).sum();
        before = after;
        if step == 0 {
            ensure!(now - moved < PATIENCE * sensor.window(), "the energy counter does not move");
            continue;
        }
        moved = now;
        match start {
            None => (start, calls) = (Some(now), 0),
            Some(start) if now - start < sensor.window() => total += step,
            Some(_) => return Ok((total + step) as f64 / 1e6 / calls as f64),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Two counters of 30 and 10 watts, which show their values of the last whole period.
    struct Script<'a> {
        clock: &'a Cell<f64>,
        period: f64,
        range: u64,
        fails_at: f64,
    }

    impl Sensor for Script<'_> {
        fn read(&mut self) -> Result<Vec<[u64; 2]>> {
            ensure!(self.now() < self.fails_at, "unplugged");
            let shown = (self.now() / self.period).floor() * self.period;
            Ok([30e6, 10e6].map(|microwatts| [(microwatts * shown) as u64 % self.range, self.range]).into())
        }

        fn window(&self) -> f64 {
            1.0
        }

        fn now(&self) -> f64 {
            self.clock.get()
        }
    }

    fn measure(seconds: f64, period: f64, range: u64, fails_at: f64) -> Result<f64> {
        let clock = Cell::new(0.37);
        joules(&mut Script { clock: &clock, period, range, fails_at }, || {
            clock.set(clock.get() + seconds);
            Ok(())
        })
    }

    #[test]
    fn coarse_updates_and_wrapping_change_nothing() {
        for (seconds, period, range) in
            [(1e-3, 1e-6, u64::MAX), (1e-4, 0.3, u64::MAX), (1e-3, 0.01, 7_000_000), (9.0, 0.01, u64::MAX)]
        {
            let found = measure(seconds, period, range, f64::INFINITY).unwrap();
            assert!(
                (found / (40.0 * seconds) - 1.0).abs() < 2e-3,
                "{found} J with {seconds}, {period}, {range}"
            );
        }
    }

    #[test]
    fn a_failed_read_or_a_dead_counter_is_an_error() {
        assert_eq!(measure(1e-3, 0.1, u64::MAX, 0.9).unwrap_err().to_string(), "unplugged");
        assert!(
            measure(1e-3, 1e9, u64::MAX, f64::INFINITY).unwrap_err().to_string().contains("does not move")
        );
    }
}
