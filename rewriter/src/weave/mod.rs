//! One assembly from file to file: the checks before, the passes, and the writing after.

mod bodies;
mod earlier;
mod emit;
mod field_data;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
#[doc(hidden)]
pub mod locate;
mod marker;
mod signing;
mod stamp;
mod symbols;
#[cfg(test)]
mod tests;
mod writes;

use std::path::{Path, PathBuf};

pub(crate) use stamp::has_woven_code;

use crate::error::{Error, ErrorKind, Result};
use crate::manifest::is_reference_assembly;
use crate::model::{Module, Program};
use crate::output::{self, FolderLock};
use crate::pdb::Pdb;
use crate::pe::Marker;
use crate::{Options, Outcome, Report, passes, verify};
use earlier::Earlier;
use signing::Signer;
use symbols::Symbols;
use writes::Writes;

/// Weaves the assembly at `input` and its PDB, in place unless `output` names another file or a folder.
///
/// An input that was woven before with the same options is left as it is, or copied to `output`.
///
/// # Errors
///
/// If a file cannot be read or written, is damaged, or cannot be woven with these options. The input is then unchanged.
pub fn rewrite(input: &Path, output: Option<&Path>, options: &Options) -> Result<Report, Error> {
    let (input, target) = match output {
        Some(output) => (input.to_owned(), output_file(input, output)?),
        None => followed(input).map(|file| (file.clone(), file))?,
    };
    let prepared = match prepare(&input, &target, options) {
        // Another run may have replaced the assembly and its PDB between our reading the one and the other.
        Err(error) if error.path().and_then(Path::extension).is_some_and(|it| it.eq_ignore_ascii_case("pdb")) => {
            drop(FolderLock::wait_for(output::folder_of(&input)));
            prepare(&input, &target, options)
        }
        prepared => prepared,
    }?;
    let lock = FolderLock::wait_for(output::folder_of(&target));
    Ok(Prepared::commit_all(vec![prepared], &lock)?.remove(0))
}

/// Reports what [`rewrite`] would do, and writes nothing. It accepts signed and ReadyToRun images as they are.
///
/// # Errors
///
/// If the input cannot be read, is damaged, or cannot be woven whatever the options.
pub fn explain(input: &Path, options: &Options) -> Result<Report, Error> {
    explain_module(load(input)?, options).map_err(|error| blame(error, input, options))
}

/// A finished weave that is still only in memory.
pub(crate) struct Prepared {
    pub report: Report,
    writes: Writes,
    /// Where killed runs may have left files.
    places: Vec<PathBuf>,
}

/// Does all the work of weaving `input` into `target`, which may be the same file, but changes no file.
pub(crate) fn prepare(input: &Path, target: &Path, options: &Options) -> Result<Prepared> {
    prepare_module(load(input)?, target, options).map_err(|error| blame(error, input, options))
}

impl Prepared {
    /// Writes every file whole before replacing any, so that a full disk changes nothing.
    pub fn commit_all(all: Vec<Self>, _lock: &FolderLock) -> Result<Vec<Report>> {
        let staged = all.into_iter().map(|it| Ok((it.writes.stage()?, it.places, it.report)));
        let mut reports = Vec::new();
        for (files, places, report) in staged.collect::<Result<Vec<_>>>()? {
            files.commit()?;
            places.iter().for_each(|place| output::discard_leftovers(place));
            reports.push(report);
        }
        Ok(reports)
    }
}

/// Names the file at fault. A pass makes invalid IL out of invalid IL, which is bad input and no failed check.
fn blame(error: Error, input: &Path, options: &Options) -> Error {
    const SHOWN: usize = 3;
    if error.kind() != ErrorKind::CheckFailed {
        return error.in_file(input);
    }
    match verify::own_faults(input, &options.references) {
        Ok(faults) if !faults.is_empty() => {
            let faults = faults[..faults.len().min(SHOWN)].join("; ");
            let failure = error.message().split(';').next().unwrap_or_default();
            Error::malformed(format!("holds invalid IL ({faults}), and weaving it failed ({failure})"))
        }
        _ => error,
    }
    .in_file(input)
}

fn output_file(input: &Path, output: &Path) -> Result<PathBuf> {
    if output.is_dir() || output.to_string_lossy().ends_with(std::path::is_separator) {
        return Ok(output.join(input.file_name().unwrap_or_default()));
    }
    let extension = output.extension().unwrap_or_default();
    if ["pdb", "snk"].iter().any(|other| extension.eq_ignore_ascii_case(other)) {
        let cause = format!("cannot write: an assembly would take the place of a .{} file", extension.display());
        return Err(Error::refused(cause).in_file(output));
    }
    Ok(output.to_owned())
}

/// Weaving a link in place means the file behind it.
fn followed(path: &Path) -> Result<PathBuf> {
    if path.is_symlink() {
        path.canonicalize().map_err(|cause| Error::io("read", path, &cause))
    } else {
        Ok(path.to_owned())
    }
}

fn load(input: &Path) -> Result<Module> {
    let module = Module::read(input)?;
    let refusal = if module.image.is_mixed_mode() {
        "a mixed-mode image, which holds native code that ilweave cannot move"
    } else if is_reference_assembly(&module.metadata) {
        "a reference assembly, whose methods have no real bodies; weave the implementation instead"
    } else {
        return Ok(module);
    };
    Err(Error::refused(refusal).in_file(input))
}

fn new_report(input: &Path, outcome: Outcome) -> Report {
    Report {
        format_version: Report::FORMAT_VERSION,
        tool_version: marker::TOOL_VERSION.to_owned(),
        input: input.to_owned(),
        outcome,
        passes: Vec::new(),
        relied_on: Vec::new(),
        warnings: Vec::new(),
        decisions: Vec::new(),
    }
}

fn explain_module(module: Module, options: &Options) -> Result<Report> {
    let mut report = new_report(&module.path, Outcome::Explained);
    if let Some(earlier) = Earlier::find(&module)? {
        return earlier.confirm(module, options, report);
    }
    let symbols = Symbols::find(&module, &mut report.warnings).unwrap_or_else(|error| {
        report.warnings.push(error.to_string());
        Symbols::Absent
    });
    run_passes(module, &symbols, options, &mut report)?;
    Ok(report)
}

fn prepare_module(module: Module, target: &Path, options: &Options) -> Result<Prepared> {
    let mut report = new_report(&module.path, Outcome::Woven);
    let places = writes::places(&module, target);
    if let Some(earlier) = Earlier::find(&module)? {
        let is_signed_as_asked = signing::is_as_asked(&module, &options.signing)?;
        let writes = Writes::for_woven(&module, target);
        let report = earlier.confirm(module, options, report)?;
        if !is_signed_as_asked {
            return Err(earlier::stale("with other signing options"));
        }
        return Ok(Prepared { report, writes: writes?, places });
    }
    if module.image.is_ready_to_run() && !options.drop_native_code {
        return Err(Error::refused(
            "a ReadyToRun image, whose native code would not match the woven IL; \
             weave before compiling ahead of time, or give --drop-native-code to write plain IL",
        ));
    }
    let signer = Signer::choose(&module, &options.signing, &mut report.warnings)?;
    if module.image.has_authenticode() {
        report.warnings.push("the Authenticode signature was dropped; sign the woven file again".to_owned());
    }
    let symbols = Symbols::find(&module, &mut report.warnings)?;
    let (mut module, marker) = run_passes(module, &symbols, options, &mut report)?;
    if !module.edits.is_empty() {
        stamp::add(&mut module.metadata, &marker.options);
    }
    let writes = emit::emit(module, symbols, &marker, signer.as_ref(), target)?;
    Ok(Prepared { report, writes, places })
}

fn run_passes(module: Module, symbols: &Symbols, options: &Options, report: &mut Report) -> Result<(Module, Marker)> {
    let marker = marker::new(module.metadata.mvid(), options);
    if options.passes.is_empty() {
        let marker = marker::record(marker, &module, Vec::new())?;
        return Ok((module, marker));
    }
    let mut program = Program::open(module, options)?;
    let findings = passes::run(&mut program, options)?;
    match verify::check_edits(&program, &findings.edits) {
        // The decisions help to find the edit at fault.
        Err(fault) if report.outcome == Outcome::Explained => {
            report.warnings.push(format!("rewrite would fail: {}", fault.message()));
        }
        checked => checked?,
    }
    report.passes = findings.summaries();
    report.warnings.extend(findings.warnings.iter().cloned());
    report.relied_on.clone_from(&findings.relied_on);
    if options.list_decisions {
        report.decisions = symbols.with_pdb(&program.main().image, |pdb| {
            let lines = pdb.map(Pdb::source_lines);
            findings.decisions(&program, &|method, offset| lines.as_ref()?(method, offset))
        });
    }
    let marker = marker::record(Marker { relied_on: findings.relied_on, ..marker }, program.main(), findings.edits)?;
    Ok((program.into_module(), marker))
}
