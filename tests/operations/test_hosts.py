"""Whole installations, each with a data folder and a database of its own."""

import json
import stat
import zipfile
from uuid import uuid4

import httpx2
import psycopg
import pytest

from tests import environment
from tests.support.product import ROOT, command

URL = "https://support.example.com"


class Host:
    def __init__(self, folder, database="", **env):
        self.env = {"SUPPORT_AGENT_HOME": str(folder), "DATABASE_URL": database, **env}

    def run(self, *arguments):
        done = command(*arguments, env=self.env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refuse(self, *arguments):
        done = command(*arguments, env=self.env)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        return done.stderr

    def stock(self):
        self.run("migrate")
        self.run("add_user", "ann", "--role", "admin")
        self.run("import_orders", ROOT / "examples/orders.jsonl")
        self.run("ask", "Refund order A-1001, for Zoë 🎧")
        self.run("audit_seal")
        return self


@pytest.fixture
def new_database(db):
    """The URL of an empty database, of the kind that the tests are running on."""

    def create():
        if not environment.ON_POSTGRESQL:
            return ""
        server, name = f"postgresql://postgres@127.0.0.1:{environment.POSTGRESQL_PORT}", uuid4().hex
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return f"{server}/{name}"

    return create


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {
            name: sorted(map(json.loads, archive.read(name).splitlines()), key=lambda r: str(r[0]))
            for name in archive.namelist()
            if name.endswith(".jsonl")
        }


def check_restored(old, new, tmp_path):
    old.run("backup", tmp_path / "one.zip")
    assert "Restored" in new.run("restore", tmp_path / "one.zip")
    new.run("backup", tmp_path / "two.zip")

    before = contents(tmp_path / "one.zip")
    assert (contents(tmp_path / "two.zip") == before, len(before["audit_leaf.jsonl"]) > 9) == (
        True,
        True,
    )
    assert new.run("keys") == old.run("keys")
    # It goes on from where it was: new rows get new ids, and the tree grows.
    new.run("ask", "Where is order A-1002?")
    new.run("audit_seal")
    assert "verifies" in new.run("audit_verify")


def test_a_backup_restores_every_row_and_the_keys(tmp_path, new_database):
    old, new = (
        Host(tmp_path / "old", new_database()).stock(),
        Host(tmp_path / "new", new_database()),
    )
    check_restored(old, new, tmp_path)

    assert stat.S_IMODE((tmp_path / "one.zip").stat().st_mode) == 0o600
    assert "already exists" in old.refuse("backup", tmp_path / "one.zip")
    assert "in use" in old.refuse("restore", tmp_path / "one.zip")
    whole = (tmp_path / "one.zip").read_bytes()
    (tmp_path / "flipped.zip").write_bytes(whole[:2000] + bytes(200) + whole[2200:])
    (tmp_path / "cut.zip").write_bytes(whole[:-100])
    for name in ("flipped.zip", "cut.zip"):
        assert "damaged" in Host(tmp_path / "third").refuse("restore", tmp_path / name)


@pytest.mark.postgresql
def test_a_shop_moves_from_sqlite_to_postgresql_and_its_log_still_verifies(tmp_path, new_database):
    old = Host(tmp_path / "home").stock()
    check_restored(old, Host(tmp_path / "home", new_database()), tmp_path)


def test_a_backup_from_before_a_migration_is_brought_up_to_date(tmp_path, new_database):
    old, new = Host(tmp_path / "old", new_database()), Host(tmp_path / "new", new_database())
    old.run("migrate")
    old.run("add_webhook", "shop", "--kind", "standard")
    old.run("migrate", "webhooks", "0001")
    old.run("backup", tmp_path / "old.zip")

    new.run("restore", tmp_path / "old.zip")

    assert "Secret" in new.run("rotate_webhook", "shop")


def test_a_host_with_other_keys_refuses_to_start_until_it_is_given_them(tmp_path, new_database):
    database = new_database() or f"sqlite:///{tmp_path}/shared.sqlite3"
    first, second = Host(tmp_path / "first", database), Host(tmp_path / "second", database)
    first.run("migrate")
    first.run("add_user", "ann", "--role", "admin")

    for arguments in (["serve", "--port", "0"], ["worker"], ["createsuperuser", "--noinput"]):
        assert "keys are not those of the database" in second.refuse(*arguments)

    shared = first.run("keys").strip()
    second.env["SUPPORT_AGENT_KEYS"] = f"{shared},audit-mac:{'ab' * 32}"
    second.run("audit_verify")
    first.run("token", "list")
    second.run("ask", "Hello")
    assert "database: audit-mac." in first.refuse("ask", "Hello")
    second.env["SUPPORT_AGENT_KEYS"] = shared[:-2]
    assert "SUPPORT_AGENT_KEYS has no whole" in second.refuse("ask", "Hello")
    first.run("keys", "--adopt")
    first.run("ask", "Hello")


@pytest.mark.any_database
def test_behind_a_tls_proxy_the_deployment_checks_are_clean_and_plain_http_is_sent_away(product):
    checked = command(
        "check", "--deploy", "--fail-level", "WARNING", env={"SUPPORT_AGENT_URL": URL}
    )
    assert checked.stdout == "System check identified no issues (0 silenced).\n", checked.stderr

    product.serve(SUPPORT_AGENT_URL=URL)
    host = {"host": "support.example.com"}
    plain = httpx2.get(f"{product.url}/sign-in", headers=host)
    proxied = httpx2.get(f"{product.url}/sign-in", headers={**host, "x-forwarded-proto": "https"})
    assert (plain.status_code, plain.headers["location"]) == (301, f"{URL}/sign-in")
    assert (proxied.status_code, "Secure" in proxied.headers["set-cookie"]) == (200, True)
