//! Puts approved code into the assembly, and keeps the record of it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{Body, Edit, Home};
use crate::Pass;
use crate::error::{Error, ErrorKind, Result};
use crate::il::{Op, Operand};
use crate::metadata::flags::{ImplFlags, MethodFlags, TypeFlags};
use crate::model::{Code, Instr, MethodId, MethodRef, NewMethod, Program, Ref, Type, TypeId};
use crate::pe::{EditRecord, MethodOrigin};

const OVERRIDING: MethodFlags =
    MethodFlags::VIRTUAL.union(MethodFlags::FINAL).union(MethodFlags::NEW_SLOT).union(MethodFlags::STRICT);

type Names = FxHashMap<Arc<str>, MethodId>;

pub(super) struct Store<'a> {
    program: &'a mut Program,
    support: Names,
    record: Vec<EditRecord>,
    /// The classes whose members are no longer what old code takes them for.
    redeclared: FxHashSet<TypeId>,
}

impl<'a> Store<'a> {
    pub fn new(program: &'a mut Program) -> Self {
        Self { program, support: Names::default(), record: Vec::new(), redeclared: FxHashSet::default() }
    }

    pub fn program(&self) -> &Program {
        self.program
    }

    pub fn has_support(&self, name: &str) -> bool {
        self.support.contains_key(name)
    }

    pub fn support(&self, planned: &MethodRef) -> Option<MethodRef> {
        let found = self.program.method(*self.support.get(&planned.name).filter(|_| planned.is_planned())?).ok()?;
        Some(found.with_generics(found.owner.clone(), planned.arguments.clone()))
    }

    /// Returns the method of each body, and then those that were emptied.
    pub fn edit(&mut self, edit: Edit, flags: &[ImplFlags]) -> Result<Vec<MethodId>> {
        let Edit { bodies, class, retired, .. } = edit;
        let has_new = bodies.iter().any(|body| body.home.id().is_none());
        class.filter(|_| has_new).map(|class| self.program.add_type(class)).transpose()?;
        let (mut names, mut ids) = (Names::default(), Vec::new());
        for (body, &flags) in bodies.iter().zip(flags) {
            let id = self.declare(&body.home, &mut names)?;
            if matches!(body.home, Home::Existing(_)) {
                self.program.remember_as_written(id, retired.is_empty())?;
            }
            self.program.set_impl_flags(id, flags);
            ids.push(id);
        }
        for (body, &id) in bodies.into_iter().zip(&ids) {
            let origins: Vec<MethodId> = body.sources().map(|source| source.id).collect();
            let Body { pass, code, .. } = body;
            self.set_code(pass, id, code, &origins, &names)?;
        }
        for (pass, class) in retired {
            let emptied = self.retire(pass, class, &ids)?;
            ids.extend(emptied);
        }
        Ok(ids)
    }

    fn declare(&mut self, home: &Home, names: &mut Names) -> Result<MethodId> {
        let program = &mut *self.program;
        match home {
            Home::Existing(id) => Ok(*id),
            Home::Redeclared(id, declaration) => {
                self.redeclared.insert(program.owner(*id));
                let flags = program.method_flags(*id).difference(OVERRIDING) | MethodFlags::STATIC;
                program.redeclare_method(*id, flags, &declaration.signature)?;
                program.add_generic_parameters(id.token(), &declaration.generic_parameters)?;
                program.name_parameters(*id, &declaration.parameter_names);
                Ok(*id)
            }
            Home::New(name, declaration) => {
                let id = program.add_method(NewMethod {
                    name: name.clone(),
                    impl_flags: declaration.impl_flags,
                    signature: declaration.signature.clone(),
                    generic_parameters: declaration.generic_parameters.clone(),
                    parameter_names: declaration.parameter_names.clone(),
                })?;
                names.insert(name.as_str().into(), id);
                Ok(id)
            }
        }
    }

    fn set_code(
        &mut self,
        pass: Pass,
        id: MethodId,
        mut code: Code,
        origins: &[MethodId],
        names: &Names,
    ) -> Result<()> {
        for instruction in &mut code.instructions {
            let Some(planned) = instruction.method().filter(|callee| callee.is_planned()) else { continue };
            let missing = || Error::new(ErrorKind::CheckFailed, format!("{pass} never added {}", planned.name));
            let found = names.get(&planned.name).or_else(|| self.support.get(&planned.name)).ok_or_else(missing)?;
            let callee = self.program.method(*found)?;
            let callee = callee.with_generics(callee.owner.clone(), planned.arguments.clone());
            instruction.operand = Operand::Ref(Ref::Method(callee.into()));
        }
        self.program.set_code(id, &code)?;
        let origin = |origin: &MethodId| MethodOrigin {
            assembly: (!origin.is_in_main()).then(|| self.program.module(origin.module).name().to_owned()),
            token: origin.token().0,
        };
        self.record.push(EditRecord { pass, method: id.token().0, origins: origins.iter().map(origin).collect() });
        Ok(())
    }

    /// Leaves a class that has no instances, and no code but what became static.
    fn retire(&mut self, pass: Pass, class: TypeId, stay: &[MethodId]) -> Result<Vec<MethodId>> {
        let flags = self.program.type_flags(class) | TypeFlags::ABSTRACT | TypeFlags::BEFORE_FIELD_INIT;
        self.redeclared.insert(class);
        self.program.redeclare_type(class, flags, &Type::OBJECT)?;
        let emptied: Vec<MethodId> = self.program.methods(class).filter(|method| !stay.contains(method)).collect();
        for &method in &emptied {
            let flags = self.program.method_flags(method);
            if flags.contains(MethodFlags::VIRTUAL) {
                let signature = self.program.signature(method)?.clone();
                self.program.redeclare_method(method, flags.difference(OVERRIDING), &signature)?;
            }
            let is_initializer = self.program.method_name(method) == ".cctor";
            let ops: &[Op] = if is_initializer { &[Op::Ret] } else { &[Op::Ldnull, Op::Throw] };
            let code = Code { init_locals: false, ..Code::new(ops.iter().copied().map(Instr::plain).collect()) };
            self.set_code(pass, method, code, &[], &Names::default())?;
        }
        Ok(emptied)
    }

    pub fn finish(self) -> Result<Vec<EditRecord>> {
        self.program.forget_written_uses(&self.redeclared)?;
        Ok(self.record)
    }
}

/// The way to add code that stands for none of the input's.
pub(crate) struct Support<'s, 'a> {
    pass: Pass,
    store: &'s mut Store<'a>,
    written: Vec<MethodId>,
}

impl<'s, 'a> Support<'s, 'a> {
    pub(super) fn new(pass: Pass, store: &'s mut Store<'a>) -> Self {
        Self { pass, store, written: Vec::new() }
    }

    /// For declaring new classes, fields and methods.
    pub fn program(&mut self) -> &mut Program {
        self.store.program
    }

    /// Has calls of `MethodRef::planned(name, ..)` reach this static method, whose class is not generic.
    pub fn publish(&mut self, name: &str, id: MethodId) {
        self.store.support.insert(name.into(), id);
    }

    /// Gives a new method its code, which may name what has been published.
    pub fn set_code(&mut self, id: MethodId, code: Code) -> Result<()> {
        debug_assert!(matches!(self.store.program.raw_body(id), Ok(None)), "existing code changes only by an edit");
        self.written.push(id);
        self.store.set_code(self.pass, id, code, &[], &Names::default())
    }

    pub(super) fn finish(self) -> Vec<MethodId> {
        self.written
    }
}
