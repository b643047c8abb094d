"""The questions for which `search_help` found nothing."""

import json
from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from audit import format, log
from audit.models import Entry
from support_agent.agent.calls import MAX_CALLS_PER_ROUND
from support_agent.agent.context import Kind
from support_agent.help import articles
from support_agent.help.models import UnansweredQuestion


def store_questions(entries: Sequence[log.Logged], **signal: Any) -> None:
    for entry in entries:
        if entry.kind == format.ERASED:
            asked_here = UnansweredQuestion.objects.filter(call__stream=entry.stream)
            asked_here.filter(call__body__isnull=True).delete()
        elif _found_nothing(entry) and (call := _call_of(entry)):
            UnansweredQuestion.objects.get_or_create(call=call)


def _found_nothing(entry: log.Logged) -> bool:
    return (
        entry.kind == Kind.TOOL_FINISHED
        and entry.content.get("name") == "search_help"
        and entry.content["outcome"].get("result") == {"passages": []}
    )


def _call_of(result: log.Logged) -> Entry | None:
    calls = Entry.objects.filter(
        stream=result.stream, seq__lt=result.seq, kind=Kind.TOOL_CALLED, body__isnull=False
    )
    for call in calls.select_related("body").order_by("-seq")[:MAX_CALLS_PER_ROUND]:
        content = json.loads(call.body.content)
        if all(content.get(key) == result.content.get(key) for key in ("id", "index", "name")):
            return call
    return None


def newest_first() -> QuerySet[UnansweredQuestion]:
    questions = UnansweredQuestion.objects.filter(call__body__isnull=False)
    return questions.select_related("call__body").order_by("-pk")


def words_of(question: UnansweredQuestion) -> str:
    return str(json.loads(question.call.body.content)["input"].get("query", ""))


def dismiss(key: int, *, by: int | None) -> None:
    with articles.locked():
        if question := newest_first().filter(pk=key).first():
            place = {"conversation": str(question.call.stream_id), "seq": question.call.seq}
            articles.record("question.dismissed", {**place}, by)
            question.delete()
