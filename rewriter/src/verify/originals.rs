//! The bodies of the original and its references, each read once.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::callee::Callee;
use super::calls::{Position, Site, is_optimised_at_once, sites};
use crate::il::Listing;
use crate::model::{MethodId, Program};

pub(super) struct Original {
    pub id: MethodId,
    /// What a call of it calls.
    pub name: Callee,
    /// Empty if it has no body that can be read.
    pub listing: Listing,
    pub calls: Vec<OldCall>,
    pub is_optimised_at_once: bool,
}

pub(super) struct OldCall {
    pub site: Site,
    pub callee: Callee,
    pub definition: Option<MethodId>,
}

impl Original {
    /// Whether the frame is gone while the callee runs, from the first call on.
    pub fn jumps_at(&self, call: &OldCall) -> bool {
        call.site.position == Position::Prefixed || call.site.position == Position::Last && self.is_optimised_at_once
    }

    /// The index of the instruction that starts there, past any prefixes.
    pub fn instruction_at(&self, offset: u32) -> Option<usize> {
        let instructions = &self.listing.instructions;
        let at = instructions.binary_search_by_key(&Some(offset), |it| it.origin.map(|origin| origin.offset)).ok()?;
        Some(at + instructions[at..].iter().position(|it| !it.op.is_prefix())?)
    }
}

pub(super) struct Originals<'a> {
    program: &'a Program,
    read: Mutex<FxHashMap<MethodId, Arc<Original>>>,
}

impl<'a> Originals<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, read: Mutex::default() }
    }

    pub fn get(&self, id: MethodId) -> Arc<Original> {
        if let Some(known) = self.read.lock().ok().and_then(|read| read.get(&id).cloned()) {
            return known;
        }
        let program = self.program;
        let listing = program.listing(id).ok().flatten().unwrap_or_else(|| Listing::new(Vec::new()));
        let call = |site: Site| OldCall {
            site,
            callee: Callee::of_token(program, id.module, site.token),
            definition: program.resolve_uninstantiated(id.module, site.token).ok().and_then(|it| it.definition),
        };
        let original = Arc::new(Original {
            id,
            name: Callee::of_definition(program, id),
            calls: sites(&listing).map(call).collect(),
            is_optimised_at_once: is_optimised_at_once(program, id, &listing),
            listing,
        });
        _ = self.read.lock().map(|mut read| read.insert(id, original.clone()));
        original
    }
}
