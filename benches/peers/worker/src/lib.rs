//! The protocol of the benchmark workers. The driver writes one JSON request per line, and reads one response.

use serde::Deserialize;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

/// One row at one size.
#[derive(Deserialize)]
pub struct Case {
    pub group: String,
    pub op: String,
    /// Whether the elements are `f64` and not `f32`.
    pub double: bool,
    pub shapes: Vec<Vec<usize>>,
    /// Each input starts this many elements into its buffer.
    pub skip: usize,
    /// Holds the inputs and the op as an ONNX model, and takes the result.
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    pub cost: Cost,
}

/// The minimum work of any implementation: arithmetic, or passes over memory.
#[derive(Deserialize)]
pub struct Cost {
    pub flops: usize,
    pub passes: usize,
    pub reads: usize,
    pub writes: bool,
    pub bytes: usize,
}

pub trait Scalar: bytemuck::Pod + Into<f64> {}
impl Scalar for f32 {}
impl Scalar for f64 {}

impl Case {
    /// The buffer of an input, with the skipped elements.
    pub fn buffer<T: Scalar>(&self, index: usize) -> Vec<T> {
        let bytes = std::fs::read(self.directory.join(format!("input{index}"))).unwrap();
        bytemuck::pod_collect_to_vec(&bytes)
    }

    pub fn elements<T: Scalar>(&self, index: usize) -> Vec<T> {
        self.buffer(index).split_off(self.skip)
    }

    pub fn sizes<const RANK: usize>(&self, index: usize) -> [usize; RANK] {
        self.shapes[index][..].try_into().unwrap()
    }
}

/// A case that is ready to be timed.
pub struct Job {
    /// In logical order. It is empty for the roofline.
    pub result: Vec<f64>,
    /// Runs the op the given number of times.
    pub repeat: Box<dyn FnMut(usize)>,
}

impl Job {
    /// The timing of `work` includes allocating and dropping its result.
    pub fn new<Inputs: 'static, Output>(
        mut inputs: Inputs,
        work: impl Fn(&mut Inputs) -> Output + Copy + 'static,
        read: impl FnOnce(Output) -> Vec<f64>,
    ) -> Option<Self> {
        Some(Self {
            result: read(work(&mut inputs)),
            repeat: Box::new(move |repetitions| {
                for _ in 0..repetitions {
                    black_box(&work(black_box(&mut inputs)));
                }
            }),
        })
    }
}

/// For a row that trains. `step` takes one step at a rate, and returns the loss.
pub fn training(mut step: impl FnMut(f64) -> f32 + 'static) -> Option<Job> {
    let [.., loss] = [1e-3; 3].map(&mut step);
    Some(Job {
        result: vec![loss.into()],
        repeat: Box::new(move |repetitions| {
            (0..repetitions).for_each(|_| _ = black_box(step(1e-12)))
        }),
    })
}

/// The unit vector of each text, from the states of its tokens.
pub fn pooled(states: &[f64], tokens: usize) -> Vec<f64> {
    const WIDTH: usize = 384;
    let pool = |text: &[f64]| {
        let sums: Vec<f64> = (0..WIDTH)
            .map(|feature| text[feature..].iter().step_by(WIDTH).sum())
            .collect();
        let length = sums.iter().map(|x| x * x).sum::<f64>().sqrt();
        sums.into_iter().map(move |x| x / length)
    };
    states.chunks(tokens * WIDTH).flat_map(pool).collect()
}

pub fn widen<'a, T: Scalar>(elements: impl IntoIterator<Item = &'a T>) -> Vec<f64> {
    elements.into_iter().map(|&x| x.into()).collect()
}

/// How many threads the driver allows.
pub fn threads() -> usize {
    std::env::var("PEERS_THREADS").unwrap().parse().unwrap()
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    /// The response is whether this worker has the op.
    Prepare(Case),
    /// The response is the seconds that this number of runs took.
    Time(usize),
    /// The response comes once the program has started.
    Preload(()),
}

pub fn serve(prepare: fn(&Case) -> Option<Job>) {
    let mut repeat = None;
    for line in std::io::stdin().lines() {
        match serde_json::from_str(&line.unwrap()).unwrap() {
            Request::Prepare(case) => {
                drop(repeat.take());
                repeat = prepare(&case).map(|job| {
                    let bytes: &[u8] = bytemuck::cast_slice(&job.result);
                    std::fs::write(case.directory.join("result"), bytes).unwrap();
                    job.repeat
                });
                println!("{}", repeat.is_some());
            }
            Request::Preload(()) => println!("null"),
            Request::Time(repetitions) => {
                let repeat = repeat.as_mut().unwrap();
                // Warms up the CPU caches, which hold the data of the previous worker.
                repeat(repetitions / 4);
                let start = Instant::now();
                repeat(repetitions);
                println!("{:e}", start.elapsed().as_secs_f64());
            }
        }
    }
}
