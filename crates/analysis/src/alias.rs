//! Which accesses can touch the same bytes.
//!
//! Four arguments are tried: constant distances from one pointer; ranges and strides within one
//! object; objects that are known to be distinct; and type tags. A local object whose address
//! never escapes is distinct from everything that is not derived from it.

use cranelift_entity::EntityRef;
use sinopia_flow::{BitSet, DepthFirst};
use sinopia_ir::{
    AliasTag, Attrs, Block, Effects, Function, Module, Opcode, Passing, SymbolKind, SymbolTraits,
    Value,
};

use crate::Location;
use crate::location::gcd;

/// How two locations lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// They share no byte.
    Never,
    /// Nothing is known.
    Maybe,
    /// They may share bytes, and the second starts this far after the first.
    At(i64),
}

/// The pointers whose objects can be reached by other means than `ptradd`s from them.
#[derive(Clone, Debug)]
pub struct Escapes {
    escaped: BitSet,
    /// The parameters that point to memory that no other pointer reaches.
    exclusive_params: BitSet,
    /// Values from here on are newer than the analysis.
    value_count: usize,
}

impl Escapes {
    /// An address escapes when it is stored, converted, selected, passed on or returned.
    pub fn new(func: &Function, module: &Module, order: &DepthFirst<Block>) -> Self {
        let value_count = func.value_count();
        let mut escaped = BitSet::empty(value_count);
        // After a `longjmp`, only slots may have lost what was last written to them.
        if func.calls().any(|(_, call)| call.attrs.contains(Attrs::RETURNSTWICE)) {
            let params = func.params(func.entry()).iter().copied();
            for pointer in params.chain(func.calls().map(|(inst, _)| inst)) {
                escaped.insert(pointer.index());
            }
        }
        for &block in order.reverse_postorder().iter().rev() {
            for inst in func.insts_backward(block) {
                let harmless = match func.opcode(inst) {
                    Opcode::Ptradd => !escaped.contains(inst.index()),
                    Opcode::Store => {
                        escaped.insert(func.arg(inst, 1).index());
                        true
                    }
                    Opcode::Call => {
                        func.as_call(inst).is_some_and(|call| call.attrs.contains(Attrs::NOCAPTURE))
                    }
                    opcode => {
                        opcode.has_access()
                            || opcode.is_lifetime_marker()
                            || opcode.is_int_compare()
                    }
                };
                if !harmless {
                    func.for_each_use(inst, |used| _ = escaped.insert(used.index()));
                }
            }
        }
        let params = &module.signature(func.signature).params;
        let mut exclusive_params = BitSet::empty(params.len());
        for (index, param) in params.iter().enumerate() {
            if param.noalias || matches!(param.passing, Passing::ByValue { .. }) {
                exclusive_params.insert(index);
            }
        }
        Self { escaped, exclusive_params, value_count }
    }

    #[inline]
    fn contains(&self, pointer: Value) -> bool {
        pointer.index() >= self.value_count || self.escaped.contains(pointer.index())
    }
}

/// What is known of the object that a pointer is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    /// Made for this call, and reached only from this pointer.
    Private,
    /// Made for this call.
    Local,
    /// A symbol.
    Global,
    /// A datum that is reached only from its symbol.
    Unescaped,
    /// Whatever the caller passed, which is older than any local object.
    Argument,
    /// Any object that has escaped.
    Unknown,
    /// The search for the object gave up, so it may even be private.
    Untraced,
}

/// Answers alias queries about one function.
#[derive(Clone, Copy, Debug)]
pub struct Aliasing<'a> {
    module: &'a Module,
    escapes: &'a Escapes,
}

impl<'a> Aliasing<'a> {
    pub(crate) fn new(module: &'a Module, escapes: &'a Escapes) -> Self {
        Self { module, escapes }
    }

    /// How `a` and `b` lie, when each value has the same meaning in both.
    #[inline]
    pub fn overlap(&self, func: &Function, a: &Location, b: &Location) -> Overlap {
        if let (Some((anchor, from)), Some((other, to))) = (a.anchor, b.anchor)
            && anchor == other
        {
            let distance = to.wrapping_sub(from);
            let reach = if distance >= 0 { a.size } else { b.size };
            return if distance.unsigned_abs() < reach {
                Overlap::At(distance)
            } else {
                Overlap::Never
            };
        }
        let apart = if a.object == b.object {
            offsets_differ(a, b)
        } else {
            self.objects_differ(func, a.object, b.object)
        };
        if apart || self.tags_differ(a.tag, b.tag) { Overlap::Never } else { Overlap::Maybe }
    }

    /// Whether `inst` can change a byte of `location`.
    #[inline]
    pub fn may_write(&self, func: &Function, inst: Value, location: &Location) -> bool {
        func.effects(inst).contains(Effects::WRITES)
            && self.touches(func, inst, Location::written_by(func, inst), location)
    }

    /// Whether `inst` can read a byte of `location`. Where control may not continue, whatever runs
    /// instead can read all that is not private.
    #[inline]
    pub fn may_read(&self, func: &Function, inst: Value, location: &Location) -> bool {
        let effects = func.effects(inst);
        effects.contains(Effects::MAY_NOT_CONTINUE) && !self.is_private(func, location)
            || effects.intersects(Effects::READS | Effects::MAY_NOT_CONTINUE)
                && !func.opcode(inst).is_terminator()
                && self.touches(func, inst, Location::read_by(func, inst), location)
    }

    #[inline]
    fn touches(
        &self,
        func: &Function,
        inst: Value,
        accessed: Option<Location>,
        location: &Location,
    ) -> bool {
        if let Some(accessed) = accessed.filter(|_| !func.is_volatile(inst)) {
            return self.overlap(func, &accessed, location) != Overlap::Never;
        }
        let attrs = func.as_call(inst).map_or(Attrs::empty(), |call| call.attrs);
        let reaches = |&arg: &Value| {
            func.ty(arg) == sinopia_ir::Type::PTR
                && self.overlap(func, &Location::whole_object(func, arg), location)
                    != Overlap::Never
        };
        let object = self.object(func, location.object);
        // `errno` is an `int` that has no symbol.
        let may_be_errno = !matches!(object, Object::Global | Object::Unescaped)
            && func.as_slot(location.object).is_none()
            && !(5..Location::UNBOUNDED).contains(&location.size);
        let is_confined = attrs.contains(Attrs::ARGMEMONLY)
            || attrs.contains(Attrs::ERRNOMEMONLY) && !may_be_errno;
        let is_call = func.opcode(inst) == Opcode::Call;
        match (object == Object::Private, is_confined) {
            (false, false) => true,
            // A call that might keep the address would have made the object escape.
            (true, _) if is_call && !attrs.contains(Attrs::NOCAPTURE) => inst == location.object,
            _ => {
                inst == location.object
                    || func.args(inst)[usize::from(is_call)..].iter().any(reaches)
            }
        }
    }

    /// Whether `location` is in data that nothing writes.
    #[inline]
    pub fn is_constant(&self, func: &Function, location: &Location) -> bool {
        func.as_symbol(location.object)
            .and_then(|symbol| self.module.constant_data(symbol))
            .is_some()
    }

    /// Whether other pointers may come from `pointer`, besides by `ptradd`.
    pub fn escapes(&self, pointer: Value) -> bool {
        self.escapes.contains(pointer)
    }

    /// Whether only this function can see `location`, and only until it returns.
    pub fn is_private(&self, func: &Function, location: &Location) -> bool {
        func.opcode(location.object) != Opcode::Param
            && self.object(func, location.object) == Object::Private
    }

    #[inline]
    fn object(&self, func: &Function, pointer: Value) -> Object {
        let local = || if self.escapes.contains(pointer) { Object::Local } else { Object::Private };
        match func.opcode(pointer) {
            Opcode::Slot => local(),
            _ if let Some(symbol) = func.as_symbol(pointer) => {
                let data = &self.module.symbols[symbol];
                if data.traits.contains(SymbolTraits::UNESCAPED) && !self.escapes.contains(pointer)
                {
                    Object::Unescaped
                } else if matches!(data.kind, SymbolKind::Alias { .. }) {
                    Object::Unknown
                } else {
                    Object::Global
                }
            }
            Opcode::Ptradd | Opcode::Forward => Object::Untraced,
            Opcode::Call
                if func
                    .as_call(pointer)
                    .is_some_and(|call| call.attrs.contains(Attrs::ALLOCATES)) =>
            {
                local()
            }
            Opcode::Param if func.defining_block(pointer) == Some(func.entry()) => {
                if self.escapes.exclusive_params.contains(func.param_index(pointer)) {
                    local()
                } else {
                    Object::Argument
                }
            }
            // A pass may have made it from a private pointer.
            _ if pointer.index() >= self.escapes.value_count
                && func.opcode(pointer) != Opcode::Load =>
            {
                Object::Untraced
            }
            _ => Object::Unknown,
        }
    }

    #[inline]
    fn objects_differ(&self, func: &Function, a: Value, b: Value) -> bool {
        use Object::*;
        match (self.object(func, a), self.object(func, b)) {
            (Untraced, _) | (_, Untraced) => false,
            (Private | Unescaped, _) | (_, Private | Unescaped) => true,
            (Local | Global, Local | Global) | (Local, Argument) | (Argument, Local) => true,
            _ => false,
        }
    }

    #[inline]
    fn tags_differ(&self, a: Option<AliasTag>, b: Option<AliasTag>) -> bool {
        let (Some(a), Some(b)) = (a, b) else { return false };
        // A parent is older than its children.
        let (older, newer) = (a.min(b), a.max(b));
        let mut ancestors =
            std::iter::successors(Some(newer), |&tag| self.module.alias_tags[tag].parent);
        ancestors.find(|&tag| tag <= older) != Some(older)
    }
}

/// Whether two locations in one object lie in separate ranges, or in separate parts of a stride.
fn offsets_differ(a: &Location, b: &Location) -> bool {
    let distance = i128::from(b.offsets.fixed) - i128::from(a.offsets.fixed);
    let ends_before = |first: &Location, second: &Location, distance: i128| {
        second.offsets.most.is_some()
            && first
                .offsets
                .most
                .is_some_and(|most| i128::from(most) + i128::from(first.size) <= distance)
    };
    let interleaved = || {
        let stride = i128::from(gcd(a.offsets.stride, b.offsets.stride));
        stride > 1
            && (i128::from(a.size)..=stride - i128::from(b.size))
                .contains(&distance.rem_euclid(stride))
    };
    ends_before(a, b, distance) || ends_before(b, a, -distance) || interleaved()
}
