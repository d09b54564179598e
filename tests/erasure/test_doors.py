"""The dry run, withdrawal and erasing nobody: in the library, the commands, HTTP and the inspector."""

import json
from dataclasses import replace

import pytest

from cerne.doors.cli import main
from cerne.errors import NotFoundError
from tests.erasure.planting import stored
from tests.store.chats import logged, noting, remembered
from tests.ui.conftest import converse

SAID = [
    ("Moro em Natal e meu e-mail é ana.natal@example.com.", "Entregamos em Natal, sim."),
    "Meu endereço é Rua Natal, 45.",
]


@pytest.fixture
def model(provider):
    provider.model = noting(city=r"[Mm]oro em (\w+)", email=r"(\S+@example\.com)", address="(Rua Natal, 45)")
    return {"name": "reader", "url": provider.openai_url}


@pytest.fixture
def engine(open_engine, model):
    return open_engine(model=model)


def fact_of(engine, attribute):
    return engine.memory.history(user="maria", attribute=attribute)[-1]


def values(engine):
    return [fact.value for fact in engine.memory.facts(user="maria")]


def test_forgetting_a_city_lists_what_goes_and_keeps_the_facts_that_only_share_its_name(engine):
    converse(engine, *SAID)
    city = fact_of(engine, "city")
    listed = engine.memory.forget(city.id, user="maria", dry_run=True)
    assert [(item.kind, item.fate, item.before, item.after) for item in listed.items] == [
        ("fact", "erased", city.text, ""),
        ("fact", "kept", fact_of(engine, "email").text, ""),
        ("fact", "kept", fact_of(engine, "address").text, ""),
        ("message", "redacted", SAID[0][0], "Moro em [erased] e meu e-mail é ana.natal@example.com."),
        ("message", "redacted", SAID[0][1], "Entregamos em [erased], sim."),
    ]
    assert engine.memory.forget(city.id, user="maria").items == tuple(replace(each, before="") for each in listed.items)
    engine.memory.rebuild()
    engine.flush()
    assert values(engine) == ["ana.natal@example.com", "Rua Natal, 45"]

    gone = engine.memory.forget_text("Natal", user="maria")
    assert [item.fate for item in gone.items if item.kind == "fact"] == ["erased", "erased"]
    assert "natal" not in stored(engine).lower()


def test_a_withdrawn_fact_leaves_what_was_said_and_can_be_stated_again(engine):
    converse(engine, *SAID)
    log = logged(engine), remembered(engine)
    assert engine.memory.withdraw(fact_of(engine, "city").id, user="maria").status == "withdrawn"
    engine.memory.rebuild()
    engine.flush()
    assert "Natal" not in values(engine) and (logged(engine), remembered(engine)) == log
    assert "Entregamos em Natal" in engine.memory.recall("entregamos em Natal?", user="maria").text
    engine.memory.add([{"role": "user", "content": "Agora eu moro em Natal."}], user="maria")
    engine.flush()
    assert "Natal" in values(engine)


@pytest.mark.parametrize("dry_run", [False, True])
def test_erasing_nobody_is_an_error_and_audits_nothing(engine, dry_run):
    with pytest.raises(NotFoundError, match="Nothing was erased"):
        engine.forget(user="nobody", dry_run=dry_run)
    assert engine.memory.audit() == []


def test_a_user_with_no_memory_is_still_somebody(open_engine):
    engine = open_engine(memory={"enabled": False})
    converse(engine, "Oi")
    assert [item.kind for item in engine.forget(user="maria").items] == ["conversation"]


@pytest.mark.parametrize("door", ["library", "api", "released api", "inspector"])
def test_every_door_erases_in_its_tenant_and_tells_when_nobody_was_there(start, model, door):
    site, key = start(model=model), {"authorization": "Bearer a-providers-key"}
    for tenant in ("default", "other"):
        converse(site.engine.for_tenant(tenant), "Moro em Xapuri.")
    form = {"user": "maria", "confirm": "maria", "token": site.token()}
    everything, released = {"user": "maria", "everything": True}, "/cerne/v1/memory/user?user=maria"

    def in_the_library():
        try:
            return bool(site.engine.forget(user="maria"))
        except NotFoundError:
            return False

    erase = {
        "library": in_the_library,
        "api": lambda: site.http.post("/cerne/v1/memory/forget", json=everything, headers=key).status_code == 200,
        "released api": lambda: site.http.delete(released, headers=key).status_code == 204,
        "inspector": lambda: site.http.post("/ui/memory/forget-user", data=form).status_code == 303,
    }[door]
    assert (erase(), erase()) == (True, False)
    assert (site.engine.log.conversations(), site.engine.memory.stats().users) == ([], 0)
    assert values(site.engine.for_tenant("other")) == ["Xapuri"]


def test_the_api_lists_withdraws_and_refuses_an_unclear_request(start, model):
    site = start(model=model)
    converse(site.engine, *SAID)
    id = fact_of(site.engine, "city").id

    def post(path, **fields):
        return site.http.post(f"/cerne/v1/memory/{path}", json={"user": "maria", **fields})

    assert post("forget", id=id, dry_run=True).json()["items"][-1]["before"] == SAID[0][1]
    assert post(f"facts/{id}/withdraw").json()["status"] == "withdrawn"
    unclear = [post("forget"), post("forget", id=id, everything=True), post("forget", text="Recife")]
    assert [response.status_code for response in unclear] == [400, 400, 404]
    assert "Entregamos em Natal" not in post("forget", text="natal").text + stored(site.engine)


def test_the_commands(engine, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["memory", *arguments])
        return ended.value.code or 0, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CERNE_STORE", raising=False)
    (tmp_path / "cerne.toml").write_text('[search]\nembedder = "none"')
    converse(acme := engine.for_tenant("acme"), *SAID)
    id, maria = fact_of(acme, "city").id, ("-u", "maria", "--tenant", "acme")
    assert "  + Entregamos em [erased], sim." in run("forget", id, "--dry-run", *maria)[1]
    assert json.loads(run("withdraw", id, "--json", *maria)[1])[0]["status"] == "withdrawn"
    code, said = run("forget", "--all", "-u", "maria")
    assert code == 2 and "Nothing was erased" in said and "--tenant acme" in said
    assert "conversations: 1" in run("forget", "--all", *maria)[1]
    code, said = run("forget", "--all", *maria)
    assert code == 2 and "Nothing was erased" in said and "--tenant" not in said
