//! Runs a loaded program as a process of its own, so that it can exit or crash as it likes.

#![expect(unsafe_code, reason = "it calls generated code")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::mem::transmute;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::{Image, LoadError};

type Main = extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *const c_char;
    fn __cxa_atexit(function: usize, argument: *mut c_void, library: *mut c_void) -> c_int;
}

impl Image {
    /// Runs the constructors, `main` and the destructors in a fork of this process, and waits for
    /// it. `args` starts with the program's name.
    pub fn run_main(&self, args: &[CString]) -> Result<ExitStatus, LoadError> {
        let main =
            self.address("main").ok_or_else(|| LoadError::Undefined("main".into()))? as usize;
        let argv: Vec<_> = args.iter().map(|arg| arg.as_ptr()).chain([std::ptr::null()]).collect();
        // SAFETY: whatever the program does, it does to the fork alone, which never comes back.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error().into()),
                0 => {
                    // Rust's runtime ignores the first and handles the others.
                    for signal in [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS] {
                        libc::signal(signal, libc::SIG_DFL);
                    }
                    for &destructor in self.destructors().iter().rev() {
                        __cxa_atexit(destructor, std::ptr::null_mut(), std::ptr::null_mut());
                    }
                    let call = |function: usize| {
                        transmute::<usize, Main>(function)(
                            args.len() as c_int,
                            argv.as_ptr(),
                            environ,
                        )
                    };
                    self.constructors().iter().for_each(|&constructor| _ = call(constructor));
                    libc::exit(call(main))
                }
                child => {
                    let mut status = 0;
                    if libc::waitpid(child, &mut status, 0) == child {
                        Ok(ExitStatus::from_raw(status))
                    } else {
                        Err(io::Error::last_os_error().into())
                    }
                }
            }
        }
    }
}
