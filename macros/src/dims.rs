//! `dim!` and `shape!`: from size literals and expressions to their canonical types.

use proc_macro2::{Literal, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, LitInt, Result, Token, Type, braced, parenthesized, token};

/// The largest size whose canonical type is `Size<N>`.
pub const MAX_PLAIN_SIZE: u64 = 4096;

/// The name and the parameters of the canonical type of a size, or `None` from 10^12 on.
pub fn get_canonical_parts(size: u64) -> Option<(&'static str, Vec<u64>)> {
    let groups = |count: u32| {
        (0..count)
            .rev()
            .map(move |position| size / 1000u64.pow(position) % 1000)
    };
    Some(match size {
        1 => ("One", vec![]),
        0..=MAX_PLAIN_SIZE => ("Size", vec![size]),
        _ if size < 1_000_000 => ("Thousands", groups(2).collect()),
        _ if size < 1_000_000_000 => ("Millions", groups(3).collect()),
        _ if size < 1_000_000_000_000 => ("Billions", groups(4).collect()),
        _ => return None,
    })
}

/// The canonical type of `size`.
pub fn generate_dim_type(library: &TokenTree, size: u64, span: Span) -> Result<TokenStream> {
    let (name, groups) = get_canonical_parts(size)
        .ok_or_else(|| Error::new(span, format!("the size {size} is not below 10^12")))?;
    let name = Ident::new(name, span);
    let groups = groups.into_iter().map(Literal::u64_unsuffixed);
    Ok(quote_spanned!(span=> #library::#name<#(#groups),*>))
}

/// Parses a sum of products of dims.
pub fn dim(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let mut sum = parse_product(library, input)?;
    while let Some(plus) = input.parse::<Option<Token![+]>>()? {
        let term = parse_product(library, input)?;
        sum = quote_spanned!(plus.span=> <#sum as #library::rules::AddDim<#term>>::Out);
    }
    Ok(sum)
}

fn parse_product(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let span = input.span();
    let mut factors = vec![parse_operand(library, input)?];
    while input.parse::<Option<Token![*]>>()?.is_some() {
        factors.push(parse_operand(library, input)?);
    }
    Ok(match &factors[..] {
        [only] => only.clone(),
        _ => quote_spanned!(span=> <(#(#factors,)*) as #library::rules::Flatten>::Out),
    })
}

/// Parses a literal, a `{ constant expression }`, `const N`, a sum in parentheses, or a type.
fn parse_operand(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    if input.peek(token::Paren) {
        let content;
        parenthesized!(content in input);
        dim(library, &content)
    } else if input.peek(LitInt) {
        let size: LitInt = input.parse()?;
        generate_dim_type(library, size.base10_parse()?, size.span())
    } else if input.peek(token::Brace) {
        let content;
        braced!(content in input);
        let size: Expr = content.parse()?;
        Ok(quote!(#library::__dim_of_constant!(#size)))
    } else if input.parse::<Option<Token![const]>>()?.is_some() {
        let name: Ident = input.parse()?;
        Ok(quote!(#library::Size<{ #name }>))
    } else {
        let name = Type::without_plus(input)?;
        Ok(quote!(#name))
    }
}

pub fn shape(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let mut dims = vec![];
    while !input.is_empty() {
        dims.push(dim(library, input)?);
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(quote!((#(#dims,)*)))
}

/// The bytes of a name, as a type-level list. The line of the declaration follows, to order equal names.
pub fn sort_key(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let name = Ident::parse_any(input)?.unraw().to_string();
    let number = quote!(#library::__private::PlainNumber);
    let line = quote!((#number<0>, (#number<{ ::core::line!() as usize % 4096 }>, ())));
    let bytes = name.bytes().map(usize::from);
    Ok(bytes.rfold(line, |rest, byte| quote!((#number<#byte>, #rest))))
}
