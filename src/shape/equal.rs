//! Type equality with a custom error message.

/// Provides a second impl that never applies. With only one impl, rustc would infer `Other` from it and then
/// report its generic type mismatch error.
pub struct Decoy<T>(T);

/// Declares a trait that holds when `Self` is `Other`. Further parameters appear only in the message.
macro_rules! equality {
    ($(#[$attribute:meta])* $name:ident<Other $(, $context:ident)*>) => {
        $(#[$attribute])*
        pub trait $name<Other $(, $context)*> {
            /// `Next`, if the equality holds. A later check that projects from it is deferred until this one passes.
            type Then<Next>;
        }

        #[diagnostic::do_not_recommend]
        impl<T $(, $context)*> $name<T $(, $context)*> for T {
            type Then<Next> = Next;
        }

        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<T $(, $context)*> $name<$crate::shape::equal::Decoy<T> $(, $context)*> for T {
            type Then<Next> = Next;
        }
    };
}
pub(super) use equality;

/// Adds the pairs of dims whose types differ although they can denote one size. Further parameters are those of
/// the `equality!`.
macro_rules! equivalent_dims {
    ($name:ident $(, $context:ident)*) => {
        use $crate::shape::{DimProduct, DimSum, Dyn, One, Size};
        $crate::shape::equal::equivalent_dims!(@both $name [$($context),*] [] One, Size<1>);
        $crate::shape::equal::equivalent_dims!(@both $name [$($context),*] [A, B,] Dyn, DimSum<A, B>);
        $crate::shape::equal::equivalent_dims!(@both $name [$($context),*] [A, B,] Dyn, DimProduct<A, B>);
    };
    (@both $name:ident $context:tt $generics:tt $left:ty, $right:ty) => {
        $crate::shape::equal::equivalent_dims!(@one $name $context $generics $left, $right);
        $crate::shape::equal::equivalent_dims!(@one $name $context $generics $right, $left);
    };
    (@one $name:ident [$($context:ident),*] [$($generics:tt)*] $left:ty, $right:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)* $($context),*> $name<$right $(, $context)*> for $left {
            type Then<Next> = Next;
        }
    };
}
pub(super) use equivalent_dims;

/// Declares the trait `$check`, and a trait `$report` that holds with it and reports its error.
///
/// rustc suggests a failed predicate as a bound unless it has an unresolved type. Where that bound would not be
/// enough, require both traits, and bind `Unresolved` to a projection of `$check`, which then fails too. rustc omits
/// the error for `$check`, as that for `$report` implies it.
macro_rules! unsuggested {
    (#[$diagnostic:meta] $(#[$doc:meta])* $check:ident<$other:ident> { $($items:tt)* } $report:ident) => {
        $(#[$doc])*
        #[$diagnostic]
        pub trait $check<$other> { $($items)* }

        unsuggested!(#[$diagnostic] $check<$other> $report);
    };
    (#[$diagnostic:meta] $check:ident<$other:ident> $report:ident) => {
        #[doc = concat!("`", stringify!($check), "`, in a form that rustc does not suggest as a bound.")]
        #[$diagnostic]
        pub trait $report<$other, Unresolved>: $check<$other> {}

        #[shapewise_macros::opaque]
        impl<T: $check<$other>, $other, Unresolved> $report<$other, Unresolved> for T {}
    };
}
pub(super) use unsuggested;

/// As a bound on a projection, it lets generic code see through that projection.
pub trait Identity {
    type Type;
}

impl<T> Identity for T {
    type Type = T;
}

equality! {
    /// For use under `do_not_recommend`, where the enclosing rule provides the error message.
    Same<Other>
}

equality! {
    /// Two dims that an op needs to be the same type. `Op` is any type; its name starts the error.
    #[diagnostic::on_unimplemented(
        message = "{Op}: `{Self}` and `{Other}` must be the same dim",
        label = "the dims differ"
    )]
    SameDim<Other, Op>
}
equivalent_dims!(SameDim, Op);

/// Lets a supertrait put a bound on a type other than `Self`.
pub trait Names<T> {
    type Given;
}

impl<S, T> Names<T> for S {
    type Given = T;
}
