//! Runs x86-64 code that is loaded into this process. Each call is made in a fork, so that a crash
//! or an endless loop is a finding like any other.

#![expect(unsafe_code, reason = "it calls generated code")]

use std::cell::RefCell;
use std::io::{PipeWriter, Read, Write};

use sinopia_jit::{Image, find_in_process};

use crate::{ENTRY, Run};

/// How much processor time a call may take.
const MICROSECONDS: i64 = 200_000;

/// Where a fork reports to, and the data that it reports.
struct Reporter {
    pipe: PipeWriter,
    data: Vec<(*const u8, usize)>,
}

thread_local! {
    static REPORTER: RefCell<Option<Reporter>> = const { RefCell::new(None) };
}

fn report(exited: bool, end: u64) -> ! {
    if let Some(Reporter { mut pipe, data }) = REPORTER.take() {
        _ = pipe.write_all(&[exited.into()]).and_then(|()| pipe.write_all(&end.to_le_bytes()));
        // SAFETY: each is a datum of the image, with its size.
        data.into_iter().for_each(|(start, size)| {
            _ = pipe.write_all(unsafe { std::slice::from_raw_parts(start, size) })
        });
    }
    // SAFETY: a fork must not run the parent's exit handlers.
    unsafe { libc::_exit(0) }
}

extern "C" fn exit(status: i32) -> ! {
    report(true, status as u64)
}

/// Checks each of `runs` against the code in `object`.
pub(crate) fn check_object(object: &[u8], runs: &[Run]) -> Result<(), String> {
    let resolve = |name: &str| {
        if name == "exit" { Some(exit as *const () as usize) } else { find_in_process(name) }
    };
    let image = Image::load(object, resolve).map_err(|error| error.to_string())?;
    let address = |name: &str| image.address(name).expect("it is exported");
    // SAFETY: that is the entry's signature.
    let entry = unsafe {
        std::mem::transmute::<*const u8, extern "C" fn(u64, u64, u64) -> u64>(address(ENTRY))
    };
    runs.iter().try_for_each(|run| {
        let (mut reader, pipe) = std::io::pipe().map_err(|error| error.to_string())?;
        let reporter =
            Reporter { pipe, data: run.data().map(|(name, size)| (address(name), size)).collect() };
        // SAFETY: the child allocates nothing and takes no lock before it ends.
        let child = unsafe { libc::fork() };
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            REPORTER.set(Some(reporter));
            confine();
            report(false, entry(run.args[0], run.args[1], run.args[2]));
        }
        drop(reporter);
        // Other threads' forks may hold the pipe open, so wait for this one and not for its end.
        unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
        let mut bytes = vec![0; 1 << 16];
        unsafe {
            libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&reader), libc::F_SETFL, libc::O_NONBLOCK)
        };
        let length = reader.read(&mut bytes).unwrap_or(0);
        run.admits_report(&bytes[..length])
    })
}

/// Makes this fork die quietly on a fault, or when its time is up.
fn confine() {
    let zero = libc::timeval { tv_sec: 0, tv_usec: 0 };
    let limit = libc::itimerval {
        it_interval: zero,
        it_value: libc::timeval { tv_usec: MICROSECONDS, ..zero },
    };
    // SAFETY: these change only the fork's own settings.
    unsafe {
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGVTALRM] {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::close(libc::STDERR_FILENO);
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_VIRTUAL, &limit, 0);
    }
}
