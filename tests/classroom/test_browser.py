"""The three views in real JupyterLab, and the demonstration page, in headless Chromium.

Each screenshot is kept in pytest's temporary folder: give --basetemp to find them easily.
"""

import io
import runpy
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from matplotlib.image import imread
from nbformat.v4 import new_markdown_cell, new_notebook
from playwright.sync_api import expect

pytestmark = pytest.mark.slow
driver = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("lab.py"))))

# Six jobs of 10 s come at 0:10, for two workers and three places. The run lasts 100 s.
BURST = """sim.Scenario.from_dict({
    "duration": 100, "arrivals.bursts": {"at": 10, "jobs": 6}, "job": {"service": 10, "payload": "10MB"},
    "pool": {"size": 2, "queue": 3}, "memory.heap": "100MB", "polling.interval": 1, "crashes.at": 25,
})"""
TURNS = 'sim.Scenario.from_dict({"clients.count": 10, "job.service": 10, "pool.size": 2})'
WIDGETS = {"animation": "animate(designs='all')", "dashboard": "dashboard()", "stepper": "stepper()"}


@pytest.fixture(scope="module")
def browser(unavailable):
    if driver.CHROMIUM is None:
        unavailable("there is no chromium on the PATH")
    with driver.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def running_lab(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    with driver.server(home) as info:
        lab = driver.Lab(browser, home, info)
        yield lab
        lab.page.close()


@pytest.fixture
def lab(running_lab):
    running_lab.errors.clear()
    yield running_lab
    assert not running_lab.errors


def figures(frame, design):
    nodes = frame.locator(f"[data-design={design}] [data-figure]").all()
    return {node.get_attribute("data-figure"): node.inner_text() for node in nodes}


def squares(frame, design, layer):
    return frame.locator(f"[data-design={design}] .bl-{layer}").get_attribute("d").count("z")


def scrub(frame, thousandths):
    frame.get_by_role("slider", name="Time").fill(str(thousandths))


def press(frame, *keys):
    for key in keys:
        frame.page.keyboard.press(key)


def test_the_animation_draws_what_the_three_designs_do(lab):
    frame = lab.show(f"animate({BURST}, 'all')")
    scrub(frame, 150)
    expect(frame.get_by_role("timer")).to_have_text("0:15")
    assert figures(frame, "async") == {
        "polls": "5 polls a second",
        "waiting": "3 waiting",
        "running": "2 of 2 busy",
        "memory": "50 MB of 100 MB",
        "completed": "0",
        "rejected": "1",
        "lost": "0",
    }
    assert [squares(frame, "async", layer) for layer in ("memory", "disk", "busy")] == [3, 0, 2]
    assert [squares(frame, "queue", layer) for layer in ("memory", "disk", "busy")] == [0, 4, 2]
    assert [squares(frame, "rogue", layer) for layer in ("memory", "disk", "busy")] == [0, 0, 6]
    scrub(frame, 300)
    expect(frame.get_by_text("Crash: back in 25 s")).to_have_count(3)
    assert (figures(frame, "async")["lost"], figures(frame, "queue")["waiting"]) == ("3", "4 waiting")


def test_the_animation_works_from_the_keyboard(lab):
    frame = lab.show(f"animate({BURST}, speed=5)")
    clock = frame.get_by_role("timer")
    frame.focus()
    press(frame, "ArrowRight", "Shift+ArrowRight", "ArrowUp", "ArrowLeft")
    expect(clock).to_have_text("0:45")  # 5 and 50 on, then 10 back
    press(frame, "End", "ArrowLeft", "Space")
    expect(clock).to_have_text("1:40")
    expect(frame.get_by_role("button", name="Play")).to_be_visible()
    press(frame, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "Space")  # from the start, slowly
    expect(frame.get_by_role("button", name="Pause")).to_be_visible()
    press(frame, "Tab", "Tab", "Enter", "Home")  # past the scrubber to the button
    expect(frame.get_by_role("button", name="Play")).to_be_focused()
    expect(clock).to_have_text("0:00")
    press(frame, "f")
    expect(lab.page.locator(".beanlab:fullscreen")).to_be_visible()
    press(frame, "f")
    expect(lab.page.locator(".beanlab:fullscreen")).to_have_count(0)


def test_the_dashboard_follows_the_keyboard(lab):
    frame = lab.show(f"board = dashboard({TURNS}); board")
    wait, was = (frame.locator(".bl-tile").first.locator(part) for part in ("b", ".bl-was"))
    expect(wait).to_have_text("40 s")
    frame.focus()
    press(frame, "Tab", "Tab", "Tab", *["ArrowRight"] * 3)
    expect(frame.get_by_role("slider", name="Pool")).to_have_attribute("aria-valuetext", "5 workers")
    expect(frame).to_have_attribute("data-state", "final")
    assert (wait.inner_text(), was.inner_text()) == ("10 s", "was 40 s")
    press(frame, "p", "r")
    expect(was).to_have_text("was 10 s")
    frame.get_by_role("slider", name="Queue").fill("0")
    expect(frame.get_by_role("status")).to_contain_text("clients.think")
    frame.get_by_label("Design").select_option(label="rogue")
    expect(wait).to_have_text("0 s")
    expect(frame.get_by_role("slider", name="Pool")).to_be_disabled()
    assert lab.ask("board.scenario.design, board.result.estimates['threads_peak'].mean") == "rogue 10.0"


def test_the_dashboard_ends_on_the_last_of_many_quick_changes(lab):
    frame = lab.show("board = dashboard(); board")
    frame.get_by_label("Design").select_option(label="queue")
    frame.get_by_role("slider", name="Heap").fill("9")
    frame.get_by_role("slider", name="Pool").focus()
    press(frame, *["ArrowLeft"] * 12)
    expect(frame).to_have_attribute("data-state", "final")
    expect(frame.get_by_role("status")).to_contain_text("The pool is the limit")
    assert lab.ask("board.result.run.workers, board.result.scenario == board.scenario") == "4 True"


def test_a_race_from_a_cell_is_stepped_by_mouse_and_keys(lab):
    frame = lab.show(
        "from sim.races import replay, together\n"
        "def tills():\n"
        "    '<b>Two</b> tills, $1 and $2'\n"
        "    box = {'sold': 0}\n"
        "    def sell():\n"
        "        seen = box['sold']\n"
        "        box['sold'] = seen + 1\n"
        "    together(sell, sell)\n"
        "    assert box['sold'] == 2, '<i>lost</i>'\n"
        "game = stepper(tills); game"
    )
    expect(frame.locator(".bl-title")).to_have_text("<b>Two</b> tills, $1 and $2")
    for name in ("main", "main", "sell-1", "sell-1"):
        frame.locator(".bl-thread", has=lab.page.locator("b", has_text=name)).click()
    expect(frame.locator(".bl-values")).to_contain_text("{'sold': 1}")
    press(frame, "ArrowLeft")
    expect(frame.locator(".bl-values")).to_contain_text("{'sold': 0}")
    expect(frame.locator("[data-threads='1']")).to_contain_text("box['sold'] = seen + 1")
    press(frame, *"22x1000")  # JupyterLab would make a heading of the cell on 2, and cut it on x
    expect(frame.get_by_role("status")).to_contain_text("<i>lost</i>")
    assert lab.ask("replay(tills, game.schedule).verdict") == "fails"


# For each piece of text in view: its size, its contrast as WCAG 2 defines it, and whether it is cut off.
LEGIBILITY = """(frame) => {
    const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => {
        for (const colour of colours) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
            .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const grounds = (n) => (n ? [...grounds(n.parentElement), getComputedStyle(n).backgroundColor] : []);
    const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
    return [...frame.querySelectorAll(":not(svg *, option, .bl-idle *, [aria-disabled=true])")]
        .filter((node) => hasText(node) && node.checkVisibility())
        .map((node) => {
            const style = getComputedStyle(node);
            const [a, b] = [luminance(grounds(node)), luminance([style.color])];
            const sticksOut = node.getBoundingClientRect().right > frame.getBoundingClientRect().right;
            const cut = sticksOut || node.scrollWidth > node.clientWidth + 1;
            return [node.textContent, parseFloat(style.fontSize), Math.max(a / b, b / a), cut];
        });
}"""


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_every_view_is_legible_in_both_themes(lab, theme, tmp_path):
    lab.theme(f"JupyterLab {theme}")
    for name, code in WIDGETS.items():
        frame = lab.show(code)
        if name == "animation":
            scrub(frame, 215)
        elif name == "stepper":
            frame.focus()
            press(frame, *["ArrowRight"] * 20)
            expect(frame).to_have_attribute("data-verdict", "fails")
        picture = imread(io.BytesIO(frame.screenshot(path=tmp_path / f"{name}.png")))
        assert (np.median(picture[..., :3]) < 0.5) == (theme == "Dark")
        texts = frame.evaluate(LEGIBILITY)
        assert len(texts) > 20
        for text, size, contrast, is_cut in texts:
            assert size >= 15 and contrast >= (3 if size > 19 else 4.5) and not is_cut, (name, text)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_demonstration_needs_no_kernel_and_no_network(browser, beanlab, tmp_path, scheme):
    title = "</script><b>$1 & Übung</b>"
    assert beanlab("demo", "burst-and-crash", "--set", f"title={title}", "--no-open").status == 0
    page = browser.new_page(offline=True, color_scheme=scheme, viewport={"width": 1280, "height": 720})
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address := (tmp_path / "beanlab-demo.html").as_uri())
    frame = page.locator(".bl-frame")
    expect(frame.locator(".bl-title")).to_have_text(title)
    press(frame, "End")
    lost = {design: int(figures(frame, design)["lost"]) for design in ("rogue", "queue", "async")}
    assert lost["rogue"] > lost["async"] > lost["queue"] == 0
    picture = imread(io.BytesIO(page.screenshot(path=tmp_path / "page.png")))
    assert (np.median(picture[..., :3]) < 0.5) == (scheme == "dark")
    page.get_by_role("tab", name="A race").click()
    press(frame, *"001122000")
    expect(frame.get_by_role("status")).to_contain_text("This schedule passes")
    press(frame, *["ArrowRight"] * 20)
    expect(frame.get_by_role("status")).to_contain_text("two tickets were sold, but one was counted")
    assert (requests, errors) == ([address], [])
    page.close()


def test_lessons_opens_jupyterlab_on_the_students_copy(browser, tmp_path):
    course = tmp_path / "installed/course"
    course.mkdir(parents=True)
    nbformat.write(new_notebook(cells=[new_markdown_cell("# The tour")]), course / "0-tour.ipynb")
    command = (
        "import pathlib, sim.cli, sim.classroom.lessons as lessons; "
        "lessons._HERE = pathlib.Path('installed').resolve(); "
        "sim.cli.main(['lessons', 'my course', '--open'])"
    )
    with driver.server(tmp_path, ["-c", command]) as info:
        assert Path(info["root_dir"]) == (tmp_path / "my course").resolve()
        page = browser.new_page()
        page.goto((tmp_path / f".jupyter/jpserver-file-to-run-{info['pid']}-open.html").as_uri())
        expect(page.get_by_role("heading", name="The tour")).to_be_visible()
        page.close()
