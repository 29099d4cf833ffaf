//! The function that is being built: its values, its variables and its positions.

use cranelift_entity::EntityRef;
use sinopia_abi::Route;
use sinopia_flow::DepthFirst;
use sinopia_ir::debug::{self, Binding, FunctionData, Home, SourceFunction, Storage, VariableData};
use sinopia_ir::{self as ir, Builder, FrameData, Function, Position, verify_function};

use crate::{Checked, Misuse, ModuleBuilder, Owner, Signature, Symbol, Ty, require};

/// What an instruction computed. It never changes, even if it is a struct.
///
/// It can be used wherever control must have passed that instruction. To carry something round a
/// loop or out of one arm of a branch, use a [`Variable`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    /// For an array or a struct, the address of a copy.
    index: u32,
    ty: Ty,
    owner: Owner,
}

impl Value {
    /// Its type.
    pub fn ty(self) -> Ty {
        self.ty
    }
}

/// A local variable or a parameter. Every level but `-O0` turns it into SSA values, unless its
/// address gets away.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variable {
    pub(crate) address: Value,
    pub(crate) ty: Ty,
    described: u32,
}

/// A basic block: instructions that run in order, and then a jump, a branch or a return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub(crate) index: u32,
    pub(crate) owner: Owner,
}

/// Adds instructions to a function, at the end of its current block.
#[derive(Debug)]
#[must_use = "a function is defined only by `finish`"]
pub struct FunctionBuilder<'m> {
    pub(crate) module: &'m mut ModuleBuilder,
    /// It is there unless the module has a misuse.
    body: Option<Body>,
}

#[derive(Debug)]
pub(crate) struct Body {
    pub(crate) owner: Owner,
    pub(crate) func: Function,
    pub(crate) signature: Signature,
    pub(crate) result: Option<Route>,
    pub(crate) block: ir::Block,
    source: SourceFunction,
    position: Position,
    params: Vec<Variable>,
}

/// A function and its module, while one instruction is added.
pub(crate) struct Site<'a> {
    pub(crate) module: &'a mut ModuleBuilder,
    pub(crate) body: &'a mut Body,
}

impl ModuleBuilder {
    /// Starts the body of `function`, whose parameters a debugger will know by these `names`.
    #[track_caller]
    pub fn define(&mut self, function: Symbol, names: &[&str]) -> FunctionBuilder<'_> {
        let body = self.attempt("define", |this| this.start_body(function, names).map(Some));
        FunctionBuilder { module: self, body }
    }

    fn start_body(&mut self, function: Symbol, names: &[&str]) -> Checked<Body> {
        self.check_finished()?;
        let (symbol, signature) = self.callee(function)?;
        let (name, count) = (self.module.symbols[symbol].name.clone(), signature.params.len());
        require(!self.module.defines(symbol), || format!("`{name}` is defined twice"))?;
        require(names.len() == count, || {
            format!("`{name}` needs {count} names, not {}", names.len())
        })?;
        self.unfinished = Some(symbol);

        let (declaration, lowered) =
            (self.declaration(&name, signature.result), self.lower(&signature, &[])?);
        let (mut func, position, file) =
            (self.module.start_body(symbol), Position::unknown(), declaration.file);
        func.reserve(64, 8);
        let source =
            self.module.debug.functions.push(FunctionData { declaration, variables: Vec::new() });
        func.frames.push(FrameData {
            file,
            function: symbol,
            source: Some(source),
            called_at: position,
        });
        let hidden = usize::from(matches!(lowered.result, Some(Route::Memory(_))));
        let (block, types) = (func.entry(), signature.params.clone());
        let mut received = func.params(block).to_vec().into_iter().skip(hidden);
        let (owner, result) = (Owner::new(), lowered.result);
        let mut body =
            Body { owner, func, signature, result, block, source, position, params: Vec::new() };
        let mut site = Site { module: self, body: &mut body };
        for ((name, ty), route) in names.iter().zip(types).zip(&lowered.params) {
            let value = site.receive(route, ty, &mut received)?;
            let variable = site.variable(name, value, Storage::Parameter)?;
            site.body.params.push(variable);
        }
        Ok(body)
    }
}

impl Site<'_> {
    pub(crate) fn builder(&mut self) -> Builder<'_> {
        Builder {
            position: self.body.position,
            ..Builder::at_end(&mut self.body.func, self.body.block)
        }
    }

    pub(crate) fn wrap(&self, value: ir::Value, ty: Ty) -> Value {
        Value { index: value.as_u32(), ty, owner: self.body.owner }
    }

    /// The IR's own value for `value`, which must be a `ty`.
    pub(crate) fn unwrap(&self, value: Value, ty: Ty) -> Checked<ir::Value> {
        self.module.expect(ty, value.ty)?;
        self.body.owner.check(value.owner, "value")?;
        Ok(ir::Value::new(value.index as usize))
    }

    fn variable(&mut self, name: &str, initial: Value, storage: Storage) -> Checked<Variable> {
        let (ty, address) = (initial.ty, self.slot(initial.ty, Some(name))?);
        self.store(address, initial)?;
        let Position { line, column, frame } = self.body.position;
        let declaration = debug::Declaration { line, column, ..self.module.declaration(name, ty) };
        let debug = &mut self.module.module.debug;
        let variable = debug.variables.push(VariableData { declaration, storage, scope: None });
        debug.functions[self.body.source].variables.push(variable);
        self.body.func.bindings.push(Binding { variable, frame, home: Home::At(address) });
        Ok(Variable { address: self.wrap(address, Ty::PTR), ty, described: variable.as_u32() })
    }
}

impl FunctionBuilder<'_> {
    /// Does `work`, unless something has gone wrong, and keeps what is wrong with it.
    #[track_caller]
    pub(crate) fn attempt<T: Default>(
        &mut self,
        name: &'static str,
        work: impl FnOnce(&mut Site) -> Checked<T>,
    ) -> T {
        let (Some(body), None) = (&mut self.body, &self.module.misuse) else { return T::default() };
        match work(&mut Site { module: self.module, body }) {
            Ok(done) => done,
            Err(message) => {
                let mut context =
                    format!(" in `{}`", self.module.module.symbols[body.func.symbol].name);
                if body.position.is_known() {
                    context += &format!(", for line {}", body.position.line);
                }
                self.module.misuse = Some(Misuse::new(name, context, message));
                T::default()
            }
        }
    }

    /// Like [`Self::attempt`], for `work` that adds to the current block.
    #[track_caller]
    pub(crate) fn append<T: Default>(
        &mut self,
        name: &'static str,
        work: impl FnOnce(&mut Site) -> Checked<T>,
    ) -> T {
        let is_open = self.is_open();
        self.attempt(name, |site| {
            require(is_open, || "the current block has ended; switch to another".into())?;
            work(site)
        })
    }

    /// The module, to declare more in it.
    pub fn module(&mut self) -> &mut ModuleBuilder {
        self.module
    }

    /// Whether the current block has yet to end.
    pub fn is_open(&self) -> bool {
        self.body.as_ref().is_some_and(|body| !body.func.is_terminated(body.block))
    }

    /// Gives the instructions from here on this line and column, both from 1. A function is
    /// declared at the first line that it is given.
    pub fn set_position(&mut self, line: u32, column: u32) {
        if let Some(body) = &mut self.body {
            (body.position.line, body.position.column) = (line, column);
            let declared = &mut self.module.module.debug.functions[body.source].declaration.line;
            *declared = if *declared == 0 { line } else { *declared };
        }
    }

    /// The parameter at `index`.
    #[track_caller]
    pub fn param(&mut self, index: usize) -> Variable {
        self.attempt("param", |site| {
            site.body
                .params
                .get(index)
                .copied()
                .ok_or_else(|| format!("there is no parameter {index}"))
        })
    }

    /// A new variable, which starts as `initial` and has its type.
    #[track_caller]
    pub fn variable(&mut self, name: &str, initial: Value) -> Variable {
        self.append("variable", |site| site.variable(name, initial, Storage::Local))
    }

    /// Tells a debugger that `variable` is visible only from its declaration to this position.
    #[track_caller]
    pub fn end_scope(&mut self, variable: Variable) {
        self.attempt("end_scope", |site| {
            site.unwrap(variable.address, Ty::PTR)?;
            let data = &mut site.module.module.debug.variables
                [debug::Variable::new(variable.described as usize)];
            let (start, end) = (&data.declaration, site.body.position);
            data.scope = (data.storage == Storage::Local)
                .then_some((start.line, start.column)..=(end.line, end.column));
            Ok(())
        });
    }

    /// Checks the function and defines it. Blocks that control cannot reach need not have ended.
    #[track_caller]
    pub fn finish(mut self) -> Result<(), Misuse> {
        self.attempt("finish", |Site { module, body }| {
            let order = DepthFirst::new(&body.func);
            let open =
                order.reverse_postorder().iter().find(|&&block| !body.func.is_terminated(block));
            open.map_or(Ok(()), |open| {
                Err(format!("block {} has no jump, branch or return", open.index()))
            })?;
            body.func.remove_unreachable(&order);
            verify_function(&module.module, &body.func).map_err(|fault| {
                body.position = fault.inst.map_or(body.position, |inst| body.func.position(inst));
                fault.to_string()
            })
        });
        self.module.misuse.clone().map_or(Ok(()), Err)?;
        self.module.unfinished = None;
        self.body.into_iter().for_each(|body| self.module.module.define(body.func));
        Ok(())
    }
}
