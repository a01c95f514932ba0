//! Issues every identifier. A name is the user's own unless the target reserves it or it would hide another.

use std::rc::Rc;

use okl_ir::tree::{FunctionId, Program, Record, RecordId, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::reserved::{is_keyword, is_library_name};
use super::uses::Uses;
use crate::Target;

pub struct Names {
    target: Target,
    pub variables: FxHashMap<VarId, Rc<str>>,
    pub helpers: FxHashMap<FunctionId, Rc<str>>,
    pub records: FxHashMap<RecordId, Rc<str>>,
    visible: FxHashSet<Rc<str>>,
    /// The visible names in the order of their scopes, each with what it was made from.
    issued: Vec<(Rc<str>, String)>,
    /// How many visible names were made from each stem.
    counts: FxHashMap<String, usize>,
}

pub fn entry_name(kernel: &str, block: usize) -> String {
    format!("{}_block{block}", identifier(kernel))
}

impl Names {
    /// Names all that stands at file scope.
    pub fn new<'a>(program: &Program, target: Target, uses: &'a Uses, entries: impl Iterator<Item = &'a str>) -> Self {
        let visible = entries.chain(uses.foreign_words.iter().map(String::as_str)).map(Rc::from).collect();
        let (variables, helpers, records, counts) = Default::default();
        let mut names = Self { target, variables, helpers, records, visible, issued: Vec::new(), counts };
        for &record in &uses.records {
            let name = builtin_vector(&program[record], target)
                .map(Rc::from)
                .unwrap_or_else(|| names.issue(&program[record].name));
            names.visible.insert(name.clone());
            names.records.insert(record, name);
        }
        for &helper in &uses.helpers {
            let own = &program[helper].name;
            let name = if program[helper].body.is_some() { names.issue(own) } else { own.clone() };
            names.visible.insert(name.clone());
            names.helpers.insert(helper, name);
        }
        uses.statics.iter().for_each(|&variable| _ = names.declare(program, variable));
        names
    }

    pub fn declare(&mut self, program: &Program, variable: VarId) -> Rc<str> {
        let name = self.issue(&program[variable].name);
        self.variables.insert(variable, name.clone());
        name
    }

    /// A name like `wanted`, for the current scope.
    pub fn issue(&mut self, wanted: &str) -> Rc<str> {
        let mut stem = identifier(wanted);
        if is_keyword(&stem, self.target) || is_library_name(&stem, self.target) {
            stem.push('_');
        }
        let count = self.counts.entry(stem.clone()).or_default();
        *count += 1;
        let candidate =
            |number| if number == 1 { stem.clone() } else { format!("{}_{number}", stem.trim_end_matches('_')) };
        let name: Rc<str> =
            (*count..).map(candidate).find(|name| !self.visible.contains(name.as_str())).unwrap_or_default().into();
        self.visible.insert(name.clone());
        self.issued.push((name.clone(), stem));
        name
    }

    /// Marks the start of a scope, for [`leave`](Self::leave).
    pub fn scope(&self) -> usize {
        self.issued.len()
    }

    pub fn leave(&mut self, scope: usize) {
        for (name, stem) in self.issued.drain(scope..) {
            self.visible.remove(&name);
            self.counts.entry(stem).and_modify(|count| *count -= 1);
        }
    }

    pub fn field(&self, record: &Record, position: usize) -> String {
        let mut name = match &record.fields[position].name {
            Some(name) if !is_keyword(name, self.target) => return name.to_string(),
            Some(name) => format!("{name}_"),
            None => format!("part{position}"),
        };
        while record.fields.iter().any(|field| field.name.as_deref() == Some(&name)) {
            name.push('_');
        }
        name
    }
}

/// CUDA's name for a vector that it lays out as we do. Its intrinsics take no other.
pub fn builtin_vector(record: &Record, target: Target) -> Option<String> {
    let size = record.component?.size();
    let is_same = target == Target::Cuda && size > 1 && record.fields.len() <= 4 && size * record.fields.len() <= 16;
    is_same.then(|| record.name.replace("long", "longlong"))
}

/// Makes one identifier of a name like `Pair<float>` or `operator+`.
fn identifier(name: &str) -> String {
    let is_part = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '$';
    let words: Vec<_> = name.split(|letter| !is_part(letter)).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "unnamed".into() } else { words.join("_") }
}
