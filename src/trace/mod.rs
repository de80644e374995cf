//! From the trace that the runtime's EventPipe writes to the cost of each line.

mod charges;
pub(crate) mod flame;
mod nettrace;
mod recording;

pub(crate) use charges::{Charges, Line};
pub(crate) use recording::{Cost, Recording, environment};
