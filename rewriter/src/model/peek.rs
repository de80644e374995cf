//! Answers about a token that need no resolving, for scans over every body of a module.

use super::index::names_nothing;
use super::signature::{call_shape, instantiated_type};
use super::{FieldId, MethodId, ModuleId, Program, TypeId, TypeName};
use crate::error::Result;
use crate::il::{Instruction, Op};
use crate::metadata::{Table, Token, col};

impl Program {
    /// A MethodSpec's generic method; any other token as it is.
    pub fn uninstantiated(&self, module: ModuleId, token: Token) -> Token {
        token.row_in(Table::MethodSpec).map_or(token, |row| self.metadata(module).token(col::method_spec::METHOD, row))
    }

    /// Values popped and pushed. `ret` and `leave` count as popping nothing.
    pub fn stack_effect(&self, module: ModuleId, instruction: &Instruction<Token>) -> Result<(usize, usize)> {
        let op = instruction.op;
        let Some(&token) = instruction.reference().filter(|_| op.is_call() || op == Op::Newobj) else {
            let (pops, pushes) = op.fixed_stack_effect();
            return Ok((pops.into(), pushes.into()));
        };
        let token = self.uninstantiated(module, token);
        let column = match token.table() {
            Some(Table::MethodDef) => col::method_def::SIGNATURE,
            Some(Table::MemberRef) => col::member_ref::SIGNATURE,
            Some(Table::StandAloneSig) => col::stand_alone_sig::SIGNATURE,
            _ => return Err(names_nothing(token)),
        };
        let (parameters, has_this, returns) = call_shape(self.metadata(module).blob(column, token.row()))?;
        Ok(match op {
            Op::Newobj => (parameters, 1),
            _ => (parameters + usize::from(has_this) + usize::from(op == Op::Calli), returns.into()),
        })
    }

    /// The name of the method or field that a token names.
    pub fn member_name(&self, module: ModuleId, token: Token) -> &str {
        let token = self.uninstantiated(module, token);
        let column = match token.table() {
            Some(Table::MethodDef) => col::method_def::NAME,
            Some(Table::Field) => col::field::NAME,
            Some(Table::MemberRef) => col::member_ref::NAME,
            _ => return "",
        };
        self.metadata(module).string(column, token.row())
    }

    /// The main module's type that a token of the main module names, or names a member of.
    pub fn own_type_in(&self, token: Token) -> Option<TypeId> {
        let metadata = &self.main().metadata;
        let mut token = self.uninstantiated(ModuleId::MAIN, token);
        if let Some(row) = token.row_in(Table::MemberRef) {
            token = metadata.token(col::member_ref::CLASS, row);
        }
        if let Some(row) = token.row_in(Table::TypeSpec) {
            token = instantiated_type(metadata.blob(col::type_spec::SIGNATURE, row))?;
        }
        let id = match token.table()? {
            Table::TypeDef => TypeId::in_main(token.row()),
            Table::MethodDef => self.owner(MethodId::in_main(token.row())),
            Table::Field => self.field_owner(FieldId::in_main(token.row())),
            Table::TypeRef => match self.type_name(ModuleId::MAIN, token) {
                Ok(TypeName::Defined(id)) if id.is_in_main() => id,
                _ => return None,
            },
            _ => return None,
        };
        metadata.contains(id.token()).then_some(id)
    }

    /// The TypeDef or TypeRef of a type's base class, without its type arguments.
    pub fn base_token(&self, id: TypeId) -> Token {
        self.without_arguments(id.module, self.metadata(id.module).token(col::type_def::EXTENDS, id.row))
    }

    /// The TypeDef or TypeRef that a TypeSpec instantiates; any other token as it is.
    pub fn without_arguments(&self, module: ModuleId, token: Token) -> Token {
        let blob = token.row_in(Table::TypeSpec).map(|row| self.metadata(module).blob(col::type_spec::SIGNATURE, row));
        blob.and_then(instantiated_type).unwrap_or(token)
    }
}
