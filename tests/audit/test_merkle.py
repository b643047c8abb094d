import base64
import hashlib
import json
import os
import subprocess
from functools import cache
from pathlib import Path

from audit import exports, keys, log, merkle, publishing, sealing, tree
from audit.checkpoints import encode
from audit.models import Leaf
from tests.support.auditing import new_stream, run
from tests.support.servers import missing, program

LEAVES = [hashlib.sha256(b"\x00%d" % n).digest() for n in range(100)]
GO_PACKAGES = Path("/usr/share/gocode")


@cache
def by_definition(start, end):
    if end - start == 1:
        return LEAVES[start]
    middle = start + max(2**n for n in range(8) if 2**n < end - start)
    return hashlib.sha256(
        b"\x01" + by_definition(start, middle) + by_definition(middle, end)
    ).digest()


def spoiled(proof):
    for n, value in enumerate(proof):
        yield [*proof[:n], bytes([value[0] ^ 1]) + value[1:], *proof[n + 1 :]]


def test_every_leaf_and_every_earlier_tree_is_proven_up_to_100():
    grown = merkle.Tree()
    assert grown.root == hashlib.sha256(b"").digest()
    for size, leaf in enumerate(LEAVES, 1):
        grown.add(leaf)
        root = by_definition(0, size)
        assert grown.root == root
        for n in range(size):
            proof = [by_definition(*span) for span in merkle.inclusion_path(n, size)]
            verdicts = [
                merkle.includes(size, root, n, LEAVES[n], p) for p in (proof, *spoiled(proof))
            ]
            assert verdicts == [True] + [False] * len(proof)

            old = n + 1, by_definition(0, n + 1)
            proof = [by_definition(*span) for span in merkle.consistency_path(n + 1, size)]
            verdicts = [merkle.extends(size, root, *old, p) for p in (proof, *spoiled(proof))]
            assert verdicts == [True] + [False] * len(proof)


def test_the_published_vectors_give_their_verdicts(reference_data):
    checks = {
        "inclusion": (merkle.includes, ("treeSize", "root", "leafIdx", "leafHash")),
        "consistency": (merkle.extends, ("size2", "root2", "size1", "root1")),
    }
    verdicts = []
    for name, (check, fields) in checks.items():
        for line in (reference_data / "merkle" / f"{name}.jsonl").read_text().splitlines():
            case = json.loads(line)
            values = [
                case[f] if type(case[f]) is int else base64.b64decode(case[f] or "") for f in fields
            ]
            verdicts.append(check(*values, [base64.b64decode(h) for h in case["proof"] or ()]))
            assert verdicts[-1] is not case["wantErr"], case
    assert (len(verdicts), sum(verdicts)) == (196, 12)


def ask_go(cases):
    go = program("go", folders=["/usr/bin"])
    if not (GO_PACKAGES / "src/golang.org/x/mod/sumdb").is_dir():
        missing("golang-golang-x-mod-dev is not installed")
    answer = subprocess.run(
        [go, "run", Path(__file__).parent / "checker" / "main.go"],
        input=json.dumps(cases),
        env={**os.environ, "GO111MODULE": "off", "GOPATH": str(GO_PACKAGES), "GOPROXY": "off"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert answer.returncode == 0, answer.stderr
    return answer.stdout.splitlines()


def test_go_accepts_our_checkpoints_and_proofs(db, settings):
    published, first_key = [], run("audit_key").strip()
    for count in (1, 2, 5, 8, 3, 18):
        stream = new_stream(count)
        sealing.seal()
        published.append(publishing.newest())
    settings.AUDIT_SIGNING_KEYS = [*settings.AUDIT_SIGNING_KEYS, b"k" * 32]
    log.record(stream, "note", {"text": "耳机"})
    bundle = exports.evidence_bundle(stream, lambda: b"")
    evidence = json.loads(bundle.partition(b"\n")[2].removesuffix(b"</script>\n"))
    last, key = publishing.newest(), str(keys.signers()[-1].key)

    exported = {"Key": key, "Header": evidence["entries"][-1]["header"], "Proof": evidence["proof"]}
    good = [exported] + [
        {"Key": first_key, "Header": leaf.entry.header, "Proof": str(tree.prove(leaf.index, last))}
        for leaf in Leaf.objects.all()
    ]
    for old in published:
        hashes = [encode(value) for value in tree.prove_growth(old.size, last.size)]
        good.append({"Key": first_key, "Old": old.note, "New": last.note, "Hashes": hashes})
    bad = [
        {**exported, "Header": exported["Header"].replace("system", "user:1")},
        {
            **exported,
            "Proof": exported["Proof"].replace(f"\n{last.size}\n", f"\n{last.size + 1}\n"),
        },
        {**good[-1], "Old": published[0].note},
    ]
    answers = ask_go(good + bad)
    assert len(good) == 47
    assert [answer == "ok" for answer in answers] == [True] * 47 + [False] * 3
