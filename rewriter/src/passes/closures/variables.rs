//! One numbering for all the type variables of a family.
//!
//! Each closure class has generic parameters of its own, which stand for its creator's. In a family's terms, the
//! variable that they all stand for is `Type::MethodParameter(n)`.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::metadata::Token;
use crate::model::{GenericParameter, Generics, ModuleId, Program, Type, Types};

/// What a body's `!n` and `!!n` are, in its family's terms.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub of_type: Types,
    pub of_method: Types,
}

impl Scope {
    pub fn generics(&self) -> Generics<'_> {
        Generics { of_type: &self.of_type, of_method: &self.of_method }
    }

    pub fn variables(&self) -> impl Iterator<Item = u32> + '_ {
        self.of_type.iter().chain(&*self.of_method).filter_map(number_of)
    }
}

#[derive(Default)]
pub(super) struct Variables(Vec<GenericParameter>);

impl Variables {
    /// New variables for the parameters of a type, or of a method whose type has the variables `outer`.
    pub fn declare(&mut self, program: &Program, owner: Token, outer: Option<&Types>) -> Result<Types> {
        let parameters = program.generic_parameters(ModuleId::MAIN, owner)?;
        let new: Types = (self.0.len() as u32..).take(parameters.len()).map(Type::MethodParameter).collect();
        let generics = outer.map_or(Generics::of_type(&new), |outer| Generics { of_type: outer, of_method: &new });
        self.0.extend(parameters.into_iter().map(|parameter| parameter.substitute(generics)));
        Ok(new)
    }

    /// Whether the arguments of a class are distinct variables, constrained exactly as its parameters are.
    pub fn stand_for(&self, program: &Program, class: Token, arguments: &[Type]) -> Result<bool> {
        let parameters = program.generic_parameters(ModuleId::MAIN, class)?;
        let agrees = |(parameter, argument): (&GenericParameter, &Type)| {
            let own = parameter.substitute(Generics::of_type(arguments));
            number_of(argument).and_then(|number| self.0.get(number as usize)).is_some_and(|declared| {
                (declared.flags, declared.constraints.len()) == (own.flags, own.constraints.len())
                    && declared.constraints.iter().all(|constraint| own.constraints.contains(constraint))
            })
        };
        let distinct: BTreeSet<u32> = arguments.iter().filter_map(number_of).collect();
        Ok(distinct.len() == arguments.len()
            && arguments.len() == parameters.len()
            && parameters.iter().zip(arguments).all(agrees))
    }

    pub fn get(&self, number: u32) -> Option<&GenericParameter> {
        self.0.get(number as usize)
    }

    /// A substitution that changes only the given variables.
    pub fn replacing(&self, pairs: impl IntoIterator<Item = (u32, Type)>) -> Vec<Type> {
        let mut table: Vec<Type> = (0..self.0.len() as u32).map(Type::MethodParameter).collect();
        for (number, replacement) in pairs {
            if let Some(slot) = table.get_mut(number as usize) {
                *slot = replacement;
            }
        }
        table
    }
}

/// Applies a table made by [`Variables::replacing`].
pub(super) fn by_table(table: &[Type]) -> Generics<'_> {
    Generics { of_type: &[], of_method: table }
}

pub(super) fn number_of(variable: &Type) -> Option<u32> {
    if let Type::MethodParameter(number) = variable { Some(*number) } else { None }
}

pub(super) fn collect_variables(within: &Type, found: &mut BTreeSet<u32>) {
    within.any(&mut |part| {
        found.extend(number_of(part));
        false
    });
}
