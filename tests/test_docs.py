"""What the docs show works."""

import re
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT
from sample_table import patients, saved

from regbench.config.keys import keys_at
from regbench.config.load import load
from regbench.study.prepare import prepare

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/config.md",
        "docs/data.md",
        "docs/classical.md",
        "docs/advice.md",
        "docs/models.md",
        "docs/methods/README.md",
    ],
)
def test_configs_are_sound(page, write):
    shutil.copy(ROOT / "configs/mnist_baseline.yaml", ".")
    write("my_net.py", blocks("docs/models.md", "python")[0])
    saved(patients(), "patients.csv")
    assert blocks(page, "yaml")
    for text in blocks(page, "yaml"):
        data = "" if re.search("^(data|extends):", text, re.M) else "data: {source: wine}\n"
        assert prepare(load([write("shown.yaml", data + text)]))


def test_the_python_example_runs(write, capsys):
    exec(blocks("docs/runs.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("run-l2=")
    exec(blocks("docs/predict.md", "python")[0], {})
    assert capsys.readouterr().out.endswith("torch.Size([2, 3])\n")


@pytest.mark.parametrize(
    ("section", "page"),
    [((), "config"), (("data",), "config"), (("training",), "config"), (("model",), "models")],
)
def test_every_key_is_documented(section, page):
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    assert [key for key in keys_at(section) if not re.search(f"`{key}[`:]", text)] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_method_in_contributing_needs_no_other_edit(tmp_path):
    for folder in ("regbench", "tests", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    module, test = blocks("CONTRIBUTING.md", "python")
    (tmp_path / "regbench/regularizers/weight_clip.py").write_text(module, encoding="utf-8")
    card = "```yaml\nregularization: {weight_clip: 0.1}\n```"
    (tmp_path / "docs/methods/weight_clip.md").write_text(card)
    with (tmp_path / "tests/test_regularizers.py").open("a") as file:
        file.write(test)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "tests",
        "-k",
        "weight_clip and not card and not gpu",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "8 passed" in done.stdout, done.stdout
