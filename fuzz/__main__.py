"""Fuzz each target for a while, or replay a finding.

python -m fuzz [TARGET ...] [--seconds N]
python -m fuzz TARGET --replay FILE
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from fuzz.seeds import SEEDS

FOLDER = Path(".cache/fuzzing")
LIMITS = ["-max_len=16384", "-timeout=25", "-rss_limit_mb=2048", "-print_final_stats=1"]


def fuzz(name: str, seconds: int) -> bool:
    """True if nothing was found. The corpus is kept, so that the next run goes further."""
    corpus, findings, log = FOLDER / name / "corpus", FOLDER / name / "findings", FOLDER / name / "log"
    shutil.rmtree(findings, ignore_errors=True)
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={findings}/"]
    with log.open("w") as output:
        code = subprocess.call([sys.executable, "-m", "fuzz.driver", name, findings, corpus, *options], stderr=output)
    runs = [line.split()[-1] for line in log.read_text(errors="replace").splitlines() if "executed_units" in line]
    found = sorted(findings.iterdir())
    print(
        f"{name}: {''.join(runs) or 0} inputs, {len(found)} findings" + (f"; it broke off, see {log}" if code else "")
    )
    for path in found:
        print(f"  python -m fuzz {name} --replay {path}")
    return not (code or found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    options = parser.parse_args()
    if set(options.targets) - set(SEEDS) or (options.replay and len(options.targets) != 1):
        parser.error(f"name a target: {', '.join(SEEDS)}")
    if options.replay:
        from fuzz.targets import attempt

        attempt(options.targets[0], options.replay.read_bytes())
    else:
        passed = [fuzz(name, max(options.seconds, 1)) for name in options.targets or SEEDS]
        sys.exit(not all(passed))


if __name__ == "__main__":
    main()
