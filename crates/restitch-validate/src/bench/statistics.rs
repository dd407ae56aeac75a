//! Tells a gain from noise, by a paired t interval on the logarithms of the runs' ratios.
//!
//! Each process run gives one sample. The iterations inside a run share a JIT compilation and a
//! heap layout, so counting them singly would understate the noise.

use std::f64::consts::PI;

use restitch_core::Speed;

use super::reports::Times;

const CONFIDENCE: f64 = 0.99;
/// Two copies of one program can differ this much for good, by where they lie on disk.
const SMALLEST_CHANGE: f64 = 1.02;

/// `pairs` holds each round's times before and after the patch.
pub(super) fn compare(pairs: &[[Times; 2]]) -> Result<Speed, String> {
    let names: Vec<_> = pairs.first().into_iter().flat_map(|[before, _]| before.keys()).collect();
    // Each further benchmark is another chance of a fluke, so the intervals widen with them.
    let risk = (1.0 - CONFIDENCE) / names.len() as f64;
    let mut speeds = Vec::new();
    for name in names {
        let log_ratio =
            |[before, after]: &[Times; 2]| Some((before.get(name)? / after.get(name)?).ln());
        let Some(samples) = pairs.iter().map(log_ratio).collect::<Option<Vec<_>>>() else {
            let name = name.as_deref().unwrap_or("the benchmark");
            return Err(format!("{name} did not give a result in every run"));
        };
        speeds.push(estimate(&samples, risk, name.clone()));
    }
    let slower = speeds.iter().filter(|speed| speed.high < 1.0 / SMALLEST_CHANGE);
    let worst = slower.min_by(|a, b| a.high.total_cmp(&b.high));
    let deciding = worst.or_else(|| speeds.iter().max_by(|a, b| a.low.total_cmp(&b.low)));
    deciding.cloned().ok_or_else(|| "the benchmark's report holds no result".to_owned())
}

fn estimate(log_ratios: &[f64], risk: f64, benchmark: Option<String>) -> Speed {
    let runs = log_ratios.len();
    let mean = log_ratios.iter().sum::<f64>() / runs as f64;
    let variance = log_ratios.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (runs - 1) as f64;
    let margin = t_quantile(1.0 - risk, runs - 1) * (variance / runs as f64).sqrt();
    let (ratio, low, high) = (mean.exp(), (mean - margin).exp(), (mean + margin).exp());
    Speed {
        faster: low > SMALLEST_CHANGE,
        ratio,
        low,
        high,
        confidence: CONFIDENCE,
        runs,
        benchmark,
    }
}

/// The `t` for which Student's distribution puts `share` between `-t` and `t`.
fn t_quantile(share: f64, freedom: usize) -> f64 {
    let (mut low, mut high) = (0.0, PI / 2.0);
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        *(if t_share(middle, freedom) < share { &mut low } else { &mut high }) = middle;
    }
    low.tan() * (freedom as f64).sqrt()
}

/// The finite series for whole degrees of freedom, where `t` is `tan(angle) * sqrt(freedom)`.
fn t_share(angle: f64, freedom: usize) -> f64 {
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { cos } else { 1.0 });
    for power in (freedom % 2..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { (angle + sin * sum) * 2.0 / PI } else { sin * sum }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeded noise with a long tail, as other work on a machine causes.
    struct Noise(u64);

    impl Noise {
        fn uniform(&mut self) -> f64 {
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (self.0 >> 11) as f64 / (1u64 << 53) as f64
        }

        fn factor(&mut self) -> f64 {
            let jitter = 0.9 + 0.2 * self.uniform();
            if self.uniform() < 0.1 { jitter * 1.5 } else { jitter }
        }

        /// Ten rounds of one benchmark for each of `gains`, on a machine that slows down.
        fn experiment(&mut self, gains: &[f64]) -> Speed {
            let mut times = |round: i32, patched: bool| -> Times {
                let time = |(index, gain): (usize, &f64)| {
                    let cost = 1.05f64.powi(round) * self.factor();
                    (Some(index.to_string()), if patched { cost / gain } else { cost })
                };
                gains.iter().enumerate().map(time).collect()
            };
            let pairs: Vec<_> =
                (0..10).map(|round| [times(round, false), times(round, true)]).collect();
            compare(&pairs).unwrap()
        }
    }

    fn count_in_1000(gains: &[f64], holds: fn(&Speed) -> bool) -> usize {
        let mut noise = Noise(7);
        (0..1000).filter(|_| holds(&noise.experiment(gains))).count()
    }

    #[test]
    fn quantiles_match_the_tables() {
        for (share, freedom, t) in
            [(0.99, 3, 5.841), (0.99, 9, 3.250), (0.95, 4, 2.776), (0.95, 1, 12.706)]
        {
            assert!((t_quantile(share, freedom) - t).abs() < 0.001, "{share} {freedom}");
        }
    }

    #[test]
    fn a_patch_that_changes_nothing_is_rejected() {
        assert!(count_in_1000(&[1.0], |speed| speed.faster) <= 5);
        assert!(count_in_1000(&[1.0; 20], |speed| speed.faster) <= 5);
    }

    #[test]
    fn a_real_gain_is_kept_and_lies_in_its_interval() {
        assert_eq!(count_in_1000(&[2.0], |speed| speed.faster), 1000);
        assert!(count_in_1000(&[2.0], |speed| speed.low < 2.0 && 2.0 < speed.high) >= 985);
        assert!(count_in_1000(&[1.0, 2.0, 1.0], |speed| speed.faster) >= 990);
    }

    #[test]
    fn a_gain_that_slows_another_benchmark_is_rejected() {
        let speed = Noise(7).experiment(&[3.0, 0.5]);
        assert_eq!((speed.faster, speed.benchmark.as_deref()), (false, Some("1")));
    }
}
