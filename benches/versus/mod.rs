//! Times each row beside a peer with criterion, then prints the ratios of that same run.

use criterion::Criterion;
use std::hint::black_box;
use std::time::{Duration, Instant};

pub struct Versus {
    criterion: Criterion,
    /// The name, and the median seconds of shapewise and of the peer.
    rows: Vec<(String, [f64; 2])>,
}

impl Versus {
    /// On one thread. `millis` is the time to spend on each implementation.
    pub fn new(millis: u64) -> Self {
        shapewise::set_num_threads(1);
        let criterion = Criterion::default()
            .sample_size(20)
            .nresamples(1001)
            .warm_up_time(Duration::from_millis(millis / 5))
            .measurement_time(Duration::from_millis(millis))
            .configure_from_args();
        Self {
            criterion,
            rows: vec![],
        }
    }

    pub fn row<A, B>(
        &mut self,
        name: &str,
        mut shapewise_run: impl FnMut() -> A,
        peer: &str,
        mut peer_run: impl FnMut() -> B,
    ) {
        let shapewise_seconds = self.measure_median(&format!("{name}/shapewise"), |count| {
            time(count, &mut shapewise_run)
        });
        let peer_seconds = self.measure_median(&format!("{name}/{peer}"), |count| {
            time(count, &mut peer_run)
        });
        if let (Some(shapewise_seconds), Some(peer_seconds)) = (shapewise_seconds, peer_seconds) {
            self.rows.push((
                format!("{name} ({peer})"),
                [shapewise_seconds, peer_seconds],
            ));
        }
    }

    /// `None` if the command line filters it out.
    fn measure_median(&mut self, id: &str, mut time: impl FnMut(u64) -> Duration) -> Option<f64> {
        let (mut samples, time) = (vec![], &mut time as &mut dyn FnMut(u64) -> Duration);
        self.criterion.bench_function(id, |bencher| {
            bencher.iter_custom(|count| {
                let elapsed = time(count);
                samples.push(elapsed.as_secs_f64() / count as f64);
                elapsed
            });
        });
        // The warm-up comes first.
        let mut samples = samples.split_off(samples.len().saturating_sub(20));
        samples.sort_by(f64::total_cmp);
        samples.get(samples.len() / 2).copied()
    }

    pub fn report(self) {
        println!("\n| row | shapewise, µs | peer, µs | ratio |\n|---|---|---|---|");
        for (name, [shapewise_seconds, peer_seconds]) in &self.rows {
            println!(
                "| {name} | {:.3} | {:.3} | {:.2} |",
                shapewise_seconds * 1e6,
                peer_seconds * 1e6,
                peer_seconds / shapewise_seconds
            );
        }
        let ratios = self
            .rows
            .iter()
            .map(|(_, [shapewise_seconds, peer_seconds])| peer_seconds / shapewise_seconds);
        let mean = (ratios.clone().map(f64::ln).sum::<f64>() / self.rows.len() as f64).exp();
        println!(
            "\ngeometric mean {mean:.2}, lowest {:.2}",
            ratios.fold(f64::INFINITY, f64::min)
        );
    }
}

fn time<R>(count: u64, op: &mut impl FnMut() -> R) -> Duration {
    let start = Instant::now();
    for _ in 0..count {
        black_box(black_box(&mut *op)());
    }
    start.elapsed()
}
