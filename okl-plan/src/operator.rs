//! C's operators. Launch plans store their names, so none may be renamed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
    Complement,
    Deref,
    Address,
    PreIncrement,
    PreDecrement,
    PostIncrement,
    PostDecrement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Lt,
    Gt,
    Le,
    Ge,
    Eq,
    Ne,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Comma,
}

/// The precedence of assignment and `?:`, which group from the right: between that of `,` and that of `||`.
pub const ASSIGNMENT: u8 = 2;
/// The precedence of casts and prefix operators.
pub const PREFIX: u8 = 13;
/// The precedence of calls, indices, members and postfix operators.
pub const POSTFIX: u8 = 14;

impl UnaryOp {
    pub fn spelling(self) -> &'static str {
        match self {
            Self::Plus => "+",
            Self::Minus => "-",
            Self::Not => "!",
            Self::Complement => "~",
            Self::Deref => "*",
            Self::Address => "&",
            Self::PreIncrement | Self::PostIncrement => "++",
            Self::PreDecrement | Self::PostDecrement => "--",
        }
    }

    /// Whether it is `++` or `--`.
    pub fn writes(self) -> bool {
        matches!(self, Self::PreIncrement | Self::PreDecrement) || self.is_postfix()
    }

    pub fn is_postfix(self) -> bool {
        matches!(self, Self::PostIncrement | Self::PostDecrement)
    }
}

impl BinaryOp {
    /// The operator that is spelled `text`.
    pub fn spelled(text: &str) -> Option<Self> {
        use BinaryOp::*;
        [Add, Mul, Sub, Lt, Div, Eq, And, Rem, Shl, Shr, Gt, Le, Ge, Ne, BitAnd, BitXor, BitOr, Or, Comma]
            .into_iter()
            .find(|operator| operator.spelling() == text)
    }

    pub fn spelling(self) -> &'static str {
        self.spelling_and_precedence().0
    }

    /// Higher binds tighter.
    pub fn precedence(self) -> u8 {
        self.spelling_and_precedence().1
    }

    /// For the names of functions that stand for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Sub => "subtract",
            Self::Mul => "multiply",
            Self::Div => "divide",
            Self::Rem => "remainder",
            Self::Shl => "shift_left",
            Self::Shr => "shift_right",
            Self::BitAnd => "and",
            Self::BitOr => "or",
            Self::BitXor => "xor",
            _ => "combine",
        }
    }

    /// The comparison that says the same with its operands swapped.
    pub fn mirrored(self) -> Option<Self> {
        Some(match self {
            Self::Lt => Self::Gt,
            Self::Gt => Self::Lt,
            Self::Le => Self::Ge,
            Self::Ge => Self::Le,
            Self::Eq | Self::Ne => self,
            _ => return None,
        })
    }

    /// Whether there is an assignment like `+=` for it.
    pub fn has_compound_form(self) -> bool {
        !self.is_comparison() && !matches!(self, Self::And | Self::Or | Self::Comma)
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Lt | Self::Gt | Self::Le | Self::Ge | Self::Eq | Self::Ne)
    }

    fn spelling_and_precedence(self) -> (&'static str, u8) {
        match self {
            Self::Mul => ("*", 12),
            Self::Div => ("/", 12),
            Self::Rem => ("%", 12),
            Self::Add => ("+", 11),
            Self::Sub => ("-", 11),
            Self::Shl => ("<<", 10),
            Self::Shr => (">>", 10),
            Self::Lt => ("<", 9),
            Self::Gt => (">", 9),
            Self::Le => ("<=", 9),
            Self::Ge => (">=", 9),
            Self::Eq => ("==", 8),
            Self::Ne => ("!=", 8),
            Self::BitAnd => ("&", 7),
            Self::BitXor => ("^", 6),
            Self::BitOr => ("|", 5),
            Self::And => ("&&", 4),
            Self::Or => ("||", 3),
            Self::Comma => (",", 1),
        }
    }
}
