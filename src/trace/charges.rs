//! Charges each stack to the innermost line of the user's own code on it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use ilweave_rewriter::Place;
use ilweave_rewriter::locate::{Located, locate};
use ilweave_rewriter::profile::{Assembly, Profile};

use super::recording::{Code, Cost, Recording};
use crate::files::stem;

/// Parts of the names of the runtime's methods in which a thread only waits.
const WAITS: &[&str] = &["Wait", "Sleep", "Join", "ReadStdin", "Poll"];

pub(crate) struct Line {
    pub(crate) assembly: PathBuf,
    pub(crate) place: Place,
    pub(crate) cost: Cost,
    /// The functions of FSharp.Core and .NET that the line calls, with their part of its cost.
    pub(crate) callees: BTreeMap<String, Cost>,
}

#[derive(Default)]
pub(crate) struct Charges {
    pub(crate) total: Cost,
    pub(crate) lines: Vec<Line>,
    /// Microseconds by the names on a stack, outermost first, each with whether it is the user's.
    pub(crate) stacks: BTreeMap<Vec<(String, bool)>, u64>,
    /// Microseconds in and under each method, by assembly, name and size.
    methods: BTreeMap<(String, String, usize), u64>,
}

impl Charges {
    pub(crate) fn of(recording: &Recording) -> Self {
        let (own, mut charges, mut lines) = (own_places(recording), Self::default(), BTreeMap::new());
        for ((stack, is_outside), &cost) in &recording.costs {
            let frames: Vec<(&Code, Option<&Located>)> =
                (stack.iter()).filter_map(|&address| Some((recording.locate(address)?.0, own.get(&address)))).collect();
            let Some((depth, (code, Some(located)))) = frames.iter().copied().enumerate().find(|it| it.1.1.is_some())
            else {
                continue;
            };
            if *is_outside && depth > 0 && WAITS.iter().any(|wait| frames[0].0.name.contains(wait)) {
                continue;
            }
            let (assembly, place) = (&recording.modules[&code.module], &located.place);
            let at = place.source.as_ref().map_or((&place.il_name, 0), |source| (&source.file, source.line));
            let new = || Line {
                assembly: assembly.clone(),
                place: place.clone(),
                cost: Cost::default(),
                callees: BTreeMap::new(),
            };
            let line = lines.entry((assembly, at)).or_insert_with(new);
            line.cost += cost;
            if let Some(callee) = depth.checked_sub(1) {
                *line.callees.entry(library_name(frames[callee].0)).or_default() += cost;
            }
            charges.add(recording, &frames, cost);
        }
        charges.lines = lines.into_values().collect();
        charges
    }

    fn add(&mut self, recording: &Recording, frames: &[(&Code, Option<&Located>)], cost: Cost) {
        self.total += cost;
        if cost.microseconds == 0 {
            return;
        }
        let method = |&(code, located): &(&Code, Option<&Located>)| {
            located.map(|it| (stem(&recording.modules[&code.module]), it.place.il_name.clone(), it.il_bytes))
        };
        for method in frames.iter().filter_map(method).collect::<BTreeSet<_>>() {
            *self.methods.entry(method).or_default() += cost.microseconds;
        }
        let name = |&(code, located): &(&Code, Option<&Located>)| {
            located.map_or_else(|| (library_name(code), false), |it| (it.place.name.clone(), true))
        };
        let mut names: Vec<_> = frames.iter().rev().map(name).collect();
        names.dedup();
        *self.stacks.entry(names).or_default() += cost.microseconds;
    }

    pub(crate) fn to_profile(&self) -> Profile {
        let mut assemblies = BTreeMap::<String, Assembly>::new();
        for ((assembly, name, il_bytes), &microseconds) in &self.methods {
            assemblies.entry(assembly.clone()).or_default().add_method(name, *il_bytes, microseconds);
        }
        for Line { assembly, place, cost, .. } in &self.lines {
            if let Some(source) = &place.source {
                assemblies.entry(stem(assembly)).or_default().add_line(
                    &source.file,
                    source.line,
                    cost.microseconds,
                    cost.bytes,
                );
            }
        }
        Profile::new(assemblies)
    }
}

/// The user's own code is that which has symbols, or else that of the F# assemblies.
fn own_places(recording: &Recording) -> HashMap<u64, Located> {
    let mut wanted = BTreeMap::<&Path, BTreeMap<u64, (u32, u32)>>::new();
    for &address in recording.costs.keys().flat_map(|(stack, _)| stack) {
        let Some((code, offset)) = recording.locate(address) else { continue };
        if let Some(path) = recording.modules.get(&code.module).filter(|path| stem(path) != "FSharp.Core") {
            wanted.entry(path).or_default().insert(address, (code.token, offset));
        }
    }
    let located = wanted.into_iter().flat_map(|(path, places)| {
        let found = locate(path, &Vec::from_iter(places.values().copied())).unwrap_or_default();
        places.into_keys().zip(found).filter_map(|(address, located)| Some((address, located?)))
    });
    let (with_lines, without): (HashMap<_, _>, _) = located.partition(|(_, it)| it.has_symbols);
    if with_lines.is_empty() {
        return without;
    }
    // What the compiler or ilweave has made without a line counts to its caller.
    with_lines.into_iter().filter(|(_, it)| it.place.source.is_some()).collect()
}

/// `Microsoft.FSharp.Collections.ListModule` and `Map` give `List.Map`.
fn library_name(code: &Code) -> String {
    let class = code.class.split(['[', '`']).next().unwrap_or_default();
    let class = class.rsplit('.').next().unwrap_or_default();
    format!("{}.{}", class.strip_suffix("Module").unwrap_or(class), code.name)
}
