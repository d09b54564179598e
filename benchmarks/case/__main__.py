"""The case, with a model at an OpenAI-compatible URL. Only the updates go to it: the agent's replies are recorded.

    python -m benchmarks.case questions|bill THREADS --url URL
    python -m benchmarks.case facts CASES --url URL

Each file is JSONL, gzipped or not, in the shape that docs/benchmarks.md gives.
"""

import argparse
from pathlib import Path

from benchmarks.case import bill, kept
from benchmarks.quality.__main__ import rows_of

MEASURES = {"questions": kept.questions, "facts": kept.facts, "bill": bill.compare}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("file", type=Path)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible base URL")
    parser.add_argument("--model", default="gpt-5.4-mini", help="its name there")
    parser.add_argument("--key-env")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--priced-as", default="gpt-5.6", help="for the bill, the agent's model")
    parser.add_argument("--cheaper", default="gpt-5.4-mini", help="the updates are also priced as this model")
    parser.add_argument("--contexts", type=Path, help="with the bill, write what each question is sent with here")
    options = parser.parse_args()
    model = {"name": options.model, "url": options.url, "key_env": options.key_env, "timeout": 1800}
    MEASURES[options.measure](rows_of(options.file)[: options.rows], model, options)


if __name__ == "__main__":
    main()
