//! Which values can be the head of a chain that grows while they are held, judged by type alone.
//!
//! One can if it leads to an object of unknown class, such as a function, a `Lazy` or a sequence, or leads back to its
//! own type through a place that can be assigned.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::components::Digraph;
use super::library::{is_container, is_immutable, is_plain, runtime_name};
use super::memo::Memo;
use crate::fsharp::functions::arity_of;
use crate::il::{Op, Operand};
use crate::metadata::flags::{Access, FieldFlags, TypeFlags};
use crate::model::{Availability, FieldId, Generics, MethodId, ModuleId, Primitive, Program, Type, TypeId};

/// A value that leads to more types than this, or to a larger one, is taken to grow.
const MAX_TYPES: usize = 64;
const MAX_TYPE_PARTS: usize = 64;
/// Collections whose comparer is taken to be no chain.
const KEYED: &[&str] = &["FSharpMap`2", "FSharpSet`1", "Dictionary`2", "HashSet`1"];

#[derive(Default)]
pub(crate) struct Growth {
    known: Memo<Type, bool>,
    reassigned: OnceLock<FxHashSet<FieldId>>,
}

/// What an object holds, and whether that can be assigned.
type Part = (Type, bool);

impl Growth {
    pub fn can_grow(&self, program: &Program, held: &Type) -> bool {
        match held {
            Type::Primitive(primitive) => *primitive == Primitive::Object,
            _ => self.known.get(held.clone(), || self.is_bounded(program, held) != Some(true)),
        }
    }

    fn is_bounded(&self, program: &Program, held: &Type) -> Option<bool> {
        let (mut types, mut edges, mut assignable) = (vec![held.clone()], Vec::new(), Vec::new());
        for from in 0..MAX_TYPES {
            let Some(holder) = types.get(from) else {
                let cycles = Digraph::new(types.len(), &edges).components();
                return Some(!assignable.iter().any(|&(from, to)| cycles.together(from, to)));
            };
            for (part, is_assignable) in self.parts(program, holder)? {
                let to = types.iter().position(|known| *known == part).unwrap_or(types.len());
                types.extend((to == types.len()).then_some(part));
                edges.push((from as u32, to as u32));
                assignable.extend(is_assignable.then_some((from as u32, to as u32)));
            }
        }
        None
    }

    /// `None` if it could hold anything.
    fn parts(&self, program: &Program, holder: &Type) -> Option<Vec<Part>> {
        let holder = holder.unmodified();
        match holder {
            Type::Primitive(Primitive::Object) | Type::TypeParameter(_) | Type::MethodParameter(_) => return None,
            Type::Vector(item) | Type::Array(item, _) | Type::ByRef(item) => {
                return Some(vec![((**item).clone(), true)]);
            }
            Type::Named { .. } if holder.is_larger_than(MAX_TYPE_PARTS) => return None,
            Type::Named { .. } if !is_plain(program, holder) => {}
            _ => return Some(Vec::new()),
        }
        if runtime_name(program, holder).is_some_and(|name| KEYED.contains(&name)) || is_container(program, holder) {
            let is_assignable = !is_immutable(program, holder);
            return Some(holder.arguments().iter().map(|item| (item.clone(), is_assignable)).collect());
        }
        let id = holder.defined().filter(|id| program.availability(id.module) == Availability::Reliable)?;
        let mut parts = Vec::new();
        for class in possible_classes(program, id)? {
            for field in program.fields(class).filter(|&it| !program.field_flags(it).contains(FieldFlags::STATIC)) {
                let held = program.field(field).ok()?.declared_type.substitute(Generics::of_type(holder.arguments()));
                let is_assignable = !matches!(held, Type::Primitive(_)) && !self.is_fixed(program, field);
                parts.push((held, is_assignable));
            }
        }
        Some(parts)
    }

    /// Whether the field keeps the value that it was first given.
    pub fn is_fixed(&self, program: &Program, field: FieldId) -> bool {
        let (flags, owner) = (program.field_flags(field), program.field_owner(field));
        let base = || program.type_name(owner.module, program.base_token(owner));
        if flags.contains(FieldFlags::INIT_ONLY) || base().is_ok_and(|base| arity_of(program, &base).is_some()) {
            return true;
        }
        if flags.access() == Access::Public {
            return false;
        }
        if field.is_in_main() {
            return !self.reassigned.get_or_init(|| reassigned_fields(program)).contains(&field);
        }
        // That is how F# names the field of a record.
        let setter = program.field(field).ok().and_then(|field| Some(format!("set_{}", field.name.strip_suffix('@')?)));
        setter.is_some_and(|setter| !program.methods(owner).any(|method| program.method_name(method) == setter))
    }
}

/// The classes whose fields an object of this type may have: its own, or those of a union's cases too.
fn possible_classes(program: &Program, id: TypeId) -> Option<Vec<TypeId>> {
    const SUM_TYPE: u8 = 1;
    const KIND: u8 = 0x1f;
    let is_closure = program.base(id).is_some_and(|base| base.name().is_some_and(|it| arity_of(program, it).is_some()));
    if !program.is_value_type(id) && !program.extends_system(id, "Object") && !is_closure {
        return None;
    }
    if program.type_flags(id).contains(TypeFlags::SEALED) {
        return Some(vec![id]);
    }
    let mut mappings = program.attribute_values(id.module, id.token(), "CompilationMappingAttribute");
    mappings.find(|value| value.get(2).is_some_and(|flags| flags & KIND == SUM_TYPE))?;
    let cases: Vec<TypeId> = program.cases_of_union(id).collect();
    (!cases.is_empty()).then(|| [vec![id], cases].concat())
}

/// The fields of this assembly that something other than their initialiser stores to, or takes the address of.
fn reassigned_fields(program: &Program) -> FxHashSet<FieldId> {
    let of_method = |method: MethodId| {
        let (mut fields, name) = (Vec::new(), program.method_name(method));
        let Ok(Some(body)) = program.raw_body(method) else { return fields };
        // The call graph has read every body already, so none is cut.
        _ = body.scan(|_, op, operand| {
            let Operand::Ref(token) = operand else { return };
            let is_first = match op {
                Op::Stfld | Op::Ldflda => name == ".ctor" && program.own_type_in(token) == Some(program.owner(method)),
                Op::Stsfld | Op::Ldsflda => matches!(name, ".cctor" | "main@" | "staticInitialization@"),
                _ => return,
            };
            if !is_first && program.own_type_in(token).is_some() {
                fields.extend(program.resolve_field(ModuleId::MAIN, token).ok().and_then(|field| field.definition));
            }
        });
        fields
    };
    // This runs under a lock that other threads of the pool may be waiting for.
    program.all_methods(ModuleId::MAIN).flat_map(of_method).collect()
}
