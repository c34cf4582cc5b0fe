//! Brackets, line breaks and ellipses.

use super::columns::Columns;
use crate::element::Element;
use crate::layout::MAX_RANK;
use crate::storage::Strided;
use core::fmt::{self, Formatter};

// NumPy's defaults.
const SUMMARY_THRESHOLD: usize = 1000;
const EDGE_ITEM_COUNT: usize = 3;
const LINE_WIDTH: usize = 75;

pub(crate) fn write_display<T: Element>(f: &mut Formatter, x: Strided<T>) -> fmt::Result {
    let style = Style {
        separator: "",
        indent: 0,
        summarizes: !f.alternate(),
    };
    Printer::new(x, style, f.precision()).write(f)
}

pub(crate) fn write_debug<T: Element>(
    f: &mut Formatter,
    x: Strided<T>,
    shape: &dyn fmt::Display,
) -> fmt::Result {
    const OPENING: &str = "tensor(";
    f.write_str(OPENING)?;
    let style = Style {
        separator: ",",
        indent: OPENING.len(),
        summarizes: true,
    };
    Printer::new(x, style, f.precision()).write(f)?;
    match T::DTYPE {
        Some(dtype) => write!(f, ", shape={shape}, dtype={dtype})"),
        None => write!(f, ", shape={shape})"),
    }
}

#[derive(Clone, Copy)]
struct Style {
    separator: &'static str,
    indent: usize,
    summarizes: bool,
}

struct Printer<'a, T> {
    x: Strided<'a, T>,
    style: Style,
    columns: Columns,
}

/// The printed indices of an axis of `size` elements. `None` stands for the ellipsis.
fn list_shown_indices(
    size: usize,
    summarizes: bool,
) -> impl Iterator<Item = Option<usize>> + Clone {
    let (head, tail) = if summarizes && size > 2 * EDGE_ITEM_COUNT {
        (EDGE_ITEM_COUNT, size - EDGE_ITEM_COUNT)
    } else {
        (size, size)
    };
    (0..head)
        .map(Some)
        .chain((head < tail).then_some(None))
        .chain((tail..size).map(Some))
}

fn visit_shown<T: Element>(
    x: Strided<T>,
    summarizes: bool,
    index: &mut [usize],
    axis: usize,
    visit: &mut dyn FnMut(T),
) {
    let Some(&size) = x.sizes().get(axis) else {
        return visit(*x.get(index).expect("`index` is within the shape"));
    };
    for position in list_shown_indices(size, summarizes).flatten() {
        index[axis] = position;
        visit_shown(x, summarizes, index, axis + 1, visit);
    }
}

impl<'a, T: Element> Printer<'a, T> {
    fn new(x: Strided<'a, T>, mut style: Style, precision: Option<usize>) -> Self {
        style.summarizes &= x.layout().len() > SUMMARY_THRESHOLD;
        let columns = Columns::fit(precision, |visit| {
            if !x.layout().is_empty() {
                visit_shown(
                    x,
                    style.summarizes,
                    &mut [0; MAX_RANK][..x.sizes().rank()],
                    0,
                    visit,
                );
            }
        });
        Self { x, style, columns }
    }

    fn write(&self, f: &mut Formatter) -> fmt::Result {
        match self.x.get(&[]) {
            Some(scalar)
                if self.style.indent == 0 && f.precision().is_none() && self.columns.is_real() =>
            {
                write!(f, "{scalar:?}")
            }
            _ if self.x.layout().is_empty() => f.write_str("[]"),
            _ => self.write_axis(f, &mut [0; MAX_RANK][..self.x.sizes().rank()], 0),
        }
    }

    fn write_axis(&self, f: &mut Formatter, index: &mut [usize], axis: usize) -> fmt::Result {
        let Some(&size) = self.x.sizes().get(axis) else {
            return self
                .columns
                .write(f, *self.x.get(index).expect("`index` is within the shape"));
        };
        let Style {
            separator,
            summarizes,
            ..
        } = self.style;
        let indent = self.style.indent + axis + 1;
        let inner_rank = index.len() - axis - 1;
        // Each closing bracket and the `)` of `Debug` counts toward the line width.
        let limit = LINE_WIDTH - index.len() - separator.len();
        let mut column = indent;
        f.write_str("[")?;
        for (item_index, position) in list_shown_indices(size, summarizes).enumerate() {
            let width = position.map_or(3, |_| self.columns.width());
            if item_index > 0 {
                column += separator.len() + 1;
                f.write_str(separator)?;
                if inner_rank > 0 || column + width > limit {
                    write!(
                        f,
                        "{:\n<breaks$}{:indent$}",
                        "",
                        "",
                        breaks = inner_rank.max(1)
                    )?;
                    column = indent;
                } else {
                    f.write_str(" ")?;
                }
            }
            column += width;
            match position {
                Some(position) => {
                    index[axis] = position;
                    self.write_axis(f, index, axis + 1)?;
                }
                None => f.write_str("...")?,
            }
        }
        f.write_str("]")
    }
}
