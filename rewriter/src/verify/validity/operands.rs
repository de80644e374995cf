//! What instructions name: it exists, is within reach, and has the type arguments that it needs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::access::Rights;
use super::fault::{Finding, Rule};
use super::type_arguments::{unfit_among, unfit_argument};
use crate::error::Result;
use crate::il::{Handler, Listing, Op};
use crate::metadata::{Table, Token};
use crate::model::{FieldRef, MethodId, MethodRef, ModuleId, Program, Ref, Storage, Type, TypeId, TypeName};

const NAMED_TABLES: [Table; 8] = {
    use Table::*;
    [TypeRef, TypeDef, Field, MethodDef, MemberRef, StandAloneSig, TypeSpec, MethodSpec]
};

type Problem = (Rule, String);

/// Where code stands.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    class: TypeId,
    generics: Arity,
}

impl Scope {
    pub fn of(program: &Program, id: MethodId) -> Self {
        let class = program.owner(id);
        let count = |owner| program.generic_count(id.module, owner);
        Self { class, generics: Arity { of_type: count(class.token()), of_method: count(id.token()) } }
    }
}

/// How many `!n` and `!!n` there are, or are needed.
#[derive(Clone, Copy, Default)]
struct Arity {
    of_type: u32,
    of_method: u32,
}

impl Arity {
    const LARGEST: u32 = 0x7fff;

    /// Never zero. A count that does not fit is cut to one that no real scope has either.
    fn pack(self) -> u32 {
        1 << 31 | self.of_type.min(Self::LARGEST) << 15 | self.of_method.min(Self::LARGEST)
    }

    fn unpack(bits: u32) -> Option<Self> {
        (bits != 0).then_some(Self { of_type: bits >> 15 & Self::LARGEST, of_method: bits & Self::LARGEST })
    }
}

pub(super) struct Operands<'a> {
    program: &'a Program,
    module: ModuleId,
    rights: Rights<'a>,
    /// For each token that any class of the module may use, the arity that it needs.
    sound: [Vec<AtomicU32>; NAMED_TABLES.len()],
}

impl<'a> Operands<'a> {
    pub fn new(program: &'a Program, module: ModuleId) -> Self {
        let slots = |table| (0..=program.metadata(module).row_count(table)).map(|_| AtomicU32::new(0)).collect();
        Self { program, module, rights: Rights::new(program, module), sound: NAMED_TABLES.map(slots) }
    }

    pub fn check(
        &self,
        scope: Scope,
        listing: &Listing,
        (locals_token, locals): (Token, &[Type]),
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let of_locals = self.judge(scope, locals_token, true, |survey| {
            survey.needs_access = false;
            locals.iter().for_each(|local| survey.one_type(local));
            Ok(())
        })?;
        findings.extend(of_locals.map(|(rule, message)| (rule, None, format!("in its locals, {message}"))));

        let named = listing.instructions.iter().enumerate();
        let named = named.filter_map(|(at, instruction)| Some((at, instruction.op, *instruction.reference()?)));
        let caught = listing.regions.iter().filter_map(|region| match region.kind {
            Handler::Catch(class) => Some((region.handler_start as usize, Op::Isinst, class)),
            _ => None,
        });
        for (at, op, token) in named.chain(caught) {
            let is_shared = !matches!(op, Op::Ldtoken | Op::Calli | Op::Ldstr);
            let problem = self.judge(scope, token, is_shared, |survey| {
                survey.may_be_open = op == Op::Ldtoken;
                self.program.resolve_operand(self.module, op, token).map(|named| survey.reference(&named))
            })?;
            findings.extend(problem.map(|(rule, message)| (rule, Some(at), message)));
        }
        Ok(())
    }

    /// `is_shared` says that what is found holds for other uses of the token too.
    #[inline]
    fn judge(
        &self,
        scope: Scope,
        token: Token,
        is_shared: bool,
        visit: impl Fn(&mut Survey<'_>) -> Result<()>,
    ) -> Result<Option<Problem>> {
        let table = NAMED_TABLES.iter().position(|&table| table as u32 == token.0 >> 24).filter(|_| is_shared);
        let slot = table.and_then(|table| self.sound[table].get(token.row() as usize));
        let needed = match slot.and_then(|slot| Arity::unpack(slot.load(Relaxed))) {
            Some(known) => known,
            None => {
                let mut survey = Survey::new(self, scope.class);
                visit(&mut survey)?;
                if survey.problem.is_some() {
                    return Ok(survey.problem);
                }
                slot.filter(|_| survey.is_for_all).inspect(|slot| slot.store(survey.needed.pack(), Relaxed));
                survey.needed
            }
        };
        let is_in_scope = needed.of_type <= scope.generics.of_type && needed.of_method <= scope.generics.of_method;
        Ok((!is_in_scope).then(|| (Rule::Members, "a generic parameter is named that is not in scope".to_owned())))
    }
}

/// One look at one operand.
struct Survey<'a> {
    program: &'a Program,
    rights: &'a Rights<'a>,
    user: TypeId,
    /// The runtime does not ask who may name the type of a local.
    needs_access: bool,
    /// `ldtoken` can name a generic definition.
    may_be_open: bool,
    needed: Arity,
    is_for_all: bool,
    problem: Option<Problem>,
}

impl<'a> Survey<'a> {
    fn new(operands: &'a Operands<'a>, user: TypeId) -> Self {
        Self {
            program: operands.program,
            rights: &operands.rights,
            user,
            needs_access: true,
            may_be_open: false,
            needed: Arity::default(),
            is_for_all: true,
            problem: None,
        }
    }

    fn report(&mut self, rule: Rule, message: String) {
        self.problem.get_or_insert((rule, message));
    }

    fn reference(&mut self, named: &Ref) {
        match named {
            Ref::Method(method) => self.method(method),
            Ref::Field(field) => self.field(field),
            Ref::Type(named) => self.one_type(named),
            Ref::Signature(signature) => {
                self.needs_access = false;
                signature.types().for_each(|part| self.one_type(part));
            }
            Ref::String(..) | Ref::Text(_) => {}
        }
    }

    fn require_access(&mut self, allows: impl Fn(&Rights<'_>, Option<TypeId>) -> bool, name: impl FnOnce() -> String) {
        if self.needs_access && !allows(self.rights, None) {
            self.is_for_all = false;
            if !allows(self.rights, Some(self.user)) {
                self.report(Rule::Access, format!("{} is not accessible from here", name()));
            }
        }
    }

    fn require_arity(&mut self, given: usize, declared: u32, name: impl FnOnce() -> String) {
        if given != declared as usize && !(given == 0 && self.may_be_open) {
            self.report(Rule::Members, format!("{} takes {declared} type arguments, not {given}", name()));
        }
    }

    fn require_loadable(&mut self, problem: Option<String>) {
        problem.into_iter().for_each(|message| self.report(Rule::TypeArguments, message));
    }

    fn one_type(&mut self, whole: &Type) {
        let program = self.program;
        self.require_loadable(unfit_argument(program, whole));
        whole.any(&mut |part| {
            match part {
                Type::TypeParameter(index) => self.needed.of_type = self.needed.of_type.max(index + 1),
                Type::MethodParameter(index) => self.needed.of_method = self.needed.of_method.max(index + 1),
                Type::Named { name: TypeName::Defined(id), storage, arguments } => {
                    let name = || program.type_full_name(*id);
                    self.require_arity(arguments.len(), program.generic_count(id.module, id.token()), name);
                    self.require_access(|rights, user| rights.may_name(user, *id), name);
                    if matches!(storage, Storage::Value) != program.is_value_type(*id) {
                        self.report(Rule::Members, format!("{} is taken for a class and a struct at once", name()));
                    }
                }
                Type::Named { name: name @ TypeName::External(external), .. }
                    if !external.in_base_library && self.is_surely_absent(program.home_of(name)) =>
                {
                    self.report(Rule::Members, format!("the type {} does not exist", program.show_type_name(name)));
                }
                _ => {}
            }
            self.problem.is_some()
        });
    }

    /// Whether a type that was not found in this assembly cannot have been forwarded to one that is missing.
    fn is_surely_absent(&self, assembly: &str) -> bool {
        let home = self.program.find_assembly(assembly);
        home.is_some_and(|home| self.program.metadata(home).row_count(Table::ExportedType) == 0)
    }

    fn method(&mut self, method: &MethodRef) {
        let program = self.program;
        self.one_type(&method.owner);
        method.arguments.iter().for_each(|argument| self.one_type(argument));
        self.require_loadable(unfit_among(program, &method.arguments));
        self.require_loadable(method.signature.types().find_map(|part| unfit_argument(program, part)));
        let name = || program.show_method(method);
        self.require_arity(method.arguments.len(), method.signature.generic_count, name);
        if let Some(id) = method.definition {
            let (owner, access) = (program.owner(id), program.method_flags(id).access());
            return self.require_access(|rights, user| rights.may_use(user, owner, access), name);
        }
        // A reference may name a method through a class that inherits it.
        let has_namesake = |class| program.methods(class).any(|id| program.method_name(id) == &*method.name);
        let is_of_object = matches!(&*method.name, "Equals" | "GetHashCode" | "GetType" | "ToString" | "Finalize");
        if method.signature.sentinel.is_none() && !is_of_object && !self.may_inherit(&method.owner, has_namesake) {
            self.report(Rule::Members, format!("the method {} does not exist", name()));
        }
    }

    fn field(&mut self, field: &FieldRef) {
        let program = self.program;
        self.one_type(&field.owner);
        let name = || format!("{}::{}", program.show_type(&field.owner), field.name);
        let has_namesake =
            |class| program.fields(class).any(|id| program.field(id).is_ok_and(|f| f.name == field.name));
        if let Some(id) = field.definition {
            let (owner, access) = (program.field_owner(id), program.field_flags(id).access());
            self.require_access(|rights, user| rights.may_use(user, owner, access), name);
        } else if !self.may_inherit(&field.owner, has_namesake) {
            self.report(Rule::Members, format!("the field {} does not exist", name()));
        }
    }

    /// True for the base class library too, where the version that runs may have more than the one given.
    fn may_inherit(&self, owner: &Type, declares: impl Fn(TypeId) -> bool) -> bool {
        let is_root = |base: &Type| {
            *base == Type::OBJECT
                || base.name().is_some_and(|name| self.program.is_named(name, "System", &["ValueType"]))
        };
        let mut bases = self.program.self_and_bases(owner).skip(1).take_while(|base| !is_root(base));
        owner.defined().is_none() || bases.any(|base| base.defined().is_none_or(&declares))
    }
}
