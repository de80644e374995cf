//! Names the places that a trace has by token and offset.

use std::path::Path;

use super::symbols::Symbols;
use crate::error::Error;
use crate::findings::{Site, place};
use crate::il::Origin;
use crate::metadata::{Table, Token};
use crate::model::{MethodId, Module, Program};
use crate::pdb::Pdb;
use crate::{Options, Place};

pub struct Located {
    pub place: Place,
    pub il_bytes: usize,
    pub has_symbols: bool,
}

/// Takes the tokens of methods, with IL offsets. Gives nothing for an assembly that is not F# and has no symbols.
pub fn locate(path: &Path, places: &[(u32, u32)]) -> Result<Vec<Option<Located>>, Error> {
    let module = Module::read(path)?;
    let symbols = Symbols::find(&module, &mut Vec::new()).unwrap_or(Symbols::Absent);
    if matches!(symbols, Symbols::Absent) && crate::application::build::Facts::of_fsharp(path).is_none() {
        return Ok(Vec::new());
    }
    let program = Program::open(module, &Options::default())?;
    Ok(symbols.with_pdb(&program.main().image, |pdb| {
        let lines = pdb.map(Pdb::source_lines);
        let locate = |&(token, offset): &(u32, u32)| {
            let row = Token(token).row_in(Table::MethodDef).filter(|_| program.main().metadata.contains(Token(token)));
            let id = MethodId::in_main(row?);
            let site = Site::Instruction(id, Some(Origin { method: id.row, offset }));
            let place = place(&program, &site, &|method, offset| lines.as_ref()?(method, offset));
            Some(Located { place, il_bytes: program.il_bytes(id).unwrap_or(0), has_symbols: pdb.is_some() })
        };
        places.iter().map(locate).collect()
    }))
}
