//! Code generation shared by `rearrange!` and `einsum!`. Each expands to a local function whose signature
//! encodes the pattern, with local traits whose error messages quote it.

use crate::opaque::opaque;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::parse_quote;

/// One requirement of a pattern, on the types `This` and `Other`.
pub struct Rule {
    pub name: &'static str,
    pub message: String,
    pub label: String,
    /// A where clause.
    pub condition: TokenStream,
    /// The value of the associated type `Out`.
    pub out: TokenStream,
}

/// The generic parameters, bounds and helper traits of the function.
pub struct Signature<'a> {
    pub library: &'a TokenTree,
    op: &'static str,
    parameters: Vec<Ident>,
    bounds: Vec<TokenStream>,
    traits: Vec<TokenStream>,
    /// The bound of the previous check, without its closing `>`, so that a `Then` binding can be appended.
    pending: Option<TokenStream>,
}

impl<'a> Signature<'a> {
    pub fn new(library: &'a TokenTree, op: &'static str) -> Self {
        Self {
            library,
            op,
            parameters: vec![],
            bounds: vec![],
            traits: vec![],
            pending: None,
        }
    }

    pub fn add_parameter(&mut self) -> Ident {
        let parameter = format_ident!("P{}", self.parameters.len());
        self.parameters.push(parameter.clone());
        parameter
    }

    pub fn add_parameters(&mut self, count: usize) -> Vec<Ident> {
        (0..count).map(|_| self.add_parameter()).collect()
    }

    pub fn add_bound(&mut self, bound: TokenStream) {
        self.bounds.push(bound);
    }

    /// Adds the bound that `rule` holds for `this` and `other`, and binds the rule's output type to `out`.
    pub fn add_check(&mut self, rule: Rule, [this, other, out]: [TokenStream; 3]) {
        let Rule {
            name,
            message,
            label,
            condition,
            out: output_type,
        } = rule;
        let name = format_ident!("{name}{}", self.traits.len());
        let message = format!("{}: {message}", self.op);
        let implementation = opaque(&parse_quote! {
            impl<This, Other> #name<Other, ()> for This where #condition {
                type Out = #output_type;
                type Then<Next> = Next;
            }
        });
        self.traits.push(quote! {
            #[diagnostic::on_unimplemented(message = #message, label = #label)]
            trait #name<Other, Unknown> { type Out; type Then<Next>; }
            #implementation
        });
        // `this` is projected from the previous check, so that this check reports no error if that one fails.
        let this = match self.pending.take() {
            Some(last) => {
                let deferred = self.add_parameter();
                self.bounds.push(quote!(#last, Then<#this> = #deferred>));
                quote!(#deferred)
            }
            None => this,
        };
        // A parameter that stays unknown on failure keeps rustc from suggesting the local trait.
        let unknown = self.add_parameter();
        self.pending = Some(quote!(#this: #name<#other, #unknown, Out = #out));
    }

    /// Binds the first `front` and the last `back` dims of `shape` to new parameters, and the axes between
    /// them to `middle`. If `middle` is `None`, the rank must be `front + back`.
    pub fn bind_dims(
        &mut self,
        shape: &Ident,
        text: &str,
        [front, back]: [usize; 2],
        middle: Option<&Ident>,
    ) -> Vec<Ident> {
        let library = self.library;
        let dims = self.add_parameters(front + back);
        let (first, last) = dims.split_at(front);
        let rest = quote!(<This as #library::rules::CutFront<#front>>::Rest);
        let cut = quote!(<#rest as #library::rules::CutBack<#back>>);
        let (more, exact) = match middle {
            Some(_) => (" or more", quote!()),
            None => ("", quote!(#rest: #library::__private::Same<()>)),
        };
        let rule = Rule {
            name: "Rank",
            message: format!(
                "`{text}` has {}{more} axes, but the shape is `{{Self}}`",
                front + back
            ),
            label: "the ranks differ".into(),
            condition: quote!(This: #library::rules::CutFront<#front>, #rest: #library::rules::CutBack<#back>, #exact),
            out: quote!((<This as #library::rules::CutFront<#front>>::Front, #cut::Rest, #cut::Back)),
        };
        let middle = middle.cloned().unwrap_or_else(|| self.add_parameter());
        self.add_check(
            rule,
            [
                quote!(#shape),
                quote!(()),
                quote!(((#(#first,)*), #middle, (#(#last,)*))),
            ],
        );
        dims
    }

    /// An expression that evaluates to the function. The output shape concatenates `front`, `middle` and `back`.
    pub fn into_function(
        mut self,
        element: TokenStream,
        arguments: TokenStream,
        [front, middle, back]: [TokenStream; 3],
        body: TokenStream,
    ) -> TokenStream {
        let library = self.library;
        let name = format_ident!("{}", self.op);
        let deferred = self.add_parameter();
        let last = self.pending.take().expect("every pattern checks a rank");
        let Self {
            parameters,
            bounds,
            traits,
            ..
        } = self;
        quote! {({
            #(#traits)*
            #[inline(always)]
            #[track_caller]
            #[allow(clippy::type_complexity, clippy::too_many_arguments)]
            fn #name<#(#parameters,)* T: #element, B: #library::Backend, Out>(#arguments) -> #library::Tensor<Out, T, B>
            where
                #(#bounds,)*
                #last, Then<#front> = #deferred>,
                #deferred: #library::rules::Splice<#middle, #back, #library::op::#name, Out = Out>,
                Out: #library::Shape,
            {
                #body
            }
            #name
        })}
    }
}
