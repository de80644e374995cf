//! An editable assembly, and the resolver over its references.
//!
//! Types and members here are independent of any module's tokens, so they can be compared, substituted and
//! copied across assemblies. Tokens are assigned again when code is stored.

mod access;
mod as_written;
mod assembly_name;
mod code;
mod definitions;
mod edit;
mod ids;
mod import;
mod index;
mod members;
mod module;
mod names;
mod peek;
mod program;
mod resolve;
mod signature;
mod types;

pub(crate) use as_written::AsWritten;
pub(crate) use code::{Code, Instr, Ref};
pub(crate) use definitions::GenericParameter;
pub(crate) use edit::{NewMethod, NewType};
pub(crate) use ids::{FieldId, MethodId, ModuleId, TypeId};
pub(crate) use members::{FieldRef, MethodRef};
pub(crate) use module::Module;
pub(crate) use program::{Availability, Program};
pub(crate) use types::{Generics, Primitive, Signature, Storage, Type, TypeName, Types};
