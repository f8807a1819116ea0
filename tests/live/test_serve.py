import json
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest

BEANS = """
from __future__ import annotations
from dataclasses import dataclass
from reference_impl import Database, remote, resource, stateless

SCHEMA = "create table notes (text)"

@dataclass
class Note:
    text: str

@stateless
@remote
class Notes:
    db: Database = resource()

    def add(self, note: Note) -> int:
        self.db.execute("insert into notes values (?)", (note.text,))
        return len(self.db.execute("select * from notes"))
"""


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "sim", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[2]
        finally:
            process.kill()


def ask(url, body=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, body and json.dumps(body).encode()) as reply:
        return json.load(reply), reply.headers["Location"]


def test_it_serves_the_report_service_on_loopback():
    with serving() as (_, url):
        assert url.startswith("http://127.0.0.1:")
        _, location = ask(f"{url}/AsyncReports/order", {"customer": "Ada"})
        assert ask(f"{url}{location}?wait=60")[0]["result"].startswith("1-page report for Ada")


def test_it_serves_the_beans_of_a_file(tmp_path):
    (file := tmp_path / "notes.py").write_text(BEANS, "utf-8")
    with serving(file) as (_, url):
        assert [ask(f"{url}/Notes/add", [{"text": "a"}])[0]["result"] for _ in range(2)] == [1, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process there")
def test_ctrl_c_ends_it_cleanly():
    with serving() as (process, url):
        ask(url)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 0)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        (None, "no Python file"),
        ("x = 1", "has no bean"),
        ("\n1 / 0", "line 2: ZeroDivisionError"),
        ("def (", "SyntaxError"),
        (BEANS.replace("@remote", ""), "nothing to serve"),
    ],
    ids=["missing", "empty", "raises", "syntax", "local"],
)
def test_a_bad_file_is_explained(beanlab, tmp_path, monkeypatch, source, says):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    if source is not None:
        (tmp_path / "beans.py").write_text(source, "utf-8")
    done = beanlab("serve", "beans.py", "--port", 0)
    assert done.status == 2
    assert says in done.err
