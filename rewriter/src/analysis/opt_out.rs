//! The methods that the user wants left alone.
//!
//! A method is covered if it is `NoOptimization`, or if it, its property or event, a type around it or its assembly
//! matches a pattern or has an attribute named `DoNotWeaveAttribute`. So is what the compiler split off from it:
//! closures, inner functions and state machines.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use wildmatch::WildMatch;

use crate::error::Result;
use crate::il::Operand;
use crate::metadata::flags::ImplFlags;
use crate::metadata::{Table, Token, col};
use crate::model::{MethodId, ModuleId, Program, TypeId};

const ATTRIBUTE: &str = "DoNotWeaveAttribute";

pub(crate) struct OptOut {
    patterns: Vec<WildMatch>,
    /// By MethodDef row of the input.
    methods: Vec<bool>,
}

impl OptOut {
    pub fn new(program: &Program, patterns: &[String]) -> Result<Self> {
        let mut marked: FxHashSet<Token> = program.bearers_of(ModuleId::MAIN, ATTRIBUTE).into_iter().collect();
        let everything = whole_assembly().any(|token| marked.contains(&token));
        let rows = program.main().metadata.rows(Table::MethodDef);
        let patterns = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let mut opted = Self { patterns, methods: vec![everything; rows.end as usize] };
        if !marked.is_empty() || !opted.patterns.is_empty() {
            opted.mark_accessors_and_types(program, &mut marked);
        }
        let is_named = |&id: &MethodId| {
            program.impl_flags(id).contains(ImplFlags::NO_OPTIMIZATION)
                || opted.matches_method(program, id)
                || (!marked.is_empty() && self_and_types(program, id).any(|token| marked.contains(&token)))
        };
        let named = rows.into_par_iter().map(MethodId::in_main).filter(is_named).collect();
        opted.cover(program, named)?;
        Ok(opted)
    }

    fn matches(&self, names: impl FnOnce() -> [String; 2]) -> bool {
        !self.patterns.is_empty()
            && names().iter().any(|name| self.patterns.iter().any(|pattern| pattern.matches(name)))
    }

    fn matches_method(&self, program: &Program, id: MethodId) -> bool {
        self.matches(|| [program.source_name(id), program.il_name(id)])
    }

    fn matches_type(&self, program: &Program, id: TypeId) -> bool {
        self.matches(|| [program.type_source_name(id), program.type_full_name(id)])
    }

    fn mark_accessors_and_types(&self, program: &Program, marked: &mut FxHashSet<Token>) {
        let metadata = &program.main().metadata;
        // A top-level value is a property. Start-up code builds its closures, which only their name ties to it.
        let mut values = FxHashSet::default();
        for row in metadata.rows(Table::MethodSemantics) {
            let accessor = MethodId::in_main(metadata.get(col::method_semantics::METHOD, row));
            let name = || property_name(program, accessor);
            if marked.contains(&metadata.token(col::method_semantics::ASSOCIATION, row))
                || self.matches(|| [name(), program.il_name(accessor)])
            {
                marked.insert(accessor.token());
                values.insert(name());
            }
        }
        let is_marked = |&id: &TypeId| {
            let is_of_value =
                || is_generated(program.type_simple_name(id)) && values.contains(&program.type_source_name(id));
            self.matches_type(program, id) || (!values.is_empty() && is_of_value())
        };
        let types = metadata.rows(Table::TypeDef).into_par_iter().map(TypeId::in_main);
        marked.par_extend(types.filter(is_marked).map(TypeId::token));
    }

    /// Marks the methods, and the closures and inner functions that the compiler split off from them.
    fn cover(&mut self, program: &Program, mut pending: Vec<MethodId>) -> Result<()> {
        let mut covered_types = FxHashSet::<TypeId>::default();
        while let Some(id) = pending.pop() {
            if self.methods.get_mut(id.row as usize).is_none_or(|covered| std::mem::replace(covered, true)) {
                continue;
            }
            let Some(body) = program.raw_body(id)? else { continue };
            let scanned = body.scan(|_, _, operand| {
                let Operand::Ref(token) = operand else { return };
                let Some(class) = program.own_type_in(token) else { return };
                if is_generated(program.type_simple_name(class)) && covered_types.insert(class) {
                    pending.extend(program.methods(class));
                } else if is_generated(program.member_name(ModuleId::MAIN, token)) {
                    pending.extend(
                        program.resolve_uninstantiated(ModuleId::MAIN, token).ok().and_then(|method| method.definition),
                    );
                }
            });
            scanned.map_err(|error| program.blame(id, error))?;
        }
        Ok(())
    }

    /// Whether the method may be neither changed nor copied.
    pub fn covers(&self, program: &Program, id: MethodId) -> bool {
        if id.is_in_main() {
            return self.methods.get(id.row as usize).copied().unwrap_or(false);
        }
        self.matches_method(program, id)
            || program.self_and_enclosing(program.owner(id)).any(|class| self.matches_type(program, class))
            || (self_and_types(program, id).chain(whole_assembly()))
                .any(|owner| program.has_attribute(id.module, owner, ATTRIBUTE))
    }
}

fn property_name(program: &Program, accessor: MethodId) -> String {
    let member = program.method_name(accessor).split_once('_').map_or("", |(_, member)| member);
    format!("{}.{member}", program.type_source_name(program.owner(accessor)))
}

/// All that a pattern can match in the main module.
pub(crate) fn names(program: &Program) -> Vec<String> {
    let metadata = &program.main().metadata;
    let types = program.types(ModuleId::MAIN).flat_map(|id| [program.type_source_name(id), program.type_full_name(id)]);
    let methods = program.all_methods(ModuleId::MAIN).flat_map(|id| [program.source_name(id), program.il_name(id)]);
    let accessors = metadata.rows(Table::MethodSemantics).map(|row| metadata.get(col::method_semantics::METHOD, row));
    types.chain(methods).chain(accessors.map(|row| property_name(program, MethodId::in_main(row)))).collect()
}

fn whole_assembly() -> impl Iterator<Item = Token> {
    [Table::Assembly, Table::Module].map(|table| Token::new(table, 1)).into_iter()
}

fn self_and_types(program: &Program, id: MethodId) -> impl Iterator<Item = Token> {
    program.self_and_enclosing(program.owner(id)).map(TypeId::token).chain([id.token()])
}

/// No source can spell these names: F# puts `@` in those that it makes up, and C# starts them with `<`.
fn is_generated(name: &str) -> bool {
    name.contains('@') || (name.starts_with('<') && !name.starts_with("<Module>"))
}
