import pytest

from cerne.speech import asks_for_work, is_small_talk, mask_secrets, sounds_like_a_rule
from cerne.text.folding import fold
from cerne.text.language import language_of


@pytest.mark.parametrize(
    "text",
    ["Oi, bom dia! Tudo bem?", "oiii", "vlw 👍", "👍", "", "kkkk", "Thanks so much for your help!", "ok, obrigado"],
)
def test_small_talk(text):
    assert is_small_talk(text)
    assert not asks_for_work(text)


@pytest.mark.parametrize(
    "text", ["ok, go on", "continue", "Yes, please proceed.", "pode seguir", "sim, pode confirmar"]
)
def test_a_go_ahead_is_no_new_work(text):
    assert not asks_for_work(text)


@pytest.mark.parametrize(
    "text", ["Oi, cadê meu pedido?", "ok, now fix the tests", "continue a tradução", "48213", "北京"]
)
def test_work(text):
    assert asks_for_work(text)
    assert not is_small_talk(text)


@pytest.mark.parametrize(
    ("text", "language"), [("vc tem isso?", "pt"), ("Where is it?", "en"), ("devolução", "pt"), ("ok", None)]
)
def test_language(text, language):
    assert language_of(text) == language


def test_fold():
    assert fold("AÇÃO e Ac\u0327a\u0303o, 한글") == "acao e acao, 한글"


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("minha senha é {} e pronto", "Xk29!mmq"),
        ("a senha do wi-fi é {}.", "girassol"),
        ("troquei a senha para {}", "nova2026"),
        ("My new password is {}, ok?", "Tr0ub4dor"),
        ("password: {}", '"correct horse battery"'),
        ("{} is my password", "hunter22"),
        ("cvv {}", "123"),
        ("o código de verificação é {}", "884211"),
        ("cartão {}, vence em 12/29", "4111 1111 1111 1111"),
        ("use {}", "5555-5555-5555-4444"),
        ("my card is {}", "1234 5678 9012 3456"),
        ("Para pagar o pedido use {}", "5555 5555 5555 4444"),
        ("Please charge my order to {}", "4111111111111111"),
        ("cartão nº{}", "4111111111111111"),
        ("em 2026 *{}*", "4111\xa01111\xa01111\xa01111"),
        ("segue:\n{}", "4111\n1111\n1111\n1111"),
        ("é {}", "4111 1111 1111 1112"),
        ("[secret] 12/29 {}", "123"),
        ("cód. de segurança {}", "123"),
        ("pagar(valor=90, cvv={}) → ok", "123"),
        ("Senha:\n{}", "maria123"),
        ("*Senha:* {}", "123456"),
        ("**Password**: {}", "sunflower"),
        ("senha - {}", "123456"),
        ("senha: *{}*", "maria123"),
        ("minha senha é  essa: {}", "123456"),
        ("a senha que eu uso no app é {}", "maria123"),
        ("my password's {}", "hunter22"),
        ("tenta {} aí", "Xyz@12345"),
        ("OPENAI_API_KEY={}", "sk-" + "a1" * 12),
        ("DB_PASSWORD={}", "s3cretvalue"),
        ("key {} leaked", "ghp_" + "a1" * 18),
        ("key {} leaked", "AKIA" + "ABCD" * 4),
        ("Authorization: Bearer {}", "a1b2" * 6),
        ("postgresql://app:{}@db/x", "pw"),
        ("{}\nthanks", "-----BEGIN PRIVATE KEY-----\nAAAA+/==\n-----END PRIVATE KEY-----"),
    ],
)
def test_a_secret_is_masked_and_nothing_else(frame, secret):
    masked = mask_secrets(frame.format(secret))
    assert masked == frame.format("[secret]") == mask_secrets(masked)


@pytest.mark.parametrize(
    "text",
    [
        "Esqueci minha senha, pode resetar?",
        "minha senha é muito fraca",
        "The password is incorrect.",
        "Resetei a senha e o pedido 48213 sumiu",
        "a senha do pedido 48213 não chegou",
        "token = os.environ['TOKEN']",
        "max_tokens=4096",
        "the token limit is 8000",
        "pedido 4111111111111111",
        "CNPJ 12.345.678/0001-95, CPF 123.456.789-09, +55 11 90000-0001",
        "Esqueci a senha, meu pedido é AB12345",
        "Senha:\nCPF: 529.982.247-25",
        "no crédito, CNPJ 12345678000195",
        "senha - esqueci",
        "senha expirou - 03/2026",
        "troquei a senha ontem às 10h30min",
        "a senha do iPhone15 sumiu",
        "a senha não chega para ana2020@example.com",
        "the password is hashed with sha256",
        "reset password at https://example.com/a1b2c3",
        "Order#12345 custa R$1200,00",
        "0.4111111111111111 em 2021 2022 2023 2024",
        "3526 0312 3456 7800 0195 5500 1000 0012 3410 0001 2345",
        "pip install sk-learn-contrib-lightning",
    ],
)
def test_what_is_no_secret_stays(text):
    assert mask_secrets(text) == text


def test_a_bare_answer_to_a_request_for_a_password_is_masked():
    assert mask_secrets("Hx7!pq22", asked="Qual é a sua senha?") == "[secret]"
    assert mask_secrets("48213", asked="Senha trocada. Qual é o número do pedido?") == "48213"
    assert mask_secrets("girassol", asked="Digite a sua senha. Obrigado!") == "[secret]"
    assert mask_secrets("é 123456", asked="Qual é a sua senha?") == "é [secret]"
    assert mask_secrets("esqueci", asked="Qual é a sua senha?") == "esqueci"
    assert mask_secrets("quero", asked="Quer redefinir a senha?") == "quero"


@pytest.mark.parametrize(
    ("text", "sounds"),
    [
        ("Ah, e nunca me ligue.", True),
        ("Don't touch the migrations.", True),
        ("Where is my order?", False),
        ("The log says:\n> never call this twice", False),
        ("```\nalways = True\n```", False),
    ],
)
def test_only_the_users_own_words_sound_like_a_rule(text, sounds):
    assert sounds_like_a_rule(text) is sounds
