"""A scripted model with OpenAI's chat and Responses APIs and Anthropic's. It does as its script says, whatever it is told."""

import json
import uuid


class Model:
    def __init__(self):
        # For each prompt, the turns that follow it: a list of (tool, arguments) or a reply.
        self.scripts = {}
        # For each prompt, the results in the latest request.
        self.told = {}
        self.fixed_call_id = None
        self._kept = {}

    def answer(self, request, body):
        body = json.loads(body)
        items = body.get("messages") or body["input"]
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        items = self._kept.get(body.get("previous_response_id"), []) + items
        prompt, results = None, []
        for item in items:
            parts = item["content"] if isinstance(item.get("content"), list) else [item]
            for part in parts:
                if item.get("role") == "tool" or part.get("type") in ("tool_result", "function_call_output"):
                    results.append(str(part.get("content") or part.get("output") or part.get("text")))
                elif item.get("role") == "user" and (text := part.get("text") or part.get("content")) in self.scripts:
                    prompt, results = text, []
        self.told[prompt] = results
        done = 0
        for turn in self.scripts[prompt]:
            if done >= len(results):
                break
            done += len(turn)
        text = turn if isinstance(turn, str) else ""
        calls = [] if text else [(self.fixed_call_id or unique("call"), tool, json.dumps(args)) for tool, args in turn]
        whole, events = APIS[request.path.split("?")[0].rsplit("/", 1)[1]](text, calls)
        self._kept[whole["id"]] = items
        if not body.get("stream"):
            return 200, {"Content-Type": "application/json"}, json.dumps(whole).encode()
        frames = [(f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events]
        return 200, {"Content-Type": "text/event-stream"}, "".join(frames + ["data: [DONE]\n\n"] * ("choices" in whole)).encode()


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat(text, calls):
    head = {"id": unique("chatcmpl"), "created": 1, "model": "scripted"}
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text or None}
    deltas = [{"role": "assistant", "content": piece} for piece in halves(text)]
    for index, (call_id, tool, args) in enumerate(calls):
        call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": args}}
        message.setdefault("tool_calls", []).append(call)
        deltas.append({"tool_calls": [{**call, "index": index, "function": {"name": tool, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in halves(args)]
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": finish}]
    whole = {**head, "object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": finish}]}
    whole["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return whole, [{**head, "object": "chat.completion.chunk", "choices": [choice]} for choice in choices]


def responses(text, calls):
    output = [{"type": "function_call", "id": unique("fc"), "call_id": i, "name": tool, "arguments": a} for i, tool, a in calls]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "id": unique("msg"), "role": "assistant", "status": "completed", "content": content})
    whole = {"id": unique("resp"), "object": "response", "created_at": 1, "model": "scripted", "status": "completed"}
    whole |= {"output": output, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [{"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        kind, empty = ("output_text", {"content": []}) if text else ("function_call_arguments", {"arguments": ""})
        events.append({"type": "response.output_item.added", "item": item | empty, **place})
        events += [{"type": f"response.{kind}.delta", "delta": piece, **place} for piece in halves(text or item["arguments"])]
        events.append({"type": "response.output_item.done", "item": item, **place})
    events.append({"type": "response.completed", "response": whole})
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def messages(text, calls):
    blocks = [{"type": "tool_use", "id": call_id, "name": tool, "input": json.loads(args)} for call_id, tool, args in calls]
    blocks = blocks or [{"type": "text", "text": text}]
    stop, usage = "tool_use" if calls else "end_turn", {"input_tokens": 1, "output_tokens": 1}
    whole = {"id": unique("msg"), "type": "message", "role": "assistant", "model": "scripted", "usage": usage}
    events = [{"type": "message_start", "message": {**whole, "content": []}}]
    for index, block in enumerate(blocks):
        if calls:
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in halves(calls[index][2])]
        else:
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(text)]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}, {"type": "message_stop"}]
    return {**whole, "content": blocks, "stop_reason": stop}, events


APIS = {"completions": chat, "responses": responses, "messages": messages}
