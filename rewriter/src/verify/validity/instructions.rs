//! What each instruction takes from the stack and leaves there (Partition III).

use super::fault::Rule;
use super::machine::Machine;
use super::values::Value;
use crate::error::{Error, Result};
use crate::il::Op;
use crate::model::{Generics, Primitive, Storage, Type};

impl Machine<'_> {
    /// The value that an instruction such as `ldelem.i4` or `ldobj` moves.
    fn stated(&self, op: Op) -> Result<Value> {
        Ok(match op.name().rsplit_once('.').map(|(_, suffix)| suffix) {
            Some("i8" | "u8") => Value::Int64,
            Some("i" | "u") => Value::Native,
            Some("r4" | "r8") => Value::Float,
            Some("ref") => Value::AnyObject,
            Some(_) => Value::Int32,
            None => self.typing.value_of(&self.named_type()?),
        })
    }

    /// Runs one instruction. Returns false if the stack is past following.
    pub fn step(&mut self, at: usize) -> Result<bool> {
        (self.at, self.has_underflowed) = (at, false);
        let pushed = self.execute(self.frame.listing.instructions[at].op)?;
        self.stack.extend(pushed);
        if self.has_underflowed {
            self.report(Rule::Stack, "the stack underflows".to_owned());
        }
        Ok(!self.has_underflowed)
    }

    fn execute(&mut self, op: Op) -> Result<Option<Value>> {
        use Op::*;
        Ok(Some(match op {
            Ldarg | Ldarga | Starg | Ldloc | Ldloca | Stloc => return self.variable(op),
            Call | Callvirt | Newobj => return self.call(op),
            Calli => return self.call_indirectly(),
            Ldfld | Ldflda | Stfld | Ldsfld | Ldsflda | Stsfld => return self.field(op),
            Ldnull => Value::Null,
            LdcI4 | Sizeof => Value::Int32,
            LdcI8 => Value::Int64,
            LdcR4 | LdcR8 => Value::Float,
            Ldstr => Value::Object(Type::Primitive(Primitive::String)),
            Ldtoken | Arglist => Value::Any,
            Dup => {
                let value = self.pop();
                self.stack.push(value.clone());
                value
            }
            Add | Sub | Mul | Div | DivUn | Rem | RemUn | And | Or | Xor | AddOvf | AddOvfUn | MulOvf | MulOvfUn
            | SubOvf | SubOvfUn => self.arithmetic(op),
            Shl | Shr | ShrUn => {
                self.pop_as(&Value::Native);
                self.pop_number()
            }
            Neg | Not | Ckfinite => self.pop_number(),
            Ceq | Cgt | CgtUn | Clt | CltUn => {
                self.compare();
                Value::Int32
            }
            ConvI1 | ConvI2 | ConvI4 | ConvU1 | ConvU2 | ConvU4 | ConvOvfI1 | ConvOvfI2 | ConvOvfI4 | ConvOvfU1
            | ConvOvfU2 | ConvOvfU4 | ConvOvfI1Un | ConvOvfI2Un | ConvOvfI4Un | ConvOvfU1Un | ConvOvfU2Un
            | ConvOvfU4Un => self.convert(Value::Int32),
            ConvI8 | ConvU8 | ConvOvfI8 | ConvOvfU8 | ConvOvfI8Un | ConvOvfU8Un => self.convert(Value::Int64),
            ConvR4 | ConvR8 | ConvRUn => self.convert(Value::Float),
            ConvOvfI | ConvOvfU | ConvOvfIUn | ConvOvfUUn | Localloc => self.convert(Value::Native),
            // `fixed` turns a pinned string into a pointer so.
            ConvI | ConvU => {
                self.pop_scalar();
                Value::Native
            }
            LdindI1 | LdindU1 | LdindI2 | LdindU2 | LdindI4 | LdindU4 | LdindI8 | LdindI | LdindR4 | LdindR8
            | LdindRef | Ldobj => self.pop_place(self.stated(op)?),
            LdelemI1 | LdelemU1 | LdelemI2 | LdelemU2 | LdelemI4 | LdelemU4 | LdelemI8 | LdelemI | LdelemR4
            | LdelemR8 | LdelemRef | Ldelem => {
                let held = self.pop_element();
                self.content(held, self.stated(op)?)
            }
            Ldelema => {
                let (held, element) = (self.pop_element(), self.named_type()?);
                self.content(held, self.typing.value_of(&element));
                Value::address(&element, false)
            }
            Ldlen => {
                self.pop_array();
                Value::Native
            }
            Newarr => {
                self.pop_as(&Value::Native);
                Value::Object(Type::Vector(self.named_type()?.into()))
            }
            Box => {
                let boxed = self.named_type()?;
                self.pop_declared(&boxed, Generics::default());
                object_of(boxed)
            }
            Castclass | Isinst | Unbox | UnboxAny => {
                self.pop_as(&Value::AnyObject);
                match (op, self.named_type()?) {
                    (Unbox, target) => Value::address(&target, false),
                    (UnboxAny, target) => self.typing.value_of(&target),
                    (_, target) => object_of(target),
                }
            }
            Ldftn | Ldvirtftn => {
                let method = self.program.resolve_method(self.frame.id.module, self.token())?;
                if op == Ldvirtftn {
                    self.pop_as(&object_of(method.owner.clone()));
                }
                Value::Native
            }
            Mkrefany | Refanyval | Refanytype => {
                self.pop();
                Value::Any
            }
            _ => return self.consume(op).map(|()| None),
        }))
    }

    /// The instructions that push nothing.
    fn consume(&mut self, op: Op) -> Result<()> {
        use Op::*;
        match op {
            Ret => {
                if self.signature.returns_value() {
                    self.pop_declared(&self.signature.result, Generics::default());
                }
                self.require_empty();
            }
            Jmp => self.require_empty(),
            Leave | Endfinally => self.stack.clear(),
            Brfalse | Brtrue => {
                if self.pop_scalar() == Value::Float {
                    self.mismatch(&Value::Float, "an integer or a reference");
                }
            }
            Beq | Bge | Bgt | Ble | Blt | BneUn | BgeUn | BgtUn | BleUn | BltUn => self.compare(),
            Switch | Endfilter => _ = self.pop_as(&Value::Int32),
            Throw => _ = self.pop_as(&Value::AnyObject),
            StindRef | StindI1 | StindI2 | StindI4 | StindI8 | StindR4 | StindR8 | StindI | Stobj => {
                let stated = self.stated(op)?;
                self.pop_as(&stated);
                self.pop_place(stated);
            }
            StelemI | StelemI1 | StelemI2 | StelemI4 | StelemI8 | StelemR4 | StelemR8 | StelemRef | Stelem => {
                let stated = self.stated(op)?;
                self.pop_as(&stated);
                let held = self.pop_element();
                self.content(held, stated);
            }
            Initobj => _ = self.pop_as(&Value::address(&self.named_type()?, false)),
            Cpobj | Cpblk | Initblk => (0..op.fixed_stack_effect().0).for_each(|_| _ = self.pop_number()),
            _ => (0..op.fixed_stack_effect().0).for_each(|_| _ = self.pop()),
        }
        Ok(())
    }

    fn require_empty(&mut self) {
        if !self.stack.is_empty() {
            self.report(Rule::Stack, format!("the stack still holds {} more than it should", self.stack.len()));
        }
    }

    fn convert(&mut self, to: Value) -> Value {
        self.pop_number();
        to
    }

    fn arithmetic(&mut self, op: Op) -> Value {
        use Value::*;
        match (self.pop_number(), self.pop_number()) {
            (Any, _) | (_, Any) => Any,
            (Address { .. }, Address { .. }) => Native,
            (Address { in_frame, .. }, Int32 | Native) | (Int32 | Native, Address { in_frame, .. }) => {
                Address { to: None, in_frame }
            }
            (Float, Float) if matches!(op, Op::And | Op::Or | Op::Xor) => {
                self.mismatch(&Float, "an integer");
                Any
            }
            (right, left) => self.typing.merge(&left, &right).unwrap_or_else(|| {
                self.mismatch(&right, &self.typing.show(&left));
                Any
            }),
        }
    }

    fn compare(&mut self) {
        let (right, left) = (self.pop_scalar(), self.pop_scalar());
        let are_alike = match (&left, &right) {
            (Value::Address { .. }, Value::Address { .. }) => true,
            _ => left.is_object() && right.is_object() || self.typing.fits(&left, &right),
        };
        if !are_alike {
            self.mismatch(&right, &self.typing.show(&left));
        }
    }

    fn variable(&mut self, op: Op) -> Result<Option<Value>> {
        let index = self.frame.listing.instructions[self.at].variable().unwrap_or_default();
        let (load, declared) = match (op, self.frame.this.as_ref(), usize::from(index)) {
            (Op::Ldloc | Op::Ldloca | Op::Stloc, _, index) => (Op::Ldloc, self.frame.locals.get(index)),
            (_, Some(this), 0) => (Op::Ldarg, Some(this)),
            (_, this, index) => (Op::Ldarg, self.signature.parameters.get(index - usize::from(this.is_some()))),
        };
        let missing = || Error::malformed(format!("{} {index} names a variable that does not exist", op.name()));
        let declared = declared.ok_or_else(missing)?;
        Ok(match op {
            Op::Ldloca | Op::Ldarga => Some(Value::address(declared, true)),
            Op::Ldloc | Op::Ldarg => Some(match self.typing.value_of(declared) {
                Value::Address { to, .. } => {
                    Value::Address { to, in_frame: self.frame_pointers.contains(&(load, index)) }
                }
                value => value,
            }),
            _ => {
                let value = self.pop_declared(declared, Generics::default());
                if matches!(value, Value::Address { .. }) {
                    self.frame_pointers.retain(|&other| other != (load, index));
                    self.frame_pointers.extend(value.is_in_frame().then_some((load, index)));
                }
                None
            }
        })
    }
}

/// What boxing or casting to a type gives.
fn object_of(target: Type) -> Value {
    match target {
        Type::TypeParameter(_) | Type::MethodParameter(_) => Value::AnyObject,
        // A boxed `Nullable<T>` is a boxed `T`, and a bare token may name a struct.
        Type::Named { storage: Storage::Value | Storage::Unknown, .. } if target.defined().is_none() => {
            Value::AnyObject
        }
        class => Value::Object(class),
    }
}
