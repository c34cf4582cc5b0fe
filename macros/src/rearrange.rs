//! `rearrange!`: from an einops pattern to a typed call.

use crate::dims::dim;
use crate::pattern::{Rule, Signature};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use std::collections::HashMap;
use syn::parse::ParseStream;
use syn::{Error, Expr, LitStr, Result, Token, parenthesized, token};

/// The names of the factors of one axis. An empty group is an axis of size 1.
type Group = Vec<String>;

/// `h = 12`, `h = Heads` or `h = Heads(count)`.
struct Hint {
    name: Ident,
    dim: TokenStream,
    size: Option<Expr>,
}

fn parse_side(side: &str) -> std::result::Result<Vec<Group>, String> {
    let mut groups = vec![];
    let mut open_group = None::<Group>;
    for token_text in side
        .replace('(', " ( ")
        .replace(')', " ) ")
        .split_whitespace()
    {
        let is_name = token_text.starts_with(char::is_alphabetic)
            && token_text.chars().all(|c| c.is_alphanumeric() || c == '_');
        match (token_text, &mut open_group) {
            ("(", None) => open_group = Some(vec![]),
            (")", Some(_)) => groups.extend(open_group.take()),
            ("1", None) => groups.push(vec![]),
            (name, Some(group)) if is_name => group.push(name.into()),
            (name, None) if is_name => groups.push(vec![name.into()]),
            _ => {
                return Err(format!(
                    "`{token_text}` does not belong there; write names, groups in parentheses, or `1`"
                ));
            }
        }
    }
    open_group.map_or(Ok(groups), |_| Err("a parenthesis is not closed".into()))
}

fn parse(pattern: &str, hints: &[Hint]) -> std::result::Result<[Vec<Group>; 2], String> {
    let (left, right) = pattern.split_once("->").ok_or("the pattern needs a `->`")?;
    let left = parse_side(left)?;
    let right = parse_side(right)?;
    let sides = [left.concat(), right.concat()];
    let occurs_once_per_side = |name: &String| {
        sides
            .iter()
            .all(|side| side.iter().filter(|other| *other == name).count() == 1)
    };
    if let Some(name) = sides
        .iter()
        .flatten()
        .find(|name| !occurs_once_per_side(name))
    {
        return Err(format!("`{name}` must be on each side exactly once"));
    }
    let is_hinted = |name: &String| hints.iter().any(|hint| hint.name == name);
    if let Some(group) = left.iter().find(|group| {
        (2..group.len()).contains(&group.iter().filter(|name| !is_hinted(name)).count())
    }) {
        return Err(format!(
            "give the dims of all but one of `({})`, as in `{} = 12`",
            group.join(" "),
            group[0]
        ));
    }
    let is_split = |hint: &Hint| {
        left.iter()
            .any(|group| group.len() > 1 && group.iter().any(|name| hint.name == name))
    };
    let is_merged = |hint: &Hint| {
        right
            .iter()
            .any(|group| group.len() > 1 && hint.name == group.join("_") && hint.size.is_none())
    };
    match hints
        .iter()
        .find(|hint| !is_split(hint) && !is_merged(hint))
    {
        Some(hint) => Err(format!(
            "`{}` is neither part of a group on the left nor a whole group on the right",
            hint.name
        )),
        None => Ok([left, right]),
    }
}

fn parse_hints(library: &TokenTree, input: ParseStream) -> Result<Vec<Hint>> {
    let mut hints = vec![];
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        let name = input.parse()?;
        input.parse::<Token![=]>()?;
        let dim = dim(library, input)?;
        let mut size = None;
        if input.peek(token::Paren) {
            let content;
            parenthesized!(content in input);
            size = Some(content.parse()?);
        }
        hints.push(Hint { name, dim, size });
    }
    Ok(hints)
}

pub fn rearrange(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let tensor: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern: LitStr = input.parse()?;
    let text = pattern.value();
    let hints = parse_hints(library, input)?;
    let [left, right] = parse(&text, &hints)
        .map_err(|message| Error::new(pattern.span(), format!("rearrange: {message}")))?;

    let mut signature = Signature::new(library, "rearrange");
    let shape = signature.add_parameter();
    let hint_types = signature.add_parameters(hints.len());
    signature.add_bound(quote!(#shape: #library::Shape #(, #hint_types: #library::Dim)*));
    let mut dims: HashMap<String, Ident> = hints
        .iter()
        .map(|hint| hint.name.to_string())
        .zip(hint_types.clone())
        .collect();
    let generate_tuple = |dims: &HashMap<String, Ident>, group: &Group| {
        let known_dims = group.iter().filter_map(|name| dims.get(name));
        quote!((#(#known_dims,)*))
    };

    let input_dims = signature.bind_dims(
        &shape,
        text.split("->").next().unwrap_or_default().trim(),
        [left.len(), 0],
        None,
    );
    let mut factor_names = vec![];
    for (group, axis_dim) in left.iter().zip(input_dims) {
        let parts = generate_tuple(&dims, group);
        match group.iter().find(|name| !dims.contains_key(*name)) {
            Some(name) if group.len() == 1 => drop(dims.insert(name.clone(), axis_dim)),
            Some(_) if group.iter().all(|name| !dims.contains_key(name)) => {
                let factors = signature.add_parameters(group.len());
                signature.add_check(
                    make_factors_rule(library, group),
                    [quote!(#axis_dim), quote!(()), quote!((#(#factors,)*))],
                );
                dims.extend(group.iter().cloned().zip(factors));
                factor_names.extend(group);
            }
            Some(name) => {
                let rest = signature.add_parameter();
                signature.add_check(
                    make_quotient_rule(library, group),
                    [quote!(#axis_dim), parts, quote!(#rest)],
                );
                dims.insert(name.clone(), rest);
            }
            None => signature.add_check(
                make_product_rule(library, group),
                [quote!(#axis_dim), parts, quote!(())],
            ),
        }
    }
    let mut axes = vec![];
    for group in &right {
        let parts = generate_tuple(&dims, group);
        axes.push(match dims.get(&group.join("_")) {
            Some(dim) if group.len() == 1 => dim.clone(),
            Some(dim) if hints.iter().any(|hint| hint.name == group.join("_")) => {
                signature.add_check(
                    make_product_rule(library, group),
                    [quote!(#dim), parts, quote!(())],
                );
                dim.clone()
            }
            _ => {
                let axis_dim = signature.add_parameter();
                signature.add_check(
                    make_merged_rule(library, group),
                    [parts, quote!(()), quote!(#axis_dim)],
                );
                axis_dim
            }
        });
    }

    let names = left.concat();
    let arguments: Vec<_> = (0..hints.len())
        .map(|index| format_ident!("hint{index}"))
        .collect();
    let order = right
        .concat()
        .into_iter()
        .map(|name| names.iter().position(|other| *other == name));
    let sizes = names.iter().map(
        |name| match hints.iter().position(|hint| hint.name == name) {
            Some(index) => {
                let argument = &arguments[index];
                let dim = &hint_types[index];
                quote!(#argument.map(#library::Dim::size).or(<#dim as #library::Dim>::STATIC))
            }
            None if factor_names.contains(&name) => {
                let dim = &dims[name];
                quote!(<#dim as #library::Dim>::STATIC)
            }
            None => quote!(::core::option::Option::None),
        },
    );
    let name_dims: Vec<_> = names.iter().map(|name| &dims[name]).collect();
    signature.add_bound(quote!(#shape: ::core::marker::Sized #(, #name_dims: #library::Dim)*));
    let [split, merge] = [&left, &right].map(|side| side.iter().map(Vec::len));
    let function = signature.into_function(
        quote!(#library::Element),
        // The dims come first, so that they are known when the checks on the shape begin.
quote!(#(#[allow(unused_variables)] #arguments: ::core::option::Option<#hint_types>,)* x: &#library::Tensor<#shape, T, B>),
        [quote!((#(#axes,)*)), quote!(()), quote!(())],
        quote!(x.__rearrange(&#library::__private::Pattern { text: #text, split: &[#(#split),*], order: [#(#order),*], merge: &[#(#merge),*] }, [#(#sizes),*], const { &[#(<#name_dims as #library::Dim>::INFO),*] })),
    );
    let values = hints.iter().map(|Hint { dim, size, .. }| match size {
        Some(size) => quote!(::core::option::Option::Some(#dim(#size))),
        None => quote!(::core::option::Option::<#dim>::None),
    });
    Ok(quote!(#function(#(#values,)* &(#tensor))))
}

fn make_product_rule(library: &TokenTree, group: &Group) -> Rule {
    Rule {
        name: "Product",
        message: format!(
            "`({})` is `{{Self}}`, which is not the product of `{{Other}}`",
            group.join(" ")
        ),
        label: "the sizes must multiply; generic dims need a `Factors` bound".into(),
        condition: quote!(Other: #library::rules::MultipliesTo<This>),
        out: quote!(()),
    }
}

fn make_factors_rule(library: &TokenTree, group: &Group) -> Rule {
    let count = group.len();
    Rule {
        name: "Factors",
        message: format!(
            "`({})` is `{{Self}}`, which is not a product of {count} dims",
            group.join(" ")
        ),
        label: format!(
            "give the dims of all but one part, as in `{} = 12`",
            group[0]
        ),
        condition: quote!(This: #library::rules::HasFactors<#count>),
        out: quote!(<This as #library::rules::HasFactors<#count>>::Out),
    }
}

fn make_quotient_rule(library: &TokenTree, group: &Group) -> Rule {
    Rule {
        name: "Quotient",
        message: format!(
            "`({})` is `{{Self}}`, which is not a multiple of `{{Other}}`",
            group.join(" ")
        ),
        label: "the sizes must divide; for generic dims, give every part".into(),
        condition: quote!(This: #library::rules::MultipleOf<Other>),
        out: quote!(<This as #library::rules::MultipleOf<Other>>::Out),
    }
}

fn make_merged_rule(library: &TokenTree, group: &Group) -> Rule {
    Rule {
        name: "Merged",
        message: format!(
            "cannot multiply the sizes `{{Self}}` of `({})` here",
            group.join(" ")
        ),
        label: format!(
            "if a dim is generic, name the result, as in `{} = Embed`",
            group.join("_")
        ),
        condition: quote!(This: #library::rules::Flatten),
        out: quote!(<This as #library::rules::Flatten>::Out),
    }
}
