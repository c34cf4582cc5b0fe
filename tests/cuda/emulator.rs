//! The emulator finds the faults that are planted in generated kernels.

use crate::{format_output, is_rerun, rerun_test};
use shapewise::prelude::*;

/// Runs the test with one replacement in each kernel, and returns the output of its failure.
fn plant_fault(pattern: &str, replacement: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    assert!(rerun_test(true, &[]).status.success());
    let output = rerun_test(
        true,
        &[
            ("EMULATOR_REPLACE", pattern),
            ("EMULATOR_WITH", replacement),
            ("SHAPEWISE_CACHE_DIR", directory.path().to_str().unwrap()),
        ],
    );
    assert!(!output.status.success());
    format_output(&output)
}

#[test]
fn a_missing_barrier_gives_a_wrong_result() {
    if is_rerun() {
        return assert_eq!(
            arange([2048]).to::<Cuda>().sum_all().item(),
            2047.0 * 1024.0,
            "the sum is wrong"
        );
    }
    assert!(plant_fault("= value;\n    __syncthreads();", "= value;").contains("the sum is wrong"));
}

#[test]
fn a_write_out_of_bounds_is_reported() {
    if is_rerun() {
        return assert_eq!(ones([100]).to::<Cuda>().sqrt().to_vec(), [1.0; 100]);
    }
    let output = plant_fault("] = convert", " + 1] = convert");
    assert!(
        output.contains("AddressSanitizer") && output.contains("WRITE of size 4"),
        "{output}"
    );
}
