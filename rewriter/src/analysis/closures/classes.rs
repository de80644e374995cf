//! Recognises a closure class by its structure.

use crate::fsharp::functions::arity_of;
use crate::il::{Instruction, Op};
use crate::metadata::flags::{Access, FieldFlags, ImplFlags, MethodFlags, TypeFlags};
use crate::metadata::{Table, Token};
use crate::model::{FieldId, FieldRef, MethodId, ModuleId, Program, TypeId};

/// No source captures more, and fields are found by name.
const MAX_CAPTURES: usize = 255;

/// A sealed class that does nothing but hold its constructor's arguments for its one method.
#[derive(Clone, Copy)]
pub(crate) struct Class {
    pub id: TypeId,
    /// `Invoke`, or for a type function `Specialize` or `DirectInvoke`.
    pub entry: MethodId,
    /// 0 for a type function.
    pub arity: usize,
    pub captures: usize,
    pub constructor: MethodId,
    /// Makes the one instance of a class with no captures.
    pub initializer: Option<MethodId>,
}

pub(crate) enum Shape {
    Closure(Class),
    /// A function class that holds or does something else, with its first virtual method.
    Unusual(MethodId),
}

impl Class {
    /// Which capture a token names, given that it names a field of this class.
    fn capture_index(&self, program: &Program, token: Token) -> Option<usize> {
        let is_named = |field: FieldId| match token.table() {
            Some(Table::Field) => field.token() == token,
            _ => program.member_name(ModuleId::MAIN, field.token()) == program.member_name(ModuleId::MAIN, token),
        };
        program.fields(self.id).take(self.captures).position(is_named)
    }

    /// Which capture a field is, if it is this class's.
    pub fn capture_of(&self, program: &Program, field: &FieldRef) -> Option<usize> {
        program.fields(self.id).take(self.captures).position(|id| field.definition == Some(id))
    }

    /// Whether the instruction stands for a new object, given that it names a member of this class.
    pub fn is_created_by(&self, op: Op) -> bool {
        op == if self.initializer.is_some() { Op::Ldsfld } else { Op::Newobj }
    }
}

pub(crate) fn shape_of(program: &Program, id: TypeId) -> Option<Shape> {
    let flags = program.type_flags(id);
    if flags.intersects(TypeFlags::INTERFACE | TypeFlags::ABSTRACT) {
        return None;
    }
    let entry = program.methods(id).find(|&method| program.method_flags(method).contains(MethodFlags::VIRTUAL))?;
    let arity = if program.extends_system(id, "Object") {
        // A type function whose parameters have constraints cannot derive from `FSharpTypeFunc`.
        (program.method_name(entry) == "DirectInvoke" && program.method_flags(entry).access() == Access::Assembly)
            .then_some(0)?
    } else {
        arity_of(program, &program.type_name(id.module, program.base_token(id)).ok()?)?
    };
    Some(plain_class(program, id, entry, arity).map_or(Shape::Unusual(entry), Shape::Closure))
}

fn plain_class(program: &Program, id: TypeId, entry: MethodId, arity: usize) -> Option<Class> {
    let named = |name: &str| program.methods(id).find(|&method| program.method_name(method) == name);
    let (constructor, initializer) = (named(".ctor")?, named(".cctor"));
    let captures = program.fields(id).len().checked_sub(usize::from(initializer.is_some()))?;
    let class = Class { id, entry, arity, captures, constructor, initializer };
    let flags = program.type_flags(id);
    let is_plain = flags.contains(TypeFlags::SEALED)
        && matches!(flags.access(), Access::Assembly | Access::Private)
        && (arity == 0 || program.method_flags(constructor).access() != Access::Public)
        && captures <= MAX_CAPTURES
        && program.methods(id).len() == 2 + usize::from(initializer.is_some())
        && (arity == 0
            || (program.method_name(entry) == "Invoke" && program.generic_count(id.module, entry.token()) == 0))
        && !program.impl_flags(entry).intersects(ImplFlags::SYNCHRONIZED | ImplFlags::CODE_TYPE)
        && program.interfaces(id).next().is_none()
        && program.overrides(id).next().is_none()
        && only_stores_captures(program, &class)?
        && (initializer.is_none() || only_makes_singleton(program, &class)?);
    is_plain.then_some(class)
}

fn instructions(program: &Program, method: MethodId) -> Option<Vec<Instruction<Token>>> {
    let mut listing = program.listing(method).ok()??;
    listing.instructions.retain(|instruction| instruction.op != Op::Nop);
    listing.regions.is_empty().then_some(listing.instructions)
}

fn names_member(program: &Program, class: &Class, instruction: &Instruction<Token>, op: Op) -> Option<Token> {
    instruction
        .reference()
        .copied()
        .filter(|&token| instruction.op == op && program.own_type_in(token) == Some(class.id))
}

/// Argument `n` goes to field `n`, and the base constructor is called before or after.
fn only_stores_captures(program: &Program, class: &Class) -> Option<bool> {
    let code = instructions(program, class.constructor)?;
    let loads = |instruction: &Instruction<Token>, index: usize| {
        instruction.op == Op::Ldarg && instruction.variable().map(usize::from) == Some(index)
    };
    let (mut rest, mut stored) = (code.as_slice(), 0);
    loop {
        rest = match rest {
            [ret] => return Some(ret.op == Op::Ret && stored == class.captures),
            [this, call, rest @ ..] if loads(this, 0) && call.op == Op::Call => {
                let token = *call.reference()?;
                let is_base = program.member_name(ModuleId::MAIN, token) == ".ctor"
                    && program.own_type_in(token) != Some(class.id);
                is_base.then_some(rest)?
            }
            [this, value, store, rest @ ..] if loads(this, 0) && loads(value, stored + 1) => {
                let index = class.capture_index(program, names_member(program, class, store, Op::Stfld)?)?;
                stored += 1;
                (index + 1 == stored).then_some(rest)?
            }
            _ => return None,
        }
    }
}

fn only_makes_singleton(program: &Program, class: &Class) -> Option<bool> {
    let field = program.fields(class.id).next()?;
    let code = instructions(program, class.initializer?)?;
    let [create, store, ret] = code.as_slice() else { return None };
    names_member(program, class, create, Op::Newobj)?;
    names_member(program, class, store, Op::Stsfld)?;
    Some(ret.op == Op::Ret && class.captures == 0 && program.field_flags(field).contains(FieldFlags::STATIC))
}
