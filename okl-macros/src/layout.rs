//! Derives `HasLayout`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Member};

pub fn derive(input: &DeriveInput) -> syn::Result<TokenStream> {
    let name = &input.ident;
    let Data::Struct(definition) = &input.data else {
        return Err(syn::Error::new(name.span(), "`HasLayout` can be derived only for a struct"));
    };
    if !input.generics.params.is_empty() {
        return Err(syn::Error::new_spanned(&input.generics, "`HasLayout` cannot be derived for a generic struct"));
    }

    let mut fields = Vec::new();
    for (field, member) in definition.fields.iter().zip(definition.fields.members()) {
        let field_type = &field.ty;
        let field_name = match &member {
            Member::Named(identifier) => identifier.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        };
        fields.push(quote! {
            ::occa_runtime::Field::new(
                #field_name,
                ::core::mem::offset_of!(Self, #member),
                <#field_type as ::occa_runtime::HasLayout>::layout(),
            )
        });
    }
    Ok(quote! {
        impl ::occa_runtime::HasLayout for #name {
            fn layout() -> ::occa_runtime::Layout {
                ::occa_runtime::Layout::Struct { size: ::core::mem::size_of::<Self>(), fields: ::std::vec![#(#fields),*] }
            }
        }

        ::occa_runtime::inventory::submit! { ::occa_runtime::DerivedLayout::of::<#name>() }
    })
}
