"""Write the table of models' windows, input limits, cache prices and dear tiers.

    pip download --no-deps litellm && python -m scripts.models litellm-*.whl

LiteLLM's list (MIT) has the input limits and the prices. genai-prices, a dependency, has the whole windows.
"""

import csv
import json
import re
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

from genai_prices.data_snapshot import get_snapshot

from cerne.plan.profiles import table_name

TABLE = Path(__file__).parents[1] / "src/cerne/plan/models.csv"
LIST = "litellm/model_prices_and_context_window_backup.json"
# Only a model's maker is believed, since hosts serve the same name with other limits. The first to list a name wins.
MAKERS = ("openai", "anthropic", "gemini", "deepseek", "xai", "moonshot", "zai", "minimax", "mistral", "dashscope")


def rows(listed: dict[str, dict]) -> list[tuple]:
    found = {}
    for maker in MAKERS:
        for key, model in sorted(listed.items()):
            is_chat = model.get("mode") in ("chat", "responses") and not key.startswith("ft:")
            if is_chat and model.get("litellm_provider") == maker and model.get("max_input_tokens"):
                found.setdefault(table_name(key), _row(key.rpartition("/")[2], model))
    return [(name, *row) for name, row in sorted(found.items())]


def _row(name: str, model: dict) -> tuple:
    limit, price = model["max_input_tokens"], model.get("input_cost_per_token")
    window = _window(name.lower()) or limit
    cached = (model.get(f"cache_{kind}_input_token_cost") for kind in ("read", "creation"))
    shares = (round(each / price, 3) if each and price else "" for each in cached)
    return window, min(limit, window), *shares, *_dear_tier(model, price)


def _dear_tier(model: dict, price: float | None) -> tuple:
    """The size of request past which input costs more, and how many times as much."""
    for key, dear in model.items():
        if price and (found := re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key)) and dear > price:
            return 1000 * int(found[1]), round(dear / price, 3)
    return "", ""


def _window(name: str) -> int | None:
    try:
        return get_snapshot().find_provider_model(name, None, None, None)[1].context_window
    except LookupError:
        return None


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        table = rows(json.loads(archive.read(LIST)))
    with TABLE.open("w", newline="") as file:
        sources = f"litellm {wheel.name.split('-')[1]} and genai-prices {version('genai-prices')}"
        columns = "name; window; input limit; cache read; cache write; dear from; dear price"
        file.write(f"# By scripts/models.py from {sources}: {columns}\n")
        csv.writer(file, lineterminator="\n").writerows(table)
    print(f"{len(table)} models")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
