//! How often ops call the allocator.

use crate::allocator::COUNT;
use shapewise::prelude::*;

/// Counts the allocations of `work` on a new thread, which has no freed blocks to reuse.
fn count_allocations<R>(work: fn() -> R) -> usize {
    let count = move || {
        let before = COUNT.get();
        std::hint::black_box(work());
        COUNT.get() - before
    };
    std::thread::scope(|scope| scope.spawn(count).join().unwrap())
}

/// The steps of `examples/kalman.rs`.
fn run_kalman_filter() -> Vector<2> {
    let (motion, sensor) = (
        Matrix::new([[1.0, 1.0], [0.0, 1.0]]),
        Matrix::new([[1.0, 0.0]]),
    );
    let (mut x, mut p) = (Vector::<2>::zeros(), Matrix::<2, 2>::eye() * 100.0);
    for position in [3.0, 6.0, 9.0, 12.0, 15.0] {
        (x, p) = (motion.matvec(x), motion.matmul(p).matmul(motion.t()));
        let innovation_covariance =
            sensor.matmul(p).matmul(sensor.t()) + Matrix::<1, 1>::full(0.01);
        let gain = p.matmul(sensor.t()).matmul(innovation_covariance.inverse());
        x += gain.matvec(Vector::new([position]) - sensor.matvec(x));
        p = (Matrix::<2, 2>::eye() - gain.matmul(sensor)).matmul(p);
    }
    assert!(x.allclose(&Vector::new([15.0, 3.0]), 1e-2));
    x
}

#[test]
fn the_kalman_filter_allocates_nothing() {
    assert_eq!(count_allocations(run_kalman_filter), 0);
}

#[test]
fn the_largest_inline_tensors_allocate_nothing() {
    let work = || {
        let x = Matrix::<64, 64>::randn(1);
        let image = x
            .matmul(x)
            .inverse()
            .sort::<Axis<0>>()
            .softmax::<Axis<1>>()
            .reshape::<shape![1, 4, 32, 32]>();
        let filtered = image
            .conv2d::<2, 1>(Tensor::<shape![4, 4, 3, 3], f32, Inline>::ones())
            .max_pool2d::<2, 2>();
        einsum!("bcij,bcjk->", filtered, filtered) + x.sum_all()
    };
    assert_eq!(count_allocations(work), 0);
}

#[test]
fn a_heap_tensor_is_one_allocation_and_its_views_are_none() {
    assert_eq!(
        count_allocations(|| {
            let view = zeros([30, 30]).t().flip::<Axis<0>>().clone();
            view + 1.0
        }),
        1
    );
}

#[test]
fn a_repeated_training_step_allocates_nothing() {
    use shapewise::nn::{Conv2d, Init, Linear, Mask, attention, cross_entropy};
    type Net<B = Heap> = (
        Conv2d<dim![2], dim![4], dim![3], Slide<1, 1>, B>,
        Linear<dim![64], dim![50], B>,
    );
    let step = compile(
        |net: &mut Net<Graph>,
         adam: &mut Adam<Graph>,
         x: &Tensor<shape![30, 2, 8, 8], f32, Graph>| {
            let x = net.0.forward(x).relu().max_pool2d::<2, 2>();
            let loss = cross_entropy(
                &net.1
                    .forward(&attention(&x, &x, &x, &Mask::causal()).flatten::<Axis<1>>()),
                &Tensor::arange(),
            );
            adam.step(net, &loss.grad(net));
            loss
        },
    );
    let (init, x, mut adam) = (Init::seeded(0), Tensor::randn(1), Adam::new(0.01));
    let mut net = (Conv2d::new(&init), Linear::new(&init));
    // Worker threads would make their first allocations at unpredictable times.
    shapewise::set_num_threads(1);
    let mut run = || (step.run(&mut net, &mut adam, &x).item(), COUNT.get());
    let [.., (first, before), _, (last, after)] = [(); 6].map(|()| run());
    assert!(last < first);
    // The buffer of the last loss is recycled for the next.
    assert_eq!(after, before);
}
