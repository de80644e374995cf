//! One generated function: its entry point, and the module functions and classes that host its code.

use super::dice::Dice;
use super::function::Signature;
use super::recursion::Form;
use super::scope::{Binding, Scope, Storage};
use super::types::{Type, Variable};

/// How many compound nodes to spend on a function, by weight. Compile time grows in step, so few are large.
const SIZES: &[(usize, std::ops::RangeInclusive<usize>)] = &[(9, 6..=15), (1, 20..=50)];

/// The declarations of one function, not yet laid out.
pub(super) struct Hosted {
    /// Those that go in the library; often none.
    pub(super) library: String,
    pub(super) app: String,
}

/// The function of this seed. Its entry is `run`, or `runDeep` if it wants a small stack.
pub(super) fn function(seed: u64) -> Hosted {
    let app = Scope::new(Dice::new(seed));
    let dice = &app.dice;
    let (size, deep) = (dice.between(dice.weighted(SIZES).clone()), dice.percent(15));
    let in_library = dice.percent(25);
    let host = Scope { in_library, ..app.clone() };
    let (input, entry) = app.declare(&Type::Int);
    let hosted_size = size - size / 4;
    let (helpers, body) = if deep {
        let (helpers, function) = host.deep_host(size / 2);
        (helpers, entry.on_deep_cycle().call_fully(&function))
    } else if !in_library && dice.percent(45) {
        (String::new(), entry.expression(&Type::Int, size))
    } else {
        let (helpers, function) = match dice.between(0..=2) {
            0 => host.class(hosted_size, &entry),
            1 => host.module_functions(hosted_size),
            _ => {
                let (declaration, members) = host.recursive_group(Form::TopLevel, &Type::Int, hosted_size);
                (declaration, dice.pick(&members))
            }
        };
        (helpers, entry.with([function.clone()]).use_function(&function, &Type::Int, size / 4))
    };
    let run = format!("let {} ({input}: int) : int =\n    {body}", if deep { "runDeep" } else { "run" });
    match in_library {
        true => Hosted { library: helpers, app: run },
        false => Hosted { library: String::new(), app: format!("{helpers}\n{run}").trim_start().to_owned() },
    }
}

impl Scope {
    /// An `int` from one call with all the arguments.
    fn call_fully(&self, function: &Binding) -> String {
        let ty = self.instantiate(function, function.open_choices());
        let (parameters, result) = ty.peel(usize::MAX);
        self.digest(result, &format!("({} {})", function.name, self.arguments(function, &parameters, 1).join(" ")))
    }

    /// A deep tail cycle: in the module, or inside a function whose parameters it can capture.
    fn deep_host(&self, size: usize) -> (String, Binding) {
        let calm = self.on_deep_cycle();
        let form = self.dice.pick(&[Form::TopLevel, Form::TopLevel, Form::Inner, Form::Inner, Form::Stored]);
        if form == Form::TopLevel {
            let (declaration, members) = calm.recursive_group(form, &Type::Int, size);
            return (declaration, self.dice.pick(&members));
        }
        let mut signature = calm.signature(25, &Type::Int);
        signature.result = Type::Int;
        let (patterns, parameters) = calm.patterns(&signature.parameters, &signature.generics);
        let inner = calm.with(parameters);
        let (declaration, members) = inner.recursive_group(form, &Type::Int, size);
        let (name, call) = (self.dice.name("host"), inner.call_fully(&self.dice.pick(&members)));
        (format!("let {name} {patterns} : int =\n    ({declaration}\n{call})"), signature.binding(&name))
    }

    /// A function, often generic or higher-order, perhaps over a private one.
    fn module_functions(&self, mut size: usize) -> (String, Binding) {
        let (mut lines, mut scope) = (String::new(), self.clone());
        if self.dice.percent(40) {
            let (name, signature) = (self.dice.name("helper"), self.signature(30, &Type::Int));
            let attribute = if self.dice.percent(25) { "[<MethodImpl(MethodImplOptions.NoInlining)>]\n" } else { "" };
            lines = format!("{attribute}let private {name} {}\n", self.definition(&signature, size / 3));
            scope = self.with([signature.binding(&name).stored(Storage::Global)]);
            size -= size / 3;
        }
        let (name, mut signature) = (self.dice.name("host"), self.signature(55, &Type::Int));
        if self.dice.percent(60) {
            signature.parameters.push(self.knowing(&signature.generics).function_type());
        }
        let definition = scope.definition(&signature, size);
        (format!("{lines}let {name} {definition}"), signature.binding(&name).stored(Storage::Global))
    }

    /// A method declared with `()` takes no argument at all, so it cannot be given an expression of type `unit`.
    fn method_signature(&self, generic_chance: usize) -> Signature {
        let mut signature = self.signature(generic_chance, &Type::Int);
        signature.parameters.iter_mut().filter(|ty| **ty == Type::Unit).for_each(|ty| *ty = Type::Int);
        signature
    }

    /// A class, often generic, with private state and members. Its public method is bound to an
    /// instance that is made from what `caller` can name.
    fn class(&self, size: usize, caller: &Scope) -> (String, Binding) {
        let (name, generics) = (self.dice.name("Host"), self.generics(60));
        let held = generics.first().map_or_else(|| self.concrete_type(), |own| Type::Variable(own.clone()));
        let state = self.concrete_type();
        let mut lines = vec![
            format!("type {name}{}(held: {held}) =", type_parameters(&generics)),
            format!("static let shared: int = launder {}", self.dice.mark()),
            format!("let mutable state: {state} = {}", self.leaf(&state)),
        ];
        let mut scope = self.with([
            Binding::local("shared", &Type::Int).stored(Storage::Global),
            Binding::local("held", &held),
            Binding::local("state", &state).stored(Storage::MutableField),
        ]);

        let (hidden, signature) = (self.dice.name("Hidden"), scope.method_signature(0));
        lines.push(format!("member private this.{hidden} {}", scope.definition(&signature, size / 4)));
        scope = scope.with([signature.binding(&format!("this.{hidden}"))]);

        let signature = scope.method_signature(40);
        let definition = scope.definition(&signature, size - size / 4);
        lines.push(format!("member this.Run{} {definition}", type_parameters(&signature.generics)));

        let choices: Vec<_> = generics.iter().map(|own| (own.clone(), Some(caller.type_for(own)))).collect();
        let argument = held.given(&choices);
        let instantiation = if generics.is_empty() { String::new() } else { format!("<{argument}>") };
        let mut method = signature.binding(&format!("({name}{instantiation}({})).Run", caller.leaf(&argument)));
        method.ty = method.ty.given(&choices);
        (lines.join("\n    "), method)
    }
}

fn type_parameters(generics: &[Variable]) -> String {
    generics.first().map(|variable| format!("<{}>", variable.declaration())).unwrap_or_default()
}
