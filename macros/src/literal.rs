//! `tensor!`: a nested array literal, whose shape is inferred from the brackets.

use crate::dims::generate_dim_type;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprLit, Lit, Result, Token};

type Rows = Punctuated<Expr, Token![,]>;

pub fn tensor(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let rows = Rows::parse_terminated(input)?;
    let mut elements = vec![];
    let dims = flatten(&rows, &mut elements)?
        .into_iter()
        .map(|size| generate_dim_type(library, size as u64, Span::call_site()))
        .collect::<Result<Vec<_>>>()?;
    // Without an annotation, Rust would infer `f64` for unsuffixed float literals.
    let element = match elements.first() {
        Some(_) if elements.iter().all(|element| is_unsuffixed_float(element)) => quote!(f32),
        _ => quote!(_),
    };
    Ok(quote!(#library::Tensor::<(#(#dims,)*), #element>::__from_literal(&[#(#elements),*])))
}

/// Collects the elements in row-major order and returns the shape.
fn flatten<'a>(rows: &'a Rows, elements: &mut Vec<&'a Expr>) -> Result<Vec<usize>> {
    let mut first = None;
    for row in rows {
        let shape = flatten_row(row, elements)?;
        let first = first.get_or_insert_with(|| shape.clone());
        if *first != shape {
            let message =
                format!("tensor!: this row has shape {shape:?} but the first has {first:?}");
            return Err(Error::new_spanned(row, message));
        }
    }
    Ok([vec![rows.len()], first.unwrap_or_default()].concat())
}

fn flatten_row<'a>(row: &'a Expr, elements: &mut Vec<&'a Expr>) -> Result<Vec<usize>> {
    match row {
        Expr::Array(array) => flatten(&array.elems, elements),
        Expr::Group(group) => flatten_row(&group.expr, elements),
        element => {
            elements.push(element);
            Ok(vec![])
        }
    }
}

fn is_unsuffixed_float(element: &Expr) -> bool {
    match element {
        Expr::Unary(negated) => is_unsuffixed_float(&negated.expr),
        Expr::Paren(inner) => is_unsuffixed_float(&inner.expr),
        Expr::Group(inner) => is_unsuffixed_float(&inner.expr),
        Expr::Binary(pair) => is_unsuffixed_float(&pair.left) && is_unsuffixed_float(&pair.right),
        Expr::Lit(ExprLit {
            lit: Lit::Float(float),
            ..
        }) => float.suffix().is_empty(),
        _ => false,
    }
}
