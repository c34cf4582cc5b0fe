//! A type-level `bool`.

pub trait Condition {
    type Choose<Then, Else>;
}

pub struct Yes;
pub struct No;

impl Condition for Yes {
    type Choose<Then, Else> = Then;
}

impl Condition for No {
    type Choose<Then, Else> = Else;
}

pub type Choose<If, Then, Else> = <If as Condition>::Choose<Then, Else>;
