//! Enums. An enum is simply its integer type, and each enumerator is a constant.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Expr, Storage, Type, VarId};

use crate::check::names::scope::{Entity, Tag};
use crate::check::{Checked, Checker};
use crate::syntax::{self, Ident};

/// The enumerators of one enum so far.
struct Enumerators {
    /// The underlying type, if the enum states one.
    fixed: Option<Scalar>,
    constants: Vec<(VarId, i128)>,
    /// The value of the last enumerator, if only the back end's compiler knows it.
    foreign: Option<Expr>,
}

impl<'a> Checker<'a> {
    /// The type of an `enum` specifier, which declares its enumerators if it has a body.
    pub fn enumeration(&mut self, enumeration: &'a syntax::Enum) -> Checked<Type> {
        let fixed = match &enumeration.underlying {
            Some(name) => self.type_name(name)?.ty.scalar().filter(|scalar| !scalar.is_float()),
            None => None,
        };
        let Some(written) = &enumeration.enumerators else {
            let earlier = enumeration.name.as_ref().and_then(|name| self.find_tag(&name.name));
            return Ok(earlier.map_or(fixed.unwrap_or(Scalar::I32).into(), |tag| tag.ty));
        };

        let scope = self.new_scope(self.scope);
        let mut enumerators = Enumerators { fixed, constants: Vec::new(), foreign: None };
        for (name, value) in written {
            let entity = self.within(scope, |this| this.enumerator(name, value.as_ref(), &mut enumerators))?;
            self.scopes[scope.0].names.insert(name.name.clone(), entity.clone());
            if !enumeration.scoped {
                _ = self.bind(name, entity);
            }
        }

        // After the closing brace, every enumerator has the type of the whole enum.
        let values: Vec<i128> = enumerators.constants.iter().map(|&(_, value)| value).collect();
        let scalar = fixed.unwrap_or(type_that_holds(&values));
        for (constant, value) in enumerators.constants {
            self.set_enumerator(constant, scalar, value);
        }
        self.declare_tag(enumeration.name.as_ref(), Tag { ty: scalar.into(), enumerators: Some(scope) });
        Ok(scalar.into())
    }

    /// What the name of one enumerator means. If its value is left out or has errors, it follows the `earlier` ones.
    fn enumerator(
        &mut self,
        name: &Ident,
        value: Option<&'a syntax::Expr>,
        earlier: &mut Enumerators,
    ) -> Checked<Entity<'a>> {
        let given = value.and_then(|value| self.expr(value).ok());
        earlier.foreign = match &given {
            Some(given) if self.is_foreign_constant(given) => {
                Some(given.clone().cast(earlier.fixed.unwrap_or(Scalar::I32)))
            }
            Some(_) => None,
            None => earlier.foreign.take().map(|previous| previous.binary(BinaryOp::Add, Expr::int(1))),
        };
        if let Some(foreign) = &earlier.foreign {
            return self.copyable(foreign.clone()).map(Entity::Value);
        }

        let next = earlier.constants.last().map_or(0, |(_, last)| last + 1);
        let value = given.and_then(|given| self.integer_value(&given, "an enumerator").ok()).unwrap_or(next);
        let scalar = earlier.fixed.unwrap_or(type_that_holds(&[value]));
        let constant = self.program.local(name.name.clone(), scalar.into(), name.span);
        self.set_enumerator(constant, scalar, value);
        earlier.constants.push((constant, value));
        Ok(Entity::Variable(constant))
    }

    fn set_enumerator(&mut self, constant: VarId, scalar: Scalar, value: i128) {
        let variable = &mut self.program[constant];
        variable.ty = Type::from(scalar).constant();
        variable.storage = Storage::Static;
        variable.constant = Some(Constant::from_integer(scalar, value).into());
    }
}

/// The first of `int`, `unsigned`, `long` and `unsigned long` that can hold all the `values`.
fn type_that_holds(values: &[i128]) -> Scalar {
    let holds_all =
        |&scalar: &Scalar| values.iter().all(|&value| Constant::from_integer(scalar, value).integer() == Some(value));
    [Scalar::I32, Scalar::U32, Scalar::I64].into_iter().find(holds_all).unwrap_or(Scalar::U64)
}
