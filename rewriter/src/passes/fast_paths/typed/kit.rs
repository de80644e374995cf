//! The methods and classes that typed comparisons share. They are planned first, and added once all are known.

use rustc_hash::FxHashMap;

use crate::Pass;
use crate::error::Result;
use crate::il::Op;
use crate::ir::{Builder, Function, Value, lower};
use crate::metadata::flags::{FieldFlags, ImplFlags, MethodFlags, TypeFlags};
use crate::model::{
    Code, GenericParameter, Instr, MethodId, MethodRef, NewMethod, NewType, Program, Signature, Type, Types,
};
use crate::rules::{Book, COMPARISONS, Support};
use crate::transform::simplify::simplify;

/// Estimates of what a method adds to the assembly.
const METHOD_BYTES: usize = 48;
const INSTRUCTION_BYTES: usize = 3;
const SPECIAL: MethodFlags = MethodFlags::SPECIAL_NAME.union(MethodFlags::RT_SPECIAL_NAME).union(MethodFlags::ASSEMBLY);

/// A class whose methods each hand on to a helper, with the one field first if there is one.
pub(super) struct Class {
    pub base: Type,
    pub interfaces: Vec<Type>,
    pub state: Option<Type>,
    /// By the name of the method that is implemented.
    pub methods: Vec<(&'static str, MethodRef)>,
}

enum Part {
    Helper(ImplFlags, Code),
    /// It makes an object of the class.
    Maker(Class),
    /// It does nothing, but the first call runs this.
    Trigger(MethodRef),
}

/// A helper's type parameters are the `!!n` in its signature.
#[derive(Default)]
pub(super) struct Kit {
    known: FxHashMap<(String, Signature), Option<MethodRef>>,
    parts: Vec<(MethodRef, Part)>,
    pub bytes: usize,
}

impl Kit {
    /// A static method. There is one for each stem and signature.
    pub fn helper(
        &mut self,
        program: &Program,
        (stem, flags): (&str, ImplFlags),
        parameters: &[Type],
        result: &Type,
        write: impl FnOnce(&mut Self, &mut Builder<'_>, &[Value]) -> Option<()>,
    ) -> Option<MethodRef> {
        self.plan(stem, parameters, result, |kit| {
            let mut function = Function::new(parameters.to_vec(), result.clone());
            let (entry, arguments) = (function.entry(), function.arguments().to_vec());
            write(kit, &mut Builder::at_end(program, &mut function, entry), &arguments)?;
            simplify(program, &mut function);
            let code = lower(program, &function).ok().filter(|code| can_hold(program, code))?;
            kit.bytes += code.instructions.len() * INSTRUCTION_BYTES;
            Some(Part::Helper(flags, code))
        })
    }

    /// The static method that makes an object from its state, and gives it as a `result`.
    pub fn class(&mut self, stem: &str, result: &Type, class: Class) -> Option<MethodRef> {
        self.plan(stem, &Vec::from_iter(class.state.clone()), result, |kit| {
            kit.bytes += (class.methods.len() + 2) * METHOD_BYTES;
            Some(Part::Maker(class))
        })
    }

    /// A method whose first call runs `initializer`, and which costs nothing afterwards.
    pub fn once(&mut self, initializer: MethodRef) -> Option<MethodRef> {
        self.plan(&format!("Once{}", initializer.name), &[], &Type::VOID, |_| Some(Part::Trigger(initializer)))
    }

    fn plan(
        &mut self,
        stem: &str,
        parameters: &[Type],
        result: &Type,
        make: impl FnOnce(&mut Self) -> Option<Part>,
    ) -> Option<MethodRef> {
        let key = (stem.to_owned(), Signature::of_static(parameters.to_vec(), result.clone()));
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let planned = make(self).map(|part| {
            let own = (0..generic_count(&key.1)).map(Type::MethodParameter).collect();
            let method = MethodRef::planned(&format!("{stem}@{}", self.parts.len() + 1), key.1.clone(), own);
            self.bytes += METHOD_BYTES;
            self.parts.push((method.clone(), part));
            method
        });
        self.known.insert(key, planned.clone());
        planned
    }

    /// Adds what these helpers lead to. Planned calls then reach it.
    pub fn install<'a>(mut self, book: &mut Book<'_>, wanted: impl Iterator<Item = &'a MethodRef>) -> Result<()> {
        let mut names: rustc_hash::FxHashSet<_> = wanted.map(|method| method.name.clone()).collect();
        // Each comes after all that it calls.
        self.parts.reverse();
        self.parts.retain(|(method, part)| {
            let is_wanted = names.contains(&method.name);
            names.extend(part.callees().into_iter().filter(|_| is_wanted).map(|callee| callee.name.clone()));
            is_wanted
        });
        self.parts.reverse();
        if self.parts.is_empty() {
            return Ok(());
        }
        book.add_support(Pass::FastPaths, |support| {
            support.program().add_type(NewType::static_class(COMPARISONS.to_owned(), None))?;
            let mut ids = Vec::new();
            for (method, part) in &self.parts {
                let flags = if let Part::Helper(flags, _) = part { *flags } else { ImplFlags::empty() };
                ids.push(declare(support.program(), &method.name, flags, &method.signature)?);
                support.publish(&method.name, ids[ids.len() - 1]);
            }
            self.parts.into_iter().zip(ids).try_for_each(|((method, part), id)| {
                let code = match part {
                    Part::Helper(_, code) => code,
                    Part::Maker(class) => add_class(support, &method, class)?,
                    Part::Trigger(initializer) => add_trigger(support, &method, initializer)?,
                };
                support.set_code(id, code)
            })
        })
    }
}

impl Part {
    fn callees(&self) -> Vec<&MethodRef> {
        match self {
            Self::Helper(_, code) => code.instructions.iter().filter_map(|it| Some(&**it.method()?)).collect(),
            Self::Maker(class) => class.methods.iter().map(|(_, helper)| helper).collect(),
            Self::Trigger(initializer) => vec![initializer],
        }
    }
}

fn can_hold(program: &Program, code: &Code) -> bool {
    code.references().all(|named| program.can_name(None, named))
        && code.locals.iter().all(|it| program.can_name_type(None, it))
}

fn generic_count(signature: &Signature) -> u32 {
    let mut count = 0;
    for named in signature.types() {
        named.any(&mut |part| {
            count = if let Type::MethodParameter(index) = part { count.max(index + 1) } else { count };
            false
        });
    }
    count
}

fn unconstrained(count: u32) -> Vec<GenericParameter> {
    (0..count).map(|index| GenericParameter { name: format!("T{index}"), flags: 0, constraints: Vec::new() }).collect()
}

fn declare(program: &mut Program, name: &str, impl_flags: ImplFlags, signature: &Signature) -> Result<MethodId> {
    program.add_method(NewMethod {
        name: name.to_owned(),
        impl_flags,
        signature: signature.clone(),
        generic_parameters: unconstrained(signature.generic_count),
        parameter_names: Vec::new(),
    })
}

fn add_member(
    support: &mut Support<'_, '_>,
    (name, flags): (&str, MethodFlags),
    signature: &Signature,
    mut code: Vec<Instr>,
) -> Result<MethodId> {
    let id = declare(support.program(), name, ImplFlags::empty(), signature)?;
    support.program().redeclare_method(id, flags, signature)?;
    code.push(Instr::plain(Op::Ret));
    support.set_code(id, Code::new(code)).map(|()| id)
}

fn arguments(range: std::ops::Range<usize>) -> impl Iterator<Item = Instr> {
    range.map(|index| Instr::on_variable(Op::Ldarg, index as u16))
}

/// Returns the code of its maker. The class has the maker's type parameters.
fn add_class(support: &mut Support<'_, '_>, maker: &MethodRef, class: Class) -> Result<Code> {
    let own: Types = (0..maker.signature.generic_count).map(Type::TypeParameter).collect();
    let generics = crate::model::Generics { of_type: &[], of_method: &own };
    let (program, base) = (support.program(), class.base.substitute(generics));
    let id = program.add_type(NewType {
        flags: TypeFlags::SEALED | TypeFlags::BEFORE_FIELD_INIT,
        base: base.clone(),
        ..NewType::static_class(format!("{COMPARISONS}{}", maker.name), None)
    })?;
    program.add_generic_parameters(id.token(), &unconstrained(maker.signature.generic_count))?;
    class.interfaces.iter().try_for_each(|interface| program.add_interface(&interface.substitute(generics)))?;
    let state = Vec::from_iter(class.state.map(|held| held.substitute(generics)));
    let mut field = None;
    for held in &state {
        let added = program.add_field("state", FieldFlags::ASSEMBLY | FieldFlags::INIT_ONLY, held)?;
        field = Some(program.field(added)?.with_owner(Type::class(id, own.clone())));
    }

    let mut code = Vec::from_iter(arguments(0..1));
    code.push(Instr::on_method(Op::Call, MethodRef::of_instance(&base, ".ctor", &[], Type::VOID)));
    code.extend(field.iter().flat_map(|field| arguments(0..2).chain([Instr::on_field(Op::Stfld, field.clone())])));
    let constructor =
        add_member(support, (".ctor", SPECIAL), &Signature::of_instance(state.clone(), Type::VOID), code)?;
    for (name, helper) in class.methods {
        let helper = helper.substitute(generics);
        let Signature { parameters, result, .. } = helper.instantiated();
        let signature = Signature::of_instance(parameters[state.len()..].to_vec(), result);
        let state = field.iter().flat_map(|field| arguments(0..1).chain([Instr::on_field(Op::Ldfld, field.clone())]));
        let code = state.chain(arguments(1..signature.argument_count())).chain([Instr::on_method(Op::Call, helper)]);
        let flags = MethodFlags::PUBLIC | MethodFlags::VIRTUAL | MethodFlags::HIDE_BY_SIG;
        add_member(support, (name, flags), &signature, code.collect())?;
    }
    let constructor = support
        .program()
        .method(constructor)?
        .with_generics(Type::class(id, maker.arguments.clone()), Types::default());
    let made = [Instr::on_method(Op::Newobj, constructor), Instr::plain(Op::Ret)];
    Ok(Code::new(arguments(0..state.len()).chain(made).collect()))
}

/// Returns the code of the trigger.
fn add_trigger(support: &mut Support<'_, '_>, trigger: &MethodRef, initializer: MethodRef) -> Result<Code> {
    // Without `beforefieldinit`, the initialiser runs exactly at the first call.
    let class = NewType::static_class(format!("{COMPARISONS}{}", trigger.name), None);
    support.program().add_type(NewType { flags: class.flags.difference(TypeFlags::BEFORE_FIELD_INIT), ..class })?;
    let initialise = vec![Instr::on_method(Op::Call, initializer)];
    add_member(support, (".cctor", SPECIAL | MethodFlags::STATIC), &trigger.signature, initialise)?;
    let touch =
        add_member(support, ("Touch", MethodFlags::ASSEMBLY | MethodFlags::STATIC), &trigger.signature, Vec::new())?;
    Ok(Code::new(vec![Instr::on_method(Op::Call, support.program().method(touch)?.clone()), Instr::plain(Op::Ret)]))
}
