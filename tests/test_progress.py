import sys

from sim import progress


def test_a_script_that_has_imported_jupyter_gets_no_notebook_bar(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    monkeypatch.setattr(progress, "QUIET_FOR", 0)
    with progress.progress_bar("work", 2) as report:
        report(1)
    assert capsys.readouterr().out == ""
