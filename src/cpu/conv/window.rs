//! Loops over the positions of a sliding window.

/// Calls `visit` with each of `targets` and every `stride`th element of `sources`. The common
/// strides are constants, so that their loops vectorise.
#[inline(always)]
pub(crate) fn zip_strided<Target, Source: Copy>(
    targets: &mut [Target],
    sources: &[Source],
    stride: usize,
    visit: impl Fn(&mut Target, Source),
) {
    let Some((last, targets)) = targets.split_last_mut() else {
        return;
    };
    visit(last, sources[targets.len() * stride]);
    match stride {
        1 => targets
            .iter_mut()
            .zip(sources)
            .for_each(|(target, &x)| visit(target, x)),
        2 => targets
            .iter_mut()
            .zip(sources.as_chunks::<2>().0)
            .for_each(|(target, x)| visit(target, x[0])),
        _ => targets
            .iter_mut()
            .zip(sources.chunks(stride))
            .for_each(|(target, x)| visit(target, x[0])),
    }
}

/// The height and width in `sizes`. The height is 1 unless `axis_count` is 2.
#[inline(always)]
pub(crate) fn get_plane_sizes(sizes: &[usize], axis_count: usize) -> [usize; 2] {
    [
        if axis_count == 2 {
            sizes[sizes.len() - 2]
        } else {
            1
        },
        sizes[sizes.len() - 1],
    ]
}
