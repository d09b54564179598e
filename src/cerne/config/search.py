"""The `[search]` section."""

from typing import Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from cerne.config.base import Section, SettingsPath

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class SearchSettings(Section):
    embedder: Literal["local", "openai", "none"] = "local"
    """`local` runs a model on this CPU, `openai` calls any compatible endpoint, and `none` searches by words alone."""
    model: str = DEFAULT_MODEL
    """For `local`, a mean-pooled BERT model on Hugging Face, or its folder. For `openai`, its name there."""
    url: str | None = None
    """For `openai`, the base URL, as the official client takes it."""
    key_env: str | None = None
    """For `openai`, the environment variable that holds the key."""
    dimensions: PositiveInt | None = None
    """For `openai`, the size of vector to ask for, if the model offers a choice."""
    timeout: PositiveFloat = 3
    """For `openai`, seconds to wait for a query's vector. A batch of documents gets ten times as long."""
    cache: SettingsPath | None = None
    """For `local`, where the converted model is kept. By default, `cerne` in the user's cache folder."""

    @model_validator(mode="after")
    def _endpoint_is_named(self) -> Self:
        if self.embedder == "openai" and (not self.url or "model" not in self.model_fields_set):
            raise ValueError('embedder = "openai" needs a url and a model')
        return self
