//! Weaves the F# assemblies of one application together.

mod assembly;
#[doc(hidden)]
pub mod build;
mod folder;
mod reliances;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use petgraph::Graph;
use petgraph::visit::DfsPostOrder;
use rayon::prelude::*;
use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::output::FolderLock;
use crate::pe::KeyPair;
use crate::weave::{self, Prepared};
use crate::{Options, Outcome, Report, Signing, output};
use assembly::Assembly;
use folder::Folder;

/// How the marker of an assembly that was woven with its application spells its trust in all others.
const TRUSTS_ALL: &str = r#"--trust "*""#;

/// Weaves every F# assembly directly in `dir`, each relying on all the others. With `output`, that folder receives a
/// woven copy of all of `dir`. There is one report for each, sorted by file name.
///
/// A strong-named assembly is signed again if [`Signing::Key`] is its key, and public-signed otherwise. .NET Framework
/// checks signatures, so there it is left alone unless [`Signing::Public`] is asked for. An assembly that its own build
/// wove stays as it is.
///
/// # Errors
///
/// If one of them cannot be woven, or was woven against a dependency other than the one in `dir`. No assembly has
/// changed then, unless the failure was in renaming the finished files; running again completes that job.
pub fn rewrite_directory(dir: &Path, output: Option<&Path>, options: &Options) -> Result<Vec<Report>, Error> {
    rewrite_folder(&Folder::read(dir)?, output, options)
}

fn rewrite_folder(folder: &Folder, output: Option<&Path>, options: &Options) -> Result<Vec<Report>> {
    let output = output.filter(|output| !folder.is_at(output));
    // In place, no other run may replace a dependency while this one reads.
    let lock = output.is_none().then(|| FolderLock::wait_for(&folder.path));
    let assemblies: Vec<_> = folder.files.par_iter().map(|path| Assembly::read_if_relevant(path)).collect();
    let assemblies: Vec<Assembly> = assemblies.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
    let markers = assemblies.iter().filter_map(|assembly| Some((&*assembly.path, assembly.marker.as_ref()?)));
    reliances::check(markers, &folder.files_with(&options.references)?)?;

    let checks_signatures = !folder.ignores_signatures && assemblies.iter().any(Assembly::targets_net_framework);
    let key = read_key(&options.signing, &assemblies)?;
    // What the application ships comes before a namesake elsewhere.
    let references: Vec<_> = folder.files.iter().chain(&options.references).cloned().collect();
    let options = &Options { references, trust: vec!["*".to_owned()], ..options.clone() };
    let (mut jobs, mut reports, mut left_signed) = (Vec::new(), Vec::new(), Vec::new());
    for assembly in dependents_first(&assemblies).into_iter().filter(|assembly| assembly.is_fsharp) {
        if assembly.is_woven && !assembly.marker.as_ref().is_some_and(|marker| marker.options.contains(TRUSTS_ALL)) {
            reports.push(woven_before(assembly));
            continue;
        }
        let signing = if key.as_ref().is_some_and(|key| assembly.has_key(key)) {
            options.signing.clone()
        } else if assembly.is_fully_signed && checks_signatures && options.signing != Signing::Public {
            left_signed.push(&assembly.path);
            continue;
        } else {
            Signing::Public
        };
        jobs.push((&assembly.path, Options { signing, ..options.clone() }));
    }
    let why_left = "has a strong-name signature, which .NET Framework checks; give its --key, or --public-sign";
    if let Some(path) = left_signed.first().filter(|_| jobs.is_empty() && reports.is_empty()) {
        return Err(Error::refused(why_left).in_file(path));
    }

    // Every assembly is woven against the files as they were, so the order of work cannot show in the result.
    let target = |path: &Path| output.unwrap_or(&folder.path).join(path.file_name().unwrap_or_default());
    let prepared: Vec<_> =
        jobs.par_iter().map(|(path, options)| prepare(folder, path, &target(path), options)).collect();
    let (prepared, _copies): (Vec<_>, Vec<_>) = prepared.into_iter().collect::<Result<_>>()?;
    let lock = match lock {
        Some(lock) => lock,
        None => folder.copy_to(output.unwrap_or(&folder.path))?,
    };
    reports.extend(Prepared::commit_all(prepared, &lock)?);
    reports.sort_by(|a, b| a.input.cmp(&b.input));
    if let Some(first) = reports.first_mut() {
        first
            .warnings
            .extend(left_signed.iter().map(|path| format!("{} was left alone: it {why_left}", path.display())));
    }
    Ok(reports)
}

/// Fails if the key belongs to none of the assemblies that have a strong name.
fn read_key(signing: &Signing, assemblies: &[Assembly]) -> Result<Option<KeyPair>> {
    let Signing::Key(path) = signing else { return Ok(None) };
    let key = KeyPair::parse(&output::read(path)?).map_err(|error| error.in_file(path))?;
    if !assemblies.iter().any(|assembly| assembly.is_fsharp && assembly.has_key(&key)) {
        return Err(Error::refused("the key does not match any F# assembly of the application").in_file(path));
    }
    Ok(Some(key))
}

/// Files are replaced in this order. What a killed run leaves to do then refers to unwoven files alone, so the next
/// run writes the bytes that the first would have.
fn dependents_first(assemblies: &[Assembly]) -> Vec<&Assembly> {
    let mut graph = Graph::<&Assembly, ()>::new();
    let nodes: HashMap<_, _> = assemblies.iter().map(|assembly| (&assembly.name, graph.add_node(assembly))).collect();
    for node in graph.node_indices() {
        for &dependency in graph[node].references.iter().filter_map(|name| nodes.get(name)) {
            graph.add_edge(node, dependency, ());
        }
    }
    let (mut search, mut order) = (DfsPostOrder::empty(&graph), Vec::new());
    for start in graph.node_indices() {
        search.move_to(start);
        order.extend(std::iter::from_fn(|| search.next(&graph)).map(|node| graph[node]));
    }
    order.reverse();
    order
}

/// The temporary folder must last until the weave is committed.
fn prepare(folder: &Folder, input: &Path, target: &Path, options: &Options) -> Result<(Prepared, Option<TempDir>)> {
    let prepared = weave::prepare(input, target, options)?;
    if !prepared.report.relied_on.iter().any(|reliance| folder.varies_by_platform(&reliance.name)) {
        return Ok((prepared, None));
    }
    // Another build of that dependency may be the one that runs. Whatever lies beside an input is found, so hiding it
    // takes a copy elsewhere.
    let apart = tempfile::tempdir().map_err(|cause| Error::io("write", &std::env::temp_dir(), &cause))?;
    let place = |path: &Path| apart.path().join(path.file_name().unwrap_or_default());
    for file in [input.to_owned(), input.with_extension("pdb")].iter().filter(|file| file.is_file()) {
        fs::copy(file, place(file)).map_err(|cause| Error::io("copy", file, &cause))?;
    }
    let is_fixed = |path: &&PathBuf| !folder.varies_by_platform(&folder::stem(path));
    let references = options.references.iter().filter(is_fixed).cloned().collect();
    let mut prepared = weave::prepare(&place(input), target, &Options { references, ..options.clone() })?;
    input.clone_into(&mut prepared.report.input);
    Ok((prepared, Some(apart)))
}

fn woven_before(assembly: &Assembly) -> Report {
    let how = if assembly.marker.is_some() { "by itself before" } else { "before another tool rewrote it" };
    Report {
        format_version: Report::FORMAT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        input: assembly.path.clone(),
        outcome: Outcome::AlreadyWoven,
        passes: Vec::new(),
        relied_on: assembly.marker.iter().flat_map(|marker| marker.relied_on.clone()).collect(),
        warnings: vec![format!("was woven {how}, and stays as it is")],
        decisions: Vec::new(),
    }
}
