//! A pipeline as a tree: each stage with the streams that it takes.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::analysis::effects::Effects;
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, Stage};
use crate::ir::{Function, Inst, Slot, Value};
use crate::model::{MethodRef, Primitive, Program, Storage, Type};

pub(super) const INT64: Type = Type::Primitive(Primitive::Int64);

/// An interface of `System.Collections.Generic`.
pub(super) fn generic(program: &Program, name: &str, item: &Type) -> Option<Type> {
    Some(
        program
            .core_type("System.Collections.Generic", name, Storage::Class)?
            .with_arguments(std::slice::from_ref(item)),
    )
}

#[derive(Clone)]
pub(super) enum Kind {
    /// A collection or a string that is there already. It is the one operand.
    Whole(Module),
    Characters,
    /// A list that is written out. The operands are its items, and these calls made it.
    Items(Vec<Inst>),
    Stage(Stage, MethodRef),
    /// A loop of the compiler's that counts. The operands are the start, the step, and how many as an `int64`.
    Counted,
    /// The body of such a loop, which maps. It takes the other operands, and then the item.
    Body(Rc<Function>),
    Machine(Rc<Machine>),
}

#[derive(Clone)]
pub(super) struct Stream {
    /// Tells its variables from those of others.
    pub id: usize,
    pub kind: Kind,
    /// The call that it stands for.
    pub call: Option<Inst>,
    /// That of its result. Only `Seq` is lazy.
    pub module: Module,
    pub item: Type,
    /// The arguments before its inputs.
    pub operands: Vec<Value>,
    pub inputs: Vec<Stream>,
    pub inner: Option<Box<Inner>>,
    /// Of walking all of it.
    pub effects: Effects,
    /// Whether an exception may now come before one that it used to throw first.
    pub may_be_overtaken: bool,
}

/// A `seq { }` that is written in place.
pub(super) struct Machine {
    pub constructor: MethodRef,
    /// It ignores its arguments, and returns 1 if it has yielded and 0 at the end.
    pub step: Function,
    /// The variables of the step that last from one run of it to the next.
    pub lasting: Vec<Slot>,
    /// Those that start as one of the constructor's arguments, with its position. The others start as zero.
    pub captures: BTreeMap<Slot, usize>,
    pub item: Slot,
    pub effects: Effects,
}

/// What `collect` or `concat` walks for each item.
#[derive(Clone)]
pub(super) struct Inner {
    /// The function's code, less the stages that it returned. The operands of the stream are values of this.
    pub code: Option<Rc<Function>>,
    pub stream: Stream,
}

impl Stream {
    pub fn stage(&self) -> Option<Stage> {
        if let Kind::Stage(stage, _) = self.kind { Some(stage) } else { None }
    }

    /// As they are declared. A value on the stack may say less.
    pub fn operand_types(&self, program: &Program) -> Vec<Type> {
        match &self.kind {
            Kind::Stage(_, callee) => callee.argument_types(),
            Kind::Whole(Module::Seq) => Vec::from_iter(generic(program, "IEnumerable`1", &self.item)),
            Kind::Whole(Module::List) => {
                Vec::from_iter(CoreType::LIST.with_arguments(program, std::slice::from_ref(&self.item)))
            }
            Kind::Whole(Module::Array) => vec![Type::vector(&self.item)],
            Kind::Machine(machine) => machine.constructor.instantiated().parameters,
            Kind::Characters => vec![Type::STRING],
            Kind::Items(_) => vec![self.item.clone(); self.operands.len()],
            Kind::Counted => vec![self.item.clone(), self.item.clone(), INT64],
            Kind::Body(code) => code.arguments().iter().map(|&it| code.type_of(it).clone()).collect(),
        }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.kind, Kind::Whole(_) | Kind::Characters)
    }

    /// Whether its items are there already, so that a loop over it alone spares little.
    pub fn is_given(&self) -> bool {
        self.is_whole() || matches!(self.kind, Kind::Items(_))
    }

    /// Itself and its inputs, each after those that it takes.
    pub fn all(&self) -> Vec<&Stream> {
        self.inputs.iter().flat_map(Stream::all).chain([self]).collect()
    }

    /// Whether it has an enumerator that we do not know, which notices when it is made and disposed of.
    pub fn is_noisy(&self) -> bool {
        matches!(self.kind, Kind::Whole(Module::Seq))
            || self.inputs.iter().chain(self.inner.as_ref().map(|inner| &inner.stream)).any(Stream::is_noisy)
    }

    pub fn needs_rerun(&self) -> bool {
        self.all().iter().any(|stream| stream.may_be_overtaken)
    }

    /// Whether its arguments can be checked only after its inputs have had their chance to throw.
    pub fn checks_late(&self) -> bool {
        self.inputs.iter().any(Stream::needs_rerun)
    }
}
