//! Writes a range as a count of the items that are left, so that its last item cannot overflow.

use super::stream::{INT64, Stream};
use super::writer::Writer;
use crate::il::Op;
use crate::ir::{Block, Builder};
use crate::model::Type;

/// It may have more items than an `int64` can count. So it counts the steps, and a flag says if there is an item.
fn counts_steps(stream: &Stream) -> bool {
    stream.stage().is_some() && stream.item == INT64
}

impl Writer {
    pub fn open_range(&mut self, b: &mut Builder<'_>, stream: &Stream) {
        let [first, step, mut count] = [0, 1, 2].map(|index| self.operand(b, stream, index));
        if counts_steps(stream) {
            let (is_over, span) = (b.op(Op::Cgt, &[first, count]), b.op(Op::Sub, &[count, first]));
            self.set(b, stream, "flag", &Type::INT32, is_over);
            count = b.op(Op::DivUn, &[span, step]);
        } else if stream.stage().is_some() {
            let [first, step, last] = [first, step, count].map(|it| b.op(Op::ConvI8, &[it]));
            let span = b.op(Op::Sub, &[last, first]);
            let span = b.op(Op::Add, &[span, step]);
            count = b.op(Op::Div, &[span, step]);
        }
        self.set(b, stream, "left", &INT64, count);
        let before_first = b.op(Op::Sub, &[first, step]);
        self.set_item(b, stream, before_first);
    }

    pub fn next_of_range(&mut self, b: &mut Builder<'_>, stream: &Stream, done: Block) -> Option<()> {
        let (left, zero) = (self.get(b, stream, "left", &INT64), b.long(0));
        if counts_steps(stream) {
            let is_over = self.number(b, stream, "flag");
            b.jump_if(Op::Brtrue, &[is_over], done);
            let is_last = b.op(Op::Ceq, &[left, zero]);
            self.set(b, stream, "flag", &Type::INT32, is_last);
        } else {
            b.jump_if(if stream.item == INT64 { Op::Beq } else { Op::Ble }, &[left, zero], done);
        }
        let (left, one) = (self.get(b, stream, "left", &INT64), b.long(1));
        let left = b.op(Op::Sub, &[left, one]);
        self.set(b, stream, "left", &INT64, left);
        let (item, step) = (self.current(b, stream)?, self.operand(b, stream, 1));
        let item = b.op(Op::Add, &[item, step]);
        self.set_item(b, stream, item);
        Some(())
    }
}
