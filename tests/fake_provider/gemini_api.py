"""Gemini's `generateContent`: its rules, its implicit cache and its replies.

From Google's API reference, its guides to thought signatures and to caching, and the types of `google-genai`.
"""

import base64
import json
import re
from itertools import groupby

from .cache import Prompt, canonical, count
from .script import objects, require

ROUTE = re.compile(r"/v1(?:beta|alpha)?/models/([^/:]+):(generateContent|streamGenerateContent)")
IMAGE_TOKENS = 1120
FIELDS = {
    "request": "model contents tools toolConfig safetySettings systemInstruction generationConfig cachedContent",
    "content": "role parts",
    "part": "text inlineData fileData functionCall functionResponse executableCode codeExecutionResult"
    " thought thoughtSignature videoMetadata mediaResolution",
    "functionCall": "id name args",
    "functionResponse": "id name response parts willContinue scheduling",
    "inlineData": "mimeType data",
    "fileData": "mimeType fileUri",
    "tool": "functionDeclarations googleSearch codeExecution urlContext",
    "declaration": "name description parameters parametersJsonSchema response responseJsonSchema behavior",
}
_ABOUT_A_PART = {"thought", "thoughtSignature", "videoMetadata", "mediaResolution"}


class Gemini:
    def __init__(self, provider):
        self.provider = provider

    def read(self, body, headers):
        body = _known(body, "request")
        contents = [_content(each) for each in objects(_repeated(body.get("contents")), "contents")]
        require(contents, "* GenerateContentRequest.contents: contents is not specified")
        turns = _turns(contents)
        _check_pairing(turns)
        if _generation(body) >= 3:
            _check_signatures(turns)
        prompt = Prompt(body["model"])
        for declaration in _declarations(body):
            prompt.add_tool(declaration["name"], declaration)
        system = [("system", _content(body["systemInstruction"])[1])] if "systemInstruction" in body else []
        for role, parts in [*system, *turns]:
            for part in parts:
                text, is_media = _text(part), "inlineData" in part or "fileData" in part
                prompt.add([role, {**part, "thoughtSignature": None}], count(text) + IMAGE_TOKENS * is_media + 1, text)
            prompt.last_text = "\n".join(map(_text, parts))
        return prompt

    def bill(self, body, prompt):
        return self.provider.cache.by_prefix(prompt, self.provider.now, 300, 4096 if _generation(body) > 3 else 1024)

    def answer(self, body, prompt, bill, reply, number):
        thought = "Let me think." if reply.thinking is None else reply.thinking
        parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
        parts += [{"text": reply.text}] if reply.text or not reply.calls else []
        for index, call in enumerate(reply.calls):
            id = {"id": call.id or f"fc{number:04}{index}"} if _generation(body) > 3 else {}
            parts.append({"functionCall": {"name": call.name, "args": json.loads(call.json), **id}})
        if _generation(body) >= 3:  # on the first call, or else on the last part
            signed = next((part for part in parts if "functionCall" in part), parts[-1])
            signed["thoughtSignature"] = base64.b64encode(b"\xfb\xffthoughts %d" % number).decode()
        said = count(reply.text) + sum(count(call.json) + 3 for call in reply.calls)
        usage = {"promptTokenCount": bill.input, "candidatesTokenCount": said, "thoughtsTokenCount": count(thought)}
        usage |= {"totalTokenCount": sum(usage.values()), "cachedContentTokenCount": bill.cache_read}
        finish = "MAX_TOKENS" if reply.truncated else "STOP"
        return {
            "candidates": [{"content": {"parts": parts, "role": "model"}, "finishReason": finish, "index": 0}],
            "usageMetadata": {name: tokens for name, tokens in usage.items() if tokens},
            "modelVersion": body["model"],
            "responseId": f"response-{number:04}",
        }


def chunks(response, pieces):
    """Text comes in pieces, with its signature on a last, empty part. Calls come whole, with the finish."""
    (candidate,) = response["candidates"]
    head = {**response, "usageMetadata": {"promptTokenCount": response["usageMetadata"].get("promptTokenCount", 0)}}
    last = []
    for part in candidate["content"]["parts"]:
        unsigned = {key: value for key, value in part.items() if key != "thoughtSignature"}
        for piece in pieces(part.get("text")):
            content = {"parts": [{**unsigned, "text": piece}], "role": "model"}
            yield {**head, "candidates": [{"content": content, "index": 0}]}
        if "text" not in part or part != unsigned:
            last.append({**part, "text": ""} if "text" in part else part)
    yield {**response, "candidates": [{**candidate, "content": {"parts": last or [{"text": ""}], "role": "model"}}]}


def _generation(body):
    found = re.search(r"gemini-(\d+(?:\.\d+)?)", body["model"])
    return float(found[1]) if found else 0


def _known(value, kind):
    """As protobuf reads JSON: either spelling of a field's name, and no unknown field."""
    require(isinstance(value, dict), f"Invalid value at '{kind}'")
    fields = {re.sub(r"_(\w)", lambda found: found[1].upper(), key): each for key, each in value.items()}
    require(len(fields) == len(value), f"Invalid JSON payload received. A field of '{kind}' is set twice.")
    for name in fields:
        require(name in FIELDS[kind].split(), f'Invalid JSON payload received. Unknown name "{name}" at {kind!r}.')
    return {name: _known(each, name) if name in FIELDS else each for name, each in fields.items() if each is not None}


def _repeated(value):
    return [value] if isinstance(value, dict) else value


def _content(given):
    content = _known(given, "content")
    role = content.get("role", "user")
    require(role in ("user", "model", "system"), "Please use a valid role: user, model.")
    parts = [_known(part, "part") for part in objects(_repeated(content.get("parts")), "parts")]
    require(parts, "* GenerateContentRequest.contents.parts: contents.parts must not be empty.")
    for part in parts:
        require(len(part.keys() - _ABOUT_A_PART) == 1, "required oneof field 'data' must have one initialized field")
        for key, inner in (("functionCall", "args"), ("functionResponse", "response")):
            require(key not in part or part[key].get("name"), f"{key}.name: Name cannot be empty.")
            require(isinstance(part.get(key, {}).get(inner, {}), dict), f"Invalid value at '{key}.{inner}'")
    return role, parts


def _turns(contents):
    """The SDK's chats send a streamed reply back as one content for each chunk, and LangChain each result alone."""
    require(all(role != "system" for role, _ in contents), "Content with system role is not supported.")
    runs = groupby(contents, lambda content: (content[0], bool(_all(content[1], "functionResponse"))))
    return [(role, [part for _, parts in run for part in parts]) for (role, _), run in runs]


def _all(parts, key):
    return [part[key] for part in parts if key in part]


def _check_pairing(turns):
    require(turns[-1][0] == "user", "Requests ending with a model turn are not supported.")
    require(
        not _all(turns[0][1], "functionCall"),
        "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
    )
    calls = []
    for _, parts in turns:
        results = _all(parts, "functionResponse")
        require(calls or not results, "Please ensure that function response turn comes immediately after a call turn.")
        require(
            len(results) == len(calls),
            "Please ensure that the number of function response parts is equal to the number of function call parts.",
        )
        asked, answered = ([(each.get("id", ""), each["name"]) for each in side] for side in (calls, results))
        has_ids = all(id for id, _ in asked)
        require(sorted(asked) == sorted(answered) if has_ids else asked == answered, "A response matches no call.")
        calls = _all(parts, "functionCall")


def _check_signatures(turns):
    """Only in the current turn, which begins with the last user's message that is no result."""
    asked = (at for at, (role, parts) in enumerate(turns) if role == "user" and not _all(parts, "functionResponse"))
    for _, parts in turns[max(asked, default=0) :]:
        first = next((part for part in parts if "functionCall" in part), None)
        require(not first or first.get("thoughtSignature"), "Function call is missing a thought_signature.")


def _declarations(body):
    tools = [_known(tool, "tool") for tool in objects(_repeated(body.get("tools", [])), "tools")]
    declared = [_known(each, "declaration") for tool in tools for each in tool.get("functionDeclarations", [])]
    has_built_in = any(tool.keys() - {"functionDeclarations"} for tool in tools)
    require(not (declared and has_built_in), "Built-in tools and Function Calling cannot be combined.")
    require(declared or "toolConfig" not in body, "Function calling config is set without function_declarations.")
    is_alone = not body.keys() & {"tools", "toolConfig", "systemInstruction"}
    require(is_alone or "cachedContent" not in body, "CachedContent can not be used with system_instruction or tools.")
    names = [each.get("name", "") for each in declared]
    require(len(set(names)) == len(names) <= 512, "Duplicate or too many function declarations.")
    require(all(re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", name) for name in names), "Invalid function name.")
    require(
        "additionalProperties" not in canonical(_all(declared, "parameters")), 'Unknown name "additionalProperties"'
    )
    return declared


def _text(part):
    if call := part.get("functionCall"):
        return f"{call['name']}({canonical(call.get('args', {}))})"
    if result := part.get("functionResponse"):
        values = result.get("response", {}).values()
        return "\n".join(value if isinstance(value, str) else canonical(value) for value in values)
    return "" if part.get("thought") else part.get("text", "")
