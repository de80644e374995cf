//! Code that runs somewhere else must mean what it meant.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::draft::{Draft, Member};
use super::edit::{Home, Source};
use super::routine::Routine;
use crate::Reason;
use crate::analysis::copying::{check_copyable, runs_initializer};
use crate::analysis::library;
use crate::analysis::memo::Memo;
use crate::analysis::traits::Trait;
use crate::fsharp::functions::function_call;
use crate::metadata::flags::MethodFlags;
use crate::metadata::{Table, col};
use crate::model::{Code, MethodId, ModuleId, Program, Ref, Type};
use crate::reason::require;
use crate::verify::validity::Validator;

/// What has been found out about the code that is moved.
pub(super) struct Inputs<'a> {
    program: &'a Program,
    is_valid: Box<dyn Fn(MethodId) -> bool + Sync + 'a>,
    asks_for_assembly: Memo<ModuleId, bool>,
}

impl<'a> Inputs<'a> {
    pub fn new(program: &'a Program) -> Self {
        let (validators, known) = (Memo::default(), Memo::default());
        let is_valid = move |id: MethodId| {
            let validator = || validators.get(id.module, || Arc::new(Validator::new(program, id.module)));
            known.get(id, || !validator().jit_may_refuse(id))
        };
        Self { program, is_valid: Box::new(is_valid), asks_for_assembly: Memo::default() }
    }

    fn asks_for_assembly(&self, module: ModuleId) -> bool {
        let metadata = self.program.metadata(module);
        let asks = |row| metadata.string(col::member_ref::NAME, row) == "GetCallingAssembly";
        self.asks_for_assembly.get(module, || metadata.rows(Table::MemberRef).any(asks))
    }
}

pub(super) fn check(draft: &Draft<'_>, member: &Member<'_>, inputs: &Inputs<'_>) -> Result<(), Reason> {
    let (program, body) = (draft.program, member.body);
    let copied = body.own.iter().zip(&member.past.own).filter(|_| matches!(body.home, Home::New(..)));
    for (source, routine) in copied.chain(body.merged.iter().zip(&member.past.merged)) {
        check_copyable(program, source.id, &routine.code)?;
        require(!skips_initializer(draft, source), Reason::RunsTypeInitializer)?;
        require(!may_ask_for_assembly(draft, member, inputs, source.id.module), Reason::CalleeSeesCaller)?;
    }
    if !member.has_unknown_callers() || !body.merged.is_empty() {
        require(!draft.has(member, Trait::AsksForCaller), Reason::CalleeSeesCaller)?;
    }
    // The JIT loads all that a method names when it compiles it, and refuses it whole.
    if !body.merged.is_empty() {
        let at_hand = match &member.past.own {
            Some(own) => dependencies(program, own),
            None => (member.past.merged.iter().map(|merged| dependencies(program, merged)))
                .reduce(|common, other| &common & &other)
                .unwrap_or_default(),
        };
        let mut needed = member.past.merged.iter().map(|merged| dependencies(program, merged));
        require(needed.all(|needed| needed.is_subset(&at_hand)), Reason::OptionalDependency)?;
        require(body.merged.iter().all(|source| (inputs.is_valid)(source.id)), Reason::JitMayRefuse)?;
    }
    require(is_within_reach(draft, member), Reason::OutOfReach)
}

/// Whether calling the source ran an initialiser that the way into the edit's code does not.
fn skips_initializer(draft: &Draft<'_>, source: &Source) -> bool {
    let (program, owner) = (draft.program, draft.program.owner(source.id));
    let has_run_it = |member: &Member<'_>| {
        let is_static = |id| program.method_flags(id).contains(MethodFlags::STATIC);
        member.body.home.id().is_some_and(|id| program.owner(id) == owner && is_static(id))
    };
    runs_initializer(program, source.id)
        && !(program.generic_count(owner.module, owner.token()) == 0
            && draft.members.iter().filter(|member| member.has_unknown_callers()).all(has_run_it))
}

/// Which method a virtual call reaches is not known, so it is enough that either assembly holds the question.
fn may_ask_for_assembly(draft: &Draft<'_>, member: &Member<'_>, inputs: &Inputs<'_>, from: ModuleId) -> bool {
    from != ModuleId::MAIN
        && draft.has(member, Trait::RunsUnknownCode)
        && [from, ModuleId::MAIN].into_iter().any(|module| inputs.asks_for_assembly(module))
}

/// The assemblies that the code names, and that a program might be shipped without.
fn dependencies(program: &Program, routine: &Routine<'_>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut note = |part: &Type| {
        let optional = part.name().filter(|name| !library::is_runtime_type(program, name));
        let foreign = optional.filter(|_| !part.defined().is_some_and(|id| id.is_in_main()));
        found.extend(foreign.map(|name| program.home_of(name).to_owned()));
        false
    };
    let declared = routine.method.signature.types().chain(&routine.code.locals);
    declared.chain(routine.code.references().flat_map(Ref::types)).for_each(|named| _ = named.any(&mut note));
    found
}

fn is_within_reach(draft: &Draft<'_>, member: &Member<'_>) -> bool {
    let (program, host) = (draft.program, member.host(draft.program, draft.edit));
    // What the compiler let this class name, it may name still.
    let at_home = || {
        let sources = member.body.sources().zip(member.past.own.iter().chain(&member.past.merged));
        sources.filter(|(source, _)| Some(program.owner(source.id)) == host).map(|(_, routine)| routine)
    };
    let names_member = |code: &Code, wanted: &Ref| code.references().any(|named| named.is_same_member(wanted));
    let names_type = |routine: &Routine<'_>, wanted: &Type| {
        let declared = routine.method.signature.types().chain(&routine.code.locals);
        let mut named = declared.chain(routine.code.references().flat_map(Ref::types));
        named.any(|named| named.any(&mut |part| part.name() == wanted.name()))
    };
    let sees = |named: &Type| {
        !named.any(&mut |part| {
            part.defined().is_some_and(|id| !program.can_see(host, id)) && !at_home().any(|old| names_type(old, part))
        })
    };
    let may_name = |named: &Ref| {
        let applies_function = matches!(named, Ref::Method(method) if function_call(program, method).is_some());
        (applies_function || program.can_use_member(host, named) || at_home().any(|old| names_member(&old.code, named)))
            && named.types().all(sees)
    };
    let declared = member.body.home.declaration().into_iter().flat_map(|declaration| {
        let constraints = declaration.generic_parameters.iter().flat_map(|parameter| &parameter.constraints);
        declaration.signature.types().chain(constraints)
    });
    let new_class = draft.edit.class.as_ref().and_then(|class| class.enclosing);
    let calls_new = member.callees.iter().flatten().any(|callee| draft.edit.bodies[callee.0].home.id().is_none());
    declared.chain(&member.body.code.locals).all(sees)
        && member.body.code.references().all(may_name)
        && (!calls_new || new_class.is_none_or(|class| program.can_see(host, class)))
}
