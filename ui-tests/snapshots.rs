//! Compiles each case once. trybuild compares the output with the snapshot in full, and the other
//! tests check the unnormalised output of that same compilation.
//!
//! To accept new output: `TRYBUILD=overwrite cargo test -p shapewise-ui-tests`.

mod cases;
mod suggestions;

use cases::cases;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

const PACKAGE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");
const DIAGNOSTICS_DIRECTORY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/diagnostics");

const MAX_LINE_COUNT: usize = 25;
/// It excludes the `...` that rustc prints between the lines that it quotes from the library.
const MAX_MEDIAN_LINE_COUNT: usize = 15;

/// Text that must never reach a user. `/library/` is in the paths of the standard library, whose
/// source rustc shows only where `rust-src` is installed.
const INTERNAL_NAMES: &[&str] = &[
    "UInt",
    "UTerm",
    "typenum",
    "Known<",
    "Unknown<",
    "Mask<",
    "Decoy",
    "Eval",
    "Compute",
    "Measure",
    "Volume",
    "Pick<",
    "Removes<",
    "Plus<",
    "Minus<",
    "Times<",
    "Seal",
    "Double<",
    "Decimal",
    "HasClass",
    "Locate",
    "long-type",
    "/library/core/",
    "/library/alloc/",
    "/library/std/",
];

/// The output of [`run_trybuild`]. It runs in a child process, because trybuild's cargo takes the
/// wrapper from the environment.
static TRYBUILD_OUTPUT: LazyLock<Output> = LazyLock::new(|| {
    if fs::exists(DIAGNOSTICS_DIRECTORY).unwrap() {
        fs::remove_dir_all(DIAGNOSTICS_DIRECTORY).unwrap();
    }
    Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "run_trybuild"])
        .env("RUSTC_WRAPPER", env!("CARGO_BIN_EXE_record-diagnostics"))
        .env("DIAGNOSTICS_DIRECTORY", DIAGNOSTICS_DIRECTORY)
        .output()
        .unwrap()
});

#[test]
#[ignore = "the other tests run it in a child process"]
fn run_trybuild() {
    trybuild::TestCases::new().compile_fail("*/*.rs");
}

/// What the compiler printed for one case in this run.
struct CompiledCase {
    path: PathBuf,
    /// The errors and warnings.
    diagnostics: Vec<Value>,
    text: String,
}

fn compile_cases() -> Vec<CompiledCase> {
    let log = String::from_utf8_lossy(&TRYBUILD_OUTPUT.stderr);
    let read_case = |path: PathBuf| {
        let record = Path::new(DIAGNOSTICS_DIRECTORY).join(path.with_extension("json"));
        let json = fs::read_to_string(record)
            .unwrap_or_else(|error| panic!("{} was not compiled: {error}\n{log}", path.display()));
        let diagnostics: Vec<_> = json
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).expect(line))
            // Summaries such as "aborting due to 1 previous error" have no span.
            .filter(|message| message["spans"].get(0).is_some())
            .collect();
        let text: String = diagnostics
            .iter()
            .map(|message| message["rendered"].as_str().unwrap())
            .collect();
        CompiledCase {
            path,
            diagnostics,
            text: text.trim_end().to_owned(),
        }
    };
    cases().into_iter().map(read_case).collect()
}

/// rustc qualifies a name only if another item in scope has it too, which varies between programs.
fn strip_crate_name(text: &str) -> String {
    text.replace("shapewise::", "")
}

#[test]
fn errors_match_the_snapshots_in_full() {
    let log = String::from_utf8_lossy(&TRYBUILD_OUTPUT.stderr);
    assert!(TRYBUILD_OUTPUT.status.success(), "{log}");
}

/// Unlike the full text, the first line must not depend on the trait solver.
#[test]
fn errors_start_with_the_first_line_of_their_snapshot() {
    let mut failures = String::new();
    for CompiledCase { path, text, .. } in compile_cases() {
        let snapshot_path = Path::new(PACKAGE_DIRECTORY).join(path.with_extension("stderr"));
        let snapshot = fs::read_to_string(snapshot_path).unwrap();
        let expected = snapshot.lines().next().unwrap();
        if strip_crate_name(&text).lines().next() != Some(&strip_crate_name(expected)) {
            failures += &format!("{}: expected {expected}\n{text}\n\n", path.display());
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn errors_are_single_short_and_plain() {
    let mut line_counts = vec![];
    let mut failures = String::new();
    for case in compile_cases() {
        let CompiledCase { path, text, .. } = &case;
        let line_count = text.lines().count();
        let location = text.lines().nth(1).unwrap_or_default();
        let rules = [
            (
                case.diagnostics.len() == 1 && text.starts_with("error"),
                "one error and no warning",
            ),
            (
                location.contains(path.to_str().unwrap()),
                "a location in the case's file",
            ),
            (
                !["shapewise::op::", "shapewise::Axis"]
                    .iter()
                    .any(|path| text.lines().next().unwrap_or_default().contains(path)),
                "a first line without the path of an op or of an axis",
            ),
            (line_count <= MAX_LINE_COUNT, "at most MAX_LINE_COUNT lines"),
            (
                !INTERNAL_NAMES.iter().any(|word| text.contains(word)),
                "no text from INTERNAL_NAMES",
            ),
        ];
        for (_, rule) in rules.iter().filter(|(is_satisfied, _)| !is_satisfied) {
            failures += &format!("{}: expected {rule}\n{text}\n\n", path.display());
        }
        line_counts.push(text.lines().filter(|&line| line != "...").count());
    }
    assert!(failures.is_empty(), "{failures}");
    line_counts.sort();
    assert!(
        line_counts.len() >= 80 && line_counts[line_counts.len() / 2] <= MAX_MEDIAN_LINE_COUNT,
        "{line_counts:?}"
    );
}

#[test]
fn every_suggested_bound_makes_the_program_compile() {
    let mut suggestion_count = 0;
    let mut failures = String::new();
    for case in compile_cases() {
        let source = fs::read_to_string(Path::new(PACKAGE_DIRECTORY).join(&case.path)).unwrap();
        let command = Path::new(DIAGNOSTICS_DIRECTORY).join(case.path.with_extension("command"));
        for program in suggestions::apply_each(&source, &case.diagnostics[0]) {
            suggestion_count += 1;
            if let Err(errors) = suggestions::check_program(&command, &program) {
                failures += &format!("{}:\n{program}\n{errors}\n\n", case.path.display());
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
    assert!(
        suggestion_count >= 20,
        "found only {suggestion_count} suggestions"
    );
}

#[test]
fn the_manual_quotes_real_errors() {
    let outputs: Vec<_> = compile_cases()
        .iter()
        .map(|case| strip_crate_name(&case.text))
        .collect();
    for page in ["../README.md", "../docs/errors.md"] {
        let markdown = fs::read_to_string(Path::new(PACKAGE_DIRECTORY).join(page)).unwrap();
        // E0080 needs code generation, which `cargo check` skips.
        let quotes: Vec<_> = markdown
            .split("```")
            .filter_map(|block| block.strip_prefix("text")?.trim().strip_prefix("error"))
            .filter(|quote| !quote.starts_with("[E0080]"))
            .collect();
        assert!(!quotes.is_empty(), "{page} quotes no error");
        for quote in quotes {
            // Locations, line numbers and underlines belong to the manual's own program.
            let lines = quote
                .lines()
                .filter(|line| !line.contains("-->"))
                .map(|line| line.trim_start_matches(|c: char| c.is_numeric() || " |^".contains(c)));
            assert!(
                outputs
                    .iter()
                    .any(|output| lines.clone().all(|line| output.contains(line))),
                "{page}: no case prints error{quote}"
            );
        }
    }
}
