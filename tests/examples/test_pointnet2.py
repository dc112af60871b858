import runpy
import sys


def test_it_learns_the_parts_of_the_generated_shapes(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["pointnet2.py", "--epochs", "4", "--points", "256"])
    runpy.run_module("pointnet2", run_name="__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert len(rows) == 4
    assert float(rows[-1][3]) < 0.7 * float(rows[0][3])  # the loss
    assert float(rows[-1][-1]) > 0.4  # the mean IoU
