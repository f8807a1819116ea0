"""How soon the dashboard redraws after a change, in real JupyterLab in Chromium.

The clock runs in the browser, from the control's input event to the frame after the new figures.
"first" is the first answer, which may be a sketch or a single run; "final" is the one that stays.
"""

import runpy
import statistics
import sys
import tempfile
from pathlib import Path

driver = runpy.run_path(str(Path(__file__).parents[1] / "tests/classroom/lab.py"))
TARGET = 0.5

# Each change comes on top of those before it.
TOURS = {
    "": [
        ("Pool", "32 workers"),
        ("Payload", "10 MB"),
        ("Poll every", "0.2 s"),
        ("Clients", "2,000"),
        ("Poll every", "1 s"),
        ("Clients", "200"),
        ("Queue", "50 places"),
        ("Overflow", "spill"),
        ("Polling", "backoff"),
        ("Design", "queue"),
        ("Design", "rogue"),
        ("Heap", "512 MB"),
    ],
    '"pool-size"': [("Pool", "15 workers"), ("Load", "200%")],
    '"burst-and-crash"': [("Load", "400%"), ("Design", "rogue")],
    '"bursty-day"': [("Pool", "2 workers"), ("Polling", "fixed")],
}

CHANGE = """async (frame, [label, index]) => {
    const input = frame.querySelector(`[aria-label="${label}"]`);
    const began = performance.now();
    const when = (...states) => new Promise((resolve) => {
        const watcher = new MutationObserver(() => {
            if (!states.includes(frame.dataset.state)) return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - began) / 1000)));
        });
        watcher.observe(frame, { attributeFilter: ["data-state"] });
    });
    const answers = [when("early", "final", "error"), when("final", "error")];
    input.value = index;
    input.dispatchEvent(new Event("input"));
    return [...await Promise.all(answers), frame.dataset.state];
}"""


def main() -> None:
    if driver["CHROMIUM"] is None:
        sys.exit("This benchmark needs chromium on the PATH.")
    firsts = []
    print(f"{'scenario':17} {'change':24} {'first':>7} {'final':>7}")
    with (
        tempfile.TemporaryDirectory() as folder,
        driver["chromium"]() as browser,
        driver["server"](Path(folder)) as info,
    ):
        lab = driver["Lab"](browser, Path(folder), info)
        for scenario, changes in TOURS.items():
            frame = lab.show(f"board = dashboard({scenario}); board")
            for label, text in changes:
                texts = f"next(c['texts'] for c in board.controls if c['label'] == {label!r})"
                first, final, state = frame.evaluate(CHANGE, [label, lab.ask(f"{texts}.index({text!r})")])
                assert state == "final", frame.inner_text()
                firsts.append(first)
                name = scenario.strip('"') or "default"
                print(f"{name:17} {f'{label}: {text}':24} {first:6.2f}s {final:6.2f}s")
    median, worst = statistics.median(firsts), max(firsts)
    print(f"\nFirst answer: median {median:.2f} s, worst {worst:.2f} s. Target: at most {TARGET} s.")


if __name__ == "__main__":
    main()
