use super::{run, translate};

#[test]
fn programs_run() {
    let steps = include_str!("collatz.tiny").split("fn main").next().unwrap();
    let source =
        format!("{steps} fn main() {{ let x = 1; if x {{ let x = 5; }} return steps(27) + x; }}");
    assert_eq!(run(translate("a.tiny", &source).unwrap()).unwrap(), 112);
}

#[test]
fn mistakes_are_named() {
    let error = |source| translate("a.tiny", source).unwrap_err().to_string();
    assert_eq!(error("fn f() {\n return y; }"), "a.tiny:2:10: there is no variable `y`");
    let wrong_call = error("fn f(a) {\n return f(); }");
    assert!(wrong_call.contains("`call` in `f`, for line 2: expected 1 arguments"), "{wrong_call}");
}

#[test]
fn the_tutorial_quotes_the_source() {
    let quotes = include_str!("../../docs/tutorial.md").split("```rust\n").skip(1);
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    for quote in quotes.map(|rest| rest.split("```").next().unwrap()) {
        assert!(squeezed(include_str!("main.rs")).contains(&squeezed(quote)), "{quote}");
    }
}
