//! The static fields in which a module's top-level code parks what a function would keep in variables.

use rustc_hash::FxHashMap;

use crate::il::Op;
use crate::ir::InstData;
use crate::metadata::flags::Access;
use crate::model::{FieldId, MethodId, ModuleId, Program, Type};

#[derive(Default)]
pub(crate) struct Temporaries {
    fields: FxHashMap<MethodId, FieldId>,
    /// For those getters and fields, and the fields that hold a closure: no fewer than the instructions that name them.
    mentions: FxHashMap<u32, usize>,
}

impl Temporaries {
    /// Those of the types that are `wanted`.
    pub fn find(program: &Program, wanted: impl Fn(&Type) -> bool) -> Self {
        let getters =
            program.all_methods(ModuleId::MAIN).filter_map(|id| Some((id, parked_field(program, id, &wanted)?)));
        let mut found = Self { fields: getters.collect(), ..Self::default() };
        if found.fields.is_empty() {
            return found;
        }
        let fields = program.types(ModuleId::MAIN).flat_map(|class| program.fields(class));
        let tokens = found.fields.keys().map(|getter| getter.token()).chain(fields.map(FieldId::token));
        found.mentions = tokens.map(|token| (token.0, 0)).collect();
        for body in program.all_methods(ModuleId::MAIN).filter_map(|id| program.raw_body(id).ok()?) {
            for bytes in body.code.windows(4).filter(|bytes| matches!(bytes[3], 0x04 | 0x06)) {
                let token = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
                found.mentions.entry(token).and_modify(|count| *count += 1);
            }
        }
        found
    }

    /// The field that the instruction gets, if it alone does so and one other sets it.
    pub fn read_by(&self, data: &InstData) -> Option<FieldId> {
        let getter = data.callee()?.definition?;
        self.field_of(getter).filter(|_| self.is_only_read(getter, 1))
    }

    pub fn field_of(&self, getter: MethodId) -> Option<FieldId> {
        self.fields.get(&getter).copied()
    }

    /// Whether one instruction sets the getter's field, and nothing reads it but so many calls of the getter.
    pub fn is_only_read(&self, getter: MethodId, calls: usize) -> bool {
        self.field_of(getter)
            .is_some_and(|it| self.mentions[&getter.token().0] == calls && self.is_set_and_read_once(it))
    }

    pub fn is_set_and_read_once(&self, field: FieldId) -> bool {
        field.is_in_main() && self.mentions.get(&field.token().0) == Some(&2)
    }
}

pub(crate) fn written_by(data: &InstData) -> Option<FieldId> {
    data.field().filter(|_| data.op == Op::Stsfld)?.definition
}

/// No source can name a property that has `@` in its name.
fn parked_field(program: &Program, getter: MethodId, wanted: impl Fn(&Type) -> bool) -> Option<FieldId> {
    let name = program.method_name(getter);
    if !name.starts_with("get_") || !name.contains('@') || program.method_flags(getter).access() == Access::Public {
        return None;
    }
    let held = &program.signature(getter).ok()?.result;
    let code = wanted(held).then(|| program.code(getter).ok()?)??;
    let [read, _] = code.instructions.as_slice() else { return None };
    let field = read.field().filter(|field| read.op == Op::Ldsfld && field.owner.arguments().is_empty())?;
    field.definition.filter(|id| id.is_in_main())
}
