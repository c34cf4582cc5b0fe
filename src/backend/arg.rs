//! An operand as the caller passed it.

pub enum Arg<'a, Data, T> {
    Borrowed(&'a Data),
    /// The caller no longer uses it, so the result may reuse its buffer.
    Owned(&'a mut Data),
    Scalar(&'a T),
}

/// An operand of a backend that turns each op into IR: a tensor with its declared dims, or a number.
#[cfg(feature = "std")]
pub enum OpRef<'a, Data, T> {
    Tensor(&'a Data, &'static [crate::shape::DimInfo]),
    Scalar(&'a T),
}

#[cfg(feature = "std")]
impl<Data, T> Clone for OpRef<'_, Data, T> {
    fn clone(&self) -> Self {
        *self
    }
}

#[cfg(feature = "std")]
impl<Data, T> Copy for OpRef<'_, Data, T> {}
