//! Turns expressions into code for the machine.

use super::assemble::{Assembled, Assembler, not_on_host, word};
use super::{Op, REGION_SHIFT, TABLES};
use crate::Scalar;
use crate::constant::Constant;
use crate::library::Shape;
use crate::operator::{BinaryOp, UnaryOp};
use crate::source::Span;
use crate::tree::{Callee, Expr, ExprKind, Type, TypeKind, VarId};

impl Assembler<'_> {
    /// Pushes a number, a pointer, or the address of an aggregate.
    pub fn value(&mut self, expr: &Expr) -> Assembled {
        match &expr.kind {
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, expr)?,
            _ if expr.is_foreign() => return Err(not_on_host(expr.span, "what only the back end's compiler knows")),
            ExprKind::Literal(value, _) => self.emit([Op::Push(value.bits)]),
            ExprKind::Null => self.emit([Op::Push(0)]),
            ExprKind::Unary(op, target) if op.writes() => self.increment(*op, target)?,
            ExprKind::Unary(UnaryOp::Address, place) => self.address_or_end(place, true)?,
            ExprKind::Unary(op, operand) if *op != UnaryOp::Deref => {
                self.value(operand)?;
                self.emit(word(&operand.ty).map(|scalar| Op::Unary(*op, scalar)));
            }
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right)?,
            ExprKind::Assign(op, target, value) => self.assign(*op, target, value)?,
            ExprKind::Conditional(condition, then, otherwise) => {
                self.branch(condition, |this| this.value(then), |this| this.value(otherwise))?;
            }
            ExprKind::Cast(operand)
                if operand.ty.is_pointer() != expr.ty.is_pointer()
                    && expr.ty.scalar() != Some(Scalar::Bool)
                    && !expr.ty.is_void() =>
            {
                return Err(not_on_host(expr.span, "a cast between a pointer and a number"));
            }
            ExprKind::Convert(operand) | ExprKind::Cast(operand) => {
                self.value(operand)?;
                self.convert(word(&operand.ty), word(&expr.ty));
            }
            ExprKind::List(_) | ExprKind::Union(..) => self.temporary(expr)?,
            ExprKind::Temporary(value) => self.temporary(value)?,
            _ => match (expr.variable().and_then(|variable| self.frame.offsets.get(&variable)), word(&expr.ty)) {
                (Some(&offset), Some(scalar)) => self.emit([Op::LoadLocal(offset, scalar)]),
                (_, scalar) => {
                    self.address_or_end(expr, expr.ty.is_array())?;
                    self.emit(scalar.map(Op::Load));
                }
            },
        }
        Ok(())
    }

    fn address(&mut self, place: &Expr) -> Assembled {
        self.address_or_end(place, false)
    }

    /// `may_be_end` allows the element after an array's last, whose address C lets a program take.
    fn address_or_end(&mut self, place: &Expr, may_be_end: bool) -> Assembled {
        match &place.kind {
            ExprKind::Variable(variable) => {
                let op = match self.frame.offsets.get(variable) {
                    Some(&offset) => Op::Local(offset),
                    None => Op::Push(self.table(*variable, place.span)?),
                };
                self.emit([op]);
            }
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.value(pointer)?,
            ExprKind::Index(base, index) => {
                self.value(base)?;
                if let TypeKind::Array(_, Some(length)) = base.ty.kind
                    && self.program.is_pure(index)
                {
                    let below = if may_be_end { BinaryOp::Le } else { BinaryOp::Lt };
                    let within = (**index).clone().cast(Scalar::U64).binary(below, Expr::int(length.into()));
                    self.require(&within, "an index is outside its array")?;
                }
                self.value(index)?;
                self.offset(BinaryOp::Add, &base.ty, place.span)?;
            }
            ExprKind::Member(base, position) => {
                self.value(base)?;
                let offset = self.part_offset(&base.ty, *position, place.span)?;
                self.emit([Op::Push(offset.into()), Op::Binary(BinaryOp::Add, Scalar::U64)]);
            }
            _ => return Err(not_on_host(place.span, "a string")),
        }
        Ok(())
    }

    fn convert(&mut self, from: Option<Scalar>, to: Option<Scalar>) {
        self.emit(from.zip(to).filter(|(from, to)| from != to).map(|(from, to)| Op::Convert(from, to)));
    }

    /// Moves the pointer that is second on the stack by the number of elements on top.
    fn offset(&mut self, op: BinaryOp, pointer: &Type, span: Span) -> Assembled {
        let size = self.size_of(pointer.element().unwrap_or(pointer), span)?;
        self.emit([Op::Push(size.into()), Op::Binary(BinaryOp::Mul, Scalar::U64), Op::Binary(op, Scalar::U64)]);
        Ok(())
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Assembled {
        let settled = |this: &mut Self| this.value(&Expr::boolean(op == BinaryOp::Or));
        match op {
            BinaryOp::And => return self.branch(left, |this| this.value(right), settled),
            BinaryOp::Or => return self.branch(left, settled, |this| this.value(right)),
            _ => self.value(left)?,
        }
        self.emit((op == BinaryOp::Comma).then_some(Op::Pop));
        self.value(right)?;
        match (op, left.ty.pointee()) {
            (BinaryOp::Comma, _) => {}
            (BinaryOp::Sub, Some(element)) if right.ty.is_pointer() => {
                let size = Op::Push(self.size_of(element, left.span)?.into());
                self.emit([Op::Binary(op, Scalar::U64), size, Op::Binary(BinaryOp::Div, Scalar::I64)]);
            }
            (BinaryOp::Add | BinaryOp::Sub, Some(_)) => self.offset(op, &left.ty, left.span)?,
            _ => self.emit(word(&left.ty).map(|scalar| Op::Binary(op, scalar))),
        }
        Ok(())
    }

    /// As in C++17, the value is worked out before the place.
    fn assign(&mut self, op: Option<BinaryOp>, target: &Expr, value: &Expr) -> Assembled {
        self.value(value)?;
        self.address(target)?;
        let (Some(op), Some(scalar)) = (op, word(&target.ty)) else {
            let size = self.size_of(&target.ty, target.span)?;
            self.emit([Op::Swap, word(&target.ty).map_or(Op::Copy(size), Op::Store)]);
            return Ok(());
        };
        self.emit([Op::Pick(0), Op::Load(scalar)]);
        self.combine_and_store(op, target, scalar, Op::Pick(2), value.ty.scalar())?;
        self.emit([Op::Swap, Op::Pop]);
        Ok(())
    }

    /// With a place's address and value on the stack, applies `op` with what `operand` pushes, and stores the result.
    fn combine_and_store(
        &mut self,
        op: BinaryOp,
        target: &Expr,
        scalar: Scalar,
        operand: Op,
        operand_type: Option<Scalar>,
    ) -> Assembled {
        if target.ty.is_pointer() {
            self.emit([operand]);
            self.offset(op, &target.ty, target.span)?;
        } else {
            let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
            let common = operand_type.filter(|_| !is_shift).unwrap_or(scalar.promoted());
            self.convert(Some(scalar), Some(common));
            self.emit([operand, Op::Binary(op, common)]);
            self.convert(Some(common), Some(scalar));
        }
        self.emit([Op::Store(scalar)]);
        Ok(())
    }

    fn increment(&mut self, op: UnaryOp, target: &Expr) -> Assembled {
        let scalar = word(&target.ty).ok_or_else(|| not_on_host(target.span, "this increment"))?;
        let is_up = matches!(op, UnaryOp::PreIncrement | UnaryOp::PostIncrement);
        self.address(target)?;
        self.emit([Op::Pick(0), Op::Load(scalar), Op::Swap, Op::Pick(1)]);
        let one = Op::Push(Constant::from_integer(scalar.promoted(), 1).bits);
        self.combine_and_store(if is_up { BinaryOp::Add } else { BinaryOp::Sub }, target, scalar, one, None)?;
        // The old value lies under the new one.
        self.emit((!op.is_postfix()).then_some(Op::Swap).into_iter().chain([Op::Pop]));
        Ok(())
    }

    fn call(&mut self, callee: &Callee, arguments: &[Expr], call: &Expr) -> Assembled {
        let op = match callee {
            Callee::Function(helper) if self.program[*helper].body.is_some() => Op::Call(self.helper_entry(*helper)),
            Callee::Math(math) if !matches!(math.shape(), Shape::Split(_)) => {
                Op::Math(*math, arguments[0].ty.scalar().unwrap_or(Scalar::F64))
            }
            Callee::Assert => {
                self.require(&arguments[0], "an assertion failed")?;
                return self.value(&Expr::int(0));
            }
            Callee::Function(helper) => {
                return Err(not_on_host(call.span, &format!("`{}`", self.program[*helper].name)));
            }
            Callee::Math(math) => return Err(not_on_host(call.span, &format!("`{}`", math.name()))),
            Callee::Foreign(name) | Callee::ForeignMethod(name) => {
                return Err(not_on_host(call.span, &format!("the unknown function `{name}`")));
            }
            Callee::Intrinsic(_) => return Err(not_on_host(call.span, "an operation of the device")),
            Callee::Printf => return Err(not_on_host(call.span, "`printf`")),
            Callee::Atomic(_) => return Err(not_on_host(call.span, "`@atomic`")),
        };
        arguments.iter().try_for_each(|argument| self.value(argument))?;
        if call.ty.is_aggregate() {
            let result = self.allocate(&call.ty, call.span)?;
            self.emit([Op::Local(result)]);
        }
        self.emit([op]);
        Ok(())
    }

    fn temporary(&mut self, value: &Expr) -> Assembled {
        let offset = self.allocate(&value.ty, value.span)?;
        self.initialize(offset, value)?;
        self.emit([Op::Local(offset)]);
        Ok(())
    }

    pub fn initialize(&mut self, offset: u32, init: &Expr) -> Assembled {
        let Some(parts) = init.parts() else {
            self.value(init)?;
            return self.store_local(offset, &init.ty, init.span);
        };
        self.emit([Op::Zero(offset, self.size_of(&init.ty, init.span)?)]);
        for (position, part) in parts {
            self.initialize(offset + self.part_offset(&init.ty, position, part.span)?, part)?;
        }
        Ok(())
    }

    fn part_offset(&self, whole: &Type, position: usize, span: Span) -> Assembled<u32> {
        match whole.record().map(|record| &self.program[record].fields[position]) {
            Some(field) if field.bit_width.is_some() => Err(not_on_host(span, "a bit-field")),
            Some(field) => self.size_of(whole, span).map(|_| field.offset as u32),
            None => Ok(position as u32 * self.size_of(whole.element().unwrap_or(whole), span)?),
        }
    }

    /// The address of a constant that was declared outside the code.
    fn table(&mut self, variable: VarId, span: Span) -> Assembled<u64> {
        if let Some(&address) = self.tables.get(&variable) {
            return Ok(address);
        }
        let declared = &self.program[variable];
        let value = declared.constant.as_ref().ok_or_else(|| not_on_host(span, &format!("`{}`", declared.name)))?;
        let start = self.code.tables.len();
        self.code.tables.resize(start + self.size_of(&declared.ty, span)? as usize, 0);
        self.fill_table(start, value)?;
        Ok(*self.tables.entry(variable).or_insert(TABLES << REGION_SHIFT | start as u64))
    }

    fn fill_table(&mut self, start: usize, value: &Expr) -> Assembled {
        match (&value.kind, value.parts()) {
            (ExprKind::Literal(Constant { scalar, bits }, _), _) => {
                self.code.tables[start..][..scalar.size()].copy_from_slice(&bits.to_le_bytes()[..scalar.size()]);
            }
            (_, Some(parts)) => {
                for (position, part) in parts {
                    self.fill_table(start + self.part_offset(&value.ty, position, part.span)? as usize, part)?;
                }
            }
            (ExprKind::Null, _) => {}
            _ => return Err(not_on_host(value.span, "a string")),
        }
        Ok(())
    }
}
