//! Recognises FSharp.Core's types and methods, and names them for new code.
//!
//! `fsc --standalone` copies FSharp.Core into the assembly. Its types count there as they do in their own file.

use crate::metadata::flags::Access;
use crate::metadata::{Table, col};
use crate::model::{MethodRef, ModuleId, Program, Signature, Type, TypeId, TypeName};

const ASSEMBLY: &str = "FSharp.Core";

/// A type or module of FSharp.Core, by its compiled name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CoreType<'a> {
    pub namespace: &'a str,
    /// The outermost type's name first.
    pub path: &'a [&'a str],
}

impl<'a> CoreType<'a> {
    pub const UNIT: Self = Self::in_core(&["Unit"]);
    pub const LIST: Self = Self::in_collections(&["FSharpList`1"]);

    pub const OPTION: Self = Self::in_core(&["FSharpOption`1"]);
    pub const FUNCTION: Self = Self::in_core(&["FSharpFunc`2"]);

    pub const fn in_core(path: &'a [&'a str]) -> Self {
        Self { namespace: "Microsoft.FSharp.Core", path }
    }

    pub const fn in_collections(path: &'a [&'a str]) -> Self {
        Self { namespace: "Microsoft.FSharp.Collections", path }
    }

    pub const fn in_compiler_services(path: &'a [&'a str]) -> Self {
        Self { namespace: "Microsoft.FSharp.Core.CompilerServices", path }
    }

    pub fn is_named_by(self, program: &Program, name: &TypeName) -> bool {
        program.is_named(name, self.namespace, self.path) && is_in_core(program, name)
    }

    /// Whether `candidate` is this type, with any type arguments.
    pub fn is(self, program: &Program, candidate: &Type) -> bool {
        candidate.name().is_some_and(|name| self.is_named_by(program, name))
    }

    /// This type, for new code. `None` if the FSharp.Core in use was not found, or does not offer it.
    pub fn with_arguments(self, program: &Program, arguments: &[Type]) -> Option<Type> {
        let id = self.definition(program)?;
        let Type::Named { name, storage, arguments: parameters } = program.self_type(id).ok()? else { return None };
        (parameters.len() == arguments.len()).then(|| Type::Named {
            name,
            storage,
            arguments: arguments.iter().cloned().collect(),
        })
    }

    /// A public method, for new code. `accept` sees each overload as it is declared, in terms of `!n` and `!!n`.
    pub fn method(
        self,
        program: &Program,
        type_arguments: &[Type],
        name: &str,
        method_arguments: &[Type],
        accept: impl Fn(&Signature) -> bool,
    ) -> Option<MethodRef> {
        let owner = self.with_arguments(program, type_arguments)?;
        let fits =
            |signature: &Signature| signature.generic_count as usize == method_arguments.len() && accept(signature);
        let found = program.methods(owner.defined()?).find(|&id| {
            program.method_name(id) == name
                && is_offered(id.module, program.method_flags(id).access())
                && program.signature(id).is_ok_and(fits)
        })?;
        Some(program.method(found).ok()?.with_generics(owner, method_arguments.iter().cloned().collect()))
    }

    /// The public method of this name that has so many parameters.
    pub fn member(
        self,
        program: &Program,
        type_arguments: &[Type],
        name: &str,
        parameters: usize,
    ) -> Option<MethodRef> {
        self.method(program, type_arguments, name, &[], |signature| signature.parameters.len() == parameters)
    }

    /// A module's function.
    pub fn function(self, program: &Program, name: &str, type_arguments: &[Type]) -> Option<MethodRef> {
        self.method(program, &[], name, type_arguments, |_| true)
    }

    fn definition(self, program: &Program) -> Option<TypeId> {
        let module = if holds_core(program) { ModuleId::MAIN } else { program.find_assembly(ASSEMBLY)? };
        let id = program.find_type(module, self.namespace, self.path)?;
        program.self_and_enclosing(id).all(|level| is_offered(module, program.type_flags(level).access())).then_some(id)
    }
}

/// Whether a type belongs to the FSharp.Core that the assembly being woven uses.
pub(crate) fn is_in_core(program: &Program, name: &TypeName) -> bool {
    let is_copied_in = |id: TypeId| {
        let outermost = || program.self_and_enclosing(id).last().unwrap_or(id);
        id.is_in_main() && holds_core(program) && program.type_namespace(outermost()).starts_with("Microsoft.FSharp.")
    };
    program.home_of(name) == ASSEMBLY || matches!(name, TypeName::Defined(id) if is_copied_in(*id))
}

/// The compiled name of a type of FSharp.Core, without those round it.
pub(crate) fn core_name<'a>(program: &'a Program, named: &'a Type) -> Option<&'a str> {
    match named.name().filter(|name| is_in_core(program, name))? {
        TypeName::Defined(id) => Some(program.type_simple_name(*id)),
        TypeName::External(external) => external.path.last().map(String::as_str),
    }
}

/// Compiled F# refers to FSharp.Core unless it holds it.
fn holds_core(program: &Program) -> bool {
    let metadata = &program.main().metadata;
    let refers_to_it = |row| metadata.string(col::assembly_ref::NAME, row) == ASSEMBLY;
    *program.main().holds_core.get_or_init(|| !metadata.rows(Table::AssemblyRef).any(refers_to_it))
}

/// A copy of FSharp.Core may have been made internal to the assembly that holds it.
fn is_offered(module: ModuleId, access: Access) -> bool {
    access == Access::Public || (module == ModuleId::MAIN && access == Access::Assembly)
}
