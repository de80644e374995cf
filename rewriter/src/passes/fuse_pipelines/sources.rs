//! Brings the start of a pipeline into view, where it is behind a static field or in another function.

use std::collections::BTreeMap;

use super::links::{self, closed_web, real_uses};
use super::reader::Context;
use crate::analysis::copying::runs_initializer;
use crate::analysis::escape::only_source;
use crate::analysis::temporaries::{Temporaries, written_by};
use crate::fsharp::collections::{self, Module, Role, is_walk, item_of};
use crate::il::{Op, Origin};
use crate::ir::{Function, Immediate, Inst, InstData};
use crate::model::{FieldId, MethodId, Program, Type};
use crate::transform::inline::{inline, instantiate_for};
use crate::transform::simplify::simplify;

const MAX_SIZE: usize = 120;
/// A function may start with the sequence of another.
const MAX_DEPTH: usize = 3;

pub(super) fn is_of_pipelines(program: &Program, held: &Type) -> bool {
    let is_lazy = program.library_name(held, "System.Collections.Generic").is_some();
    item_of(held).is_some() && (is_lazy || Module::of(program, held) != Module::Seq)
}

/// Code that runs once, when its module starts, has static fields for what would be variables elsewhere.
pub(super) fn fields_to_variables(program: &Program, method: MethodId, function: &mut Function, known: &Temporaries) {
    if !matches!(program.method_name(method), "main@" | ".cctor") {
        return;
    }
    let mut accesses = BTreeMap::<FieldId, Vec<Inst>>::new();
    for inst in function.all_insts() {
        let getter = function[inst].callee().and_then(|it| it.definition).filter(|&it| !runs_initializer(program, it));
        let field = getter.and_then(|it| known.field_of(it)).or(written_by(&function[inst]));
        field.into_iter().for_each(|field| accesses.entry(field).or_default().push(inst));
    }
    for insts in accesses.into_values() {
        let (stores, reads): (Vec<Inst>, Vec<Inst>) = insts.iter().partition(|&&it| function[it].op == Op::Stsfld);
        let getter = reads.first().and_then(|&it| function[it].callee()).filter(|_| stores.len() == 1);
        let Some(getter) = getter.filter(|it| it.definition.is_some_and(|id| known.is_only_read(id, reads.len())))
        else {
            continue;
        };
        let slot = function.add_slot(getter.result_type());
        for inst in insts {
            function.edit(inst, |data| {
                let op = if data.op == Op::Stsfld { Op::Stloc } else { Op::Ldloc };
                *data = InstData::new(op, &data.args).with(Immediate::Slot(slot)).at(data.origin);
            });
        }
    }
    simplify(program, function);
}

/// A function that was inlined for the lazy sequence that it returns.
pub(super) struct Opened {
    pub call: Option<Origin>,
    /// The stage that it ended in.
    last: Option<Origin>,
}

impl Opened {
    pub fn is_unfused(&self, program: &Program, function: &Function) -> bool {
        function.all_insts().any(|it| function[it].origin == self.last && is_lazy_stage(program, function, it))
    }
}

fn is_lazy_stage(program: &Program, function: &Function, inst: Inst) -> bool {
    function[inst].callee().is_some_and(|callee| collections::is_lazy_stage(program, callee))
        || links::item_made_by(program, function, inst).is_some()
}

/// Inlines the small functions whose lazy sequence goes nowhere but into a pipeline here.
pub(super) fn open_functions(context: &Context<'_>, function: &mut Function, spared: &[Option<Origin>]) -> Vec<Opened> {
    let mut opened = Vec::new();
    for _ in 0..MAX_DEPTH {
        let (calls, before) = (function.all_insts().filter(|&it| function[it].op == Op::Call), opened.len());
        for call in calls.filter(|&it| !spared.contains(&function[it].origin)).collect::<Vec<_>>() {
            opened.extend(open(context, function, call));
        }
        if opened.len() == before {
            break;
        }
        simplify(context.world.program, function);
    }
    opened
}

fn open(context: &Context<'_>, function: &mut Function, call: Inst) -> Option<Opened> {
    let (world, program) = (context.world, context.world.program);
    let callee = function[call].callee().filter(|it| !it.signature.has_this)?.clone();
    callee.definition.filter(|&id| id.is_in_main() && !world.is_recursive(id))?;
    (program.library_name(&callee.result_type(), "System.Collections.Generic") == Some("IEnumerable`1"))
        .then_some(())?;
    let [(user, _)] = real_uses(&closed_web(program, function, &[function.result(call)?])?).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    function[user].callee().filter(|it| Role::of(program, it).is_some() || is_walk(program, it))?;
    let mut code = instantiate_for(world, context.host, (*callee).clone(), MAX_SIZE).ok()?;
    code.demote_tail_calls();
    links::clear_the_way(program, &mut code);
    let [ret] = code.all_insts().filter(|&it| code[it].op == Op::Ret).collect::<Vec<_>>()[..] else { return None };
    let last = code.producer(only_source(&code, code[ret].args[0])?).filter(|&it| is_lazy_stage(program, &code, it))?;
    let opened = Opened { call: function[call].origin, last: code[last].origin };
    inline(program, function, call, &code);
    Some(opened)
}
