//! Types, members and instructions as text.

use super::{Instr, MethodId, MethodRef, Program, Ref, Signature, Type, TypeId, TypeName};
use crate::il::{Op, Operand};

impl Program {
    /// `Namespace.Outer+Inner`
    pub fn type_full_name(&self, id: TypeId) -> String {
        let external = self.as_external(id);
        qualify(&external.namespace, &external.path.join("+"))
    }

    /// `Parser+next@12::Invoke`
    pub fn il_name(&self, id: MethodId) -> String {
        format!("{}::{}", self.type_full_name(self.owner(id)), self.method_name(id))
    }

    /// `Parser.next`: the name as F# source has it, without what the compiler adds.
    pub fn source_name(&self, id: MethodId) -> String {
        let (owner, name) = (self.owner(id), self.method_name(id));
        let is_closure_body =
            self.type_simple_name(owner).contains('@') && matches!(name, "Invoke" | "DirectInvoke" | "Specialize");
        let owner = self.type_source_name(owner);
        if is_closure_body { owner } else { qualify(&owner, undecorated(name)) }
    }

    /// `next`: the last part of [`Program::source_name`].
    pub fn short_name(&self, id: MethodId) -> String {
        self.source_name(id).rsplit('.').next().unwrap_or_default().to_owned()
    }

    pub fn type_source_name(&self, id: TypeId) -> String {
        let external = self.as_external(id);
        let namespace = if external.namespace.starts_with("<StartupCode$") { "" } else { &external.namespace };
        let mut path: Vec<&str> = external.path.iter().map(|name| undecorated(name).trim_start_matches('$')).collect();
        path.dedup();
        qualify(namespace, &path.join("."))
    }

    pub fn show_type_name(&self, name: &TypeName) -> String {
        match name {
            TypeName::Defined(id) => self.type_full_name(*id),
            TypeName::External(external) => qualify(&external.namespace, &external.path.join("+")),
        }
    }

    /// Names no assembly and no token, so two builds of a program print alike.
    pub fn show_type(&self, shown: &Type) -> String {
        match shown {
            Type::Primitive(primitive) => primitive.keyword().to_owned(),
            Type::Named { name, arguments, .. } => self.show_type_name(name) + &self.show_arguments(arguments),
            Type::Vector(inner) => format!("{}[]", self.show_type(inner)),
            Type::Array(inner, shape) => {
                format!("{}[{}]", self.show_type(inner), ",".repeat(usize::from(shape[0]).saturating_sub(1)))
            }
            Type::ByRef(inner) => format!("{}&", self.show_type(inner)),
            Type::Pointer(inner) => format!("{}*", self.show_type(inner)),
            Type::Pinned(inner) => format!("{} pinned", self.show_type(inner)),
            Type::Modified { required, modifier, inner } => {
                format!(
                    "{} {}({})",
                    self.show_type(inner),
                    if *required { "modreq" } else { "modopt" },
                    self.show_type_name(modifier)
                )
            }
            Type::FunctionPointer(signature) => format!("method {}", self.show_signature("*", signature)),
            Type::TypeParameter(index) => format!("!{index}"),
            Type::MethodParameter(index) => format!("!!{index}"),
        }
    }

    pub fn show_types(&self, types: &[Type]) -> String {
        types.iter().map(|item| self.show_type(item)).collect::<Vec<_>>().join(", ")
    }

    fn show_arguments(&self, arguments: &[Type]) -> String {
        if arguments.is_empty() { String::new() } else { format!("<{}>", self.show_types(arguments)) }
    }

    /// `instance int32 name(string)`
    pub fn show_signature(&self, name: &str, signature: &Signature) -> String {
        let instance = if signature.has_this { "instance " } else { "" };
        format!("{instance}{} {name}({})", self.show_type(&signature.result), self.show_types(&signature.parameters))
    }

    pub fn show_method(&self, method: &MethodRef) -> String {
        let name =
            format!("{}::{}{}", self.show_type(&method.owner), method.name, self.show_arguments(&method.arguments));
        self.show_signature(&name, &method.signature)
    }

    pub fn show_ref(&self, named: &Ref) -> String {
        match named {
            Ref::Method(method) => self.show_method(method),
            Ref::Field(field) => {
                format!("{} {}::{}", self.show_type(&field.declared_type), self.show_type(&field.owner), field.name)
            }
            Ref::Type(named) => self.show_type(named),
            Ref::Signature(signature) => self.show_signature("", signature),
            Ref::String(..) | Ref::Text(_) => {
                format!("{:?}", String::from_utf16_lossy(&self.text_of(named).unwrap_or_default()))
            }
        }
    }

    /// `label` names the instruction at a position.
    pub fn show_instruction(&self, instruction: &Instr, label: impl Fn(u32) -> String) -> String {
        let operand = match &instruction.operand {
            Operand::None => return instruction.op.name().to_owned(),
            Operand::Number(bits) if instruction.op == Op::LdcR4 => format!("{:?}", f32::from_bits(*bits as u32)),
            Operand::Number(bits) if instruction.op == Op::LdcR8 => format!("{:?}", f64::from_bits(*bits as u64)),
            Operand::Number(number) => number.to_string(),
            Operand::Variable(index) => index.to_string(),
            Operand::Label(target) => label(*target),
            Operand::Switch(targets) => {
                format!("({})", targets.iter().map(|&target| label(target)).collect::<Vec<_>>().join(", "))
            }
            Operand::Ref(named) => self.show_ref(named),
        };
        format!("{} {operand}", instruction.op.name())
    }
}

fn qualify(outer: &str, name: &str) -> String {
    if outer.is_empty() { name.to_owned() } else { format!("{outer}.{name}") }
}

/// Drops `@12-1` and `` `2 ``.
fn undecorated(name: &str) -> &str {
    name.split(['@', '`']).next().filter(|stem| !stem.is_empty()).unwrap_or(name)
}
