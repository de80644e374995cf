//! Private copies of a function that take or return fields, for a callee that is recursive or too large to inline.

use std::collections::BTreeMap;

use super::state::{Dissolver, Request, Settled, Terms, Twin, check_receiver};
use crate::analysis::escape::{Node, sources};
use crate::analysis::objects::Shape;
use crate::analysis::world::{MAX_GIVERS, returned};
use crate::fsharp::small_functions;
use crate::il::Op;
use crate::ir::{Builder, Function, Inst, Value};
use crate::model::{MethodRef, Type};
use crate::transform::inline::instantiate;
use crate::transform::new_methods::planned;
use crate::transform::signature::{Packing, spread_argument};
use crate::transform::simplify::simplify;

/// For one method, with those that a later one takes the place of.
const MAX_TWINS: usize = 12;
/// Beyond this they cost more to pass than one object does to make.
const MAX_ARGUMENTS: usize = 10;

impl Dissolver<'_> {
    fn request(&self, function: &Function, call: Inst) -> Option<Request> {
        let fresh = || {
            Some(Request { original: self.world.callee(function, call)?, spread: BTreeMap::new(), is_packed: false })
        };
        self.twins.called(function, call).map(|twin| twin.request.clone()).or_else(fresh)
    }

    /// The method to call instead, with the parts of `shape` in the place of an operand.
    pub(super) fn twin_taking(
        &mut self,
        function: &Function,
        call: Inst,
        operand: usize,
        shape: &Shape,
        lives_on: bool,
    ) -> Option<MethodRef> {
        let mut request = self.request(function, call)?;
        let arguments = 0..request.original.signature.argument_count();
        let mut operands = arguments
            .flat_map(|it| request.spread.get(&it).map_or(vec![Some(it)], |(shape, _)| vec![None; shape.parts.len()]));
        let argument = operands.nth(operand)??;
        request.spread.insert(argument, (shape.clone(), lives_on));
        Some(self.twin(request)?.method)
    }

    /// Calls a twin that returns fields. Returns the instructions that make the object again.
    pub(super) fn call_packing_twin(
        &mut self,
        function: &mut Function,
        call: Inst,
        result: Value,
    ) -> Option<Vec<Inst>> {
        let twin = self.twin(Request { is_packed: true, ..self.request(function, call)? })?;
        let (packing, args, class) = (twin.packing?, function[call].args.clone(), function.type_of(result).clone());
        check_receiver(self.world, function, call, true);
        let mut b = Builder::before(self.world.program, function, call);
        let packed = b.get(&twin.method, &args);
        let (object, made) = packing.unpack(&mut b, packed, &class);
        b.replace(call, Some(object));
        Some(made)
    }

    fn twin(&mut self, request: Request) -> Option<Twin> {
        if let Some(known) = self.twins.0.iter().find(|twin| twin.request == request) {
            return Some(known.clone());
        }
        let kept = (self.twins.0.len(), self.new_methods.all.len());
        let twin = (kept.0 < MAX_TWINS).then(|| self.write_twin(request)).flatten();
        if twin.is_none() {
            self.twins.0.truncate(kept.0);
            self.new_methods.all.truncate(kept.1);
        }
        twin
    }

    fn write_twin(&mut self, request: Request) -> Option<Twin> {
        let (program, id) = (self.world.program, request.original.definition?);
        self.world.check_movable(id, self.host).ok()?;
        let mut function = instantiate(program, &request.original).ok()?;
        let spread = request.spread.iter().rev().map(|(&index, (shape, lives_on))| {
            Some((spread_argument(program, &mut function, index, shape)?, *lives_on))
        });
        let joined: Vec<(Inst, bool)> =
            spread.collect::<Option<_>>().filter(|_| function.arguments().len() <= MAX_ARGUMENTS)?;
        let mut packing = None;
        if request.is_packed {
            function.demote_tail_calls();
            let (mut shapes, mut may_be_null) = (Vec::new(), false);
            self.gather_shapes(&function, &mut vec![request.original.clone()], &mut shapes, &mut may_be_null)?;
            packing = Some(Packing::new(program, shapes, may_be_null)?);
        }
        let name = self.new_methods.name_of_copy(&program.short_name(id));
        let class = std::mem::replace(&mut function.result_type, Type::VOID);
        function.result_type = packing.as_ref().map_or(class, |packing| packing.held.clone());
        let twin = Twin { request: request.clone(), method: planned(&name, &function), packing };
        self.twins.0.push(twin.clone());

        let (mut settled, terms) =
            (Settled::default(), Terms { is_stand_in: false, packing: twin.packing.as_ref(), nesting: 0 });
        for (made, is_stand_in) in joined {
            if !function.is_removed(made) {
                self.attempt(&mut function, &mut settled, vec![made], Terms { is_stand_in, ..terms }).ok()?;
            }
        }
        if let Some(packing) = &twin.packing {
            self.pack_returns(&mut function, &mut settled, packing, terms)?;
        }
        simplify(program, &mut function);
        self.dissolve_all(&mut function, |_, _| true);
        self.new_methods.add(name, function, Some(request.original));
        Some(twin)
    }

    fn pack_returns(
        &mut self,
        function: &mut Function,
        settled: &mut Settled,
        packing: &Packing,
        terms: Terms<'_>,
    ) -> Option<()> {
        let is_unpacked = |function: &Function, ret: Inst| {
            function[ret].op == Op::Ret && *function.type_of(function[ret].args[0]) != packing.held
        };
        while let Some(ret) = { function.all_insts().find(|&inst| is_unpacked(function, inst)) } {
            let given = function[ret].args[0];
            let all = sources(function, vec![Node::Value(given)]);
            if all.iter().all(|&value| function.is_null(value)) && packing.allows_null() {
                let packed = packing.pack(&mut Builder::before(self.world.program, function, ret), None);
                function.edit(ret, |data| data.args[0] = packed);
                continue;
            }
            let root = all
                .into_iter()
                .filter_map(|value| function.producer(value))
                .find(|&inst| self.is_source(function, inst))?;
            self.attempt(function, settled, vec![root], terms).ok()?;
        }
        function.all_insts().all(|inst| !function[inst].is_tail_call()).then_some(())
    }

    /// Every shape that the function can return. `None` if it can return an object that it did not make.
    fn gather_shapes(
        &self,
        function: &Function,
        open: &mut Vec<MethodRef>,
        shapes: &mut Vec<Shape>,
        may_be_null: &mut bool,
    ) -> Option<()> {
        let program = self.world.program;
        for value in returned(function) {
            let inst = function.producer(value)?;
            if function.is_null(value) {
                *may_be_null = true;
            } else if let Some(shape) = Shape::of(program, &function[inst]) {
                shapes.extend((!shapes.contains(&shape)).then_some(shape));
            } else if let Some(mut code) = small_functions::model(program, function[inst].callee()?, None) {
                code.demote_tail_calls();
                self.gather_shapes(&code, open, shapes, may_be_null)?;
            } else if let Some(callee) =
                Some(self.world.callee(function, inst)?).filter(|callee| !open.contains(callee))
            {
                let mut code = instantiate(program, &callee).ok().filter(|_| open.len() <= MAX_GIVERS)?;
                code.demote_tail_calls();
                open.push(callee);
                self.gather_shapes(&code, open, shapes, may_be_null)?;
            }
        }
        Some(())
    }
}
