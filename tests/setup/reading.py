import json
import re

from audit.models import Entry
from tests.console.reading import words


def press(client, path, **form):
    """The words of the page that follows."""
    return words(client.post(path, form, follow=True, headers={"Referer": "/setup"}).text)


def secret_in(response):
    found = re.search(r'id="secret"[^>]*>([^<]+)<', response.text)
    return found and found[1]


def logged(kind):
    entries = Entry.objects.filter(kind=kind).order_by("seq")
    return [{"actor": entry.actor, **json.loads(entry.body.content)} for entry in entries]
