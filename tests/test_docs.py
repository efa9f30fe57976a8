"""Every example in the manual runs, and its links lead somewhere.

A page's blocks run in their order, in one folder and in this process, with few rounds. A block
whose first line is a comment such as `# mine.py` is saved under that name.
"""

import re
import shlex
import sys
from datetime import date, timedelta
from pathlib import Path
from types import ModuleType

import pytest
from typer.main import get_command

import dynvcg
from dynvcg.cli.main import app
from dynvcg.reports.page import Page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = get_command(app)
ROUNDS = 300
STUDIES = {  # with small settings, for keys that the example's scenario leaves out
    "tournament": {},
    "sweep": {},
    "compare": {},
    "audit": {"most_replicates": 2, "strategies": ["shade"], "rivals": ["truthful"]},
}


def blocks(page):
    """The language and the text of each example. Output and diagrams are not examples."""
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.M)
    return [(language, text) for language, text in found if language not in ("text", "mermaid")]


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=[str(p.relative_to(ROOT)) for p in pages])


def save_if_named(text):
    if named := re.match(r"# (\w+\.(?:py|toml))\n", text):
        Path(named[1]).write_text(text)
    return named


def shortened(scenario, overrides):
    """The overrides, with episodes that are short enough for the seller to learn in few rounds."""
    overrides = dict(overrides or {})
    if dynvcg.load(scenario, overrides).mechanism.name in ("ihmdp-vcg", "pay-as-bid"):
        overrides["mechanism.episode_scale"] = 0.001
    return overrides


@pytest.fixture
def scaled_down(monkeypatch, request):
    """Make small and local what the commands and the Python examples ask of dynvcg."""

    def run(scenario, *, overrides=None, _run=dynvcg.run, **options):
        if options.get("realtime"):
            request.getfixturevalue("ray_session")
        else:
            options["backend"] = "local"
        if not dynvcg.load(scenario, overrides).has_events:  # which a short run would not reach
            options["rounds"] = ROUNDS
        return _run(scenario, overrides=shortened(scenario, overrides), **options)

    def smaller(kind, study):
        def play(scenario, *arguments, overrides=None, **options):
            own = getattr(dynvcg.load(scenario), kind)
            small = {f"{kind}.{k}": v for k, v in STUDIES[kind].items() if k not in own}
            overrides = shortened(scenario, overrides) | small
            options |= {"backend": "local", "replicates": 2, "rounds": ROUNDS}
            if "effort" in options:
                options["effort"] = 0  # the search has tests of its own
            result = study(scenario, *arguments, overrides=overrides, **options)
            assert result.summary["missing"] == 0
            return result

        return play

    monkeypatch.setattr(Page, "html", lambda *_, **__: "")  # slow, and tested in tests/report
    monkeypatch.setattr(dynvcg, "run", run)
    for kind in STUDIES:
        monkeypatch.setattr(dynvcg, kind, smaller(kind, getattr(dynvcg, kind)))


def parse(command, words):
    """Check a command line's names and options, without doing what it says."""
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context(command.name, list(words))


def check_ray_command(words):
    """It needs a real cluster, so the cluster trial runs it."""
    from ray.scripts.scripts import cli

    parse(cli, words[1:])
    assert f"ray {words[1]} " in (ROOT / "scripts/cluster_trial.py").read_text("utf-8")
    assert all((ROOT / word).exists() for word in words if word.startswith("deploy/"))
    if words[-1].startswith("dynvcg "):
        parse(COMMANDS, shlex.split(words[-1])[1:])


def check_script(path, arguments):
    """The project's scripts take minutes. CI or their own tests run them."""
    source = (path / "__main__.py" if path.is_dir() else path).read_text("utf-8")
    assert all(argument in source for argument in arguments)


def follow(line):
    words = [word for word in shlex.split(line, comments=True) if word not in ("sudo", "&")]
    match words:
        case ["dynvcg" | "scripts/dynvcg", *arguments]:
            assert not COMMANDS.main(arguments, "dynvcg", standalone_mode=False), line
        case ["ray", *_]:
            check_ray_command(words)
        case ["python" | ".venv/bin/python", script, *arguments]:
            check_script(ROOT / script, arguments)
        case ["pip", "install", *_, target]:
            project = (ROOT / "pyproject.toml").read_text("utf-8")
            assert all(f"\n{extra} = [" in project for extra in re.findall(r"\w+", target))
        case [script, *arguments]:
            check_script(ROOT / script, arguments)


@each_of([page for page in PAGES if blocks(page)])
@pytest.mark.slow
def test_the_examples_run(page, tmp_path, monkeypatch, scaled_down):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    days = (f"{date(2020, 1, 1) + timedelta(day)},{50 + day * 7 % 30}\n" for day in range(200))
    Path("prices.csv").write_text("Date,Price\n" + "".join(days))  # the reader's own history
    for language, text in blocks(page):
        assert language in ("python", "toml", "sh")
        named = save_if_named(text)
        if language == "python":
            exec(compile(text, page.name, "exec"), vars(notebook))
        elif language == "toml":
            (file := Path(named[1] if named else "example.toml")).write_text(text)
            assert dynvcg.run(file).summary["rounds"] >= ROUNDS
            for kind in STUDIES:
                if re.search(rf"^\[{kind}\b", text, re.MULTILINE):
                    getattr(dynvcg, kind)(file)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                follow(line)


@each_of(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text("utf-8")
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")}
    assert [page for page in pages - {"README.md"} if f"]({page})" not in index] == []


def test_the_reference_lists_every_command():
    page = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    assert [name for name in COMMANDS.commands if f"| `{name}" not in page] == []


def test_the_guides_files_give_the_results_that_they_describe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for guide in ("compare", "strategy"):
        for _, text in blocks(ROOT / f"docs/guides/{guide}.md"):
            save_if_named(text)

    def summary(scenario, **overrides):
        return dynvcg.run(scenario, rounds=1e5, overrides=overrides, backend="local").summary

    # By hand: it is wet in 5 of 7 rounds if the town always wins, and 5 of 12 if the highest does.
    assert dynvcg.solve("water.toml").welfare == pytest.approx((5 * 60 + 2 * 30) / 7)
    auction = summary("water.toml", mechanism="second-price")
    assert auction["welfare"] == pytest.approx((5 * 70 + 7 * 30) / 12, abs=0.3)

    modest = {"bidders.steel.strategy": "mine.py:Modest"}
    honest, lying = (summary("carbon", mechanism="fast-vcg", **own) for own in ({}, modest))
    assert lying["utilities"]["steel"] < honest["utilities"]["steel"] / 2
