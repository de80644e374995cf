//! `dict` and `readOnlyDict` for one type of key.
//!
//! The object looks keys up in a typed table. For all else it makes FSharp.Core's own dictionary, once, and asks that.

use super::kit::{Class, Kit};
use super::objects::{FIRST, SECOND, Table, collection, count, enumerate, interface, invoke, new_tuple, tuple_type};
use super::order::tuple_item;
use crate::fsharp::collections::TOP_LEVEL;
use crate::il::Op;
use crate::ir::{Builder, Value};
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodRef, Program, Storage, Type};

const VALUE: Type = Type::MethodParameter(0);

/// The type of the key, if the call makes such a dictionary.
pub(super) fn key_of<'a>(program: &Program, callee: &'a MethodRef) -> Option<&'a Type> {
    let is_maker = matches!(&*callee.name, "CreateDictionary" | "CreateReadOnlyDictionary");
    callee.arguments.first().filter(|_| is_maker && TOP_LEVEL.is(program, &callee.owner))
}

struct Lookup<'a> {
    program: &'a Program,
    both: [Type; 2],
    table: Table,
    /// The table, and an array for FSharp.Core's dictionary.
    state: Type,
}

/// It takes the type of the values as its argument.
pub(super) fn helper(kit: &mut Kit, program: &Program, callee: &MethodRef, key: &Type) -> Option<MethodRef> {
    let (both, table) = ([key.clone(), VALUE], Table::of(program, key, &VALUE)?);
    let (callee, dictionary) = (
        callee.with_generics(callee.owner.clone(), both.iter().cloned().collect()),
        interface(program, "IDictionary", &both)?,
    );
    let state = tuple_type(program, Storage::Class, &[table.class.clone(), Type::vector(&dictionary)])?;
    let (lookup, result) = (Lookup { program, both, table, state }, callee.result_type());
    kit.helper(
        program,
        (&callee.name, ImplFlags::AGGRESSIVE_OPTIMIZATION),
        &callee.argument_types(),
        &result,
        |kit, b, given| {
            b.when(Op::Brfalse, given, |b| b.run(&callee, given).map(|made| b.ret(Some(made))));
            let (entries, pair) = (lookup.table.make(kit, b)?, tuple_type(program, Storage::Class, &lookup.both)?);
            enumerate(b, &pair, given[0], |b, item| {
                let [key, value] = [0, 1].map(|index| b.tuple_item(&pair, item, index));
                lookup.table.put(b, entries, key, value);
                Some(())
            })?;
            let (class, one) = (lookup.class(kit)?, b.int(1));
            let room = b.on_type(Op::Newarr, dictionary.clone(), &[one]);
            let (maker, state) =
                (kit.class("Lookup", &dictionary, class)?, new_tuple(b, &lookup.state, &[entries, room]));
            let made = b.get(&maker, &[state]);
            let made = b.on_type(Op::Castclass, result.clone(), &[made]);
            b.ret(Some(made));
            Some(())
        },
    )
}

impl Lookup<'_> {
    fn entry(&self, arguments: &[Type]) -> Option<Type> {
        Some(
            self.program
                .core_type("System.Collections.Generic", "KeyValuePair`2", Storage::Value)?
                .with_arguments(arguments),
        )
    }

    fn class(&self, kit: &mut Kit) -> Option<Class> {
        let (program, entry) = (self.program, [self.entry(&self.both)?]);
        let of = |name: &str, arguments: &[Type]| interface(program, name, arguments);
        let untyped = |name: &str| program.core_type("System.Collections", name, Storage::Class);
        let (map, read_only, items, sequence) = (
            of("IDictionary", &self.both)?,
            of("IReadOnlyDictionary", &self.both)?,
            of("ICollection", &entry)?,
            of("IEnumerable", &entry)?,
        );
        let untyped_sequence = untyped("IEnumerable")?;
        let members: [(&Type, &'static str, &[Type], Type); 20] = [
            (&map, "get_Item", &[FIRST], SECOND),
            (&map, "TryGetValue", &[FIRST, Type::ByRef(SECOND.into())], Type::BOOLEAN),
            (&map, "ContainsKey", &[FIRST], Type::BOOLEAN),
            (&items, "get_Count", &[], Type::INT32),
            (&sequence, "GetEnumerator", &[], of("IEnumerator", &[FIRST])?),
            (&untyped_sequence, "GetEnumerator", &[], untyped("IEnumerator")?),
            (&map, "set_Item", &[FIRST, SECOND], Type::VOID),
            (&map, "Add", &[FIRST, SECOND], Type::VOID),
            (&map, "Remove", &[FIRST], Type::BOOLEAN),
            (&map, "get_Keys", &[], of("ICollection", &[FIRST])?),
            (&map, "get_Values", &[], of("ICollection", &[SECOND])?),
            (&read_only, "get_Keys", &[], of("IEnumerable", &[FIRST])?),
            (&read_only, "get_Values", &[], of("IEnumerable", &[SECOND])?),
            (&items, "get_IsReadOnly", &[], Type::BOOLEAN),
            (&items, "Add", &[FIRST], Type::VOID),
            (&items, "Clear", &[], Type::VOID),
            (&items, "Contains", &[FIRST], Type::BOOLEAN),
            (&items, "Remove", &[FIRST], Type::BOOLEAN),
            (&items, "CopyTo", &[Type::vector(&FIRST), Type::INT32], Type::VOID),
            (&Type::OBJECT, "ToString", &[], Type::STRING),
        ];
        let mut methods = Vec::new();
        for (owner, name, parameters, result) in members {
            let member = MethodRef::of_instance(owner, name, parameters, result);
            let mut takes = member.argument_types();
            takes[0] = self.state.clone();
            let write = |kit: &mut Kit, b: &mut Builder<'_>, given: &[Value]| self.member(kit, b, &member, given);
            methods
                .push((name, kit.helper(program, (name, ImplFlags::empty()), &takes, &member.result_type(), write)?));
        }
        let interfaces = vec![map, read_only, items, of("IReadOnlyCollection", &entry)?, sequence, untyped_sequence];
        Some(Class { base: Type::OBJECT, interfaces, state: Some(self.state.clone()), methods })
    }

    fn member(&self, kit: &mut Kit, b: &mut Builder<'_>, member: &MethodRef, given: &[Value]) -> Option<()> {
        let entries = b.tuple_item(&self.state, given[0], 0);
        let result = match &*member.name {
            "get_Count" => count(b, entries),
            "TryGetValue" | "ContainsKey" | "get_Item" => {
                let value = b.variable(VALUE);
                let place = b.address(value);
                let is_there = self.table.find(b, entries, given[1], place)?;
                b.when(Op::Brtrue, &[is_there], |b| {
                    let (value, yes) = (b.load(value), b.int(1));
                    given.get(2).into_iter().for_each(|&out| b.store_through(&VALUE, out, value));
                    b.ret(Some(if &*member.name == "get_Item" { value } else { yes }));
                });
                if &*member.name == "get_Item" { self.ask_core(kit, b, member, given)? } else { Some(is_there) }
            }
            "GetEnumerator" if !member.owner.arguments().is_empty() => {
                let all = self.listed(b, entries, &self.entry(&self.both)?)?;
                b.run(member, &[all])
            }
            _ => self.ask_core(kit, b, member, given)?,
        };
        b.ret(result);
        Some(())
    }

    /// An array with a `pair` for each entry.
    fn listed(&self, b: &mut Builder<'_>, entries: Value, pair: &Type) -> Option<Value> {
        let (class, total) = (collection(self.program, "List", std::slice::from_ref(pair))?, count(b, entries)?);
        let list = b.get(&MethodRef::of_instance(&class, ".ctor", &[Type::INT32], Type::VOID), &[total]);
        let entry = self.entry(&[self.table.stored.clone(), VALUE])?;
        enumerate(b, &entry, entries, |b, item| {
            let item = b.borrow(&entry, item);
            let [stored, value] = [("get_Key", FIRST), ("get_Value", SECOND)]
                .map(|(name, result)| b.get(&MethodRef::of_instance(&entry, name, &[], result), &[item]));
            let key = tuple_item(b, &self.table.stored, stored, 0);
            let both = new_tuple(b, pair, &[key, value]);
            invoke(b, "Add", &[FIRST], Type::VOID, &[list, both]);
            Some(())
        })?;
        invoke(b, "ToArray", &[], Type::vector(&FIRST), &[list])
    }

    fn ask_core(
        &self,
        kit: &mut Kit,
        b: &mut Builder<'_>,
        member: &MethodRef,
        given: &[Value],
    ) -> Option<Option<Value>> {
        let (program, class) = (self.program, interface(self.program, "IDictionary", &self.both)?);
        let own = kit.helper(
            program,
            ("Original", ImplFlags::empty()),
            std::slice::from_ref(&self.state),
            &class,
            |_, b, state| {
                let (room, zero) = (b.tuple_item(&self.state, state[0], 1), b.int(0));
                let known = b.on_type(Op::Ldelem, class.clone(), &[room, zero]);
                b.when(Op::Brtrue, &[known], |b| b.ret(Some(known)));
                let entries = b.tuple_item(&self.state, state[0], 0);
                let pairs = self.listed(b, entries, &tuple_type(program, Storage::Class, &self.both)?)?;
                let made = b.get(&TOP_LEVEL.function(program, "CreateDictionary", &self.both)?, &[pairs]);
                b.store_item(&class, room, zero, made);
                b.ret(Some(made));
                Some(())
            },
        )?;
        let own = b.get(&own, &given[..1]);
        let own = b.on_type(Op::Castclass, member.owner.clone(), &[own]);
        Some(b.run(member, &[&[own], &given[1..]].concat()))
    }
}
