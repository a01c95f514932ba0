//! The words that stand for keywords and punctuators in the text that the grammar reads.

/// The grammar's word for what is reserved but has no place in it.
pub(super) const UNSUPPORTED: &str = "UNSUPPORTED";

/// The word for a keyword or a punctuator, or `None` for an identifier.
pub(super) fn word_for(text: &str) -> Option<&'static str> {
    // The spellings before the `;` are their own words. After it, several spellings share the word of their class.
    macro_rules! words {
        ($($itself:literal)*; $($($text:literal)|+ => $word:expr,)*) => {
            match text { $($itself => $itself,)* $($($text)|+ => $word,)* _ => return None }
        };
    }
    Some(words! {
        "(" ")" "[" "]" "{" "}" "," ";" ":" "?" "@" "*" "&" "=" "<" ">" ">>"
        "if" "else" "for" "while" "do" "switch" "case" "default" "return" "break" "continue" "goto"
        "auto" "enum" "typename" "template" "namespace" "using" "operator";
        "+" | "-" => "+",
        "!" | "~" => "!",
        "." | "->" => ".",
        "++" | "--" => "STEP",
        "::" => "SCOPE",
        "..." => "DOTS",
        "#" | "##" => "HASH",
        "/" | "%" | "<<" | "<=" | ">=" | "==" | "!=" | "^" | "|" | "&&" | "||" => "OP",
        "+=" | "-=" | "*=" | "/=" | "%=" | "<<=" | ">>=" | "&=" | "^=" | "|=" => "OP",
        "void" | "bool" | "_Bool" | "char" | "short" | "int" | "long" | "float" | "double" => "BASIC",
        "signed" | "unsigned" => "BASIC",
        "const" | "__const" | "__constant__" | "volatile" | "__volatile" | "__volatile__" => "QUALIFIER",
        "__restrict" | "__restrict__" => "QUALIFIER",
        "typedef" | "static" | "extern" | "constexpr" => "STORAGE",
        "struct" | "union" | "class" => "struct",
        "decltype" | "typeof" | "__typeof" | "__typeof__" => "typeof",
        "alignas" | "_Alignas" | "__align__" => "alignas",
        "sizeof" | "alignof" | "_Alignof" | "__alignof" | "__alignof__" => "sizeof",
        "static_cast" | "reinterpret_cast" | "const_cast" => "CAST",
        "__builtin_bit_cast" => "BIT_CAST",
        "static_assert" | "_Static_assert" => "static_assert",
        "asm" | "__asm" | "__asm__" => "asm",
        "new" | "delete" | "try" | "catch" | "throw" | "dynamic_cast" | "typeid" => UNSUPPORTED,
        "public" | "private" | "protected" => "ACCESS",
        "virtual" | "friend" | "mutable" => UNSUPPORTED,
        "thread_local" | "_Thread_local" | "_Complex" | "_Generic" | "_Atomic" => UNSUPPORTED,
    })
}

/// Whether `name` is a type until the user declares it as something else.
pub(crate) fn is_builtin_type(name: &str) -> bool {
    if matches!(name, "size_t" | "ssize_t" | "ptrdiff_t" | "wchar_t" | "char16_t" | "char32_t") {
        return true;
    }
    if matches!(name, "float16_t" | "bfloat16_t" | "complex" | "philox_t") {
        return true;
    }
    let is_unsigned = name.starts_with('u');
    let signed_name = name.strip_prefix('u').unwrap_or(name);
    let element = signed_name.trim_end_matches(|c: char| c.is_ascii_digit());
    let length = &signed_name[element.len()..];
    let is_vector = matches!(length, "2" | "3" | "4" | "8" | "16");
    match element {
        "char" | "short" | "int" | "long" => is_vector || length.is_empty(),
        "longlong" => is_vector,
        "float" | "double" => is_vector && !is_unsigned,
        "int8_t" | "int16_t" | "int32_t" | "int64_t" | "intptr_t" => length.is_empty(),
        _ => false,
    }
}
