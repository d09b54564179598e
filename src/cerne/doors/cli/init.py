"""`cerne init`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from cerne.doors.cli import common
from cerne.errors import InputError

app = common.new_app()

STARTER = {"cerne.toml": "cerne.toml", "knowledge/returns.md": "returns.md", "knowledge/faq.csv": "faq.csv"}
NEXT_STEPS = """
Put your own documents in knowledge/, then:
  cerne knowledge sync knowledge
  cerne serve --upstream https://api.openai.com/v1 --case

With --case, your own model keeps each customer's case in the background. That costs one more model call, of about
3,000 tokens, for each long stretch of a conversation and each time that one goes quiet. Without it, nothing
is spent."""


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write. It is created if need be.")] = Path(),
    as_json: common.JsonOption = False,
) -> None:
    """Write a commented cerne.toml and a starter knowledge folder. Files that exist are left alone.

    Example: cerne init my-agent
    """
    written = {str(folder / path): _write(folder / path, source) for path, source in STARTER.items()}
    if as_json:
        common.print_json(
            {"written": [p for p in written if written[p]], "kept": [p for p in written if not written[p]]}
        )
        return
    for path, is_new in written.items():
        typer.echo(common.printable(f"Wrote {path}" if is_new else f"Kept {path}, which was already there"))
    typer.echo(NEXT_STEPS)


def _write(path: Path, source: str) -> bool:
    if path.exists():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((files("cerne.doors.cli") / "starter" / source).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    return True
