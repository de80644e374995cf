//! The functions of `List`, `Array` and `Seq` that sort or group by a key, written for one type of key.
//!
//! An input that is null, or too short for the keys to be compared, is left to FSharp.Core.

use super::kit::Kit;
use super::objects::{
    FIRST, Table, collection, count, enumerate, interface, invoke, new_comparer, new_function, new_tuple, tuple_type,
};
use super::order::{count_up, length, property};
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Keyed, Module, SEQ, item_of};
use crate::fsharp::functions::applier;
use crate::il::Op;
use crate::ir::{Block, Builder, Value};
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodRef, Program, Signature, Storage, Type};

/// One of those functions, with `!!0` for the item where there is a key besides.
pub(super) struct Job {
    callee: MethodRef,
    keyed: Keyed,
    module: Module,
    item: Type,
    pub key: Type,
}

impl Job {
    pub fn of(program: &Program, callee: &MethodRef) -> Option<Self> {
        let (keyed, key) = (Keyed::of(program, callee)?, callee.arguments.last()?.clone());
        let item = if callee.arguments.len() == 2 { Type::MethodParameter(0) } else { key.clone() };
        let arguments = [item.clone(), key.clone()].into_iter().take(callee.arguments.len()).collect();
        let callee = callee.with_generics(callee.owner.clone(), arguments);
        Some(Self { module: Module::of(program, callee.signature.parameters.last()?), callee, keyed, item, key })
    }

    pub fn needs_order(&self) -> bool {
        matches!(self.keyed, Keyed::Sort | Keyed::SortInPlace)
    }

    /// It takes the type of the item as its argument, if there is a key besides.
    pub fn helper(&self, kit: &mut Kit, program: &Program) -> Option<MethodRef> {
        let (parameters, result) = (self.callee.argument_types(), self.callee.result_type());
        // FSharp.Core's own is lazy already, and for a struct it boxes nothing.
        (self.keyed != Keyed::Distinct || self.module != Module::Seq || self.key.is_reference()?).then_some(())?;
        kit.helper(program, (&self.callee.name, ImplFlags::empty()), &parameters, &result, |kit, b, given| {
            let general = b.block();
            self.skip_trivial(b, given[given.len() - 1], general)?;
            let made = if self.module == Module::Seq { self.delayed(kit, b, given)? } else { self.run(kit, b, given)? };
            b.ret(b.function.returns_value().then_some(made));
            b.switch_to(general);
            let made = b.run(&self.callee, given);
            b.ret(made);
            Some(())
        })
    }

    fn skip_trivial(&self, b: &mut Builder<'_>, source: Value, general: Block) -> Option<()> {
        b.jump_if(Op::Brfalse, &[source], general);
        match self.module {
            Module::Seq => {}
            Module::Array => {
                let test = [length(b, source), b.int(2)];
                b.jump_if(Op::Blt, &test, general);
            }
            Module::List => {
                let (class, mut rest) = (b.function.type_of(source).clone(), source);
                for _ in 0..2 {
                    rest = property(b, &class, "get_TailOrNull", rest)?;
                    b.jump_if(Op::Brfalse, &[rest], general);
                }
            }
        }
        Some(())
    }

    /// `Seq.delay` of the work.
    fn delayed(&self, kit: &mut Kit, b: &mut Builder<'_>, given: &[Value]) -> Option<Value> {
        let (program, result) = (b.program, self.callee.result_type());
        let held = tuple_type(program, Storage::Class, &self.callee.argument_types())?;
        let takes = [held.clone(), CoreType::UNIT.with_arguments(program, &[])?];
        let stem = format!("{}Now", self.callee.name);
        let work = kit.helper(program, (&stem, ImplFlags::empty()), &takes, &result, |kit, b, state| {
            let given: Vec<Value> = (0..given.len() as u32).map(|index| b.tuple_item(&held, state[0], index)).collect();
            let made = if self.keyed == Keyed::Distinct {
                self.firsts_lazily(kit, b, &given)?
            } else {
                self.run(kit, b, &given)?
            };
            b.ret(Some(made));
            Some(())
        })?;
        let state = new_tuple(b, &held, given);
        let work = new_function(kit, b, work, Some(state))?;
        Some(b.get(&SEQ.function(program, "Delay", &[item_of(&result)?])?, &[work]))
    }

    fn run(&self, kit: &mut Kit, b: &mut Builder<'_>, given: &[Value]) -> Option<Value> {
        let (projection, source) = (given.get(1).map(|_| given[0]), given[given.len() - 1]);
        let array = match self.keyed {
            Keyed::Sort | Keyed::SortInPlace => self.sorted(kit, b, projection, source)?,
            Keyed::Distinct => {
                let (table, firsts) = (Table::of(b.program, &self.key, &Type::INT32)?, new_list(b, &self.item)?);
                let seen = table.make(kit, b)?;
                self.each(b, source, |b, item| {
                    let is_new = self.is_new(b, &table, seen, projection, item)?;
                    b.when(Op::Brtrue, &[is_new], |b| add(b, firsts, item));
                    Some(())
                })?;
                to_array(b, firsts)?
            }
            Keyed::Count | Keyed::Group => self.grouped(kit, b, projection, source)?,
        };
        self.as_result(b, array)
    }

    fn as_result(&self, b: &mut Builder<'_>, array: Value) -> Option<Value> {
        if self.module != Module::List {
            return Some(array);
        }
        let item = item_of(b.function.type_of(array))?;
        Some(b.get(&Module::List.functions().function(b.program, "OfArray", &[item])?, &[array]))
    }

    fn key_of(&self, b: &mut Builder<'_>, projection: Option<Value>, item: Value) -> Option<Value> {
        let Some(projection) = projection else { return Some(item) };
        Some(b.get(&applier(b.program, &[self.item.clone(), self.key.clone()])?, &[projection, item]))
    }

    fn each(
        &self,
        b: &mut Builder<'_>,
        source: Value,
        lap: impl FnOnce(&mut Builder<'_>, Value) -> Option<()>,
    ) -> Option<()> {
        if self.module != Module::Array {
            return enumerate(b, &self.item, source, lap);
        }
        let count = length(b, source);
        count_up(b, count, |b, index| {
            let item = b.on_type(Op::Ldelem, self.item.clone(), &[source, index]);
            lap(b, item)
        })
    }

    /// `Array`'s sorts are the runtime's own, which is unstable. The others keep ties in order, so their key has the index too.
    fn sorted(&self, kit: &mut Kit, b: &mut Builder<'_>, projection: Option<Value>, source: Value) -> Option<Value> {
        let (program, is_stable, item) = (b.program, self.module != Module::Array, std::slice::from_ref(&self.item));
        let array = match self.keyed {
            Keyed::SortInPlace => source,
            _ => b.get(
                &self.module.functions().function(program, if is_stable { "ToArray" } else { "Copy" }, item)?,
                &[source],
            ),
        };
        let key = if is_stable {
            tuple_type(program, Storage::Value, &[self.key.clone(), Type::INT32])?
        } else {
            self.key.clone()
        };
        let (count, one) = (length(b, array), b.int(1));
        b.when(Op::Bgt, &[count, one], |b| {
            let mut arrays = vec![(self.item.clone(), array)];
            if is_stable || projection.is_some() {
                let keys = b.on_type(Op::Newarr, key.clone(), &[count]);
                count_up(b, count, |b, index| {
                    let item = b.on_type(Op::Ldelem, self.item.clone(), &[array, index]);
                    let own = self.key_of(b, projection, item)?;
                    let stored = if is_stable { new_tuple(b, &key, &[own, index]) } else { own };
                    b.store_item(&key, keys, index, stored);
                    Some(())
                })?;
                arrays.insert(0, (key.clone(), keys));
            }
            let (types, mut given): (Vec<Type>, Vec<Value>) = arrays.into_iter().unzip();
            given.push(new_comparer(kit, b, &key)?);
            b.run(&runtime_sort(program, &types)?, &given);
            Some(())
        })?;
        Some(array)
    }

    fn is_new(
        &self,
        b: &mut Builder<'_>,
        table: &Table,
        seen: Value,
        projection: Option<Value>,
        item: Value,
    ) -> Option<Value> {
        let (key, before) = (self.key_of(b, projection, item)?, count(b, seen)?);
        table.put(b, seen, key, before);
        let after = count(b, seen)?;
        Some(b.op(Op::Cgt, &[after, before]))
    }

    /// `takeWhile` opens, reads and disposes of its input just as `distinct` does.
    fn firsts_lazily(&self, kit: &mut Kit, b: &mut Builder<'_>, given: &[Value]) -> Option<Value> {
        let (program, item, table) =
            (b.program, std::slice::from_ref(&self.item), Table::of(b.program, &self.key, &Type::INT32)?);
        let (source, projection) = given.split_last()?;
        let held: Vec<Value> = [table.make(kit, b)?].into_iter().chain(projection.iter().copied()).collect();
        let state = tuple_type(
            program,
            Storage::Class,
            &Vec::from_iter(held.iter().map(|&it| b.function.type_of(it).clone())),
        )?;
        let always = kit.helper(program, ("Always", ImplFlags::empty()), item, &Type::BOOLEAN, |_, b, _| {
            let holds = b.int(1);
            b.ret(Some(holds));
            Some(())
        })?;
        let takes = [state.clone(), self.item.clone()];
        let is_new = kit.helper(program, ("IsNew", ImplFlags::empty()), &takes, &Type::BOOLEAN, |_, b, given| {
            let (seen, projection) =
                (b.tuple_item(&state, given[0], 0), projection.first().map(|_| b.tuple_item(&state, given[0], 1)));
            self.is_new(b, &table, seen, projection, given[1]).map(|is_new| b.ret(Some(is_new)))
        })?;
        let held = new_tuple(b, &state, &held);
        let (always, is_new) = (new_function(kit, b, always, None)?, new_function(kit, b, is_new, Some(held))?);
        let all = b.get(&SEQ.function(program, "TakeWhile", item)?, &[always, *source]);
        Some(b.get(&SEQ.function(program, "Filter", item)?, &[is_new, all]))
    }

    /// An array of pairs, in the order that the keys came.
    fn grouped(&self, kit: &mut Kit, b: &mut Builder<'_>, projection: Option<Value>, source: Value) -> Option<Value> {
        let (program, counts) = (b.program, self.keyed == Keyed::Count);
        let group = if counts { Type::INT32 } else { collection(program, "List", std::slice::from_ref(&self.item))? };
        let (table, keys, groups) =
            (Table::of(program, &self.key, &Type::INT32)?, new_list(b, &self.key)?, new_list(b, &group)?);
        let (positions, position) = (table.make(kit, b)?, b.variable(Type::INT32));
        self.each(b, source, |b, item| {
            let (key, place) = (self.key_of(b, projection, item)?, b.address(position));
            let is_known = table.find(b, positions, key, place)?;
            b.when(Op::Brfalse, &[is_known], |b| {
                let (next, empty) = (count(b, keys)?, if counts { b.int(0) } else { new_list(b, &self.item)? });
                b.store(position, next);
                table.put(b, positions, key, next);
                add(b, keys, key);
                add(b, groups, empty);
                Some(())
            })?;
            let index = b.load(position);
            let so_far = item_at(b, groups, index)?;
            if counts {
                let one = b.int(1);
                let more = b.op(Op::Add, &[so_far, one]);
                invoke(b, "set_Item", &[Type::INT32, FIRST], Type::VOID, &[groups, index, more]);
            } else {
                add(b, so_far, item);
            }
            Some(())
        })?;
        let (pair, total) = (item_of(&self.callee.result_type())?, count(b, keys)?);
        let pairs = b.on_type(Op::Newarr, pair.clone(), &[total]);
        count_up(b, total, |b, index| {
            let (key, mut group) = (item_at(b, keys, index)?, item_at(b, groups, index)?);
            if !counts && self.module != Module::Seq {
                let array = to_array(b, group)?;
                group = self.as_result(b, array)?;
            }
            let both = new_tuple(b, &pair, &[key, group]);
            b.store_item(&pair, pairs, index, both);
            Some(())
        })?;
        Some(pairs)
    }
}

/// `Array.Sort` of the items, or of the keys and the items, with a comparer.
fn runtime_sort(program: &Program, types: &[Type]) -> Option<MethodRef> {
    let arrays = (0..types.len() as u32).map(|index| Type::vector(&Type::MethodParameter(index)));
    let parameters = arrays.chain([interface(program, "IComparer", &[Type::MethodParameter(0)])?]).collect();
    let signature = Signature { generic_count: types.len() as u32, ..Signature::of_static(parameters, Type::VOID) };
    let class = program.core_type("System", "Array", Storage::Class)?;
    Some(MethodRef::named(class.clone(), "Sort", signature).with_generics(class, types.iter().cloned().collect()))
}

fn new_list(b: &mut Builder<'_>, item: &Type) -> Option<Value> {
    b.run(
        &MethodRef::of_instance(&collection(b.program, "List", std::slice::from_ref(item))?, ".ctor", &[], Type::VOID),
        &[],
    )
}

fn add(b: &mut Builder<'_>, list: Value, item: Value) {
    invoke(b, "Add", &[FIRST], Type::VOID, &[list, item]);
}

fn item_at(b: &mut Builder<'_>, list: Value, index: Value) -> Option<Value> {
    invoke(b, "get_Item", &[Type::INT32], FIRST, &[list, index])
}

fn to_array(b: &mut Builder<'_>, list: Value) -> Option<Value> {
    invoke(b, "ToArray", &[], Type::vector(&FIRST), &[list])
}
