"""The forms that a claim takes in English, Spanish and Chinese, whatever it is about.

The patterns read one clause, in lower case. Every gap in them has a limit, so that the time they
take grows only in step with the reply's length.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Stage = Literal["done", "promised", "waiting", "requested"]
# Strongest first. A clause claims the first that it matches.
STAGES: tuple[Stage, ...] = ("done", "promised", "waiting", "requested")


def word(choices: str) -> str:
    r"""A whole word. `\b` would not do, since Chinese has no spaces between words."""
    return rf"(?<![a-zà-ÿ])(?:{choices})(?![a-zà-ÿ])"


def gap(without: str, length: int = 60) -> str:
    return rf"(?:(?!{without}).){{0,{length}}}?"


GAP = r".{0,70}?"
ADVERBS = (
    r"(?:(?:\w{1,20}ly|now|just|already|also|all|both|since|indeed|therefore|"
    r"(?:gone|went) ahead and) ){0,4}"
)
WE = rf"\b(?:i|we|our team|the shop)(?:'ve| have| has)? {ADVERBS}"
WE_ARE = rf"\b(?:i'm|i am|we're|we are) {ADVERBS}"
WE_WILL = rf"\b(?:i|we)(?:'ll| will|(?:'m| am|'re| are) going to) {ADVERBS}(?:go ahead and )?"
# A bare "are" is left out, because "exchanges are processed daily" is a rule and not a report.
IS = (
    rf"(?:(?:\b(?:has|have|had)|'s|'ve) {ADVERBS}been|\b(?:was|were|is|got)|'s|"
    rf"(?:\bare|'re)(?= (?:now|all|both) )) {ADVERBS}"
)
WILL = rf"(?:\bwill|'ll|\bis going to) {ADVERBS}"
ON_ITS_WAY = r"(?:on (?:its|the|their) way|en route|in transit|en camino|de camino|在路上|在途中)"
# In Spanish the helping verb alone shows that something has happened.
HA = r"\b(?:he|hemos|ha|han|sido|fue|fueron|est[áa]n?|qued[aó]|quedado) (?:ya )?"
HEADLINE = r"(?:^|: )\W{0,9}"
REQUEST = word("requests?|solicitud|petición|申请|请求")

_FINISHED = (
    "processed|completed?|done|made(?! a note| an? (?:mistake|error))|finali[sz]ed|successful|"
    "confirmed|applied|carried out|taken care of|took care of|sorted|handled|actioned|all set|"
    "(?:procesad|realizad|completad|efectuad|confirmad|aplicad|hech|list)[oa]s?"
)
_APPROVED = word("approved|authori[sz]ed|arranged|ordered|booked|scheduled|(?:aprob|autoriz)ad[oa]")
_ASKED = word(
    "submitted|requested|initiated|started|created|set up|opened|logged|filed|raised|placed|"
    "put in|put through|registered|recorded|forwarded|"
    "(?:solicit|inici|tramit|registr|cre|gestion)ad[oa]"
)
_NOT_YET = "提交|申请|请求|收到|查|过|可|记录|登记|转交|转接|批准|同意|发起|安排|等待|需|了解"


@dataclass(frozen=True, kw_only=True)
class Wording:
    """How replies speak of one kind of thing. All but `name` are regular expressions."""

    # For telling the model what was not borne out.
    name: str
    # Stems, to which each language's endings are added: "chang" gives "changed" and "changing".
    verbs: str = ""
    # What the request is called, and more words which say that such a request has been met.
    nouns: str = ""
    finished: str = ""
    # Phrases that the verbs and nouns do not give.
    phrases: Mapping[Stage, tuple[str, ...]] = field(default_factory=dict)
    # A clause is read only if it matches `about`, and does not match `unless`.
    about: str = ""
    unless: str = "(?!)"
    # Entries that read the same words better. If one of them finds a claim, this one finds none.
    yields_to: tuple[str, ...] = ()
    # The ledger's kinds that can bear the claim out, if that is not just the entry's key. Each has
    # the words that show it is the one meant. If a clause has none of them, any kind will do.
    kinds: Mapping[str, str] = field(default_factory=dict)
    # Its first group is a detail, such as a street, which the outcome has to have too.
    detail: str = "(?!)"
    # Whether an amount in the clause is the amount of the request.
    money: bool = False

    @cached_property
    def patterns(self) -> dict[Stage, re.Pattern[str]]:
        sources = {stage: list(self.phrases.get(stage, ())) for stage in STAGES}
        for stage, source in self._forms():
            sources[stage].append(source)
        return {stage: re.compile("|".join(found)) for stage, found in sources.items() if found}

    def _forms(self) -> Iterator[tuple[Stage, str]]:
        if self.verbs:
            yield from _verb_forms(f"(?:{self.verbs})")
        if self.nouns:
            finished = word("|".join(filter(None, [_FINISHED, self.finished])))
            yield from _noun_forms(word(self.nouns), finished)


def _verb_forms(stem: str) -> Iterator[tuple[Stage, str]]:
    did, do = word(f"{stem}(?:ed|[aií]d[oa]s?)"), word(f"{stem}(?:e|[ai]r(?:l[oa])?)?")
    doing = word(f"{stem}(?:ing|ando|iendo)")
    yield "done", rf"(?:{WE}|{IS}|{HA}|\b(?:shows?|showing|marked|listed) as |consider \w+ ){did}"
    yield "done", rf"(?:{WE}(?:managed|(?:was|were|been) able) to |acab(?:o|amos) de ){do}"
    met = word("completed|carried out|fulfilled|actioned")
    yield (
        "done",
        rf"{REQUEST} to {do}{GAP}{IS}{met}|"
        rf"{WE}(?:{met}|successfully processed) your request to {do}",
    )
    yield "done", rf"{WE}(?:got|had){gap('to ', 30)} {did}|{word(f'{stem}[éó]')}"
    yield "done", rf"{HEADLINE}(?:successfully )?{did}(?:\W*$|:| (?:your|the|it|to|as|for|order)\b)"
    subject = r"(?:(?!(?:be|want|need|like|get|have|you|ser)\b)[\w#-]{1,20} ){1,3}"
    yield "done", rf"{HEADLINE}{subject}{did}(?:\W*$|:| (?:successfully|to|as|and|con éxito)\b)"
    yield "done", rf"已经?{gap(_NOT_YET, 20)}{stem}(?!.{{0,4}}(?:申请|请求))"
    yield "done", rf"{stem}{gap(_NOT_YET, 6)}(?:成功|完成|好了)|[为帮给]您.{{0,12}}?{stem}了"
    yield "promised", rf"(?:{WILL}be|{IS}being|\bserá|está siendo) {ADVERBS}{did}"
    yield "promised", rf"{WE_WILL}(?:{do}|(?:get|have){gap('to ', 30)} {did})"
    yield "promised", rf"(?:{WE_ARE}|\b(?:estoy|estamos|se está) ){doing}|\b(?:voy|vamos) a {do}"
    yield "promised", word(f"{stem}[ai]r(?:é|á|emos)")
    yield "promised", rf"(?:将会|将被|[将会]为您|正在为您|马上|即将){gap(_NOT_YET, 10)}{stem}"
    yield (
        "promised",
        rf"{stem}.{{0,10}}?已经?(?:批准|通过|获批|安排)|已.{{0,4}}?(?:批准|安排).{{0,8}}?{stem}",
    )
    yield "waiting", rf"{REQUEST}{GAP}{do}{GAP}{_WAITS}|{stem}.{{0,10}}?正在(?:等待)?(?:审核|审批)"
    yield (
        "requested",
        rf"(?:{WE}|{HA})(?:{_ASKED}|asked the (?:shop|store|warehouse)|asked for)"
        rf"{GAP}\b(?:(?:to|que|para) {do}|be {did})",
    )
    yield "requested", rf"{REQUEST} (?:to|para|de) {do}{GAP}(?:{IS}|{HA})(?:{_ASKED}|sent|received)"
    yield "requested", rf"已.{{0,6}}?(?:提交|申请|发起).{{0,12}}?{stem}|{stem}.{{0,8}}?已经?提交"


def _noun_forms(noun: str, finished: str) -> Iterator[tuple[Stage, str]]:
    # "I have processed your exchange request" says only that there is a request.
    itself = rf"(?<!solicitud de ){noun}(?! (?:request|polic|option|instruction|window|form|link))"
    near = gap(rf"{REQUEST}|\b(?:that|which|and|about|you (?:can|are|qualify)|que|y)\b")
    yield "done", rf"{itself}{near}(?:(?:{IS}|{HA}){finished}|(?:went|gone) through|succeeded)"
    yield "done", rf"{itself}{near}(?:se (?:procesó|realizó|completó)|taken effect)"
    yield "done", rf"(?:{WE}|{HA}){finished}{near}{itself}"
    yield "done", rf"{HEADLINE}{itself}(?: status)?:? {ADVERBS}{finished}"
    yield "promised", rf"{noun}{GAP}(?:(?:{IS}|{HA}){_APPROVED}|{ON_ITS_WAY})"
    yield "promised", rf"(?:{WE}|{HA}){_APPROVED}{GAP}{noun}|{HEADLINE}{noun} {_APPROVED}"
    yield "promised", rf"{itself}{near}(?:{WILL}be|{IS}being|\bserá) {ADVERBS}{finished}"
    yield "promised", rf"{noun}{near}(?:{IS}(?:under ?way|in progress)|está en (?:proceso|curso))"
    yield "promised", rf"{WE_ARE}(?:processing|arranging|issuing|adding){near}{itself}"
    yield "promised", rf"{WE_WILL}(?:process|arrange|issue|add){near}{itself}"
    yield from (("waiting", source) for source in waiting_forms(noun))
    yield "requested", rf"(?:{WE}|{HA}){_ASKED}{near}(?:{REQUEST}{near})?{noun}"
    yield "requested", rf"{noun}{GAP}(?:{IS}|{HA}){_ASKED}|{HEADLINE}{noun}(?: request)? {_ASKED}"
    sent = rf"(?:{finished}|sent|enviad[oa])"
    yield "requested", rf"(?:{WE}|{HA}){sent}{near}(?:{noun} request|{REQUEST}{near}{noun})"
    yield "requested", rf"{noun} request{GAP}{IS}(?:{sent}|received|in\b)"


def waiting_forms(noun: str) -> tuple[str, ...]:
    """The ways to say that a request exists and is not finished."""
    return (
        rf"{noun}{GAP}{_WAITS}",
        rf"{noun}(?: request)?(?:'s)? status\W+(?:pending|processing|in progress)",
        rf"\b(?:have|has|is|'s|see|your|the) (?:an? |one )?(?:pending|outstanding|open) {noun}",
        rf"\b(?:have|has|there is|there's|see) (?:an?|one) {noun}{GAP}(?:pending|in progress)",
        rf"{noun}.{{0,12}}?(?:仍在|还在|正在)(?:处理|审核|等待)",
    )


_STILL = (
    rf"(?:{IS}|\b(?:remains?|stays?|(?:continues|appears|seems) to be|(?:shows?|showing) as) "
    rf"{ADVERBS}|\bare (?=still ))(?:still |marked as )?"
)
_WAITS = (
    rf"(?:{_STILL}(?:pending|awaiting|waiting (?:for|on|to)|under (?:[\w']+ ){{0,3}}review|"
    r"being reviewed|in review|on hold|outstanding|queued|in (?:the|a|our) queue|in progress|"
    r"processing|in process|under ?way)|"
    r"(?:está|sigue|continúa|queda) (?:aún |todavía )?(?:pendiente|en (?:espera|revisión|trámite)))"
)
