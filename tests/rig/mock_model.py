#!/usr/bin/env python3
"""A scripted stand-in for a model API, on loopback, standard library only.

Speaks Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini
generateContent (streaming or not), plays agent-neutral steps as calls to the
tools the agent offers, and appends every request to a JSONL log.
"""

from __future__ import annotations

import argparse
import json
import re
import shlex
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Event = tuple[str | None, Json | str]

SUBAGENT_MARK = "RIG-SUBAGENT"
SUMMARY = "<summary><state_snapshot>Fixed add() in app.py.</state_snapshot></summary>"
# Phrases by which the agents' own requests for a summary or a title can be told from a normal turn.
SIDE_PHRASES = (
    "single-line task title",
    "create a detailed summary",
    "CONTEXT CHECKPOINT COMPACTION",
    "<state_snapshot>.",
    "anchored summary",
)


@dataclass
class Reply:
    """One model turn: text, or a single tool call (a str argument is a freeform call)."""

    text: str = ""
    tool: str | None = None
    args: Json | str = field(default_factory=dict)
    namespace: str | None = None
    input_tokens: int = 100
    # If set, the request is refused with status 429 and this error.
    error: Json | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])


def offered_tools(body: Json) -> dict[str, Json]:
    """Map tool name to declaration, whichever wire format the request uses."""
    declared = list(body.get("tools") or [])
    for item in body.get("input") or []:  # Responses can also declare tools inline.
        if isinstance(item, dict):
            declared += item.get("tools") or []
    tools: dict[str, Json] = {}
    for entry in declared:
        if entry.get("type") == "namespace":
            tools.update({t["name"]: {**t, "namespace": entry["name"]} for t in entry["tools"]})
            continue
        for tool in entry.get("functionDeclarations") or [entry.get("function", entry)]:
            tools[tool.get("name") or tool.get("type", "?")] = tool
    return tools


def candidates(step: Json, cwd: Path) -> dict[str, Json | str]:
    """Every agent's spelling of a step, keyed by tool name, in order of preference."""
    path = str(cwd / step.get("path", ""))
    match step["do"]:
        case "shell":
            described = {"command": step["command"], "description": "Run a command"}
            return {
                "Bash": described,
                "bash": described,
                "run_shell_command": described,
                "exec_command": {"cmd": step["command"]},
                "shell_command": {"command": step["command"]},
                "Execute": {
                    "command": step["command"],
                    "summary": "Run",
                    "riskLevel": "low",
                    "riskLevelReason": "Test",
                },
                "run_commands": {"commands": [step["command"]]},
                "terminal": {"command": step["command"]},
                "exec:workdir": {"command": step["command"]},
            }
        case "read":
            return {
                "Read": {"file_path": path},
                "read_file:file_path": {"file_path": path},
                "read_file": {"path": path},
                "read_files": {"files": [{"path": path}]},
                "read:filePath": {"filePath": path},
                "read": {"path": path},
                "view": {"path": path},
                **candidates({"do": "shell", "command": f"cat {shlex.quote(step['path'])}"}, cwd),
            }
        case "edit":
            old, new = step["old"], step["new"]
            hunk = [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]
            patch = "\n".join(["*** Begin Patch", f"*** Update File: {step['path']}", "@@", *hunk, "*** End Patch\n"])
            snake = {"file_path": path, "old_string": old, "new_string": new}
            return {
                "Edit:old_str": {"file_path": path, "old_str": old, "new_str": new},
                "Edit": snake,
                "replace": {**snake, "instruction": "Apply the edit"},
                "edit:filePath": {"filePath": path, "oldString": old, "newString": new},
                "edit:old_str": {"path": path, "old_str": old, "new_str": new},
                "edit:oldText": {"path": path, "edits": [{"oldText": old, "newText": new}]},
                "edit:old_string": snake,
                "editor": {"path": path, "old_text": old, "new_text": new},
                "patch:old_string": {"mode": "replace", "path": path, "old_string": old, "new_string": new},
                "apply_patch:patchText": {"patchText": patch},
                "apply_patch": patch,
            }
        case "subagent":
            prompt = f"{SUBAGENT_MARK} {step['prompt']}"
            task = {"description": "Delegated task", "prompt": prompt}
            claude = {**task, "subagent_type": "general-purpose", "run_in_background": False}
            return {
                "Agent": claude,
                "Task": claude,
                "task:subagent_type": {**task, "subagent_type": "general"},
                "task:agent_type": {**task, "agent_type": "general-purpose", "name": "worker"},
                "invoke_agent": {"agent_name": "generalist", "prompt": prompt},
                "spawn_agent:task_name": {"message": prompt, "task_name": "worker", "fork_turns": "none"},
                "spawn_agent": {"message": prompt},
            }
        case "tool":
            return {step["name"]: step.get("args", {})}
    raise ValueError(f"unknown step: {step['do']!r}")


def plan_writing_step(plan: str, request: str) -> Json:
    """The step that writes a plan to where the request says. Gemini CLI takes any name: it gets plan.md."""
    if files := re.findall(r"[^\s\"]+/\.claude/plans/[\w-]+\.md", request):
        return {"do": "tool", "name": "Write", "args": {"file_path": files[-1], "content": plan}}
    if files := re.findall(r"/[^\s\"`]+/session-state/[\w-]+/plan\.md", request):
        return {"do": "tool", "name": "create", "args": {"path": files[-1], "file_text": plan}}
    return {"do": "tool", "name": "write_file", "args": {"file_path": "plan.md", "content": plan}}


def resolve(step: Json, tools: dict[str, Json], cwd: Path) -> Reply:
    """Turn a step into a reply. A candidate `name:param` needs `param` in that tool's schema."""
    if step["do"] == "refuse":
        return Reply(error=step["error"])
    if step["do"] == "say":
        if "complete_task" in tools:  # Gemini subagents can only finish through this tool.
            return Reply(tool="complete_task", args={"result": {"response": step["text"]}})
        if "submit_and_exit" in tools:  # Nor can Cline otherwise, unattended.
            return Reply(tool="submit_and_exit", args={"summary": step["text"], "verified": True})
        return Reply(text=step["text"])
    if step["do"] == "mcp":
        options = {name: step.get("args", {}) for name in tools if name.endswith(step["tool"])}
    else:
        options = candidates(step, cwd)
    for key, args in options.items():
        name, _, param = key.partition(":")
        if name in tools and (not param or f'"{param}"' in json.dumps(tools[name])):
            return Reply(tool=name, args=args, namespace=tools[name].get("namespace"))
    if "exec" in tools:  # Codex "code mode": tools are called from JavaScript.
        calls = [
            f"tools.{name}({json.dumps(args)})"
            for name, args in options.items()
            if name in ("exec_command", "apply_patch")
        ]
        if step["do"] == "mcp":
            found = f"ALL_TOOLS.find(t => t.name.endsWith({json.dumps(step['tool'])})).name"
            calls = [f"tools[{found}]({json.dumps(step.get('args', {}))})"]
        if calls:
            return Reply(tool="exec", args=f"text(await {calls[0]})", namespace=tools["exec"].get("namespace"))
    return Reply(text=f"RIG-ERROR: no offered tool can play {json.dumps(step)}")


class Player:
    """Hands out steps in order. Title, routing and summary requests consume none."""

    def __init__(self, script: Json, cwd: Path, log: Path) -> None:
        self.lanes = {
            "main": list(script["steps"]),
            **{lane: list(script.get(lane, [])) for lane in ("subagent", "side")},
        }
        self.side_phrases = (*SIDE_PHRASES, *script.get("side_phrases", []))
        self.cwd, self.log, self.lock = cwd, log, threading.Lock()
        self.on_interrupt: Callable[[], None] = lambda: None

    def lane(self, body: Json) -> str:
        turns = body.get("messages") or body.get("input") or body.get("contents") or []
        user = [t for t in turns if isinstance(t, dict) and t.get("role") == "user"]
        if not offered_tools(body) or any(p in json.dumps(user[-1:]) for p in self.side_phrases):
            return "side"
        # The parent holds the mark in its own tool call; only the child is told it first.
        for turn in turns:
            if SUBAGENT_MARK in json.dumps(turn):
                own = turn.get("role") in ("assistant", "model") or turn.get("type") == "function_call"
                return "main" if own else "subagent"
        return "main"

    def play(self, path: str, body: Json) -> Reply:
        lane = self.lane(body)
        with self.lock:
            queue = self.lanes.get(lane)
            while queue and queue[0].get("optional") and queue[0]["name"] not in offered_tools(body):
                queue.pop(0)
            step: Json = queue.pop(0) if queue else {"do": "say", "text": SUMMARY if lane == "side" else "Done."}
        if step["do"] == "write_plan":
            step = plan_writing_step(step["text"], json.dumps(body))
        reply = resolve(step, offered_tools(body), self.cwd)
        reply.text = reply.text or step.get("after_saying", "")
        reply.input_tokens = step.get("input_tokens", reply.input_tokens)
        self.record({"lane": lane, "path": path, "request": body, "reply": vars(reply)})
        if step.get("interrupt"):
            self.on_interrupt()
        while "gate" in step and not Path(step["gate"]).exists():
            time.sleep(0.05)
        return reply

    def record(self, entry: Json) -> None:
        with self.lock, self.log.open("a", encoding="utf-8") as log:
            log.write(json.dumps({"time": time.time(), **entry}) + "\n")


def anthropic(reply: Reply, model: str) -> tuple[Json, list[Event]]:
    block: Json
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool, "input": reply.args}
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.args)}
    else:
        block = {"type": "text", "text": reply.text}
        empty = {**block, "text": ""}
        delta = {"type": "text_delta", "text": reply.text}
    blocks = [(block, empty, delta)]
    if reply.tool and reply.text:
        said = {"type": "text", "text": reply.text}
        blocks.insert(0, (said, {**said, "text": ""}, {"type": "text_delta", "text": reply.text}))
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": 10}
    message = {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [whole for whole, _, _ in blocks],
        "usage": usage,
        **stop,
    }
    events: list[Json] = [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        *(
            event
            for index, (_, opening, growth) in enumerate(blocks)
            for event in (
                {"type": "content_block_start", "index": index, "content_block": opening},
                {"type": "content_block_delta", "index": index, "delta": growth},
                {"type": "content_block_stop", "index": index},
            )
        ),
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]
    return message, [(event["type"], event) for event in events]


def responses(reply: Reply, model: str) -> tuple[Json, list[Event]]:
    items: list[Json] = []
    if reply.text or not reply.tool:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        phase = "commentary" if reply.tool else "final_answer"
        items.append(
            {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "phase": phase, "content": content}
        )
    if reply.tool:
        call: Json = {"id": f"item_{reply.id}", "call_id": f"call_{reply.id}", "name": reply.tool}
        if isinstance(reply.args, str):
            call |= {"type": "custom_tool_call", "input": reply.args}
        else:
            call |= {"type": "function_call", "arguments": json.dumps(reply.args)}
        if reply.namespace:
            call["namespace"] = reply.namespace
        items.append(call)
    items = [{**item, "status": "completed"} for item in items]
    usage = {"input_tokens": reply.input_tokens, "output_tokens": 10, "total_tokens": reply.input_tokens + 10}
    response = {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "status": "completed",
        "output": items,
        "usage": usage,
    }
    events: list[Json] = [
        {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}},
        *(
            {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
            for index, item in enumerate(items)
            for stage in ("added", "done")
        ),
        {"type": "response.completed", "response": response},
    ]
    return response, [(event["type"], event) for event in events]


def chat(reply: Reply, model: str) -> tuple[Json, list[Event]]:
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        message["tool_calls"] = [
            {
                "index": 0,
                "id": f"call_{reply.id}",
                "type": "function",
                "function": {"name": reply.tool, "arguments": json.dumps(reply.args)},
            }
        ]
    finish = "tool_calls" if reply.tool else "stop"
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": 10, "total_tokens": reply.input_tokens + 10}
    head = {"id": f"chatcmpl-{reply.id}", "created": int(time.time()), "model": model}
    chunk = {**head, "object": "chat.completion.chunk"}
    whole = {
        **head,
        "object": "chat.completion",
        "usage": usage,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }
    return whole, [
        (None, {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}),
        (None, {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}),
        (None, "[DONE]"),
    ]


def gemini(reply: Reply, model: str) -> tuple[Json, list[Event]]:
    parts: list[Json] = [{"text": reply.text}] if reply.text or not reply.tool else []
    if reply.tool:
        parts.append({"functionCall": {"name": reply.tool, "args": reply.args}})
    whole = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": 10,
            "totalTokenCount": reply.input_tokens + 10,
        },
    }
    return whole, [(None, whole)]


FORMATS = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


def frames(events: list[Event]) -> Iterator[str]:
    for name, data in events:
        if name:
            yield f"event: {name}\n"
        yield f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"


def serve(player: Player, port: int = 0) -> ThreadingHTTPServer:
    """Start serving on 127.0.0.1 in a background thread."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def send(self, status: int, text: str, content_type: str = "application/json") -> None:
            data = text.encode()
            try:
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)
            except ConnectionError:  # The agent was interrupted mid-request.
                self.close_connection = True

        def do_GET(self) -> None:
            player.record({"lane": "other", "path": self.path})
            self.send(404, "{}")

        def do_POST(self) -> None:
            path = self.path.partition("?")[0]
            try:
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            except ValueError:
                return self.send(400, '{"error": "expected a JSON body"}')
            if path.endswith(("/count_tokens", ":countTokens")):
                return self.send(200, '{"input_tokens": 100, "totalTokens": 100}')
            render = next((f for suffix, f in FORMATS.items() if path.endswith(suffix)), None)
            if render is None:
                player.record({"lane": "other", "path": path, "request": body})
                return self.send(404, "{}")
            reply = player.play(path, body)
            if reply.error:
                return self.send(429, json.dumps({"type": "error", "error": reply.error}))
            whole, events = render(reply, body.get("model", "mock"))
            if body.get("stream") or path.endswith(":streamGenerateContent"):
                return self.send(200, "".join(frames(events)), "text/event-stream")
            self.send(200, json.dumps(whole))
            return None

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--script", type=Path, required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--cwd", type=Path, default=Path.cwd(), help="base of the script's relative paths")
    parser.add_argument("--port", type=int, default=0)
    args = parser.parse_args()
    server = serve(Player(json.loads(args.script.read_text()), args.cwd.resolve(), args.log), args.port)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
