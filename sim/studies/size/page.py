"""A sizing as one HTML page that can be mailed: no script, no link, and the figures inside it."""

import base64
import io
import re
import shlex
from collections.abc import Sequence
from html import escape
from importlib.metadata import version

import tomli_w

from sim.analysis.findings import describe
from sim.plots.style import Figure
from sim.studies.size.answer import Sizing
from sim.studies.sweep.cells import has_own_code

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 56em; margin: 2em auto;
       padding: 0 1em }
h1 { font-size: 1.7em; line-height: 1.2 }
h2 { font-size: 1.2em; margin-top: 2em; border-bottom: 1px solid #ccc }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #e4e4e4 }
pre { background: #f4f4f4; padding: 1em; white-space: pre-wrap; overflow-wrap: anywhere }
img { max-width: 100%; margin: 1em 0 }
"""


def page(sizing: Sizing, source: Sequence[str] | None) -> str:
    scenario = sizing.question.scenario
    parts = [f"<h1>{escape(sizing.headline)}</h1>", sizing.report().as_html()]
    if sizing.best.samples:
        result = sizing.result
        parts += [
            "<h2>Other pool sizes</h2>",
            _image(sizing.plot(), "Each requirement against the pool size"),
            f"<h2>A run with {'the answer' if sizing.recommended else 'the nearest miss'}</h2>",
            _image(result.plot(), "Workers, queue, memory and requests over time"),
            result.report().as_html(),
        ]
    file = f"{scenario.name}.toml"
    saving = "" if source else f"Save the scenario above as {file}. "
    command = _command(sizing, source or [file])
    if has_own_code(scenario):
        saving = "The scenario holds Python code, which no scenario file can. Build it with that code again. "
        command = _call(sizing)
    parts += [
        "<h2>Assumptions</h2>",
        f"<p>The scenario as it was given: {escape(describe(scenario))}</p>",
        f"<pre>{escape(tomli_w.dumps(scenario.to_dict()))}</pre>",
        f"<h2>To repeat it</h2><p>{escape(saving)}This page was made with beanlab {version('beanlab')}.</p>",
        f"<pre>{escape(command)}</pre>",
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Sizing of {escape(scenario.name)}</title><style>{STYLE}</style></head>\n"
        f"<body>{''.join(parts)}</body></html>\n"
    )


def _image(figure: Figure, description: str) -> str:
    figure.savefig(image := io.BytesIO(), format="png", dpi=120, metadata={"Software": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'


def _command(sizing: Sizing, source: Sequence[str]) -> str:
    question = sizing.question
    words = ["beanlab", "size", *source]
    for requirement in question.requirements:
        words += ["--require", requirement.text]
    words += ["--queue"] * question.queue + ["--heap"] * question.heap
    words += ["--confidence", str(question.confidence), "--replications", str(question.replications)]
    return " ".join(map(_quoted, words))


def _call(sizing: Sizing) -> str:
    question = sizing.question
    requirements = [requirement.text for requirement in question.requirements]
    options = ("replications", "queue", "heap", "confidence")
    settings = ", ".join(f"{name}={getattr(question, name)}" for name in options)
    return f"sim.size(scenario, {requirements}, {settings})"


def _quoted(word: str) -> str:
    """Double quotes where they are safe, since the shells of Windows know no others."""
    quoted = shlex.quote(word)
    return f'"{word}"' if quoted != word and not re.search(r'["$`!]|\\(\\|$)', word) else quoted
