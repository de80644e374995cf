//! Whether the PDB belongs to the rewritten assembly, fits its code, and has kept its sources.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::builds::Builds;
use super::verdict::Check;
use crate::error::{Error, Result};
use crate::metadata::{Table, col, guid_text};
use crate::model::{MethodId, Module, ModuleId, Program};
use crate::pdb::Pdb;

struct Symbols {
    /// For messages.
    name: String,
    bytes: Vec<u8>,
    pdb: Pdb,
}

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let Builds { before, after, .. } = builds;
    let (old, new) = rayon::join(|| find(before.main()), || find(after.main()));
    let new = match (new, &old) {
        (Ok(Some(new)), _) => new,
        (Err(error), Err(_)) if before.main().image.code_view()? == after.main().image.code_view()? => {
            check.notes.push(format!("as for the original, {error}"));
            return Ok(());
        }
        (Err(error), _) => return Err(error),
        (Ok(None), Ok(Some(_)))
            if before.main().image.has_embedded_pdb()? || after.main().image.code_view()?.is_none() =>
        {
            check.failures.push("the original has a PDB, and the rewrite has none".to_owned());
            return Ok(());
        }
        (Ok(None), _) => {
            check.notes.push("there is no PDB to check".to_owned());
            return Ok(());
        }
    };
    let old = old.ok().flatten();
    let old_faults = BTreeSet::from_iter(old.as_ref().map(|old| faults(before, old)).transpose()?.unwrap_or_default());
    let new_faults = faults(after, &new)?.into_iter().filter(|fault| !old_faults.contains(fault));
    check.failures.extend(new_faults.map(|fault| format!("{}: {fault}", new.name)));
    if let Some(old) = old {
        check.failures.extend(losses(builds, &old, &new).into_iter().map(|loss| format!("{}: {loss}", new.name)));
    }
    Ok(())
}

/// Fails if a PDB lies where the runtime or a debugger would look, and none there is the one that the image names.
fn find(module: &Module) -> Result<Option<Symbols>> {
    let Some(view) = module.image.code_view()? else { return Ok(None) };
    let open = |name: String, bytes: Vec<u8>| {
        let pdb = Pdb::parse(&bytes)?;
        let is_named = pdb.id()[..16] == view.id[..16];
        is_named
            .then_some(Symbols { name, bytes, pdb })
            .ok_or_else(|| Error::malformed("is stale: it belongs to another build"))
    };
    if let Some(bytes) = module.image.embedded_pdb()? {
        return open("the embedded PDB".to_owned(), bytes).map(Some).map_err(|error| error.within("the embedded PDB"));
    }
    let candidates = [module.path.with_extension("pdb"), module.path.with_file_name(view.file_name())];
    let read = |path: PathBuf| {
        let bytes = std::fs::read(&path).map_err(|cause| Error::io("read", &path, &cause))?;
        open(path.display().to_string(), bytes).map_err(|error| error.in_file(&path))
    };
    let mut first_error = None;
    for found in candidates.into_iter().filter(|path| view.is_portable && path.is_file()).map(read) {
        match found {
            Ok(symbols) => return Ok(Some(symbols)),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    first_error.map_or(Ok(None), Err)
}

fn faults(program: &Program, Symbols { bytes, pdb, .. }: &Symbols) -> Result<Vec<String>> {
    let Module { image, metadata, .. } = program.main();
    let mut faults = Vec::new();
    if image.code_view()?.is_some_and(|view| view.id != pdb.id()) {
        faults.push("its time stamp is not the one that the assembly records".to_owned());
    }
    if image.pdb_checksum()?.is_some_and(|(hash, sum)| hash == "SHA256" && sum != pdb.checksum(bytes)) {
        faults.push("its checksum is not the one that the assembly records".to_owned());
    }
    let (described, methods) = (pdb.metadata.row_count(Table::MethodDebugInformation), metadata.rows(Table::MethodDef));
    if described != 0 && described as usize != methods.len() {
        faults.push("it describes another number of methods than the assembly has".to_owned());
    }
    let misplaced = methods.into_par_iter().map(MethodId::in_main).filter(|&id| !points_fit(program, pdb, id));
    faults.par_extend(misplaced.map(|id| format!("the lines of {} do not fit its code", program.il_name(id))));

    use col::local_scope::{LENGTH, METHOD, START};
    let mut overrun = BTreeSet::new();
    for scope in pdb.metadata.rows(Table::LocalScope) {
        let [method, start, length] = [METHOD, START, LENGTH].map(|column| pdb.metadata.get(column, scope));
        if start as usize + length as usize > code_size(program, MethodId::in_main(method)) {
            overrun.insert(MethodId::in_main(method));
        }
    }
    faults.extend(overrun.into_iter().map(|id| format!("a scope of {} runs past its code", program.il_name(id))));
    Ok(faults)
}

/// Each sequence point is at the start of an instruction.
fn points_fit(program: &Program, pdb: &Pdb, id: MethodId) -> bool {
    let Ok(points) = pdb.sequence_points(id.row) else { return false };
    let mut offsets = points.iter().map(|point| point.offset).peekable();
    if let (Some(_), Ok(Some(body))) = (offsets.peek(), program.raw_body(id)) {
        _ = body.scan(|offset, _, _| while offsets.next_if_eq(&offset).is_some() {});
    }
    offsets.next().is_none()
}

fn code_size(program: &Program, id: MethodId) -> usize {
    program.il_bytes(id).unwrap_or(0)
}

fn losses(builds: &Builds, old: &Symbols, new: &Symbols) -> Vec<String> {
    let (had, has) = (sources(&old.pdb), sources(&new.pdb));
    let mut losses: Vec<String> =
        had.difference(&has).map(|(what, _)| format!("{what} is gone or has changed")).collect();
    let has_moved = |id: MethodId| {
        let was = builds.old_method(id).map(|old| code_size(&builds.before, old));
        was != Some(code_size(&builds.after, id)) && new.pdb.sequence_points(id.row).is_ok_and(|it| it.len() > 1)
    };
    if old.bytes == new.bytes && builds.after.all_methods(ModuleId::MAIN).any(has_moved) {
        losses.push("it is stale: the code has changed, and it is still the original's".to_owned());
    }
    losses
}

/// The documents, and what is recorded of them and of the module: SourceLink, embedded source, compilation options.
fn sources(pdb: &Pdb) -> BTreeSet<(String, &[u8])> {
    use col::custom_debug_information::{KIND, PARENT, VALUE};
    let metadata = &pdb.metadata;
    let name = |row| format!("the document {}", pdb.document_name(row).unwrap_or_default());
    let documents = metadata.rows(Table::Document).map(|row| (name(row), metadata.blob(col::document::HASH, row)));
    let records = metadata.rows(Table::CustomDebugInformation).filter_map(|row| {
        let parent = metadata.token(PARENT, row);
        let of =
            parent.row_in(Table::Document).map(name).or(parent.row_in(Table::Module).map(|_| "the module".into()))?;
        let kind = guid_text(&metadata.heaps.guid(metadata.get(KIND, row)));
        Some((format!("the record {kind} of {of}"), metadata.blob(VALUE, row)))
    });
    documents.chain(records).collect()
}
