//! The values that are on the stack where paths meet.

use crate::ir::typing::{self, Kind, expected_type, kind_of, widened};
use crate::ir::{Block, Function, Graph, Place, Value};
use crate::model::{Program, Type};

/// Removes each parameter that is only ever given one value, and says whether there was any.
pub(crate) fn remove_trivial_parameters(function: &mut Function) -> bool {
    let mut pending: Vec<Block> = function.blocks().skip(1).filter(|&it| !function.parameters(it).is_empty()).collect();
    pending.reverse();
    let mut has_removed = false;
    while let Some(block) = pending.pop() {
        for parameter in function.parameters(block).to_vec() {
            let mut passed = function.passed_to(parameter).into_iter().filter(|&value| value != parameter);
            let Some(only) = passed.next().filter(|&first| passed.all(|other| other == first)) else { continue };
            function.retain_parameters(block, |other| other != parameter);
            for used in function.uses(parameter) {
                if let Place::Passed(further) = used.place {
                    pending.push(function.defining_block(further));
                }
            }
            function.replace_uses(parameter, only);
            has_removed = true;
        }
    }
    has_removed
}

/// Gives each parameter a type that suits all that it is given, and works out again what depends on that.
pub(super) fn infer_types(program: &Program, function: &mut Function) {
    if function.blocks().skip(1).all(|block| function.parameters(block).is_empty()) {
        return;
    }
    for &block in &Graph::of(function).reverse_postorder()[1..] {
        for parameter in function.parameters(block).to_vec() {
            if let Some(common) = common_type(program, function, parameter) {
                function.set_type(parameter, common);
            }
        }
        for inst in function.insts(block).filter(|&inst| !function[inst].args.is_empty()).collect::<Vec<_>>() {
            if let Some((result, held)) =
                function.result(inst).zip(typing::result_type(program, function, &function[inst]))
            {
                function.set_type(result, held);
            }
        }
    }
}

fn common_type(program: &Program, function: &Function, parameter: Value) -> Option<Type> {
    let passed = function.passed_to(parameter);
    let all: Vec<&Type> = passed.iter().filter(|&&it| !function.is_null(it)).map(|&it| function.type_of(it)).collect();
    let first = *all.first()?;
    if all.iter().all(|&other| other == first) && *first != Type::OBJECT {
        return Some(first.clone());
    }
    let kinds = || all.iter().map(|held| kind_of(program, held));
    let numbers: Option<Vec<_>> =
        kinds().map(|it| if let Kind::Number(it) = it { Some(widened(it)) } else { None }).collect();
    Some(match numbers {
        Some(numbers) if numbers.iter().all(|&other| other == numbers[0]) => Type::Primitive(numbers[0]),
        Some(_) => Type::VOID,
        None => wanted_type(function, parameter, 0)
            .or_else(|| {
                let is_base_of = |base: &Type, held: &Type| program.self_and_bases(held).any(|it| it == *base);
                let mut bases = program.self_and_bases(first);
                bases
                    .find(|base| all.iter().all(|held| is_base_of(base, held)))
                    .filter(|it| it.is_reference() == Some(true))
            })
            .unwrap_or(Type::VOID),
    })
}

/// What the uses of a value take it for, if they agree.
pub(in crate::ir) fn wanted_type(function: &Function, value: Value, depth: usize) -> Option<Type> {
    const MAX_MERGES: usize = 8;
    let mut wanted = function.uses(value).into_iter().map(|used| match used.place {
        Place::Operand(index) => expected_type(function, &function[used.inst], index),
        Place::Passed(further) if depth < MAX_MERGES => wanted_type(function, further, depth + 1),
        Place::Passed(_) => None,
    });
    let first = wanted.next()??;
    wanted.all(|other| other.as_ref() == Some(&first)).then_some(first)
}
