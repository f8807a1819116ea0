"""A real JupyterLab on loopback, and Chromium to look at it. The benchmark uses it too."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = 90_000  # ms
SETTINGS = {
    "LabApp": {
        "news_url": None,  # these three keep JupyterLab off the internet
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
        "expose_app_in_browser": True,
        "open_browser": False,
    },
    "ServerApp": {"ip": "127.0.0.1", "allow_root": True, "jpserver_extensions": {"jupyter_lsp": False}},
}


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@contextmanager
def server(home, command=("-m", "jupyterlab")):
    """Start JupyterLab with all its files under `home`, and give what it says of itself."""
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    env = os.environ | {name: str(home / ".jupyter") for name in names}
    settings = home / ".jupyter/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}', encoding="utf-8")
    (home / ".jupyter/jupyter_server_config.json").write_text(json.dumps(SETTINGS), encoding="utf-8")
    log = home / ".jupyter/log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, *command], cwd=home, env=env, stdout=output, stderr=output
        )
    try:
        while b"is running at" not in log.read_bytes():
            assert process.poll() is None, log.read_text(encoding="utf-8")
            time.sleep(0.1)
        yield json.loads(next((home / ".jupyter").glob("jpserver-*.json")).read_bytes())
    finally:
        process.terminate()
        process.wait()


class Lab:
    """One tab with one notebook. Each `run` replaces its cell, so that the kernel starts only once."""

    def __init__(self, browser, home, info, width=1280, height=800):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell() for _ in range(2)])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, home / "room.ipynb")
        self.errors = []
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(PATIENCE)
        self.page.goto(f"{info['url']}lab/tree/room.ipynb?reset&token={info['token']}")
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.evaluate("jupyterapp.shell.collapseLeft()")
        self.page.on("pageerror", lambda error: self.errors.append(error))
        imported = self.run("import sim; from sim.classroom import animate, dashboard, stepper")
        assert not imported.inner_text().strip(), imported.inner_text()

    def run(self, code, cell=0):
        """Run code in the first or second cell, and give that cell's output area."""
        self.page.evaluate(
            """async ([code, index]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = index;
                notebook.activeCell.model.sharedModel.setSource(code);
                await jupyterapp.commands.execute("notebook:run-cell");
            }""",
            [code, cell],
        )
        return self.page.locator(".jp-Cell-outputArea").nth(cell)

    def show(self, code):
        """Run code that ends in a widget, and give the widget's frame."""
        output = self.run(code)
        output.locator(".bl-frame, [data-mime-type$='stderr']").first.wait_for()
        assert output.locator(".bl-frame").count(), output.inner_text()
        return output.locator(".bl-frame")

    def ask(self, expression):
        """What the kernel prints for an expression."""
        return self.run(f"print({expression})", cell=1).locator("pre").text_content().strip()

    def theme(self, name):
        self.page.evaluate("theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", name)
        self.page.locator(f"body[data-jp-theme-name='{name}']").wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
