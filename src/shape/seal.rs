//! Only this crate can implement a rule, because only it can name [`Seal`].

pub struct Seal;

/// Goes into a trait as `seal!(trait)`, and into each of its impls as `seal!()`.
macro_rules! seal {
    (trait) => {
        #[doc(hidden)]
        const SEAL: $crate::shape::seal::Seal;
    };
    () => {
        const SEAL: $crate::shape::seal::Seal = $crate::shape::seal::Seal;
    };
}
pub(super) use seal;
