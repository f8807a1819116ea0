// What the three views are built from. Text always goes in as text, never as markup.

const SVG_TAGS = new Set(["svg", "g", "path", "text"]);

/** h("button.big", {title: "Play", onclick}, "text", child, ...) */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes.map((name) => `bl-${name}`));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** The box around a view. `keys` maps a key to what it does while the focus is anywhere inside. */
function frame(host, name, keys, ...children) {
  const box = h(`div.frame.${name}`, { tabindex: 0, role: "group", "aria-label": name }, ...children);
  const root = h("div", { class: "beanlab tex2jax_ignore" }, box); // MathJax leaves dollar signs alone
  root.addEventListener("keydown", (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const isNotebooks = key === "Escape" || (key === "Enter" && event.shiftKey);
    if (isNotebooks || event.ctrlKey || event.metaKey || event.altKey) return;
    event.stopPropagation(); // or JupyterLab takes the arrows from a slider, and cuts the cell on X
    const action = key === "f" ? () => toggleFullScreen(root) : keys[key];
    const pressesButton = event.target.matches("button") && key === " ";
    if (!action || pressesButton || event.target.matches("select")) return;
    event.preventDefault();
    action(event);
  });
  host.append(root);
  return box;
}

function toggleFullScreen(root) {
  if (document.fullscreenElement) document.exitFullscreen();
  else root.requestFullscreen();
}

function button(label, key, onclick) {
  const shortcut = { "aria-keyshortcuts": key, title: `Key: ${key}` };
  return h("button", { type: "button", onclick, ...shortcut }, label);
}

function fullScreenButton() {
  const node = button("Full screen", "F", () => toggleFullScreen(node.closest(".beanlab")));
  return document.fullscreenEnabled && node;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function percent(share) {
  return `${100 * share}%`;
}

function swatch(name, label) {
  return h("span.key", { "data-name": name }, h("i", { style: `background: var(--${name})` }), label);
}

/** Draw what charts.py has laid out. The labels are HTML, so they keep their shape at any size. */
function drawChart(chart, description) {
  const paths = chart.paths.map(({ name, filled, outline }) =>
    h(filled ? "path.area" : "path.line", { d: outline, "data-name": name, style: `color: var(--${name})` }),
  );
  const plot = h(
    "div.plot",
    {},
    chart.levels.map(([y, text]) => h("div.level", { style: `bottom: ${percent(y)}` }, h("span", {}, text))),
    chart.times.map(([x, text]) => h("span.tick", { style: `left: ${percent(x)}` }, text)),
    chart.downtimes.map(([from, to]) =>
      h("div.downtime", { style: `left: ${percent(from)}; width: ${percent(to - from)}` }),
    ),
    h("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" }, paths),
    chart.limit &&
      h("div.limit", { style: `bottom: ${percent(chart.limit)}` }, h("span", {}, chart.limit_name)),
  );
  return h("div.chart", { role: "figure", "aria-label": description }, plot);
}
