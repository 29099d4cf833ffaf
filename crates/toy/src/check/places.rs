//! Decides what can be assigned, and what has an address.

use super::{Checker, Constant, LocalKind, Meaning};
use crate::syntax::ast::*;
use crate::types::TypeId;

impl Checker<'_> {
    /// Checks the target of an assignment, and returns its type.
    pub(super) fn assignable(&mut self, place: ExprId) -> TypeId {
        self.value(place);
        match self.owner(place) {
            Ok(Some(local)) => self.facts.locals[local].assigned = true,
            Ok(None) => {}
            Err(what) => return self.refuse_place(place, "assign to", &what),
        }
        self.facts.exprs[place].ty
    }

    /// Checks the operand of `&`, whose type has been inferred, and returns that type.
    pub(super) fn address_of(&mut self, place: ExprId) -> TypeId {
        match self.owner(place) {
            Ok(Some(local)) => self.facts.locals[local].address_taken = true,
            Ok(None) => {}
            Err(what) => return self.refuse_place(place, "take the address of", &what),
        }
        self.facts.exprs[place].ty
    }

    fn refuse_place(&mut self, place: ExprId, action: &str, what: &str) -> TypeId {
        if self.facts.exprs[place].ty != TypeId::ERROR {
            self.facts.exprs[place].ty = self.error_at(place, format!("cannot {action} {what}"));
        }
        TypeId::ERROR
    }

    /// The local variable that holds `place`, if any; or else why it is no mutable place.
    fn owner(&self, place: ExprId) -> Result<Option<LocalId>, String> {
        let name = match self.program.exprs[place].kind {
            ExprKind::Index { base, .. } | ExprKind::Field(base, _) => {
                let through_pointer = self.facts.type_of(base).is_pointer();
                return if through_pointer { Ok(None) } else { self.owner(base) };
            }
            ExprKind::Unary(UnaryOp::Deref, _) => return Ok(None),
            ExprKind::Name(name) => self.text(name),
            _ => return Err("a temporary value".into()),
        };
        match self.facts.exprs[place].meaning {
            Meaning::Local(local) => match self.facts.locals[local].kind {
                LocalKind::Var => Ok(Some(local)),
                LocalKind::Let => Err(format!("`{name}`: it is declared with `let`, not `var`")),
                LocalKind::Counter => Err(format!("the loop counter `{name}`")),
            },
            Meaning::Constant(Constant::Function(_)) => Err(format!("the function `{name}`")),
            Meaning::Constant(_) => Err(format!("the constant `{name}`")),
            _ => Ok(None),
        }
    }
}
