//! Whether a method's body may run from somewhere else.

use crate::Reason;
use crate::il::Op;
use crate::metadata::flags::{ImplFlags, MethodFlags, TypeFlags};
use crate::metadata::{Table, Token};
use crate::model::{Availability, Code, FieldRef, MethodId, MethodRef, Program, Ref, Type, TypeId};
use crate::reason::require;

/// Methods of the base class library whose result depends on which method or assembly calls them. `*` is any method.
const CALLER_SENSITIVE: &[(&str, &str, &str)] = &[
    ("System.Reflection", "Assembly", "GetExecutingAssembly"),
    ("System.Reflection", "Assembly", "GetCallingAssembly"),
    ("System.Reflection", "Assembly", "Load"),
    ("System.Reflection", "Assembly", "LoadWithPartialName"),
    ("System.Reflection", "MethodBase", "GetCurrentMethod"),
    ("System.Reflection.Emit", "AssemblyBuilder", "DefineDynamicAssembly"),
    ("System", "Type", "GetType"),
    ("System", "Activator", "CreateInstance"),
    ("System", "AppDomain", "Load"),
    ("System", "Environment", "get_StackTrace"),
    ("System.Diagnostics", "StackTrace", "*"),
    ("System.Diagnostics", "StackFrame", "*"),
];

/// Access is a separate question: see [`Program::can_host`].
pub(crate) fn check_copyable(program: &Program, id: MethodId, code: &Code) -> Result<(), Reason> {
    match program.availability(id.module) {
        Availability::Reliable => {}
        Availability::NotTrusted => return Err(Reason::DependencyNotTrusted),
        Availability::ReferenceAssembly => return Err(Reason::DependencyMissing),
        Availability::BaseLibrary => return Err(Reason::CannotBeCopied),
    }
    let pinned_in_place =
        ImplFlags::NO_INLINING | ImplFlags::SYNCHRONIZED | ImplFlags::NO_OPTIMIZATION | ImplFlags::ASYNC;
    let is_special = program.impl_flags(id).intersects(pinned_in_place)
        || program.method_flags(id).intersects(MethodFlags::HAS_SECURITY | MethodFlags::REQUIRE_SEC_OBJECT)
        || program.type_flags(program.owner(id)).contains(TypeFlags::HAS_SECURITY)
        || !program.signature(id).is_ok_and(|signature| signature.convention == 0);
    let needs_own_frame = code
        .instructions
        .iter()
        .any(|instruction| matches!(instruction.op, Op::Localloc | Op::Arglist | Op::Jmp | Op::Calli))
        || code.locals.iter().any(|local| matches!(local, Type::Pinned(_)))
        || code
            .references()
            .any(|named| matches!(named, Ref::Method(method) if depends_on_caller(program, id, method)));
    require(!is_special && !needs_own_frame, Reason::CannotBeCopied)?;
    let is_opted_out = program.attribute_values(id.module, id.token(), "DoNotWeaveAttribute").next().is_some();
    require(!may_have_aspect(program, id), if is_opted_out { Reason::OptedOut } else { Reason::MeantForRewriter })
}

/// Whether the method, a type around it or its assembly has an attribute that is not the compiler's or the framework's.
pub(super) fn may_have_aspect(program: &Program, id: MethodId) -> bool {
    let is_foreign = |namespace: &str| !matches!(namespace.split('.').next(), Some("System" | "Microsoft"));
    let is_generated =
        program.method_name(id).contains('@') || program.type_simple_name(program.owner(id)).contains('@');
    let bears = |bearer| program.attribute_namespaces(id.module, bearer).any(is_foreign);
    let of_all = || [Table::Assembly, Table::Module].into_iter().any(|table| bears(Token::new(table, 1)));
    let is_around = || {
        *program.module(id.module).has_foreign_attribute.get_or_init(of_all)
            || program.self_and_enclosing(program.owner(id)).map(TypeId::token).any(bears)
    };
    bears(id.token()) || (!is_generated && is_around())
}

fn depends_on_caller(program: &Program, caller: MethodId, callee: &MethodRef) -> bool {
    let Some(owner) = callee.owner.name() else { return false };
    if callee.signature.convention != 0 {
        return true;
    }
    if !program.is_in_base_library(owner) {
        return false;
    }
    let is_listed = CALLER_SENSITIVE.iter().any(|&(namespace, class, name)| {
        (name == "*" || name == &*callee.name)
            && callee.signature.generic_count == 0
            && program.is_named(owner, namespace, &[class])
    });
    // Without its metadata, an instance member of one of the caller's base classes may be protected.
    let may_be_protected = || {
        let derives = |class: TypeId| {
            program.base(class).is_some_and(|base| program.self_and_bases(&base).any(|base| base.name() == Some(owner)))
        };
        callee.definition.is_none() && program.self_and_enclosing(program.owner(caller)).any(derives)
    };
    is_listed || may_be_protected()
}

/// Whether calling this method is sure to run an initialiser first: its type's, or its module's in another assembly.
pub(crate) fn runs_initializer(program: &Program, id: MethodId) -> bool {
    let owner = program.owner(id);
    let is_precise = !program.type_flags(owner).contains(TypeFlags::BEFORE_FIELD_INIT);
    let module_class = TypeId { module: id.module, row: 1 };
    (is_precise && program.type_initializer(owner).is_some_and(|it| !is_idle_initializer(program, it)))
        || (!id.is_in_main() && program.type_initializer(module_class).is_some())
}

/// The initialiser of a module touches a dummy field of its file's start-up class, to have that class initialised. In
/// the last file of an executable the start-up class has no initialiser, since `main` does its work.
fn is_idle_initializer(program: &Program, id: MethodId) -> bool {
    const TOUCH: [Op; 5] = [Op::LdcI4, Op::Stsfld, Op::Ldsfld, Op::Pop, Op::Ret];
    const MAX_BYTES: usize = 16;
    let is_short = id.is_in_main() && program.il_bytes(id).is_some_and(|bytes| bytes <= MAX_BYTES);
    let Some(code) = is_short.then(|| program.code(id).ok()?).flatten() else { return false };
    let is_dummy = |field: &FieldRef| {
        let owner = field.owner.defined().filter(|owner| owner.is_in_main());
        &*field.name == "init@" && owner.is_some_and(|owner| program.type_initializer(owner).is_none())
    };
    code.instructions.iter().map(|it| it.op).eq(TOUCH)
        && code.instructions.iter().filter_map(|it| it.field()).all(|field| is_dummy(field))
}

/// Whether a `call` of this may be one of a virtual method without dispatch, which only a subclass can make.
pub(crate) fn calls_base_method(program: &Program, callee: &MethodRef) -> bool {
    callee.signature.has_this
        && callee.owner.is_reference() != Some(false)
        && callee.definition.is_none_or(|id| program.method_flags(id).contains(MethodFlags::VIRTUAL))
}
