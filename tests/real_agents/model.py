"""A model server that asks for a tool until its script ends. It speaks Anthropic's Messages and OpenAI's Responses."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

INPUT_TOKENS, OUTPUT_TOKENS = 9000, 200  # 3 cents with Claude Sonnet.
TOOL_COMMAND = "touch tool-ran"


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tool_calls, self.seconds, self.requests = 0, 0, []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        events = {"messages": _messages, "responses": _responses}.get(self.path.partition("?")[0].rpartition("/")[2])
        if events is None:
            return self.send_error(404)
        model = self.server
        model.requests.append(body.decode())
        time.sleep(model.seconds)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("request-id", f"req_{uuid4().hex}")
        self.end_headers()
        for event in events(json.loads(body)["model"], len(model.requests) <= model.tool_calls):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def _messages(model, wants_tool):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model, "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if wants_tool:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": TOOL_COMMAND})}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if wants_tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(model, wants_tool):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    response = {"id": f"resp_{uuid4().hex}", "model": model}
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if wants_tool:
        item = {"type": "function_call", "call_id": f"call_{uuid4().hex}", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": TOOL_COMMAND})
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
