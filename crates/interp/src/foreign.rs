//! Calls to C, and from it.
//!
//! Signatures are already lowered, so each is flattened to the same form for `libffi`: every
//! integer register, every float register, and then the words on the stack.

#![expect(unsafe_code, reason = "it calls C")]

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use libffi::low::ffi_cif;
use libffi::middle::{Cif, Closure, Type as FfiType};
use rustc_hash::FxHashMap;
use sinopia_ir::{Linkage, Param, Passing, Signature, Symbol, SymbolKind, Type};
use target_lexicon::{Architecture, HOST};

use crate::execute::Scalars;
use crate::memory::Origin;
use crate::world::World;
use crate::{Cause, Interpreter, Scalar};

/// The argument registers of the System V ABI for x86-64.
const INT_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;
const REGISTERS: usize = INT_REGISTERS + FLOAT_REGISTERS;
/// How many calls to C may be in progress, each with frames on the host's stack.
const MAX_NESTING: usize = 100;

#[derive(Default)]
pub(crate) struct Foreign {
    /// The function at each address that has been handed out.
    symbols: FxHashMap<u64, Symbol>,
    /// Each closure is dropped before what it points to.
    callbacks: Vec<(Closure<'static>, Box<Callback>)>,
    /// The interpreter, while it waits for C.
    waiting: Rc<Cell<*mut c_void>>,
    nesting: usize,
    /// What stopped a callback. C's frames cannot be unwound, so it waits until C returns.
    stopped: Option<Cause>,
}

impl Foreign {
    pub(crate) fn symbol_at(&self, address: u64) -> Option<Symbol> {
        self.symbols.get(&address).copied()
    }
}

struct Callback {
    function: Symbol,
    result_count: usize,
    waiting: Rc<Cell<*mut c_void>>,
}

/// Where a signature puts its arguments among the flattened words.
struct Layout {
    places: Vec<usize>,
    word_count: usize,
}

impl Layout {
    fn new(signature: &Signature) -> Result<Self, Cause> {
        if signature.results.len() > 2
            || signature
                .params
                .iter()
                .filter(|param| param.ty != Type::F80)
                .chain(&signature.results)
                .any(|param| param.ty.bits() > 64)
        {
            return Err(Cause::Unsupported("pass this signature to C"));
        }
        let (mut ints, mut floats, mut word_count) =
            (0..INT_REGISTERS, INT_REGISTERS..REGISTERS, REGISTERS);
        let mut on_stack = |words: usize, align: usize| {
            word_count = word_count.next_multiple_of(align.clamp(1, 2)) + words;
            word_count - words
        };
        let place = |param: &Param| match param.passing {
            Passing::ByValue { size, align } => {
                on_stack(size.div_ceil(8) as usize, align.bytes() as usize / 8)
            }
            _ if param.ty == Type::F80 => on_stack(2, 2),
            _ => if param.ty.is_float() { floats.next() } else { ints.next() }
                .unwrap_or_else(|| on_stack(1, 1)),
        };
        Ok(Self { places: signature.params.iter().map(place).collect(), word_count })
    }

    fn interface(&self, signature: &Signature) -> Cif {
        let word = |is_float: bool| if is_float { FfiType::f64() } else { FfiType::u64() };
        let results: Vec<_> =
            signature.results.iter().map(|result| word(result.ty.is_float())).collect();
        let result = if results.is_empty() { FfiType::void() } else { FfiType::structure(results) };
        Cif::new(
            (0..self.word_count).map(|place| word((INT_REGISTERS..REGISTERS).contains(&place))),
            result,
        )
    }
}

fn extended(param: &Param, bits: u128) -> u64 {
    if param.passing == Passing::SignExtended { param.ty.signed(bits) as u64 } else { bits as u64 }
}

/// Writes out what C has buffered, as `exit` would.
pub(crate) fn flush_output() {
    unsafe { libc::fflush(null_mut()) };
}

impl Interpreter<'_> {
    /// The address of `symbol`. That of an interpreted function is one that C can call.
    pub(crate) fn address_of(&mut self, symbol: Symbol) -> Result<Scalar, Cause> {
        if let Some(known) = self.addresses[symbol] {
            return Ok(known);
        }
        let data = &self.module.symbols[symbol];
        if let SymbolKind::Alias { target, offset } = data.kind {
            return Ok(self.address_of(target)?.offset(offset));
        }
        if self.memory.world.is_some() {
            return Ok(Scalar::new(World::address_of(symbol).into()));
        }
        let address = match &self.module.bodies[symbol] {
            Some(body) => self.make_callback(symbol, self.module.signature(body.signature)),
            None => find_in_c_library(&data.name).or_else(|missing| {
                if data.linkage == Linkage::Weak { Ok(0) } else { Err(missing) }
            })?,
        };
        self.foreign.symbols.insert(address, symbol);
        Ok(*self.addresses[symbol].insert(Scalar::new(address.into())))
    }

    fn make_callback(&mut self, function: Symbol, signature: &Signature) -> u64 {
        // A signature that C cannot call still needs an address. The callback then reports it.
        let layout = Layout::new(signature)
            .map(|layout| (layout.interface(signature), signature.results.len()));
        let (interface, result_count) =
            layout.unwrap_or_else(|_| (Cif::new([], FfiType::void()), 0));
        let callback = Box::new(Callback {
            function,
            result_count,
            waiting: Rc::clone(&self.foreign.waiting),
        });
        // SAFETY: the box outlives the closure, and its contents do not move.
        let closure =
            Closure::new(interface, called_back, unsafe { &*std::ptr::from_ref(&*callback) });
        let address = *closure.code_ptr() as usize as u64;
        self.foreign.callbacks.push((closure, callback));
        address
    }

    /// Calls a function outside the module, known by its symbol or only by its address.
    pub(crate) fn call_c(
        &mut self,
        callee: Result<Symbol, u64>,
        signature: &Signature,
        args: &[Scalar],
    ) -> Result<Scalars, Cause> {
        let name = callee.map_or("", |symbol| &self.module.symbols[symbol].name);
        let arg = |index: usize| args.get(index).map_or(0, |arg| arg.bits as u64);
        match name {
            "exit" | "_exit" | "_Exit" => {
                return Err(Cause::Exit(
                    args.first().map_or(Ok(0), |status| status.certain("the exit status"))? as i32,
                ));
            }
            "abort" => return Err(Cause::Abort),
            // Doing these here keeps track of which bits are initialised.
            "memcpy" | "memmove" | "memset" if let &[to, source, length] = args => {
                match length.certain("a length")? as u64 {
                    0 => {}
                    length if name == "memset" => self.memory.fill(to, source, length)?,
                    length => self.memory.copy(to, source, length)?,
                }
                return Ok([to].into_iter().collect());
            }
            "setjmp" | "_setjmp" | "__sigsetjmp" | "longjmp" | "pthread_create" | "atexit" => {
                return Err(Cause::Unsupported("follow control through this C function"));
            }
            _ if self.module.triple.architecture != HOST.architecture
                || HOST.architecture != Architecture::X86_64 =>
            {
                return Err(Cause::Unsupported(
                    "call C unless both the module and the host are x86-64",
                ));
            }
            _ if self.foreign.nesting == MAX_NESTING => return Err(Cause::Exhausted("stack")),
            _ => {}
        }
        let address = match callee {
            Ok(symbol) => self.address_of(symbol)?.bits as u64,
            Err(address) if is_in_a_library(address) => address,
            Err(address) => {
                return Err(Cause::undefined(format_args!("there is no function at {address:#x}")));
            }
        };
        let mut results = self.call_address(address, signature, args)?;

        let new = results.first().map_or(0, |result| result.bits as u64);
        if name == "free" || name == "realloc" && new != 0 {
            self.memory.release(arg(0), Origin::Heap);
        }
        let size = match name {
            "malloc" => Some(arg(0)),
            "realloc" => Some(arg(1)),
            "calloc" => arg(0).checked_mul(arg(1)),
            _ => None,
        };
        if let Some(size) = size.filter(|_| new != 0) {
            results[0] = self.memory.adopt(new, size, Origin::Heap);
        }
        Ok(results)
    }

    fn call_address(
        &mut self,
        address: u64,
        signature: &Signature,
        args: &[Scalar],
    ) -> Result<Scalars, Cause> {
        let layout = Layout::new(signature)?;
        let mut words = vec![0u64; layout.word_count];
        for ((param, &arg), &place) in signature.params.iter().zip(args).zip(&layout.places) {
            if let Passing::ByValue { size, .. } = param.passing {
                for (word, bytes) in words[place..]
                    .iter_mut()
                    .zip(self.memory.read_bytes(arg, size.into())?.chunks(8))
                {
                    *word = bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
                }
            } else {
                words[place] = extended(param, arg.certain("an argument to C")?);
                if param.ty == Type::F80 {
                    words[place + 1] = (arg.bits >> 64) as u64;
                } else if param.ty == Type::PTR {
                    self.memory.expose(arg);
                }
            }
        }
        if signature.params.iter().any(|param| param.ty == Type::PTR) {
            self.memory.trust_exposed();
        }
        let interface = layout.interface(signature);
        let mut pointers: Vec<*mut c_void> =
            words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
        let mut results = [0u64; 2];
        self.foreign.nesting += 1;
        let waiting = Rc::clone(&self.foreign.waiting);
        let outer = waiting.replace(std::ptr::from_mut(self).cast());
        // SAFETY: the interface describes the words and the results. That the function takes them
        // is the program's promise, as it would be in compiled code.
        unsafe {
            let function = std::mem::transmute::<usize, unsafe extern "C" fn()>(address as usize);
            libffi::raw::ffi_call(
                interface.as_raw_ptr(),
                Some(function),
                results.as_mut_ptr().cast(),
                pointers.as_mut_ptr(),
            );
        }
        waiting.set(outer);
        self.foreign.nesting -= 1;
        self.foreign.stopped.take().map_or_else(
            || Ok(results.map(|word| Scalar::new(word.into())).into_iter().collect()),
            Err,
        )
    }

    /// Runs `function` on the flattened words that C passed, and flattens its results.
    fn answer(
        &mut self,
        function: Symbol,
        word: impl Fn(usize) -> *const u64,
    ) -> Result<Vec<u64>, Cause> {
        let signature =
            self.module.signature(self.module.signature_of(function).expect("it is a function"));
        let arg = |(param, place): (&Param, usize)| match param.passing {
            Passing::ByValue { .. } => Scalar::new(word(place) as u128),
            // SAFETY: the interface has this word.
            _ => Scalar::new(unsafe { *word(place) }.into()),
        };
        let args: Vec<_> =
            signature.params.iter().zip(Layout::new(signature)?.places).map(arg).collect();
        let results = self.invoke(function, &args)?;
        self.memory.trust_exposed();
        let flatten =
            |(param, result): (_, Scalar)| Ok(extended(param, result.certain("a result for C")?));
        signature.results.iter().zip(results).map(flatten).collect()
    }
}

unsafe extern "C" fn called_back(
    _: &ffi_cif,
    result: &mut u64,
    words: *const *const c_void,
    callback: &Callback,
) {
    // SAFETY: the interpreter is waiting in `call_address`, and is not otherwise used until then.
    let interpreter = unsafe { callback.waiting.get().cast::<Interpreter<'_>>().as_mut() };
    let mut results = Vec::new();
    if let Some(interpreter) =
        interpreter.filter(|interpreter| interpreter.foreign.stopped.is_none())
    {
        // SAFETY: `libffi` passes a pointer to each word of the interface.
        match interpreter.answer(callback.function, |place| unsafe { *words.add(place) }.cast()) {
            Ok(words) => results = words,
            Err(cause) => interpreter.foreign.stopped = Some(cause),
        }
    }
    results.resize(callback.result_count, 0);
    // SAFETY: there is room for the results of the interface.
    unsafe { std::ptr::from_mut(result).copy_from(results.as_ptr(), results.len()) };
}

fn find_in_c_library(name: &str) -> Result<u64, Cause> {
    let missing = || Cause::Missing(name.into());
    let symbol = CString::new(name).map_err(|_| missing())?;
    // A search of the maths library covers the C library, on which it depends.
    let address = unsafe {
        libc::dlsym(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY), symbol.as_ptr())
    };
    if address.is_null() { Err(missing()) } else { Ok(address as u64) }
}

fn is_in_a_library(address: u64) -> bool {
    let mut info = std::mem::MaybeUninit::uninit();
    unsafe { libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0 }
}

/// Lets `SIGPIPE` end the process, as a C program expects. Rust's runtime ignores it.
pub(crate) fn die_of_closed_pipes() {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}
