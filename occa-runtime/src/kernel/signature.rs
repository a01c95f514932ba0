//! What a kernel takes.

use std::fmt;

use okl_codegen::{Element, Layout, ParameterKind, Plan, Scalar};

/// A kernel's name and parameters. `Display` writes it as C.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    name: String,
    parameters: Vec<Parameter>,
}

impl Signature {
    pub(crate) fn of(plan: &Plan) -> Self {
        Self { name: plan.name.clone(), parameters: plan.parameters.iter().cloned().map(Parameter).collect() }
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }
}

/// One parameter of a kernel. `Display` writes it as C.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter(okl_codegen::Parameter);

impl Parameter {
    /// Its name in the OKL file.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether it takes memory and not a value.
    pub fn is_pointer(&self) -> bool {
        matches!(self.0.kind, ParameterKind::Pointer { .. })
    }

    /// Whether the kernel may write through it.
    pub fn is_writable(&self) -> bool {
        matches!(self.0.kind, ParameterKind::Pointer { writable: true, .. })
    }

    /// The alignment in bytes that the value, or what it points at, must have.
    pub fn element_alignment(&self) -> usize {
        super::binding::alignment(self.element())
    }

    /// Whether the value, or what it points at, is a single number.
    pub fn is_scalar(&self) -> bool {
        matches!(self.element(), Element::Scalar(_))
    }

    /// The one type of number that the value, or what it points at, is made of: `float` for `float` and `float4`.
    pub fn scalar(&self) -> Option<Scalar> {
        match *self.element() {
            Element::Scalar(scalar) => Some(scalar),
            Element::Aggregate { scalar, .. } => scalar,
            Element::Unknown | Element::Foreign(_) => None,
        }
    }

    /// The size in bytes of the value, or of what it points at; `None` for `void` and system headers' types.
    pub fn element_size(&self) -> Option<usize> {
        match *self.element() {
            Element::Scalar(scalar) => Some(scalar.size()),
            Element::Aggregate { size, .. } => Some(size),
            Element::Unknown | Element::Foreign(_) => None,
        }
    }

    /// The fields of the value, or of what it points at, for [`Layout::check`] to compare the host's data with. It is
    /// `None` where the size is, and for a struct or vector in a kernel that the first release exported.
    pub fn layout(&self) -> Option<Layout> {
        match self.element() {
            Element::Scalar(scalar) => Some(Layout::Number(*scalar)),
            Element::Aggregate { layout, .. } => layout.clone(),
            Element::Unknown | Element::Foreign(_) => None,
        }
    }

    /// The C name of the value's type, or of what it points at.
    pub fn element_name(&self) -> &str {
        element_name(self.element())
    }

    fn element(&self) -> &Element {
        let (ParameterKind::Value(element) | ParameterKind::Pointer { element, .. }) = &self.0.kind;
        element
    }
}

pub(super) fn element_name(element: &Element) -> &str {
    match element {
        Element::Scalar(scalar) => scalar.name(),
        Element::Aggregate { name, .. } | Element::Foreign(name) => name,
        Element::Unknown => "void",
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let qualifier = if self.is_pointer() && !self.is_writable() { "const " } else { "" };
        write!(f, "{qualifier}{} {}{}", self.element_name(), if self.is_pointer() { "*" } else { "" }, self.name())
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}
