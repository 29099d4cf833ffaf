//! What the command says when the compiler itself goes wrong.

use crate::terminal::write_stderr;

/// The exit status for a bug in the compiler: `EX_SOFTWARE`.
pub(crate) const BUG_STATUS: u8 = 70;

/// Makes a panic a report of a bug.
pub(crate) fn catch_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        usual(panic);
        write_stderr("error: this is a bug in Sinopia\n");
        show_reproduction();
        std::process::exit(BUG_STATUS.into());
    }));
}

pub(crate) fn show_reproduction() {
    let words: Vec<_> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    write_stderr(&format!(
        "This command reproduces it, and `sinopia reduce` can shrink the input:\n    {command}\n"
    ));
}
