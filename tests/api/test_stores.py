import base64

from tests.loop.speakers import body_for

MARIA = {"user": "maria/ç?"}


def test_a_document_from_its_first_version_to_its_removal(location, start):
    api, path = start(location), "/knowledge/documents/policies/returns"
    for days in (7, 30, 30):
        stored = api.put(path, json={"text": f"Returns are accepted within {days} days.", "scope": {"brand": "acme"}})
    assert stored.json()["id"] == "policies/returns"
    assert [each["status"] for each in api.get(path).json()["documents"]] == ["replaced", "in_force"]
    assert api.get("/knowledge/documents").json()["documents"] == [stored.json()]
    query = {"query": "are returns accepted?", "scope": {"brand": "acme"}}
    assert "30 days" in api.post("/knowledge/search", json=query).json()["hits"][0]["text"]
    assert api.post("/knowledge/search", json={**query, "scope": {"brand": "globex"}}).json()["hits"] == []
    assert api.delete(path, params={"version": "1"}).json() == {"versions": 1}
    assert api.delete(path).json() == {"versions": 1}
    assert api.get(path).status_code == api.delete(path).status_code == 404


def test_a_file_is_tried_and_then_loaded(api):
    content = base64.b64encode(b"Topic,Say,Margin\nWarranty,One year.,35%\n").decode()
    file = {"name": "help.csv", "content": content, "columns": {"Say": "answer"}, "exclude": ["Margin"]}
    tried = api.post("/knowledge/files", json={**file, "dry_run": True}).json()
    assert tried["sheets"][0]["columns"] == {"Topic": "content", "Say": "text", "Margin": "excluded"}
    assert api.get("/knowledge/documents").json() == {"documents": []}
    assert api.post("/knowledge/files", json=file).json()["added"] == list(tried["texts"]) == ["help/warranty"]
    for wrong, cause in (({"content": "é"}, "Base64"), ({"name": "a.pdf"}, "not a readable PDF")):
        refused = api.post("/knowledge/files", json=file | wrong)
        assert (refused.status_code, cause in refused.json()["error"]["message"]) == (400, True)
    assert "without a model" in api.post("/knowledge/lint", json={}).json()["checked"]


def test_lint_names_an_expired_document(api):
    api.put("/knowledge/documents/sale", json={"text": "Everything is half price.", "valid_until": "2020-01-31"})
    (finding,) = api.post("/knowledge/lint", json={}).json()["findings"]
    assert (finding["kind"], finding["documents"]) == ("expired", ["sale"])


def test_a_users_memory_from_first_words_to_erasure(location, start):
    api = start(location)
    said = {**MARIA, "messages": [{"type": "human", "content": "Moro em Curitiba."}], "at": "2026-03-01T10:00:00Z"}
    assert api.post("/memory/messages", json=said).json() == {"stored": 1}
    api.engine.flush()
    assert "Curitiba" in api.post("/memory/recall", json={**MARIA, "query": "Eu moro em Curitiba?"}).json()["text"]
    assert api.post("/memory/recall", json={"user": "joao", "query": "Eu moro em Curitiba?"}).json()["text"] == ""

    (plan,) = api.post("/memory/facts", json={**MARIA, "attribute": "plan", "text": "Basic"}).json()["facts"]
    edited = api.patch(f"/memory/facts/{plan['id']}", json={**MARIA, "text": "Pro"}).json()
    assert [each["value"] for each in api.get("/memory/facts", params=MARIA).json()["facts"]] == ["Pro"]
    assert len(api.get("/memory/facts", params={**MARIA, "history": True}).json()["facts"]) == 2
    assert api.delete(f"/memory/facts/{edited['id']}", params={"user": "joao"}).status_code == 404
    assert api.delete(f"/memory/facts/{edited['id']}", params=MARIA).json()["statements"]
    exported = api.get("/memory/export", params=MARIA).text
    assert "Curitiba" in exported and "Pro" not in exported

    api.post("/prepare", json={**MARIA, "request": body_for("chat", "Oi", tools=False)})
    assert api.delete("/memory/user", params=MARIA).status_code == 204
    assert api.get("/memory/stats").json()["users"] == 0
    assert api.get("/conversations").json() == {"conversations": []}


def test_phrasings_synonyms_and_what_found_nothing(start):
    api = start()
    api.put("/knowledge/documents/a/b", json={"text": "Returns take 30 days.", "phrasings": ["changed my mind"]})
    asked = {"request": {"model": "gpt-5.6", "messages": [{"role": "user", "content": "Can I ship it back?"}]}}
    assert api.post("/prepare", json=asked).status_code == 200
    assert [each["text"] for each in api.get("/knowledge/unanswered").json()["questions"]] == ["Can I ship it back?"]
    (passage,) = api.put("/knowledge/phrasings/a/b", json={"texts": ["send it back"]}).json()["passages"]
    assert [each["author"] for each in passage["phrasings"]] == ["document", "team"]
    assert api.put("/knowledge/synonyms", json={"groups": [["ship", "send"]]}).json() == {"groups": [["ship", "send"]]}
    assert api.post("/knowledge/explain", json={"query": "Can I ship it back?"}).json()["passages"][0]["retrieved"]
    assert api.get("/knowledge/unanswered").json() == {"questions": []}
    assert api.put("/knowledge/phrasings/a/b", json={"texts": [], "passage": 3}).status_code == 404


def test_entries_lapse_promises_break_and_stale_edits_are_refused(api):
    def add(kind, text, **more):
        return api.post("/case/entries", json={**MARIA, "kind": kind, "text": text, **more}).json()

    (promise,) = add("promise", "Ligar de volta", due="2026-03-03")["entries"]
    case = add("detail", "entrega: na portaria", until="2020-01-31")
    assert (case["entries"], [each["until"] for each in case["lapsed"]]) == ([promise], ["2020-01-31"])
    change = {**MARIA, "status": "broken", "clear_due": True, "expected": promise}
    (broken,) = api.patch(f"/case/entries/{promise['id']}", json=change).json()["entries"]
    assert (broken["status"], broken["due"]) == ("broken", None)
    assert "has changed" in api.patch(f"/case/entries/{promise['id']}", json=change).json()["error"]["message"]

    (plan,) = api.post("/memory/facts", json={**MARIA, "text": "plan: Pro"}).json()["facts"]
    path = f"/memory/facts/{plan['id']}"
    assert api.patch(path, json={**MARIA, "text": "Max", "expected": "plan: Basic"}).status_code == 400
    assert [api.post(f"{path}/release", params=MARIA).status_code for _ in range(2)] == [204, 400]
    assert [api.post(f"{path}/withdraw", json=MARIA).status_code for _ in range(2)] == [200, 400]

    add("detail", "alergia: látex", about="Lúcia")
    assert [api.post("/memory/forget", json={**MARIA, "person": "lucia"}).status_code for _ in range(2)] == [200, 404]
    assert "látex" not in api.get("/memory/export", params=MARIA).text


def test_a_failing_update_is_listed_and_retried(start, provider):
    api = start(model={"name": "gpt-4o", "url": provider.openai_url}, memory={"worker": False})
    provider.script("not JSON")
    api.post("/memory/messages", json={**MARIA, "messages": [{"role": "user", "content": "Moro em Curitiba."}]})
    api.engine.flush()
    assert [(job["user"], job["stage"]) for job in api.get("/memory/failing").json()["jobs"]] == [
        (MARIA["user"], "case")
    ]
    assert api.post("/memory/retry", json={}).json() == {"retried": 1}
    assert api.get("/memory/failing").json() == {"jobs": []}
