//! `#[opaque]`: an impl whose unsatisfied where clauses are reported as one error on the trait.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemImpl, parse_quote};

/// If a trait has one candidate impl, rustc selects it without evaluating its where clauses, reports each
/// failed clause separately, and continues with the impl's associated types. With a second candidate, it
/// evaluates the clauses first and reports only the trait. So this adds a copy of `original` that never
/// applies.
pub fn opaque(original: &ItemImpl) -> TokenStream {
    let mut decoy = original.clone();
    let this = &original.self_ty;
    let (trait_path, _) = original
        .trait_
        .as_ref()
        .expect("#[opaque] requires a trait impl");
    let clauses = &mut decoy.generics.make_where_clause().predicates;
    // The `for<'never>` binder makes the unsatisfiable clause legal. The second clause assumes the trait, so
    // that rustc need not select between the two impls while it checks the copy.
    clauses.insert(0, parse_quote!(for<'never> &'never (): Never));
    clauses.push(parse_quote!(#this: #trait_path));
    quote! {
        #[diagnostic::do_not_recommend]
        #original
        const _: () = {
            pub trait Never {}

            #[doc(hidden)]
            #[diagnostic::do_not_recommend]
            #decoy
        };
    }
}
