//! Approximate equality. Tensors of different sizes are never equal.

use crate::backend::Host;
use crate::element::Element;
use crate::shape::Shape;
use crate::tensor::{Tensor, are_all_pairs};
use approx::{AbsDiffEq, RelativeEq, UlpsEq};

impl<S: Shape, T, B: Host, Other: Host> AbsDiffEq<Tensor<S, T, Other>> for Tensor<S, T, B>
where
    T: Element + AbsDiffEq<Epsilon: Clone>,
{
    type Epsilon = T::Epsilon;

    fn default_epsilon() -> T::Epsilon {
        T::default_epsilon()
    }

    fn abs_diff_eq(&self, other: &Tensor<S, T, Other>, epsilon: T::Epsilon) -> bool {
        are_all_pairs(self.read(), other.read(), |a, b| {
            a.abs_diff_eq(&b, epsilon.clone())
        })
    }
}

impl<S: Shape, T, B: Host, Other: Host> RelativeEq<Tensor<S, T, Other>> for Tensor<S, T, B>
where
    T: Element + RelativeEq<Epsilon: Clone>,
{
    fn default_max_relative() -> T::Epsilon {
        T::default_max_relative()
    }

    fn relative_eq(
        &self,
        other: &Tensor<S, T, Other>,
        epsilon: T::Epsilon,
        max_relative: T::Epsilon,
    ) -> bool {
        are_all_pairs(self.read(), other.read(), |a, b| {
            a.relative_eq(&b, epsilon.clone(), max_relative.clone())
        })
    }
}

impl<S: Shape, T, B: Host, Other: Host> UlpsEq<Tensor<S, T, Other>> for Tensor<S, T, B>
where
    T: Element + UlpsEq<Epsilon: Clone>,
{
    fn default_max_ulps() -> u32 {
        T::default_max_ulps()
    }

    fn ulps_eq(&self, other: &Tensor<S, T, Other>, epsilon: T::Epsilon, max_ulps: u32) -> bool {
        are_all_pairs(self.read(), other.read(), |a, b| {
            a.ulps_eq(&b, epsilon.clone(), max_ulps)
        })
    }
}
