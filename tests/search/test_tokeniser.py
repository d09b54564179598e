import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from cerne.search.local import load_tokeniser

WINDOW = 12
MARKS = ["<s>", "</s>", "<unk>"]
PIECES = {"▁": -2.3, "a": -3.1, "b": -3.3, "ab": -4.7, "▁a": -3.9, "▁bab": -5.1, "-": -2.7, "--": -3.7, "é": -6.1}


def saved(model, folder):
    """The library's own tokeniser, and Cerne's from the same file."""
    whole = Tokenizer(model)
    whole.normalizer = normalizers.NFKC()
    whole.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    whole.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    whole.add_special_tokens(MARKS)
    whole.save(str(folder / "tokenizer.json"))
    whole.enable_truncation(WINDOW)
    return whole, load_tokeniser(folder / "tokenizer.json", WINDOW)


@pytest.fixture(scope="module")
def unigram(tmp_path_factory):
    vocabulary = [*((mark, 0.0) for mark in MARKS), *PIECES.items()]
    return saved(models.Unigram(vocabulary, unk_id=2), tmp_path_factory.mktemp("unigram"))


@settings(deadline=None)
@given(st.lists(st.sampled_from([*"ab- \n我é", "e\u0301", "ａ", *MARKS])).map("".join))
@example("-----")  # several cuts are equally likely
@example("a我我b " * 9)
def test_the_ids_are_those_of_the_library(unigram, text):
    whole, ids_of = unigram
    assert ids_of(text) == whole.encode(text).ids


def test_another_kind_of_vocabulary_is_left_to_the_library(tmp_path):
    vocabulary = {piece: id for id, piece in enumerate([*MARKS, "▁a", "##b"])}
    _, ids_of = saved(models.WordPiece(vocabulary, unk_token="<unk>"), tmp_path)
    assert ids_of("ab c") == [0, 3, 4, 2, 1]
    assert len(ids_of("ab " * 20)) == WINDOW
