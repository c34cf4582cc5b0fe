//! Loads one file, and prints the seconds that it took. `load.py` runs it beside the peers.

use shapewise::io::ArrayReader;
use shapewise::prelude::*;
use std::time::Instant;

fn main() {
    let Some(path) = std::env::var_os("FILE") else {
        return println!("run `python3 benches/load.py`");
    };
    let start = Instant::now();
    let file = ArrayReader::open(path).unwrap();
    let arrays: Vec<AnyTensor> = file.names().map(|name| file.get(name).unwrap()).collect();
    println!("{}", start.elapsed().as_secs_f64());
    std::hint::black_box(arrays);
}
