// One design's column of the animation. What it shows is a function of the time alone, so that
// scrubbing to a moment and playing up to it give the same picture.

const FLIGHT = 0.35; // real seconds that a job or a poll takes to cross to its place
const MOST_DOTS = 120; // polls in flight at once
const MEMORY_PARTS = { running_bytes: "design", waiting_bytes: "waiting", result_bytes: "results" };
const OUTCOMES = ["completed", "rejected", "lost", "failed", "cancelled"];
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const rough = (x) => (x >= 100 ? whole(x) : String(Number(x.toPrecision(x < 1 ? 1 : 2))));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const highest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

/** The index of the last of these sorted times that is not after t. */
function indexAt(times, t) {
  let [low, high] = [0, times.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] <= t) low = middle;
    else high = middle;
  }
  return low;
}

function slopeAt(times, values, i) {
  return times[i + 1] > times[i] ? (values[i + 1] - values[i]) / (times[i + 1] - times[i]) : 0;
}

function interpolate(times, values, t) {
  const i = indexAt(times, t);
  return values[i] + slopeAt(times, values, i) * (t - times[i]);
}

/** The largest cells of this shape of which `count` fit into the box. Gives the cell of each index. */
function grid(box, count, tallest, shape, upwards) {
  const size = (rows) => Math.min(tallest, box.h / rows, box.w / Math.ceil(count / rows) / shape);
  let rows = 1;
  for (let more = 2; more <= count && box.h / more > size(rows); more++)
    if (size(more) > size(rows)) rows = more;
  const columns = Math.max(1, Math.ceil(count / rows));
  const width = Math.min(box.w / columns, 2 * shape * size(rows));
  const height = Math.min(tallest, box.h / rows, width);
  const gap = Math.min(width, height) > 4 ? Math.min(height * 0.14, tallest / 12) : 0;
  return (i) => {
    const down = Math.floor(i / columns) * height;
    const y = box.y + (upwards ? box.h - height - down : down);
    return { x: box.x + (i % columns) * width + gap / 2, y: y + gap / 2, w: width - gap, h: height - gap };
  };
}

function outline({ x, y, w, h }, share = 1) {
  const wide = (w * share).toFixed(1);
  return `M${x.toFixed(1)} ${y.toFixed(1)}h${wide}v${h.toFixed(1)}h-${wide}z`;
}

function between(from, to, share) {
  const mix = (side) => from[side] + (to[side] - from[side]) * share;
  return { x: mix("x"), y: mix("y"), w: mix("w"), h: mix("h") };
}

/** Spreads whole numbers evenly and without pattern between 0 and 1. */
function scatter(number) {
  return (number * 0.6180339887) % 1;
}

class Stage {
  constructor(film, reel) {
    Object.assign(this, { film, reel });
    const isRogue = reel.design === "rogue";
    this.seatCount = Math.max(reel.workers ?? 0, highest(reel.jobs.seat) + 1);
    this.longestQueue = highest(film.reels.map((each) => highest(each.levels.waiting)));
    this.pollsPeak = highest(
      film.reels.flatMap(
        ({ polls }) => polls?.times.map((_, i) => slopeAt(polls.times, polls.sums, i)) ?? [],
      ),
    );
    this.digits = String(highest(reel.jobs.job)).length;
    this.figures = {};
    const row = (name, label) => {
      this.figures[name] = h("b", { "data-figure": name });
      return h("div.row", {}, h("span", {}, label), this.figures[name]);
    };
    const limit = reel.places === null ? "unbounded" : `${whole(reel.places)} places`;
    const queueLabel = { rogue: "No queue", queue: "Queue on disk", async: `Queue, ${limit}` }[reel.design];
    const poolLabel = { rogue: "A thread a job", queue: "Listeners", async: "Workers" }[reel.design];
    const outcomes = OUTCOMES.filter(
      (name) => name === "completed" || film.reels.some((r) => r.levels[name].at(-1)),
    );
    this.boxes = { air: h("div.air"), queue: h(isRogue ? "div.well.none" : "div.well"), pool: h("div.well") };
    this.heap = Object.values(MEMORY_PARTS).map((colour) =>
      h("i", { style: `background: var(--${colour})` }),
    );
    this.layers = Object.fromEntries(
      [
        "places",
        "seats",
        "callers",
        "polls",
        "memory",
        "disk",
        "busy",
        "progress",
        "arriving",
        "refused",
      ].map((name) => [name, h(`path.${name}`)]),
    );
    this.numbers = h("g.numbers");
    this.canvas = h("svg.tokens", { "aria-hidden": "true" }, Object.values(this.layers), this.numbers);
    this.alarm = h("div.alarm");
    this.node = h(
      "section.stage",
      { style: `--design: var(--${reel.design})`, "data-design": reel.design, "aria-label": reel.heading },
      h("div.heading", {}, reel.heading),
      row("polls", film.clients ? counted(film.clients, "client") : "Clients"),
      this.boxes.air,
      row("waiting", queueLabel),
      this.boxes.queue,
      row("running", poolLabel),
      this.boxes.pool,
      film.memory.full && [
        row("memory", film.memory.heap ? "Heap" : "Heap, unbounded"),
        h("div.heap", {}, this.heap),
      ],
      h(
        "div.tallies",
        {},
        outcomes.map((name) => row(name, name)),
      ),
      this.canvas,
      this.alarm,
    );
  }

  /** Fit the cells to the boxes as the browser has laid them out. */
  measure() {
    const origin = this.canvas.getBoundingClientRect();
    const em = (this.em = parseFloat(getComputedStyle(this.node).fontSize));
    const inside = (node, margin) => {
      const { left, top, width, height } = node.getBoundingClientRect();
      const [x, y] = [left - origin.left + margin, top - origin.top + margin];
      return { x, y, w: Math.max(1, width - 2 * margin), h: Math.max(1, height - 2 * margin) };
    };
    const { places, workers } = this.reel;
    const drawnPlaces = places !== null && places <= Math.max(100, 4 * this.longestQueue) ? places : 0;
    this.air = inside(this.boxes.air, 0);
    this.place = grid(
      inside(this.boxes.queue, em / 4),
      Math.max(this.longestQueue, drawnPlaces),
      1.9 * em,
      1.3,
      true,
    );
    this.seat = grid(inside(this.boxes.pool, em / 4), this.seatCount, 3.2 * em, workers ? 1.8 : 1.3, false);
    const cells = (count, cell) =>
      Array.from({ length: Math.min(count, 20000) }, (_, i) => outline(cell(i))).join("");
    this.layers.places.setAttribute("d", cells(drawnPlaces, this.place));
    this.layers.seats.setAttribute("d", cells(workers ?? 0, this.seat));
  }

  /** The speeds say how far ahead things set out. At 0 every job is in its place, and no poll is drawn. */
  draw(t, jobSpeed, pollSpeed) {
    const paths = { callers: "", memory: "", disk: "", busy: "", progress: "", arriving: "", refused: "" };
    const { numbers, callers } = this.drawJobs(t, FLIGHT * jobSpeed, paths);
    paths.polls = this.drawPolls(t, FLIGHT * pollSpeed);
    for (const [name, path] of Object.entries(paths)) this.layers[name].setAttribute("d", path);
    this.numbers.replaceChildren(...numbers);
    this.writeFigures(t, callers);
  }

  client(number) {
    const size = 0.7 * this.em;
    return { x: this.air.x + scatter(number + 1) * (this.air.w - size), y: this.air.y, w: size, h: size };
  }

  drawJobs(t, flight, paths) {
    const { jobs, workers, times, work } = this.reel;
    const workDone = interpolate(times, work, t);
    const numbers = [];
    const name = (cell, i, layer) => {
      const size = Math.min(this.em, 0.7 * cell.h, cell.w / (0.72 * this.digits));
      if (size < 0.65 * this.em) return;
      const middle = { x: cell.x + cell.w / 2, y: cell.y + cell.h * (layer === "seat" ? 0.42 : 0.52) };
      numbers.push(h(`text.on-${layer}`, { ...middle, "font-size": size }, String(jobs.job[i])));
    };
    let [queued, callers] = [0, 0];
    for (let i = 0; i < jobs.job.length && jobs.admitted[i] <= t + flight; i++) {
      const [admitted, started, finished] = [jobs.admitted[i], jobs.started[i], jobs.finished[i]];
      const startsAtOnce = started === admitted;
      if (t < admitted) {
        const isRefused = jobs.outcome[i] === "rejected" && finished === admitted;
        const from = this.client(jobs.client[i]);
        const door = { ...from, y: from.y + this.air.h - from.h };
        const to = isRefused ? door : startsAtOnce ? this.seat(jobs.seat[i]) : this.place(queued);
        paths.arriving += outline(
          between(
            from,
            { ...to, w: Math.min(to.w, from.w), h: Math.min(to.h, from.h) },
            1 - (admitted - t) / flight,
          ),
        );
      } else if (t < (started ?? finished)) {
        const cell = this.place(queued++);
        paths[jobs.spilled[i] ? "disk" : "memory"] += outline(cell);
        name(cell, i, "place");
      } else if (t < finished) {
        const seat = this.seat(jobs.seat[i]);
        const moved =
          startsAtOnce || !flight
            ? 1
            : Math.min(1, (t - started) / Math.min(flight, (finished - started) / 3));
        const cell = between(this.place(0), seat, moved);
        const done = Math.max(0, Math.min(1, (workDone - jobs.begun[i]) / jobs.service[i] || 0));
        const isRoomy = cell.h >= this.em;
        const isCallers = workers !== null && jobs.seat[i] >= workers;
        callers += isCallers;
        paths[isCallers ? "callers" : "busy"] += outline(cell);
        paths.progress += outline(
          isRoomy ? { ...cell, y: cell.y + 0.78 * cell.h, h: 0.22 * cell.h } : cell,
          done,
        );
        name(cell, i, "seat");
      } else if (jobs.outcome[i] === "rejected" && t < finished + flight) {
        const { x, y, w } = this.client(jobs.client[i]);
        const up = y + (this.air.h - w) * (1 - (t - finished) / flight);
        paths.refused += `M${x} ${up}l${w} ${w}m0 ${-w}l${-w} ${w}`;
      }
    }
    return { numbers, callers };
  }

  /** Polls are counted by interval, not one by one, so the dots are spread evenly within each. */
  drawPolls(t, flight) {
    const { polls } = this.reel;
    if (!this.pollsPeak) return "";
    const perDot = Math.max(1, (this.pollsPeak * flight) / MOST_DOTS);
    const [landed, sent] = [t, t + flight].map((time) => interpolate(polls.times, polls.sums, time) / perDot);
    let path = "";
    for (let dot = Math.ceil(landed); dot < sent; dot++) {
      const x = this.air.x + Math.abs((Math.sin(dot) * 43758.5453) % 1) * this.air.w;
      path += `M${x.toFixed(1)} ${(this.air.y + (this.air.h * (sent - dot)) / (sent - landed)).toFixed(1)}h0`;
    }
    return path;
  }

  writeFigures(t, callers) {
    const { levels, times, workers, polls, crashes, design } = this.reel;
    const { memory } = this.film;
    const index = indexAt(times, t);
    const now = (name) => levels[name][index];
    const bytes = Object.keys(MEMORY_PARTS).map(now);
    const used = `${rough(bytes.reduce((a, b) => a + b) / memory.length)} ${memory.unit}`;
    const byCallers = callers ? ` + ${counted(callers, "caller")}` : "";
    const texts = {
      polls: this.pollsPeak
        ? `${rough(slopeAt(polls.times, polls.sums, indexAt(polls.times, t)))} polls a second`
        : `${whole(now("submitted"))} jobs sent`,
      waiting: design === "rogue" ? "" : `${whole(now("waiting"))} waiting`,
      running: workers
        ? `${whole(now("running") - callers)} of ${whole(workers)} busy${byCallers}`
        : `${whole(now("running"))} running`,
      memory: memory.heap ? `${used} of ${memory.heap}` : used,
    };
    for (const [name, node] of Object.entries(this.figures)) {
      setText(node, texts[name] ?? whole(now(name)));
      node.classList.toggle("bl-bad", !(name in texts) && name !== "completed" && now(name) > 0);
    }
    this.heap.forEach((part, i) => (part.style.width = percent(bytes[i] / memory.full)));
    const crash = crashes.find(({ time, back }) => time <= t && t < back);
    this.alarm.hidden = !crash;
    if (crash)
      setText(
        this.alarm,
        `${crash.heap_in_use ? "Out of memory" : "Crash"}: back in ${rough(Math.ceil(crash.back - t))} s`,
      );
  }
}
