//! Decompositions of heap tensors. Each takes a matrix or a batch of them.

use super::apply::AsTensor;
use super::checks;
use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::{Buffer, Heap};
use crate::cpu::{self, Decomposition, Mode, OnHeap};
use crate::element::Float;
use crate::error::{LinalgError, or_raise};
use crate::layout::{Layout, Sizes, View};
use crate::shape::rules::{BatchShape, Decomposable, Fittable, Matrices, Square};
use crate::shape::{Dim, Dyn, Shape, op};

type LinalgResult<T> = Result<T, LinalgError>;

#[track_caller]
fn or_panic<T>(op: &str, result: LinalgResult<T>) -> T {
    match result {
        Ok(factors) => factors,
        Err(error) => panic!("{op}: {error}"),
    }
}

/// The result of `svd`.
type SingularFactors<Tall, Values, Wide, T> = (Tensor<Tall, T>, Tensor<Values, T>, Tensor<Wide, T>);

/// These need the feature `linalg`. With `K` as the smaller side, `Tall` is `(.., rows, K)`, `Wide`
/// is `(.., K, columns)` and `Values` is `(.., K)`. For generic dims, see [`DecomposeOps`].
impl<S: Shape + Decomposable<op::qr>, T: Float> Tensor<S, T> {
    /// `(q, r)`, with orthonormal columns in `q` and an upper triangular `r`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let a = tensor![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
    /// let (q, r) = a.qr();
    /// assert!(q.matmul(r).allclose(&a, 1e-5));
    /// ```
    pub fn qr(&self) -> (Tensor<S::Tall, T>, Tensor<S::Wide, T>) {
        self.compute_qr()
    }
}

#[allow(clippy::type_complexity)]
impl<S: Shape + Decomposable<op::svd>, T: Float> Tensor<S, T> {
    /// `(u, s, vh)` of the thin singular value decomposition, with `s` in descending order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let a = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    /// let (u, s, vh) = a.svd();
    /// assert!((u * s).matmul(vh).allclose(&a, 1e-5));
    /// ```
    ///
    /// # Panics
    ///
    /// If it does not converge.
    #[track_caller]
    pub fn svd(&self) -> SingularFactors<S::Tall, S::Values, S::Wide, T> {
        or_panic("svd", self.compute_svd())
    }

    /// [`svd`](Self::svd), or an error if it does not converge.
    pub fn try_svd(&self) -> LinalgResult<SingularFactors<S::Tall, S::Values, S::Wide, T>> {
        self.compute_svd()
    }
}

/// `qr` and `svd` where the compiler cannot compare the two sides, as they are generic. The smaller is then `Dyn`.
///
/// ```
/// # use shapewise::prelude::*;
/// fn compute_spectrum<N: Dim, D: Dim>(x: &Tensor<(N, D)>) -> Tensor<(Dyn,)> {
///     x.svd().1
/// }
/// assert_eq!(compute_spectrum(&tensor![[3.0, 0.0, 0.0], [0.0, 4.0, 0.0]]), [4.0, 3.0]);
/// ```
pub trait DecomposeOps<S: Shape, T: Float, Batch, Rows, Columns>: AsTensor<S, T, Heap> {
    /// See [`Tensor::qr`].
    #[allow(clippy::type_complexity)]
    fn qr(
        &self,
    ) -> (
        Tensor<Batch::Matrices<Rows, Dyn>, T>,
        Tensor<Batch::Matrices<Dyn, Columns>, T>,
    )
    where
        S: Matrices<op::qr, Batch = Batch, Rows = Rows, Columns = Columns>,
        Batch: BatchShape,
        Rows: Dim,
        Columns: Dim,
    {
        self.tensor().compute_qr()
    }

    /// See [`Tensor::svd`].
    #[track_caller]
    fn svd(&self) -> GenericSingularFactors<Batch, Rows, Columns, T>
    where
        S: Matrices<op::svd, Batch = Batch, Rows = Rows, Columns = Columns>,
        Batch: BatchShape,
        Rows: Dim,
        Columns: Dim,
    {
        or_panic("svd", self.tensor().compute_svd())
    }

    /// See [`Tensor::try_svd`].
    fn try_svd(&self) -> LinalgResult<GenericSingularFactors<Batch, Rows, Columns, T>>
    where
        S: Matrices<op::svd, Batch = Batch, Rows = Rows, Columns = Columns>,
        Batch: BatchShape,
        Rows: Dim,
        Columns: Dim,
    {
        self.tensor().compute_svd()
    }
}

type GenericSingularFactors<Batch, Rows, Columns, T> = SingularFactors<
    <Batch as BatchShape>::Matrices<Rows, Dyn>,
    <Batch as BatchShape>::Vectors<Dyn>,
    <Batch as BatchShape>::Matrices<Dyn, Columns>,
    T,
>;

impl<S: Shape, T: Float, Batch, Rows, Columns> DecomposeOps<S, T, Batch, Rows, Columns>
    for Tensor<S, T>
{
}

/// These need the feature `linalg`.
impl<S: Shape, T: Float> Tensor<S, T> {
    /// The eigenvalues of a symmetric matrix in ascending order, and its eigenvectors as columns. It
    /// reads only the lower triangle.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!(tensor![[2.0, 1.0], [1.0, 2.0]].eigh().0.allclose(&tensor![1.0, 3.0], 1e-5));
    /// ```
    ///
    /// # Panics
    ///
    /// If it does not converge, or if run-time sizes are not square.
    #[track_caller]
    pub fn eigh(&self) -> (Tensor<S::DropLast, T>, Self)
    where
        S: Square<op::eigh>,
    {
        or_panic("eigh", self.try_eigh())
    }

    /// [`eigh`](Self::eigh), or an error if it does not converge.
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit.
    #[track_caller]
    pub fn try_eigh(&self) -> LinalgResult<(Tensor<S::DropLast, T>, Self)>
    where
        S: Square<op::eigh>,
    {
        or_raise(checks::square("eigh", self.named()));
        let [values, vectors, _] = self.compute_factors(Decomposition::SymmetricEigen)?;
        Ok((
            self.make_result(values, self.factor_sizes()[1]),
            self.make_result(vectors, self.sizes()),
        ))
    }

    /// The `x` that minimises the norm of `self.matmul(x) - sides`. If there are several, it is the one of
    /// minimum norm, as in NumPy. Columns count as dependent only if they are so to within the rounding error
    /// of their elements, whatever their scales and the number of rows.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let line = tensor![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]].lstsq(tensor![1.0, 3.0, 5.0]);
    /// assert!(line.allclose(&tensor![1.0, 2.0], 1e-5));
    /// ```
    ///
    /// # Panics
    ///
    /// If it does not converge, or if run-time sizes do not match.
    #[track_caller]
    pub fn lstsq<R: Shape + Fittable<S, Out = O>, O: Shape>(
        &self,
        sides: impl Operand<T, Heap, Shape = R>,
    ) -> Tensor<O, T> {
        or_panic("lstsq", self.try_lstsq(sides))
    }

    /// [`lstsq`](Self::lstsq), or an error if it does not converge.
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit.
    #[track_caller]
    pub fn try_lstsq<R: Shape + Fittable<S, Out = O>, O: Shape>(
        &self,
        mut sides: impl Operand<T, Heap, Shape = R>,
    ) -> LinalgResult<Tensor<O, T>> {
        let sides = as_operand(&mut sides);
        let swap = &View::swap(S::RANK, [S::RANK - 2, S::RANK - 1]);
        let transposed = self.apply_view::<R::Transposed>("lstsq", swap);
        let sizes = or_raise(checks::matmul("lstsq", transposed.named(), sides.named));
        let solutions = cpu::solve_least_squares(self.read(), sides.data, sizes.count())?;
        Ok(self.make_result(solutions, sizes))
    }

    fn compute_qr<Tall: Shape, Wide: Shape>(&self) -> (Tensor<Tall, T>, Tensor<Wide, T>) {
        let [q, r, _] = or_panic("qr", self.compute_factors(Decomposition::Qr));
        let [tall, _, wide] = self.factor_sizes();
        (self.make_result(q, tall), self.make_result(r, wide))
    }

    fn compute_svd<Tall: Shape, Values: Shape, Wide: Shape>(
        &self,
    ) -> LinalgResult<SingularFactors<Tall, Values, Wide, T>> {
        let [u, s, vh] = self.compute_factors(Decomposition::Svd)?;
        let [tall, values, wide] = self.factor_sizes();
        Ok((
            self.make_result(u, tall),
            self.make_result(s, values),
            self.make_result(vh, wide),
        ))
    }

    fn make_result<O: Shape>(&self, elements: Vec<T>, sizes: Sizes) -> Tensor<O, T> {
        Tensor::from_data(Buffer::from_vec(elements, Layout::dense(&sizes)))
            .inherit_factors(&[self.factor_source()])
    }

    fn compute_factors(&self, kind: Decomposition) -> LinalgResult<[Vec<T>; 3]> {
        let sizes = self.sizes();
        OnHeap::contiguous(self.read(), |x| {
            cpu::decompose(kind, x, [sizes[S::RANK - 2], sizes[S::RANK - 1]])
        })
    }

    /// The sizes of `Tall`, `Values` and `Wide`.
    fn factor_sizes(&self) -> [Sizes; 3] {
        let sizes = self.sizes();
        let matrix = S::RANK - 2..S::RANK;
        let side = sizes[matrix.start].min(sizes[matrix.start + 1]);
        [
            sizes.with(matrix.start + 1, side),
            sizes.splice(matrix.clone(), &[side]),
            sizes.with(matrix.start, side),
        ]
    }
}
