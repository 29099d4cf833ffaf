//! A compiler for Tiny, a language of 64-bit integers. `docs/tutorial.md` walks through it.
//!
//! `tiny FILE` runs a program. `tiny FILE OBJECT` writes an object that gdb can step through.

use std::process::ExitCode;

use sinopia::build::{Block, FunctionBuilder, ModuleBuilder, Op, Signature, Ty, Value, Variable};
use sinopia::ir::Module;
use sinopia::{Compiler, Level, Options};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The operators, from the loosest to the tightest.
const OPERATORS: [&[(&str, Op)]; 3] = [
    &[("==", Op::Eq), ("!=", Op::Ne), ("<", Op::Lt), ("<=", Op::Le), (">", Op::Gt), (">=", Op::Ge)],
    &[("+", Op::Add), ("-", Op::Sub)],
    &[("*", Op::Mul), ("/", Op::Div), ("%", Op::Rem)],
];

/// The words and signs that are left, last first, each with its line and column.
struct Tokens<'a>(Vec<(&'a str, u32, u32)>);

impl<'a> Tokens<'a> {
    fn new(source: &'a str) -> Self {
        let mut tokens = Vec::new();
        for (line, text) in (1..).zip(source.lines()) {
            let mut rest = text.trim_start();
            while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
                let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
                let length = match word.unwrap_or(rest.len()) {
                    0 if "=!<>".contains(first) && rest[1..].starts_with('=') => 2,
                    length => length.max(first.len_utf8()),
                };
                tokens.push((&rest[..length], line, (text.len() - rest.len() + 1) as u32));
                rest = rest[length..].trim_start();
            }
        }
        tokens.reverse();
        Self(tokens)
    }

    fn next(&mut self) -> Result<&'a str> {
        Ok(self.0.pop().ok_or("the program ends too soon")?.0)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.0.pop_if(|token| token.0 == text).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(format!("expected `{text}`").into()) }
    }
}

/// Parses the body of one function, and builds its code on the way.
struct Body<'a, 'b> {
    tokens: &'b mut Tokens<'a>,
    code: FunctionBuilder<'b>,
    variables: Vec<(&'a str, Variable)>,
}

impl Body<'_, '_> {
    fn locate(&mut self) {
        if let Some(&(_, line, column)) = self.tokens.0.last() {
            self.code.set_position(line, column);
        }
    }

    fn variable(&self, name: &str) -> Result<Variable> {
        let found = self.variables.iter().rfind(|variable| variable.0 == name);
        Ok(found.ok_or(format!("there is no variable `{name}`"))?.1)
    }

    fn expression(&mut self, level: usize) -> Result<Value> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.expression(level + 1)?;
        while let Some(&(_, op)) = operators.iter().find(|(sign, _)| self.tokens.eat(sign)) {
            let right = self.expression(level + 1)?;
            let result = self.code.binary(op, left, right);
            left = self.code.convert(result, Ty::I64);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value> {
        let word = self.tokens.next()?;
        if let Ok(number) = word.parse() {
            Ok(self.code.int(Ty::I64, number))
        } else if word == "(" {
            let inner = self.expression(0)?;
            self.tokens.expect(")").map(|()| inner)
        } else if self.tokens.eat("(") {
            let callee = self.code.module().find(word).ok_or(format!("there is no `{word}`"))?;
            let mut args = Vec::new();
            while !self.tokens.eat(")") {
                args.push(self.expression(0)?);
                self.tokens.eat(",");
            }
            Ok(self.code.call(callee, &args))
        } else {
            Ok(self.code.get(self.variable(word)?))
        }
    }

    /// Tests an expression, and gives the blocks for when it is and is not zero.
    fn condition(&mut self) -> Result<(Block, Block)> {
        let value = self.expression(0)?;
        let holds = self.code.convert(value, Ty::BOOL);
        let (yes, no) = (self.code.new_block(), self.code.new_block());
        self.code.branch(holds, yes, no);
        Ok((yes, no))
    }

    /// Fills `first` with statements in braces, and goes on to `after`.
    fn arm(&mut self, first: Block, after: Block) -> Result<()> {
        self.code.switch_to(first);
        self.statements()?;
        self.code.jump(after);
        Ok(())
    }

    fn statements(&mut self) -> Result<()> {
        let outer = self.variables.len();
        self.tokens.expect("{")?;
        self.locate();
        while !self.tokens.eat("}") {
            self.statement()?;
            self.locate();
        }
        self.variables.drain(outer..).for_each(|(_, variable)| self.code.end_scope(variable));
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        match self.tokens.next()? {
            "if" => {
                let ((yes, no), after) = (self.condition()?, self.code.new_block());
                self.arm(yes, after)?;
                self.code.switch_to(no);
                if self.tokens.eat("else") {
                    self.statements()?;
                }
                self.code.jump(after);
                self.code.switch_to(after);
                return Ok(());
            }
            "while" => {
                let head = self.code.new_block();
                self.code.jump(head);
                self.code.switch_to(head);
                let (body, after) = self.condition()?;
                self.arm(body, head)?;
                self.code.switch_to(after);
                return Ok(());
            }
            "let" => {
                let name = self.tokens.next()?;
                let value = self.tokens.expect("=").and_then(|()| self.expression(0))?;
                self.variables.push((name, self.code.variable(name, value)));
            }
            "return" => {
                let value = self.expression(0)?;
                self.code.ret(value);
                // Whatever follows goes into a block that nothing leads to.
                let nowhere = self.code.new_block();
                self.code.switch_to(nowhere);
            }
            "print" => {
                let args = [self.code.string("%ld\n"), self.expression(0)?];
                let printf = self.code.module().find("printf").ok_or("there is no `printf`")?;
                self.code.call(printf, &args);
            }
            name => {
                let value = self.tokens.expect("=").and_then(|()| self.expression(0))?;
                self.code.set(self.variable(name)?, value);
            }
        }
        self.tokens.expect(";")
    }
}

fn function(tokens: &mut Tokens, module: &mut ModuleBuilder) -> Result<()> {
    let name = tokens.expect("fn").and_then(|()| tokens.next())?;
    let mut params = Vec::new();
    tokens.expect("(")?;
    while !tokens.eat(")") {
        params.push(tokens.next()?);
        tokens.eat(",");
    }
    let symbol = module.function(name, Signature::new(&vec![Ty::I64; params.len()], Ty::I64));
    let mut code = module.define(symbol, &params);
    let variables = (0..).zip(params).map(|(index, name)| (name, code.param(index))).collect();
    let mut body = Body { tokens, code, variables };
    body.locate();
    body.statements()?;
    let zero = body.code.int(Ty::I64, 0);
    body.code.ret(zero);
    Ok(body.code.finish()?)
}

fn translate(path: &str, source: &str) -> Result<Module> {
    let (mut tokens, mut module) = (Tokens::new(source), ModuleBuilder::host()?);
    module.set_file(path);
    module.function("printf", Signature::new(&[Ty::PTR], Ty::I32).variadic());
    while !tokens.0.is_empty() {
        function(&mut tokens, &mut module).map_err(|error| match tokens.0.last() {
            Some((_, line, column)) => format!("{path}:{line}:{column}: {error}"),
            None => format!("{path}: {error}"),
        })?;
    }
    Ok(module.finish()?)
}

#[expect(unsafe_code, reason = "it calls generated code")]
fn run(module: Module) -> Result<i64> {
    let image = Compiler::new(Options::default())?.jit(module, &[])?;
    // SAFETY: a Tiny function takes and gives only integers, and `image` outlives the call.
    let main = unsafe { image.function::<extern "C" fn() -> i64>("main")? };
    Ok(main())
}

fn command(args: &[String]) -> Result<i64> {
    let [path, rest @ ..] = args else { return Err("usage: tiny FILE [OBJECT]".into()) };
    let module = translate(path, &std::fs::read_to_string(path)?)?;
    let [object] = rest else { return run(module) };
    let options = Options { level: Level::O0, debug: true, ..Options::default() };
    std::fs::write(object, Compiler::new(options)?.object(module)?)?;
    Ok(0)
}

fn main() -> ExitCode {
    let status = command(&std::env::args().skip(1).collect::<Vec<_>>());
    ExitCode::from(status.inspect_err(|error| eprintln!("error: {error}")).unwrap_or(1) as u8)
}

#[cfg(test)]
mod tests;
