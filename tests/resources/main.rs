//! Memory and threads. These tests replace the global allocator, so they are a separate binary.

mod allocations;
mod allocator;
mod caches;
mod threads;

use std::{env, process::Command, thread};

/// Runs the calling test in a separate process, as caches, limits and the thread pool are global.
fn run_isolated(test: fn()) {
    const MARKER: &str = "SHAPEWISE_ISOLATED_TEST";
    if env::var_os(MARKER).is_some() {
        return test();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", thread::current().name().unwrap()])
        .env(MARKER, "1")
        // A backtrace would count as allocated memory.
        .env("RUST_BACKTRACE", "0")
        .env_remove("SHAPEWISE_THREADS");
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        report.contains("ok. 1 passed"),
        "{report}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
