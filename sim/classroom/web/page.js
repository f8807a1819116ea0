// The page of `beanlab demo`: the widgets' own views in tabs, with a table of positions for a kernel.

function tableModel(positions) {
  let [position, listener] = [positions[""], null];
  return {
    get: () => position,
    on: (_, callback) => (listener = callback),
    send(move) {
      position = positions[position.moves[move]] ?? position;
      listener();
    },
  };
}

function mountPage(host, { films, positions }) {
  const race = tableModel(positions);
  const views = [
    ...Object.entries(films).map(([name, film]) => [name, (panel) => mountAnimation(panel, film)]),
    ["A race", (panel) => mountStepper(panel, race)],
  ];
  const panel = h("div", { role: "tabpanel" });
  const tabs = views.map(([name], i) => h("button", { role: "tab", onclick: () => show(i) }, name));
  let unmount;

  function show(chosen) {
    unmount?.();
    panel.replaceChildren();
    tabs.forEach((tab, i) => tab.setAttribute("aria-selected", i === chosen));
    unmount = views[chosen][1](panel);
    panel.querySelector(".bl-frame").focus({ preventScroll: true });
  }

  const setTheme = (isDark) => host.setAttribute("theme", isDark ? "dark" : "light");
  const theme = h(
    "button",
    { onclick: () => setTheme(host.getAttribute("theme") !== "dark") },
    "Light or dark",
  );
  setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
  const bar = h("nav.bar", {}, h("b", {}, "beanlab"), h("div.bar", { role: "tablist" }, tabs), theme);
  host.append(h("main", { class: "beanlab" }, bar, panel));
  show(0);
}
