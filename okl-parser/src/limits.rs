//! How large an input may be. Each limit is far above real code; together they bound the time, the memory and the
//! stack that any input can take.

/// Bytes in one file.
pub(crate) const FILE_BYTES: usize = 64 << 20;

/// Bytes in all the files of one translation, counting a file each time that it is included.
pub(crate) const TOTAL_BYTES: usize = 128 << 20;

/// Tokens read from files, and also tokens left after preprocessing. A table of a million numbers has up to three
/// million.
pub(crate) const TOKENS: usize = 5_000_000;

/// Tokens that macros copy, and characters that `#` and `##` join, in one translation.
pub(crate) const EXPANSION_WORK: usize = 12_000_000;

/// Files that are open at once through `#include`.
pub(crate) const INCLUDE_DEPTH: usize = 200;

/// Uses of `#include` and `__has_include` in one translation.
pub(crate) const INCLUDES: usize = 20_000;

/// Brackets, statements, template arguments or macro calls within one another, and pointers, arrays and
/// structs within one type.
pub(crate) const NESTING: usize = 1024;

/// The depth of the syntax tree, to which each operator of a chain and each `else if` adds one. Later passes recurse
/// this far.
pub(crate) const TREE_DEPTH: usize = 11_000;

/// The depth of a kernel's tree with those of its helpers below their calls.
pub(crate) const CALL_DEPTH: usize = 2 * TREE_DEPTH;

/// Templates that are being instantiated at once, and the instances of one.
pub(crate) const TEMPLATE_DEPTH: usize = 256;
pub(crate) const TEMPLATE_INSTANCES: usize = 4096;

/// Values that initialisers imply without writing them: zeros before a designator, and members' defaults.
pub(crate) const IMPLIED_VALUES: u64 = 2_000_000;

/// Nodes of an expression that is copied to each use: a default value, or an extent of `@dim`.
pub(crate) const COPIED_NODES: usize = 4096;

/// Helpers with OKL loops within one another, and the nodes that they add to one kernel.
pub(crate) const INLINING_DEPTH: usize = 32;
pub(crate) const INLINED_NODES: usize = 1_000_000;

/// Syntax errors after which the parser stops.
pub(crate) const SYNTAX_ERRORS: usize = 1000;

/// Warnings that the preprocessor and the parser keep.
pub(crate) const WARNINGS: usize = 100;
