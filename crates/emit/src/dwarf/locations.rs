//! The entries of variables, and the expressions that find them.

use gimli::Register;
use gimli::write::{AttributeValue, Expression, Location, LocationList, UnitEntryId};
use sinopia_codegen::{Located, MachineCode, Shelter};
use sinopia_ir::debug::{Home, Storage, Variable};
use sinopia_ir::{Function, Linkage, SymbolTraits, Type};

use super::{Writer, address};

/// Finds a variable whose `home` has its value, of type `ty`, in `shelter`.
fn expression(shelter: Shelter, ty: Type, home: Home) -> Expression {
    let (mut steps, is_address) = (Expression::new(), !matches!(home, Home::In(_)));
    // The bits above a narrow integer are arbitrary.
    let needs_mask = !ty.bits().is_multiple_of(8);
    let in_memory = matches!(shelter, Shelter::Frame(_) | Shelter::Argument(_));
    let is_whole = !is_address && !needs_mask;
    match shelter {
        Shelter::Register(number) if is_whole => {
            steps.op_reg(Register(number));
            return steps;
        }
        Shelter::Register(number) => steps.op_breg(Register(number), 0),
        Shelter::Frame(offset) | Shelter::FrameAddress(offset) => steps.op_fbreg(offset.into()),
        Shelter::Argument(offset) | Shelter::ArgumentAddress(offset) => {
            steps.op(gimli::DW_OP_call_frame_cfa);
            steps.op_plus_uconst(offset.into());
        }
    }
    match (in_memory, is_whole) {
        (true, true) => return steps,
        (true, false) => steps.op_deref(),
        _ => {}
    }
    if needs_mask {
        steps.op_constu(ty.mask() as u64);
        steps.op(gimli::DW_OP_and);
    }
    match home {
        Home::At(_) => {}
        Home::Behind(_) => steps.op_deref(),
        _ => steps.op(gimli::DW_OP_stack_value),
    }
    steps
}

impl Writer<'_> {
    /// Adds the entry of `variable`, with its location if it is static.
    pub(super) fn variable(&mut self, parent: UnitEntryId, variable: Variable) -> UnitEntryId {
        let (module, data) = (self.module, &self.module.debug.variables[variable]);
        let is_parameter = data.storage == Storage::Parameter;
        let tag =
            if is_parameter { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_variable };
        let entry = self.declare(parent, tag, &data.declaration);
        self.variables[variable].get_or_insert(entry);
        if let Storage::Static(symbol) = data.storage
            && module.defines(symbol)
        {
            // A debugger finds an external variable without a location by its symbol.
            let is_thread_local = module.symbols[symbol].traits.contains(SymbolTraits::THREADLOCAL);
            if is_thread_local || module.symbols[symbol].linkage != Linkage::Internal {
                self.set(entry, gimli::DW_AT_external, AttributeValue::FlagPresent);
            }
            if !is_thread_local {
                let mut location = Expression::new();
                location.op_addr(address(symbol));
                self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
            }
        }
        entry
    }

    /// Says where in `code` the variable of `entry` is, if it is anywhere.
    pub(super) fn locate(
        &mut self,
        entry: UnitEntryId,
        func: &Function,
        code: &MachineCode,
        home: Home,
    ) {
        let value = match home {
            Home::At(value) | Home::Behind(value) | Home::In(value) => value,
            Home::Lost => return,
            Home::Constant(bits) => {
                let mut location = Expression::new();
                location.op_implicit_value(bits.to_le_bytes().into());
                return self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
            }
        };
        let all = &code.map.values;
        let places = &all[all.partition_point(|each| each.value < value)
            ..all.partition_point(|each| each.value <= value)];
        let find = |place: &Located| expression(place.shelter, func.ty(value), home);
        let location = match places {
            [] => return,
            [only @ Located { range: None, .. }] => AttributeValue::Exprloc(find(only)),
            _ => {
                let pairs = places.iter().filter_map(|place| {
                    let range = place.range.as_ref()?;
                    Some(Location::OffsetPair {
                        begin: range.start.into(),
                        end: range.end.into(),
                        data: find(place),
                    })
                });
                let base = Location::BaseAddress { address: address(code.symbol) };
                let list = LocationList([base].into_iter().chain(pairs).collect());
                AttributeValue::LocationListRef(self.dwarf.unit.locations.add(list))
            }
        };
        self.set(entry, gimli::DW_AT_location, location);
    }
}
