// The dashboard. It sends the stop that each control is at to the kernel, and draws the view that comes back.

function mountDashboard(host, model) {
  const controls = model.get("controls");

  function move(changes) {
    model.set("stops", { ...model.get("stops"), ...changes });
    model.save_changes();
  }

  const rows = controls.map((control) => {
    const { key, label, texts } = control;
    const attributes = {
      "aria-label": label,
      oninput: (event) => move({ [key]: Number(event.target.value) }),
    };
    const output = h("b");
    const input = control.is_menu
      ? h(
          "select",
          attributes,
          texts.map((text, value) => h("option", { value }, text)),
        )
      : h("input", { type: "range", max: texts.length - 1, ...attributes });
    const parts = control.is_menu ? [input] : [output, input];
    return { ...control, input, output, node: h("label.control", {}, h("span", {}, label), parts) };
  });
  const reset = () => move(Object.fromEntries(controls.map(({ key, start }) => [key, start])));
  const pin = () => model.send("pin");
  const finding = h("div.finding", { role: "status" });
  const [tiles, panels, method] = [h("div.tiles"), h("div.panels"), h("span.hint")];
  const box = frame(
    host,
    "dashboard",
    { r: reset, p: pin },
    h(
      "div.columns",
      {},
      h(
        "div.controls",
        {},
        rows.map((row) => row.node),
      ),
      h("div.readings", {}, finding, tiles, panels),
    ),
    h(
      "div.bar",
      {},
      button("Reset", "R", reset),
      button("Pin as baseline", "P", pin),
      method,
      fullScreenButton(),
    ),
  );

  function showControls() {
    const [stops, view] = [model.get("stops"), model.get("view")];
    for (const { key, texts, input, output, node } of rows) {
      input.value = stops[key];
      input.disabled = view.idle.includes(key);
      if (input.type === "range") input.setAttribute("aria-valuetext", texts[stops[key]]);
      node.classList.toggle("bl-idle", input.disabled);
      setText(output, texts[stops[key]]);
    }
    const isCurrent = rows.every(({ key }) => stops[key] === view.stops[key]);
    box.dataset.state = !isCurrent ? "stale" : view.error ? "error" : view.final ? "final" : "early";
  }

  function showView() {
    const view = model.get("view");
    setText(finding, view.error || view.finding);
    setText(method, view.error ? "" : view.method);
    tiles.replaceChildren(
      ...view.tiles.map(({ label, value, margin, was }) =>
        h(
          "div.tile",
          {},
          h("span", {}, label),
          h("b", {}, value),
          h("span", {}, margin),
          h("span.was", {}, was),
        ),
      ),
    );
    panels.replaceChildren(
      ...view.panels.map(({ title, note, legend, chart }) =>
        h(
          "div.panel",
          {},
          h("div.bar", {}, h("b", {}, title), h("span.hint", {}, note)),
          drawChart(chart, `${title} over time`),
          h(
            "div.keys",
            {},
            legend.map(([name, label]) => swatch(name, label)),
          ),
        ),
      ),
    );
    showControls();
  }

  model.on("change:stops", showControls);
  model.on("change:view", showView);
  showView();
}
