//! Instructions that only make an object of plain fields, or only read or write one field.
//!
//! Tuples and FSharp.Core's own types are known by name. Any other class is judged by its code.

use std::sync::Arc;

use super::copying::runs_initializer;
use crate::fsharp::functions::arity_of;
use crate::fsharp::{CoreType, core_name};
use crate::il::{Op, Operand};
use crate::ir::InstData;
use crate::metadata::flags::{FieldFlags, ImplFlags, MethodFlags, TypeFlags};
use crate::model::{Availability, Code, Instr, MethodId, MethodRef, ModuleId, Program, Ref, Type, TypeId};

const MAX_FIELDS: usize = 12;
const MAX_BASE_CLASSES: usize = 3;

/// One way to make an object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub class: Type,
    /// The instruction that makes it, and the types of what that takes.
    pub op: Op,
    pub maker: Ref,
    pub parts: Vec<Type>,
    pub fields: Vec<(Arc<str>, Content)>,
    /// The module whose code says so.
    pub read_in: Option<ModuleId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    Part(usize),
    Number(i32),
}

impl Shape {
    pub fn of(program: &Program, data: &InstData) -> Option<Self> {
        let shape = |class, parts, fields, read_in| {
            Some(Self { class, op: data.op, maker: data.reference()?.clone(), parts, fields, read_in })
        };
        if let Some(field) = data.field().filter(|_| data.op == Op::Ldsfld) {
            // A closure that captures nothing is made once.
            let id = field.definition.filter(|&id| program.field_flags(id).contains(FieldFlags::INIT_ONLY))?;
            let class = program.field_owner(id);
            let is_bare = field.field_type() == field.owner && program.fields(class).len() == 1;
            let is_only_one = is_bare && &*field.name == "@_instance" && is_readable(program, class.module);
            return shape(field.owner.clone(), Vec::new(), Vec::new(), Some(class.module))
                .filter(|it| is_only_one && it.invoke(program).is_some());
        }
        let is_static = |method: &&Arc<MethodRef>| data.op == Op::Call && !method.signature.has_this;
        let method = data.method().filter(|method| data.op == Op::Newobj || is_static(method))?;
        let parts = method.instantiated().parameters;
        if let Some((class, fields)) = known(program, method) {
            return shape(class, parts, fields, None);
        }
        let id = method
            .definition
            .filter(|_| parts.len() <= MAX_FIELDS && (data.op == Op::Newobj || method.name.starts_with("New")))?;
        let (constructor, given) = match data.op {
            Op::Newobj => (MethodRef::clone(method), (0..parts.len()).map(Content::Part).collect()),
            _ => {
                let code = body(program, id)?;
                let [loads @ .., new, _] = code.instructions.as_slice() else { return None };
                let given: Vec<Content> =
                    loads.iter().map(|load| content(load, |it| Some(Content::Part(it)))).collect::<Option<_>>()?;
                (new.method().filter(|_| new.op == Op::Newobj)?.substitute(method.generics()), given)
            }
        };
        let fields = stores(program, &constructor, &given, MAX_BASE_CLASSES)
            .filter(|_| constructor.owner.is_reference() == Some(true))?;
        let is_repeated =
            |at: usize| fields[..at].iter().any(|other| other.0 == fields[at].0 || other.1 == fields[at].1);
        if (0..fields.len()).any(is_repeated) {
            return None;
        }
        shape(constructor.owner, parts, fields, Some(id.module))
    }

    pub fn is_allocated(&self) -> bool {
        self.op != Op::Ldsfld
    }

    pub fn field(&self, name: &str) -> Option<Content> {
        self.fields.iter().find(|field| &*field.0 == name).map(|field| field.1)
    }

    /// For a closure: its code, and how many arguments that takes at once.
    pub fn invoke(&self, program: &Program) -> Option<(MethodRef, usize)> {
        let class = self.class.defined()?;
        let arity = arity_of(program, program.base(class)?.name()?).filter(|&arity| arity > 0)?;
        let invoke = super::dispatch::invoke_of(program, class, arity)?;
        Some((program.method(invoke).ok()?.with_generics(self.class.clone(), Default::default()), arity))
    }

    /// Whether a cast of it to `wanted` succeeds, if that can be told.
    pub fn is_a(&self, program: &Program, wanted: &Type) -> Option<bool> {
        if *wanted == Type::OBJECT || program.self_and_bases(&self.class).any(|base| base == *wanted) {
            return Some(true);
        }
        let is_class =
            !program.type_flags(wanted.defined()?).contains(TypeFlags::INTERFACE) && self.class.defined().is_some();
        (is_class && program.self_and_bases(&self.class).all(|base| base.name() != wanted.name())).then_some(false)
    }
}

type Fields = Vec<(Arc<str>, Content)>;

fn known(program: &Program, method: &MethodRef) -> Option<(Type, Fields)> {
    let (owner, name) = (&method.owner, &*method.name);
    let only = |field: &str| vec![(field.into(), Content::Part(0))];
    if is_tuple(program, owner) && name == ".ctor" {
        let items = (0..owner.arguments().len()).map(|at| (format!("Item{}", at + 1).into(), Content::Part(at)));
        return Some((owner.clone(), items.collect()));
    }
    match (core_name(program, owner)?, name) {
        ("FSharpOption`1", ".ctor" | "Some") | ("FSharpRef`1", ".ctor") => Some((owner.clone(), only(CONTENT))),
        (union, _) if union.starts_with("FSharpChoice`") => {
            let case = name.strip_prefix("New")?;
            let number: i32 = case.strip_prefix("Choice")?.split_once("Of")?.0.parse().ok()?;
            let class = CoreType::in_core(&[union, case]).with_arguments(program, owner.arguments())?;
            Some((class, [only(CONTENT), vec![("Tag".into(), Content::Number(number - 1))]].concat()))
        }
        _ => None,
    }
}

/// The one field of an option, a ref cell or a choice.
const CONTENT: &str = "content";

/// One of eight items checks that the last is a tuple.
pub(crate) fn is_tuple(program: &Program, class: &Type) -> bool {
    program.library_name(class, "System").is_some_and(|name| name.starts_with("Tuple`")) && class.arguments().len() < 8
}

fn is_readable(program: &Program, module: ModuleId) -> bool {
    program.availability(module) == Availability::Reliable
}

/// The code of a method that does no more than its code says.
fn body(program: &Program, id: MethodId) -> Option<Code> {
    const MAX_BYTES: usize = 256;
    let is_plain = is_readable(program, id.module)
        && program.il_bytes(id)? <= MAX_BYTES
        && !runs_initializer(program, id)
        && !program.impl_flags(id).intersects(ImplFlags::NO_INLINING | ImplFlags::SYNCHRONIZED);
    let mut code = is_plain.then(|| program.code(id).ok()?)??;
    code.instructions.retain(|instruction| instruction.op != Op::Nop);
    let is_straight = code.instructions.iter().all(|it| it.targets().is_empty());
    let returns = code.instructions.last().is_some_and(|last| last.op == Op::Ret);
    (is_straight && returns && !super::copying::may_have_aspect(program, id)).then_some(code)
}

fn content(load: &Instr, of_argument: impl Fn(usize) -> Option<Content>) -> Option<Content> {
    match (load.op, &load.operand) {
        (Op::Ldarg, &Operand::Variable(index)) => of_argument(index.into()),
        (Op::LdcI4, &Operand::Number(number @ 0..0x80)) => Some(Content::Number(number as i32)),
        _ => None,
    }
}

/// What a constructor and those of its base classes store, if that is all that they do.
fn stores(program: &Program, constructor: &MethodRef, given: &[Content], depth: usize) -> Option<Fields> {
    if constructor.owner == Type::OBJECT || constructor.owner.name().is_some_and(|it| arity_of(program, it).is_some()) {
        return Some(Vec::new());
    }
    let id = constructor.definition.filter(|&id| depth > 0 && !is_special(program, program.owner(id)))?;
    let (code, mut fields) = (body(program, id)?, Vec::new());
    let value = |load: &Instr| content(load, |index| given.get(index.checked_sub(1)?).copied());
    let statements = code.instructions[..code.instructions.len() - 1]
        .split_inclusive(|it| matches!(it.op, Op::Stfld | Op::Call | Op::Callvirt | Op::Pop));
    for statement in statements {
        let (last, loads) = statement.split_last()?;
        let (_, rest) = loads.split_first().filter(|(this, _)| this.op == Op::Ldarg && this.variable() == Some(0))?;
        let values: Vec<Content> = rest.iter().map(value).collect::<Option<_>>()?;
        match (last.op, &values[..]) {
            (Op::Pop, []) => {}
            (Op::Stfld, &[stored]) => {
                let field = last.field()?;
                let mut declared = given.iter().zip(&constructor.signature.parameters).filter(|it| *it.0 == stored);
                declared.all(|it| *it.1 == field.declared_type).then(|| fields.push((field.name.clone(), stored)))?;
            }
            _ => fields.extend(stores(
                program,
                last.method().filter(|base| &*base.name == ".ctor")?,
                &values,
                depth - 1,
            )?),
        }
    }
    Some(fields)
}

fn is_special(program: &Program, class: TypeId) -> bool {
    program.type_flags(class).contains(TypeFlags::EXPLICIT_LAYOUT)
        || program.methods(class).any(|method| program.method_name(method) == "Finalize")
}

/// A read or a write of a field of the first operand.
pub(crate) struct FieldAccess {
    pub name: Arc<str>,
    pub is_write: bool,
    pub read_in: Option<ModuleId>,
}

impl FieldAccess {
    pub fn of(program: &Program, data: &InstData) -> Option<Self> {
        let holds_one = |owner: &Type| {
            core_name(program, owner)
                .is_some_and(|name| matches!(name, "FSharpOption`1" | "FSharpRef`1") || name.starts_with("Choice"))
        };
        if let Some(field) =
            data.field().filter(|_| matches!(data.op, Op::Ldfld | Op::Stfld) && !data.prefixes.volatile)
        {
            let name = if holds_one(&field.owner) { CONTENT.into() } else { field.name.clone() };
            return Some(Self { name, is_write: data.op == Op::Stfld, read_in: None });
        }
        let method = data.callee().filter(|method| method.signature.has_this && data.prefixes.constrained.is_none())?;
        let (kind, property) = method.name.split_once('_').filter(|(kind, _)| matches!(*kind, "get" | "set"))?;
        let is_write = kind == "set";
        let is_choice = core_name(program, &method.owner).is_some_and(|name| name.starts_with("FSharpChoice`"));
        let known = match property {
            "Value" | "contents" | "Item" if holds_one(&method.owner) => Some(CONTENT),
            "Tag" if is_choice => Some(property),
            _ => is_tuple(program, &method.owner).then_some(property),
        };
        if let Some(name) = known {
            return Some(Self { name: name.into(), is_write, read_in: None });
        }
        let id = method.definition.filter(|&id| !program.method_flags(id).contains(MethodFlags::VIRTUAL))?;
        let code = body(program, id)?;
        let [loads @ .., access, _] = code.instructions.as_slice() else { return None };
        let is_plain =
            loads.iter().map(|it| (it.op, it.variable())).eq((0..=u16::from(is_write)).map(|it| (Op::Ldarg, Some(it))))
                && access.op == if is_write { Op::Stfld } else { Op::Ldfld }
                && method.signature.parameters.len() == usize::from(is_write);
        is_plain.then_some(Self { name: access.field()?.name.clone(), is_write, read_in: Some(id.module) })
    }
}
