//! The PE container of an assembly: reading it, laying it out afresh, and signing it.

mod checksum;
mod debug;
mod image;
mod key;
mod marker;
mod native;
mod strong_name;
mod stub;
mod target;
mod win32_resources;
mod write;

pub(crate) use debug::{CodeView, DebugEntry, content_id};
pub(crate) use image::Image;
pub(crate) use key::{KeyPair, PublicKey};
pub(crate) use marker::{EditRecord, Marker, MethodOrigin};
pub(crate) use strong_name::Signature;
pub(crate) use write::{Builder, Seal};
