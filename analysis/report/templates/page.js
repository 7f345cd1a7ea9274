"use strict";
const { config, specs, columns } = JSON.parse(document.getElementById("charts").textContent);

const MOST_DRAWN_AHEAD = 240;
const isMinor = (element) => "minor" in element.dataset;

function withRows(key, value) {
  if (key !== "data" || !value.shared) return value;
  const fields = Object.entries(value.shared).map(([name, index]) => [name, columns[index]]);
  const row = (_, number) => Object.fromEntries(fields.map(([name, column]) => [name, column[number]]));
  return { values: fields[0][1].map(row) };
}

async function draw(element) {
  const width = element.clientWidth;
  if (element.drawnWidth === width) return;
  element.drawnWidth = width;
  const spec = JSON.parse(JSON.stringify(specs[element.dataset.chart]), withRows);
  spec.config = structuredClone(config);
  // A chart that states its width keeps it, and scrolls on a narrow screen.
  if (!spec.width) {
    spec.width = Math.min(width, 860);
    spec.autosize = { type: "fit-x", contains: "padding" };
    spec.config.axis.labelLimit = Math.min(config.axis.labelLimit, 0.42 * width);
    spec.config.legend.columns = Math.max(2, Math.floor(width / 125));
  }
  element.result?.finalize();
  // Hundreds of charts in SVG would be too many elements for a smooth page.
  const renderer = isMinor(element) ? "canvas" : "svg";
  element.result = await vegaEmbed(element, spec, { mode: "vega-lite", renderer, actions: false, defaultStyle: false });
  // A chart may list, under the name of each of its rows, the section that a click leads to.
  element.result.view.addEventListener("click", (_, item) => {
    const link = spec.usermeta?.links.find(([row]) => row === (item?.datum?.row ?? item?.datum?.value));
    if (link) location.hash = link[1];
  });
  element.dataset.drawn = "";
  sayIfCut(element);
}

// Many systems hide scroll bars, and a cut table or chart would pass for a whole one.
function sayIfCut(element) {
  const isCut = element.scrollWidth > element.clientWidth + 4 || element.matches(".long");
  element.parentNode.toggleAttribute("data-more", isCut);
}
const sizes = new ResizeObserver((entries) => entries.forEach((entry) => sayIfCut(entry.target)));
document.querySelectorAll(".scroll").forEach((element) => sizes.observe(element));

// What is on the screen comes first. The rest follow one at a time, so that the page stays responsive.
const charts = [...document.querySelectorAll(".chart")].sort((a, b) => isMinor(a) - isMinor(b));
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "600px" },
);
async function drawAll() {
  watcher.disconnect();
  charts.forEach((element) => watcher.observe(element));
  for (const element of charts.slice(0, MOST_DRAWN_AHEAD)) {
    await new Promise((resume) => setTimeout(resume));
    await draw(element);
  }
}
drawAll();
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(drawAll, 200);
});

for (const heading of document.querySelectorAll("main th")) {
  heading.addEventListener("click", () => {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const compare = heading.classList.contains("n")
      ? (a, b) => a.dataset.value - b.dataset.value
      : (a, b) => a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const body = heading.closest("table").tBodies[0];
    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [first.cells[heading.cellIndex], second.cells[heading.cellIndex]];
      // Empty cells go last in either direction.
      return !a.textContent - !b.textContent || direction * compare(a, b) || 0;
    });
    body.append(...rows);
  });
}
