//! A bar chart of speed-ups, as SVG.

const LABEL_WIDTH: f64 = 320.0;
const PLOT_WIDTH: f64 = 440.0;
const VALUE_WIDTH: f64 = 60.0;
const ROW_HEIGHT: usize = 20;
const TOP: usize = 50;

/// A bar for each label, from 1x on a logarithmic scale, so that a loss shows as plainly as a gain.
pub fn speed_ups(bars: &[(String, f64)]) -> String {
    let doublings = || bars.iter().map(|(_, ratio)| ratio.log2());
    let (low, high) = (doublings().fold(-1.0, f64::min).floor(), doublings().fold(1.0, f64::max).ceil());
    let x_of = |ratio: f64| LABEL_WIDTH + (ratio.log2() - low) / (high - low) * PLOT_WIDTH;
    let (width, height) = (LABEL_WIDTH + PLOT_WIDTH + VALUE_WIDTH, TOP + bars.len() * ROW_HEIGHT + 10);

    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="10" y="20" font-size="14" font-weight="bold">Speed-up from weaving</text>"#.to_owned(),
    ];
    for ratio in (low as i32..=high as i32).map(|power| 2f64.powi(power)) {
        let (x, colour) = (x_of(ratio), if ratio == 1.0 { "#444" } else { "#ddd" });
        svg.push(format!(r#"<line x1="{x:.1}" x2="{x:.1}" y1="{}" y2="{}" stroke="{colour}"/>"#, TOP - 4, height - 8));
        svg.push(format!(r#"<text x="{x:.1}" y="{}" text-anchor="middle">{ratio}x</text>"#, TOP - 10));
    }
    for (index, (label, ratio)) in bars.iter().enumerate() {
        let (left, right) = (x_of(ratio.min(1.0)), x_of(ratio.max(1.0)));
        let (top, colour) = (TOP + index * ROW_HEIGHT, if *ratio < 1.0 { "#c0504d" } else { "#378bba" });
        let text_y = top + 11;
        svg.push(format!(r#"<text x="{}" y="{text_y}" text-anchor="end">{label}</text>"#, LABEL_WIDTH - 8.0));
        svg.push(format!(r#"<rect x="{left:.1}" y="{top}" width="{:.1}" height="14" fill="{colour}"/>"#, right - left));
        svg.push(format!(r#"<text x="{:.1}" y="{text_y}">{ratio:.2}x</text>"#, right + 5.0));
    }
    svg.join("\n") + "\n</svg>\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn gains_and_losses_run_opposite_ways_from_1x() {
        let svg = super::speed_ups(&[("gain".into(), 2.0), ("loss".into(), 0.5)]);
        assert!(svg.contains(r#"<rect x="540.0" y="50" width="220.0""#), "{svg}");
        assert!(svg.contains(r#"<rect x="320.0" y="70" width="220.0""#), "{svg}");
    }
}
