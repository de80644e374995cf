//! Gives `Map` and `Set` a typed comparer, in an application that is woven whole.
//!
//! They get their comparer from a table inside FSharp.Core, which cannot name the application's types. So an assembly
//! offers one in the `AppDomain`'s data before it first makes a map with that key, and the table looks there first.
//! Either side does no harm without the other.

use super::generic::type_object;
use super::kit::Kit;
use super::objects::{interface, new_comparer};
use crate::fsharp::core_name;
use crate::il::Op;
use crate::ir::{Builder, Value};
use crate::metadata::flags::ImplFlags;
use crate::model::{Generics, MethodRef, Program, Storage, Type};

/// The name of the data starts so, and ends with the name of the type.
const PREFIX: &str = "ilweave.comparer ";
/// FSharp.Core's class whose initialiser picks the comparer for its type argument.
pub(super) const TABLE: &str = "FastGenericComparerTable`1";

fn key_in<'a>(program: &Program, collection: &'a Type) -> Option<&'a Type> {
    collection
        .arguments()
        .first()
        .filter(|_| matches!(core_name(program, collection), Some("FSharpMap`2" | "FSharpSet`1")))
}

/// The type of the key, if this call of FSharp.Core makes a map or a set without being given one.
pub(super) fn key_of(program: &Program, callee: &MethodRef) -> Option<Type> {
    core_name(program, &callee.owner)?;
    let made = if &*callee.name == ".ctor" { callee.owner.clone() } else { callee.signature.result.clone() };
    key_in(program, &made).filter(|_| !callee.signature.has_this || &*callee.name == ".ctor")?;
    let key = key_in(
        program,
        &made.substitute(if &*callee.name == ".ctor" { Generics::default() } else { callee.generics() }),
    )?
    .clone();
    callee.instantiated().parameters.iter().all(|it| key_in(program, it) != Some(&key)).then_some(key)
}

/// Makes the offer, and then the call. It has a type parameter for each other type argument of the callee.
pub(super) fn helper(kit: &mut Kit, program: &Program, callee: &MethodRef, key: &Type) -> Option<MethodRef> {
    let mut given = Vec::new();
    let mut open = |types: &[Type]| -> Vec<Type> {
        let of = |it: &Type| {
            if it.is_open() {
                given.push(it.clone());
                Type::MethodParameter(given.len() as u32 - 1)
            } else {
                it.clone()
            }
        };
        types.iter().map(of).collect()
    };
    let callee = callee.with_generics(
        callee.owner.with_arguments(&open(callee.owner.arguments())),
        open(&callee.arguments).into_iter().collect(),
    );
    let (parameters, result) = (
        callee.instantiated().parameters,
        if callee.signature.has_this { callee.owner.clone() } else { callee.result_type() },
    );
    let offer = kit.helper(
        program,
        (&format!("Offer {}", program.show_type(key)), ImplFlags::empty()),
        &[],
        &Type::VOID,
        |kit, b, _| {
            let (place, comparer) = (place_of(b, key)?, new_comparer(kit, b, key)?);
            let set = MethodRef::of_instance(
                b.function.type_of(place[0]),
                "SetData",
                &[Type::STRING, Type::OBJECT],
                Type::VOID,
            );
            b.run(&set, &[place[0], place[1], comparer]);
            b.ret(None);
            Some(())
        },
    )?;
    let offer = kit.once(offer)?;
    // An unoptimised frame would keep the start of a sequence.
    let walks = parameters.iter().any(|it| program.library_name(it, "System.Collections.Generic").is_some());
    let flags = if walks { ImplFlags::AGGRESSIVE_OPTIMIZATION } else { ImplFlags::empty() };
    let stem =
        format!("{}{}", callee.name.trim_start_matches('.'), if callee.arguments.is_empty() { "Member" } else { "" });
    let helper = kit.helper(program, (&stem, flags), &parameters, &result, |_, b, given| {
        b.run(&offer, &[]);
        b.run(&callee, given).map(|made| b.ret(Some(made)))
    })?;
    (helper.arguments.len() == given.len())
        .then(|| helper.with_generics(helper.owner.clone(), given.into_iter().collect()))
}

/// For FSharp.Core: takes the comparer that it would use, and gives the one that was offered if there is any.
pub(super) fn chooser(kit: &mut Kit, program: &Program) -> Option<MethodRef> {
    let key = Type::MethodParameter(0);
    let comparer = interface(program, "IComparer", std::slice::from_ref(&key))?;
    kit.helper(program, ("Offered", ImplFlags::empty()), std::slice::from_ref(&comparer), &comparer, |_, b, given| {
        let place = place_of(b, &key)?;
        let data = b.get(
            &MethodRef::of_instance(b.function.type_of(place[0]), "GetData", &[Type::STRING], Type::OBJECT),
            &place,
        );
        let offered = b.on_type(Op::Isinst, comparer.clone(), &[data]);
        b.when(Op::Brtrue, &[offered], |b| b.ret(Some(offered)));
        b.ret(Some(given[0]));
        Some(())
    })
}

/// The `AppDomain`, and the name of the data.
fn place_of(b: &mut Builder<'_>, key: &Type) -> Option<[Value; 2]> {
    let class = b.program.library_class("System.Runtime", "System", "AppDomain")?.stored_as(Storage::Class);
    let domain = b.get(&MethodRef::of_static(&class, "get_CurrentDomain", &[], class.clone()), &[]);
    let parts = [b.text(&PREFIX.encode_utf16().collect()), type_object(b, key)?];
    Some([
        domain,
        b.get(&MethodRef::of_static(&Type::STRING, "Concat", &[Type::OBJECT, Type::OBJECT], Type::STRING), &parts),
    ])
}
