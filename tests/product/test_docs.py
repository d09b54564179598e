"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = {str(path.relative_to(ROOT)): path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
FENCED = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)")


def examples(page):
    """The page's Python, with each line where the page has it, so that a traceback points into the page."""
    text, code = page.read_text("utf-8"), ""
    for block in FENCED.finditer(text):
        if block[2] == "python":
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n"))
            code += re.sub(f"(?m)^{block[1]}", "", block[3])
    return code


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if examples(page)])
def test_the_examples_run(name, provider, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    foreign = ("CERNE_", "OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(foreign)} | {
        "OPENAI_BASE_URL": provider.openai_url,
        "ANTHROPIC_BASE_URL": provider.url,
        "OPENAI_API_KEY": "key",
        "ANTHROPIC_API_KEY": "key",
        # Offline and with empty caches, search falls back to words, as it does for a reader without the model.
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "hub"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    command = [sys.executable, "-c", "import sys; exec(compile(sys.stdin.read(), sys.argv.pop(), 'exec'))", PAGES[name]]
    done = subprocess.run(
        command, input=examples(PAGES[name]), cwd=folder, env=environment, capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stderr
    assert [request.response for request in provider.requests if request.status != 200] == []


@pytest.mark.parametrize("name", PAGES)
def test_relative_links_resolve(name):
    page, broken = PAGES[name], []
    for link in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                broken.append(link)
    assert broken == []
