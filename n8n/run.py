"""The workflows in real n8n, against a really started Cerne and the fake provider: `make test-n8n`.

With --record, what n8n sends is saved for the default tests to replay. What is missing is installed into .cache/n8n,
which needs micromamba, a C++ compiler and about 3 GB. To use what you already have:

    CERNE_N8N_NODE   the prefix of Node 24, which holds bin/node
    CERNE_N8N        the folder that holds n8n's node_modules
"""

import argparse
import json
import queue
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
from anyio.to_thread import run_sync
from fastapi import FastAPI, Request, Response

from n8n import gateways, gemini
from n8n.install import environment
from tests.fake_provider import FakeProvider
from tests.llama.run import serving
from tests.n8n import story, tape
from tests.n8n.gateways import TOKEN
from tests.server.conftest import listening

HERE = Path(__file__).parent
LOGIN, PROVIDER_KEY = ("shop", "test-password"), "test-key"
PATIENCE = 300
HOOKS = {
    "agent-responses": "cerne-agent/chat",
    "agent-chat": "cerne-agent-chat/chat",
    "agent-gemini": gemini.HOOK,
    "whatsapp": "cerne-whatsapp",
    "context-digest": "cerne-digest",
    **gateways.HOOKS,
}


class Bystander:
    """Stands in for the WhatsApp gateway, and notes what n8n sends on its way to Cerne."""

    def __init__(self, cerne):
        self.requests, self.outbox, self.app = [], queue.Queue(), FastAPI()

        @self.app.post("/messages")
        def send(message: dict):
            self.outbox.put((message.get("to") or f"@{message['recipient']}", message["text"]["body"]))
            return {}

        @self.app.post("/{path:path}")
        async def relay(request: Request):
            path, body = request.scope["raw_path"].decode(), await request.body()
            headers = {name: value for name, value in request.headers.items() if name not in ("host", "content-length")}
            self.requests.append({"path": path, "headers": headers, "body": json.loads(body)})
            response = await run_sync(partial(cerne.post, path, content=body, headers=headers))
            return Response(response.content, response.status_code, media_type="application/json")


def configured(cerne, provider, gateway, mocks):
    """The shipped credentials and workflows, with every address on loopback, and the agent once more on Chat."""

    def read(name, *replacements):
        text = (HERE / f"{name}.json").read_text(encoding="utf-8")
        addresses = [("http://127.0.0.1:8686", cerne), ("https://api.openai.com", provider)]
        for old, new in [*addresses, *replacements, ("https://gateway.example", gateway)]:
            text = text.replace(old, new)
        assert "https://" not in text
        return json.loads(text)

    secrets = {"apiKey": PROVIDER_KEY, "user": LOGIN[0], "password": LOGIN[1]}
    credentials = read("credentials", *((f'"{name}": ""', f'"{name}": "{value}"') for name, value in secrets.items()))
    for each in credentials:
        if each["name"] in ("Evolution API", "Chatwoot bot"):
            each["data"]["value"] = TOKEN
    on_chat = [('"responsesApiEnabled": true', '"responsesApiEnabled": false'), ("cerne-agent", "cerne-agent-chat")]
    twin = read("agent", *on_chat) | {"id": "cerneAgent000002", "name": "On Chat"}
    on_mock = [("https://gateway.example", mocks["cloud"]), ("cerne-whatsapp", gateways.HOOKS["cloud"])]
    return credentials, {
        "agent-responses": read("agent"),
        "agent-chat": twin,
        **{name: read(name) for name in ("agent-gemini", "whatsapp", "context-digest")},
        **{name: read(name, (f"https://{name}.example", mocks[name])) for name in ("chatwoot", "evolution")},
        "cloud": read("whatsapp", *on_mock) | {"id": "cerneWhatsApp002", "name": "On the Cloud API's mock"},
    }


@contextmanager
def running_n8n(folder, credentials, named):
    workflows = list(named.values())
    env, log = environment(folder), folder / "n8n.log"
    (folder / "credentials.json").write_text(json.dumps(credentials))
    (folder / "workflows.json").write_text(json.dumps(workflows))
    commands = [["import:credentials", "--input=credentials.json"], ["import:workflow", "--input=workflows.json"]]
    with log.open("w") as output, ExitStack() as stack:
        options = {"env": env, "cwd": folder, "stdout": output, "stderr": output}
        try:
            for command in [*commands, *(["publish:workflow", f"--id={each['id']}"] for each in workflows)]:
                subprocess.run(["n8n", *command], check=True, **options)
            process = stack.enter_context(subprocess.Popen(["n8n", "start"], **options))
            stack.callback(process.terminate)
            url = f"http://127.0.0.1:{env['N8N_PORT']}/webhook"
            http = stack.enter_context(httpx2.Client(base_url=url, auth=LOGIN, timeout=PATIENCE, trust_env=False))
            await_hooks(http, process, [HOOKS[name] for name in named])
            yield http
        except Exception:
            print(log.read_text()[-6000:], file=sys.stderr)
            raise


def await_hooks(http, process, hooks):
    """n8n reports that it is ready before its webhooks are. One that is there refuses a caller with no login."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline and process.poll() is None:
        with suppress(httpx2.TransportError):
            if all(http.post(hook, json={}, auth=None).status_code == 401 for hook in hooks):
                return
        time.sleep(1)
    raise TimeoutError("n8n did not register its webhooks.")


def run_agent(name, n8n, cerne, provider, _):
    turns = story.long_for(name)
    story.script(provider, turns)
    for turn in turns:
        message = {"sessionId": "42", "chatInput": turn.text, "metadata": {"customerId": turn.user}}
        reply = n8n.post(HOOKS[name], json={"action": "sendMessage", **message})
        assert reply.json().get("output") == turn.answer, reply.text
    assert {request.dialect for request in provider.requests} == {name.removeprefix("agent-")}
    story.assert_logged_once(cerne, turns)


def run_whatsapp(name, n8n, cerne, provider, outbox):
    """The first delivery holds two customers' messages, and each also holds things that are no text."""
    story.script(provider, story.SHORT)
    for turns in ([], story.SHORT[:2], *([turn] for turn in story.SHORT[2:])):
        texts = [{"from": turn.user, "type": "text", "text": {"body": turn.text}} for turn in turns]
        values = [{"statuses": [{"status": "read"}]}, {"messages": [{"from": story.JOAO, "type": "image"}, *texts]}]
        n8n.post(HOOKS[name], json={"entry": [{"changes": [{"value": value} for value in values]}]}).raise_for_status()
        assert [outbox.get(timeout=PATIENCE) for _ in turns] == [(turn.user, turn.answer) for turn in turns]
    story.assert_logged_once(cerne, story.SHORT)


def run_burst(name, n8n, provider, outbox):
    """A customer with a username writes four times, in three deliveries, and the gateway repeats one of them."""
    user, texts = "BR.1349120865530274", ["Oi", "quero duas pizzas", "e uma coca", "para as 20h"]
    sent = [
        {
            "from_user_id": user,
            "id": f"wamid.{n}",
            "timestamp": str(1_800_000_000 + n),
            "type": "text",
            "text": {"body": text},
        }
        for n, text in enumerate(texts)
    ]
    provider.requests.clear()
    provider.script("Anotado!")
    for messages in (sent[:1], sent[1:3], sent[:1], sent[3:]):
        n8n.post(HOOKS[name], json={"entry": [{"changes": [{"value": {"messages": messages}}]}]}).raise_for_status()
        time.sleep(0.5)
    assert outbox.get(timeout=PATIENCE) == (f"@{user}", "Anotado!")
    time.sleep(10)  # twice the waiting time, for any second reply
    assert outbox.empty() and [request.last_text for request in provider.requests] == ["\n".join(texts)]
    print("whatsapp: a burst was answered once.", flush=True)


def run_digest(name, n8n, _, provider, __):
    provider.script("É o 48213.")
    reply = n8n.post(HOOKS[name], json={"items": story.history(), "question": story.QUESTION})
    assert reply.json() == {"text": "É o 48213.", "maker": "built-in"}, reply.text
    assert provider.requests[-1].text.endswith(story.QUESTION) and provider.requests[-1].bill.input < 600


RUNS = {
    "agent-responses": run_agent,
    "agent-chat": run_agent,
    "agent-gemini": gemini.run_gemini,
    "whatsapp": run_whatsapp,
    "context-digest": run_digest,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", action="store_true", help="save what n8n sends, in tests/n8n/recorded")
    parser.add_argument("--only", action="append", choices=HOOKS, help="run this workflow alone; may be repeated")
    arguments = parser.parse_args()
    record, names = arguments.record, arguments.only or HOOKS
    with tempfile.TemporaryDirectory() as folder, FakeProvider().serving() as provider, ExitStack() as stack:
        Path(folder, "cerne.toml").write_text('[search]\nembedder = "none"')
        options = ["--upstream", provider.openai_url, "--budget", story.BUDGET, "--store", "cerne.db"]
        url = stack.enter_context(serving([sys.executable, "-m", "cerne", "serve", *options], "/healthz", folder))
        cerne = stack.enter_context(httpx2.Client(base_url=url, timeout=PATIENCE, trust_env=False))
        bystander = Bystander(cerne)
        beside = stack.enter_context(listening(bystander.app))
        mocks = gateways.mocks()
        addresses = {name: stack.enter_context(listening(mock.app)) for name, mock in mocks.items()}
        credentials, workflows = configured(beside if record else url, provider.url, beside, addresses)
        n8n = stack.enter_context(running_n8n(Path(folder), credentials, {name: workflows[name] for name in names}))
        for name in names:
            if name in mocks:
                gateways.run_gateway(name, mocks[name], n8n, cerne, provider)
                print(f"{name}: passed, with a takeover and a give-back.", flush=True)
                continue
            bystander.requests.clear()
            RUNS[name](name, n8n, cerne, provider, bystander.outbox)
            last = story.calls(provider)[-1]
            story.assert_knows_the_opening(last.text)
            print(f"{name}: passed. The last call took {last.bill.input} tokens.", flush=True)
            if record:
                tape.save(name, [each for each in bystander.requests if "/gateway/" not in each["path"]])
        if "whatsapp" in names:
            run_burst("whatsapp", n8n, provider, bystander.outbox)


if __name__ == "__main__":
    main()
