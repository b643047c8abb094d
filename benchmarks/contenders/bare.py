"""The floor: the SDK in a loop that stores nothing."""

from concurrent.futures import ThreadPoolExecutor

import anthropic

from benchmarks.contenders import job

client, tools = anthropic.Anthropic(max_retries=0), ThreadPoolExecutor(256)


def result_of(use):
    content = job.call(use.name, **use.input)
    return {"type": "tool_result", "tool_use_id": use.id, "content": content}


def converse(number):
    messages = [{"role": "user", "content": job.question(number)}]
    while True:
        with client.messages.stream(
            **job.MODEL, system=job.INSTRUCTIONS, tools=job.DEFINITIONS, messages=messages
        ) as stream:
            reply = stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return
        messages.append({"role": "assistant", "content": [b.to_dict() for b in reply.content]})
        messages.append({"role": "user", "content": list(tools.map(result_of, reply.content))})


job.take_batches(converse)
