//! Where a run of a program spent its time. This is also the JSON that `ilweave profile -o` writes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::Error;

const FORMAT_VERSION: u32 = 1;

/// A profile only orders the work, so a stale or wrong one cannot make a weave wrong.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    format_version: u32,
    /// By simple name.
    pub(crate) assemblies: BTreeMap<String, Assembly>,
}

#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assembly {
    pub(crate) methods: Vec<Method>,
    lines: Vec<Line>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Method {
    pub il_name: String,
    /// Tells overloads apart, and shows that the method has changed.
    pub il_bytes: usize,
    /// With all that it calls.
    pub microseconds: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Line {
    file: String,
    line: u32,
    microseconds: u64,
    bytes: u64,
}

impl Assembly {
    pub fn add_method(&mut self, il_name: &str, il_bytes: usize, microseconds: u64) {
        self.methods.push(Method { il_name: il_name.to_owned(), il_bytes, microseconds });
    }

    pub fn add_line(&mut self, file: &str, line: u32, microseconds: u64, bytes: u64) {
        self.lines.push(Line { file: file.to_owned(), line, microseconds, bytes });
    }
}

/// The profile may come from another machine, so folders do not count.
fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

impl Profile {
    #[doc(hidden)]
    pub fn new(assemblies: BTreeMap<String, Assembly>) -> Self {
        Self { format_version: FORMAT_VERSION, assemblies }
    }

    /// Reads what `ilweave profile -o` wrote.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is no profile.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|cause| Error::io("read", path, &cause))?;
        let fault = |cause| Error::malformed(format!("is no profile of `ilweave profile -o`: {cause}")).in_file(path);
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let profile: Self = serde_json::from_slice(json).map_err(|cause| fault(cause.to_string()))?;
        match profile.format_version {
            FORMAT_VERSION => Ok(profile),
            other => Err(fault(format!("its format is {other}, and this ilweave reads {FORMAT_VERSION}"))),
        }
    }

    /// For one assembly, the part of the whole run's time that a line of a file took, from 0 to 1.
    pub fn shares(&self, assembly: &str) -> impl Fn(&str, u32) -> f64 + use<> {
        let total: f64 = self.assemblies.values().flat_map(|it| &it.lines).map(|it| it.microseconds as f64).sum();
        let lines = self.assemblies.get(assembly).into_iter().flat_map(|it| &it.lines);
        let times: BTreeMap<_, _> =
            lines.map(|it| ((file_name(&it.file).to_owned(), it.line), it.microseconds)).collect();
        move |file, line| times.get(&(file_name(file).to_owned(), line)).map_or(0.0, |&it| it as f64 / total.max(1.0))
    }

    /// Stands for the profile in the marker.
    pub(crate) fn digest(&self) -> String {
        format!("{:.16x}", Sha256::digest(serde_json::to_vec(self).unwrap_or_default()))
    }
}
