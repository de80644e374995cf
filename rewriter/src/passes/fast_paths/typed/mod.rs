//! Compares, orders and hashes by type: a call that would box and search goes to code written for its type.
//!
//! ```text
//! call GenericLessThanIntrinsic<TimeSpan option>    =>    call <Comparisons>::Less(TimeSpan option, TimeSpan option)
//! call List.sortBy<Order, int * string>             =>    call <Comparisons>::SortBy<Order>
//! ```
//!
//! The new call takes and gives what the old one did, so nothing else in its method changes.

mod generic;
mod hash;
mod keyed;
mod kit;
mod lookup;
mod maps;
mod objects;
mod order;
mod questions;

use crate::analysis::calls::Call;
use crate::analysis::flow::Flow;
use crate::analysis::structure::{Reach, Structure};
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::fsharp::collections::Keyed;
use crate::fsharp::{CoreType, core_name};
use crate::il::{Op, Operand, Splice};
use crate::model::{Code, Instr, MethodId, MethodRef, ModuleId, Program, Ref, Type, TypeId};
use crate::reason::require;
use crate::rules::{Book, Edit};
use crate::{Pass, Reason};
use keyed::Job;
use kit::Kit;
use questions::Asking;

/// The helper, and why it is called.
type Outcome = Result<(MethodRef, Reason), Reason>;

struct Planner<'a> {
    program: &'a Program,
    kit: Kit,
    likely: Vec<Type>,
    is_application: bool,
    /// What the method at hand relies on.
    read: Vec<ModuleId>,
    /// What it would have to rely on for the last type.
    unread: Option<ModuleId>,
}

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let (graph, is_application) = (book.graph()?, book.options.trust.iter().any(|name| name == "*"));
    let program = book.program();
    if CoreType::UNIT.with_arguments(program, &[]).is_none() || !program.has_standard_library() {
        return Ok(());
    }
    let mut methods = graph.callers(|call| may_compare(program, call, is_application));
    // The budget goes to hot code first, and then to the user's own.
    methods.sort_by_cached_key(|&id| {
        (book.heat.rank(id), program.has_attribute(id.module, id.token(), "CompilerGeneratedAttribute"))
    });
    let mut planner = Planner {
        program,
        kit: Kit::default(),
        likely: generic::likely_structs(program),
        is_application,
        read: Vec::new(),
        unread: None,
    };
    let (mut edits, mut kept, budget) = (Vec::new(), Vec::new(), book.budget(Pass::FastPaths));
    let judge = book.judge(&graph);
    for method in methods {
        if judge.is_opted_out(method) || planner.kit.bytes > budget {
            let reason = if judge.is_opted_out(method) { Reason::OptedOut } else { Reason::OverBudget };
            kept.push(Finding::new(reason, Site::Method(method)));
        } else if let Some(code) = program.code(method)? {
            edits.extend(planner.edit(method, code, &mut kept));
        }
    }
    let kit = planner.kit;
    drop(judge);
    drop(graph);
    kept.into_iter().for_each(|finding| book.keep(Pass::FastPaths, finding));
    propose(book, kit, edits)
}

/// Has FSharp.Core's table of comparers take one that the application offers.
pub(super) fn accept_offers(book: &mut Book<'_>) -> Result<()> {
    let (program, mut kit) = (book.program(), Kit::default());
    let table = program.types(ModuleId::MAIN).find(|&id| program.type_simple_name(id) == maps::TABLE);
    let Some(method) = table.and_then(|table| program.type_initializer(table)) else { return Ok(()) };
    let Some((mut code, chooser)) = program.code(method)?.zip(maps::chooser(&mut kit, program)) else { return Ok(()) };
    let chooser = chooser.with_generics(chooser.owner.clone(), [Type::TypeParameter(0)].into_iter().collect());
    let mut splice = Splice::new();
    // It makes a comparer only for a type that is no number or string.
    for (at, made) in code.instructions.iter().enumerate().filter(|(_, it)| it.op == Op::Newobj) {
        splice.replace(at, [made.clone(), Instr::on_method(Op::Call, chooser.clone())]);
    }
    splice.apply(&mut code);
    let finding = Finding::new(Reason::KeyedByType, Site::Method(method));
    propose(book, kit, vec![Edit::of_method(Pass::FastPaths, method, code, [finding])])
}

/// The helpers come first, so that the rules can read them.
fn propose(book: &mut Book<'_>, kit: Kit, mut edits: Vec<Edit>) -> Result<()> {
    let instructions = edits.iter().flat_map(|edit| &edit.bodies[0].code.instructions);
    kit.install(book, instructions.filter_map(|it| it.method()).map(|it| &**it).filter(|it| it.is_planned()))?;
    for instruction in edits.iter_mut().flat_map(|edit| &mut edit.bodies[0].code.instructions) {
        if let Some(helper) = instruction.method().and_then(|planned| book.support(planned)) {
            instruction.operand = Operand::Ref(Ref::Method(helper.into()));
        }
    }
    book.propose(edits)
}

fn may_compare(program: &Program, call: &Call, is_application: bool) -> bool {
    let name = program.member_name(ModuleId::MAIN, call.token);
    let callee = || program.resolve_method(ModuleId::MAIN, call.token).ok();
    let is_question = name.ends_with("Intrinsic") || matches!(name, "Equals" | "CompareTo" | "GetHashCode");
    let makes_map = || {
        let is_of_core = program
            .resolve_uninstantiated(ModuleId::MAIN, call.token)
            .is_ok_and(|it| core_name(program, &it.owner).is_some());
        is_of_core && callee().is_some_and(|it| maps::key_of(program, it).is_some())
    };
    let gains = |it: Asking| it.could_gain(program) || it.may_box_operand();
    (is_question && callee().and_then(|it| Asking::of(program, it)).is_some_and(gains))
        || Keyed::may_be_named(name)
        || (name.starts_with("Create") && name.ends_with("Dictionary"))
        || (is_application && makes_map())
}

impl Planner<'_> {
    fn edit(&mut self, method: MethodId, mut code: Code, kept: &mut Vec<Finding>) -> Option<Edit> {
        let (mut splice, mut findings) = (Splice::new(), Vec::new());
        let flow = std::cell::LazyCell::new(|| Flow::of_code(&code).ok());
        for (at, instruction) in code.instructions.iter().enumerate() {
            let is_plain = (instruction.op.is_call() || instruction.op == Op::Newobj)
                && code.prefix(at, Op::Constrained).is_none();
            let Some(callee) = instruction.method().filter(|_| is_plain) else { continue };
            let mut boxing = None;
            let outcome = match Asking::of(self.program, callee) {
                Some(mut asking) => {
                    boxing =
                        asking.may_box_operand().then(|| own_box(&code, flow.as_ref()?, at, &asking.subject)).flatten();
                    asking.is_unboxed = boxing.is_some();
                    let (host, is_tail) = (self.program.owner(method), code.prefix(at, Op::Tail).is_some());
                    asking.could_gain(self.program).then(|| self.question(&asking, host, is_tail))
                }
                None => self.collection(callee),
            };
            let site = Site::Instruction(method, code.instructions[code.start_of_prefixes(at)].origin);
            match outcome {
                Some(Ok((helper, reason))) => {
                    splice.replace(at, [Instr::on_method(Op::Call, helper)]);
                    boxing.into_iter().for_each(|boxing| splice.remove(boxing));
                    findings.push(Finding::new(reason, site));
                }
                Some(Err(reason)) => {
                    let unread = self.unread.filter(|_| reason == Reason::DependencyNotTrusted);
                    let dependency = unread.map(|module| self.program.module(module).name().to_owned());
                    kept.push(Finding { dependency, ..Finding::new(reason, site) });
                }
                None => {}
            }
        }
        drop(flow);
        let relies_on = std::mem::take(&mut self.read);
        splice.apply(&mut code);
        (!findings.is_empty()).then(|| Edit { relies_on, ..Edit::of_method(Pass::FastPaths, method, code, findings) })
    }

    fn reach(&mut self, subject: &Type) -> Result<Reach, Reason> {
        require(self.program.can_name_type(None, subject), Reason::OutOfReach)?;
        let reach = Reach::of(self.program, subject).ok_or(Reason::ComparedByOwnCode)?;
        self.read.extend(reach.declared.iter().map(|id| id.module));
        self.unread = reach.unread;
        Ok(reach)
    }

    fn question(&mut self, asking: &Asking, host: TypeId, is_tail: bool) -> Outcome {
        if matches!(asking.subject, Type::TypeParameter(_) | Type::MethodParameter(_)) {
            require(!self.likely.is_empty(), Reason::ComparedByOwnCode)?;
            let helper = generic::helper(&mut self.kit, self.program, asking, &self.likely, is_tail);
            return Ok((helper.ok_or(Reason::ComparedByCore)?, Reason::StructsFirst));
        }
        let reach = self.reach(&asking.subject)?;
        // A helper's frame would wait at each level of the value, where FSharp.Core's does not.
        require(!reach.is_recursive || !reach.declared.contains(&host), Reason::Recursive)?;
        require(!is_tail || reach.unread.is_none(), Reason::DependencyNotTrusted)?;
        Ok((asking.helper(&mut self.kit, self.program, &reach)?, Reason::ComparedByType))
    }

    /// `None` if the call is of no such function, or FSharp.Core has a typed comparer for the key already.
    fn collection(&mut self, callee: &MethodRef) -> Option<Outcome> {
        let (program, job) = (self.program, Job::of(self.program, callee));
        let of_map = self.is_application.then(|| maps::key_of(program, callee)).flatten();
        let of_lookup = lookup::key_of(program, callee).filter(|key| key.is_reference() == Some(true));
        let key = job.as_ref().map(|job| &job.key).or(of_map.as_ref()).or(of_lookup)?;
        let is_served = matches!(
            Structure::of(program, key),
            Some(Structure::Integer(_) | Structure::Float | Structure::Text | Structure::Unit)
        );
        if is_served || program.library_name(key, "System") == Some("Decimal") {
            return None;
        }
        let outcome = self.reach(key).and_then(|reach| {
            require(reach.unread.is_none() || of_map.is_some(), Reason::DependencyNotTrusted)?;
            // Versions of FSharp.Core differ on whether a key with a NaN is found again.
            require(
                !reach.has_floats || of_map.is_some() || job.as_ref().is_some_and(Job::needs_order),
                Reason::ComparedByCore,
            )?;
            let with = |helper: MethodRef, given: &Type| {
                helper.with_generics(helper.owner.clone(), helper.arguments.iter().map(|_| given.clone()).collect())
            };
            let helper = match (&job, &of_map) {
                (Some(job), _) => job.helper(&mut self.kit, program).map(|helper| with(helper, &callee.arguments[0])),
                (_, Some(key)) => maps::helper(&mut self.kit, program, callee, key),
                _ => {
                    lookup::helper(&mut self.kit, program, callee, key).map(|helper| with(helper, &callee.arguments[1]))
                }
            };
            Ok((helper.ok_or(Reason::ComparedByCore)?, Reason::KeyedByType))
        });
        Some(outcome)
    }
}

/// The `box` that serves only to make the call's second operand.
fn own_box(code: &Code, flow: &Flow, call: usize, subject: &Type) -> Option<usize> {
    let boxing = flow.operand(call, 1).filter(|&it| !flow.is_merged(it) && flow.consumers(it).count() == 1)?;
    (code.op(boxing) == Some(Op::Box) && code.instructions[boxing].named_type() == Some(subject)).then_some(boxing)
}
