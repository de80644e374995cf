//! Takes values from the stack, and reports those that are not of the kind expected.

use super::fault::Rule;
use super::machine::{ADDRESS, Machine};
use super::values::Value;
use crate::model::{Generics, Type};

impl Machine<'_> {
    #[cold]
    pub(super) fn mismatch(&mut self, found: &Value, expected: &str) {
        self.report(Rule::Types, format!("found {} where {expected} is expected", self.typing.show(found)));
    }

    pub(super) fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or_else(|| {
            self.has_underflowed = true;
            Value::Any
        })
    }

    pub(super) fn pop_as(&mut self, expected: &Value) -> Value {
        let value = self.pop();
        if !self.typing.fits(&value, expected) {
            self.mismatch(&value, &self.typing.show(expected));
        }
        value
    }

    pub(super) fn pop_declared(&mut self, declared: &Type, generics: Generics<'_>) -> Value {
        let value = self.pop();
        if !self.typing.fits_declared(&value, declared, generics) {
            self.mismatch(&value, &self.program.show_type(&declared.substitute(generics)));
        }
        value
    }

    /// Anything but a struct. What may be an enum counts as unknown.
    pub(super) fn pop_scalar(&mut self) -> Value {
        let value = self.pop();
        if matches!(value, Value::Struct(_)) {
            if !self.typing.may_be_enum(&value) {
                self.mismatch(&value, "a number or a reference");
            }
            return Value::Any;
        }
        value
    }

    pub(super) fn pop_number(&mut self) -> Value {
        let value = self.pop_scalar();
        if value.is_object() {
            self.mismatch(&value, "a number");
            return Value::Any;
        }
        value
    }

    /// Pops an index and an array, and gives the array's element type if it is known.
    pub(super) fn pop_element(&mut self) -> Option<Type> {
        self.pop_as(&Value::Native);
        self.pop_array()
    }

    pub(super) fn pop_array(&mut self) -> Option<Type> {
        match self.pop_as(&Value::AnyObject) {
            Value::Object(Type::Vector(element)) => return Some(Type::clone(&element)),
            Value::Object(class) if class.defined().is_some() => self.mismatch(&Value::Object(class), "an array"),
            _ => {}
        }
        None
    }

    /// What is loaded from a place that holds `held`, by an instruction that says `stated`.
    pub(super) fn content(&mut self, held: Option<Type>, stated: Value) -> Value {
        let Some(held) = held.map(|held| self.typing.value_of(&held)) else { return stated };
        if !self.typing.fits(&held, &stated) {
            self.mismatch(&held, &self.typing.show(&stated));
        }
        if stated == Value::AnyObject && held.is_object() { held } else { stated }
    }

    /// Pops an address. Unsafe code reads one kind of number as another, but never a number as a reference.
    pub(super) fn pop_place(&mut self, stated: Value) -> Value {
        match self.pop_as(&ADDRESS) {
            Value::Address { to: Some(held), .. } if stated.is_object() || held.is_reference() == Some(true) => {
                self.content(Some(held), stated)
            }
            _ => stated,
        }
    }
}
