import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cerne.errors import InputError
from cerne.text.frontmatter import split

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_scalars_stay_as_written():
    fields, body = split("---\nversion: 1.10\ncountry: no\nfrom: 2026-13-45\ntags: [a]\n---\nBody\n---\n", "f")
    assert fields == {"version": "1.10", "country": "no", "from": "2026-13-45", "tags": ["a"]}
    assert body == "Body\n---\n"


@pytest.mark.parametrize("text", ["", "# Title\n---\na: b\n---\n", "---\nA rule, and then prose.\n---\n", "----\n"])
def test_text_without_front_matter_is_all_body(text):
    assert split(text, "f") == ({}, text)


def test_a_tag_builds_no_object():
    assert split("---\na: !!python/object/apply:len [x]\n---\n", "f")[0] == {"a": ["x"]}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (BOMB, "alias"),
        ("a: " + "[" * 10_000 + "\n", "nested too deeply"),
        ("a: " + "x" * 40_000 + "\n", "longer than"),
        ("a: 1\nb: 2\na: 3\n", "line 4.*given twice"),
        ("a: &a [*a]\n", "not valid YAML"),
        ('a: "\\U1000F600"\n', "an escape that names none"),
        ("a: b\nc: Use when: a form\n", "line 3.*quotes around a value"),
        ("a:b\n", "key: value"),
    ],
    ids=["aliases", "depth", "size", "repeated key", "cycle", "escape", "colon", "no space"],
)
def test_refusals_name_the_file_and_the_cause(source, cause):
    with pytest.raises(InputError, match=rf"^doc\.md.*{cause}"):
        split(f"---\n{source}---\n", "doc.md")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab:-[]{}&*!|>'\"#?%\\U, \t\n\x01", max_size=30))
def test_any_front_matter_is_read_or_refused(source):
    try:
        fields, _ = split(f"---\nkey: {source}\n---\n", "f")
    except InputError as error:
        assert str(error).startswith("f")
    else:
        assert "key" in fields
