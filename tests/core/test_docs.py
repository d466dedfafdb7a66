import json
import os
import re
import shlex
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from attrs import fields

from command import COMMAND
from fpad_sdk import PadEngine
from fpad_sdk.recipes import Recipe, load_recipe
from served import wait_for

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# The walkthrough and the two pages on plugins have tests of their own.
RUNNABLE = [page for page in PAGES if "```python" in page.read_text() and not page.name.startswith(("plugin", "walk"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(block, names)
    # An example that prints must have reached its `print`.
    printing = any(re.search(r"^ *print\(", block, re.MULTILINE) for block in blocks(page, "python"))
    assert bool(capsys.readouterr().out) == printing


def test_the_walkthrough_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/walkthrough.md"

    def stop(group):
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGTERM)

    def shell(commands):
        script = f'fpad() {{ {shlex.join(COMMAND)} "$@"; }}\n{commands}'
        # Files and not pipes, which the service in the background would hold open.
        with Path("out").open("w") as out, Path("errors").open("a") as errors:
            process = subprocess.Popen(["bash", "-ec", script], stdout=out, stderr=errors, process_group=0)
        if "&\n" in commands:
            running.callback(stop, process.pid)
        assert process.wait() == 0, Path("out").read_text() + Path("errors").read_text()
        return Path("out").read_text()

    with ExitStack() as running:
        printed = {}
        for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
            if language == "python":
                exec(block, {})
            else:
                printed[block.split()[1]] = shell(block)
        assert "Nothing was written" in printed["onboard"] and "simulated captures only" in printed["evaluate"]
        assert json.loads(printed["serve"].splitlines()[-1])["is_live"] is True
        assert "door-1" in printed["monitor"] and Path("door.onnx").exists()

        [request] = re.findall(r"^curl .*?'$", page.read_text(), re.DOTALL | re.MULTILINE)
        updated = PadEngine("site.fpad").score("new/spoof/wax/29.png", "acme-x1")
        assert "material" in updated.failed
        wait_for(lambda: json.loads(shell(request))["model"] == updated.model)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_every_key_of_a_recipe_is_described_and_the_example_loads(tmp_path):
    page = ROOT / "docs/training.md"
    assert [key.name for key in fields(Recipe) if f"`{key.name}`" not in page.read_text()] == []
    (tmp_path / "mine.toml").write_text(blocks(page, "toml")[0])
    assert load_recipe(tmp_path / "mine.toml").extractor.settings["count"] == 24
