//! Objects in the host's memory, with their bounds, their lifetimes and their uninitialised bits.
//!
//! A pointer remembers its object until it passes through memory or an integer; after that the
//! object is found by address. Memory that is in no object belongs to C, and is reached through the
//! kernel, so that a wild pointer is an error and not a crash. In an invented [`World`], the
//! bytes are there instead, and none of the host's are touched.

#![expect(unsafe_code, reason = "the program's memory is shared with C")]

use std::cell::RefCell;
use std::collections::BTreeMap;

use sinopia_ir::{Align, Type};

use crate::world::World;
use crate::{Cause, Scalar};

/// What uninitialised bytes hold. It makes neither a valid pointer nor a likely number.
const FILLER: u8 = 0xa5;

/// An object. A place in the table is used again, but never with the same generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ObjectId {
    place: u32,
    generation: u32,
}

/// What made an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Data,
    Stack,
    /// The C library, which also frees it.
    Heap,
}

struct Object {
    start: u64,
    size: u64,
    origin: Origin,
    generation: u32,
    is_live: bool,
    is_writable: bool,
    /// For each byte its uninitialised bits; empty if there are none.
    arbitrary: Vec<u8>,
}

pub(crate) struct Memory<'m> {
    pub(crate) world: Option<RefCell<World<'m>>>,
    tracks_arbitrary_bits: bool,
    objects: Vec<Object>,
    free_places: Vec<u32>,
    by_address: BTreeMap<u64, ObjectId>,
    /// Objects with uninitialised bits that C could write to.
    exposed: Vec<ObjectId>,
}

impl Memory<'_> {
    pub(crate) fn new(tracks_arbitrary_bits: bool) -> Self {
        Self {
            world: None,
            tracks_arbitrary_bits,
            objects: Vec::new(),
            free_places: Vec::new(),
            by_address: BTreeMap::new(),
            exposed: Vec::new(),
        }
    }

    /// A new object: zeroed if it is data, and otherwise uninitialised.
    pub(crate) fn allocate(
        &mut self,
        size: u64,
        align: Align,
        origin: Origin,
    ) -> Result<Scalar, Cause> {
        let start = match &mut self.world {
            Some(world) => world.get_mut().allocate(size, align)?,
            None => allocate_in_host(size, align)?,
        };
        let address = self.adopt(start, size, origin);
        if origin != Origin::Data {
            self.set_lifetime(address, true)?;
        }
        Ok(address)
    }

    /// Makes an object of memory that is already there, with whatever it holds.
    pub(crate) fn adopt(&mut self, start: u64, size: u64, origin: Origin) -> Scalar {
        let place = self.free_places.pop().unwrap_or(self.objects.len() as u32);
        let generation = self.objects.get(place as usize).map_or(0, |old| old.generation);
        let object = Object {
            start,
            size,
            origin,
            generation,
            is_live: true,
            is_writable: true,
            arbitrary: Vec::new(),
        };
        match self.objects.get_mut(place as usize) {
            Some(old) => *old = object,
            None => self.objects.push(object),
        }
        let id = ObjectId { place, generation };
        self.by_address.insert(start, id);
        Scalar { object: Some(id), ..Scalar::new(start.into()) }
    }

    /// Ends the object of this origin that starts at `start`, if there is one, and gives its size.
    pub(crate) fn release(&mut self, start: u64, origin: Origin) -> u64 {
        let Some(&id) = self
            .by_address
            .get(&start)
            .filter(|id| self.objects[id.place as usize].origin == origin)
        else {
            return 0;
        };
        self.by_address.remove(&start);
        let object = &mut self.objects[id.place as usize];
        (object.generation, object.arbitrary) = (object.generation.wrapping_add(1), Vec::new());
        self.free_places.push(id.place);
        if origin != Origin::Heap && self.world.is_none() {
            // SAFETY: `allocate` put the block's address there.
            unsafe { libc::free(((start - 8) as *const *mut libc::c_void).read_unaligned()) };
        }
        object.size
    }

    /// Makes the object at `address` read-only.
    pub(crate) fn protect(&mut self, address: Scalar) {
        self.find(address)
            .into_iter()
            .for_each(|id| self.objects[id.place as usize].is_writable = false);
    }

    /// Starts or ends the lifetime of the slot at `address`.
    pub(crate) fn set_lifetime(&mut self, address: Scalar, is_live: bool) -> Result<(), Cause> {
        let object = self.find(address).map(|id| (id, &mut self.objects[id.place as usize]));
        let is_slot = |(id, object): &(ObjectId, &mut Object)| {
            object.generation == id.generation && object.origin == Origin::Stack
        };
        let (_, object) = object
            .filter(is_slot)
            .ok_or_else(|| Cause::undefined("a lifetime marker is not on a slot"))?;
        object.is_live = is_live;
        if is_live {
            if self.world.is_none() {
                // SAFETY: the object has this size.
                unsafe { (object.start as *mut u8).write_bytes(FILLER, object.size as usize) };
            }
            object.arbitrary = if self.tracks_arbitrary_bits {
                vec![u8::MAX; object.size as usize]
            } else {
                Vec::new()
            };
        }
        Ok(())
    }

    /// Notes that C may find its way to the object of `pointer`.
    #[inline]
    pub(crate) fn expose(&mut self, pointer: Scalar) {
        let has_doubts = |id: &ObjectId| !self.objects[id.place as usize].arbitrary.is_empty();
        if let Some(id) =
            self.find(pointer).filter(|id| has_doubts(id) && self.exposed.last() != Some(id))
        {
            self.exposed.push(id);
        }
    }

    /// Assumes that C has initialised all that it can reach.
    pub(crate) fn trust_exposed(&mut self) {
        for id in self.exposed.drain(..) {
            let object = &mut self.objects[id.place as usize];
            if object.generation == id.generation {
                object.arbitrary = Vec::new();
            }
        }
    }

    #[inline]
    fn find(&self, pointer: Scalar) -> Option<ObjectId> {
        pointer.object.or_else(|| {
            let (&start, &id) = self.by_address.range(..=pointer.bits as u64).next_back()?;
            (pointer.bits as u64 - start <= self.objects[id.place as usize].size).then_some(id)
        })
    }

    /// Whether `pointer` is in the object that it came from or just past it, as far as is known.
    pub(crate) fn is_in_bounds(&self, pointer: Scalar) -> bool {
        let object = pointer.object.map(|id| (id, &self.objects[id.place as usize]));
        object.is_none_or(|(id, object)| {
            object.generation != id.generation
                || (pointer.bits as u64).wrapping_sub(object.start) <= object.size
        })
    }

    /// The place in the table, and the offset, of `length` bytes at `address`; none if they are C's.
    #[inline]
    fn locate(
        &self,
        address: Scalar,
        length: usize,
        writes: bool,
    ) -> Result<Option<(usize, usize)>, Cause> {
        let start = address.certain("an address")? as u64;
        let Some(id) = self.find(address) else { return Ok(None) };
        let object = &self.objects[id.place as usize];
        let offset = start.wrapping_sub(object.start);
        if object.generation != id.generation || !object.is_live {
            Err(Cause::undefined("an object is accessed outside its lifetime"))
        } else if offset > object.size || length as u64 > object.size - offset {
            Err(Cause::undefined(format_args!(
                "{length} bytes are accessed at offset {} of an object of {}",
                offset as i64, object.size
            )))
        } else if writes && !object.is_writable {
            Err(Cause::undefined("constant data is written"))
        } else {
            Ok(Some((id.place as usize, offset as usize)))
        }
    }

    /// Reads bytes, and which of their bits are uninitialised if any are.
    #[inline]
    fn read(&self, address: Scalar, bytes: &mut [u8], arbitrary: &mut [u8]) -> Result<(), Cause> {
        let found = self.locate(address, bytes.len(), false)?;
        match (&self.world, found) {
            (Some(world), _) => world.borrow_mut().read(address.bits as u64, bytes, arbitrary)?,
            // SAFETY: the range is inside a live object.
            (None, Some(_)) => unsafe {
                bytes.as_mut_ptr().copy_from(address.bits as usize as *const u8, bytes.len());
            },
            (None, None) => {
                through_kernel(libc::process_vm_readv, bytes.as_mut_ptr(), address, bytes.len())?
            }
        }
        let Some((place, offset)) = found else { return Ok(()) };
        if let Some(recorded) = self.objects[place].arbitrary.get(offset..offset + bytes.len()) {
            arbitrary.copy_from_slice(recorded);
        }
        Ok(())
    }

    #[inline]
    fn write(&mut self, address: Scalar, bytes: &[u8], arbitrary: &[u8]) -> Result<(), Cause> {
        let found = self.locate(address, bytes.len(), true)?;
        match (&mut self.world, found) {
            (Some(world), _) => world.get_mut().write(address.bits as u64, bytes, arbitrary)?,
            // SAFETY: the range is inside a live object.
            (None, Some(_)) => unsafe {
                (address.bits as usize as *mut u8).copy_from(bytes.as_ptr(), bytes.len());
            },
            (None, None) => {
                let buffer = bytes.as_ptr().cast_mut();
                through_kernel(libc::process_vm_writev, buffer, address, bytes.len())?
            }
        }
        let Some((place, offset)) = found else { return Ok(()) };
        let object = &mut self.objects[place];
        if object.arbitrary.is_empty() && arbitrary.iter().any(|&bits| bits != 0) {
            object.arbitrary = vec![0; object.size as usize];
        }
        if let Some(recorded) = object.arbitrary.get_mut(offset..offset + bytes.len()) {
            recorded.copy_from_slice(arbitrary);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn load(&self, address: Scalar, ty: Type) -> Result<Scalar, Cause> {
        let (mut bytes, mut arbitrary, length) = ([0; 16], [0; 16], ty.bytes() as usize);
        self.world.iter().for_each(|world| world.borrow_mut().invent(address.bits as u64, ty));
        self.read(address, &mut bytes[..length], &mut arbitrary[..length])?;
        let (bits, arbitrary) = (u128::from_le_bytes(bytes), u128::from_le_bytes(arbitrary));
        if ty == Type::I1 && bits & !arbitrary > 1 {
            return Err(Cause::undefined("a truth value in memory is neither 0 nor 1"));
        }
        Ok(Scalar { arbitrary: arbitrary & ty.mask(), ..Scalar::new(bits & ty.mask()) })
    }

    #[inline]
    pub(crate) fn store(&mut self, address: Scalar, ty: Type, value: Scalar) -> Result<(), Cause> {
        if value.poison {
            return Err(Cause::undefined("poison is stored"));
        }
        if value.object.is_some() {
            self.expose(value);
        }
        let length = ty.bytes() as usize;
        self.write(
            address,
            &value.bits.to_le_bytes()[..length],
            &value.arbitrary.to_le_bytes()[..length],
        )
    }

    pub(crate) fn write_bytes(&mut self, address: Scalar, bytes: &[u8]) -> Result<(), Cause> {
        self.write(address, bytes, &vec![0; bytes.len()])
    }

    /// The `length` bytes at `address`.
    pub(crate) fn read_bytes(&self, address: Scalar, length: u64) -> Result<Vec<u8>, Cause> {
        self.read_span(address, length).map(|[bytes, _]| bytes)
    }

    fn read_span(&self, address: Scalar, length: u64) -> Result<[Vec<u8>; 2], Cause> {
        let [mut bytes, mut arbitrary] = self.buffers(address, length, [0, 0])?;
        self.read(address, &mut bytes, &mut arbitrary)?;
        Ok([bytes, arbitrary])
    }

    /// Room for the bytes at `address`, once its last one is known to be there.
    fn buffers(
        &self,
        address: Scalar,
        length: u64,
        fillers: [u8; 2],
    ) -> Result<[Vec<u8>; 2], Cause> {
        if self.world.is_some() && length > World::MAX_SPAN {
            return Err(Cause::Exhausted("memory"));
        }
        self.load(address.offset(length.wrapping_sub(1)), Type::I8)?;
        self.locate(address, length as usize, false)?;
        Ok(fillers.map(|filler| vec![filler; length as usize]))
    }

    /// Copies `length` bytes, more than none, however the ranges overlap.
    pub(crate) fn copy(&mut self, to: Scalar, from: Scalar, length: u64) -> Result<(), Cause> {
        let [bytes, arbitrary] = self.read_span(from, length)?;
        self.write(to, &bytes, &arbitrary)
    }

    /// Fills `length` bytes, more than none.
    pub(crate) fn fill(&mut self, to: Scalar, byte: Scalar, length: u64) -> Result<(), Cause> {
        self.store(to, Type::I8, byte)?;
        let [bytes, arbitrary] =
            self.buffers(to, length, [byte.bits as u8, byte.arbitrary as u8])?;
        self.write(to, &bytes, &arbitrary)
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        for (start, id) in self.by_address.clone() {
            self.release(start, self.objects[id.place as usize].origin);
        }
    }
}

fn allocate_in_host(size: u64, align: Align) -> Result<u64, Cause> {
    // `calloc` leaves large blocks untouched, which `memalign` cannot; so align within the block.
    let padded = size.checked_add(align.bytes() + 8).ok_or(Cause::Exhausted("memory"))?;
    let block = unsafe { libc::calloc(padded as usize, 1) } as u64;
    if block == 0 {
        return Err(Cause::Exhausted("memory"));
    }
    let start = (block + 8).next_multiple_of(align.bytes());
    // SAFETY: the eight bytes before the start are in the block. They record it for `release`.
    unsafe { ((start - 8) as *mut u64).write_unaligned(block) };
    Ok(start)
}

type Transfer = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

fn through_kernel(
    transfer: Transfer,
    buffer: *mut u8,
    address: Scalar,
    length: usize,
) -> Result<(), Cause> {
    let [local, remote] = [buffer as usize, address.bits as usize]
        .map(|base| libc::iovec { iov_base: base as _, iov_len: length });
    // SAFETY: the buffer has this length, and the kernel checks the other range.
    let moved = unsafe { transfer(libc::getpid(), &local, 1, &remote, 1, 0) };
    if moved == length as isize {
        Ok(())
    } else {
        Err(Cause::undefined(format_args!("there is no such memory at {:#x}", address.bits)))
    }
}
