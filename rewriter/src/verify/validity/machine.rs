//! The state of the evaluation stack at one instruction of a method.

use super::fault::{Finding, Rule};
use super::frame::Frame;
use super::values::{Typing, Value};
use crate::error::Result;
use crate::il::Op;
use crate::metadata::Token;
use crate::model::{Program, Signature, Type};

pub(super) const ADDRESS: Value = Value::Address { to: None, in_frame: false };

pub(super) struct Machine<'a> {
    pub typing: Typing<'a>,
    pub stack: Vec<Value>,
    pub program: &'a Program,
    pub frame: &'a Frame<'a>,
    pub signature: &'a Signature,
    /// The variables that have been given the address of a local or an argument, as the opcode that loads each.
    pub frame_pointers: Vec<(Op, u16)>,
    pub at: usize,
    pub has_underflowed: bool,
    findings: &'a mut Vec<Finding>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, frame: &'a Frame<'a>, findings: &'a mut Vec<Finding>) -> Result<Self> {
        let signature = program.signature(frame.id)?;
        Ok(Self {
            typing: Typing(program),
            stack: Vec::with_capacity(8),
            frame_pointers: Vec::new(),
            at: 0,
            has_underflowed: false,
            program,
            frame,
            signature,
            findings,
        })
    }

    #[cold]
    pub fn report(&mut self, rule: Rule, message: String) {
        self.findings.push((rule, Some(self.at), message));
    }

    pub fn token(&self) -> Token {
        self.frame.listing.instructions[self.at].reference().copied().unwrap_or_default()
    }

    pub fn named_type(&self) -> Result<Type> {
        self.program.resolve_type(self.frame.id.module, self.token())
    }
}
