// The animation: a stage for each design, a clock, and the controls. film.py makes its data.

const SCRUB_STEPS = 1000;

function clockText(t, film) {
  if (film.until < 60) return `${t.toFixed(film.until < 5 ? 3 : 1)} s`;
  const [hours, minutes, seconds] = [t / 3600, (t / 60) % 60, t % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return `${film.until >= 3600 ? `${hours}:${two(minutes)}` : minutes}:${two(seconds)}`;
}

function mountAnimation(host, film) {
  const length = film.until - film.since;
  const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
  let [t, speed, playing, request] = [film.since, film.speed, false, 0];

  const stages = film.reels.map((reel) => new Stage(film, reel));
  const clock = h("span.clock", { role: "timer" });
  const play = button("Play", "Space", () => setPlaying(!playing));
  play.classList.add("bl-main");
  const speeds = h(
    "select",
    { "aria-label": "Speed", onchange: () => setSpeed(speeds.selectedIndex) },
    film.speeds.map((each) => h("option", {}, `${each}×`)),
  );
  const scrubber = h("input.scrubber", {
    type: "range",
    max: SCRUB_STEPS,
    "aria-label": "Time",
    oninput: () => seek(film.since + (length * scrubber.value) / SCRUB_STEPS),
  });
  const future = h("div.future");
  const chart = drawChart(film.chart, "Jobs in the system over time");
  chart.firstChild.append(future, scrubber);

  function draw() {
    for (const stage of stages) stage.draw(t, playing && !isCalm ? speed : 0, isCalm ? 0 : speed);
    const share = (t - film.since) / length;
    setText(clock, clockText(t, film));
    scrubber.value = share * SCRUB_STEPS;
    scrubber.setAttribute("aria-valuetext", clock.textContent);
    future.style.left = percent(share);
  }

  function seek(time) {
    t = Math.max(film.since, Math.min(film.until, time));
    draw();
  }

  function setSpeed(index) {
    speeds.selectedIndex = Math.max(0, Math.min(film.speeds.length - 1, index));
    speed = film.speeds[speeds.selectedIndex];
  }

  function setPlaying(on) {
    playing = on;
    setText(play, on ? "Pause" : "Play");
    cancelAnimationFrame(request);
    let last = null;
    const advance = (now) => {
      // A tab in the background gets no frames. Coming back to it must not skip what was missed.
      seek(t + speed * Math.min(0.25, (now - (last ?? now)) / 1000));
      last = now;
      if (t >= film.until) setPlaying(false);
      else request = requestAnimationFrame(advance);
    };
    seek(on && t >= film.until ? film.since : t);
    if (on) request = requestAnimationFrame(advance);
  }

  const skip = (direction) => (event) => seek(t + direction * speed * (event.shiftKey ? 10 : 1));
  const shift = (by) => () => setSpeed(speeds.selectedIndex + by);
  const keys = {
    " ": () => setPlaying(!playing),
    ArrowLeft: skip(-1),
    ArrowRight: skip(1),
    ArrowUp: shift(1),
    ArrowDown: shift(-1),
    Home: () => seek(film.since),
    End: () => seek(film.until),
  };
  const some = (test) => film.reels.some(test);
  const legend = [
    some(({ jobs }) => jobs.spilled.some((is, i) => !is && jobs.started[i] !== jobs.admitted[i])) &&
      swatch("waiting", "waits in memory"),
    some(({ jobs }) => jobs.spilled.includes(true)) && swatch("submits", "waits on disk"),
    some(({ levels }) => highest(levels.result_bytes)) && swatch("results", "results"),
    stages[0].pollsPeak && swatch("polls", "polls"),
  ];
  const stageRow = h(
    "div.stages",
    {},
    stages.map((stage) => stage.node),
  );
  frame(
    host,
    "animation",
    keys,
    h("div.bar", {}, h("div.title", {}, film.title), clock),
    stageRow,
    h("div.history", {}, h("span.caption", {}, "Jobs in the system"), chart),
    h(
      "div.bar",
      {},
      play,
      speeds,
      h("span.hint", {}, "Keys: Space ←→ ↑↓"),
      h("span.legend", {}, legend),
      fullScreenButton(),
    ),
  );
  setSpeed(film.speeds.indexOf(speed));
  const fit = () => {
    for (const stage of stages) stage.measure();
    draw();
  };
  const sizes = new ResizeObserver(fit);
  sizes.observe(stageRow);
  fit();
  return () => {
    cancelAnimationFrame(request);
    sizes.disconnect();
  };
}
