//! The static methods that a change to one method brings with it.
//!
//! Their code is in the terms of that method's type parameters, until the edit is put together.

use crate::ir::Function;
use crate::model::{MethodRef, Signature, Type, Types};

#[derive(Clone)]
pub(crate) struct NewMethod {
    pub name: String,
    pub function: Function,
    /// The method that it is a copy of.
    pub original: Option<MethodRef>,
}

#[derive(Clone, Default)]
pub(crate) struct NewMethods {
    pub all: Vec<NewMethod>,
    /// The method that is being changed, as the user wrote it.
    owner: String,
    names: usize,
}

impl NewMethods {
    pub fn of(owner: String) -> Self {
        Self { owner, ..Self::default() }
    }

    /// A name for code that does some of the owner's work. Code can call the method by it before it is added.
    pub fn name(&mut self, job: &str) -> String {
        self.names += 1;
        format!("{}@{job}{}", self.owner, self.names)
    }

    /// The same for a copy of the method that the user called `original`.
    pub fn name_of_copy(&mut self, original: &str) -> String {
        self.names += 1;
        format!("{original}@{}", self.names)
    }

    /// Returns what calls it.
    pub fn add(&mut self, name: String, function: Function, original: Option<MethodRef>) -> MethodRef {
        let method = planned(&name, &function);
        self.all.push(NewMethod { name, function, original });
        method
    }
}

pub(crate) fn planned(name: &str, function: &Function) -> MethodRef {
    let parameters: Vec<Type> = function.arguments().iter().map(|&it| function.type_of(it).clone()).collect();
    MethodRef::planned(name, Signature::of_static(parameters, function.result_type.clone()), Types::default())
}
