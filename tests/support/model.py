"""A model that follows a script, over HTTP, in the wire formats of Anthropic, OpenAI and compatible servers."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str = "refused"
    code: str | None = None
    headers: dict = field(default_factory=dict)


def call(tool, /, **arguments):
    return Call(tool, json.dumps(arguments))


class ScriptedModel(ThreadingHTTPServer):
    """A reply is a call, a text, a list of both, a Refusal, or a function from the request to one of those."""

    def __init__(self, replies=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = deque(replies)
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def extend(self, replies):
        self.replies.extend(replies)

    def handle_error(self, request, client_address):
        """Tests kill clients on purpose."""

    def heard(self, request=-1):
        """What a chat request holds after the model's own last message: results and reminders."""
        messages = self.requests[request]["messages"]
        start = max((n for n, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        return [message["content"] for message in messages[start + 1 :]]


def chat(request, text, calls, tokens):
    message = {"role": "assistant", "content": text or None}
    if calls:
        functions = [(id, {"name": call.name, "arguments": call.arguments}) for id, call in calls]
        message["tool_calls"] = [
            {"index": n, "id": id, "type": "function", "function": function}
            for n, (id, function) in enumerate(functions)
        ]
    usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
    head = {"id": "chat", "created": 1, "model": request["model"], "usage": usage}
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return head | {"object": "chat.completion", "choices": [choice | {"message": message}]}, [chunk]


def messages(request, text, calls, tokens):
    blocks = [
        ({"type": "thinking", "thinking": "", "signature": ""}, "signature", f"signed-{len(request['messages'])}")
    ]
    blocks += [({"type": "text", "text": ""}, "text", text)] * bool(text)
    blocks += [
        ({"type": "tool_use", "id": id, "name": c.name, "input": {}}, "input_json", c.arguments) for id, c in calls
    ]
    usage = {"input_tokens": tokens - tokens // 2, "cache_read_input_tokens": tokens // 2, "output_tokens": 20}
    head = {"id": "message", "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, (block, kind, value) in enumerate(blocks):
        delta = {"type": f"{kind}_delta", "partial_json" if kind == "input_json" else kind: value}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    if request.get("stream"):
        return None, events
    content = [
        b | ({"input": json.loads(value)} if kind == "input_json" else {kind: value}) for b, kind, value in blocks
    ]
    return head | ending | {"content": content}, events


def responses(request, text, calls, tokens):
    said = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": said}] * bool(
        text
    )
    output += [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": call.name, "arguments": call.arguments}
        for id, call in calls
    ]
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    head = {"id": "response", "object": "response", "created_at": 1, "model": request["model"]}
    whole = head | {"status": "completed", "output": output, "usage": usage}
    items = [
        {"type": f"response.output_item.{stage}", "output_index": n, "item": item}
        for n, item in enumerate(output)
        for stage in ("added", "done")
    ]
    created = {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    return whole, [created, *items, {"type": "response.completed", "response": whole}]


FORMATS = {"/v1/chat/completions": chat, "/v1/messages": messages, "/v1/responses": responses}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(request := json.loads(raw))
        number = len(self.server.requests)
        reply = self.server.replies.popleft() if self.server.replies else Refusal(400, "the script is over")
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Refusal):
            error = {"type": "invalid_request_error", "message": reply.message, "code": reply.code}
            return self.answer(reply.status, "application/json", json.dumps({"error": error}), reply.headers)
        parts = reply if isinstance(reply, list) else [reply]
        text = "\n".join(part for part in parts if isinstance(part, str))
        calls = [(f"call_{number}_{n}", part) for n, part in enumerate(parts) if isinstance(part, Call)]
        whole, events = FORMATS[self.path.partition("?")[0]](request, text, calls, len(raw) // 4)
        if not request.get("stream"):
            return self.answer(200, "application/json", json.dumps(whole))
        stream = "".join(f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self.answer(200, "text/event-stream", stream)

    def answer(self, status, kind, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
