//! The equation of an `einsum!`, as plain data.

use super::{MAX_RANK, Sizes};

/// The maximum number of distinct letters in an equation. They are numbered from 0; the axes of `...`
/// follow, last axis first.
pub(crate) const MAX_LETTERS: usize = 18;
pub(crate) const INDICES: usize = MAX_LETTERS + MAX_RANK;

/// The indices of one operand, or of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// The letters, by number.
    pub indices: &'static [u8],
    /// How many letters come before the `...`, if there is one.
    pub ellipsis: Option<usize>,
}

impl Term {
    /// The index of each axis of a tensor of this rank.
    #[inline]
    pub(crate) fn of_axes(self, rank: usize) -> Sizes {
        let (before_ellipsis, after_ellipsis) = self
            .indices
            .split_at(self.ellipsis.unwrap_or(self.indices.len()));
        let letters = |letters: &'static [u8]| letters.iter().map(|&letter| usize::from(letter));
        Sizes::collect(
            letters(before_ellipsis)
                .chain((MAX_LETTERS..MAX_LETTERS + rank - self.indices.len()).rev())
                .chain(letters(after_ellipsis)),
        )
    }
}

/// An equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Einsum {
    /// One term for each operand.
    pub inputs: &'static [Term],
    /// The term of the result.
    pub output: Term,
}

impl Einsum {
    /// The size of each index. Those that are unused have size 1.
    #[inline]
    pub(crate) fn extents<'a>(self, operands: impl Iterator<Item = &'a Sizes>) -> [usize; INDICES] {
        let mut extents = [1; INDICES];
        for (term, sizes) in self.inputs.iter().zip(operands) {
            for (&index, &size) in term
                .of_axes(sizes.rank())
                .iter()
                .zip(sizes.iter())
                .filter(|(_, size)| **size != 1)
            {
                extents[index] = size;
            }
        }
        extents
    }
}
