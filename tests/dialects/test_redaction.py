"""What a redacted message must keep for a provider to take it."""

from cerne.dialects import dialect_named
from cerne.dialects.redaction import redacted
from cerne.text.redaction import Redactor


def left_of(dialect, item, *phrases):
    return redacted(dialect_named(dialect).message([item]), Redactor(phrases)).items[0]


def test_a_value_that_is_also_a_word_of_the_protocol_goes_only_from_the_data():
    call = {"type": "tool_use", "id": "natal", "name": "get_natal", "input": {"type": "natal", "text": "use"}}
    left = left_of("anthropic", {"role": "assistant", "content": [call]}, "natal", "assistant", "use")
    assert left == {"role": "assistant", "content": [call | {"input": {"type": "[erased]", "text": "[erased]"}}]}


def test_an_images_bytes_are_not_taken_for_words():
    item = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA+Ana/B"}}]}
    assert left_of("chat", item, "Ana") == item


def test_a_typed_part_of_a_result_is_data():
    item = {"role": "tool", "tool_call_id": "c", "content": [{"type": "customer", "id": "Ana", "name": "Ana"}]}
    assert left_of("chat", item, "Ana")["content"] == [{"type": "customer", "id": "[erased]", "name": "[erased]"}]


def test_a_reply_that_was_only_reasoning_is_not_left_empty():
    item = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Ana", "signature": "s"}]}
    assert left_of("anthropic", item, "Ana")["content"] == [{"type": "text", "text": "[erased]"}]
