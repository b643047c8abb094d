import pytest

from support_agent.help import articles
from support_agent.help.models import Article
from tests.help.sample import ARTICLES


@pytest.fixture
def help_centre(db):
    for title, body in ARTICLES.items():
        articles.save(Article(title=title, body=body))
