"""Fits the classifier of cerne/knowledge/asking.py to asking_lines.toml, and rewrites its weights."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cerne.config.sections import SearchSettings
from cerne.knowledge.asking import ASKS, FITTED, form_of
from cerne.search.analyser import spelled_out
from cerne.search.embeddings import Embeddings

PENALTY, STEPS, FOLDS = 0.1, 12, 5

Floats = NDArray[np.float64]


def lines_of(kind: str) -> list[str]:
    listed = tomllib.loads(Path(__file__).with_name("asking_lines.toml").read_text("utf-8"))[kind]
    return [line.strip() for text in listed.values() for line in re.split(r"[|\n]", text) if line.strip()]


def fit(rows: Floats, labels: NDArray[np.bool_]) -> Floats:
    """Penalised logistic regression, by Newton's method."""
    weights = np.zeros(rows.shape[1])
    for _ in range(STEPS):
        chances = 1 / (1 + np.exp(-rows @ weights))
        curvature = (rows.T * chances * (1 - chances)) @ rows + PENALTY * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, rows.T @ (chances - labels) + PENALTY * weights)
    return weights


def held_out(rows: Floats, labels: NDArray[np.bool_]) -> Floats:
    """Each row's log-odds, by a fit that did not see it."""
    odds, folds = np.zeros(len(rows)), np.arange(len(rows)) % FOLDS
    for fold in range(FOLDS):
        odds[folds == fold] = rows[folds == fold] @ fit(rows[folds != fold], labels[folds != fold])
    return odds


def main() -> None:
    if not (embeddings := Embeddings(SearchSettings())).warm():
        raise SystemExit(embeddings.notice)
    labelled = [(kind, line) for kind in ("customer", "other", "nothing") for line in lines_of(kind)]
    kinds, lines = np.array([kind for kind, _ in labelled]), [line for _, line in labelled]
    vectors, ones = np.array(embeddings.documents([spelled_out(line) for line in lines]), float), np.ones(len(lines))
    with_form, asks = np.column_stack([vectors, [form_of(line) for line in lines], ones]), kinds != "nothing"
    fitted = {
        "asks": fit(with_form, asks),
        "small_talk": vectors[~asks].mean(axis=0),
    }
    FITTED.write_text(json.dumps({name: values.round(4).tolist() for name, values in fitted.items()}) + "\n")
    taken = held_out(with_form, asks) > ASKS
    print(f"Of {len(lines)} lines held out in turn: {taken[asks].mean():.0%} of those that ask are taken to,", end=" ")
    print(f"and {taken[~asks].mean():.0%} of the others.")


if __name__ == "__main__":
    main()
