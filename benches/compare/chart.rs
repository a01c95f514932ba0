//! The speed-ups over OCCA as a picture: a bar for each table's median, and a dot for each of its rows.

use crate::report::{Table, ratio};

const WIDTH: f64 = 820.0;
const LINE: f64 = 28.0;
const TOP: f64 = 56.0;
/// The axis is logarithmic, with these ends in pixels and these marks.
const AXIS: (f64, f64) = (330.0, 790.0);
const MARKS: [f64; 9] = [0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0];

pub fn svg(tables: &[Table]) -> String {
    let tables: Vec<_> = tables.iter().filter(|table| table.peer == "OCCA").collect();
    let bottom = TOP + LINE * tables.len() as f64;
    let mut elements = vec![
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        text(12.0, 22.0, "start", "Speed-up over OCCA (bars: medians; dots: single cases)"),
    ];
    for mark in MARKS {
        let x = position(mark);
        let colour = if mark == 1.0 { "#222" } else { "#ddd" };
        elements.push(format!(r#"<path d="M{x:.1} {TOP}V{bottom}" stroke="{colour}"/>"#));
        elements.push(text(x, TOP - 6.0, "middle", &format!("{mark}×")));
    }
    for (line, table) in tables.iter().enumerate() {
        let y = TOP + LINE * (line as f64 + 0.5);
        let median = table.median();
        let from = position(1.0);
        let to = position(median);
        elements.push(text(12.0, y + 4.0, "start", &table.title));
        elements.push(text(AXIS.0 - 14.0, y + 4.0, "end", &ratio(median)));
        elements.push(format!(r##"<path d="M{from:.1} {y}H{to:.1}" stroke="#7fb2dd" stroke-width="16"/>"##));
        let dot = |speedup| format!(r##"<circle cx="{:.1}" cy="{y}" r="2.5" fill="#14395b"/>"##, position(speedup));
        elements.extend(table.speedups().map(dot));
    }
    let size = format!(r#"width="{WIDTH}" height="{}""#, bottom + 12.0);
    let style = r##"font-family="sans-serif" font-size="13" fill="#222""##;
    format!("<svg xmlns=\"http://www.w3.org/2000/svg\" {size} {style}>\n{}\n</svg>\n", elements.join("\n"))
}

fn position(speedup: f64) -> f64 {
    let [least, .., most] = MARKS;
    AXIS.0 + (AXIS.1 - AXIS.0) * (speedup.clamp(least, most) / least).log(most / least)
}

/// `words` are the benchmark's own, and hold no markup.
fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y}" text-anchor="{anchor}">{words}</text>"#)
}
