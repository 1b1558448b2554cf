"""What the install must provide, and what may be absent or broken."""

import os
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.backends import host
from fastmeta.cli import app, main


def run(script, **variables):
    command, environment = [sys.executable, "-c", script], os.environ | variables
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_first_command_of_the_readme(capsys):
    assert main(["characterize", "--example", "wine"]) == 0
    assert "178" in capsys.readouterr().out


@pytest.mark.parametrize("name", [one.callback.__name__ for one in app.registered_commands])
def test_every_command_has_help_and_refuses_an_unknown_flag(capsys, name):
    assert main([name, "--help"]) == 0
    assert "Usage" in capsys.readouterr().out
    assert main([name, "--no-such-flag"]) == 2
    assert "--no-such-flag" in capsys.readouterr().err


def test_estimators_in_a_pipeline_agree_with_scikit_learns():
    from sklearn import datasets, decomposition, pipeline, preprocessing

    X, _ = datasets.load_wine(return_X_y=True)
    ours = pipeline.make_pipeline(fm.preprocessing.MaxAbsScaler(), fm.decomposition.PCA(2))
    theirs = pipeline.make_pipeline(preprocessing.MaxAbsScaler(), decomposition.PCA(2))
    assert np.allclose(abs(ours.fit_transform(X)), abs(theirs.fit_transform(X)))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need psutil")
def test_arrays_need_none_of_the_libraries_for_files():
    script = """
import sys
sys.modules.update(chardet=None, psutil=None, python_calamine=None)
import fastmeta as fm
from fastmeta.backends.host import memory_budget
print(memory_budget() > 0, fm.characterize([[1.0], [2.0]], measures=["n_examples"])["n_examples"])
"""
    assert run(script) == "True 2.0\n"


def test_without_proc_the_budget_follows_the_real_memory(monkeypatch):
    monkeypatch.setattr(host, "_words", lambda path: [])
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=60 * 10**9))
    assert host.memory_budget() == 30 * 10**9


@pytest.mark.skipif(not find_spec("cupy"), reason="CuPy is not installed")
def test_auto_takes_the_cpu_when_cupy_cannot_make_its_cache(tmp_path):
    (tmp_path / "file").touch()
    script = """
from fastmeta.backends.dispatch import dispatch, explain_choice
print(dispatch(lambda backend: backend.name, name="job", backend="auto", work=1e6))
print(explain_choice()["cuda"])
"""
    name, reason = run(script, CUPY_CACHE_DIR=str(tmp_path / "file" / "cache")).splitlines()
    assert name == "cpu"
    assert "CUPY_CACHE_DIR" in reason
