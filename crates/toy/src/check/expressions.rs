//! Infers the type of each expression from those of its operands.

use super::{Checker, Constant, Fact, Meaning};
use crate::limits;
use crate::syntax::ast::*;
use crate::syntax::names::Name;
use crate::types::{FunctionType, Type, TypeId};
use rustc_hash::FxHashSet;
use sinopia_ir::diagnostic::Span;

impl Checker<'_> {
    /// Checks an expression that must have a value. Its type may be open.
    pub(super) fn value(&mut self, expr: ExprId) -> TypeId {
        if self.infer(expr) == TypeId::NOTHING {
            self.facts.exprs[expr].ty = self.error_at(expr, "this call returns no value");
        }
        self.facts.exprs[expr].ty
    }

    pub(super) fn infer(&mut self, expr: ExprId) -> TypeId {
        let Expr { kind, span, .. } = self.program.exprs[expr];
        let known = |ty, constant| Fact { ty, meaning: Meaning::Constant(constant) };
        let computed = |ty| Fact { ty, meaning: Meaning::Unknown };
        let fact = match kind {
            ExprKind::Integer { .. } => computed(TypeId::ANY_INTEGER),
            ExprKind::Float { .. } => computed(TypeId::ANY_FLOAT),
            ExprKind::Null => computed(TypeId::ANY_POINTER),
            ExprKind::Character(byte) => known(TypeId::U8, Constant::Bits(byte.into())),
            ExprKind::Bool(truth) => known(TypeId::BOOL, Constant::Bits(truth.into())),
            ExprKind::Text(index) => known(TypeId::TEXT, Constant::Text(index)),
            ExprKind::Sizeof(ty) => match self.resolve(ty) {
                TypeId::ERROR => Fact::default(),
                ty => known(TypeId::U64, Constant::Bits(self.facts.types.size(ty))),
            },
            ExprKind::Name(name) => self.name(name, span),
            ExprKind::Unary(op, operand) => computed(self.unary(op, operand, span)),
            ExprKind::Binary(_) => computed(self.binary_chain(expr)),
            ExprKind::Cast(operand, ty) => computed(self.cast(operand, ty, span)),
            ExprKind::Call(callee, args) => computed(self.call(callee, args, span)),
            ExprKind::Index { base, index, .. } => computed(self.index(base, index)),
            ExprKind::Field(base, field) => computed(self.field(base, field)),
            ExprKind::Struct(name, fields) => computed(self.struct_literal(name, fields, span)),
            ExprKind::Array(elements) => computed(self.array_literal(elements, span)),
            ExprKind::Repeat { element, count } => {
                let element = self.value(element);
                computed(self.array_type(element, count, span))
            }
        };
        self.facts.exprs[expr] = fact;
        fact.ty
    }

    fn name(&mut self, name: Name, span: Span) -> Fact {
        if let Some(local) = self.body.local_named[name] {
            return Fact { ty: self.facts.locals[local].ty, meaning: Meaning::Local(local) };
        }
        let text = self.text(name);
        let message = match self.item_named[name].map(|id| (id, self.program.items[id].kind)) {
            Some((_, ItemKind::Struct { .. })) => {
                format!(
                    "`{text}` is a type; in the head of a statement, its literal needs parentheses"
                )
            }
            Some((_, ItemKind::Global { .. })) if self.unmeasured.is_some() => {
                format!("the variable `{text}` is not a constant")
            }
            Some((id, _)) => return self.facts.items[id],
            None if text == "print" => "`print` can only be called".into(),
            None => format!("unknown name `{text}`"),
        };
        self.error(span, message);
        Fact::default()
    }

    fn unary(&mut self, op: UnaryOp, operand: ExprId, span: Span) -> TypeId {
        let id = self.value(operand);
        match (op, self.facts.types[id]) {
            (UnaryOp::Negate, ty) if ty.is_number() => id,
            (UnaryOp::Negate, _) => self.mismatch(operand, "a number after `-`", id),
            (UnaryOp::Not, ty) if ty.is_integer() || ty == Type::Bool => id,
            (UnaryOp::Not, _) => self.mismatch(operand, "a `bool` or an integer after `!`", id),
            (UnaryOp::Deref, Type::Pointer(target)) => target,
            (UnaryOp::Deref, _) => self.mismatch(operand, "a pointer to data after `*`", id),
            (UnaryOp::AddressOf, _) => {
                let target = self.address_of(operand);
                self.compound(Type::Pointer(target), span)
            }
        }
    }

    fn binary_chain(&mut self, expr: ExprId) -> TypeId {
        let outer = self.chain.len();
        let first = self.program.unchain(expr, &mut self.chain);
        let mut ty = self.value(first);
        while self.chain.len() > outer
            && let Some((expr, binary)) = self.chain.pop()
        {
            ty = self.binary(binary);
            self.facts.exprs[expr].ty = ty;
        }
        ty
    }

    /// Checks an operation whose left operand has been checked.
    pub(super) fn binary(&mut self, Binary { op, at, left, right }: Binary) -> TypeId {
        use BinaryOp::*;
        let span = Span::new(at as usize, at as usize + op.spelling().len());
        let left_type = self.facts.exprs[left].ty;
        let right_type = if op.shifts() { self.integer(right) } else { self.value(right) };
        let common = match right_type {
            TypeId::ERROR => Some(right_type),
            _ if op.shifts() => Some(left_type),
            _ => self.common_type(left_type, right_type),
        };
        let Some(mut common) = common else {
            let (op, left, right) =
                (op.spelling(), self.describe(left_type), self.describe(right_type));
            return self
                .error(span, format!("`{op}` needs operands of one type, not {left} and {right}"));
        };
        let ty = self.facts.types[common];
        let defined = match op {
            _ if ty == Type::Error => return common,
            Add | Sub | Mul | Div | Lt | Le | Gt | Ge => ty.is_number(),
            Rem | Shl | Shr => ty.is_integer(),
            And | Or | Xor => ty.is_integer() || ty == Type::Bool,
            Eq | Ne => !ty.is_aggregate(),
            AndThen | OrElse => ty == Type::Bool,
        };
        if !defined {
            let message =
                format!("`{}` does not apply to {}", op.spelling(), self.describe(common));
            return self.error(span, message);
        }
        if op.compares() && self.is_open(common) {
            common = if ty == Type::AnyPointer { TypeId::TEXT } else { self.close(left) };
        }
        self.settle(left, common);
        self.settle(right, common);
        if op.compares() { TypeId::BOOL } else { common }
    }

    /// Checks an expression with no context, where any pointer type will do for `null`.
    fn closed_or_null(&mut self, expr: ExprId) -> TypeId {
        if self.value(expr) == TypeId::ANY_POINTER {
            self.settle(expr, TypeId::TEXT);
        }
        self.close(expr)
    }

    fn cast(&mut self, operand: ExprId, target: &TypeExpr, span: Span) -> TypeId {
        let (source, target) = (self.closed_or_null(operand), self.resolve(target));
        let (from, to) = (self.facts.types[source], self.facts.types[target]);
        let is_address = |id, ty: Type| id == TypeId::U64 || ty.is_pointer();
        if from == Type::Error || to == Type::Error {
            return TypeId::ERROR;
        } else if (from.is_number() && to.is_number())
            || (from == Type::Bool && to.is_integer())
            || (is_address(source, from) && is_address(target, to))
        {
            return target;
        }
        let hint = match to {
            Type::Bool if from.is_number() => "; compare it with zero",
            _ if from.is_pointer() && to.is_number() || from.is_number() && to.is_pointer() => {
                "; pointers convert to and from `u64`"
            }
            _ => "",
        };
        let (source, target) = (self.describe(source), self.describe(target));
        self.error(span, format!("`as` cannot convert {source} to {target}{hint}"))
    }

    fn call(&mut self, callee: ExprId, args: &[ExprId], span: Span) -> TypeId {
        if args.len() > limits::ARGUMENTS {
            return self.error(span, format!("more than {} arguments", limits::ARGUMENTS));
        }
        if let ExprKind::Name(name) = self.program.exprs[callee].kind
            && self.item_named[name].is_none()
            && self.body.local_named[name].is_none()
            && self.text(name) == "print"
        {
            self.facts.exprs[callee].meaning = Meaning::Print;
            args.iter().for_each(|&arg| self.printable(arg));
            return TypeId::NOTHING;
        }
        let ty = self.value(callee);
        let Type::Function(FunctionType { params, result, variadic }) = self.facts.types[ty] else {
            self.mismatch(callee, "a function", ty);
            self.check_anyway(args.iter().copied());
            return TypeId::ERROR;
        };
        if args.len() < params.len() || (args.len() > params.len() && !variadic) {
            let (at_least, s) = (
                ["", "at least "][usize::from(variadic)],
                ["s", ""][usize::from(params.len() == 1)],
            );
            let (takes, given) = (params.len(), args.len());
            self.error(
                span,
                format!("this function takes {at_least}{takes} argument{s}, not {given}"),
            );
        }
        for (index, &arg) in args.iter().enumerate() {
            match params.get(index) {
                Some(&param) => self.expect(arg, param),
                None => self.closed_or_null(arg),
            };
        }
        result
    }

    /// Looks for further errors in the parts of an expression that is already wrong.
    fn check_anyway(&mut self, exprs: impl Iterator<Item = ExprId>) {
        for expr in exprs {
            self.value(expr);
        }
    }

    fn printable(&mut self, arg: ExprId) {
        let ty = self.closed(arg);
        if !self.facts.types[ty].is_number() && ty != TypeId::BOOL && ty != TypeId::TEXT {
            self.mismatch(arg, "a number, a `bool` or a `*u8` to print", ty);
        }
    }

    fn index(&mut self, base: ExprId, index: ExprId) -> TypeId {
        let ty = self.closed(base);
        self.integer(index);
        match self.facts.types[ty] {
            Type::Array(element, _) | Type::Pointer(element) => element,
            _ => self.mismatch(base, "an array or a pointer to index", ty),
        }
    }

    fn field(&mut self, base: ExprId, field: Ident) -> TypeId {
        let ty = self.value(base);
        let target = if let Type::Pointer(target) = self.facts.types[ty] { target } else { ty };
        match self.facts.types[target] {
            Type::Struct(item, _) => self.field_type(item, field),
            _ => self.mismatch(base, "a struct or a pointer to one", ty),
        }
    }

    fn field_type(&mut self, item: ItemId, field: Ident) -> TypeId {
        if let Some(field) = self.facts.types.fields.get(&(item, field.name)) {
            return field.ty;
        }
        let (owner, name) = (self.text(self.program.items[item].ident.name), self.text(field.name));
        self.error(field.span, format!("`{owner}` has no field `{name}`"))
    }

    fn struct_literal(&mut self, name: Name, fields: &[(Ident, ExprId)], span: Span) -> TypeId {
        let ty = self.named_type(name, span);
        let Type::Struct(item, name) = self.facts.types[ty] else {
            if ty != TypeId::ERROR {
                self.error(span, format!("{} is not a struct", self.describe(ty)));
            }
            self.check_anyway(fields.iter().map(|field| field.1));
            return TypeId::ERROR;
        };
        self.distinct("the field", fields.iter().map(|field| field.0));
        for &(field, value) in fields {
            let wanted = self.field_type(item, field);
            self.expect(value, wanted);
        }
        if let ItemKind::Struct { fields: declared } = self.program.items[item].kind
            && fields.len() < declared.len()
        {
            let given: FxHashSet<_> = fields.iter().map(|field| field.0.name).collect();
            if let Some((missing, _)) = declared.iter().find(|field| !given.contains(&field.0.name))
            {
                let missing = self.text(missing.name);
                self.error(span, format!("this `{name}` lacks the field `{missing}`"));
            }
        }
        ty
    }

    fn array_literal(&mut self, elements: &[ExprId], span: Span) -> TypeId {
        let mut common = self.value(elements[0]);
        for &element in &elements[1..] {
            let ty = self.value(element);
            common = self.common_type(common, ty).unwrap_or_else(|| {
                let wanted = format!("{}, like the elements before", self.describe(common));
                self.mismatch(element, &wanted, ty)
            });
        }
        elements.iter().for_each(|&element| self.settle(element, common));
        self.compound(Type::Array(common, elements.len() as u64), span)
    }
}
