const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
// plotly reads a label as markup.
const literal = (text) => element("span", { textContent: text }).innerHTML;

// An experiment's fold under "Every run", from anything that belongs to the experiment.
function foldOf(node) {
  const name = node.closest("[data-experiment]")?.dataset.experiment;
  return all(".runs").find((fold) => fold.dataset.experiment === name);
}

// By run: its radio button, and its row as "heading = value".
function runsOf(fold) {
  const headings = all("th", fold).map((heading) => heading.textContent);
  fold.runs ??= new Map(all("input", fold).map((radio) => {
    const cells = [...radio.closest("tr").cells];
    const facts = cells.map((cell, i) => `${headings[i]} = ${cell.textContent}`).slice(1);
    return [radio.value, { radio, facts }];
  }));
  return fold.runs;
}

function axis(title, log) {
  const grey = "rgba(136,136,136,0.25)";
  return {
    title: { text: title, standoff: 6 }, type: log ? "log" : "linear", automargin: true,
    gridcolor: grey, zeroline: false, exponentformat: "power", minorloglabels: "complete",
  };
}

function linked(trace, fold) {
  const chosen = fold.querySelector("input:checked")?.value;
  const label = (run) => [`run ${run}`, ...runsOf(fold).get(run).facts].map(literal).join("<br>");
  if (trace.meta) {
    const line = { ...trace.line, width: trace.meta === chosen ? 3.5 : 1 };
    const opacity = trace.meta === chosen ? 1 : 0.22;
    return { ...trace, line, opacity, hoverinfo: "text", hovertext: label(trace.meta) };
  }
  if (!trace.customdata) return trace;
  const size = trace.customdata.map((run) => (run === chosen ? 17 : 8));
  const marker = { ...trace.marker, size, opacity: 0.9 };
  return { ...trace, marker, hoverinfo: "text", hovertext: trace.customdata.map(label) };
}

function draw(figure) {
  figure.charts ??= JSON.parse(figure.dataset.charts);
  const chart = figure.charts[figure.querySelector("select")?.selectedIndex ?? 0];
  const plot = figure.querySelector(".plot");
  const fold = foldOf(figure);
  const traces = chart.traces.map((trace) => (fold ? linked(trace, fold) : trace));
  const layout = {
    xaxis: axis(chart.x, chart.log.includes("x")),
    yaxis: { ...axis(chart.y, chart.log.includes("y")), range: chart.y_range },
    margin: { l: 10, r: 10, t: 6, b: 10 }, showlegend: false, hovermode: "closest", dragmode: false,
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 12 },
    hoverlabel: { bgcolor: "#1b1f24", font: { color: "white" }, align: "left" },
  };
  const fresh = !plot.data;
  Plotly.react(plot, traces, layout, { displayModeBar: false, responsive: true });
  if (fresh && fold) {
    plot.on("plotly_click", ({ points: [point] }) => {
      choose(fold, point.customdata ?? point.data.meta, !fold.contains(figure));
    });
  }
}

function drawOpen() {
  const isDue = (figure) => !figure.charts && !figure.closest("details:not([open])");
  all("figure[data-charts]").filter(isDue).forEach(draw);
}

function choose(fold, run, reveal) {
  const { radio, facts } = runsOf(fold).get(run);
  radio.checked = true;
  const row = radio.closest("tr");
  const links = Object.entries(JSON.parse(row.dataset.files)).flatMap(([name, path]) => [
    " ", element("a", { textContent: name, href: "./" + encodeURI(path), title: path }),
  ]);
  const heading = element("b", { textContent: `Run ${run}: ` });
  const files = links.length ? [" Files:", ...links] : [];
  fold.querySelector(".chosen").replaceChildren(heading, facts.join(", ") + ".", ...files);
  all("figure").filter((figure) => figure.charts && foldOf(figure) === fold).forEach(draw);
  if (reveal) {
    fold.open = true;
    fold.scrollIntoView();
    radio.focus({ preventScroll: true });
  }
  const box = row.closest(".scroll");
  const offset = row.offsetTop - box.scrollTop;
  const hidden = offset < 2 * row.offsetHeight || offset > box.clientHeight - row.offsetHeight;
  if (hidden) box.scrollTop = row.offsetTop - box.clientHeight / 2;
}

// Numbers come before text, in either direction, so a missing value never leads.
function sort(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  all("th", table).forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (...rows) => {
    const [a, b] = rows.map((row) => row.cells[heading.cellIndex]);
    if (a.dataset.value && b.dataset.value) return sign * (a.dataset.value - b.dataset.value);
    if (a.dataset.value || b.dataset.value) return a.dataset.value ? -1 : 1;
    return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  };
  table.tBodies[0].append(...all("tbody tr", table).sort(compare));
}

for (const fold of all(".runs")) {
  choose(fold, fold.querySelector("input").value);
  all("th", fold).forEach((heading) => heading.addEventListener("click", () => sort(heading)));
  // An arrow key clicks the next radio button.
  fold.querySelector("tbody").addEventListener("click", ({ target }) => {
    choose(fold, target.closest("tr").querySelector("input").value);
  });
}
for (const select of all("figure select")) {
  select.addEventListener("change", () => draw(select.closest("figure")));
}
for (const link of all("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    const target = document.querySelector(link.hash);
    if (target.matches("details")) target.open = true;
    if (!link.dataset.run) return;
    event.preventDefault();
    choose(foldOf(link), link.dataset.run, true);
  });
}
document.addEventListener("toggle", drawOpen, true);
addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  closed.forEach((fold) => (fold.open = true));
  drawOpen();
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});
drawOpen();
