//! The results of the analyses that follow calls, function by function.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sinopia_flow::lattice::{Flat, Map};
use sinopia_flow::{EdgeFunction, Interprocedural, Lattice, Tabulation};
use sinopia_ir::{Module, Type};

use super::{FunctionReport, LineFacts, Request, sorted};
use crate::Error;
use crate::across::{
    Fact, LinearConstants, Mark, Marks, Object, PointsTo, Scope, Site, Supergraph,
};
use crate::check::tainted_sinks;
use crate::model::Body;

type Reporter<'a> = Box<dyn Fn(&Body) -> Result<FunctionReport, Error> + 'a>;
type Held<P> = Map<Object, <<P as Interprocedural>::Edge as EdgeFunction>::Value>;

/// What memory holds at each site.
fn by_site<P: Interprocedural<Node = Site, Fact = Fact>>(
    table: &Tabulation<P>,
) -> FxHashMap<Site, Held<P>> {
    let mut sites = FxHashMap::<Site, Held<P>>::default();
    for (_, site, fact, value) in table.facts() {
        if let Fact::Held(object) = fact {
            sites
                .entry(site)
                .or_default()
                .entry(object)
                .or_insert_with(|| value.clone())
                .join(&value);
        }
    }
    sites
}

/// The facts of each line of `body`, as `show` words them.
fn lines<V: Lattice>(
    body: &Body,
    sites: &FxHashMap<Site, Map<Object, V>>,
    show: impl Fn(Object, &V) -> Option<String>,
) -> FunctionReport {
    let words = |insts: &mut dyn Iterator<Item = sinopia_ir::Value>| {
        let mut held = Map::new();
        insts
            .filter_map(|inst| sites.get(&Site { function: body.func.symbol, inst: Some(inst) }))
            .for_each(|more| _ = held.join(more));
        sorted(held.iter().filter_map(|(&object, value)| show(object, value)))
    };
    let facts = |line: crate::model::Line| LineFacts {
        line: line.number,
        before: words(&mut [body.start_of(&line)].into_iter()),
        after: words(&mut body.ends_of(&line)),
    };
    FunctionReport {
        points: body.lines().into_iter().map(facts).collect(),
        ..FunctionReport::default()
    }
}

const PATH_EDGES: &str = "path edges of the whole program";

pub(super) fn uninitialized<'a>(
    module: &'a Module,
    bodies: &'a [Body],
    request: &'a Request,
) -> Result<Reporter<'a>, Error> {
    let graph = Supergraph::new(module, bodies);
    let (sites, evaluations) = Marks::new(&graph, Mark::Uninitialized)?
        .solve()
        .map(|table| (by_site(&table), table.evaluations))?;
    Ok(Box::new(move |body| {
        let mut report = lines(body, &sites, |object, ()| object.name(&graph, body.func.symbol));
        report.count_evaluations(request, evaluations, PATH_EDGES);
        Ok(report)
    }))
}

pub(super) fn taint<'a>(
    module: &'a Module,
    bodies: &'a [Body],
    request: &'a Request,
) -> Result<Reporter<'a>, Error> {
    let graph = Supergraph::new(module, bodies);
    let (sites, evaluations, findings) = if request.taint.sources.is_empty() {
        Default::default()
    } else {
        let marks = Marks::new(&graph, Mark::Tainted(&request.taint))?;
        let table = marks.solve()?;
        (by_site(&table), table.evaluations, tainted_sinks(&marks, &table, &request.taint))
    };
    Ok(Box::new(move |body| {
        let mut report = lines(body, &sites, |object, ()| object.name(&graph, body.func.symbol));
        let own: Vec<_> =
            findings.iter().filter(|finding| finding.function == body.name()).collect();
        report.summary.extend(
            own.iter().map(|finding| format!("line {}: {}", finding.place.line, finding.message)),
        );
        report.summary.extend(
            request
                .taint
                .sources
                .is_empty()
                .then(|| "nothing is tainted until a source is named".into()),
        );
        report.detail("flows", own);
        report.count_evaluations(request, evaluations, PATH_EDGES);
        Ok(report)
    }))
}

pub(super) fn linear_constants<'a>(
    module: &'a Module,
    bodies: &'a [Body],
    request: &'a Request,
) -> Result<Reporter<'a>, Error> {
    let graph = Supergraph::new(module, bodies);
    let problem = LinearConstants::new(&graph);
    let (sites, evaluations) = problem.solve().map(|table| (by_site(&table), table.evaluations))?;
    let globals: FxHashMap<_, _> =
        problem.globals.iter().map(|&(symbol, ty, _)| (Object::Global(symbol), ty)).collect();
    Ok(Box::new(move |body| {
        let mut report = lines(body, &sites, |object, value| {
            let &Flat::Exactly(bits) = value else { return None };
            let cut = |ty: Type| u128::from(bits) & ty.mask();
            let text = match graph.variable(object) {
                Some(variable) => variable.show(variable.scalar?, cut(variable.scalar?)),
                None => globals[&object].signed(cut(globals[&object])).to_string(),
            };
            Some(format!("{} = {text}", object.name(&graph, body.func.symbol)?))
        });
        report.count_evaluations(request, evaluations, PATH_EDGES);
        Ok(report)
    }))
}

/// The sets are the same at every line, so each line shows those of the pointers that it names.
pub(super) fn points_to<'a>(
    module: &'a Module,
    bodies: &'a [Body],
    request: &'a Request,
) -> Result<Reporter<'a>, Error> {
    let graph = Supergraph::new(module, bodies);
    let pointers = PointsTo::new(&graph, Scope::Everything)?;
    Ok(Box::new(move |body| {
        let (func, mut all) = (body.func, BTreeMap::<String, Vec<String>>::new());
        let mut facts_of = |object: Object| {
            let is_pointer = graph
                .variable(object)
                .is_none_or(|variable| variable.scalar.is_none_or(|ty| ty == Type::PTR));
            let targets = sorted(
                pointers
                    .inside(object)
                    .iter()
                    .filter_map(|target| target.name(&graph, func.symbol)),
            );
            let name =
                object.name(&graph, func.symbol).filter(|_| is_pointer && !targets.is_empty())?;
            let known = all.entry(name.clone()).or_default();
            *known = sorted(known.iter().chain(&targets).cloned());
            Some(targets.into_iter().map(move |target| format!("{name} -> {target}")))
        };
        let mut report = FunctionReport::default();
        for line in body.lines() {
            let operands = line
                .points
                .iter()
                .flat_map(|&point| body.points.insts(point))
                .flat_map(|&inst| func.args(inst));
            let facts = sorted(
                operands.filter_map(|&operand| facts_of(Object::at(func, operand)?)).flatten(),
            );
            report.points.push(LineFacts {
                line: line.number,
                before: facts.clone(),
                after: facts,
            });
        }
        body.variables
            .all
            .iter()
            .for_each(|variable| _ = facts_of(Object::Local(func.symbol, variable.slot)));
        report.summary.extend(
            all.iter().map(|(name, targets)| format!("{name} -> {{{}}}", targets.join(", "))),
        );
        report.detail("points_to", all);
        report.count_evaluations(
            request,
            pointers.derivations,
            "tuples derived for the whole program",
        );
        Ok(report)
    }))
}
