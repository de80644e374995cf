//! Draws stacks as a flame graph: each box is a function, as wide as its time, on top of its caller.

use std::collections::BTreeMap;
use std::fmt::Write;

use quick_xml::escape::escape;

use crate::terminal::Escaped;

const WIDTH: f64 = 1200.0;
const ROW: usize = 18;
const LETTER_WIDTH: f64 = 7.3;
const NARROWEST: f64 = 0.5;

type Frame = (String, bool);

/// The stacks are sorted, so those with the same callers are side by side.
pub(crate) fn draw(stacks: &BTreeMap<Vec<Frame>, u64>) -> String {
    let total = stacks.values().sum::<u64>().max(1) as f64;
    let (mut boxes, mut open, mut at) = (Vec::new(), Vec::<(&Frame, u64)>::new(), 0);
    for (stack, &time) in stacks.iter().chain([(&Vec::new(), &0)]) {
        let shared = open.iter().zip(stack).take_while(|(open, frame)| open.0 == *frame).count();
        for (depth, (frame, start)) in (shared..).zip(open.drain(shared..)) {
            let [left, width] = [start, at - start].map(|time| time as f64 / total * WIDTH);
            boxes.extend((width >= NARROWEST).then(|| (frame.clone(), depth, left, width)));
        }
        open.extend(stack[shared..].iter().map(|frame| (frame, at)));
        at += time;
    }
    let height = (boxes.iter().map(|it| it.1).max().unwrap_or(0) + 3) * ROW;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" font-family=\"monospace\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
         <text x=\"4\" y=\"14\">{:.0} ms. Orange is your code, and blue is FSharp.Core and .NET.</text>\n",
        total / 1000.0
    );
    for ((name, is_own), depth, left, width) in boxes {
        let (name, top, fill) =
            (Escaped(name).to_string(), height - (depth + 1) * ROW, if is_own { "#f9b872" } else { "#a9cce8" });
        let label: String = name.chars().take(((width - 4.0) / LETTER_WIDTH) as usize).collect();
        let _ = writeln!(
            svg,
            "<g><title>{} ({:.1}%)</title><rect x=\"{left:.1}\" y=\"{top}\" width=\"{width:.1}\" height=\"{ROW}\" \
             fill=\"{fill}\" stroke=\"white\"/><text x=\"{:.1}\" y=\"{}\">{}</text></g>",
            escape(&name),
            width / WIDTH * 100.0,
            left + 3.0,
            top + 13,
            escape(&label)
        );
    }
    svg + "</svg>\n"
}

#[test]
fn a_caller_spans_its_callees_and_names_stay_text() {
    let stack = |names: &[&str]| names.iter().map(|name| (name.to_string(), true)).collect();
    let svg = draw(&[(stack(&["main", "<script>"]), 300), (stack(&["main", "b"]), 100)].into());
    for title in ["main (100.0%)", "&lt;script&gt; (75.0%)", "b (25.0%)</title><rect x=\"900.0\""] {
        assert!(svg.contains(title), "{svg}");
    }
    assert!(!svg.contains("<script>"));
}
