//! How large an input may be. Each limit is far above real code; together they bound the time, the memory and the
//! stack that any input can take.

/// The size of one file, in bytes.
pub(crate) const FILE_BYTES: usize = 64 << 20;

/// The size of all the files of one translation, in bytes. A file counts each time that it is included.
pub(crate) const TOTAL_BYTES: usize = 128 << 20;

/// The number of tokens before preprocessing, and also after it. A table of a million numbers has up to three
/// million.
pub(crate) const TOKENS: usize = 5_000_000;

/// The number of tokens that macros copy, plus the number of characters that `#` and `##` join.
pub(crate) const EXPANSION_WORK: usize = 12_000_000;

/// The number of files that are open at once through `#include`.
pub(crate) const INCLUDE_DEPTH: usize = 200;

/// The number of uses of `#include` and `__has_include` in one translation.
pub(crate) const INCLUDES: usize = 20_000;

/// How deeply brackets, statements, template arguments or macro calls may nest, and also the pointers, arrays and
/// structs within one type.
pub(crate) const NESTING: usize = 1024;

/// The depth of the syntax tree, to which each operator of a chain and each `else if` adds one. Later passes recurse
/// this far.
pub(crate) const TREE_DEPTH: usize = 11_000;

/// The depth of a kernel's tree with those of its helpers below their calls.
pub(crate) const CALL_DEPTH: usize = 2 * TREE_DEPTH;

/// The number of templates that are being instantiated at once.
pub(crate) const TEMPLATE_DEPTH: usize = 256;

/// The number of instances of one template.
pub(crate) const TEMPLATE_INSTANCES: usize = 4096;

/// The number of values that initialisers imply without writing them, such as the zeros before a designator.
pub(crate) const IMPLIED_VALUES: u64 = 2_000_000;

/// The number of nodes in an expression that is copied to each use, such as a default value or an extent of `@dim`.
pub(crate) const COPIED_NODES: usize = 4096;

/// How deeply helpers that hold OKL loops may call one another.
pub(crate) const INLINING_DEPTH: usize = 32;

/// The number of nodes that inlining may add to one kernel.
pub(crate) const INLINED_NODES: usize = 1_000_000;

/// The number of syntax errors after which the parser stops.
pub(crate) const SYNTAX_ERRORS: usize = 1000;

/// The number of warnings that the preprocessor and the parser keep.
pub(crate) const WARNINGS: usize = 100;
