//! Measures the energy of work with a counter that is coarse, and that wraps around.

use anyhow::{Result, ensure};

/// A counter that has not moved for this many windows never will.
const PATIENCE: f64 = 5.0;

/// One reading of one counter.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub microjoules: u64,
    /// The value at which the counter starts again from 0.
    pub range: u64,
}

impl Reading {
    fn since(self, earlier: Self) -> u64 {
        if self.microjoules >= earlier.microjoules {
            self.microjoules - earlier.microjoules
        } else {
            earlier.range.saturating_sub(earlier.microjoules) + self.microjoules
        }
    }
}

/// Counters whose sum is a device's energy.
pub(crate) trait Sensor {
    fn read(&mut self) -> Result<Vec<Reading>>;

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
        let step: u64 = before.iter().zip(&after).map(|(&old, new)| new.since(old)).sum();
        before = after;
        if step == 0 {
            ensure!(now - moved < PATIENCE * sensor.window(), "the energy counter does not move");
            continue;
        }
        moved = now;
        match start {
            None => {
                start = Some(now);
                calls = 0;
            }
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
        fn read(&mut self) -> Result<Vec<Reading>> {
            ensure!(self.now() < self.fails_at, "unplugged");
            let shown = (self.now() / self.period).floor() * self.period;
            let range = self.range;
            let reading =
                |microwatts: f64| Reading { microjoules: (microwatts * shown) as u64 % range, range };
            Ok(vec![reading(30e6), reading(10e6)])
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
