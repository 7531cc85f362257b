"use strict";

for (const element of document.querySelectorAll(".chart")) {
  const { traces, x, y } = JSON.parse(element.dataset.chart);
  const axis = { gridcolor: "#e9edf2", zeroline: false, automargin: true };
  const layout = {
    xaxis: { ...axis, ...x },
    yaxis: { ...axis, minorloglabels: "complete", ...y },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    font: { family: "system-ui, sans-serif", color: "#1c2430" },
    showlegend: true,
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", tracegroupgap: 0 },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // A finger must be able to scroll.
  };
  Plotly.newPlot(element, traces, layout, { responsive: true, displayModeBar: false });
}
