//! The instructions that call a method or use a field.

use super::fault::Rule;
use super::machine::{ADDRESS, Machine};
use super::values::Value;
use crate::error::Result;
use crate::il::Op;
use crate::metadata::flags::{FieldFlags, MethodFlags, TypeFlags};
use crate::model::{Generics, MethodRef, Signature, Storage, Type};

impl Machine<'_> {
    pub(super) fn call(&mut self, op: Op) -> Result<Option<Value>> {
        let (listing, module) = (self.frame.listing, self.frame.id.module);
        let method = self.program.resolve_method(module, self.token())?;
        let constraint = listing.prefix(self.at, Op::Constrained).and_then(|at| listing.instructions[at].reference());
        if let Some(problem) = self.callee_fault(op, method, constraint.is_some()) {
            self.report(Rule::Members, format!("{} {problem}", self.program.show_method(method)));
        }
        self.check_tail_call(method.signature.argument_count());
        self.pop_arguments(&method.signature, method.generics());
        if op == Op::Newobj {
            return Ok(Some(self.typing.value_of(&method.owner)));
        }
        match constraint {
            _ if !method.signature.has_this => {}
            Some(&token) => _ = self.pop_as(&Value::address(&self.program.resolve_type(module, token)?, false)),
            None => _ = self.pop_receiver(&method.owner, op),
        }
        Ok(self.result(&method.signature, method.generics()))
    }

    pub(super) fn call_indirectly(&mut self) -> Result<Option<Value>> {
        let signature = self.program.resolve_signature(self.frame.id.module, self.token())?;
        self.pop_as(&Value::Native);
        self.check_tail_call(signature.argument_count());
        self.pop_arguments(&signature, Generics::default());
        if signature.has_this {
            self.pop();
        }
        Ok(self.result(&signature, Generics::default()))
    }

    fn callee_fault(&self, op: Op, method: &MethodRef, is_constrained: bool) -> Option<&'static str> {
        let program = self.program;
        let is_abstract = |id| program.method_flags(id).contains(MethodFlags::ABSTRACT);
        let has_no_instances = |id| program.type_flags(id).contains(TypeFlags::ABSTRACT);
        match op {
            Op::Callvirt if !method.signature.has_this => Some("is static"),
            Op::Call if !is_constrained && method.definition.is_some_and(is_abstract) => Some("is abstract"),
            Op::Newobj if &*method.name != ".ctor" || !method.signature.has_this => Some("is not a constructor"),
            Op::Newobj if method.owner.defined().is_some_and(has_no_instances) => Some("is of an abstract class"),
            _ => None,
        }
    }

    /// The caller's frame is gone by the time a tail callee runs.
    fn check_tail_call(&mut self, arguments: usize) {
        if self.frame.listing.prefix(self.at, Op::Tail).is_none() {
            return;
        }
        if self.stack.len() > arguments {
            self.report(Rule::Prefixes, "a tail call has more than its arguments on the stack".to_owned());
        } else if self.stack.iter().any(Value::is_in_frame) {
            self.report(Rule::Prefixes, "a tail call is passed the address of a local or an argument".to_owned());
        }
    }

    fn pop_arguments(&mut self, signature: &Signature, generics: Generics<'_>) {
        for parameter in signature.parameters.iter().rev() {
            self.pop_declared(parameter, generics);
        }
    }

    fn result(&self, signature: &Signature, generics: Generics<'_>) -> Option<Value> {
        signature.returns_value().then(|| self.typing.instantiated(&signature.result, generics))
    }

    fn pop_receiver(&mut self, owner: &Type, op: Op) -> Value {
        let (receiver, is_class) = (self.pop(), owner.is_reference());
        let fits = match &receiver {
            Value::Any => true,
            Value::Object(class) if class == owner && is_class == Some(true) => true,
            Value::Native => is_class != Some(true),
            Value::Address { .. } if is_class == Some(true) || op == Op::Callvirt => false,
            Value::Address { .. } if is_class.is_none() => self.typing.fits(&receiver, &ADDRESS),
            Value::Address { .. } => self.typing.fits(&receiver, &Value::address(owner, false)),
            Value::Struct(held) => op == Op::Ldfld && held == owner,
            _ if is_class == Some(false) && op != Op::Callvirt => false,
            _ => self.typing.fits(&receiver, &Value::Object(owner.stored_as(Storage::Class))),
        };
        if !fits {
            let mark = if is_class == Some(false) { "&" } else { "" };
            self.mismatch(&receiver, &(self.program.show_type(owner) + mark));
        }
        receiver
    }

    pub(super) fn field(&mut self, op: Op) -> Result<Option<Value>> {
        let field = self.program.resolve_field(self.frame.id.module, self.token())?;
        let generics = Generics::of_type(field.owner.arguments());
        let has_receiver = matches!(op, Op::Ldfld | Op::Ldflda | Op::Stfld);
        let flags = field.definition.map(|id| self.program.field_flags(id));
        if !has_receiver && flags.is_some_and(|flags| !flags.contains(FieldFlags::STATIC)) {
            self.report(Rule::Members, format!("the field {} is not static", field.name));
        }
        let is_store = matches!(op, Op::Stfld | Op::Stsfld);
        if is_store {
            self.pop_declared(&field.declared_type, generics);
        }
        let in_frame = has_receiver && self.pop_receiver(&field.owner, op).is_in_frame();
        Ok(match op {
            _ if is_store => None,
            Op::Ldflda | Op::Ldsflda => Some(Value::address(&field.field_type(), in_frame)),
            _ => Some(self.typing.instantiated(&field.declared_type, generics)),
        })
    }
}
