"use strict";
// The portfolio over time. Plotly reads markup in labels, so it is given dates and numbers only.

const measureButtons = [...byId("measures").children];

function drawChart(chosen) {
  measureButtons.forEach((button, place) => (button.ariaPressed = place === chosen));
  const totals = data.measures[chosen];
  const line = {
    x: data.days,
    y: totals.map(numberOf),
    text: totals,
    mode: totals.length > 60 ? "lines" : "lines+markers",
    line: { shape: "hv", color: "#1f6fb2", width: 2.5 },
    marker: { size: 6 },
    cliponaxis: false,
    hovertemplate: "%{x|%-d %b %Y}<br><b>%{text}</b><extra></extra>",
  };
  const [first, last] = [data.days[0], data.days.at(-1)];
  const assumed = {
    type: "rect",
    layer: "below",
    x0: first,
    x1: data.firstSeen < last ? data.firstSeen : last,
    yref: "paper",
    y0: 0,
    y1: 1,
    fillcolor: "rgba(91, 107, 125, 0.09)",
    line: { width: 0 },
    label: { text: "assumed", textposition: "top left", padding: 8 },
  };
  const layout = {
    margin: { l: 10, r: 10, t: 10, b: 10 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5b6b7d" },
    hovermode: "x",
    hoverlabel: { bgcolor: "#14304f", bordercolor: "#14304f", font: { color: "white" } },
    xaxis: { type: "date", automargin: true, showgrid: false, linecolor: "#c9d2dc", hoverformat: "%-d %b %Y" },
    yaxis: { automargin: true, fixedrange: true, gridcolor: "#e3e8ee", zeroline: false, ticksuffix: " " },
    shapes: first < data.firstSeen ? [assumed] : [],
  };
  Plotly.react("chart", [line], layout, { displayModeBar: false, responsive: true });
}

measureButtons.forEach((button, place) => (button.onclick = () => drawChart(place)));
drawChart(0);
