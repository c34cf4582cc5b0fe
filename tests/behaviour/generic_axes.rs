//! Code that is generic over an axis, over batch dims or over the float type. That it compiles is half of each test.

use shapewise::prelude::*;

dims! { Row; Column = 3 }

fn make_sample() -> Tensor<shape![Row, Column]> {
    tensor![[3.0, 1.0, 2.0], [9.0, 5.0, 4.0]].with_shape()
}

#[test]
fn one_bound_serves_every_op_on_an_axis() {
    fn standardize<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<S> {
        (x - x.mean_keepdim::<Ax>()) / x.std_keepdim::<Ax>()
    }
    fn accumulate<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<S> {
        let sorted = x.gather::<Ax>(x.argsort::<Ax>());
        x.min_keepdim::<Ax>()
            - sorted
                .flip::<Ax>()
                .cumsum::<Ax>()
                .roll::<Ax>(x.size::<Ax>() as isize)
    }
    fn sum_steps<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<Reduced<S, Ax>> {
        (x.slice_range::<Ax>(1..) - x.slice_range::<Ax>(..-1)).sum::<Ax>()
    }
    fn compute_excess<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<S::Removed> {
        x.select::<Ax>(0) - x.min::<Ax>()
    }
    let x = &make_sample();
    assert_eq!(standardize(x, x.axis::<Row>()), [[-1.0; 3], [1.0; 3]]);
    assert_eq!(
        accumulate(x, Axis::<-1>),
        [[-2.0, -4.0, -5.0], [-5.0, -10.0, -14.0]]
    );
    assert_eq!(sum_steps(x, Axis::<0>), [6.0, 4.0, 2.0]);
    assert_eq!(compute_excess(x, x.axis::<Column>()), [2.0, 5.0]);
}

#[test]
fn one_bound_serves_every_reduction_over_a_set_of_axes() {
    fn centre<S: Shape + ReduceShape<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<S> {
        x - x.mean_keepdim::<Ax>()
    }
    let x = &make_sample();
    assert_eq!(centre(x, (Axis::<1>, Axis::<0>)), x - 4.0);
    assert_eq!(centre(x, Axis::<0>), [[-3.0, -2.0, -1.0], [3.0, 2.0, 1.0]]);
}

#[test]
fn the_last_axis_needs_no_bound() {
    fn sum_steps<S: Shape>(x: &Tensor<S>) -> Tensor<S::DropLast> {
        (slice!(x, ..., 1..) - slice!(x, ..., ..-1))
            .cumsum::<Axis<-1>>()
            .select::<Axis<-1>>(1)
    }
    fn take_largest<S: Shape>(x: &Tensor<S>) -> Tensor<S::KeepLast> {
        x.gather::<Axis<-1>>(x.argmax_keepdim::<Axis<-1>>())
    }
    fn sum_top_two<S: Shape>(x: &Tensor<S>) -> Tensor<S::DropLast> {
        x.topk::<Axis<-1>>(Dyn(2))
            .0
            .sum::<Axis<-1>>()
            .flip::<Axis<-1>>()
    }
    let x = &make_sample();
    assert_eq!(sum_steps(x), [-1.0, -5.0]);
    assert_eq!(take_largest(x), [[3.0], [9.0]]);
    assert_eq!(sum_top_two(x), [14.0, 5.0]);
}

#[test]
fn a_bound_on_the_last_axis_can_name_its_parts() {
    use shapewise::rules::Divisible;
    fn take_first_half<S, Last, Half: Dim, Out: Shape>(x: &Tensor<S>) -> Tensor<Out>
    where
        S: Shape + HasAxis<Axis<-1>, Dim = Last, With<Half> = Out>,
        Last: Divisible<2, Out = Half>,
    {
        let [first, _] = x.chunk::<Axis<-1>, 2>();
        first
    }
    assert_eq!(take_first_half(&tensor![[1.0, 2.0]]), [[1.0]]);
}

#[test]
fn one_bound_serves_any_batch_of_matrices() {
    fn project<S: MatrixShape<Columns = dim![2]>>(
        points: &Tensor<S>,
        basis: &Tensor<shape![2, 2]>,
    ) -> Tensor<S> {
        points.matmul(basis.t())
    }
    fn mix_rows<S: MatrixShape>(weights: &Tensor<(S::Rows, S::Rows)>, a: &Tensor<S>) -> Tensor<S> {
        weights.matmul(a).t().t().tril(1)
    }
    fn solve_normal_equations<S: MatrixShape>(
        a: &Tensor<S>,
        y: &Tensor<(S::Rows,)>,
    ) -> Tensor<WithMatrix<S, S::Columns, One>> {
        a.t()
            .matmul(a)
            .solve(a.t().matmul(y.unsqueeze::<Axis<1>>()))
    }
    fn summarize<S: SquareShape>(a: &Tensor<S>) -> Tensor<S::Batch> {
        let symmetric: Tensor<S> = a.matmul(a.t());
        symmetric.cholesky().det() + (a.inverse() + a.t()).trace()
    }
    let a = tensor![[[2.0, 0.0], [0.0, 4.0]], [[1.0, 0.0], [1.0, 1.0]]];
    let swap = tensor![[0.0, 1.0], [1.0, 0.0]];
    assert_eq!(project(&a, &swap), a.flip::<Axis<-1>>());
    assert_eq!(mix_rows(&swap, &a), a.flip::<Axis<-2>>());
    assert_eq!(
        solve_normal_equations(&a, &tensor![2.0, 8.0]),
        [[[1.0], [2.0]], [[2.0], [6.0]]]
    );
    assert_eq!(summarize(&a), [14.75, 5.0]);
}

#[test]
fn a_generic_dim_converts_to_itself_and_to_a_run_time_dim() {
    fn name_rows<C: Dim>(x: &Tensor<(Dyn, C)>) -> Tensor<(Row, C)> {
        x.with_shape()
    }
    fn name_length<N: Dim>(x: &Tensor<(N,)>) -> Tensor<(Row,)> {
        x.with_shape()
    }
    assert_eq!(
        name_rows(&zeros((Dyn(2), Column))).shape(),
        (Row(2), Column)
    );
    assert_eq!(name_length(&tensor![1.0]).shape(), (Row(1),));
}

#[test]
fn a_literal_stands_on_either_side_for_any_float() {
    fn transform<T: Float>(x: &Tensor<shape![2], T>) -> Tensor<shape![2], T> {
        let mut y = literal(1.0) / (literal(3.0) - x) * literal(0.1);
        y += literal(2.0);
        y.maximum(literal(2.06))
    }
    assert_eq!(transform(&tensor![1.0f64, 2.0]), [2.06, 2.1]);
    assert_eq!(transform(&tensor![1.0f32, 2.0]), [2.06, 2.1]);
}
