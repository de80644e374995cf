//! The kinds of effect that code can have. `effects` works them out.

use bitflags::bitflags;

bitflags! {
    /// A function's own variables do not count. Code that is not known has them all.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
    pub(crate) struct Effects: u8 {
        const THROWS = 1;
        /// It reads something that can change.
        const READS = 2;
        const WRITES = 4;
        /// It may not end, or may use any amount of stack.
        const LOOPS = 8;
    }
}
