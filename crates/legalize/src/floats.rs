//! Operations on long doubles, and conversions between floats and wide integers.

use sinopia_ir::Opcode::{self, *};
use sinopia_ir::{Expr, Flags, Type, Value};

use crate::{Pair, SLOT_ACCESS, Splitter, is_wide};

/// How the support library's names spell a float type.
fn mode(ty: Type) -> &'static str {
    match ty {
        Type::F32 => "sf",
        Type::F64 => "df",
        Type::F80 => "xf",
        _ => "tf",
    }
}

/// The integer type that the support library converts `float` to or from in place of `int`.
fn library_int(int: Type, float: Type) -> (Type, &'static str) {
    if is_wide(int) || float == Type::F80 { (Type::I128, "ti") } else { (Type::I64, "di") }
}

impl Splitter<'_> {
    pub(crate) fn float_operation(&mut self, expr: Expr) -> Pair {
        let Expr { opcode, ty, args: [first, ..] } = expr;
        let from = self.ty(first);
        let operands: Vec<_> =
            expr.operands().iter().map(|&operand| (from, self.pair(operand))).collect();
        match opcode {
            Fneg | Fabs => {
                let (operation, mask) =
                    if opcode == Fneg { (Xor, ty.sign_bit()) } else { (And, !ty.sign_bit()) };
                let mask = self.constant(mask);
                self.by_halves(operation, operands[0].1, mask)
            }
            Sitofp | Uitofp => {
                let ((int, spelling), value) =
                    (library_int(from, ty), self.extended(first, opcode == Sitofp));
                self.call_library(
                    &format!(
                        "__float{}{spelling}{}",
                        if opcode == Uitofp { "un" } else { "" },
                        mode(ty)
                    ),
                    &[(int, value)],
                    ty,
                )
            }
            Fptosi | Fptoui => {
                let (int, spelling) = library_int(ty, from);
                let whole = self.call_library(
                    &format!(
                        "__fix{}{}{spelling}",
                        if opcode == Fptoui { "uns" } else { "" },
                        mode(from)
                    ),
                    &operands,
                    int,
                );
                self.truncated(whole, ty)
            }
            _ if from != Type::F128 && ty != Type::F128 => {
                let on_stack: Vec<_> = operands
                    .iter()
                    .map(|&(ty, pair)| if ty == Type::F80 { self.push_x87(pair) } else { pair[0] })
                    .collect();
                let result = self.builder.inst(opcode, Flags::empty(), ty, &on_stack);
                if ty == Type::F80 { self.pop_x87(result) } else { [result; 2] }
            }
            Fpext => self.call_library(&format!("__extend{}tf2", mode(from)), &operands, ty),
            Fptrunc => self.call_library(&format!("__trunctf{}2", mode(ty)), &operands, ty),
            Fadd | Fsub | Fmul | Fdiv => {
                self.call_library(&format!("__{}tf3", &opcode.name()[1..]), &operands, ty)
            }
            _ => [self.compare_in_software(opcode, &operands); 2],
        }
    }

    fn compare_in_software(&mut self, opcode: Opcode, operands: &[(Type, Pair)]) -> Value {
        let (name, test) = match opcode {
            Foeq => ("__eqtf2", Eq),
            Folt => ("__lttf2", Slt),
            Fole => ("__letf2", Sle),
            Fogt => ("__gttf2", Sgt),
            Foge => ("__getf2", Sge),
            Ford => ("__unordtf2", Eq),
            Fone => {
                let [less, greater] =
                    [Folt, Fogt].map(|opcode| self.compare_in_software(opcode, operands));
                return self.builder.binary(Or, less, greater);
            }
            _ => {
                let opposite = self
                    .compare_in_software(opcode.inverse().expect("it is a comparison"), operands);
                return self.builder.binary_imm(Xor, opposite, 1);
            }
        };
        let order = self.call_library(name, operands, Type::I32)[0];
        self.builder.binary_imm(test, order, 0)
    }

    fn scratch(&mut self) -> Value {
        let scratch = self.scratch.unwrap_or_else(|| self.slot());
        *self.scratch.insert(scratch)
    }

    pub(crate) fn push_x87(&mut self, pair: Pair) -> Value {
        let scratch = self.scratch();
        self.store(Type::F80, scratch, pair, SLOT_ACCESS, Flags::empty());
        self.builder.load(Type::F80, scratch, SLOT_ACCESS)
    }

    pub(crate) fn pop_x87(&mut self, value: Value) -> Pair {
        let scratch = self.scratch();
        self.builder.store(scratch, value, SLOT_ACCESS);
        self.load(Type::F80, scratch, SLOT_ACCESS, Flags::empty())
    }
}
