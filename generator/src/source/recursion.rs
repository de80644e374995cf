//! Groups of functions that call each other, each counting its first argument down to zero.

use super::function::Signature;
use super::scope::{Binding, Fuel, Scope, Storage};
use super::types::Type;

/// Ways to reach a call, written `#`, by tail calls alone. `@` stands for a module of combinators.
const DETOURS: &[&str] = &[
    "(@.bounce (fun () -> #) ())",
    "(@.choose (fun (_: int) -> #) (fun _ -> raise Exhausted) true 0)",
    "(@.Relay().Pass(fun _ -> #))",
    "((launder (System.Func<int, _>(fun _ -> #))).Invoke 0)",
    "(List.foldBack (fun (_: int) _ -> #) [0] Unchecked.defaultof<_>)",
];

/// How a group is declared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// `let rec` inside an expression.
    Inner,
    /// `let rec` in a module.
    TopLevel,
    /// Lambdas in an array, which call each other through it.
    Stored,
}

/// What the members of a group have in common.
struct Group {
    members: Vec<(String, Signature)>,
    form: Form,
    /// Whether each takes a continuation last, and if so what that is given.
    passed_on: Option<Type>,
    /// Whether every recursive call must be a tail call.
    tail_only: bool,
    /// How often, in a hundred, a tail call goes through an unknown function.
    detours: usize,
}

impl Scope {
    pub(super) fn local_recursion(&self, ty: &Type, size: usize) -> Option<String> {
        let form = if self.dice.percent(8) { Form::Stored } else { Form::Inner };
        let (declaration, members) = self.recursive_group(form, ty, size - size / 3 - 1);
        let entry = self.dice.pick(&members);
        Some(format!("({declaration}\n{})", self.with(members).use_function(&entry, ty, size / 3)))
    }

    /// The declaration of a group, and its members as seen from outside. In a calm scope, the cycle is deep.
    pub(super) fn recursive_group(&self, form: Form, likely_result: &Type, size: usize) -> (String, Vec<Binding>) {
        let group = self.plan_group(form, likely_result, size);
        let mut lines = Vec::new();
        for (index, (name, signature)) in group.members.iter().enumerate() {
            let (patterns, body) = self.member_of(&group, index, size / group.members.len());
            let result = &signature.result;
            lines.push(match form {
                Form::Stored if index == 0 => {
                    let (array, ty) = (name.trim_end_matches(".[0]"), signature.binding(name).ty);
                    let count = group.members.len();
                    format!(
                        "let {array}: {ty} array = Array.zeroCreate {count}\n{name} <- (fun {patterns} ->\n  {body})"
                    )
                }
                Form::Stored => format!("{name} <- (fun {patterns} ->\n  {body})"),
                _ if index == 0 => format!("let rec {name} {patterns} : {result} =\n    {body}"),
                _ => format!("and {name} {patterns} : {result} =\n    {body}"),
            });
        }
        let fuel = if self.calm { Fuel::Deep } else { Fuel::Fresh };
        (lines.join("\n"), group.bindings(&fuel))
    }

    fn plan_group(&self, form: Form, likely_result: &Type, size: usize) -> Group {
        let count = (*self.dice.weighted(&[(4, 1), (5, 2), (2, 3), (1, 4)])).min(1 + size / 3);
        let generics = self.generics(if form == Form::Stored { 0 } else { 18 });
        let types = self.knowing(&generics);
        let result = if self.dice.percent(65) { likely_result.clone() } else { types.any_type() };
        let passed_on = self.dice.percent(15).then(|| types.simple_type());
        let continuation = passed_on.iter().map(|value| Type::curried(std::slice::from_ref(value), &result));
        let parameters = || self.parameter_types(&[Type::Int], &generics).into_iter().chain(continuation.clone());
        let shared: Vec<_> = parameters().collect();
        let (array, alike) = (self.dice.name("stages"), form == Form::Stored || self.dice.percent(25));
        let member = |index| {
            let name = if form == Form::Stored { format!("{array}.[{index}]") } else { self.dice.name("go") };
            let parameters = if alike { shared.clone() } else { parameters().collect() };
            (name, Signature { generics: generics.clone(), parameters, result: result.clone() })
        };
        let members = (0..count).map(member).collect();
        let tail_only = self.calm || passed_on.is_some() || self.dice.percent(45);
        Group { members, form, passed_on, tail_only, detours: if self.dice.percent(25) { 60 } else { 0 } }
    }

    /// The parameters and the body of one member.
    fn member_of(&self, group: &Group, index: usize, size: usize) -> (String, String) {
        let signature = &group.members[index].1;
        let (patterns, mut parameters) = self.patterns(&signature.parameters, &signature.generics);
        let counter = parameters[0].name.clone();
        // Kept out of scope: any call to it but the last act would undo the tail cycle.
        let continuation = group.passed_on.as_ref().and_then(|_| parameters.pop()).map(|binding| binding.name);
        let inner = self.in_closure().with(parameters);
        let last = match (&continuation, &group.passed_on) {
            (Some(continuation), Some(value)) => format!("({continuation} {})", inner.expression(value, size / 4)),
            _ => inner.expression(&signature.result, size / 4),
        };
        let mut siblings = group.bindings(&Fuel::Below(counter.clone()));
        siblings.iter_mut().for_each(|sibling| sibling.generics.clear());
        let next = &siblings[(index + 1) % siblings.len()];
        let size = size - size / 4;
        let mut step = match group.tail_only {
            true => inner.tail_step(&Turn { group, siblings: &siblings, continuation }, next, size),
            false => inner.with(siblings.clone()).use_function(next, &signature.result, size),
        };
        if !self.calm && self.dice.percent(6) {
            step = format!("(keep {}\n{step})", self.dice.pick(&siblings).name);
        }
        (patterns, format!("(if {counter} <= 0 then {last}\nelse\n  {step})"))
    }

    /// An expression whose every path ends by a tail call to a sibling, and at least one to `next`.
    fn tail_step(&self, turn: &Turn, next: &Binding, size: usize) -> String {
        let (first, rest) = self.dice.split(size);
        match if size < 2 { 0 } else { self.dice.between(0..=5) } {
            0 => self.tail_call(turn, next, size),
            1 | 2 => {
                let other = self.tail_step(turn, &self.dice.pick(turn.siblings), first);
                format!("(if {}\nthen {}\nelse {other})", self.condition(0), self.tail_step(turn, next, rest))
            }
            3 => {
                let (declaration, inner) = self.mutable_local(first / 2);
                format!("({declaration}\n{})", inner.tail_step(turn, next, rest))
            }
            _ => {
                let ty = self.any_type();
                let (name, inner) = self.declare(&ty);
                let (value, digest) = (self.expression(&ty, first), inner.digest(&ty, &name));
                format!("(let {name}: {ty} = {value}\nnote {digest}\n{})", inner.tail_step(turn, next, rest))
            }
        }
    }

    fn tail_call(&self, turn: &Turn, callee: &Binding, size: usize) -> String {
        let detour = self.dice.percent(turn.group.detours);
        let scope = if detour { self.in_closure() } else { self.clone() };
        let count = turn.group.members.iter().find(|(name, _)| *name == callee.name).map(|(_, s)| s.parameters.len());
        let parameters = callee.ty.peel(count.unwrap_or(0) - usize::from(turn.continuation.is_some())).0;
        let mut arguments = scope.arguments(callee, &parameters, size);
        if let (Some(continuation), Some(value)) = (&turn.continuation, &turn.group.passed_on) {
            let (name, inner) = scope.in_closure().declare(value);
            let (digest, changed) = (inner.digest(value, &name), inner.expression(value, 1));
            arguments.push(match self.dice.percent(75) {
                true => format!("(fun ({name}: {value}) ->\n  note {digest}\n  {continuation} {changed})"),
                false => continuation.clone(),
            });
        }
        let (name, arguments) = (&callee.name, arguments.join(" "));
        if !detour {
            format!("({name} {arguments})")
        } else if self.dice.percent(35) {
            format!("(launder {name} {arguments})")
        } else {
            let detour = self.dice.pick(DETOURS).replace('@', self.dice.pick(self.combinator_modules()));
            detour.replace('#', &format!("({name} {arguments})"))
        }
    }
}

/// What the body of one member needs to take the cycle round.
struct Turn<'a> {
    group: &'a Group,
    siblings: &'a [Binding],
    continuation: Option<String>,
}

impl Group {
    fn bindings(&self, fuel: &Fuel) -> Vec<Binding> {
        let storage = if self.form == Form::TopLevel { Storage::Global } else { Storage::Local };
        let member = |(name, signature): &(String, Signature)| Binding {
            fuel: fuel.clone(),
            ..signature.binding(name).stored(storage)
        };
        self.members.iter().map(member).collect()
    }
}
