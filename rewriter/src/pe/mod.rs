//! The PE container of an assembly: reading it, laying it out afresh, and signing it.

mod debug;
mod image;
mod marker;
mod native;

pub(crate) use debug::{CodeView, DebugEntry};
pub(crate) use image::Image;
pub(crate) use marker::{EditRecord, Marker, MethodOrigin};
