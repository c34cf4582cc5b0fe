//! Invalid values and missing resources are errors that name their cause.

use crate::{format_output, is_rerun, rerun_test, run_on_gpu};
use shapewise::prelude::*;
use shapewise::{Complex32, ErrorKind, LinalgError};

type Row<T = f32, B = Cuda> = Tensor<(Dyn,), T, B>;

fn make_row<T: Element>(elements: &[T]) -> Row<T> {
    Tensor::from_slice([elements.len()], elements).unwrap()
}

#[test]
fn a_bad_index_is_reported_by_each_read_that_depends_on_it() {
    run_on_gpu(|| {
        let x = make_row(&[1.0, 2.0, 3.0]);
        let unrelated = &x + 1.0;
        let invalid = x.index_select::<Axis<0>>(&make_row(&[0, 1 << 40]));
        let dependent = invalid.sum_all() * 2.0;
        assert_eq!(unrelated.to_vec(), [2.0, 3.0, 4.0]);
        let error = std::thread::scope(|scope| scope.spawn(|| dependent.try_to::<Heap>()).join())
            .unwrap()
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "index_select: the index 1099511627776 is outside an axis of size 3 in [3]"
        );
        assert_eq!(invalid.try_to::<Heap>().unwrap_err(), error);
        let panic =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| invalid.exp())).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains(file!()));
        assert_eq!(x.index_select::<Axis<0>>(&make_row(&[-1])).to_vec(), [3.0]);
    });
}

#[test]
fn a_thread_does_not_get_the_error_of_another() {
    run_on_gpu(|| {
        let x = make_row(&[1.0, 2.0]);
        drop(x.index_select::<Axis<0>>(&make_row(&[2])));
        std::thread::scope(|scope| {
            _ = scope
                .spawn(|| assert_eq!(x.index_select::<Axis<0>>(&make_row(&[1])).to_vec(), [2.0]))
        });
        assert_eq!(
            Cuda::synchronize().unwrap_err().kind(),
            ErrorKind::IndexOutOfBounds
        );
        assert_eq!(Cuda::synchronize(), Ok(()));
    });
}

#[test]
fn each_kind_of_invalid_value_has_its_error() {
    run_on_gpu(|| {
        let x = make_row(&[1.0, 2.0]);
        let get_kind = |result: Row| result.try_to::<Heap>().unwrap_err().kind();
        assert_eq!(
            get_kind(x.scatter::<Axis<0>>(&make_row(&[0, -3]), &x)),
            ErrorKind::IndexOutOfBounds
        );
        assert_eq!(
            get_kind(x.update_slice::<Axis<0>>(1, &x)),
            ErrorKind::IndexOutOfBounds
        );
        assert_eq!(
            get_kind((make_row(&[1, 2]) / make_row(&[1, 0])).cast()),
            ErrorKind::DivisionByZero
        );
        assert_eq!(
            get_kind(&x * nn::binary_cross_entropy(&x, &x)),
            ErrorKind::InvalidArgument
        );
        let singular =
            tensor![[1.0f64, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]].to::<Cuda>() * 0.1;
        assert_eq!(singular.try_inverse().unwrap_err(), LinalgError::Singular);
        assert_eq!(
            singular.cast::<f32>().try_inverse().unwrap_err(),
            LinalgError::Singular
        );
        assert_eq!(
            singular.try_cholesky().unwrap_err(),
            LinalgError::NotPositiveDefinite
        );
        assert!(
            tensor![[1e-30, 2e-30], [1e30, 3e30]]
                .to::<Cuda>()
                .try_inverse()
                .is_ok()
        );
    });
}

#[test]
fn a_failed_training_step_changes_no_argument() {
    run_on_gpu(|| {
        let step = compile(
            |x: &mut Row<f32, Graph>, adam: &mut Adam<Graph>, indices: &Row<i64, Graph>| {
                let gradient = x.index_select::<Axis<0>>(indices).sum_all().grad(x);
                adam.step(x, &gradient);
            },
        )
        .on::<Cuda>();
        let mut x = make_row(&[1.0, 2.0]);
        let mut adam = Adam::new(0.5).to::<Cuda>();
        for step_count in 0..3 {
            let before = x.to_vec();
            assert_eq!(
                step.try_run(&mut x, &mut adam, &make_row(&[5]))
                    .unwrap_err()
                    .kind(),
                ErrorKind::IndexOutOfBounds
            );
            assert_eq!((x.to_vec(), adam.steps()), (before, step_count));
            step.try_run(&mut x, &mut adam, &make_row(&[1])).unwrap();
        }
        assert!(x.to::<Heap>().allclose(&tensor![1.0, 0.5].to_dyn(), 1e-5));
    });
}

#[test]
fn an_update_before_the_failing_op_is_undone() {
    run_on_gpu(|| {
        let update = compile(|x: &mut Row<f32, Graph>, indices: &Row<i64, Graph>| {
            *x = x.update_slice::<Axis<0>>(1, &Row::full_of([1], 7.0));
            x.index_select::<Axis<0>>(indices)
        })
        .on::<Cuda>();
        let mut x = make_row(&[1.0, 2.0]);
        assert!(update.try_run(&mut x, &make_row(&[2])).is_err());
        assert_eq!(x.to_vec(), [1.0, 2.0]);
        assert_eq!(
            update.try_run(&mut x, &make_row(&[1])).unwrap().to_vec(),
            [7.0]
        );
        assert_eq!(x.to_vec(), [1.0, 7.0]);
    });
}

#[test]
fn an_unsupported_op_is_an_error_while_planning() {
    run_on_gpu(|| {
        let x = make_row(&[Complex32::new(1.0, 2.0)]);
        assert_eq!(x.to_vec(), [Complex32::new(1.0, 2.0)]);
        let error = compile(|x: &Row<Complex32, Graph>| x * x)
            .on::<Cuda>()
            .try_run(&x)
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Device
                && error
                    .to_string()
                    .starts_with(concat!("cuda: mul at ", file!())),
            "{error}"
        );
    });
}

#[test]
fn running_out_of_memory_names_the_request_and_is_recoverable() {
    run_on_gpu(|| {
        let increment = compile(|x: &Row<f32, Graph>| x + 1.0).on::<Cuda>();
        let huge = Tensor::<(), f32, Cuda>::scalar(1.0).broadcast((Dyn(1 << 38),));
        let error = increment.try_run(&huge).unwrap_err();
        assert!(
            error.kind() == ErrorKind::OutOfMemory
                && error
                    .to_string()
                    .contains("cannot allocate 1099511627776 bytes"),
            "{error}"
        );
        assert_eq!(increment.run(&make_row(&[1.0])).to_vec(), [2.0]);
    });
}

#[test]
fn a_missing_driver_is_an_error_that_says_what_to_install() {
    if !is_rerun() {
        let output = rerun_test(false, &[("CUDA_VISIBLE_DEVICES", "")]);
        return assert!(output.status.success(), "{}", format_output(&output));
    }
    let error = tensor![1.0].try_to::<Cuda>().unwrap_err();
    assert_eq!(
        (error.kind(), Cuda::open().unwrap_err()),
        (ErrorKind::Device, error.clone())
    );
    assert!(
        ["install", "NO_DEVICE"]
            .iter()
            .any(|text| error.to_string().contains(text)),
        "{error}"
    );
}
