//! Types, methods and fields as text, each as short as it can be and still be read back.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tokens::{Parsed, Tokens, quoted, quoted_if_needed};
use crate::metadata::{Table, Token, col};
use crate::model::{
    Availability, FieldRef, MethodId, MethodRef, ModuleId, Primitive, Program, Signature, Storage, Type, TypeName,
};

pub(crate) struct Names<'a> {
    pub program: &'a Program,
    by_full_name: FxHashMap<String, TypeName>,
    /// With the number of type parameters. The assembly's own types come first.
    by_short_name: FxHashMap<(String, usize), TypeName>,
}

fn short(full: &str) -> &str {
    full.rsplit(['.', '+']).next().and_then(|last| last.split('`').next()).unwrap_or(full)
}

fn keyword(primitive: Primitive) -> String {
    primitive.keyword().replace("native ", "n")
}

impl<'a> Names<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut names = Self { program, by_full_name: FxHashMap::default(), by_short_name: FxHashMap::default() };
        let metadata = &program.main().metadata;
        let others = metadata.rows(Table::AssemblyRef).map(|row| metadata.string(col::assembly_ref::NAME, row));
        let others = others.filter_map(|name| program.find_assembly(name));
        let modules = [ModuleId::MAIN]
            .into_iter()
            .chain(others.filter(|&it| program.availability(it) != Availability::BaseLibrary));
        let referenced = metadata.rows(Table::TypeRef).map(|row| Token::new(Table::TypeRef, row));
        let referenced = referenced.filter_map(|token| program.type_name(ModuleId::MAIN, token).ok());
        for name in modules.flat_map(|module| program.types(module)).map(TypeName::Defined).chain(referenced) {
            let full = program.show_type_name(&name);
            let count = match name {
                TypeName::Defined(id) => program.generic_count(id.module, id.token()) as usize,
                TypeName::External(_) => full.split(['`', '+']).filter_map(|part| part.parse::<usize>().ok()).sum(),
            };
            names.by_short_name.entry((short(&full).to_owned(), count)).or_insert_with(|| name.clone());
            names.by_full_name.entry(full).or_insert(name);
        }
        names
    }

    fn show_name(&self, name: &TypeName, count: usize) -> String {
        let full = self.program.show_type_name(name);
        let is_clear = self.by_short_name.get(&(short(&full).to_owned(), count)) == Some(name);
        let shown = if is_clear { short(&full) } else { &full };
        if shown.starts_with(char::is_uppercase) || shown.contains('@') {
            quoted_if_needed(shown)
        } else {
            quoted(shown)
        }
    }

    /// A type of the core library need not be referred to yet, if its namespace is given.
    fn find(&self, text: &str, count: usize) -> Parsed<TypeName> {
        let of_library = || {
            let (namespace, name) = text.rsplit_once('.').filter(|_| text.starts_with("System."))?;
            let name = if count == 0 { name.to_owned() } else { format!("{name}`{count}") };
            self.program.core_type(namespace, &name, Storage::Class)?.name().cloned()
        };
        let known = self.by_short_name.get(&(text.to_owned(), count)).or(self.by_full_name.get(text));
        known.cloned().or_else(of_library).ok_or_else(|| format!("no type is called `{text}`"))
    }

    fn show_arguments(&self, types: &[Type]) -> String {
        if types.is_empty() { String::new() } else { format!("<{}>", self.show_types(types)) }
    }

    fn show_types(&self, types: &[Type]) -> String {
        types.iter().map(|item| self.show_type(item)).collect::<Vec<_>>().join(", ")
    }

    pub fn show_type(&self, shown: &Type) -> String {
        match shown {
            Type::Primitive(primitive) => keyword(*primitive),
            Type::Named { name, storage, arguments } => {
                let kind = match (name, storage) {
                    (TypeName::Defined(_), _) | (_, Storage::Class) => "",
                    (_, Storage::Value) => "struct ",
                    (_, Storage::Unknown) => "?",
                };
                format!("{kind}{}{}", self.show_name(name, arguments.len()), self.show_arguments(arguments))
            }
            Type::Vector(inner) => format!("{}[]", self.show_type(inner)),
            Type::Array(inner, shape) => format!("{}{shape:?}", self.show_type(inner)),
            Type::ByRef(inner) => format!("{}&", self.show_type(inner)),
            Type::Pointer(inner) => format!("{}*", self.show_type(inner)),
            Type::Pinned(inner) => format!("{} pinned", self.show_type(inner)),
            Type::Modified { required, modifier, inner } => {
                let kind = if *required { "modreq" } else { "modopt" };
                format!("{} {kind} {}", self.show_type(inner), self.show_name(modifier, 0))
            }
            Type::FunctionPointer(signature) => format!("method{}", self.show_signature(signature)),
            Type::TypeParameter(index) => format!("!{index}"),
            Type::MethodParameter(index) => format!("!!{index}"),
        }
    }

    pub fn read_type(&self, tokens: &mut Tokens<'_>) -> Parsed<Type> {
        let mut read = self.read_plain_type(tokens)?;
        loop {
            let (inner, word) = (Arc::new(read.clone()), tokens.next_word());
            read = match () {
                _ if tokens.take("[]") => Type::Vector(inner),
                _ if tokens.0.starts_with('[') => Type::Array(inner, tokens.list("[", "]", Tokens::number)?.into()),
                _ if tokens.take("&") => Type::ByRef(inner),
                _ if tokens.take("*") => Type::Pointer(inner),
                _ if tokens.take("pinned") => Type::Pinned(inner),
                _ if tokens.take("modreq") || tokens.take("modopt") => {
                    Type::Modified { required: word == "modreq", modifier: self.find(&tokens.name()?, 0)?, inner }
                }
                _ => return Ok(read),
            };
        }
    }

    fn read_plain_type(&self, tokens: &mut Tokens<'_>) -> Parsed<Type> {
        let word = tokens.next_word();
        let primitive = Primitive::ALL.iter().find(|&&it| keyword(it) == word).map(|&it| Type::Primitive(it));
        let number = |marks: &str| word.strip_prefix(marks)?.parse().ok();
        if let Some(simple) =
            primitive.or(number("!!").map(Type::MethodParameter)).or(number("!").map(Type::TypeParameter))
        {
            tokens.take(word);
            return Ok(simple);
        }
        if tokens.take("method") {
            return Ok(Type::FunctionPointer(self.read_signature(tokens, 0)?.into()));
        }
        let marked = [("struct", Storage::Value), ("?", Storage::Unknown)].into_iter().find(|it| tokens.take(it.0));
        let (text, arguments) = (tokens.name()?, tokens.list("<", ">", |tokens| self.read_type(tokens))?);
        let name = self.find(&text, arguments.len())?;
        let storage = match name {
            TypeName::Defined(id) if self.program.is_value_type(id) => Storage::Value,
            _ => marked.map_or(Storage::Class, |it| it.1),
        };
        Ok(Type::Named { name, storage, arguments: arguments.into_iter().collect() })
    }

    /// `{this int32, string -> void}`
    pub fn show_signature(&self, signature: &Signature) -> String {
        let this = if signature.has_this { "this " } else { "" };
        let convention = if signature.convention == 0 { String::new() } else { format!("#{} ", signature.convention) };
        let (parameters, result) = (self.show_types(&signature.parameters), self.show_type(&signature.result));
        format!("{{{} -> {result}}}", format!("{convention}{this}{parameters}").trim_end())
    }

    pub fn read_signature(&self, tokens: &mut Tokens<'_>, generic_count: usize) -> Parsed<Signature> {
        tokens.expect("{")?;
        let (convention, has_this) = (if tokens.take("#") { tokens.number()? } else { 0 }, tokens.take("this"));
        let mut parameters = Vec::new();
        while !tokens.take("->") {
            parameters.push(self.read_type(tokens)?);
            tokens.take(",");
        }
        let signature = Signature::of_static(parameters, self.read_type(tokens)?);
        tokens.expect("}")?;
        Ok(Signature { has_this, convention, generic_count: generic_count as u32, ..signature })
    }

    /// The one method of this name that has so many type parameters.
    fn only_method(&self, owner: &Type, name: &str, count: usize) -> Option<MethodId> {
        let program = self.program;
        let fits = |&id: &MethodId| {
            program.method_name(id) == name && program.generic_count(id.module, id.token()) as usize == count
        };
        let mut found = program.methods(owner.defined()?).filter(fits);
        found.next().filter(|_| found.next().is_none())
    }

    pub fn show_method(&self, method: &MethodRef) -> String {
        let only = self.only_method(&method.owner, &method.name, method.signature.generic_count as usize);
        let signature = if only.is_some() && only == method.definition {
            String::new()
        } else {
            self.show_signature(&method.signature)
        };
        let (owner, arguments) = (self.show_type(&method.owner), self.show_arguments(&method.arguments));
        let count = method.signature.generic_count;
        let arguments = if count > 0 && arguments.is_empty() { format!("#{count}") } else { arguments };
        format!("{owner}::{}{arguments}{signature}", quoted_if_needed(&method.name))
    }

    fn read_member(&self, tokens: &mut Tokens<'_>) -> Parsed<(Type, String)> {
        let owner = self.read_type(tokens)?;
        tokens.expect("::")?;
        Ok((owner, tokens.name()?))
    }

    pub fn read_method(&self, tokens: &mut Tokens<'_>) -> Parsed<MethodRef> {
        let ((owner, name), arguments) = (self.read_member(tokens)?, tokens.list("<", ">", |it| self.read_type(it))?);
        // `ldtoken` can name a generic method without its type arguments.
        let count = if tokens.take("#") { tokens.number()? } else { arguments.len() };
        let method = if tokens.0.starts_with('{') {
            let mut method = MethodRef::named(owner.clone(), &name, self.read_signature(tokens, count)?);
            let class = self.program.definition(&owner);
            method.definition = class.and_then(|class| self.program.find_method(class, &name, &method.signature));
            method
        } else {
            let only = self.only_method(&owner, &name, count).and_then(|id| self.program.method(id).ok());
            MethodRef::clone(only.ok_or_else(|| format!("`{name}` needs a signature"))?)
        };
        Ok(method.with_generics(owner, arguments.into_iter().collect()))
    }

    fn only_field(&self, owner: &Type, name: &str) -> Option<FieldRef> {
        let mut fields = self.program.fields(owner.defined()?).filter_map(|id| self.program.field(id).ok());
        Some(fields.find(|field| &*field.name == name)?.with_owner(owner.clone()))
    }

    pub fn show_field(&self, field: &FieldRef) -> String {
        let is_clear = self.only_field(&field.owner, &field.name).as_ref() == Some(field);
        let held = if is_clear { String::new() } else { format!("{{{}}}", self.show_type(&field.declared_type)) };
        format!("{}::{}{held}", self.show_type(&field.owner), quoted_if_needed(&field.name))
    }

    pub fn read_field(&self, tokens: &mut Tokens<'_>) -> Parsed<FieldRef> {
        let (owner, name) = self.read_member(tokens)?;
        match tokens.list("{", "}", |tokens| self.read_type(tokens))?.pop() {
            Some(held) => Ok(FieldRef::named(owner, &name, held)),
            None => self.only_field(&owner, &name).ok_or_else(|| format!("`{name}` needs a type")),
        }
    }
}
