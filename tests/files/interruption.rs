//! Saves that are killed, or that run at the same time.

use shapewise::io::{self, ArrayWriter, Format};
use shapewise::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

fn list_files(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

#[test]
#[ignore = "the child process of the next test"]
fn save_until_killed() {
    if let Some(path) = std::env::var_os("INTERRUPTED_SAVE_PATH") {
        let array = Tensor::<(), u8>::scalar(0).broadcast((Dyn(1 << 34),));
        ArrayWriter::new()
            .add("zeros", &array)
            .save(path, Format::CompressedNpz)
            .unwrap();
    }
}

#[test]
fn a_save_removes_the_temporary_file_of_a_killed_save_but_not_of_a_live_one() {
    const TIMEOUT: Duration = Duration::from_secs(60);
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "save_until_killed"])
        .env("INTERRUPTED_SAVE_PATH", directory.join("killed.npz"))
        .stdout(Stdio::null())
        .spawn();
    let mut child = child.unwrap();
    let start = Instant::now();
    let has_data = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.len() > 0);
    while !list_files(directory).iter().any(has_data) && start.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_millis(5));
    }
    let temporary = list_files(directory);
    let path = directory.join("x.npy");
    let concurrent_save = io::save_npy(&path, &tensor![1u8]);
    child.kill().unwrap();
    child.wait().unwrap();
    concurrent_save.unwrap();
    assert_eq!(list_files(directory), [temporary[0].clone(), path.clone()]);

    let unrelated = directory.join(".shapewise-notes.tmp");
    fs::write(&unrelated, "").unwrap();
    io::save_npy(&path, &tensor![1u8]).unwrap();
    assert_eq!(list_files(directory), [unrelated, path]);
}

#[test]
fn concurrent_saves_all_succeed() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("x.npy");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..25).for_each(|_| io::save_npy(&path, &tensor![1u8]).unwrap()));
        }
    });
    assert_eq!(list_files(directory.path()), [path]);
}
