"""Every example in the README and the docs runs, page by page, in a folder that holds only `datasets/`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHOWN_OUTPUT = re.compile(r"(```bash\n([^`]*)```\n\n```(?:sql|text)\n).*?^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        if " --kind tree" in code and not shutil.which("dot"):
            pytest.skip("Graphviz is not installed")
        result = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
        assert result.returncode == 0, code + result.stderr


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "docs/sql.md"], ids=lambda page: page.name)
def test_the_output_shown_is_what_its_command_writes(page, tmp_path, monkeypatch):
    """Each block of SQL or text follows the commands that print it. RULEGEN_UPDATE_GOLDEN=1 rewrites the blocks."""
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)

    def rewritten(found):
        *first, last = found[2].splitlines()
        subprocess.run(["bash", "-ec", "\n".join(first)], cwd=tmp_path, check=True, capture_output=True)
        return found[1] + subprocess.check_output(["bash", "-ec", last], cwd=tmp_path, encoding="utf-8") + "```"

    text = page.read_text("utf-8")
    written, count = SHOWN_OUTPUT.subn(rewritten, text)
    if os.environ.get("RULEGEN_UPDATE_GOLDEN"):
        page.write_text(text := written, "utf-8")
    assert text == written and count == text.count("```sql") + text.count("```text") > 0


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        linked = page.parent / name if name else page
        assert linked.exists() and (not anchor or anchor in anchors_of(linked)), f"{name}#{anchor}"
