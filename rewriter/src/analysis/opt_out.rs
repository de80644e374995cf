//! The methods that the user wants left alone.

use rustc_hash::FxHashSet;
use wildmatch::WildMatch;

use crate::error::Result;
use crate::il::Operand;
use crate::metadata::flags::ImplFlags;
use crate::metadata::{Table, Token, col};
use crate::model::{MethodId, ModuleId, Program, TypeId};

const ATTRIBUTE: &str = "DoNotWeaveAttribute";

pub(crate) struct OptOut {
    /// By MethodDef row of the input.
    methods: Vec<bool>,
}

impl OptOut {
    pub fn new(program: &Program, patterns: &[String]) -> Result<Self> {
        let metadata = &program.main().metadata;
        let mut marked: FxHashSet<Token> = program.bearers_of(ModuleId::MAIN, ATTRIBUTE).into_iter().collect();
        let everything = [Table::Assembly, Table::Module].iter().any(|&table| marked.contains(&Token::new(table, 1)));
        for row in metadata.rows(Table::MethodSemantics) {
            if marked.contains(&metadata.token(col::method_semantics::ASSOCIATION, row)) {
                marked.insert(Token::new(Table::MethodDef, metadata.get(col::method_semantics::METHOD, row)));
            }
        }
        let patterns: Vec<WildMatch> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let matches = |names: &dyn Fn() -> [String; 2]| {
            !patterns.is_empty() && names().iter().any(|name| patterns.iter().any(|pattern| pattern.matches(name)))
        };
        for id in program.types(ModuleId::MAIN) {
            if matches(&|| [program.type_source_name(id), program.type_full_name(id)]) {
                marked.insert(id.token());
            }
        }
        let is_named = |&id: &MethodId| {
            everything
                || program.impl_flags(id).contains(ImplFlags::NO_OPTIMIZATION)
                || matches(&|| [program.source_name(id), program.il_name(id)])
                || (!marked.is_empty()
                    && (marked.contains(&id.token())
                        || program.self_and_enclosing(program.owner(id)).any(|class| marked.contains(&class.token()))))
        };
        let mut opted = Self { methods: vec![everything; metadata.rows(Table::MethodDef).end as usize] };
        opted.cover(program, program.all_methods(ModuleId::MAIN).filter(is_named).collect())?;
        Ok(opted)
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
        let classes = program.self_and_enclosing(program.owner(id)).map(TypeId::token);
        classes
            .chain([id.token(), Token::new(Table::Assembly, 1)])
            .any(|owner| program.has_attribute(id.module, owner, ATTRIBUTE))
    }
}

/// No source can spell these names: F# puts `@` in those that it makes up, and C# starts them with `<`.
fn is_generated(name: &str) -> bool {
    name.contains('@') || (name.starts_with('<') && !name.starts_with("<Module>"))
}
