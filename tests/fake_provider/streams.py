"""A whole response as the server-sent events that would have made it."""

import json

from .gemini_api import chunks

PIECE = 8


def events(dialect, body, response):
    if dialect == "chat":
        return [*(frame(None, chunk) for chunk in _chat(body, response)), b"data: [DONE]\n\n"]
    if dialect == "responses":
        return [frame(e["type"], {**e, "sequence_number": n}) for n, e in enumerate(_responses(response))]
    if dialect == "gemini":
        return [frame(None, chunk) for chunk in chunks(response, _pieces)]
    return [frame(event["type"], event) for event in _anthropic(response)]


def error_event(dialect, refusal, number):
    if dialect == "responses":
        error = {"type": "error", "code": "server_error", "message": str(refusal), "param": None}
        return frame("error", {**error, "sequence_number": number})
    if dialect == "gemini":
        return json.dumps(refusal.body(dialect)).encode() + b"\n"
    return frame("error" if dialect == "anthropic" else None, refusal.body(dialect))


def frame(name, data):
    return (f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n").encode()


def _pieces(text):
    return [text[start : start + PIECE] for start in range(0, len(text or ""), PIECE)]


def _chat(body, response):
    counted = (body.get("stream_options") or {}).get("include_usage")
    head = {key: response[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    head |= {"usage": None} if counted else {}
    for choice in response["choices"]:
        for delta in _chat_deltas(choice["message"]):
            yield {**head, "choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
        yield {**head, "choices": [{"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if counted:
        yield {**head, "choices": [], "usage": response["usage"]}


def _chat_deltas(message):
    yield {"role": "assistant", "content": None if message["content"] is None else "", "refusal": None}
    for key in ("reasoning_content", "content"):
        yield from ({key: piece} for piece in _pieces(message.get(key)))
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [{"index": index, **call, "function": {**call["function"], "arguments": ""}}]}
        for piece in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _responses(response):
    begun = {**response, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    for index, item in enumerate(response["output"]):
        empty = {
            "message": {"content": []},
            "function_call": {"arguments": ""},
            "reasoning": {"encrypted_content": None},
        }
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty.get(item["type"], {})}
        for kind, fields in _item_events(item):
            yield {"type": f"response.{kind}", "item_id": item["id"], "output_index": index, **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _item_events(item):
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", {"delta": piece}) for piece in _pieces(item["arguments"]))
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
    for index, part in enumerate(item.get("content", [])):
        at = {"content_index": index}
        yield "content_part.added", {**at, "part": {**part, "text": ""}}
        yield from (("output_text.delta", {**at, "delta": piece, "logprobs": []}) for piece in _pieces(part["text"]))
        yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**at, "part": part}


def _anthropic(response):
    usage = response["usage"]
    begun = {**response, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    last = {"output_tokens": usage["output_tokens"], "iterations": begun["usage"].pop("iterations")}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    for index, block in enumerate(response["content"]):
        empty, deltas = _block_deltas(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": response["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": last}
    yield {"type": "message_stop"}


def _block_deltas(block):
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
    if block["type"] == "tool_use":
        pieces = _pieces(json.dumps(block["input"])) if block["input"] else [""]
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(block["thinking"])]
    return {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": block["signature"]}]
