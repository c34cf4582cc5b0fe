//! `einsum!`: from an equation to a typed call.

use crate::pattern::{Rule, Signature};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use std::collections::BTreeMap;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, LitStr, Result, Token};

/// The kernel's limit on the number of distinct indices in an equation.
const MAX_INDEX_COUNT: usize = 18;

/// The indices of one operand, or of the result.
struct Term {
    text: String,
    letters: Vec<char>,
    /// The number of letters before the `...`, if there is one.
    ellipsis: Option<usize>,
}

impl Term {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        let letters: Vec<char> = text.replacen("...", "", 1).chars().collect();
        match letters.iter().find(|letter| !letter.is_ascii_alphabetic()) {
            Some(other) => Err(format!(
                "`{other}` in `{text}` is neither a letter nor part of one `...`"
            )),
            None => Ok(Self {
                text: text.into(),
                letters,
                ellipsis: text.find("..."),
            }),
        }
    }

    fn count_leading_letters(&self) -> usize {
        self.ellipsis.unwrap_or(self.letters.len())
    }
}

fn parse(equation: &str, operand_count: usize) -> std::result::Result<(Vec<Term>, Term), String> {
    let equation: String = equation.split_whitespace().collect();
    let (left, right) = equation
        .split_once("->")
        .map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let inputs = left
        .split(',')
        .map(Term::parse)
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let mut counts = BTreeMap::new();
    inputs
        .iter()
        .flat_map(|term| &term.letters)
        .for_each(|&letter| *counts.entry(letter).or_insert(0) += 1);
    // As in NumPy: without `->`, the result has the indices that occur once, in alphabetical order.
    let unique_letters = counts
        .iter()
        .filter(|(_, count)| **count == 1)
        .map(|(letter, _)| letter);
    let output =
        Term::parse(right.unwrap_or(&format!("...{}", String::from_iter(unique_letters))))?;

    let repeated = output
        .letters
        .iter()
        .enumerate()
        .find(|(position, letter)| output.letters[..*position].contains(letter));
    if inputs.len() != operand_count {
        Err(format!(
            "the equation is for {} tensors, but the call has {operand_count}",
            inputs.len()
        ))
    } else if let Some(letter) = output
        .letters
        .iter()
        .find(|letter| !counts.contains_key(letter))
    {
        Err(format!("the result's index `{letter}` is in no operand"))
    } else if let Some((_, letter)) = repeated {
        Err(format!("the result has the index `{letter}` twice"))
    } else if counts.len() > MAX_INDEX_COUNT {
        Err(format!(
            "{} indices are more than the limit of {MAX_INDEX_COUNT}",
            counts.len()
        ))
    } else {
        Ok((inputs, output))
    }
}

pub fn einsum(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let equation: LitStr = input.parse()?;
    input.parse::<Option<Token![,]>>()?;
    let operands = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
    let (inputs, output) = parse(&equation.value(), operands.len())
        .map_err(|message| Error::new(equation.span(), format!("einsum: {message}")))?;

    let mut signature = Signature::new(library, "einsum");
    let shapes = signature.add_parameters(inputs.len());
    let mut dims = BTreeMap::<char, Ident>::new();
    let mut batch = None::<Ident>;
    for (term, shape) in inputs.iter().zip(&shapes) {
        signature.add_bound(quote!(#shape: #library::Shape));
        let middle = term.ellipsis.map(|_| signature.add_parameter());
        let term_dims = signature.bind_dims(
            shape,
            &term.text,
            [
                term.count_leading_letters(),
                term.letters.len() - term.count_leading_letters(),
            ],
            middle.as_ref(),
        );
        for (&letter, dim) in term.letters.iter().zip(term_dims) {
            let first = dims.entry(letter).or_insert(dim.clone());
            if *first != dim {
                signature.add_check(
                    make_same_index_rule(library, letter),
                    [quote!(#first), quote!(#dim), quote!(())],
                );
            }
        }
        batch = match (batch, middle) {
            (Some(batch), Some(middle)) => {
                let broadcast = signature.add_parameter();
                signature.add_check(
                    make_same_batch_rule(library),
                    [quote!(#batch), quote!(#middle), quote!(#broadcast)],
                );
                Some(broadcast)
            }
            (batch, middle) => batch.or(middle),
        };
    }

    let (front, back) = output.letters.split_at(output.count_leading_letters());
    let [front, back] = [front, back].map(|letters| letters.iter().map(|letter| &dims[letter]));
    let middle = batch
        .filter(|_| output.ellipsis.is_some())
        .map_or(quote!(()), |batch| quote!(#batch));
    let shape = [quote!((#(#front,)*)), middle, quote!((#(#back,)*))];

    let generate_term = |term: &Term| {
        let indices = term.letters.iter().map(|letter| {
            dims.keys()
                .position(|key| key == letter)
                .map(|position| position as u8)
        });
        let ellipsis = term
            .ellipsis
            .map_or(quote!(None), |position| quote!(Some(#position)));
        quote!(#library::__private::Term { indices: &[#(#indices),*], ellipsis: ::core::option::Option::#ellipsis })
    };
    let terms = inputs.iter().map(generate_term);
    let output = generate_term(&output);
    let names: Vec<_> = (0..inputs.len())
        .map(|index| format_ident!("x{index}"))
        .collect();
    let function = signature.into_function(
        quote!(#library::Number),
        quote!(#(#names: &#library::Tensor<#shapes, T, B>),*),
        shape,
        quote!(x0.__einsum(#library::__private::Einsum { inputs: &[#(#terms),*], output: #output }, [#(#names.__as_operand()),*])),
    );
    let operands = operands.iter();
    Ok(quote!(#function(#(&(#operands)),*)))
}

fn make_same_index_rule(library: &TokenTree, letter: char) -> Rule {
    Rule {
        name: "SameIndex",
        message: format!(
            "the index `{letter}` is `{{Self}}` in one place and `{{Other}}` in another"
        ),
        label: "the dims differ".into(),
        condition: quote!(This: #library::__private::Same<Other>),
        out: quote!(()),
    }
}

fn make_same_batch_rule(library: &TokenTree) -> Rule {
    Rule {
        name: "SameBatch",
        message: "cannot broadcast `{Self}` with `{Other}`, the axes of `...`".into(),
        label: "from the last axis backwards, dims must be the same or `One`".into(),
        condition: quote!(This: #library::rules::Broadcast<Other>),
        out: quote!(<This as #library::rules::Broadcast<Other>>::Out),
    }
}
