//! Structs that are given by the values of their fields, and complex numbers that are given as `1+2i`.

use anyhow::{Context, Result, bail, ensure};
use occa_runtime::{Field, Layout, Scalar};

use super::number::Number;

/// The bytes of one value. Its fields are in brackets or braces, in order or as `name=value`. Those that are not named
/// hold zeros. The brackets around inner structs and arrays may all be left out.
pub fn one(layout: &Layout, text: &str) -> Result<Vec<u8>> {
    let mut bytes = vec![0; layout.size()];
    fill(layout, text, &mut bytes)?;
    Ok(bytes)
}

/// The bytes of an array, from a list of values or from a flat list of all their numbers.
pub fn several(layout: &Layout, text: &str) -> Result<Vec<u8>> {
    let items = items(text)?;
    let numbers = numbers(layout).len().max(1);
    let values: Vec<String> = if items.iter().all(|item| is_plain(item)) {
        items.chunks(numbers).map(|chunk| format!("[{}]", chunk.join(","))).collect()
    } else {
        items.into_iter().map(String::from).collect()
    };
    Ok(values.iter().map(|value| one(layout, value)).collect::<Result<Vec<_>>>()?.concat())
}

/// The bytes of a value whose numbers are all 1.
pub fn ones(layout: &Layout) -> Result<Vec<u8>> {
    one(layout, &format!("[{}]", "1,".repeat(numbers(layout).len())))
}

fn fill(layout: &Layout, text: &str, bytes: &mut [u8]) -> Result<()> {
    if let Layout::Number(scalar) = *layout {
        let mut encoded = Vec::new();
        Number::parse(text, scalar)?.encode(scalar, &mut encoded);
        bytes[..encoded.len()].copy_from_slice(&encoded);
        return Ok(());
    }
    let items = items(text)?;
    let fields = if items.iter().all(|item| is_plain(item)) { numbers(layout) } else { fields(layout) };
    let names = || fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
    for (position, item) in items.iter().enumerate() {
        let (field, value) = match named(item) {
            Some((name, value)) => {
                let field = fields.iter().find(|field| field.name == name);
                (field.with_context(|| format!("there is no field `{name}` among {}", names()))?, value)
            }
            None if items.len() == fields.len() => (&fields[position], *item),
            None => bail!("expected a value for each of {}, but {} were given", names(), items.len()),
        };
        fill(&field.layout, value, &mut bytes[field.offset..]).with_context(|| format!("field `{}`", field.name))?;
    }
    Ok(())
}

/// A struct's fields or an array's elements.
fn fields(layout: &Layout) -> Vec<Field> {
    match layout {
        Layout::Struct { fields, .. } => fields.clone(),
        Layout::Array { element, len } => {
            let at = |index| Field::new(format!("{index}"), index * element.size(), *element.clone());
            (0..*len).map(at).collect()
        }
        _ => Vec::new(),
    }
}

/// All the numbers in a struct or an array, however deep they lie.
fn numbers(layout: &Layout) -> Vec<Field> {
    let mut all = Vec::new();
    for field in fields(layout) {
        if matches!(field.layout, Layout::Number(_)) {
            all.push(field);
            continue;
        }
        for inner in numbers(&field.layout) {
            all.push(Field::new(format!("{}.{}", field.name, inner.name), field.offset + inner.offset, inner.layout));
        }
    }
    all
}

/// What the commas of the outermost brackets or braces part.
fn items(text: &str) -> Result<Vec<&str>> {
    let within = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let Some(inside): Option<&str> = within('[', ']').or(within('{', '}')) else {
        bail!("expected the values of fields in brackets, not `{text}`");
    };
    let mut depth = 0_isize;
    let is_separator = |letter| {
        depth += isize::from("[{".contains(letter)) - isize::from("]}".contains(letter));
        letter == ',' && depth == 0
    };
    let mut items: Vec<_> = inside.split(is_separator).map(str::trim).collect();
    ensure!(depth == 0, "the list's brackets do not match; quote a list that has spaces");
    items.pop_if(|last| last.is_empty());
    Ok(items)
}

fn is_plain(item: &str) -> bool {
    !item.contains(['[', '{', '=', ':'])
}

/// Splits `name=value`, `name: value` or `.name = value`.
fn named(item: &str) -> Option<(&str, &str)> {
    let (name, value) = item.split_once(['=', ':']).filter(|(name, _)| is_plain(name))?;
    Some((name.trim().trim_start_matches('.'), value.trim()))
}

/// Whether a number in `text` is imaginary.
pub fn has_imaginary_unit(text: &str) -> bool {
    text.split([',', ']']).any(|item| item.trim_end().ends_with(['i', 'j']))
}

/// The two parts of `1`, `2i` or `1-2.5e-3i`. Python's `j` is as good as `i`.
pub fn complex(text: &str, scalar: Scalar) -> Result<[Number; 2]> {
    let text = text.replace(' ', "");
    let (real, imaginary) = match text.strip_suffix(['i', 'j']) {
        None => (text.as_str(), "0"),
        Some(both) => {
            let mut signs = both.rmatch_indices(['+', '-']).map(|(at, _)| at);
            signs.find(|&at| at > 0 && !both[..at].ends_with(['e', 'E'])).map_or(("0", both), |at| both.split_at(at))
        }
    };
    let one = if matches!(imaginary, "" | "+" | "-") { "1" } else { "" };
    Ok([Number::parse(real, scalar)?, Number::parse(&format!("{imaginary}{one}"), scalar)?])
}
