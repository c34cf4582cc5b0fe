use ndarray::linalg::general_mat_mul;
use ndarray::{Zip, prelude::*, s};
use worker::{Case, Job, Scalar, widen};

fn input<T: Scalar, const RANK: usize>(case: &Case, index: usize) -> Array<T, Dim<[usize; RANK]>>
where
    [usize; RANK]: ndarray::IntoDimension<Dim = Dim<[usize; RANK]>>,
    Dim<[usize; RANK]>: Dimension,
{
    let elements = Array::from_vec(case.buffer(index)).slice_move(s![case.skip..]);
    elements
        .into_shape_with_order(case.sizes::<RANK>(index))
        .unwrap()
}

/// `job!(case, |a: 2, b: 1| work)` names each input, with its rank.
macro_rules! job {
    ($case:ident, |$($name:ident: $rank:literal),*| $work:expr) => {{
        let mut index = 0..;
        let inputs = ($(input::<T, $rank>($case, index.next().unwrap()),)*);
        Job::new(inputs, move |($($name,)*)| { $(let $name = &*$name;)* $work }, |y| widen(&y))
    }};
}

/// Ends a `Zip`, on rayon if more than one thread is allowed.
macro_rules! zip {
    ($threaded:ident, $zip:expr, $method:ident, $f:expr) => {
        zip!(@$method $threaded, $zip, $f)
    };
    (@map_collect $threaded:ident, $zip:expr, $f:expr) => {
        if $threaded { $zip.par_map_collect($f) } else { $zip.map_collect($f) }
    };
    (@for_each $threaded:ident, $zip:expr, $f:expr) => {
        if $threaded { $zip.par_for_each($f) } else { $zip.for_each($f) }
    };
}

fn products<T: Scalar + NdFloat>(case: &Case) -> Option<Job> {
    let threaded = worker::threads() > 1;
    match &*case.op {
        "matmul" => job!(case, |a: 2, b: 2| a.dot(b)),
        "matmul_transposed" => job!(case, |a: 2, b: 2| a.dot(&b.t())),
        "matvec" => job!(case, |a: 2, b: 1| a.dot(b)),
        "batched" => job!(case, |a: 3, b: 3| {
            let mut out = Array3::zeros((a.dim().0, a.dim().1, b.dim().2));
            let each = Zip::from(out.outer_iter_mut()).and(a.outer_iter()).and(b.outer_iter());
            zip!(threaded, each, for_each, |mut out, a, b| general_mat_mul(T::one(), &a, &b, T::zero(), &mut out));
            out
        }),
        _ => None,
    }
}

fn compute_max(row: ArrayView1<f32>) -> f32 {
    row.fold(f32::NEG_INFINITY, |maximum, &x| maximum.max(x))
}

fn argmax(row: ArrayView1<f32>) -> f32 {
    let better = |best: (usize, f32), (index, &x)| if x > best.1 { (index, x) } else { best };
    row.iter()
        .enumerate()
        .fold((0, f32::NEG_INFINITY), better)
        .0 as f32
}

pub fn prepare(case: &Case) -> Option<Job> {
    type T = f32;
    let threaded = worker::threads() > 1;
    macro_rules! collect {
        ($zip:expr, $f:expr) => {
            zip!(threaded, $zip, map_collect, $f)
        };
    }
    match &*case.op {
        _ if case.double => products::<f64>(case),
        "add" => job!(case, |a: 2, b: 2| collect!(Zip::from(a).and(b), |a, b| a + b)),
        "add_row" => job!(case, |a: 2, b: 1| collect!(Zip::from(a).and_broadcast(b), |a, b| a + b)),
        "add_column" => {
            job!(case, |a: 2, b: 2| collect!(Zip::from(a).and_broadcast(b), |a, b| a + b))
        }
        "add_transposed" => {
            job!(case, |a: 2, b: 2| collect!(Zip::from(a).and(b.t()), |a, b| a + b))
        }
        "exp" => job!(case, |a: 2| collect!(Zip::from(a), |a| a.exp())),
        "tanh" => job!(case, |a: 2| collect!(Zip::from(a), |a| a.tanh())),
        "gelu" => {
            job!(case, |a: 2| collect!(Zip::from(a), |a| 0.5 * a * (1.0 + libm::erff(a * std::f32::consts::FRAC_1_SQRT_2))))
        }
        "fused" => {
            job!(case, |a: 2, b: 2, c: 2| collect!(Zip::from(a).and(b).and(c), |a, b, c| (a * b + c).tanh() * 0.5))
        }
        "sum" => job!(case, |a: 2| [a.sum()]),
        "sum_0" => job!(case, |a: 2| a.sum_axis(Axis(0))),
        "sum_1" => job!(case, |a: 2| collect!(Zip::from(a.rows()), |row| row.sum())),
        "max_1" => job!(case, |a: 2| collect!(Zip::from(a.rows()), compute_max)),
        "argmax_1" => job!(case, |a: 2| collect!(Zip::from(a.rows()), argmax)),
        "sum_0_2" => job!(case, |a: 3| a.sum_axis(Axis(0)).sum_axis(Axis(1))),
        "softmax" => job!(case, |a: 2| {
            let mut out = a.clone();
            zip!(threaded, Zip::from(out.rows_mut()), for_each, |mut row| {
                let maximum = compute_max(row.view());
                row.mapv_inplace(|x| (x - maximum).exp());
                row *= 1.0 / row.sum();
            });
            out
        }),
        "layer_norm" => job!(case, |a: 2, weight: 1, bias: 1| {
            let mut out = a.clone();
            zip!(threaded, Zip::from(out.rows_mut()), for_each, |mut row| {
                row -= row.sum() / row.len() as f32;
                let scale = (row.dot(&row) / row.len() as f32 + 1e-5).sqrt().recip();
                Zip::from(row).and(weight).and(bias).for_each(|x, weight, bias| *x = *x * scale * weight + bias);
            });
            out
        }),
        "transpose" => job!(case, |a: 2| a.t().as_standard_layout().into_owned()),
        "channels_last" => {
            job!(case, |a: 4| a.view().permuted_axes([0, 2, 3, 1]).as_standard_layout().into_owned())
        }
        "chain" => job!(case, |a: 2, b: 2| &(&(a + b) * a) - b),
        "small_add" => job!(case, |a: 2, b: 2| a + b),
        // A shapewise view owns its elements, as an `ArcArray` does.
        "small_view" => Job::new(
            input::<T, 2>(case, 0).into_shared(),
            |a| a.clone().reversed_axes(),
            |y| widen(&y),
        ),
        "small_borrow" => {
            let a: &'static Array2<T> = Box::leak(Box::new(input(case, 0)));
            Job::new(a, |a| (*a).t(), widen)
        }
        "small_write" => Job::new(
            (input::<T, 2>(case, 0), [1, 2]),
            |(a, index)| {
                a[*index] = 7.0;
                a[*index]
            },
            |x| vec![x.into()],
        ),
        _ => products::<T>(case),
    }
}
