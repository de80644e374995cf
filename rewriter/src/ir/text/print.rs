//! Writes a function as text. All is numbered in the order that it is written, whatever edits came before.

use super::names::Names;
use super::tokens::quoted;
use crate::il::Op;
use crate::ir::typing::result_type;
use crate::ir::{Block, Function, Immediate, Inst, Region, RegionKind, Slot, Table, Value};
use crate::model::Ref;

struct Printer<'a> {
    names: &'a Names<'a>,
    function: &'a Function,
    values: Table<Value, String>,
    blocks: Table<Block, usize>,
    slots: Vec<Slot>,
}

/// These are written where they are used.
fn literal(function: &Function, inst: Inst) -> Option<String> {
    match function[inst].op {
        Op::Ldnull => Some("null".to_owned()),
        Op::LdcI4 => function[inst].number().map(|number| number.to_string()),
        _ => None,
    }
}

pub(crate) fn print(names: &Names<'_>, function: &Function) -> String {
    let (values, blocks) = (function.per_value(String::new()), function.per_block(0));
    let mut printer = Printer { names, function, values, blocks, slots: Vec::new() };
    printer.number();
    let mut lines =
        vec![format!("{} -> {}", printer.parameters(function.entry()), names.show_type(&function.result_type))];
    for (number, &slot) in printer.slots.iter().enumerate() {
        lines.push(format!("    var s{number}: {}", names.show_type(&function.slots[slot].held)));
    }
    let inside = |region: Option<Region>| region.map(|it| format!(" in {it:?}")).unwrap_or_default();
    for (region, data) in function.regions.iter() {
        let kind = match &data.kind {
            RegionKind::Catch(class) => format!("catch {}", names.show_type(class)),
            other => format!("{other:?}").to_lowercase(),
        };
        lines.push(format!("    region {region:?}{}: {kind}", inside(data.parent)));
    }
    for block in function.blocks() {
        if block != function.entry() {
            let parameters = Some(printer.parameters(block)).filter(|it| it != "()").unwrap_or_default();
            lines.push(format!("  b{}{parameters}{}:", printer.blocks[block], inside(function.region_of(block))));
        }
        let shown = function.insts(block).filter(|&inst| literal(function, inst).is_none());
        lines.extend(shown.map(|inst| format!("    {}", printer.inst(inst))));
    }
    lines.join("\n") + "\n"
}

impl Printer<'_> {
    fn number(&mut self) {
        let (function, mut numbers) = (self.function, 0..);
        let mut next = || format!("v{}", numbers.next().unwrap_or(0));
        for (number, block) in function.blocks().enumerate() {
            self.blocks[block] = number;
            function.parameters(block).iter().for_each(|&parameter| self.values[parameter] = next());
            for inst in function.insts(block) {
                if let Some(result) = function.result(inst) {
                    self.values[result] = literal(function, inst).unwrap_or_else(&mut next);
                }
                self.slots.extend(function[inst].slot().filter(|slot| !self.slots.contains(slot)));
            }
        }
    }

    fn parameters(&self, block: Block) -> String {
        let typed = |&it: &Value| format!("{}: {}", self.values[it], self.names.show_type(self.function.type_of(it)));
        format!("({})", self.function.parameters(block).iter().map(typed).collect::<Vec<_>>().join(", "))
    }

    fn operands(&self, values: &[Value]) -> String {
        let names: Vec<&str> = values.iter().map(|&value| &*self.values[value]).collect();
        if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
    }

    fn inst(&self, inst: Inst) -> String {
        let (function, names, data) = (self.function, self.names, &self.function[inst]);
        let result = function.result(inst).map(|value| match function.type_of(value) {
            plain if Some(plain) == result_type(names.program, function, data).as_ref() => {
                format!("{} =", self.values[value])
            }
            held => format!("{}: {} =", self.values[value], names.show_type(held)),
        });
        let (prefixes, flag) = (&data.prefixes, |is_set: bool, word: &str| is_set.then(|| word.to_owned()));
        let words = [
            result,
            flag(prefixes.tail, "tail"),
            flag(prefixes.volatile, "volatile"),
            flag(prefixes.readonly, "readonly"),
            prefixes.unaligned.map(|alignment| format!("unaligned {alignment}")),
            prefixes.constrained.as_ref().map(|named| format!("constrained {}", names.show_type(named))),
            Some(data.op.name().to_owned()),
            self.immediate(inst),
        ];
        let head = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let targets =
            data.targets.iter().map(|edge| format!(" b{}{}", self.blocks[edge.block], self.operands(&edge.args)));
        format!("{head}{}{}", self.operands(&data.args), targets.collect::<Vec<_>>().join(","))
    }

    fn immediate(&self, inst: Inst) -> Option<String> {
        let (names, data) = (self.names, &self.function[inst]);
        let kind = |word| if data.op == Op::Ldtoken { word } else { "" };
        Some(match &data.immediate {
            Immediate::None => return None,
            &Immediate::Number(bits) if data.op == Op::LdcR4 => format!("{:?}", f32::from_bits(bits as u32)),
            &Immediate::Number(bits) if data.op == Op::LdcR8 => format!("{:?}", f64::from_bits(bits as u64)),
            Immediate::Number(number) => number.to_string(),
            Immediate::Slot(slot) => format!("s{}", self.slots.iter().position(|it| it == slot)?),
            Immediate::Ref(Ref::Method(method)) => format!("{}{}", kind("of-method "), names.show_method(method)),
            Immediate::Ref(Ref::Field(field)) => format!("{}{}", kind("of-field "), names.show_field(field)),
            Immediate::Ref(Ref::Type(named)) => names.show_type(named),
            Immediate::Ref(Ref::Signature(signature)) => names.show_signature(signature),
            Immediate::Ref(text) => quoted(&String::from_utf16_lossy(&names.program.text_of(text)?)),
        })
    }
}
