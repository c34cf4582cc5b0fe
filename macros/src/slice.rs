//! `slice!`: from NumPy's subscripts to a chain of views, one for each axis.

use crate::dims::generate_dim_type;
use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, ExprRange, ExprUnary, Lit, RangeLimits, Result, Token, UnOp};

enum Subscript {
    NewAxis(Span),
    /// An index or a range, and the step of a range.
    Select(Box<Expr>, Option<Box<Expr>>),
}

/// A literal or a `{ constant }`, with its sign.
struct StaticNumber {
    magnitude: Magnitude,
    is_negative: bool,
    span: Span,
}

enum Magnitude {
    Literal(u64),
    Constant(TokenStream),
}

/// Removes the invisible group around an expression that another macro passed on.
fn unwrap_group(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => unwrap_group(&group.expr),
        _ => expression,
    }
}

impl StaticNumber {
    fn parse(expression: &Expr) -> Option<Self> {
        let (operand, has_minus) = match unwrap_group(expression) {
            Expr::Unary(ExprUnary {
                op: UnOp::Neg(_),
                expr,
                ..
            }) => (unwrap_group(expr), true),
            other => (other, false),
        };
        let (magnitude, is_negative) = match operand {
            Expr::Lit(ExprLit {
                lit: Lit::Int(literal),
                ..
            }) => {
                let value: i64 = literal.base10_parse().ok()?;
                let is_negative = value != 0 && has_minus != (value < 0);
                (Magnitude::Literal(value.unsigned_abs()), is_negative)
            }
            Expr::Block(block) => {
                let statements = &block.block.stmts;
                (Magnitude::Constant(quote!((#(#statements)*))), has_minus)
            }
            _ => return None,
        };
        Some(Self {
            magnitude,
            is_negative,
            span: expression.span(),
        })
    }

    /// The dim for the magnitude of this number plus `increment`, which is 0 or 1.
    fn generate_dim(&self, library: &TokenTree, increment: i8) -> Result<TokenStream> {
        let change = if self.is_negative {
            -increment
        } else {
            increment
        };
        match &self.magnitude {
            Magnitude::Literal(value) => generate_dim_type(
                library,
                value.saturating_add_signed(change.into()),
                self.span,
            ),
            Magnitude::Constant(value) => Ok(quote!(
                #library::__dim_of_constant!(usize::strict_add_signed(#value, #change as isize))
            )),
        }
    }

    fn generate_position(&self, library: &TokenTree, increment: i8) -> Result<TokenStream> {
        let offset = self.generate_dim(library, increment)?;
        Ok(match self.is_negative {
            true => quote_spanned!(self.span=> #library::__private::FromEnd<#offset>),
            false => quote_spanned!(self.span=> #library::__private::FromStart<#offset>),
        })
    }
}

/// The call for a range whose bounds and step are all static, or `None` if one is not.
fn generate_static_range(
    library: &TokenTree,
    range: &ExprRange,
    step: Option<&Expr>,
) -> Result<Option<TokenStream>> {
    let parts = [range.start.as_deref(), range.end.as_deref(), step];
    let [start, end, step] = parts.map(|part| part.map(StaticNumber::parse));
    let all = [&start, &end, &step];
    if all.iter().any(|part| matches!(part, Some(None))) || all.iter().all(|part| part.is_none()) {
        return Ok(None);
    }
    let [start, end, step] = [start, end, step].map(Option::flatten);
    let is_reversed = step.as_ref().is_some_and(|step| step.is_negative);
    if let Some(StaticNumber {
        magnitude: Magnitude::Literal(magnitude),
        span,
        ..
    }) = step
    {
        if magnitude == 0 {
            return Err(Error::new(span, "slice: the step must not be 0"));
        } else if magnitude == 1 && is_reversed && start.is_none() && end.is_none() {
            return Ok(Some(quote_spanned!(span=> reverse())));
        }
    }
    let span = range.span();
    let is_inclusive = matches!(range.limits, RangeLimits::Closed(_));
    let start = start.map_or(
        Ok(quote_spanned!(span=> #library::__private::FromStart<#library::Size<0>>)),
        |start| start.generate_position(library, 0),
    )?;
    let end = end.map_or(
        Ok(quote_spanned!(span=> #library::__private::FromEnd<#library::Size<0>>)),
        |end| end.generate_position(library, is_inclusive.into()),
    )?;
    let step = step.map_or(Ok(quote!(#library::One)), |step| {
        step.generate_dim(library, 0)
    })?;
    Ok(Some(
        quote_spanned!(span=> take_static_range::<#start, #end, #step>(#is_reversed)),
    ))
}

/// Builds the calls, and the statements that evaluate their arguments in the order in which they are written.
struct Generator<'a> {
    library: &'a TokenTree,
    bindings: Vec<TokenStream>,
}

impl Generator<'_> {
    fn bind(&mut self, value: &Expr) -> Ident {
        let span = Span::mixed_site().located_at(value.span());
        let name = Ident::new(&format!("subscript{}", self.bindings.len()), span);
        self.bindings.push(quote!(let #name = #value;));
        name
    }

    /// The calls that apply `subscript` at the axis `position`.
    fn generate_step(&mut self, subscript: &Subscript, position: i8) -> Result<TokenStream> {
        let library = self.library;
        let position = Literal::i8_unsuffixed(position);
        let (expression, step) = match subscript {
            Subscript::NewAxis(span) => {
                return Ok(quote_spanned!(*span=> .unsqueeze::<#library::Axis<#position>>()));
            }
            Subscript::Select(expression, step) => (unwrap_group(expression), step.as_deref()),
        };
        let span = expression.span();
        let static_call = match (expression, StaticNumber::parse(expression), step) {
            (Expr::Range(range), ..) => generate_static_range(library, range, step)?,
            (_, Some(index), None) => {
                let index = index.generate_position(library, 0)?;
                Some(quote_spanned!(span=> take_static_index::<#index>()))
            }
            _ => None,
        };
        let call = static_call.unwrap_or_else(|| {
            let value = self.bind(expression);
            match step.map(|step| self.bind(step)) {
                Some(step) => quote_spanned!(span=> take_steps(#value, #step)),
                None => quote_spanned!(span=> take_subscript(#value)),
            }
        });
        Ok(quote_spanned!(span=> .__slice_axis::<#library::Axis<#position>>().#call))
    }
}

/// The subscripts before `...`, and those after it.
fn parse_subscripts(input: ParseStream) -> Result<[Vec<Subscript>; 2]> {
    let mut sides = [vec![], vec![]];
    let mut side = 0;
    while !input.is_empty() {
        input.parse::<Token![,]>()?;
        if input.is_empty() {
            break;
        } else if let Some(ellipsis) = input.parse::<Option<Token![...]>>()? {
            if side == 1 {
                return Err(Error::new_spanned(
                    ellipsis,
                    "slice: only one `...` is allowed",
                ));
            }
            side = 1;
            continue;
        }
        let expression: Expr = input.parse()?;
        if count_source_axes(&sides[0]) + count_source_axes(&sides[1]) > 6 || sides[side].len() > 12
        {
            return Err(Error::new_spanned(
                expression,
                "slice: a shape has at most six axes",
            ));
        }
        sides[side].push(if expression.to_token_stream().to_string() == "NewAxis" {
            Subscript::NewAxis(expression.span())
        } else {
            let has_step = input.parse::<Option<Token![;]>>()?.is_some();
            Subscript::Select(
                expression.into(),
                has_step.then(|| input.parse()).transpose()?,
            )
        });
    }
    Ok(sides)
}

fn count_source_axes(subscripts: &[Subscript]) -> i8 {
    let selections = subscripts
        .iter()
        .filter(|subscript| matches!(subscript, Subscript::Select(..)));
    selections.count() as i8
}

pub fn slice(library: &TokenTree, input: ParseStream) -> Result<TokenStream> {
    let tensor: Expr = input.parse()?;
    let [front, back] = parse_subscripts(input)?;
    let mut generator = Generator {
        library,
        bindings: vec![],
    };
    // Each side starts at its inner end, so that removing or adding an axis moves none that is still to come.
    let mut steps = (0..front.len())
        .map(|index| generator.generate_step(&front[index], count_source_axes(&front[..index])))
        .collect::<Result<Vec<_>>>()?;
    let front_count = count_source_axes(&front);
    let back_count = count_source_axes(&back);
    // The two sides must not overlap. `...` alone keeps every axis.
    if front_count > 0 && back_count > 0 {
        let last = Literal::i8_unsuffixed(front_count + back_count - 1);
        steps.push(quote!(.__slice_axis::<#library::Axis<#last>>().take_subscript(..)));
    } else if front.is_empty() && back.is_empty() {
        steps.push(quote!(.__slice_all()));
    }
    steps.reverse();
    for (index, subscript) in back.iter().enumerate() {
        steps.push(generator.generate_step(subscript, -1 - count_source_axes(&back[index + 1..]))?);
    }
    let bindings = generator.bindings;
    let view = Ident::new("view", Span::mixed_site());
    Ok(quote!({
        #[allow(unused_imports)]
        use #library::{ViewOps as _, __private::{SliceAll as _, SliceAnyDim as _, SliceAxis as _}};
        // Clippy reports `1..-n` as an empty range.
        #(#[allow(clippy::reversed_empty_ranges)] #bindings)*
        let #view = (#tensor) #(#steps)*;
        #view
    }))
}
