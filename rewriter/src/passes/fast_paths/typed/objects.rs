//! The comparers, function values and tables that the typed collection functions are made of.

use super::kit::{Class, Kit};
use super::{hash, order};
use crate::fsharp::CoreType;
use crate::fsharp::comparison::{Question, Relation};
use crate::ir::{Builder, Value};
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodRef, Program, Storage, Type};

pub(super) const FIRST: Type = Type::TypeParameter(0);
pub(super) const SECOND: Type = Type::TypeParameter(1);

/// An interface of `System.Collections.Generic`, by its name without the arity.
pub(super) fn interface(program: &Program, name: &str, arguments: &[Type]) -> Option<Type> {
    let name = format!("{name}`{}", arguments.len());
    Some(program.core_type("System.Collections.Generic", &name, Storage::Class)?.with_arguments(arguments))
}

/// `List` or `Dictionary`.
pub(super) fn collection(program: &Program, name: &str, arguments: &[Type]) -> Option<Type> {
    let name = format!("{name}`{}", arguments.len());
    Some(program.library_class("System.Collections", "System.Collections.Generic", &name)?.with_arguments(arguments))
}

pub(super) fn tuple_type(program: &Program, storage: Storage, items: &[Type]) -> Option<Type> {
    let stem = if matches!(storage, Storage::Value) { "ValueTuple" } else { "Tuple" };
    Some(program.core_type("System", &format!("{stem}`{}", items.len()), storage)?.with_arguments(items))
}

pub(super) fn new_tuple(b: &mut Builder<'_>, class: &Type, items: &[Value]) -> Value {
    let parameters: Vec<Type> = (0..items.len() as u32).map(Type::TypeParameter).collect();
    b.get(&MethodRef::of_instance(class, ".ctor", &parameters, Type::VOID), items)
}

/// Calls a method of a generic class, whose signature is given in that class's own terms.
pub(super) fn invoke(
    b: &mut Builder<'_>,
    name: &str,
    parameters: &[Type],
    result: Type,
    given: &[Value],
) -> Option<Value> {
    let class = b.function.type_of(given[0]).clone();
    b.run(&MethodRef::of_instance(&class, name, parameters, result), given)
}

fn of_pairs(kit: &mut Kit, program: &Program, question: Question, key: &Type, result: &Type) -> Option<MethodRef> {
    let write =
        |_: &mut Kit, b: &mut Builder<'_>, given: &[Value]| order::answer(b, question, key, [given[0], given[1]]);
    kit.helper(program, (question.name(), ImplFlags::AGGRESSIVE_INLINING), &[key.clone(), key.clone()], result, write)
}

/// An `IComparer` that does what `compare` does.
pub(super) fn new_comparer(kit: &mut Kit, b: &mut Builder<'_>, key: &Type) -> Option<Value> {
    let comparer = interface(b.program, "IComparer", std::slice::from_ref(key))?;
    let methods = vec![("Compare", of_pairs(kit, b.program, Question::Compare, key, &Type::INT32)?)];
    let class = Class { base: Type::OBJECT, interfaces: vec![comparer.clone()], state: None, methods };
    Some(b.get(&kit.class("Comparer", &comparer, class)?, &[]))
}

/// A function value whose code is a helper, which is given `state` first.
pub(super) fn new_function(kit: &mut Kit, b: &mut Builder<'_>, code: MethodRef, state: Option<Value>) -> Option<Value> {
    let mut parameters = code.argument_types();
    let base = CoreType::FUNCTION.with_arguments(b.program, &[parameters.pop()?, code.result_type()])?;
    let stem = format!("Function{}", code.name);
    let class =
        Class { base: base.clone(), interfaces: Vec::new(), state: parameters.pop(), methods: vec![("Invoke", code)] };
    Some(b.get(&kit.class(&stem, &base, class)?, state.as_slice()))
}

/// A `Dictionary` by F#'s equality. A key that may be null goes in a struct.
pub(super) struct Table {
    pub class: Type,
    pub stored: Type,
    key: Type,
}

impl Table {
    pub fn of(program: &Program, key: &Type, value: &Type) -> Option<Self> {
        let wrapped = || tuple_type(program, Storage::Value, std::slice::from_ref(key));
        let stored = if key.is_reference()? { wrapped()? } else { key.clone() };
        Some(Self {
            class: collection(program, "Dictionary", &[stored.clone(), value.clone()])?,
            stored,
            key: key.clone(),
        })
    }

    pub fn make(&self, kit: &mut Kit, b: &mut Builder<'_>) -> Option<Value> {
        let (program, stored) = (b.program, std::slice::from_ref(&self.stored));
        let scatter =
            kit.helper(program, ("Scatter", ImplFlags::AGGRESSIVE_INLINING), stored, &Type::INT32, |_, b, given| {
                hash::scatter(b, &self.stored, given[0]).map(|hash| b.ret(Some(hash)))
            })?;
        let equals = of_pairs(kit, program, Question::Holds(Relation::Equal), &self.stored, &Type::BOOLEAN)?;
        let (comparer, methods) =
            (interface(program, "IEqualityComparer", stored)?, vec![("Equals", equals), ("GetHashCode", scatter)]);
        let class = Class { base: Type::OBJECT, interfaces: vec![comparer.clone()], state: None, methods };
        let made = b.get(&kit.class("Equality", &comparer, class)?, &[]);
        Some(b.get(
            &MethodRef::of_instance(&self.class, ".ctor", &[comparer.with_arguments(&[FIRST])], Type::VOID),
            &[made],
        ))
    }

    pub fn wrap(&self, b: &mut Builder<'_>, key: Value) -> Value {
        if self.stored == self.key { key } else { new_tuple(b, &self.stored, &[key]) }
    }

    /// `place` is the address of a variable for the value.
    pub fn find(&self, b: &mut Builder<'_>, table: Value, key: Value, place: Value) -> Option<Value> {
        let stored = self.wrap(b, key);
        invoke(b, "TryGetValue", &[FIRST, Type::ByRef(SECOND.into())], Type::BOOLEAN, &[table, stored, place])
    }

    pub fn put(&self, b: &mut Builder<'_>, table: Value, key: Value, value: Value) {
        let stored = self.wrap(b, key);
        invoke(b, "set_Item", &[FIRST, SECOND], Type::VOID, &[table, stored, value]);
    }
}

pub(super) fn count(b: &mut Builder<'_>, collection: Value) -> Option<Value> {
    invoke(b, "get_Count", &[], Type::INT32, &[collection])
}

/// Writes a `for` over any sequence.
pub(super) fn enumerate(
    b: &mut Builder<'_>,
    item: &Type,
    sequence: Value,
    lap: impl FnOnce(&mut Builder<'_>, Value) -> Option<()>,
) -> Option<()> {
    use crate::il::Op;
    use crate::ir::RegionKind;
    let program = b.program;
    let (class, result) =
        (interface(program, "IEnumerable", std::slice::from_ref(item))?, interface(program, "IEnumerator", &[FIRST])?);
    let (untyped, disposable) = (
        program.core_type("System.Collections", "IEnumerator", Storage::Class)?,
        program.core_type("System", "IDisposable", Storage::Class)?,
    );
    let enumerator = b.get(&MethodRef::of_instance(&class, "GetEnumerator", &[], result), &[sequence]);
    let attempt = b.begin_try();
    let head = b.block();
    b.continue_in(head);
    let has_item = b.get(&MethodRef::of_instance(&untyped, "MoveNext", &[], Type::BOOLEAN), &[enumerator]);
    b.jump_if(Op::Brfalse, &[has_item], attempt.after);
    let current = invoke(b, "get_Current", &[], FIRST, &[enumerator])?;
    lap(b, current)?;
    b.jump(head);
    b.begin_handler(&attempt, RegionKind::Finally);
    b.when(Op::Brtrue, &[enumerator], |b| {
        b.run(&MethodRef::of_instance(&disposable, "Dispose", &[], Type::VOID), &[enumerator])
    });
    b.end_try(attempt);
    Some(())
}
