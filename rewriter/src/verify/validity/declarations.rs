//! What the runtime requires of a type or method before it will load it (II.22.26, II.22.37).

use crate::error::Result;
use crate::metadata::flags::{ImplFlags, MethodFlags, TypeFlags};
use crate::metadata::{Table, col};
use crate::model::{MethodId, Program, Type, TypeId};

pub(super) fn method_fault(program: &Program, id: MethodId, has_body: bool) -> Result<Option<&'static str>> {
    let (flags, signature) = (program.method_flags(id), program.signature(id)?);
    let (owner, metadata) = (program.owner(id), program.metadata(id.module));
    let class_flags = program.type_flags(owner);
    let is_elsewhere = flags.intersects(MethodFlags::ABSTRACT | MethodFlags::PINVOKE)
        || program.impl_flags(id).intersects(ImplFlags::CODE_TYPE | ImplFlags::INTERNAL_CALL);
    let is_static = flags.contains(MethodFlags::STATIC);
    let virtual_only = MethodFlags::VIRTUAL | MethodFlags::ABSTRACT;
    let (of_type, mut parameters) =
        (program.generic_count(id.module, owner.token()), metadata.original_parameters(id.row));
    let mut is_out_of_scope = |part: &Type| match part {
        Type::TypeParameter(index) => *index >= of_type,
        Type::MethodParameter(index) => *index >= signature.generic_count,
        _ => false,
    };
    Ok(Some(
        if !has_body && !is_elsewhere && !program.has_attribute(id.module, id.token(), "UnsafeAccessorAttribute") {
            "it has no body"
        } else if has_body && flags.contains(MethodFlags::ABSTRACT) {
            "it is abstract, but has a body"
        } else if is_static == signature.has_this {
            "its flags and its signature disagree on whether it is static"
        } else if is_static && flags.intersects(virtual_only) && !class_flags.contains(TypeFlags::INTERFACE) {
            "it is both static and virtual"
        } else if flags.contains(MethodFlags::ABSTRACT) && !class_flags.contains(TypeFlags::ABSTRACT) {
            "it is abstract in a class that is not"
        } else if signature.generic_count != program.generic_count(id.module, id.token()) {
            "its signature and its generic parameters disagree in number"
        } else if signature.types().any(|part| part.any(&mut is_out_of_scope)) {
            "its signature names a generic parameter that is not in scope"
        } else if parameters.any(|row| metadata.get(col::param::SEQUENCE, row) as usize > signature.parameters.len()) {
            "it describes a parameter that it does not have"
        } else {
            return Ok(None);
        },
    ))
}

/// Each as a sentence that names the type.
pub(in crate::verify) fn type_faults(program: &Program, id: TypeId) -> Vec<String> {
    let mut faults = Vec::new();
    if let Err(error) = check_type(program, id, &mut faults) {
        faults.push(error.message().to_owned());
    }
    faults.into_iter().map(|fault| format!("{}: {fault}", program.type_full_name(id))).collect()
}

fn check_type(program: &Program, id: TypeId, faults: &mut Vec<String>) -> Result<()> {
    let (flags, metadata) = (program.type_flags(id), program.metadata(id.module));
    let is_marked_nested = flags.bits() & 0x7 > TypeFlags::PUBLIC.bits();
    if is_marked_nested != program.enclosing(id).is_some() {
        faults.push("its flags and its place disagree on whether it is nested".to_owned());
    }
    program.fields(id).try_for_each(|field| program.field(field).map(drop))?;
    program.interfaces(id).try_for_each(|interface| interface.map(drop))?;

    let mut overridden = Vec::new();
    for (body, declaration) in program.overrides(id) {
        let declaration = program.resolve_method(id.module, declaration)?;
        let body = program.resolve_method(id.module, body)?;
        let is_virtual = body.definition.is_none_or(|body| program.method_flags(body).contains(MethodFlags::VIRTUAL));
        if body.signature.has_this != declaration.signature.has_this
            || body.signature.parameters.len() != declaration.signature.parameters.len()
            || body.signature.has_this && !is_virtual
        {
            faults.push(format!("{} cannot override {}", body.name, program.show_method(declaration)));
        }
        overridden.extend(declaration.definition);
    }

    let extends = metadata.token(col::type_def::EXTENDS, id.row);
    if extends.is_nil() {
        return Ok(());
    }
    let base_type = program.resolve_type(id.module, extends)?;
    let Some(base) = base_type.defined() else { return Ok(()) };
    let given = if extends.table() == Some(Table::TypeSpec) { base_type.arguments().len() } else { 0 };
    if base == id
        || program.type_flags(base).intersects(TypeFlags::SEALED | TypeFlags::INTERFACE)
        || given != program.generic_count(base.module, base.token()) as usize
    {
        faults.push(format!("it cannot derive from {}", program.show_type(&base_type)));
    }
    if !flags.contains(TypeFlags::ABSTRACT) && program.type_flags(base).contains(TypeFlags::ABSTRACT) {
        let has = |id: &MethodId, flag| program.method_flags(*id).contains(flag);
        for wanted in program.methods(base).filter(|id| has(id, MethodFlags::ABSTRACT) && !overridden.contains(id)) {
            let name = program.method_name(wanted);
            if !program.methods(id).any(|own| has(&own, MethodFlags::VIRTUAL) && program.method_name(own) == name) {
                faults.push(format!("it does not implement {}", program.il_name(wanted)));
            }
        }
    }
    Ok(())
}
