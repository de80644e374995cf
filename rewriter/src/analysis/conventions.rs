//! Which tail calls the JIT turns into jumps, and which go through the runtime's helper.
//!
//! A jump reuses the caller's incoming stack arguments, so the callee may need no more of them, and no argument may
//! point into the caller's frame.

use super::layout::{Layout, WORD};
use crate::error::{Error, Result};
use crate::model::{MethodRef, Program, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Convention {
    SystemV,
    WindowsX64,
    Arm64,
}

/// How the JIT makes a tail call, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Passage {
    Jump,
    /// A struct that is the caller's own parameter is passed on in a jump, if this is its last use.
    Unsure,
    Helper,
}

/// What a call passes.
#[derive(Debug, Clone)]
pub(crate) struct CallShape {
    /// `this` and the hidden generic context included.
    pub arguments: Vec<Layout>,
    pub result: Layout,
}

impl CallShape {
    /// `None` if the layout of a struct in it is not known.
    pub fn of(program: &Program, method: &MethodRef) -> Option<Self> {
        let result = method.signature.result.substitute(method.generics());
        let gets_context_from_this = method.signature.has_this && method.owner.is_reference() != Some(false);
        let class_arguments = if gets_context_from_this { &[] } else { method.owner.arguments() };
        let is_shared =
            class_arguments.iter().chain(&*method.arguments).any(|argument| argument.is_reference() != Some(false));
        Self::new(program, &method.argument_types(), &result, is_shared)
    }

    /// `has_context` is for generic code that the runtime shares between reference types.
    pub fn new(program: &Program, arguments: &[Type], result: &Type, has_context: bool) -> Option<Self> {
        let context = has_context.then(|| Some(Layout::scalar(WORD, false)));
        let arguments = context.into_iter().chain(arguments.iter().map(|argument| Layout::of(program, argument)));
        Some(Self { arguments: arguments.collect::<Option<_>>()?, result: Layout::of(program, result)? })
    }
}

/// Where one argument goes if there is room.
enum Passing {
    Registers {
        integer: u32,
        float: u32,
    },
    Stack,
    /// As the address of a copy in the caller's frame.
    Copy,
}

impl Convention {
    pub const ALL: &[Convention] = &[Convention::SystemV, Convention::WindowsX64, Convention::Arm64];

    /// The conventions that the output must suit: all three, unless the runtime identifier picks one.
    pub fn for_runtime(identifier: Option<&str>) -> Result<&'static [Convention]> {
        let Some(identifier) = identifier.map(str::to_ascii_lowercase) else { return Ok(Self::ALL) };
        let is_windows = identifier.starts_with("win");
        match identifier.rsplit('-').next().unwrap_or_default() {
            "x64" if is_windows => Ok(&[Self::WindowsX64]),
            "x64" => Ok(&[Self::SystemV]),
            "arm64" => Ok(&[Self::Arm64]),
            "x86" | "arm" | "armel" | "armv6" | "wasm" | "s390x" | "ppc64le" | "loongarch64" | "riscv64" | "mips64"
            | "any" | "win" | "linux" | "musl" | "osx" | "unix" => Ok(Self::ALL),
            _ => Err(Error::refused(format!(
                "`{identifier}` is not a runtime identifier such as linux-x64 or win-arm64"
            ))),
        }
    }

    /// Whether a `tail.` call from a method shaped like `caller` goes through the helper.
    pub fn uses_helper(self, caller: &CallShape, callee: &CallShape) -> bool {
        callee.arguments.iter().any(|argument| matches!(self.passing(argument), Passing::Copy))
            || self.stack_bytes(callee) > self.stack_bytes(caller)
    }

    /// `is_own_parameter` is asked about an argument, counted from the last.
    pub fn passage(self, caller: &CallShape, callee: &CallShape, is_own_parameter: impl Fn(usize) -> bool) -> Passage {
        let arguments = callee.arguments.iter().rev().enumerate();
        let mut copied = arguments.filter(|(_, argument)| matches!(self.passing(argument), Passing::Copy));
        if !self.uses_helper(caller, callee) {
            Passage::Jump
        } else if self.stack_bytes(callee) <= self.stack_bytes(caller) && copied.all(|(at, _)| is_own_parameter(at)) {
            Passage::Unsure
        } else {
            Passage::Helper
        }
    }

    fn passing(self, value: &Layout) -> Passing {
        let words = value.size.div_ceil(WORD);
        match self {
            Self::WindowsX64 if matches!(value.size, 0 | 1 | 2 | 4 | 8) => Passing::Registers { integer: 1, float: 0 },
            Self::WindowsX64 => Passing::Copy,
            Self::SystemV if words > 2 => Passing::Stack,
            Self::SystemV => {
                let is_float = |word: &u32| {
                    let mut parts = value.parts.iter().filter(|part| part.offset / WORD == *word).peekable();
                    parts.peek().is_some() && parts.all(|part| part.is_float)
                };
                let float = (0..words).filter(is_float).count() as u32;
                Passing::Registers { integer: words - float, float }
            }
            Self::Arm64 => match value.parts.as_slice() {
                parts @ [first, ..]
                    if parts.len() <= 4 && parts.iter().all(|part| part.is_float && part.size == first.size) =>
                {
                    Passing::Registers { integer: 0, float: parts.len() as u32 }
                }
                _ if words > 2 => Passing::Copy,
                _ => Passing::Registers { integer: words, float: 0 },
            },
        }
    }

    /// The size of the arguments that do not fit in registers.
    pub fn stack_bytes(self, call: &CallShape) -> u32 {
        let (mut integers, mut floats): (u32, u32) = match self {
            Self::SystemV => (6, 8),
            Self::WindowsX64 => (4, 0),
            Self::Arm64 => (8, 8),
        };
        // Arm64 has a register of its own for the address of a large result.
        if self != Self::Arm64 && !matches!(self.passing(&call.result), Passing::Registers { .. }) {
            integers -= 1;
        }
        let mut bytes = 0u32;
        for argument in &call.arguments {
            let (passing, size) = match self.passing(argument) {
                Passing::Copy => (Passing::Registers { integer: 1, float: 0 }, WORD),
                other => (other, argument.size.next_multiple_of(WORD)),
            };
            match passing {
                Passing::Registers { integer, float } if integer <= integers && float <= floats => {
                    (integers, floats) = (integers - integer, floats - float);
                }
                _ => bytes = bytes.saturating_add(size),
            }
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::Convention::{Arm64, SystemV, WindowsX64};
    use super::*;
    use crate::analysis::layout::Part;

    fn record(words: u32, is_float: bool) -> Layout {
        Layout {
            size: words * WORD,
            parts: (0..words).map(|word| Part { offset: word * WORD, size: WORD, is_float }).collect(),
            may_hold_reference: false,
        }
    }

    fn on_helper(caller: &[Layout], callee: &[Layout]) -> Vec<Convention> {
        let shape = |arguments: &[Layout]| CallShape { arguments: arguments.to_vec(), result: record(1, false) };
        Convention::ALL
            .iter()
            .copied()
            .filter(|convention| convention.uses_helper(&shape(caller), &shape(callee)))
            .collect()
    }

    #[test]
    fn each_convention_runs_out_of_registers_at_its_own_count() {
        let words = |count| vec![record(1, false); count];
        assert_eq!(on_helper(&words(1), &words(4)), []);
        assert_eq!(on_helper(&words(1), &words(5)), [WindowsX64]);
        assert_eq!(on_helper(&words(1), &words(7)), [SystemV, WindowsX64]);
        assert_eq!(on_helper(&words(1), &words(9)), [SystemV, WindowsX64, Arm64]);
        assert_eq!(on_helper(&words(9), &words(9)), []);
    }

    #[test]
    fn a_large_struct_is_copied_unless_system_v_has_its_slot_or_it_is_four_floats_on_arm64() {
        assert_eq!(on_helper(&[], &[record(4, false)]), [SystemV, WindowsX64, Arm64]);
        assert_eq!(on_helper(&[record(4, false)], &[record(4, false)]), [WindowsX64, Arm64]);
        assert_eq!(on_helper(&[], &[record(4, true)]), [SystemV, WindowsX64]);
    }

    #[test]
    fn a_runtime_identifier_picks_its_convention() {
        for (identifier, expected) in [("linux-musl-x64", SystemV), ("WIN10-X64", WindowsX64), ("osx-arm64", Arm64)] {
            assert_eq!(Convention::for_runtime(Some(identifier)).unwrap(), [expected]);
        }
        assert!(Convention::for_runtime(Some("linux-x65")).is_err());
    }
}
