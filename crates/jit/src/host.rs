//! What the loader asks of the operating system and the C runtime.

#![expect(unsafe_code, reason = "it maps generated code")]

use std::ffi::{CString, c_int, c_void};
use std::io;
use std::ops::Range;

unsafe extern "C" {
    fn __register_frame(tables: *const c_void);
    fn __deregister_frame(tables: *const c_void);
}

/// The address of `name` in this process, the maths library or the C compiler's support library.
pub fn find_in_process(name: &str) -> Option<usize> {
    let name = CString::new(name).ok()?;
    // SAFETY: the strings are terminated, and both libraries are safe to load.
    let address_in = |library| {
        Some(unsafe { libc::dlsym(library, name.as_ptr()) } as usize)
            .filter(|&address| address != 0)
    };
    let open =
        |library: &std::ffi::CStr| unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) };
    address_in(libc::RTLD_DEFAULT).or_else(|| {
        [c"libm.so.6", c"libgcc_s.so.1"].into_iter().find_map(|library| address_in(open(library)))
    })
}

/// Zeroed pages, which start out writable.
#[derive(Debug)]
pub(crate) struct Mapping {
    address: usize,
    size: usize,
}

impl Mapping {
    pub(crate) fn new(size: usize) -> io::Result<Self> {
        let (access, kind) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE,
        );
        // SAFETY: a new anonymous mapping disturbs nothing.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) };
        if address == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { address: address as usize, size })
        }
    }

    pub(crate) fn address(&self) -> usize {
        self.address
    }

    /// The pages, to fill before any is protected.
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: they are ours, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size) }
    }

    pub(crate) fn protect(&mut self, range: Range<usize>, access: c_int) -> io::Result<()> {
        // SAFETY: the range is whole pages of ours, and no borrow of them is left.
        let status = unsafe {
            libc::mprotect((self.address + range.start) as *mut c_void, range.len(), access)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours.
        unsafe { libc::munmap(self.address as *mut c_void, self.size) };
    }
}

/// An `.eh_frame` section that the unwinder knows of.
#[derive(Debug)]
pub(crate) struct UnwindTables(usize);

impl UnwindTables {
    pub(crate) fn register(mapping: &Mapping, offset: usize) -> Self {
        // SAFETY: the tables are relocated and end in a zero, and the image drops this first.
        unsafe { __register_frame((mapping.address + offset) as *const c_void) };
        Self(mapping.address + offset)
    }
}

impl Drop for UnwindTables {
    fn drop(&mut self) {
        // SAFETY: they were registered once.
        unsafe { __deregister_frame(self.0 as *const c_void) };
    }
}
