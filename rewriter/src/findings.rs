//! What the passes decided, kept cheaply and put into words only when asked.

use std::collections::BTreeSet;

use crate::fsharp::functions::function_call;
use crate::il::Origin;
use crate::metadata::Token;
use crate::model::{MethodId, ModuleId, Program, TypeId};
use crate::pe::EditRecord;
use crate::{Decision, Options, Pass, PassSummary, Place, Reason, Reliance, SourceLine};

/// Something that a decision is about, or points to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Site {
    Method(MethodId),
    /// An instruction of a method, with its place in the input if it has one.
    Instruction(MethodId, Option<Origin>),
    /// A closure class, and the method that holds its code.
    Closure(TypeId, MethodId),
    /// A method known by name alone.
    Named(String),
    UnknownFunction,
}

impl Site {
    /// The method that a call's token names.
    pub fn callee(program: &Program, module: ModuleId, token: Token) -> Self {
        match program.resolve_uninstantiated(module, token) {
            Ok(callee) if function_call(program, callee).is_none() => match (callee.definition, callee.owner.name()) {
                (Some(id), _) => Site::Method(id),
                (None, Some(owner)) => Site::Named(format!("{}.{}", program.show_type_name(owner), callee.name)),
                (None, None) => Site::Named(format!("{}.{}", program.show_type(&callee.owner), callee.name)),
            },
            _ => Site::UnknownFunction,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Finding {
    pub reason: Reason,
    pub site: Site,
    pub related: Vec<Site>,
    pub dependency: Option<String>,
}

impl Finding {
    pub fn new(reason: Reason, site: Site) -> Self {
        Self { reason, site, related: Vec::new(), dependency: None }
    }

    pub fn with(mut self, related: impl IntoIterator<Item = Site>) -> Self {
        self.related.extend(related);
        self
    }
}

pub(crate) struct Findings {
    pub relied_on: Vec<Reliance>,
    pub edits: Vec<EditRecord>,
    pub warnings: Vec<String>,
    passes: BTreeSet<Pass>,
    /// With the number of the edit, for a change.
    made: Vec<(Pass, Option<usize>, Finding)>,
}

type SourceLookup<'a> = &'a dyn Fn(u32, u32) -> Option<SourceLine>;

impl Findings {
    pub fn new(options: &Options) -> Self {
        Self {
            relied_on: Vec::new(),
            edits: Vec::new(),
            warnings: Vec::new(),
            passes: options.passes.clone(),
            made: Vec::new(),
        }
    }

    pub fn record(&mut self, pass: Pass, edit: Option<usize>, finding: Finding) {
        self.made.push((pass, edit, finding));
    }

    pub fn summaries(&self) -> Vec<PassSummary> {
        let summary = |&pass: &Pass| {
            let of_pass = || self.made.iter().filter(|(by, ..)| *by == pass);
            let changed = of_pass().filter(|(.., finding)| finding.reason.is_change()).count();
            PassSummary { pass, changed, kept: of_pass().count() - changed }
        };
        self.passes.iter().map(summary).collect()
    }

    /// `source_of` takes a MethodDef row and an offset, both of the input.
    pub fn decisions(&self, program: &Program, source_of: SourceLookup<'_>) -> Vec<Decision> {
        let decision = |(pass, edit, finding): &(Pass, Option<usize>, Finding)| Decision {
            pass: *pass,
            changed: finding.reason.is_change(),
            reason: finding.reason,
            edit: *edit,
            place: place(program, &finding.site, source_of),
            related: finding.related.iter().map(|site| place(program, site, source_of)).collect(),
            dependency: finding.dependency.clone(),
        };
        self.made.iter().map(decision).collect()
    }
}

pub(crate) fn place(program: &Program, site: &Site, source_of: SourceLookup<'_>) -> Place {
    let by_name = |name: &str| Place { name: name.to_owned(), il_name: name.to_owned(), il_offset: None, source: None };
    let of_method = |id: MethodId| Place {
        name: program.source_name(id),
        il_name: program.il_name(id),
        il_offset: None,
        source: id.is_in_main().then(|| source_of(id.row, 0)).flatten(),
    };
    match site {
        Site::Method(id) | Site::Instruction(id, None) => of_method(*id),
        Site::Instruction(id, Some(origin)) => {
            Place { il_offset: Some(origin.offset), source: source_of(origin.method, origin.offset), ..of_method(*id) }
        }
        Site::Closure(class, body) => Place {
            name: program.type_source_name(*class),
            il_name: program.type_full_name(*class),
            ..of_method(*body)
        },
        Site::Named(name) => by_name(name),
        Site::UnknownFunction => by_name("(unknown function)"),
    }
}
