//! Has a `match` on many strings look at the length first.
//!
//! ```text
//! if s = "do" then ..                match s.Length with
//! elif s = "end" then ..      =>     | 2 -> if s = "do" then .. elif s = "if" then .. else other
//! elif s = "if" then ..              | 3 -> if s = "end" then .. else other
//! else other                         | _ -> other
//! ```
//!
//! The compiler writes one test after another. Each stays where it is, and goes on to the next of its own length.

use std::collections::BTreeMap;

use crate::analysis::calls::Call;
use crate::error::Result;
use crate::il::Op;
use crate::ir::{Block, Builder, Edge, Function, Graph, Inst, InstData, Value};
use crate::model::{MethodRef, ModuleId, Program, Type};
use crate::passes::on_form::{self, Change};
use crate::rules::Book;
use crate::{Pass, Reason};

/// With fewer tests, finding the length costs as much as it spares.
const MIN_TESTS: usize = 8;
/// The table of lengths has an entry for each up to the longest.
const MAX_LENGTH: usize = 64;

/// The end of a block, which compares a string with a literal.
struct Test {
    call: Inst,
    branch: Inst,
    subject: Value,
    length: usize,
    /// Which of the branch's edges is taken if they differ.
    otherwise: usize,
}

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let (graph, program) = (book.graph()?, book.program());
    let compares = |call: &Call| {
        matches!(program.member_name(ModuleId::MAIN, call.token), "Equals" | "op_Equality")
            && program.resolve_method(ModuleId::MAIN, call.token).is_ok_and(|callee| is_equality(callee))
    };
    let mut methods = graph.callers(|call| call.op == Op::Call && compares(call));
    methods.retain(|&method| graph.calls(method).iter().filter(|call| compares(call)).count() >= MIN_TESTS);
    drop(graph);
    on_form::run_on(book, Pass::FastPaths, methods, &[&split_all])
}

fn is_equality(callee: &MethodRef) -> bool {
    callee.owner == Type::STRING
        && matches!(&*callee.name, "Equals" | "op_Equality")
        && !callee.signature.has_this
        && callee.signature.parameters == [Type::STRING, Type::STRING]
}

fn split_all(change: &mut Change<'_>) {
    let (program, mut is_taken) = (change.world.program, change.function.per_block(false));
    for block in Graph::of(&change.function).reverse_postorder().to_vec() {
        let function = &change.function;
        let first = test_of(program, function, block).filter(|_| !is_taken[block]);
        let chain: Vec<Test> = std::iter::successors(first, |test| next_test(program, function, test)).collect();
        let mut by_length = BTreeMap::<usize, Vec<&Test>>::new();
        for test in &chain {
            is_taken[function.block_of(test.call)] = true;
            by_length.entry(test.length).or_default().push(test);
        }
        if chain.len() >= MIN_TESTS && by_length.values().all(|alike| 2 * alike.len() <= chain.len()) {
            split(program, &mut change.function, &chain, &by_length);
            change.note(Reason::LengthFirst, change.function[chain[0].call].origin, []);
        }
    }
}

fn test_of(program: &Program, function: &Function, block: Block) -> Option<Test> {
    let branch = function.terminator(block)?;
    let otherwise = [Op::Brfalse, Op::Brtrue].iter().position(|&op| op == function[branch].op)?;
    let call = function.previous_inst(branch).filter(|&it| function.result(it) == Some(function[branch].args[0]))?;
    function[call].callee().filter(|callee| is_equality(callee))?;
    let literal = function.previous_inst(call).filter(|&it| function.result(it) == Some(function[call].args[1]))?;
    let length = program.text_of(function[literal].reference()?)?.len();
    let is_plain = length <= MAX_LENGTH
        && function[branch].targets[otherwise].args.is_empty()
        && [literal, call].into_iter().all(|inst| is_local(function, inst));
    is_plain.then(|| Test { call, branch, subject: function[call].args[0], length, otherwise })
}

/// Whether nothing outside its block uses the result, so that the block may be passed by.
fn is_local(function: &Function, inst: Inst) -> bool {
    let uses = function.result(inst).into_iter().flat_map(|result| function.uses(result));
    uses.map(|used| function.block_of(used.inst)).all(|block| block == function.block_of(inst))
}

/// The test that follows, if nothing else leads to it and its block only gets the same string again.
fn next_test(program: &Program, function: &Function, test: &Test) -> Option<Test> {
    let block = function[test.branch].targets[test.otherwise].block;
    let is_only_way = function.incoming(block).len() == 1
        && function.region_of(block) == function.region_of(function.block_of(test.call));
    let next = test_of(program, function, block).filter(|_| is_only_way)?;
    // Each step to the string stands directly before the next, so nothing has changed it since.
    let (mut values, mut places) =
        ([test.subject, next.subject], [test.call, next.call].map(|it| function.previous_inst(it)));
    while values[0] != values[1] {
        places = places.map(|place| function.previous_inst(place?));
        let [earlier, later] = [0, 1].map(|at| places[at].filter(|&it| function.result(it) == Some(values[at])));
        let (one, other) = (&function[earlier?], &function[later.filter(|&it| is_local(function, it))?]);
        let is_same = (one.op, &one.immediate) == (other.op, &other.immediate)
            && !one.prefixes.volatile
            && !other.prefixes.volatile;
        match one.op {
            Op::Ldloc if is_same => break,
            Op::Ldfld if is_same => values = [one.args[0], other.args[0]],
            _ => return None,
        }
    }
    (places[1] == function.first_inst(block)).then_some(next)
}

fn split(program: &Program, function: &mut Function, chain: &[Test], by_length: &BTreeMap<usize, Vec<&Test>>) {
    let (first, last) = (&chain[0], &chain[chain.len() - 1]);
    let unmatched = function[last.branch].targets[last.otherwise].block;
    let literal = function.previous_inst(first.call).expect("the literal comes before the call");
    let head = function.block_of(literal);
    function.split_before(literal);
    let mut targets = vec![Edge::from(unmatched); by_length.last_key_value().map_or(0, |(longest, _)| longest + 2)];
    for (&length, alike) in by_length {
        let mut next = unmatched;
        for test in alike.iter().rev() {
            function.edit(test.branch, |data| data.targets[test.otherwise] = next.into());
            next = function.block_of(test.call);
        }
        targets[length] = next.into();
    }
    let mut b = Builder::at_end(program, function, head);
    b.origin = b.function[literal].origin;
    b.jump_if(Op::Brfalse, &[first.subject], unmatched);
    let length = b.get(&MethodRef::of_instance(&Type::STRING, "get_Length", &[], Type::INT32), &[first.subject]);
    b.emit(InstData::new(Op::Switch, &[length]).to(targets));
}
