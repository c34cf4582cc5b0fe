use shapewise::prelude::*;
use shapewise::{Complex64, f16};

/// The expected text is what NumPy 2.4.6 prints.
#[test]
fn display_is_numpys_str() {
    let cases = [
        (
            tensor![[1.0, -2.5], [30.0, 4.125]].to_string(),
            "[[ 1.    -2.5  ]\n [30.     4.125]]",
        ),
        (
            tensor![0.1, 1.0 / 3.0].to_string(),
            "[0.1        0.33333334]",
        ),
        (
            tensor![0.1f64, 1.0 / 3.0].to_string(),
            "[0.1        0.33333333]",
        ),
        (
            tensor![1e-5, 1.0, -250.5].to_string(),
            "[ 1.000e-05  1.000e+00 -2.505e+02]",
        ),
        (tensor![1e100f64, 2.0].to_string(), "[1.e+100 2.e+000]"),
        (
            tensor![f32::NAN, f32::NEG_INFINITY, 1.0].to_string(),
            "[ nan -inf   1.]",
        ),
        (
            (Tensor::<shape![2, 2, 3], i32>::arange() - 3).to_string(),
            "[[[-3 -2 -1]\n  [ 0  1  2]]\n\n [[ 3  4  5]\n  [ 6  7  8]]]",
        ),
        (
            arange([40]).to_string(),
            "[ 0.  1.  2.  3.  4.  5.  6.  7.  8.  9. 10. 11. 12. 13. 14. 15. 16. 17.\n 18. 19. 20. 21. 22. 23. 24. 25. 26. 27. 28. 29. 30. 31. 32. 33. 34. 35.\n 36. 37. 38. 39.]",
        ),
        (
            Tensor::<shape![100, 200], i64>::arange().to_string(),
            "[[    0     1     2 ...   197   198   199]\n [  200   201   202 ...   397   398   399]\n [  400   401   402 ...   597   598   599]\n ...\n [19400 19401 19402 ... 19597 19598 19599]\n [19600 19601 19602 ... 19797 19798 19799]\n [19800 19801 19802 ... 19997 19998 19999]]",
        ),
        (
            Tensor::<shape![2, 600], u16>::arange().to_string(),
            "[[   0    1    2 ...  597  598  599]\n [ 600  601  602 ... 1197 1198 1199]]",
        ),
        (zeros([0, 3]).to_string(), "[]"),
        (tensor![1.0, 2.0].sum_all().to_string(), "3.0"),
        (tensor![0.1, 2.0].cast::<f16>().to_string(), "[0.1 2. ]"),
        (
            tensor![Complex64::new(1.0, -2.5), Complex64::new(0.25, 30.0)].to_string(),
            "[1.   -2.5j 0.25+30.j ]",
        ),
    ];
    let mismatches: Vec<_> = cases
        .iter()
        .filter(|(actual, expected)| actual != expected)
        .collect();
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn debug_names_the_dims_and_the_element_type() {
    dims! { Day; City = 2 }
    let expected = "tensor([[0., 1.],\n        [2., 3.]], shape=[Day=2, City=2], dtype=f32)";
    assert_eq!(format!("{:?}", arange((Day(2), City))), expected);
}

#[test]
fn flags_fix_the_decimals_and_show_everything() {
    assert_eq!(format!("{:.2}", tensor![1.0, -0.126]), "[ 1.00 -0.13]");
    assert!(!format!("{:#}", zeros([2000])).contains("..."));
}

#[test]
fn a_huge_broadcast_prints_only_a_summary() {
    let text = ones([]).broadcast([1 << 30, 1 << 30]).to_string();
    assert_eq!(text.lines().count(), 7);
}
