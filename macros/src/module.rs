//! `#[derive(Module)]`: walks the fields of a struct, or those of each variant of an enum.

use crate::manifest::find_crate_name;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Error, Fields, GenericParam, Generics, Ident, LitStr, Member,
    Result, Token, TypeParam, TypeParamBound, WherePredicate, parse_quote,
};

/// A derive macro has no `$crate`, so this reads the dependency's name from the caller's manifest.
fn find_library_path() -> TokenStream {
    let name = Ident::new(&find_crate_name(), Span::call_site());
    quote!(::#name)
}

/// The last path segment of each trait bound on `parameter`.
fn list_bound_names(generics: &Generics, parameter: &TypeParam) -> Vec<String> {
    let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) if matches!(&predicate.bounded_ty, syn::Type::Path(bounded) if bounded.path.is_ident(&parameter.ident)) => Some(&predicate.bounds),
        _ => None,
    });
    let name = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) => Some(bound.path.segments.last()?.ident.to_string()),
        _ => None,
    };
    parameter
        .bounds
        .iter()
        .chain(clauses.flatten())
        .filter_map(name)
        .collect()
}

/// The options of a field's `#[module(..)]` attributes.
#[derive(Default)]
struct FieldOptions {
    name: Option<LitStr>,
    is_hyperparameter: bool,
    is_optional: bool,
}

fn parse_attributes(
    attributes: &[Attribute],
    mut parse: impl FnMut(ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("module"))
        .try_for_each(|attribute| attribute.parse_nested_meta(&mut parse))
}

fn parse_field_options(attributes: &[Attribute]) -> Result<FieldOptions> {
    let mut options = FieldOptions::default();
    parse_attributes(attributes, |meta| {
        if meta.path.is_ident("name") {
            options.name = Some(meta.value()?.parse()?);
        } else if meta.path.is_ident("hyperparameter") {
            options.is_hyperparameter = true;
        } else if meta.path.is_ident("optional") {
            options.is_optional = true;
        } else {
            return Err(meta.error("expected `name = \"..\"`, `hyperparameter` or `optional`"));
        }
        Ok(())
    })?;
    Ok(options)
}

/// The calls of `Visitor::tie` for `#[module(tied("alias" = "name", ..))]` on a type.
fn generate_ties(library: &TokenStream, attributes: &[Attribute]) -> Result<TokenStream> {
    let mut calls = TokenStream::new();
    parse_attributes(attributes, |meta| {
        if !meta.path.is_ident("tied") {
            return Err(meta.error("expected `tied(\"alias\" = \"name\")`"));
        }
        let pairs;
        syn::parenthesized!(pairs in meta.input);
        let parse_pair = |input: ParseStream| {
            let alias: LitStr = input.parse()?;
            input.parse::<Token![=]>()?;
            Ok((alias, input.parse::<LitStr>()?))
        };
        for (alias, name) in pairs.parse_terminated(parse_pair, Token![,])? {
            calls.extend(quote!(#library::Visitor::tie(visitor, #alias, #name);));
        }
        Ok(())
    })?;
    Ok(calls)
}

/// For one variant: the bodies of `visit`, `visit_mut` and `convert`, each as an arm of a match, and then the
/// expression that creates its placeholder.
fn generate_arms(
    library: &TokenStream,
    backend: &Ident,
    path: TokenStream,
    fields: &Fields,
    variant: Option<u64>,
) -> Result<[TokenStream; 4]> {
    let mut pattern = vec![];
    let mut visits = [vec![], vec![]];
    let mut converted = vec![];
    let mut placeholders = vec![];
    let mut has_hyperparameter = false;
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        let span = field.ty.span();
        let binding = format_ident!("field{index}", span = field.ty.span());
        let field_type = &field.ty;
        // Each method spells this alike, so rustc merges their errors.
        let access = quote_spanned!(span=> <#field_type as #library::__private::IsField<#backend, _>>::Access);
        let module = quote_spanned!(span=> <#access as #library::__private::AccessField<#field_type, #backend>>);
        let options = parse_field_options(&field.attrs)?;
        let path_segment = match (&options.name, &member) {
            (Some(name), _) => quote!(Name(#name)),
            (None, Member::Named(name)) => {
                let name = name.unraw().to_string();
                quote!(Name(#name))
            }
            (None, Member::Unnamed(_)) if fields.len() == 1 => quote!(Name("")),
            (None, Member::Unnamed(_)) => quote!(Index(#index)),
        };
        for (visits, method) in visits
            .iter_mut()
            .zip(["visit", "visit_mut"].map(|name| Ident::new(name, span)))
        {
            let mut visit = quote_spanned!(span=> #module::#method(#binding, visitor));
            if options.is_hyperparameter {
                visit = quote!(#library::Visitor::within_hyperparameter(visitor, |visitor| #visit));
            }
            if options.is_optional {
                visit = quote!(#library::Visitor::within_optional(visitor, |visitor| #visit));
            }
            visits.push(quote!(#library::Visitor::within(visitor, #library::ModuleField::#path_segment, |visitor| #visit);));
        }
        pattern.push(quote!(#member: #binding));
        converted.push(quote_spanned!(span=> #member: #module::convert(#binding, converter)));
        placeholders.push(quote_spanned!(span=> #member: #module::create_placeholder()?));
        has_hyperparameter |= options.is_hyperparameter;
    }
    let pattern = quote!(#path { #(#pattern),* });
    let variant = variant.map(|variant| quote!(#library::Visitor::setting(visitor, #variant);));
    let [visit, visit_mut] = visits.map(|visits| quote!(#pattern => { #variant #(#visits)* }));
    Ok([
        visit,
        visit_mut,
        quote!(#pattern => #path { #(#converted),* },),
        // A file has no value for a hyperparameter.
        match has_hyperparameter {
            true => quote!(::core::option::Option::None),
            false => quote!(::core::option::Option::Some(#path { #(#placeholders),* })),
        },
    ])
}

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let library = find_library_path();
    let name = &input.ident;
    let mut generics = input.generics.clone();
    let has_bound = |parameter: &TypeParam, bound: &str| {
        list_bound_names(&input.generics, parameter)
            .iter()
            .any(|name| name == bound)
    };
    let backend = match input
        .generics
        .type_params()
        .find(|parameter| has_bound(parameter, "Backend"))
    {
        Some(parameter) => parameter.ident.clone(),
        None => {
            generics
                .params
                .push(parse_quote!(AnyBackend: #library::Backend));
            format_ident!("AnyBackend")
        }
    };
    let mut converted_arguments = vec![];
    for parameter in &input.generics.params {
        converted_arguments.push(match parameter {
            GenericParam::Lifetime(lifetime) => {
                return Err(Error::new_spanned(
                    lifetime,
                    "a module owns its tensors, so it has no lifetime",
                ));
            }
            GenericParam::Const(syn::ConstParam { ident, .. }) => quote!(#ident),
            GenericParam::Type(parameter) if parameter.ident == backend => quote!(OtherBackend),
            GenericParam::Type(parameter @ TypeParam { ident, .. })
                if has_bound(parameter, "Module")
                    || list_bound_names(&input.generics, parameter).is_empty() =>
            {
                generics
                    .make_where_clause()
                    .predicates
                    .push(parse_quote!(#ident: #library::Module<#backend>));
                quote!(<#ident as #library::Module<#backend>>::On<OtherBackend>)
            }
            GenericParam::Type(TypeParam { ident, .. }) => quote!(#ident),
        });
    }
    let variant_arms: Vec<_> = match &input.data {
        Data::Struct(data) => vec![generate_arms(
            &library,
            &backend,
            quote!(#name),
            &data.fields,
            None,
        )?],
        Data::Enum(data) => {
            let generate_variant_arms =
                |(index, syn::Variant { ident, fields, .. }): (u64, &syn::Variant)| {
                    generate_arms(
                        &library,
                        &backend,
                        quote!(#name::#ident),
                        fields,
                        Some(index),
                    )
                };
            (0..)
                .zip(&data.variants)
                .map(generate_variant_arms)
                .collect::<Result<_>>()?
        }
        Data::Union(_) => return Err(Error::new_spanned(name, "a union cannot be a module")),
    };
    let [visit, visit_mut, convert, placeholders] = [0, 1, 2, 3].map(|method| {
        variant_arms
            .iter()
            .map(|arms| &arms[method])
            .collect::<Vec<_>>()
    });
    let ties = generate_ties(&library, &input.attrs)?;
    let [describe_variant, restore_variant, constructors] = match &input.data {
        Data::Enum(data) => {
            let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
            let names: Vec<_> = variants
                .iter()
                .map(|variant| variant.unraw().to_string())
                .collect();
            let current = quote!(match self { #(#name::#variants { .. } => #names,)* });
            [
                quote!(#library::__private::describe_variant(#current, visitor);),
                quote!(#library::__private::restore_variant(#current, self, visitor);),
                quote! {
                    fn create_placeholder() -> ::core::option::Option<Self> {
                        [#(#names),*].into_iter().find_map(<Self as #library::Module<#backend>>::create_variant)
                    }

                    fn create_variant(name: &str) -> ::core::option::Option<Self> {
                        match name {
                            #(#names => #placeholders,)*
                            _ => ::core::option::Option::None,
                        }
                    }
                },
            ]
        }
        _ => [
            quote!(),
            quote!(),
            quote!(fn create_placeholder() -> ::core::option::Option<Self> { #(#placeholders)* }),
        ],
    };
    let (parameters, _, clause) = generics.split_for_impl();
    let (_, arguments, _) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        #[allow(unused_variables)]
        impl #parameters #library::Module<#backend> for #name #arguments #clause {
            type On<OtherBackend: #library::Backend> = #name<#(#converted_arguments),*>;

            #[inline]
            fn visit<'visit>(&'visit self, visitor: &mut impl #library::Visitor<'visit, #backend>) {
                #ties
                #describe_variant
                match self { #(#visit)* }
            }

            #[inline]
            fn visit_mut<'visit>(&'visit mut self, visitor: &mut impl #library::Visitor<'visit, #backend>) {
                #restore_variant
                match self { #(#visit_mut)* }
            }

            fn convert<OtherBackend: #library::Backend>(&self, converter: &mut impl #library::Converter<#backend, OtherBackend>) -> Self::On<OtherBackend> {
                match self { #(#convert)* }
            }

            #constructors
        }
    })
}
