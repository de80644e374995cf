//! Compares the methods of any two builds of an assembly.
//!
//! ```no_run
//! use ilweave_rewriter::diff::{Change, compare};
//!
//! for method in compare("App.dll".as_ref(), "woven/App.dll".as_ref())? {
//!     if method.change != Change::Unchanged {
//!         println!("{:?}: {}", method.change, method.name);
//!     }
//! }
//! # Ok::<(), ilweave_rewriter::Error>(())
//! ```

mod made_from;
mod print;

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Options;
use crate::error::Result;
use crate::model::{MethodId, Module, ModuleId, Program};

/// How a method differs between two builds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Change {
    /// Only the second build has it.
    Added,
    /// Only the first build has it.
    Removed,
    /// Its signature, flags or body differ.
    Changed,
    /// It is the same but for token numbers and the encoding of its instructions.
    Unchanged,
}

/// One method in two builds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MethodDiff {
    /// Its type, name and signature, such as `Parser::next(int32) : string`; the second build's if both have it.
    pub name: String,
    /// How it differs.
    pub change: Change,
    /// The method in the first build.
    pub before: Option<Method>,
    /// The method in the second build.
    pub after: Option<Method>,
}

/// A method in one build.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Method {
    /// Its metadata token.
    pub token: u32,
    /// Its name alone, such as `next`.
    pub name: String,
    /// Whether it has IL; an abstract or external method has none.
    pub has_body: bool,
    /// Its header and body as lines for people to read, in no stable format. Empty if the method is unchanged.
    pub il: Vec<String>,
    /// In the second build: the tokens, in the first, of the other methods that ilweave made it from or made it for.
    pub made_from: Vec<u32>,
}

/// Every method of either build: those of `before` in its order, then those that `after` adds.
///
/// Methods are matched by name and signature. Where that leaves exactly one of a name in each build, as it does
/// when a closure's `Invoke` becomes static, those two are matched as well.
pub fn compare(before: &Path, after: &Path) -> Result<Vec<MethodDiff>> {
    let (before, mut after) = (Build::read(before)?, Build::read(after)?);
    after.made_from = made_from::made_from(&after.program, before.titles.len());
    let mut matching = Matching { partners: vec![None; before.titles.len()], taken: vec![false; after.titles.len()] };
    matching.extend(|index| &before.titles[index], |index| &after.titles[index], |_, _| true);
    matching.extend(|index| before.name(index), |index| after.name(index), |old, new| old == 1 && new == 1);

    let kept = matching.partners.iter().enumerate().map(|(old, new)| (Some(old), *new));
    let added = (0..after.titles.len()).filter(|new| !matching.taken[*new]).map(|new| (None, Some(new)));
    let pairs: Vec<_> = kept.chain(added).collect();
    // Collected in two steps, so that the error reported is always the first.
    let methods: Vec<_> =
        pairs.into_par_iter().map(|(old, new)| compare_method((&before, old), (&after, new))).collect();
    methods.into_iter().collect()
}

fn compare_method(before: (&Build, Option<usize>), after: (&Build, Option<usize>)) -> Result<MethodDiff> {
    let name = [after, before].into_iter().find_map(|(build, index)| Some(build.titles[index?].clone()));
    let [before, after] = [before, after].map(|(build, index)| index.map(|index| build.method(index)).transpose());
    let (mut before, mut after) = (before?, after?);
    let change = match (&mut before, &mut after) {
        (None, _) => Change::Added,
        (_, None) => Change::Removed,
        (Some(before), Some(after)) if before.il == after.il => {
            (before.il, after.il) = Default::default();
            Change::Unchanged
        }
        _ => Change::Changed,
    };
    Ok(MethodDiff { name: name.unwrap_or_default(), change, before, after })
}

/// Its methods are known by their index in `titles`.
struct Build {
    program: Program,
    titles: Vec<String>,
    made_from: BTreeMap<u32, Vec<u32>>,
}

impl Build {
    fn read(path: &Path) -> Result<Self> {
        let read = || {
            let program = Program::open(Module::read(path)?, &Options::default())?;
            let titles =
                program.all_methods(ModuleId::MAIN).map(|id| print::title(&program, id)).collect::<Result<_>>()?;
            Ok(Self { program, titles, made_from: BTreeMap::new() })
        };
        read().map_err(|error: crate::Error| error.in_file(path))
    }

    fn id(index: usize) -> MethodId {
        MethodId::in_main(index as u32 + 1)
    }

    fn name(&self, index: usize) -> String {
        self.program.il_name(Self::id(index))
    }

    fn method(&self, index: usize) -> Result<Method> {
        let id = Self::id(index);
        Ok(Method {
            token: id.token().0,
            name: self.program.method_name(id).to_owned(),
            has_body: self.program.raw_body(id)?.is_some(),
            il: print::method(&self.program, id)?,
            made_from: self.made_from.get(&id.token().0).cloned().unwrap_or_default(),
        })
    }
}

struct Matching {
    /// For each old method, the new one that it is.
    partners: Vec<Option<usize>>,
    /// For each new method, whether it has a partner.
    taken: Vec<bool>,
}

impl Matching {
    /// Pairs, in order, the methods still single that share a key, where `accept` allows their numbers.
    fn extend<K: Hash + Eq>(
        &mut self,
        old_key: impl Fn(usize) -> K,
        new_key: impl Fn(usize) -> K,
        accept: impl Fn(usize, usize) -> bool,
    ) {
        let mut groups: FxHashMap<K, (Vec<usize>, Vec<usize>)> = FxHashMap::default();
        for old in (0..self.partners.len()).filter(|old| self.partners[*old].is_none()) {
            groups.entry(old_key(old)).or_default().0.push(old);
        }
        for new in (0..self.taken.len()).filter(|new| !self.taken[*new]) {
            groups.entry(new_key(new)).or_default().1.push(new);
        }
        for (olds, news) in groups.into_values().filter(|(olds, news)| accept(olds.len(), news.len())) {
            for (old, new) in olds.into_iter().zip(news) {
                (self.partners[old], self.taken[new]) = (Some(new), true);
            }
        }
    }
}
