"""A loopback Messages API that plays the job: three lookups, a refund, an answer.

The seconds that each reply takes are the first part of the path.
"""

import asyncio
import json
import re
import sys

import uvicorn

ANSWER = "I am sorry that the headphones were damaged. Your refund is on its way to your card."
USAGE = {"input_tokens": 900, "output_tokens": 60}


def blocks_for(messages):
    order = re.search(r"B-\d+", json.dumps(messages))[0]
    line = {"line_id": "1", "quantity": 1}
    calls = [
        [
            ("get_order", {"order_id": order}),
            ("get_customer", {"customer_id": order.replace("B", "U")}),
            ("fraud_check", {"order_id": order}),
        ],
        [("refund", {"order_id": order, "reason": "damaged", "lines": [line]})],
        [],
    ][sum(message["role"] == "assistant" for message in messages)]
    for name, arguments in calls:
        start = {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": {}}
        pieces = re.findall(".{1,20}", json.dumps(arguments))
        yield start, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    if not calls:
        pieces = re.findall(".{1,10}", ANSWER)
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces]


def events_for(request):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": USAGE}
    yield "message_start", {"message": {**message, "model": request["model"]}}
    for index, (start, deltas) in enumerate(blocks_for(request["messages"])):
        yield "content_block_start", {"index": index, "content_block": start}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    stop = "tool_use" if start["type"] == "tool_use" else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": stop, "stop_sequence": None}, "usage": USAGE}
    yield "message_stop", {}


async def application(scope, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body")
    await asyncio.sleep(float(scope["path"].split("/")[1]))
    stream = "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"
        for kind, data in events_for(json.loads(body))
    )
    headers = [(b"content-type", b"text/event-stream")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": stream.encode()})


if __name__ == "__main__":
    port = int(sys.argv[1])
    uvicorn.run(application, port=port, lifespan="off", log_level="error", timeout_keep_alive=600)
