import pytest

from cerne.doors.ui.language import Language


@pytest.mark.parametrize(
    ("header", "code"),
    [("pt-BR,pt;q=0.9,en;q=0.8", "pt"), ("en;q=0.5, PT", "pt"), ("es,pt;q=0.3", "pt"), ("pt;q=0", "en"), (";,=", "en")],
)
def test_accept_language(header, code):
    assert Language.preferred(header).code == code
