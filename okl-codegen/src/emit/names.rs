//! Issues every identifier. A name is the user's own unless the dialect reserves it or it would hide another.

use std::rc::Rc;
use std::sync::LazyLock;

use okl_ir::library::named_constant;
use okl_ir::tree::{FunctionId, Program, Record, RecordId, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Dialect, Uses};

/// Keywords and macros of C++ that OKL leaves free, and macros of the headers and compilers in use.
static CPP_KEYWORDS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    "alignas alignof and and_eq asm bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield compl
     concept const_cast consteval constinit decltype delete dynamic_cast explicit export friend mutable namespace new
     noexcept not not_eq nullptr operator or or_eq private protected public reinterpret_cast requires restrict
     static_cast template this thread_local throw try typeid typename typeof using virtual wchar_t xor xor_eq
     linux unix main errno stdin stdout stderr assert offsetof NULL EOF BUFSIZ RAND_MAX"
        .split_whitespace()
        .collect()
});

pub struct Names {
    dialect: &'static Dialect,
    pub variables: FxHashMap<VarId, Rc<str>>,
    pub helpers: FxHashMap<FunctionId, Rc<str>>,
    pub records: FxHashMap<RecordId, Rc<str>>,
    visible: FxHashSet<Rc<str>>,
    /// The visible names in the order of their scopes, each with the stem that it was made from.
    issued: Vec<(Rc<str>, String)>,
    /// How many visible names were made from each stem.
    counts: FxHashMap<String, usize>,
}

/// The start of a scope, whose names are free again after [`Names::leave_scope`].
pub struct Scope(usize);

/// The symbol of a kernel's sub-kernel with this number.
pub fn entry_name(kernel: &str, sub_kernel: usize) -> String {
    format!("{}_block{sub_kernel}", identifier(kernel))
}

impl Names {
    /// Names all that stands at file scope.
    pub fn new<'a>(
        program: &Program,
        dialect: &'static Dialect,
        uses: &'a Uses,
        entries: impl Iterator<Item = &'a str>,
    ) -> Self {
        let foreign_words = uses.foreign_words.iter().map(String::as_str);
        let mut names = Self {
            dialect,
            variables: FxHashMap::default(),
            helpers: FxHashMap::default(),
            records: FxHashMap::default(),
            visible: entries.chain(foreign_words).map(Rc::from).collect(),
            issued: Vec::new(),
            counts: FxHashMap::default(),
        };
        for &id in &uses.records {
            let name = match (dialect.builtin_vector)(&program[id]) {
                Some(builtin) => names.reserve(builtin.into()),
                None => names.issue(&program[id].name),
            };
            names.records.insert(id, name);
        }
        for &id in &uses.helpers {
            let helper = &program[id];
            // A function that is defined elsewhere must keep its name.
            let name =
                if helper.body.is_some() { names.issue(&helper.name) } else { names.reserve(helper.name.clone()) };
            names.helpers.insert(id, name);
        }
        for &variable in &uses.statics {
            names.declare(program, variable);
        }
        names
    }

    /// Names a variable in the current scope.
    pub fn declare(&mut self, program: &Program, variable: VarId) -> Rc<str> {
        let name = self.issue(&program[variable].name);
        self.variables.insert(variable, name.clone());
        name
    }

    /// A name like `wanted` that hides no other, for the current scope.
    pub fn issue(&mut self, wanted: &str) -> Rc<str> {
        let mut stem = identifier(wanted);
        if self.is_keyword(&stem) || self.is_library_name(&stem) {
            stem.push('_');
        }
        let count = self.counts.entry(stem.clone()).or_default();
        *count += 1;
        let mut number = *count;
        while self.visible.contains(numbered(&stem, number).as_str()) {
            number += 1;
        }
        let name = self.reserve(numbered(&stem, number).into());
        self.issued.push((name.clone(), stem));
        name
    }

    pub fn enter_scope(&self) -> Scope {
        Scope(self.issued.len())
    }

    pub fn leave_scope(&mut self, Scope(start): Scope) {
        for (name, stem) in self.issued.drain(start..) {
            self.visible.remove(&name);
            self.counts.entry(stem).and_modify(|count| *count -= 1);
        }
    }

    pub fn field(&self, record: &Record, position: usize) -> String {
        let mut name = match &record.fields[position].name {
            Some(name) if !self.is_keyword(name) => return name.to_string(),
            Some(name) => format!("{name}_"),
            None => format!("part{position}"),
        };
        while record.fields.iter().any(|field| field.name.as_deref() == Some(&name)) {
            name.push('_');
        }
        name
    }

    fn reserve(&mut self, name: Rc<str>) -> Rc<str> {
        self.visible.insert(name.clone());
        name
    }

    /// Whether nothing at all can have this name, not even a field.
    fn is_keyword(&self, name: &str) -> bool {
        CPP_KEYWORDS.contains(name) || named_constant(name).is_some() || (self.dialect.is_keyword)(name)
    }

    /// Whether the generated code or the dialect's library has something of this name.
    fn is_library_name(&self, name: &str) -> bool {
        super::is_generated_name(name) || (self.dialect.is_predeclared)(name) || (self.dialect.is_library_name)(name)
    }
}

/// The first name with a stem is the stem itself, and the second is `stem_2`.
fn numbered(stem: &str, number: usize) -> String {
    if number == 1 { stem.into() } else { format!("{}_{number}", stem.trim_end_matches('_')) }
}

/// Makes one identifier of a name like `Pair<float>` or `operator+`.
fn identifier(name: &str) -> String {
    let is_part = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '$';
    let words: Vec<_> = name.split(|letter| !is_part(letter)).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "unnamed".into() } else { words.join("_") }
}
