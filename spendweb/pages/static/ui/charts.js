// Draws the figures of spendweb/pages/ui/charts.py in the page's theme, each with a table of its numbers.

const PATTERNS = ["", "/", ".", "\\", "x", "-", "|", "+"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star", "cross"];

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const plain = (label) => String(label).replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

// Each series differs by pattern or symbol as well as by colour.
function styled(trace, index) {
  const colours = themed("series").split(/\s+/);
  const slot = (trace.slot ?? index) % colours.length;
  const color = colours.at(slot);
  const pattern = { shape: PATTERNS.at(slot), fillmode: "overlay", fgcolor: "#fff", fgopacity: 0.22, size: 7, solidity: 0.22 };
  const marker = trace.type === "bar" ? { color, pattern } : { color, symbol: SYMBOLS.at(slot), size: trace.mode.includes("lines") ? 7 : 10, maxdisplayed: trace.mode.includes("lines") ? 10 : 0 };
  return { ...trace, marker: { ...marker, ...trace.marker }, line: { color, width: 2, ...trace.line } };
}

function draw(plot, { data, layout }) {
  // On a phone, a week's dates only fit without the month.
  const narrowTicks = plot.clientWidth < 480 && layout.xaxis.tickformat?.includes("<br>") ? { tickformat: "%a<br>%-d" } : {};
  const axis = { automargin: true, fixedrange: true, gridcolor: themed("line"), linecolor: themed("line"), zerolinecolor: themed("line") };
  return Plotly.react(plot, data.map(styled), {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: themed("font"), size: plot.clientWidth < 400 ? 10 : 12, color: themed("muted") },
    hoverlabel: { bgcolor: themed("card"), bordercolor: themed("line"), font: { color: themed("text") } },
    margin: { t: 20, r: 8, b: 8, l: 8, pad: 6 },
    legend: { orientation: "h", traceorder: "normal", x: 0, xref: "container", y: 0, yref: "container", yanchor: "bottom", maxheight: 0.4 },
    ...layout,
    xaxis: { ...axis, showgrid: false, zeroline: false, spikecolor: themed("edge"), spikethickness: 1, ...layout.xaxis, ...narrowTicks },
    yaxis: { ...axis, nticks: 6, showline: false, ...layout.yaxis },
    shapes: layout.shapes.map((shape) => ({ ...shape, line: { color: themed("muted"), width: 1, dash: "dot" } })),
  }, { displayModeBar: false, responsive: true, typesetMath: false, showTips: false });
}

function tableOf({ data, layout }) {
  const table = document.createElement("table");
  const addRow = (section, cells) => {
    const row = section.insertRow();
    cells.forEach((text, index) => {
      const heads = index === 0 || section === table.tHead;
      row.append(Object.assign(document.createElement(heads ? "th" : "td"), { textContent: plain(text), className: index ? "num" : "" }));
    });
  };
  addRow(table.createTHead(), [layout.xaxis.title.text || "Date", ...data.map((trace) => trace.name)]);
  const body = table.createTBody();
  const values = data.map((trace) => Map.groupBy(trace.customdata, (_, index) => trace.x[index]));
  for (const x of new Set(data.flatMap((trace) => trace.x))) addRow(body, [x, ...values.map((byX) => byX.get(x)?.join("; ") ?? "")]);
  return table;
}

await new Promise((onload) => {
  const src = document.querySelector("[data-plotly]").dataset.plotly;
  document.head.append(Object.assign(document.createElement("script"), { src, onload }));
});

for (const chart of document.querySelectorAll(".chart")) {
  const figure = JSON.parse(chart.querySelector("script").textContent);
  const plot = chart.querySelector(".chart-plot");
  chart.querySelector("details").addEventListener("toggle", () => chart.querySelector(".table-wrap").append(tableOf(figure)), { once: true });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(plot, figure));
  draw(plot, figure).then(() => plot.on("plotly_click", ({ points: [point] }) => {
    const link = figure.data[point.curveNumber].links[point.pointIndex] ?? figure.links[point.pointIndex];
    if (link) location.assign(link);
  }));
}
