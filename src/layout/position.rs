//! Positions on an axis that count from either end.

/// A position between two elements, or at an end of the axis.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub(crate) offset: usize,
    pub(crate) is_from_end: bool,
}

impl Position {
    pub(crate) const START: Self = Self {
        offset: 0,
        is_from_end: false,
    };
    pub(crate) const END: Self = Self {
        offset: 0,
        is_from_end: true,
    };

    /// The number of elements before it, or `None` if it is outside an axis of this size.
    #[inline(always)]
    pub(crate) const fn resolve(self, size: usize) -> Option<usize> {
        match size.checked_sub(self.offset) {
            Some(rest) => Some(if self.is_from_end { rest } else { self.offset }),
            None => None,
        }
    }

    /// The index as a user writes it.
    pub(crate) fn to_signed(self, size: usize) -> i128 {
        match (self.is_from_end, self.offset) {
            (true, 0) => size as i128,
            (true, offset) => -(offset as i128),
            (false, offset) => offset as i128,
        }
    }
}
