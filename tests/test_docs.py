"""The examples in the README and the manual run."""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
DIFFERENCE_FOUND = 3


def examples(page):
    """Each example's language, first line and text, in the page's order."""
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        language, line = fence[2].strip(), text.count("\n", 0, fence.start(3)) + 1
        body = textwrap.dedent(fence[3])
        if language == "python":
            yield language, line, body
        elif language == "console":
            for command in re.findall(r"^\$ (gmmd\b.*)", body.replace("\\\n", " "), re.MULTILINE):
                yield language, line, command


def test_there_are_examples_of_both_kinds():
    assert {language for page in PAGES for language, _, _ in examples(page)} == {"python", "console"}


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, line, text in examples(page):
        if language == "python":
            # Padded, so that a traceback gives the page's own line numbers.
            exec(compile("\n" * (line - 1) + text, page, "exec"), names)
            continue
        if sys.platform == "win32":
            continue
        # Through a shell, since an example may use a pipe or a wildcard.
        script = f'set -o pipefail; gmmd() {{ {shlex.quote(sys.executable)} -m gmmd "$@"; }}; {text}'
        done = subprocess.run(["bash", "-c", script], input=b"", capture_output=True, timeout=300)
        allowed = (0, DIFFERENCE_FOUND) if "--fail-below" in text else (0,)
        assert done.returncode in allowed, f"{page.name}:{line}: {text}\n{done.stderr.decode()}"
