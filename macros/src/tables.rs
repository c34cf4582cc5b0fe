//! The rows of the `for_each!` tables. The impls that they instantiate are next to their traits.

use crate::dims::{MAX_PLAIN_SIZE, get_canonical_parts};
use std::fmt::Display;
use std::ops::Range;

const MAX_RANK: usize = 6;

pub fn generate_rows(table: &str) -> Vec<String> {
    let ranks = 0..=MAX_RANK;
    match table {
        "rank" => ranks.map(format_rank_row).collect(),
        "axis" => ranks
            .flat_map(|r| (0..r).map(move |position| format_axis_row(r, position)))
            .collect(),
        "axis_set" => ranks
            .flat_map(|r| (0..1 << r).map(move |set| format_axis_set_row(r, set)))
            .collect(),
        "axis_tuple" => ranks.skip(1).map(format_axis_tuple_row).collect(),
        "mark" => (0..MAX_RANK).map(format_mark_row).collect(),
        "rank_pair" => ranks
            .flat_map(|l| (0..=MAX_RANK).map(move |r| format_rank_pair_row(l, r)))
            .collect(),
        "cut" => ranks
            .flat_map(|r| (0..=r).map(move |position| format_cut_row(r, position)))
            .collect(),
        "size" => (0..=MAX_PLAIN_SIZE).map(format_size_row).collect(),
        "byte" => (0..256)
            .map(|size| format!("typenum::U{size}, {}", format_dim(size)))
            .collect(),
        "group" => (0..1000).map(format_group_row).collect(),
        _ => panic!("there is no table `{table}`"),
    }
}

fn format_list(separator: &str, items: impl IntoIterator<Item: Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    format!("[{}]", items.join(separator))
}

fn format_names(prefix: &str, numbers: Range<usize>) -> String {
    format_list(" ", numbers.map(|number| format!("{prefix}{number}")))
}

fn format_rank_row(rank: usize) -> String {
    format!(
        "{rank} {}",
        format_list(",", (0..rank).map(|i| format!("D{i} {i}")))
    )
}

fn format_axis_row(rank: usize, position: usize) -> String {
    let before = format_names("D", 0..position);
    let after = format_names("D", position + 1..rank);
    format!(
        "{before} D{position} {after} {position} -{}",
        rank - position
    )
}

fn format_axis_set_row(rank: usize, set: u32) -> String {
    let is_selected = |axis: usize| set >> axis & 1 == 1;
    let flags = format_list(" ", (0..rank).map(is_selected));
    let rest = format_list(
        " ",
        (0..rank)
            .filter(|&i| !is_selected(i))
            .map(|i| format!("D{i}")),
    );
    let kept = (0..rank).map(|i| {
        if is_selected(i) {
            "One".into()
        } else {
            format!("D{i}")
        }
    });
    format!(
        "{rank} {} {flags} {set} {rest} {}",
        format_names("D", 0..rank),
        format_list(" ", kept)
    )
}

fn format_axis_tuple_row(len: usize) -> String {
    let steps = (0..len).map(|i| format!("A{i} W{i} P{i} M{i} M{}", i + 1));
    format!("{} M0 M{len}", format_list(",", steps))
}

fn format_mark_row(position: usize) -> String {
    format!(
        "{} {position} {}",
        format_names("D", 0..position),
        format_names("D", position + 1..MAX_RANK)
    )
}

fn format_rank_pair_row(left: usize, right: usize) -> String {
    let paired = left.min(right);
    let unpaired = if left > right {
        format_names("D", 0..left - paired)
    } else {
        format_names("E", 0..right - paired)
    };
    let pairs = (0..paired).map(|i| format!("D{} E{}", left - paired + i, right - paired + i));
    format!(
        "{} {} {unpaired} {}",
        format_names("D", 0..left),
        format_names("E", 0..right),
        format_list(",", pairs)
    )
}

fn format_cut_row(rank: usize, position: usize) -> String {
    format!(
        "{position} {} {} {}",
        format_names("D", 0..position),
        rank - position,
        format_names("D", position..rank)
    )
}

fn format_dim(size: u64) -> String {
    let (name, groups) = get_canonical_parts(size).expect("the table's sizes are below 10^12");
    let groups: Vec<_> = groups.iter().map(u64::to_string).collect();
    format!("{name}<{}>", groups.join(","))
}

fn format_size_row(size: u64) -> String {
    // typenum names the numbers up to 1024.
    let number = match size {
        ..=1024 => format!("typenum::U{size}"),
        _ => format!(
            "UInt<UInt<typenum::U{}, B{}>, B{}>",
            size / 4,
            size / 2 % 2,
            size % 2
        ),
    };
    format!(
        "{size} {number}, {}, {}",
        format_dim(2 * size),
        format_dim(2 * size + 1)
    )
}

fn format_group_row(group: u32) -> String {
    let carry = 2 * group / 1000;
    let even = 2 * group % 1000;
    format!("{group} B{carry} {even} {}", even + 1)
}
