//! Variables, addresses and aggregates. An aggregate value is a slot that only its maker writes.

use sinopia_ir::{self as ir, Access, Opcode, SlotData, Type};

use crate::function::Site;
use crate::{Checked, FunctionBuilder, Symbol, Ty, Value, Variable, require};

impl Site<'_> {
    pub(crate) fn slot(&mut self, ty: Ty, name: Option<&str>) -> Checked<ir::Value> {
        let layout = &self.module.about(ty)?.layout;
        let data =
            SlotData { size: layout.size(), align: layout.align(), name: name.map(Into::into) };
        let slot = self.body.func.slots.push(data);
        Ok(self.body.func.slot_address(slot))
    }

    /// `value` as a `ty` that is made here. A slot's address stands in no block, so an aggregate gets an
    /// instruction, by which the verifier finds a use that its making does not dominate.
    pub(crate) fn made(&mut self, mut value: ir::Value, ty: Ty) -> Checked<Value> {
        if self.module.scalar(ty)?.is_none() {
            let zero = self.body.func.int(Type::I64, 0);
            value = self.builder().binary(Opcode::Ptradd, value, zero);
        }
        Ok(self.wrap(value, ty))
    }

    pub(crate) fn load(&mut self, ty: Ty, address: ir::Value) -> Checked<Value> {
        let access = Access::aligned(self.module.about(ty)?.layout.align());
        let value = match self.module.scalar(ty)? {
            Some(scalar) => self.builder().load(scalar, address, access),
            None => {
                let copy = self.slot(ty, None)?;
                self.store(copy, self.wrap(address, ty))?;
                copy
            }
        };
        self.made(value, ty)
    }

    pub(crate) fn store(&mut self, address: ir::Value, value: Value) -> Checked<()> {
        let (raw, layout) =
            (self.unwrap(value, value.ty())?, &self.module.about(value.ty())?.layout);
        let (size, access) = (layout.size(), Access::aligned(layout.align()));
        match self.module.scalar(value.ty())? {
            Some(_) => self.builder().store(address, raw, access),
            None => self.builder().memcpy(address, raw, size, access),
        };
        Ok(())
    }

    /// The type and the address of a member of the `ty` at `address`.
    fn member(&mut self, ty: Ty, address: ir::Value, index: usize) -> Checked<(Ty, ir::Value)> {
        let (member, offset) = self.module.member(ty, index)?;
        Ok((member, self.builder().offset(address, offset as i64)))
    }

    /// The bytes of `count` values of `ty`.
    fn bytes(&mut self, ty: Ty, count: Value) -> Checked<ir::Value> {
        self.module.expect_kind(count.ty(), "an integer", Type::is_int)?;
        let (size, count) = (self.module.about(ty)?.layout.size(), self.convert(count, Ty::I64)?);
        let count = self.unwrap(count, Ty::I64)?;
        Ok(self.builder().binary_imm(Opcode::Mul, count, size as i64))
    }
}

impl FunctionBuilder<'_> {
    /// What `variable` holds now.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        self.append("get", |site| site.load(variable.ty, site.unwrap(variable.address, Ty::PTR)?))
    }

    /// Assigns `value` to `variable`.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.append("set", |site| {
            site.module.expect(variable.ty, value.ty())?;
            site.store(site.unwrap(variable.address, Ty::PTR)?, value)
        });
    }

    /// The address of `variable`, which is good until the function returns.
    pub fn address_of(&self, variable: Variable) -> Value {
        variable.address
    }

    /// The address of a function or a datum.
    #[track_caller]
    pub fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.attempt("symbol_address", |site| {
            let address = site.body.func.symbol_address(site.module.symbol(symbol)?);
            Ok(site.wrap(address, Ty::PTR))
        })
    }

    /// The address of a constant copy of `text`, with a zero byte after it.
    pub fn string(&mut self, text: impl AsRef<[u8]>) -> Value {
        let symbol = self.module.string(text);
        self.symbol_address(symbol)
    }

    /// The `ty` at `address`, which is aligned for it.
    #[track_caller]
    pub fn load(&mut self, ty: Ty, address: Value) -> Value {
        self.append("load", |site| site.load(ty, site.unwrap(address, Ty::PTR)?))
    }

    /// Writes `value` at `address`, which is aligned for it.
    #[track_caller]
    pub fn store(&mut self, address: Value, value: Value) {
        self.append("store", |site| site.store(site.unwrap(address, Ty::PTR)?, value));
    }

    /// The `ty` that is all zero bits.
    #[track_caller]
    pub fn zeroed(&mut self, ty: Ty) -> Value {
        self.append("zeroed", |site| {
            let layout = site.module.about(ty)?.layout.clone();
            let value = match site.module.scalar(ty)? {
                Some(scalar) => site.body.func.constant(scalar, 0),
                None => {
                    let (slot, zero) = (site.slot(ty, None)?, site.body.func.int(Type::I8, 0));
                    site.builder().memset(
                        slot,
                        zero,
                        layout.size(),
                        Access::aligned(layout.align()),
                    );
                    slot
                }
            };
            site.made(value, ty)
        })
    }

    /// The struct or the array `ty` with all of these members.
    #[track_caller]
    pub fn aggregate(&mut self, ty: Ty, members: &[Value]) -> Value {
        self.append("aggregate", |site| {
            let is_whole =
                site.module.scalar(ty)?.is_none() && site.module.member(ty, members.len()).is_err();
            let name = &site.module.about(ty)?.name;
            require(is_whole, || format!("{name} is not made of {} members", members.len()))?;
            let slot = site.slot(ty, None)?;
            for (index, &value) in members.iter().enumerate() {
                let (member, address) = site.member(ty, slot, index)?;
                site.module.expect(member, value.ty())?;
                site.store(address, value)?;
            }
            site.made(slot, ty)
        })
    }

    /// The member at `index` of a struct or an array.
    #[track_caller]
    pub fn field(&mut self, whole: Value, index: usize) -> Value {
        self.append("field", |site| {
            let (member, address) =
                site.member(whole.ty(), site.unwrap(whole, whole.ty())?, index)?;
            site.load(member, address)
        })
    }

    /// The address of the member at `index` of the `ty` at `address`.
    #[track_caller]
    pub fn field_address(&mut self, ty: Ty, address: Value, index: usize) -> Value {
        self.append("field_address", |site| {
            let (_, address) = site.member(ty, site.unwrap(address, Ty::PTR)?, index)?;
            Ok(site.wrap(address, Ty::PTR))
        })
    }

    /// The address `index` elements after `address`, as in C's `&address[index]`.
    #[track_caller]
    pub fn element_address(&mut self, element: Ty, address: Value, index: Value) -> Value {
        self.append("element_address", |site| {
            let (start, distance) = (site.unwrap(address, Ty::PTR)?, site.bytes(element, index)?);
            let moved = site.builder().binary(Opcode::Ptradd, start, distance);
            Ok(site.wrap(moved, address.ty()))
        })
    }

    /// The address of fresh stack for `count` elements, which lasts until the function returns.
    #[track_caller]
    pub fn allocate(&mut self, element: Ty, count: Value) -> Value {
        self.append("allocate", |site| {
            let bytes = site.bytes(element, count)?;
            let address = site.builder().cast(Opcode::Alloca, Type::PTR, bytes);
            Ok(site.wrap(address, Ty::PTR))
        })
    }
}
