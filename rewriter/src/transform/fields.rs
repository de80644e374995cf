//! Replaces objects by their fields.
//!
//! Each value or variable of a web becomes a row of columns: a tag, the real object if one can come from elsewhere, and
//! what each shape is made of. Tag 0 is the real object or null, and the shapes count from 1. A use becomes a test of
//! the tag, with the old instruction for the real object. So an object that only passes through is never copied.

use std::collections::BTreeMap;

use super::signature::Packing;
use super::simplify::throw_null;
use crate::analysis::escape::{Node, Usage, Web, inputs};
use crate::analysis::objects::{Content, Shape};
use crate::il::Op;
use crate::ir::{Builder, Def, Edge, Function, Graph, Immediate, Inst, InstData, Slot, Value};
use crate::model::{MethodRef, Program, Ref, Type};

/// A set of what a value can be: null, a real object, and each shape.
type Cases = u32;
const NULL: Cases = 1;
const REAL: Cases = 2;
pub(super) const MAX_SHAPES: usize = 8;

fn bit(shape: usize) -> Cases {
    4 << shape
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    Tag,
    Real,
    /// Of a shape.
    Part(usize, usize),
}

type Row = BTreeMap<Column, Value>;

/// What becomes of a use that the object's fields cannot serve.
pub(super) enum Fate {
    /// The object is made there.
    Made,
    /// The call goes to a method that takes the fields in its place.
    Spread(MethodRef),
    Returned(Packing),
}

pub(super) struct Plan {
    pub web: Web,
    pub shapes: Vec<Shape>,
    /// The shape of each object that goes.
    pub made: BTreeMap<Value, usize>,
    cases: BTreeMap<Node, Cases>,
}

/// The instructions that a replacement has added to make objects.
#[derive(Default)]
pub(super) struct Leftovers {
    /// Those that must stay.
    pub made: Vec<Inst>,
    /// Closures that were made again for one call, and must now go in their turn.
    pub applied: Vec<Inst>,
}

impl Plan {
    /// `None` if a cast or a field does not fit some shape.
    pub fn new(program: &Program, function: &Function, web: Web, roots: Vec<(Value, Shape)>) -> Option<Self> {
        let mut plan = Self { web, shapes: Vec::new(), made: BTreeMap::new(), cases: BTreeMap::new() };
        for (value, shape) in roots {
            let index = plan.shapes.iter().position(|known| *known == shape).unwrap_or(plan.shapes.len());
            plan.shapes.extend((index == plan.shapes.len()).then_some(shape));
            plan.made.insert(value, index);
        }
        if plan.shapes.len() > MAX_SHAPES {
            return None;
        }
        let nodes: Vec<_> = plan.web.nodes.iter().map(|&node| (node, inputs(function, node))).collect();
        plan.cases = nodes.iter().map(|&(node, _)| (node, 0)).collect();
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (node, inputs) in &nodes {
                let given = inputs.iter().fold(0, |all, &input| all | plan.cases_of(function, input));
                let cases = match *node {
                    Node::Slot(slot) => given | if function.slots[slot].may_be_unset { NULL } else { 0 },
                    Node::Value(value) => {
                        match (plan.made.get(&value), function.producer(value).map(|it| &function[it])) {
                            (Some(&shape), _) => bit(shape),
                            (_, Some(cast)) if cast.op != Op::Ldloc => {
                                let kept = given & plan.passing(program, cast)?;
                                kept | if cast.op == Op::Isinst && (kept != given || given & REAL != 0) {
                                    NULL
                                } else {
                                    0
                                }
                            }
                            _ => given,
                        }
                    }
                };
                has_grown |= plan.cases.insert(*node, cases) != Some(cases);
            }
        }
        let fits = |(&(inst, operand), usage): (&(Inst, usize), &Usage)| {
            plan.shapes_at(function[inst].args[operand]).all(|(_, shape)| match usage {
                Usage::Field(access) => {
                    shape.field(&access.name).is_some_and(|it| !access.is_write || matches!(it, Content::Part(_)))
                }
                &Usage::Applied(count) => shape.invoke(program).is_some_and(|(_, arity)| arity == count),
                _ => true,
            })
        };
        plan.web.uses.iter().all(fits).then_some(plan)
    }

    /// The cases that get through a cast.
    fn passing(&self, program: &Program, cast: &InstData) -> Option<Cases> {
        let passes = |(index, shape): (usize, &Shape)| {
            Some(if shape.is_a(program, cast.named_type()?)? { bit(index) } else { 0 })
        };
        self.shapes.iter().enumerate().try_fold(NULL | REAL, |all, shape| Some(all | passes(shape)?))
    }

    fn cases_of(&self, function: &Function, node: Node) -> Cases {
        let is_null = matches!(node, Node::Value(value) if function.is_null(function.source(value)));
        self.cases.get(&node).copied().unwrap_or(if is_null { NULL } else { REAL })
    }

    fn shapes_in(&self, cases: Cases) -> impl Iterator<Item = (usize, &Shape)> {
        self.shapes.iter().enumerate().filter(move |&(index, _)| cases & bit(index) != 0)
    }

    pub fn shapes_at(&self, value: Value) -> impl Iterator<Item = (usize, &Shape)> {
        self.shapes_in(self.cases[&Node::Value(value)])
    }

    /// The shape that the value always has.
    pub fn only_shape(&self, value: Value) -> Option<&Shape> {
        self.shapes_at(value).find(|&(index, _)| self.cases[&Node::Value(value)] == bit(index)).map(|it| it.1)
    }

    /// Whether all that the value can be has a place in the packing.
    pub fn fits(&self, value: Value, packing: &Packing) -> bool {
        let excluded = if packing.allows_null() { REAL } else { REAL | NULL };
        self.cases[&Node::Value(value)] & excluded == 0 && self.shapes_at(value).all(|(_, shape)| packing.takes(shape))
    }

    /// Whether the whole web is one object under several names, so that a write through one shows through all.
    pub fn is_one_object(&self, function: &Function) -> bool {
        let is_copy = |node: &Node| match *node {
            Node::Slot(slot) => function.only_store(slot).is_some(),
            Node::Value(value) => function.producer(value).is_some(),
        };
        self.made.len() == 1 && self.cases.iter().all(|(node, &cases)| cases == bit(0) && is_copy(node))
    }

    pub fn is_written(&self) -> bool {
        self.web.uses.values().any(|usage| matches!(usage, Usage::Field(access) if access.is_write))
    }

    fn columns(&self, function: &Function, node: Node) -> Vec<(Column, Type)> {
        let held = match node {
            Node::Slot(slot) => &function.slots[slot].held,
            Node::Value(value) => function.type_of(value),
        };
        let (cases, mut columns) = (self.cases[&node], vec![(Column::Tag, Type::INT32)]);
        columns.extend((cases & REAL != 0).then(|| (Column::Real, held.clone())));
        for (index, shape) in self.shapes_in(cases).filter(|_| !self.is_written()) {
            columns
                .extend(shape.parts.iter().enumerate().map(|(part, held)| (Column::Part(index, part), held.clone())));
        }
        columns
    }
}

struct Replacer<'a> {
    plan: &'a Plan,
    rows: BTreeMap<Value, Row>,
    slots: BTreeMap<Slot, Vec<(Column, Slot)>>,
    /// The parts of an object that is written to.
    shared: Vec<Slot>,
    leftovers: Leftovers,
}

pub(super) fn replace(
    program: &Program,
    function: &mut Function,
    plan: &Plan,
    fates: &BTreeMap<Inst, Fate>,
) -> Leftovers {
    let mut replacer = Replacer {
        plan,
        rows: BTreeMap::new(),
        slots: BTreeMap::new(),
        shared: Vec::new(),
        leftovers: Leftovers::default(),
    };
    if plan.is_written() {
        replacer.shared = plan.shapes[0].parts.iter().map(|held| function.add_slot(held.clone())).collect();
    }
    let mut merges = BTreeMap::<_, Vec<(usize, Vec<(Column, Type)>)>>::new();
    for &node in &plan.web.nodes {
        let columns = plan.columns(function, node);
        match node {
            Node::Slot(slot) => {
                _ = replacer
                    .slots
                    .insert(slot, columns.into_iter().map(|(it, held)| (it, function.add_slot(held))).collect())
            }
            Node::Value(value) => {
                let Def::Parameter(block, position) = function.def(value) else { continue };
                replacer.rows.insert(
                    value,
                    columns.iter().map(|(it, held)| (*it, function.add_parameter(block, held.clone()))).collect(),
                );
                merges.entry(block).or_default().push((position, columns));
            }
        }
    }
    let order = Graph::of(function).reverse_postorder().to_vec();
    let insts: Vec<Inst> = order.into_iter().flat_map(|block| function.insts(block)).collect();
    let mut gone = Vec::new();
    for inst in insts {
        for index in 0..function[inst].targets.len() {
            for (position, columns) in merges.get(&function[inst].targets[index].block).into_iter().flatten() {
                let given = function[inst].targets[index].args[*position];
                for (column, held) in columns {
                    let value = replacer.cell(&mut Builder::before(program, function, inst), given, *column, held);
                    function.pass((inst, index), value);
                }
            }
        }
        let mut uses = plan.web.uses.range((inst, 0)..=(inst, usize::MAX));
        let mut b = Builder::before(program, function, inst);
        match uses.next() {
            Some((_, Usage::Cast)) => gone.push(replacer.cast(b, inst)),
            Some((&(_, operand), usage)) => replacer.serve(b, inst, operand, usage, fates.get(&inst)),
            None => gone.extend(replacer.copy(&mut b, inst).then_some(inst)),
        }
    }
    gone.into_iter().for_each(|inst| function.remove(inst));
    merges
        .into_keys()
        .for_each(|block| function.retain_parameters(block, |it| !plan.web.nodes.contains(&Node::Value(it))));
    let read =
        plan.web.uses.values().filter_map(|usage| if let Usage::Field(access) = usage { access.read_in } else { None });
    function.relies_on.extend(read.chain(plan.shapes.iter().filter_map(|shape| shape.read_in)));
    replacer.leftovers
}

impl Replacer<'_> {
    fn cell(&self, b: &mut Builder<'_>, value: Value, column: Column, held: &Type) -> Value {
        match self.rows.get(&value) {
            Some(row) => row.get(&column).copied(),
            None => (column == Column::Real).then_some(value),
        }
        .unwrap_or_else(|| b.zero(held))
    }

    fn parts(&self, b: &mut Builder<'_>, value: Value, shape: usize) -> Vec<Value> {
        let part = |part: usize| match self.shared.get(part) {
            Some(&slot) => b.load(slot),
            None => self.rows[&value][&Column::Part(shape, part)],
        };
        (0..self.plan.shapes[shape].parts.len()).map(part).collect()
    }

    fn make(&self, b: &mut Builder<'_>, value: Value, index: usize) -> Inst {
        let (shape, parts) = (&self.plan.shapes[index], self.parts(b, value, index));
        b.emit(InstData::new(shape.op, &parts).naming(shape.maker.clone()))
    }

    /// Handles an instruction that makes, loads or stores one of the objects, and says whether it is such.
    fn copy(&mut self, b: &mut Builder<'_>, inst: Inst) -> bool {
        let (args, result) = (b.function[inst].args.clone(), b.function.result(inst));
        let mut row = Row::new();
        if let Some(&shape) = result.and_then(|result| self.plan.made.get(&result)) {
            row.insert(Column::Tag, b.int(shape as i32 + 1));
            for (part, held) in self.plan.shapes[shape].parts.iter().enumerate() {
                let value = b.coerce(args[part], held);
                row.insert(Column::Part(shape, part), value);
                self.shared.get(part).into_iter().for_each(|&slot| b.store(slot, value));
            }
        } else if let Some(columns) = b.function[inst].slot().and_then(|slot| self.slots.get(&slot)) {
            for &(column, slot) in columns {
                if let Some(&stored) = args.first() {
                    let value = self.cell(b, stored, column, &b.function.slots[slot].held.clone());
                    b.store(slot, value);
                } else {
                    row.insert(column, b.load(slot));
                }
            }
        } else {
            return false;
        }
        self.rows.extend(result.map(|result| (result, row)));
        true
    }

    /// Writes an arm for each case that the value can be in: a shape, or `None` for tag 0. Gives what the arms give.
    fn by_case(
        &mut self,
        b: &mut Builder<'_>,
        value: Value,
        held: Option<Type>,
        mut arm: impl FnMut(&mut Self, &mut Builder<'_>, Option<usize>) -> Option<Value>,
    ) -> Option<Value> {
        let (cases, tag) = (self.plan.cases[&Node::Value(value)], self.rows[&value][&Column::Tag]);
        let mut arms: Vec<Option<usize>> = self.plan.shapes_in(cases).map(|(index, _)| Some(index)).collect();
        arms.extend((cases & (NULL | REAL) != 0 || arms.is_empty()).then_some(None));
        let join = b.block();
        let result = held.map(|held| b.parameter(join, held));
        for (position, &case) in arms.iter().enumerate() {
            let next = (position + 1 < arms.len()).then(|| b.block());
            if let Some((next, shape)) = next.zip(case) {
                // The JIT knows from a test against zero more than from one against the tag.
                match arms[position + 1] {
                    None => b.jump_if(Op::Brfalse, &[tag], next),
                    Some(_) => {
                        let wanted = b.int(shape as i32 + 1);
                        b.jump_if(Op::BneUn, &[tag, wanted], next);
                    }
                }
            }
            let given = arm(self, b, case);
            if b.is_open() {
                b.jump(Edge::new(join, given.filter(|_| result.is_some()).as_slice()));
            }
            b.switch_to(next.unwrap_or(join));
        }
        result
    }

    fn cast(&mut self, mut b: Builder<'_>, inst: Inst) -> Inst {
        let (data, result) = (b.function[inst].clone(), b.function.result(inst).expect("a cast has a result"));
        let (value, passing) = (data.args[0], self.plan.passing(b.program, &data).unwrap_or(0));
        let mut row = self.rows[&value].clone();
        if self.plan.cases[&Node::Value(value)] & !passing != 0 {
            let tag = self.by_case(&mut b, value, Some(Type::INT32), |this, b, case| {
                if let Some(failing) = case.filter(|&shape| passing & bit(shape) == 0 && data.op != Op::Isinst) {
                    let made = this.make(b, value, failing);
                    this.leftovers.made.push(made);
                    b.emit(InstData { args: b.function.result(made).into_iter().collect(), ..data.clone() });
                    return throw_null(b);
                }
                Some(b.int(case.filter(|&shape| passing & bit(shape) != 0).map_or(0, |shape| shape as i32 + 1)))
            });
            row.extend(tag.map(|tag| (Column::Tag, tag)));
        }
        if let Some(real) = row.get_mut(&Column::Real) {
            *real = b.value(InstData { args: [*real].into_iter().collect(), ..data });
        }
        self.rows.insert(result, row);
        b.finish();
        inst
    }

    fn serve(&mut self, mut b: Builder<'_>, inst: Inst, operand: usize, usage: &Usage, fate: Option<&Fate>) {
        let value = b.function[inst].args[operand];
        let (tag, real) = (self.rows[&value][&Column::Tag], self.rows[&value].get(&Column::Real).copied());
        match (usage, fate) {
            (Usage::NullTest, _) => {
                let is_there = real.map_or(tag, |real| {
                    let null = b.null();
                    let is_real = b.op(Op::CgtUn, &[real, null]);
                    b.op(Op::Or, &[tag, is_real])
                });
                let zero = b.int(0);
                b.function.edit(inst, |data| {
                    data.args.iter_mut().for_each(|it| *it = if *it == value { is_there } else { zero })
                });
            }
            (_, Some(Fate::Spread(twin))) => {
                let shape = self.plan.shapes_at(value).next().map_or(0, |it| it.0);
                let parts = self.parts(&mut b, value, shape);
                b.function.edit(inst, |data| {
                    data.args.remove(operand);
                    data.args.insert_many(operand, parts);
                    (data.op, data.immediate) = (Op::Call, Immediate::Ref(Ref::Method(twin.clone().into())));
                });
            }
            (_, Some(Fate::Returned(packing))) => {
                self.by_case(&mut b, value, None, |this, b, case| {
                    let parts = case.map(|shape| (&this.plan.shapes[shape], this.parts(b, value, shape)));
                    let packed = packing.pack(b, parts.as_ref().map(|(shape, parts)| (*shape, &parts[..])));
                    b.ret(Some(packed));
                    None
                });
                end_unreached(b, inst);
            }
            (_, Some(Fate::Made)) => {
                let held = self.static_type(b.function, value);
                let object = self.by_case(&mut b, value, Some(held), |this, b, case| {
                    let Some(shape) = case else { return real.or_else(|| Some(b.null())) };
                    let made = this.make(b, value, shape);
                    this.leftovers.made.push(made);
                    b.function.result(made)
                });
                b.function.edit(inst, |data| data.args[operand] = object.expect("the arms give an object"));
                b.finish();
            }
            _ => self.serve_by_case(b, inst, usage),
        }
    }

    fn static_type(&self, function: &Function, value: Value) -> Type {
        self.plan.only_shape(value).map_or(function.type_of(value), |shape| &shape.class).clone()
    }

    fn serve_by_case(&mut self, mut b: Builder<'_>, inst: Inst, usage: &Usage) {
        if !matches!(usage, Usage::Applied(_)) {
            b.function.demote_tail_call(inst);
        }
        let data = b.function[inst].clone();
        let (value, result) = (data.args[0], b.function.result(inst).filter(|&result| b.function.is_used(result)));
        let real = self.rows[&value].get(&Column::Real).copied();
        let again = |b: &mut Builder<'_>, object: Value| {
            let mut data = data.clone();
            data.args[0] = object;
            let inst = b.emit(data);
            b.function.result(inst)
        };
        let held = result.map(|result| b.function.type_of(result).clone());
        let given = self.by_case(&mut b, value, held, |this, b, case| match (case, usage) {
            (None, _) => match real {
                Some(real) => again(b, real),
                None => throw_null(b),
            },
            (Some(shape), Usage::Field(access)) => match this.plan.shapes[shape].field(&access.name)? {
                Content::Number(number) => Some(b.int(number)),
                Content::Part(part) if access.is_write => {
                    b.store(this.shared[part], data.args[1]);
                    None
                }
                Content::Part(part) => Some(this.parts(b, value, shape)[part]),
            },
            (Some(shape), Usage::Applied(_)) => {
                let made = this.make(b, value, shape);
                this.leftovers.applied.push(made);
                again(b, b.function.result(made)?)
            }
            _ => None,
        });
        if data.is_tail_call() {
            end_unreached(b, inst)
        } else {
            b.replace(inst, given);
        }
    }
}

/// Every arm has ended, so neither their join nor the terminator that they replace is reached.
fn end_unreached(mut b: Builder<'_>, terminator: Inst) {
    throw_null(&mut b);
    let block = b.function.block_of(terminator);
    b.function.remove_block(block);
}
