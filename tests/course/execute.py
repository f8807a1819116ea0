"""Run the notebooks, and store them with their new outputs: `python tests/course/execute.py [FILE...]`."""

import base64
import io
import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOKS = Path(__file__).resolve().parents[2] / "notebooks"
LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook):
    """From top to bottom in a new kernel, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook,
            timeout=240,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},
        )
        client.execute(env={name: value for name, value in os.environ.items() if name != "MPLBACKEND"})
    return notebook


def for_storing(notebook):
    """A widget is dead without its kernel, so its picture takes its place. Spent progress bars go."""
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("data") != {"text/plain": ""}]
            for data in (output.data for output in cell.outputs if "data" in output):
                data.pop(LIVE_WIDGET, None)
                if "image/png" in data:
                    data["image/png"] = with_fewer_colours(data["image/png"])
    return notebook


def with_fewer_colours(png):
    """A third of the size, and the same to the eye."""
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        smaller := io.BytesIO(), "png", optimize=True
    )
    return base64.b64encode(smaller.getvalue()).decode()


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(NOTEBOOKS.glob("*.ipynb"))):
        start = time.monotonic()
        nbformat.write(for_storing(execute(nbformat.read(path, 4))), path)
        print(f"{path.name}: {time.monotonic() - start:.0f} s, {path.stat().st_size // 1000} kB")
