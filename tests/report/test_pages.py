import io
import json
import os
import re
import shlex
import subprocess
import tomllib
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT
from sklearn.datasets import load_iris

from qcompile import load_run
from qcompile.report.pages import run_page

NASTY = ["<script>document.title='x'</script>", "=1+1", "$\\frac$ <img src=http://127.0.0.1:9/a>"]


@pytest.fixture
def browse(needs, tmp_path):
    """Opens a page in Chromium, checks that the page asked for nothing, and gives its DOM."""

    def opened(page):
        flags = (
            "--headless --disable-gpu --disable-quic --no-first-run "
            "--disable-background-networking --disable-component-update --disable-sync"
        )
        flags = [
            *flags.split(),
            f"--user-data-dir={tmp_path / 'profile'}",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
        ]
        flags += ["--no-sandbox"] * (os.geteuid() == 0) + [
            f"--log-net-log={tmp_path / 'net.json'}",
            "--dump-dom",
        ]
        done = subprocess.run(
            [needs("QRUN_TEST_CHROMIUM"), *flags, Path(page).resolve().as_uri()],
            capture_output=True,
            text=True,
            check=True,
            timeout=120,
        )
        requests = [
            event.get("params", {})
            for event in json.loads((tmp_path / "net.json").read_text())["events"]
        ]
        # The browser's own requests have no initiator, and one that the page's policy blocks shows
        # on the console.
        assert not [
            request
            for request in requests
            if "url" in request and request.get("initiator", "not an origin") != "not an origin"
        ]
        assert "CONSOLE" not in done.stderr
        return done.stdout

    return opened


def headings(dom):
    return [unescape(heading) for heading in re.findall("<h2>(.*?)</h2>", dom)]


def test_the_browser_check_notices_a_request(browse):
    Path("leaky.html").write_text('<img src="http://127.0.0.1:9/a.png">')
    with pytest.raises(AssertionError):
        browse("leaky.html")


def test_a_runs_page_keeps_labels_as_text_and_its_command_repeats_it(qrun, browse):
    X, y = load_iris(return_X_y=True)
    pd.DataFrame(X).add_prefix("x").assign(kind=np.array(NASTY)[y]).to_csv(
        "<b>it's.csv", index=False
    )
    run = qrun.json(
        "submit", "--data", "<b>it's.csv", "--layout", "grid:2x2", "--controls", **QUICK
    )["id"]
    qrun("report", run, "-o", "page.html")
    dom = browse("page.html")
    assert not re.search("<script|<b>|<img src=.?http", dom)
    assert {
        "Results",
        "Learning curves",
        "Confusion matrix",
        "On grid:2x2",
        "Gate costs",
        "The circuit",
    } <= set(headings(dom))
    files = {path.name.partition("-")[2]: path for path in Path("page-files").iterdir()}
    assert {"confusion-matrix.svg", "confusion-matrix.png", "results.csv"} <= set(files)
    assert "<script" not in files["confusion-matrix.svg"].read_text()
    assert set(pd.read_csv(files["confusion-matrix.csv"])["true label"]) == {
        NASTY[0],
        "'=1+1",
        NASTY[2],
    }
    command = unescape(re.findall("<pre>(qrun submit.*?)</pre>", dom, re.DOTALL)[0]).replace(
        "\\\n", ""
    )
    assert qrun.json(*shlex.split(command)[1:])["id"] == run


def test_a_reservoir_sweeps_page(qrun, browse):
    qrun(
        "submit",
        model__entropy="true",
        sweep__model__links='{every="parallel"}',
        sweep__model__theta_c='["pi/8", "pi/4", 1.0]',
        **QUICK,
    )
    qrun("report", "last:5", "-o", "page.html")
    wanted = {
        "Accuracy against model.theta_c",
        "Accuracy against the number of links",
        "Entropy against θ_c",
        "Accuracy against entropy",
    }
    assert wanted | {"Point 5, in detail"} <= set(headings(dom := browse("page.html")))
    assert "the point that was asked for" in dom


def test_an_oqmd_studys_page_and_statistics(qrun, browse):
    spec = ROOT / "runs" / "oqmd-ladder.toml"
    assert tomllib.loads(spec.read_text())["model"]["decoder"] == "modulo"
    qrun(
        "submit",
        spec,
        "--workers",
        1,
        train__seeds=4,
        train__iterations=30,
        sweep__train__optimizer='["L-BFGS-B", "CG"]',
    )
    study, fits = (
        qrun.json("stats", "last"),
        pd.read_csv(io.StringIO(qrun("export", "last", "--fits").stdout)),
    )
    means = fits.groupby(["two_qubit", "model.rotations"])["accuracy"].mean().unstack()
    assert [found["mean_gain"] for found in study["contrasts"]] == pytest.approx(
        (means["ZXZ"] - means["none"]).tolist()
    )
    assert study["contrasts"][0]["peak_gain_per_gate"] == pytest.approx(
        study["contrasts"][0]["peak_gain"] / 12
    )
    qrun("report", "-o", "page.html")
    found = {heading.partition(",")[0] for heading in headings(browse("page.html"))}
    assert found >= {
        "The ladder",
        "Control against OQMD",
        "By rotation code",
        "Mean accuracy by code and optimiser",
        "The spread of Δ",
    }
    assert found >= {
        "The best fits' curves",
        "The best fits' confusion matrices",
        "OQMD against its control",
    }


def test_the_point_in_detail_has_the_lowest_training_loss(qrun):
    cases = '[{"train.iterations"=1}, {"train.iterations"=40}, {"train.iterations"=2}]'
    results = qrun.json(
        "submit", "--data", "iris", "--workers", 1, model__kind="oqmd", sweep__cases=cases
    )["results"]
    assert results[1]["loss"] < min(results[0]["loss"], results[2]["loss"])
    parts = {part.title: part for part in run_page(load_run("last")).parts}
    assert "lowest training loss" in parts["Point 1, in detail"].note


def test_a_key_that_a_point_leaves_alone_shows_its_value(qrun):
    cases = '[{"model.theta_c"="pi/8"}, {"run.shots"=20}]'
    printed = qrun(
        "submit",
        "--data",
        "iris",
        "--workers",
        1,
        sweep__cases=cases,
        train__readout="softmax",
        **QUICK,
    )
    assert re.search(r"0 +pi/8 +default .*\n +1 +pi/4 +20 ", printed.stdout)


def test_a_searchs_page_says_what_was_tried_and_what_its_command_repeats(qrun):
    found = qrun.json("search", "--data", "iris", "--max-two-qubit", 5, **QUICK)
    page = run_page(load_run(found["id"]))
    results = next(part for part in page.parts if part.title == "Results")
    command = page.parts[-1]
    assert page.title.startswith("Search ") and "a limit of 5 two-qubit gates" in results.note
    assert (
        "scored {}, then {}, then {} candidates".format(*found["search"]["rounds"]) in results.note
    )
    assert command.title == "The command that refits the finalists"
    again = qrun.json(*shlex.split(command.text.replace("\\\n", ""))[1:])
    assert [result["accuracy"] for result in again["results"]] == [
        result["accuracy"] for result in found["results"]
    ]


def test_the_pages_of_compile_search_and_compare(qrun, browse):
    qrun("compile", "--layout", "line:4", "--html", "compile.html", model__modules="[2,2]")
    qrun("search", "--html", "search.html", **QUICK)
    qrun(
        "compare",
        qrun.json("submit", "--backend", "native:manila", **QUICK)["id"],
        "--html",
        "compare.html",
    )
    for page, heading in (
        ("compile", "On line:4"),
        ("search", "Accuracy against two-qubit gates"),
        ("compare", "Stored models"),
    ):
        assert heading in headings(browse(f"{page}.html"))
