//! The higher-order functions that every program can call: FSharp.Core's, and those of Combinators.fs.

use super::dice::Dice;
use super::scope::{Binding, Storage};
use super::types::{Constraint, Container, Shape, Type, Variable};

/// A function from the catalogue. `own` names the modules that hold Combinators.fs.
pub(super) fn higher_order_function(dice: &Dice, own: &[&str]) -> Binding {
    let generics = ["'a", "'b", "'c"].map(|name| Variable { name: name.to_owned(), constraint: Constraint::None });
    let variables = generics.clone().map(Type::Variable);
    let (name, ty) = if dice.percent(50) {
        let (name, ty) = dice.pick(&combinators(&variables));
        (format!("{}.{name}", dice.pick(own)), ty)
    } else {
        use Container::{Array, List, Option, Seq};
        let container = dice.pick(&[List, List, Array, Array, Option, Seq]);
        let (name, ty) = dice.pick(&collection_functions(container, &variables));
        (format!("{container:?}.{name}"), ty)
    };
    Binding { generics: generics.to_vec(), ..Binding::local(&name, &ty).stored(Storage::Global) }
}

/// `function([a, b], c)` is `a -> b -> c`.
fn function<const N: usize>(parameters: [&Type; N], result: &Type) -> Type {
    Type::curried(&parameters.map(Type::clone), result)
}

fn collection_functions(container: Container, [a, b, _]: &[Type; 3]) -> Vec<(&'static str, Type)> {
    let (int, bool, unit) = (&Type::Int, &Type::Bool, &Type::Unit);
    let (of_a, of_b) = (&Type::of(container, a.clone()), &Type::of(container, b.clone()));
    let [maybe_a, maybe_b] = &[a, b].map(|item| Type::of(Container::Option, item.clone()));
    let test = &function([a], bool);
    let mut functions = vec![
        ("fold", function([&function([b, a], b), b, of_a], b)),
        ("foldBack", function([&function([a, b], b), of_a, b], b)),
        ("map", function([&function([a], b), of_a], of_b)),
        ("iter", function([&function([a], unit), of_a], unit)),
        ("filter", function([test, of_a], of_a)),
        ("exists", function([test, of_a], bool)),
        ("forall", function([test, of_a], bool)),
    ];
    if container == Container::Option {
        functions.push(("bind", function([&function([a], of_b), of_a], of_b)));
        functions.push(("defaultWith", function([&function([unit], a), of_a], a)));
    } else {
        functions.extend([
            functions[0].clone(),
            ("mapi", function([&function([int, a], b), of_a], of_b)),
            ("iteri", function([&function([int, a], unit), of_a], unit)),
            ("choose", function([&function([a], maybe_b), of_a], of_b)),
            ("tryFind", function([test, of_a], maybe_a)),
            ("tryPick", function([&function([a], maybe_b), of_a], maybe_b)),
            ("scan", function([&function([b, a], b), b, of_a], of_b)),
            ("sortBy", function([&function([a], int), of_a], of_a)),
        ]);
    }
    functions
}

fn combinators([a, b, c]: &[Type; 3]) -> Vec<(&'static str, Type)> {
    let (int, bool) = (&Type::Int, &Type::Bool);
    let of_a = |container| Type::of(container, a.clone());
    let (change, convert, step) = (&function([a], a), &function([a], b), &function([b, a], b));
    let wide = &function([a, int, &Type::Shape(Shape::Big), a, &Type::Shape(Shape::Pair), int], b);
    vec![
        ("bounce", function([convert, a], b)),
        ("twice", function([change, a], a)),
        ("fold", function([step, b, &of_a(Container::List)], b)),
        ("foldTree", function([step, b, &of_a(Container::Tree)], b)),
        ("foldAdapted", function([step, b, &of_a(Container::List)], b)),
        ("stepwise", function([&function([a, b], c), a, b], c)),
        ("forward", function([step, b, &of_a(Container::List)], b)),
        ("alternate", function([change, change, a, int], a)),
        ("wrap", function([change, a, int], a)),
        ("even", function([&function([a], bool), &of_a(Container::List)], bool)),
        ("nest", function([&function([int], int), a, int], int)),
        ("store", function([convert, a], b)),
        ("choose", function([convert, convert, bool, a], b)),
        ("attempt", function([&function([&Type::Unit], a), &function([int], a)], a)),
        ("compose", function([convert, &function([b], c), a], c)),
        ("spread", function([wide, a], b)),
    ]
}
