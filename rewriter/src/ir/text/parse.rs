//! Reads a function from text. Values, blocks, variables and regions may have any names.

use rustc_hash::FxHashMap;

use super::names::Names;
use super::tokens::{Parsed, Tokens};
use crate::il::{Op, OperandKind};
use crate::ir::instruction::Prefixes;
use crate::ir::validate::validate;
use crate::ir::{Block, Builder, Edge, Function, Immediate, InstData, Region, RegionData, RegionKind, Slot, Value};
use crate::model::{Ref, Type};

/// Names with their types.
type Parameters = Vec<(String, Type)>;

fn parameters(names: &Names<'_>, tokens: &mut Tokens<'_>) -> Parsed<Parameters> {
    tokens.list("(", ")", |tokens| {
        let name = tokens.name()?;
        tokens.expect(":")?;
        Ok((name, names.read_type(tokens)?))
    })
}

/// The first line of a function: its arguments, and the type of its result.
pub(crate) fn header(names: &Names<'_>, mut tokens: Tokens<'_>) -> Parsed<(Parameters, Type)> {
    let arguments = parameters(names, &mut tokens)?;
    tokens.expect("->")?;
    Ok((arguments, names.read_type(&mut tokens)?))
}

pub(crate) fn parse(names: &Names<'_>, text: &str) -> Parsed<Function> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let (arguments, result) = header(names, Tokens(lines.next().unwrap_or_default()))?;
    let function = Function::new(arguments.iter().map(|it| it.1.clone()), result);
    let values = arguments.into_iter().map(|it| it.0).zip(function.arguments().iter().copied()).collect();
    let (blocks, slots, regions, code) = Default::default();
    let mut parser = Parser { names, last: function.entry(), function, values, blocks, slots, regions, code };
    let at = |line: &str, fault: String| format!("in `{line}`: {fault}");
    lines.try_for_each(|line| parser.declaration(line).map_err(|fault| at(line, fault)))?;

    // Along the edges, so that a value is made before it is used.
    let mut pending = vec![parser.function.entry()];
    while let Some(block) = pending.pop() {
        let Some(lines) = parser.code.remove(&block) else { continue };
        lines
            .into_iter()
            .try_for_each(|line| parser.inst(block, &mut Tokens(line)).map_err(|fault| at(line, fault)))?;
        pending.extend(parser.function.successors(block));
    }
    if let Some(lines) = parser.code.values().next() {
        return Err(at(lines[0], "nothing leads here".to_owned()));
    }
    validate(&parser.function).map(|()| parser.function)
}

struct Parser<'a> {
    names: &'a Names<'a>,
    function: Function,
    values: FxHashMap<String, Value>,
    blocks: FxHashMap<String, Block>,
    slots: FxHashMap<String, Slot>,
    regions: FxHashMap<String, Region>,
    /// The lines that are still to be read.
    code: FxHashMap<Block, Vec<&'a str>>,
    last: Block,
}

fn known<T: Copy>(all: &FxHashMap<String, T>, tokens: &mut Tokens<'_>) -> Parsed<T> {
    let name = tokens.name()?;
    all.get(&name).copied().ok_or_else(|| format!("`{name}` is not known here"))
}

impl<'a> Parser<'a> {
    fn inside(&self, tokens: &mut Tokens<'_>) -> Parsed<Option<Region>> {
        let region = tokens.take("in").then(|| known(&self.regions, tokens)).transpose()?;
        tokens.expect(":").map(|()| region)
    }

    fn declaration(&mut self, line: &'a str) -> Parsed<()> {
        let tokens = &mut Tokens(line);
        if tokens.take("var") {
            let name = tokens.name()?;
            tokens.expect(":")?;
            self.slots.insert(name, self.function.add_slot(self.names.read_type(tokens)?));
        } else if tokens.take("region") {
            let (name, parent) = (tokens.name()?, self.inside(tokens)?);
            let kind = match &*tokens.name()? {
                "try" => RegionKind::Try,
                "catch" => RegionKind::Catch(self.names.read_type(tokens)?),
                "filter" => RegionKind::Filter,
                "filtered" => RegionKind::Filtered,
                "finally" => RegionKind::Finally,
                "fault" => RegionKind::Fault,
                other => return Err(format!("`{other}` is no kind of region")),
            };
            self.regions.insert(name, self.function.regions.push(RegionData { kind, parent }));
        } else if line.ends_with(':') {
            let (name, parameters) = (tokens.name()?, parameters(self.names, tokens)?);
            let block = self.function.add_block(self.inside(tokens)?);
            self.function.place_after(block, std::mem::replace(&mut self.last, block));
            self.blocks.insert(name, block);
            self.values
                .extend(parameters.into_iter().map(|(name, held)| (name, self.function.add_parameter(block, held))));
        } else {
            self.code.entry(self.last).or_default().push(line);
        }
        Ok(())
    }

    fn operands(&mut self, block: Block, tokens: &mut Tokens<'_>) -> Parsed<Vec<Value>> {
        let mut b = Builder::at_end(self.names.program, &mut self.function, block);
        tokens.list("(", ")", |tokens| match tokens.next_word().parse::<i32>() {
            Ok(_) => Ok(b.int(tokens.number()?)),
            Err(_) if tokens.take("null") => Ok(b.null()),
            Err(_) => known(&self.values, tokens),
        })
    }

    fn inst(&mut self, block: Block, tokens: &mut Tokens<'_>) -> Parsed<()> {
        let mut ahead = *tokens;
        let (mut name, mut held) = (None, None);
        if ahead.name().is_ok() && (ahead.take(":") || ahead.take("=")) {
            name = Some(tokens.name()?);
            held = tokens.take(":").then(|| self.names.read_type(tokens)).transpose()?;
            tokens.expect("=")?;
        }
        let prefixes = Prefixes {
            tail: tokens.take("tail"),
            volatile: tokens.take("volatile"),
            readonly: tokens.take("readonly"),
            unaligned: tokens.take("unaligned").then(|| tokens.number()).transpose()?,
            constrained: tokens.take("constrained").then(|| self.names.read_type(tokens)).transpose()?.map(Into::into),
        };
        let Some(&op) = Op::ALL.iter().find(|op| tokens.take(op.name())) else {
            return tokens.unexpected("an instruction");
        };
        let immediate = self.immediate(op, tokens)?;
        let mut data = InstData { prefixes, ..InstData::new(op, &self.operands(block, tokens)?).with(immediate) };
        while !tokens.is_empty() {
            data.targets.push(Edge::new(known(&self.blocks, tokens)?, &self.operands(block, tokens)?));
            tokens.take(",");
        }
        let mut b = Builder::at_end(self.names.program, &mut self.function, block);
        let inst = if held.is_some() { b.emit_typed(data, held) } else { b.emit(data) };
        self.values.extend(name.zip(self.function.result(inst)));
        Ok(())
    }

    fn immediate(&self, op: Op, tokens: &mut Tokens<'_>) -> Parsed<Immediate> {
        let names = self.names;
        let named = match op.operand_kind() {
            OperandKind::None | OperandKind::Label | OperandKind::Switch => return Ok(Immediate::None),
            OperandKind::Variable => return known(&self.slots, tokens).map(Immediate::Slot),
            _ if op == Op::LdcR4 => return Ok(Immediate::Number((tokens.number::<f32>()?.to_bits() as i32).into())),
            _ if op == Op::LdcR8 => return Ok(Immediate::Number(tokens.number::<f64>()?.to_bits() as i64)),
            OperandKind::Byte | OperandKind::Int32 | OperandKind::Bits64 => {
                return tokens.number().map(Immediate::Number);
            }
            kind if kind == OperandKind::Method || tokens.take("of-method") => {
                Ref::Method(names.read_method(tokens)?.into())
            }
            kind if kind == OperandKind::Field || tokens.take("of-field") => {
                Ref::Field(names.read_field(tokens)?.into())
            }
            OperandKind::String => Ref::Text(tokens.name()?.encode_utf16().collect()),
            OperandKind::Signature => Ref::Signature(names.read_signature(tokens, 0)?.into()),
            _ => Ref::Type(names.read_type(tokens)?.into()),
        };
        Ok(Immediate::Ref(named))
    }
}
