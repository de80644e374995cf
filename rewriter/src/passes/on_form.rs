//! Runs a pass that works on the form of code: lifts each method, and proposes what the pass makes of it.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::analysis::calls::Call;
use crate::analysis::world::World;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::fsharp::is_in_core;
use crate::il::{Operand, Origin};
use crate::ir::{Function, lift, lower};
use crate::metadata::flags::ImplFlags;
use crate::model::{
    Code, GenericParameter, Generics, MethodId, MethodRef, ModuleId, NewType, Program, Ref, Signature, Type, TypeId,
    TypeName, Types,
};
use crate::rules::{Approved, Body, Book, Declaration, Edit, Home, Ruling, Source};
use crate::transform::dissolve::MAX_SIZE;
use crate::transform::new_methods::{NewMethod, NewMethods, planned};
use crate::{Pass, Reason};

/// So many methods are in memory at once, and the budgets are looked at after each such batch.
const BATCH: usize = 256;
/// How much less a method is worth if it has no loop and is not recursive.
const COLD_COST: usize = 8;

/// One method, while a pass changes it.
pub(super) struct Change<'a> {
    pub world: &'a World<'a>,
    pub method: MethodId,
    pub function: Function,
    pub new_methods: NewMethods,
    /// The instructions that the pass has read for it.
    pub effort: usize,
    findings: Vec<Finding>,
}

#[derive(Default)]
struct Plan {
    kept: Vec<Finding>,
    ruling: Option<Ruling>,
}

impl Change<'_> {
    pub fn host(&self) -> TypeId {
        self.world.program.owner(self.method)
    }

    pub fn note(&mut self, reason: Reason, origin: Option<Origin>, related: impl IntoIterator<Item = Site>) {
        self.findings.push(Finding::new(reason, Site::Instruction(self.method, origin)).with(related));
    }
}

/// A way to change a method.
pub(super) type Attempt<'a> = &'a (dyn Fn(&mut Change<'_>) + Sync);

/// Takes the methods that make a call which `is_of_interest`. If the rules refuse what one attempt has made of a
/// method, the next is tried.
pub(super) fn run(
    book: &mut Book<'_>,
    pass: Pass,
    is_of_interest: impl Fn(&Program, &Call) -> bool,
    attempts: &[Attempt<'_>],
) -> Result<()> {
    let methods = book.graph()?.callers(|call| is_of_interest(book.program(), call));
    run_on(book, pass, methods, attempts)
}

/// The same for methods that the pass has picked.
pub(super) fn run_on(
    book: &mut Book<'_>,
    pass: Pass,
    mut methods: Vec<MethodId>,
    attempts: &[Attempt<'_>],
) -> Result<()> {
    if methods.is_empty() {
        return Ok(());
    }
    let graph = book.graph()?;
    methods.retain(|&method| book.program().owner(method).row > 1);
    // After what a profile names, the budgets go to the user's own code, and there to what is likely to be hot and
    // costs little to try.
    methods.sort_by_cached_key(|&method| {
        let (program, is_hot) = (book.program(), graph.facts(method).has_loop || graph.is_recursive(method));
        let bytes = program.il_bytes(method).unwrap_or(0);
        let is_core = is_in_core(program, &TypeName::Defined(program.owner(method)));
        (book.heat.rank(method), is_core, if is_hot { bytes } else { bytes * COLD_COST })
    });
    let mut plans = Vec::new();
    {
        let judge = book.judge(&graph);
        let is_opted_out = |id| judge.is_opted_out(id);
        let (world, mut left) = (World::new(book.program(), &graph, &is_opted_out), book.budget(pass));
        let mut effort_left = book.effort();
        for batch in methods.chunks(BATCH) {
            if left == 0 && !book.options.list_decisions {
                break;
            }
            let ruled: Vec<_> = batch
                .par_iter()
                .map(|&method| {
                    let mut effort = 0;
                    (plan(&world, pass, method, attempts, &mut effort, |edit| judge.rule_on(edit)), effort)
                })
                .collect();
            let wanted =
                ruled.iter().filter_map(|(plan, _)| Some(plan.ruling.as_ref()?.as_ref().ok()?.added_bytes)).sum();
            effort_left = effort_left.saturating_sub(ruled.iter().map(|(_, effort)| effort).sum());
            plans.extend(ruled.into_iter().map(|(plan, _)| (plan, left == 0)));
            left = if effort_left == 0 { 0 } else { left.saturating_sub(wanted) };
        }
    }
    for (Plan { kept, ruling }, is_late) in plans {
        kept.into_iter().for_each(|finding| book.keep(pass, finding));
        ruling
            .map(|ruling| book.enact(if is_late { ruling.and_then(Approved::over_budget) } else { ruling }))
            .transpose()?;
    }
    Ok(())
}

fn plan(
    world: &World<'_>,
    pass: Pass,
    method: MethodId,
    attempts: &[Attempt<'_>],
    effort: &mut usize,
    rule_on: impl Fn(Edit) -> Ruling,
) -> Plan {
    let unfit = |reason| Plan { kept: vec![Finding::new(reason, Site::Method(method))], ruling: None };
    let is_small = world.program.il_bytes(method).is_some_and(|bytes| bytes <= 8 * MAX_SIZE);
    let function = match is_small.then(|| lift(world.program, method)) {
        Some(Ok(function)) => function,
        Some(Err(cause)) => return unfit(cause.into()),
        None => return unfit(Reason::OverBudget),
    };
    let mut refused = None;
    for attempt in attempts {
        let mut change = Change {
            world,
            method,
            function: function.clone(),
            new_methods: NewMethods::of(world.program.short_name(method)),
            effort: function.size(),
            findings: Vec::new(),
        };
        attempt(&mut change);
        *effort += change.effort;
        let (changed, kept): (Vec<_>, Vec<_>) =
            std::mem::take(&mut change.findings).into_iter().partition(|it| it.reason.is_change());
        if changed.is_empty() {
            return refused.unwrap_or(Plan { kept, ruling: None });
        }
        let findings = changed.into_iter().map(|finding| (pass, finding)).collect();
        let outcome = match assemble(pass, change).map(|edit| rule_on(Edit { findings, ..edit })) {
            Ok(Ok(approved)) => return Plan { kept, ruling: Some(Ok(approved)) },
            Ok(refusal) => Plan { kept, ruling: Some(refusal) },
            Err(reason) => unfit(reason),
        };
        refused.get_or_insert(outcome);
    }
    refused.unwrap_or_default()
}

fn assemble(pass: Pass, change: Change<'_>) -> Result<Edit, Reason> {
    let Change { world, method, function, new_methods, .. } = change;
    let program = world.program;
    let mut added = called(&function, new_methods.all);
    let scope = Scope::of(program, method, &added)?;
    let sources = |function: &Function| {
        let firsts = function.merged.iter().enumerate().filter(|&(at, it)| !function.merged[..at].contains(it));
        firsts.filter_map(|(_, it)| Source::called(it)).collect()
    };
    let code = scope.finish(lower(program, &function)?, false);
    let mut edit = Edit { relies_on: function.relies_on.clone(), ..Edit::default() };
    edit.bodies.push(Body { merged: sources(&function), ..Body::changed(pass, method, code) });
    for NewMethod { name, function, original } in &mut added {
        function.substitute(scope.generics());
        edit.relies_on.extend(&function.relies_on);
        let signature =
            Signature { generic_count: scope.outer.len() as u32, ..(*planned(name, function).signature).clone() };
        let declaration = Declaration {
            signature,
            generic_parameters: scope.declared.clone(),
            parameter_names: Vec::new(),
            impl_flags: ImplFlags::empty(),
        };
        let own = original.as_ref().and_then(|original| Source::called(&original.substitute(scope.generics())));
        let code = scope.finish(lower(program, function)?, true);
        edit.bodies.push(Body {
            pass,
            home: Home::New(name.clone(), declaration),
            code,
            own,
            merged: sources(function),
        });
    }
    edit.class = Some(NewType::static_class(
        format!("{}@{pass}{}", program.short_name(method), method.row),
        Some(program.owner(method)),
    ));
    Ok(edit)
}

/// The new methods that the function still leads to.
fn called(function: &Function, mut others: Vec<NewMethod>) -> Vec<NewMethod> {
    let mut found: Vec<NewMethod> = Vec::new();
    for next in 0.. {
        let Some(caller) = (if next == 0 { Some(function) } else { found.get(next - 1).map(|it| &it.function) }) else {
            break;
        };
        let callees = caller.all_insts().filter_map(|inst| caller[inst].method().filter(|it| it.is_planned()));
        let names: BTreeSet<_> = callees.map(|callee| callee.name.clone()).collect();
        found.extend(others.extract_if(.., |other| names.contains(other.name.as_str())));
    }
    found
}

/// The type parameters of a method and its class that its new methods need, and take as their own.
struct Scope {
    outer: Types,
    of_type: Vec<Type>,
    of_method: Vec<Type>,
    declared: Vec<GenericParameter>,
}

impl Scope {
    fn of(program: &Program, method: MethodId, added: &[NewMethod]) -> Result<Self, Reason> {
        let read = |owner| program.generic_parameters(ModuleId::MAIN, owner).map_err(|_| Reason::UnsupportedShape);
        let (of_type, of_method) = (read(program.owner(method).token())?, read(method.token())?);
        let all: Vec<_> = (0..)
            .map(Type::TypeParameter)
            .zip(&of_type)
            .chain((0..).map(Type::MethodParameter).zip(&of_method))
            .collect();
        let mut used = Vec::new();
        let note = |used: &mut Vec<Type>, named: &Type| {
            named.any(&mut |part| {
                used.extend(all.iter().find(|it| it.0 == *part && !used.contains(part)).map(|it| it.0.clone()));
                false
            })
        };
        for new in added.iter().filter(|_| !all.is_empty()) {
            let copied =
                new.function.merged.iter().chain(&new.original).flat_map(|it| it.arguments.iter().chain([&it.owner]));
            new.function.types().chain(copied).for_each(|named| _ = note(&mut used, named));
        }
        let mut parameters = Vec::new();
        while let Some(&(_, parameter)) =
            used.get(parameters.len()).and_then(|next| all.iter().find(|it| it.0 == *next))
        {
            parameter.constraints.iter().for_each(|constraint| _ = note(&mut used, constraint));
            parameters.push(parameter);
        }
        let renamed = |(old, _): &(Type, _)| {
            used.iter().position(|it| it == old).map_or(Type::OBJECT, |at| Type::MethodParameter(at as u32))
        };
        let mut new: Vec<Type> = all.iter().map(renamed).collect();
        let mut scope = Self {
            of_method: new.split_off(of_type.len()),
            of_type: new,
            outer: used.iter().cloned().collect(),
            declared: Vec::new(),
        };
        scope.declared = parameters.into_iter().map(|parameter| parameter.substitute(scope.generics())).collect();
        Ok(scope)
    }

    fn generics(&self) -> Generics<'_> {
        Generics { of_type: &self.of_type, of_method: &self.of_method }
    }

    /// Gives the calls of new methods their type arguments.
    fn finish(&self, mut code: Code, is_inside: bool) -> Code {
        let arguments = if is_inside { self.outer.substitute(self.generics()) } else { self.outer.clone() };
        for instruction in &mut code.instructions {
            if let Some(callee) = instruction.method().filter(|callee| callee.is_planned()) {
                let callee =
                    MethodRef::planned(&callee.name, callee.signature.substitute(self.generics()), arguments.clone());
                instruction.operand = Operand::Ref(Ref::Method(callee.into()));
            }
        }
        code
    }
}
