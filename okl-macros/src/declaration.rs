//! The macro's input.

use okl_codegen::{Input, Target};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Ident, Lit, LitStr, Token, Visibility, parenthesized};

type Mode = (&'static str, Target);

const MODES: [Mode; 6] = [
    ("Serial", Target::SERIAL),
    ("OpenMP", Target::OPENMP),
    ("CUDA", Target::CUDA),
    ("HIP", Target::HIP),
    ("OpenCL", Target::OPENCL),
    ("SYCL", Target::SYCL),
];

/// `#[okl(...)] pub struct Name = "path";`
pub struct Declaration {
    /// The attributes that go to the struct, which are all but `#[okl]`.
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub path: LitStr,
    pub defines: Vec<(String, String)>,
    pub includes: Vec<String>,
    pub include_paths: Vec<String>,
    /// The back ends to check the file for. There is at least one.
    pub modes: Vec<Mode>,
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (settings, attributes): (Vec<_>, _) =
            input.call(Attribute::parse_outer)?.into_iter().partition(|attribute| attribute.path().is_ident("okl"));
        let visibility = input.parse()?;
        input.parse::<Token![struct]>()?;
        let name = input.parse()?;
        input.parse::<Token![=]>()?;
        let path = input.parse()?;
        input.parse::<Token![;]>()?;

        let mut declaration = Self {
            attributes,
            visibility,
            name,
            path,
            defines: Vec::new(),
            includes: Vec::new(),
            include_paths: Vec::new(),
            modes: Vec::new(),
        };
        for attribute in settings {
            attribute.parse_nested_meta(|setting| declaration.set(&setting))?;
        }
        if declaration.modes.is_empty() {
            declaration.modes.push(MODES[0]);
        }
        Ok(declaration)
    }
}

impl Declaration {
    fn set(&mut self, setting: &ParseNestedMeta) -> syn::Result<()> {
        let path = || syn::Result::Ok(setting.value()?.parse::<LitStr>()?.value());
        match setting.path.require_ident()?.to_string().as_str() {
            "define" => self.defines.extend(list(setting.input, define)?),
            "include" => self.includes.push(path()?),
            "include_path" => self.include_paths.push(path()?),
            "modes" => self.modes.extend(list(setting.input, mode)?),
            _ => return Err(setting.error("expected `define`, `include`, `include_path` or `modes`")),
        }
        Ok(())
    }

    /// What the front end is to read, given the file's bytes.
    pub fn input(&self, text: Vec<u8>) -> Input {
        let mut input = Input::new(self.path.value(), text);
        input.defines = self.defines.clone();
        input.includes = self.includes.iter().map(Into::into).collect();
        input.include_paths = self.include_paths.iter().map(Into::into).collect();
        input
    }
}

fn list<T>(input: ParseStream, item: fn(ParseStream) -> syn::Result<T>) -> syn::Result<impl Iterator<Item = T>> {
    let content;
    parenthesized!(content in input);
    Ok(content.parse_terminated(item, Token![,])?.into_iter())
}

/// The name may be in quotes, as one with parameters must be.
fn define(input: ParseStream) -> syn::Result<(String, String)> {
    let name = match input.parse::<Option<LitStr>>()? {
        Some(quoted) => quoted.value(),
        None => Ident::parse_any(input)?.to_string(),
    };
    input.parse::<Token![=]>()?;
    let expected = input.error("expected a number with no suffix, or C text in quotes");
    let value = match input.parse() {
        Ok(Lit::Str(text)) => text.value(),
        Ok(Lit::Int(number)) if number.suffix().is_empty() => number.base10_digits().to_owned(),
        Ok(Lit::Float(number)) if number.suffix().is_empty() => number.base10_digits().to_owned(),
        _ => return Err(expected),
    };
    Ok((name, value))
}

fn mode(input: ParseStream) -> syn::Result<Mode> {
    let name: Ident = input.parse()?;
    MODES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(&name.to_string())).ok_or_else(|| {
        let names = MODES.map(|(known, _)| known).join(", ");
        syn::Error::new(name.span(), format!("there is no mode `{name}`; the modes are {names}"))
    })
}
