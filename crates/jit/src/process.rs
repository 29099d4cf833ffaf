//! Calls loaded code: a function here, or a program in a process of its own, where it can exit or
//! crash as it likes.

#![expect(unsafe_code, reason = "it calls generated code")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::{self, Write};
use std::mem::transmute;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use crate::{Image, LoadError, find_in_process};

type Main = extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *const c_char;
    static mut program_invocation_name: *const c_char;
    static mut program_invocation_short_name: *const c_char;
    fn __cxa_atexit(function: usize, argument: *mut c_void, library: *mut c_void) -> c_int;
    fn at_quick_exit(function: usize) -> c_int;
}

/// Like [`find_in_process`], for code that only [`Image::run_main`] will call.
pub fn find_for_program(name: &str) -> Option<usize> {
    match name {
        // The C library links these into each program, so no shared library has them.
        "atexit" => Some(libc::atexit as *const () as usize),
        "at_quick_exit" => Some(at_quick_exit as *const () as usize),
        "pthread_atfork" => Some(libc::pthread_atfork as *const () as usize),
        // In `main`, these would unwind into the frames of whoever called it.
        "pthread_exit" | "pthread_cancel" | "thrd_exit" => None,
        _ => find_in_process(name),
    }
}

/// Has the process that `command` starts killed when the thread that starts it ends.
pub fn end_with_this_thread(command: &mut Command) -> &mut Command {
    // SAFETY: the hook makes one system call.
    unsafe {
        command.pre_exec(|| {
            end_with_parent();
            Ok(())
        })
    }
}

fn end_with_parent() {
    // SAFETY: the request takes only a number.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

impl Image {
    /// The function that the object exports as `name`, as an `F` such as `extern "C" fn(i32) -> i32`.
    ///
    /// # Safety
    /// `F` must be a pointer to an `extern "C"` function with that one's signature, which must be
    /// safe to call so. It must not be called once the image has been dropped.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, LoadError> {
        const { assert!(size_of::<F>() == size_of::<usize>(), "`F` must be a function pointer") };
        let address = self.address(name).ok_or_else(|| LoadError::NotExported(name.into()))?;
        // SAFETY: the sizes agree, and the caller vouches for the type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// Runs the constructors, `main` and the destructors in a fork of this process, and waits for
    /// it. `args` starts with the program's name. The fork may first write a `perf_map` for itself.
    pub fn run_main(&self, args: &[CString], perf_map: bool) -> Result<ExitStatus, LoadError> {
        let main =
            self.address("main").ok_or_else(|| LoadError::NotExported("main".into()))? as usize;
        let argv: Vec<_> = args.iter().map(|arg| arg.as_ptr()).chain([std::ptr::null()]).collect();
        // SAFETY: whatever the program does, it does to the fork alone, which never comes back.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error().into()),
                0 => {
                    end_with_parent();
                    if let Some(name) = args.first() {
                        let slash = name.to_bytes().iter().rposition(|&byte| byte == b'/');
                        program_invocation_name = name.as_ptr();
                        program_invocation_short_name =
                            name.as_ptr().add(slash.map_or(0, |at| at + 1));
                    }
                    if perf_map && let Err(error) = self.write_perf_map() {
                        _ = writeln!(
                            io::stderr(),
                            "warning: cannot write the map for perf: {error}"
                        );
                    }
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
