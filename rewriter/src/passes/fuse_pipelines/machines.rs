//! A `seq { }` that is written in place, and has nothing to dispose of.
//!
//! The compiler makes it a class whose `GenerateNext` runs to the next `yield`. That code becomes the stream's step,
//! with variables for the fields. A `for` in it over an array, a list or a range is fused too.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::stream::{Machine, Stream};
use super::writer::Writer;
use super::{checks, links};
use crate::analysis::effects::{self, Effects};
use crate::analysis::world::{DEPTH, World};
use crate::il::Op;
use crate::ir::{Builder, Function, Immediate, Inst, Slot, Value, lift};
use crate::model::{MethodRef, Program, Type, TypeId};
use crate::transform::inline::instantiate_for;
use crate::transform::simplify::throw_if_null;

const MAX_SIZE: usize = 400;

/// Reads the stream that a `GetEnumerator` of this type is called on.
type Walked<'a> = &'a dyn Fn(&Function, Inst, &Type) -> Option<Stream>;

fn field_name(function: &Function, inst: Inst) -> Option<&Arc<str>> {
    let data = &function[inst];
    let is_own = data.args.first().is_some_and(|&it| function.source(it) == function.arguments()[0]);
    data.field().filter(|_| is_own && matches!(data.op, Op::Ldfld | Op::Ldflda | Op::Stfld)).map(|field| &field.name)
}

impl Machine {
    pub fn read(world: &World<'_>, host: TypeId, constructor: &MethodRef, walked: Walked<'_>) -> Option<Self> {
        let (program, class) = (world.program, constructor.owner.defined()?);
        let named = |name: &str| program.methods(class).find(|&id| program.method_name(id) == name);
        let code = |name: &str| lift(program, named(name)?).ok();
        let generate =
            program.method(named("GenerateNext")?).ok()?.with_generics(constructor.owner.clone(), Default::default());
        let mut step = instantiate_for(world, host, generate, MAX_SIZE).ok()?;
        links::clear_the_way(program, &mut step);
        let [this, handed_on] = step.arguments()[..] else { return None };
        let only_has_fields = step
            .uses(this)
            .iter()
            .all(|it| field_name(&step, it.inst).is_some() && step[it.inst].args.get(1) != Some(&this));
        (only_has_fields && !step.is_used(handed_on)).then_some(())?;

        let (first_lasting, mut effects) = (step.slots.keys().count(), Effects::LOOPS);
        let mut fused = Vec::new();
        for open in step.all_insts().collect::<Vec<_>>() {
            if let Some((field, of_stream)) = fuse_loop(program, &mut step, open, walked) {
                effects |= of_stream;
                fused.push(field);
            }
        }
        let close = code("Close")?;
        let is_quiet = |inst: Inst| {
            close[inst].method().is_none() || disposed_field(&close, inst).is_some_and(|it| fused.contains(it))
        };
        close.all_insts().all(is_quiet).then_some(())?;

        let slots = fields_to_slots(&mut step);
        let (made, fresh, getter) = (code(".ctor")?, code("GetFreshEnumerator")?, code("get_LastGenerated")?);
        let stored =
            made.all_insts().filter_map(|it| Some((field_name(&made, it)?, made.source(*made[it].args.get(1)?))));
        let copied: Vec<&Arc<str>> = fresh.all_insts().filter_map(|it| field_name(&fresh, it)).collect();
        let position = |value: Value| made.arguments().iter().position(|&it| it == value)?.checked_sub(1);
        let captures = stored.filter(|it| copied.contains(&it.0) && slots.contains_key(it.0));
        let captures = captures.map(|(name, value)| Some((slots[name], position(value)?))).collect::<Option<_>>()?;
        let item = *slots.get(getter.all_insts().find_map(|it| field_name(&getter, it))?)?;
        let (lasting, effects) =
            (step.slots.keys().skip(first_lasting).collect(), effects | effects::of_function(world, &step, DEPTH));
        Some(Self { constructor: constructor.clone(), step, lasting, captures, item, effects })
    }
}

fn disposed_field(function: &Function, call: Inst) -> Option<&Arc<str>> {
    let disposed = function[call].callee().filter(|it| &*it.name == "Dispose").and(function[call].args.first())?;
    field_name(function, function.maker(*disposed)?)
}

/// Fuses the `for` whose enumerator `open` makes, if that is quiet. Returns the field that held it.
fn fuse_loop(program: &Program, step: &mut Function, open: Inst, walked: Walked<'_>) -> Option<(Arc<str>, Effects)> {
    let sequence =
        step[open].callee().filter(|it| &*it.name == "GetEnumerator" && !step.is_removed(open))?.owner.clone();
    let [store] = step.uses(step.result(open)?)[..] else { return None };
    // The compiler calls the enumerator of a `for` so, and only moves it on, reads it and disposes of it, in turn.
    let field = field_name(step, store.inst)
        .filter(|name| name.trim_end_matches(|it: char| it.is_ascii_digit()) == "enum")?
        .clone();
    let accesses: Vec<Inst> = step.all_insts().filter(|&it| field_name(step, it) == Some(&field)).collect();
    let mut calls = Vec::new();
    for &access in accesses.iter().filter(|&&it| it != store.inst) {
        match step.result(access).map(|loaded| step.uses(loaded)).as_deref() {
            None if step.is_null(step[access].args[1]) => {}
            Some([used]) if step[access].op == Op::Ldfld => {
                calls.push((used.inst, step[used.inst].callee()?.name.clone()))
            }
            _ => return None,
        }
    }
    calls.iter().all(|it| matches!(&*it.1, "MoveNext" | "get_Current" | "Dispose")).then_some(())?;
    let stream = walked(step, open, &sequence)?;
    (!stream.is_noisy() && program.library_name(&sequence, "System.Collections.Generic") == Some("IEnumerable`1"))
        .then_some(())?;

    let (mut trial, mut writer) = (step.clone(), Writer::default());
    if stream.is_whole() {
        throw_if_null(program, &mut trial, open, stream.operands[0]);
    }
    let mut b = Builder::before(program, &mut trial, open);
    writer.keep_operands(&mut b, &stream, step, Some)?;
    writer.open(&mut b, &stream)?;
    b.finish();
    for (call, name) in calls {
        let mut b = Builder::before(program, &mut trial, call);
        let result = match &*name {
            "MoveNext" => Some(writer.has_next(&mut b, &stream)?),
            "get_Current" => Some(writer.current(&mut b, &stream)?),
            _ => None,
        };
        b.replace(call, result);
    }
    accesses.into_iter().chain([open]).for_each(|inst| trial.remove(inst));
    checks::take_out(program, &mut trial, &stream, &[])?;
    *step = trial;
    Some((field, stream.effects))
}

fn fields_to_slots(step: &mut Function) -> BTreeMap<Arc<str>, Slot> {
    let mut slots = BTreeMap::new();
    for inst in step.all_insts().filter(|&it| field_name(step, it).is_some()).collect::<Vec<_>>() {
        let Some(field) = step[inst].field().cloned() else { continue };
        let slot = *slots.entry(field.name.clone()).or_insert_with(|| step.add_slot(field.field_type()));
        step.edit(inst, |data| {
            data.args.remove(0);
            data.immediate = Immediate::Slot(slot);
            data.op = match data.op {
                Op::Ldfld => Op::Ldloc,
                Op::Stfld => Op::Stloc,
                _ => Op::Ldloca,
            };
        });
    }
    slots
}
