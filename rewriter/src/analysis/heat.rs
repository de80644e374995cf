//! Which methods a profile says are hot.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::model::{MethodId, ModuleId, Program};
use crate::profile::Profile;

/// What a profile says of the methods of the assembly that is woven.
#[derive(Default)]
pub(crate) struct Heat {
    microseconds: FxHashMap<MethodId, u64>,
    pub warning: Option<String>,
}

impl Heat {
    pub fn of(program: &Program, profile: Option<&Profile>) -> Self {
        let Some(assembly) = profile.and_then(|it| it.assemblies.get(program.main().name())) else {
            return Self::default();
        };
        let listed: BTreeMap<_, _> =
            assembly.methods.iter().map(|it| ((&*it.il_name, it.il_bytes), it.microseconds)).collect();
        let (mut microseconds, mut found) = (FxHashMap::default(), BTreeSet::new());
        for id in program.all_methods(ModuleId::MAIN) {
            let key = (program.il_name(id), program.il_bytes(id).unwrap_or(0));
            if let Some(&time) = listed.get(&(&*key.0, key.1)) {
                microseconds.insert(id, time);
                found.insert(key);
            }
        }
        let warning = (found.len() < listed.len()).then(|| {
            let (changed, all) = (listed.len() - found.len(), listed.len());
            format!(
                "the profile is out of date: {changed} of its {all} methods have changed; run `ilweave profile` again"
            )
        });
        Self { microseconds, warning }
    }

    /// Sorts the hottest first.
    pub fn rank(&self, method: MethodId) -> std::cmp::Reverse<u64> {
        std::cmp::Reverse(self.microseconds.get(&method).copied().unwrap_or(0))
    }
}
