//! Applications: full, partial and beyond a function's own arity.

use super::catalogue::higher_order_function;
use super::scope::{Binding, Fuel, Scope};
use super::types::{Choices, Shape, Type};

/// One of the static fields of Runtime.fs that hold a function.
pub(super) fn slot(scope: &Scope) -> (&'static str, Type) {
    match scope.dice.percent(50) {
        true => ("State.Narrow", Type::curried(&[Type::Int], &Type::Int)),
        false => ("State.Wide", Type::curried(&[Type::Shape(Shape::Big), Type::Int], &Type::Int)),
    }
}

impl Binding {
    pub(super) fn open_choices(&self) -> Choices {
        self.generics.iter().map(|variable| (variable.clone(), None)).collect()
    }

    /// How many arguments, and which type arguments, give a `wanted`.
    fn way_to(&self, wanted: &Type) -> Option<(usize, Choices)> {
        (1..=self.ty.arity()).rev().find_map(|count| {
            let mut choices = self.open_choices();
            self.ty.peel(count).1.fits(wanted, &mut choices).then_some((count, choices))
        })
    }
}

impl Scope {
    /// The type of `function` once the choices that are still open have been made.
    pub(super) fn instantiate(&self, function: &Binding, mut choices: Choices) -> Type {
        for (variable, choice) in &mut choices {
            choice.get_or_insert_with(|| self.type_for(variable));
        }
        function.ty.given(&choices)
    }

    pub(super) fn call_in_scope(&self, ty: &Type, size: usize) -> Option<String> {
        let fitting = self.find(|binding| binding.way_to(ty).is_some());
        let function = fitting.or_else(|| self.find(|binding| binding.ty.arity() > 0 && size > 1))?;
        Some(self.call(function, ty, size))
    }

    pub(super) fn call_higher_order(&self, ty: &Type, size: usize) -> Option<String> {
        let function = higher_order_function(&self.dice, self.combinator_modules());
        if function.name.starts_with("Array.") && !self.guarded && self.dice.percent(25) {
            // Inside a `try` the array may be null.
            let call = self.in_try().call(&function, ty, size);
            return Some(format!("(try {call}\nwith error when expected error -> {})", self.leaf(ty)));
        }
        Some(self.call(&function, ty, size))
    }

    pub(super) fn call_stored(&self, ty: &Type, size: usize) -> Option<String> {
        let (name, slot_type) = slot(self);
        (*ty == Type::Int).then(|| {
            let call = self.call(&Binding::local(name, &slot_type), ty, size);
            format!("(if State.MayLoad() then {call} else {})", self.leaf(ty))
        })
    }

    /// An expression of type `wanted` that calls `function`: as its last act, if the types allow.
    pub(super) fn call(&self, function: &Binding, wanted: &Type, size: usize) -> String {
        let size = size.saturating_sub(1);
        match function.way_to(wanted) {
            Some((count, choices)) => self.apply(function, &self.instantiate(function, choices), count, size),
            None => {
                let (call, result) = self.call_for_any_result(function, size - size / 3);
                self.go_on_from(&call, &result, wanted, size / 3)
            }
        }
    }

    pub(super) fn call_for_any_result(&self, function: &Binding, size: usize) -> (String, Type) {
        let ty = self.instantiate(function, function.open_choices());
        let count = if self.dice.percent(10) { self.dice.between(1..=ty.arity()) } else { ty.arity() };
        (self.apply(function, &ty, count, size), ty.peel(count).1.clone())
    }

    /// Arguments for `parameters`, which are the first ones of `function`.
    pub(super) fn arguments(&self, function: &Binding, parameters: &[Type], size: usize) -> Vec<String> {
        let fuel = match &function.fuel {
            Fuel::NotRecursive => return self.expressions(parameters, size),
            Fuel::Fresh if self.dice.percent(25) => format!("({} &&& 3)", self.leaf(&Type::Int)),
            Fuel::Fresh => self.dice.between(2..=4).to_string(),
            Fuel::Deep => "State.Depth".to_owned(),
            Fuel::Below(counter) => format!("({counter} - 1)"),
        };
        let (first, size) = match &parameters[0] {
            Type::Tuple(items) => (format!("({fuel}, {})", self.expressions(&items[1..], size).join(", ")), 0),
            _ => (fuel, size),
        };
        [vec![first], self.expressions(&parameters[1..], size)].concat()
    }

    fn apply(&self, function: &Binding, ty: &Type, count: usize, size: usize) -> String {
        let name = &function.name;
        let mut arguments = self.arguments(function, &ty.peel(count).0, size);
        if self.dice.percent(15) {
            for argument in &mut arguments {
                *argument = format!("(tap {} {argument})", self.dice.mark());
            }
        }
        match self.dice.between(0..=24) {
            0 | 1 if count > 1 => {
                let (early, late) = arguments.split_at(self.dice.between(1..=count - 1));
                let (partial, rest) = (self.dice.name("partial"), ty.peel(early.len()).1);
                let (early, late, mark) = (early.join(" "), late.join(" "), self.dice.mark());
                format!("(let {partial}: {rest} = {name} {early}\nnote {mark}\n{partial} {late})")
            }
            2 | 3 => format!("({} |> {name} {})", arguments[count - 1], arguments[..count - 1].join(" ")),
            4 => format!("(launder ({name}: {ty}) {})", arguments.join(" ")),
            _ => format!("({name} {})", arguments.join(" ")),
        }
    }
}
