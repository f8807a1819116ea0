// The race stepper. It shows a position from positions.py, and sends back the name of the move chosen.

const THREAD_COLOURS = ["polls", "waiting", "results", "queue", "rogue"];

function threadChip(id) {
  const colour = id ? THREAD_COLOURS[(id - 1) % THREAD_COLOURS.length] : "main";
  return h("span.chip", { style: `background: var(--${colour})` }, String(id));
}

/** Scroll this one box, and not the notebook around it, until the node can be seen. */
function reveal(box, node) {
  if (!node) return;
  const [outer, inner] = [box.getBoundingClientRect(), node.getBoundingClientRect()];
  box.scrollTop += Math.min(inner.top - outer.top, Math.max(0, inner.bottom - outer.bottom));
}

function mountStepper(host, model) {
  const move = (name) => () => model.send(String(name));
  const buttons = {
    undo: button("Undo", "ArrowLeft", move("undo")),
    reset: button("Start again", "Home", move("reset")),
    guide: button("", "ArrowRight", move("guide")),
  };
  const keys = {
    ArrowLeft: move("undo"),
    Backspace: move("undo"),
    Home: move("reset"),
    ArrowRight: move("guide"),
  };
  for (let digit = 0; digit <= 9; digit++) keys[digit] = move(digit);
  const [title, threads, values] = [h("div.title"), h("div.threads"), h("div.values")];
  const listing = h("div.listing", { tabindex: 0, "aria-label": "Source" });
  const trace = h("div.trace", { tabindex: 0, "aria-label": "Steps so far" });
  const ending = h("div.ending", { role: "status" });
  const hint = h("span.hint", {}, "Click a thread or press its number. ← undoes.");
  const box = frame(
    host,
    "stepper",
    keys,
    h("div.bar", {}, title),
    threads,
    h(
      "div.board",
      {},
      listing,
      h(
        "div.state",
        {},
        h("span.label", {}, "Shared values"),
        values,
        h("span.label", {}, "Steps so far"),
        trace,
      ),
    ),
    ending,
    h("div.bar", {}, Object.values(buttons), hint, fullScreenButton()),
  );
  let before = new Map();

  /** The buttons stay the same nodes from move to move, or the keyboard's focus would be lost. */
  function showThreads(position) {
    for (const gone of [...threads.children].slice(position.threads.length)) {
      if (gone === document.activeElement) box.focus({ preventScroll: true });
      gone.remove();
    }
    for (const { id, name, status, action } of position.threads) {
      const node = threads.children[id] ?? threads.appendChild(h("button.thread", { onclick: move(id) }));
      const canRun = id in position.moves;
      const isOver = status === "ready" && !canRun;
      const doing =
        status === "done" ? "done" : isOver ? "stopped" : status === "ready" ? `next: ${action}` : action;
      node.replaceChildren(h("b", {}, threadChip(id), name), h("span", { title: doing }, doing));
      node.setAttribute("aria-disabled", !canRun);
      node.dataset.status = status;
    }
  }

  function showListing(position) {
    const line = ({ number, text, threads: here, marked }) =>
      h(
        marked ? "div.source.marked" : "div.source",
        { "data-threads": here.join(" ") },
        h("span.markers", {}, here.map(threadChip)),
        h("span.number", {}, String(number)),
        h("span.text", { style: `--indent: ${text.search(/\S/)}ch` }, text.trimStart()),
      );
    listing.replaceChildren(
      ...position.listing.map(({ owner, lines }) =>
        h(
          "div.block",
          {},
          owner && h("div.owner", {}, `in class ${owner}`),
          lines.map((each) => (each.text ? line(each) : h("div.blank"))),
        ),
      ),
    );
    const moved = listing.querySelector(`[data-threads~="${position.choices.at(-1)}"]`);
    const focus = listing.querySelector(".bl-marked") ?? moved;
    reveal(listing, focus?.parentNode);
    reveal(listing, focus);
  }

  function show() {
    const position = model.get("position");
    setText(title, position.title);
    showThreads(position);
    values.replaceChildren(
      ...position.values.map(([name, text]) =>
        h(before.get(name) === text ? "div" : "div.changed", {}, `${name} = `, h("b", {}, text)),
      ),
    );
    if (!position.values.length) values.append(h("span.label", {}, "none so far"));
    before = new Map(position.values);
    trace.replaceChildren(
      ...position.trace.map(({ thread, text, source, marked }) =>
        h(
          marked ? "div.step.marked" : "div.step",
          {},
          threadChip(thread),
          h(text ? "span" : "span.quiet", {}, text || source),
        ),
      ),
    );
    const [message, explanation] = position.ending;
    ending.replaceChildren(h("b", {}, message), h("div", {}, explanation));
    box.dataset.verdict = position.verdict;
    box.dataset.choices = position.choices.join(",");
    setText(
      buttons.guide,
      position.astray && position.moves.guide ? "Back to a failing path" : "Step towards a failure",
    );
    for (const [name, node] of Object.entries(buttons))
      node.setAttribute("aria-disabled", !(name in position.moves));
    showListing(position);
    trace.scrollTop = trace.scrollHeight;
  }

  model.on("change:position", show);
  show();
}
