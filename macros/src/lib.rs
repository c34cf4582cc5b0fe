//! The procedural macros of `shapewise`. Use them through that crate, which documents them.
//!
//! Each public macro receives the library's `$crate` as its first token, so it works if the dependency is renamed.

mod dims;
mod einsum;
mod literal;
mod manifest;
mod module;
mod opaque;
mod pattern;
mod rearrange;
mod slice;
mod tables;

use proc_macro::TokenStream;
use proc_macro2::{TokenStream as Tokens, TokenTree};
use syn::parse::{ParseStream, Parser};

/// Runs a macro whose input starts with the path of the library.
fn expand(
    input: TokenStream,
    body: fn(&TokenTree, ParseStream) -> syn::Result<Tokens>,
) -> TokenStream {
    let parser = |input: ParseStream| body(&input.parse()?, input);
    parser
        .parse(input)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// See `shapewise::dim!`.
#[proc_macro]
pub fn dim(input: TokenStream) -> TokenStream {
    expand(input, dims::dim)
}

/// See `shapewise::shape!`.
#[proc_macro]
pub fn shape(input: TokenStream) -> TokenStream {
    expand(input, dims::shape)
}

/// The key by which a dim of `shapewise::dims!` is sorted in a sum.
#[proc_macro]
pub fn sort_key(input: TokenStream) -> TokenStream {
    expand(input, dims::sort_key)
}

/// See `shapewise::slice!`.
#[proc_macro]
pub fn slice(input: TokenStream) -> TokenStream {
    expand(input, slice::slice)
}

/// See `shapewise::tensor!`.
#[proc_macro]
pub fn tensor(input: TokenStream) -> TokenStream {
    expand(input, literal::tensor)
}

/// See `shapewise::rearrange!`.
#[proc_macro]
pub fn rearrange(input: TokenStream) -> TokenStream {
    expand(input, rearrange::rearrange)
}

/// See `shapewise::einsum!`.
#[proc_macro]
pub fn einsum(input: TokenStream) -> TokenStream {
    expand(input, einsum::einsum)
}

/// See the trait `shapewise::Module`.
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(input: TokenStream) -> TokenStream {
    module::derive(&syn::parse_macro_input!(input))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Hides an impl's where clauses from errors: if one fails, the error is the trait's own message.
#[proc_macro_attribute]
pub fn opaque(_: TokenStream, item: TokenStream) -> TokenStream {
    opaque::opaque(&syn::parse_macro_input!(item)).into()
}

/// `for_each!(table, rule)` calls the macro `rule!` once for each row of a table.
///
/// | table | one of its calls |
/// |---|---|
/// | `rank` | `rule!(2 [D0 0, D1 1])` |
/// | `axis` | `rule!([D0] D1 [D2] 1 -2)`: the dims before, the dim, those after, both positions |
/// | `axis_set` | `rule!(2 [D0 D1] [false true] 0b10 [D0] [D0 One])`: the reduced shape, and with keepdim |
/// | `axis_tuple` | `rule!([A0 W0 P0 M0 M1, A1 W1 P1 M1 M2] M0 M2)`: a sequence of masks |
/// | `mark` | `rule!([D0] 1 [D2 D3 D4 D5])` |
/// | `rank_pair` | `rule!([D0 D1] [E0] [D0] [D1 E0])`: the unpaired dims, then the paired |
/// | `cut` | `rule!(1 [D0] 2 [D1 D2])` |
/// | `size` | `rule!(768 typenum::U768, Size<1536>, Size<1537>)` |
/// | `byte` | `rule!(typenum::U200, Size<200>)` |
/// | `group` | `rule!(768 B1 536 537)`: the carry and the two results of doubling |
#[proc_macro]
pub fn for_each(input: TokenStream) -> TokenStream {
    let input = input.to_string();
    let (table, rule) = input
        .split_once(',')
        .expect("for_each! takes `table, rule`");
    let calls = tables::generate_rows(table.trim())
        .into_iter()
        .map(|row| format!("{rule}!({row});"));
    calls
        .collect::<String>()
        .parse()
        .expect("the generated calls are valid tokens")
}
