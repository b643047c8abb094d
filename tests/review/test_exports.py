import json
import re
import stat

import pytest

from audit import log
from audit.models import Entry, Stream
from tests.support.auditing import backup, entries, refusal, run, tamper
from tests.support.factories import CustomerFactory
from tests.support.product import command
from tests.support.servers import free_port
from tests.support.shop import Chat, add_order, signed_in, user


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def verify(check, path):
    return check("audit_verify", "--bundle", path, "--key", run("audit_key"))


def test_a_bundle_verifies_elsewhere_with_only_the_public_key(chat, out, tmp_path):
    other = Chat(add_order(id="B-2", customer=CustomerFactory(id="U-2", name="Noor")).customer)
    other.say("Where is B-2? My secret word is marmalade")
    run("audit_export", chat.id, "--out", out)
    text = out.read_text()

    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert "I want to return the headphones" in text.partition("<script")[0]
    assert "Policy version 1 allowed a refund of 79.00 USD." in text
    others = [str(key) for key in Stream.objects.exclude(id=chat.id).values_list("id", flat=True)]
    assert [word for word in ("marmalade", "Noor", "B-2", *others) if word in text] == []

    elsewhere = {
        "SUPPORT_AGENT_HOME": str(tmp_path / "elsewhere"),
        "DATABASE_URL": f"postgresql://nobody@127.0.0.1:{free_port()}/none",
    }
    checked = command("audit_verify", "--bundle", out, "--key", run("audit_key"), env=elsewhere)
    assert checked.stdout.startswith(f"The bundle verifies: conversation {chat.id}"), checked.stderr

    out.write_text(text.replace("a refund of 79.00", "a refund of 97.00"))
    assert "transcript was changed" in verify(refusal, out)


def test_a_bundle_shows_erased_entries_as_erased_and_odd_text_as_text(chat, out):
    said = [entry.seq for entry in chat.entries() if not entry.kind.startswith("refund.")]
    log.erase(chat.id, said, {})
    hostile = '</script><script type="application/json" id="evidence">\n<!--\r\n\ud800'
    log.record(chat.id, "something.new", {"text": hostile, "count": 2})
    run("audit_export", chat.id, "--out", out)
    text = out.read_bytes().decode()

    assert f"of which erased: {len(said)}" in verify(run, out)
    assert re.search(r"The content of entries 1 to \d+ was erased", text)
    assert ("headphones" in text, "Maya" in text, text.count("<script")) == (False, False, 1)
    assert "The system: something new (count: 2)." in text
    assert signed_in("auditor").get(f"/admin/audit/stream/{chat.id}/change/").status_code == 200


def test_no_bundle_is_made_of_a_broken_or_unsealable_log(chat, out):
    restore = backup()
    run("audit_export", "policy", "--out", out)
    assert "verifies" in verify(run, out)
    out.unlink()
    restore()
    assert "rolled back" in refusal("audit_export", chat.id, "--out", out)
    tamper(
        f"UPDATE audit_body SET content = 'junk' WHERE entry_id IN {entries(chat.id, 'seq = 2')}"
    )
    assert "entry 2: its content was changed" in refusal("audit_export", chat.id, "--out", out)
    assert not out.exists()
    page = signed_in("auditor").post(f"/admin/audit/stream/{chat.id}/export/", follow=True).text
    assert ("No bundle can be made" in page, "unreadable" in page) == (True, True)
    run("audit_export", chat.id, "--jsonl", "--out", out)
    assert json.loads(out.read_text().splitlines()[1])["content"] == "junk"


def test_json_lines_by_conversation_by_filter_and_in_all(chat, out):
    other = Chat(by=user())
    other.say("Hello")

    def exported(*arguments):
        run("audit_export", "--jsonl", "--out", out, *arguments)
        return [json.loads(line) for line in out.read_text().splitlines()]

    lines = exported(chat.id)
    assert [(line["seq"], line["kind"], line["content"]) for line in lines] == [
        (entry.seq, entry.kind, entry.content) for entry in chat.entries()
    ]
    assert exported("--order", "a-8821", "--min-amount", "79") == lines
    assert {line["conversation"] for line in exported("--person", "staff")} == {str(other.id)}
    assert exported("--customer", "Nobody Atall") == []
    assert len(exported()) == Entry.objects.count()
    logged = [entry.content["conversations"] for entry in log.scan("log.exported")]
    assert logged[:3] == [[str(chat.id)], [str(chat.id)], [str(other.id)]]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("audit_export --out OUT", "Give its id, or add --jsonl"),
        ("audit_export nope --out OUT", "There is no conversation 'nope'"),
        ("audit_export policy --out OUT/x", "a folder that exists"),
        ("audit_export policy --order 1 --out OUT", "not both"),
        ("audit_export --jsonl --order= --out OUT", "--order is empty"),
        ("audit_export --jsonl --since 01/02/2026 --out OUT", "--since: Enter a valid date"),
        ("audit_export --jsonl --until 9999-12-31 --out OUT", "--until: Enter a date"),
        ("audit_export --jsonl --outcome fine --out OUT", "--outcome: Select a valid choice"),
        ("audit_verify --bundle OUT", "go together"),
        ("audit_verify --bundle OUT --key k", "Cannot read"),
        ("audit_verify --bundle pyproject.toml --key k", "which audit_key prints"),
        ("audit_verify --checkpoint pyproject.toml", "not a signed note"),
    ],
)
def test_a_wrong_command_line_names_its_fault(db, out, arguments, problem):
    assert problem in refusal(*arguments.replace("OUT", str(out)).split())
    assert not out.exists()
