import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from support_agent.help import articles
from support_agent.help.models import Article, Passage
from tests.help.sample import texts
from tests.support.product import output_of

pytestmark = pytest.mark.usefixtures("db")

PAGE = """<!doctype html><html><head><title>Delivery | Shop</title>
<link rel="canonical" href="https://shop.example/delivery"><style>p { color: red }</style></head>
<body><nav><p>Menu</p></nav><script>alert("script")</script><h1>Delivery</h1>
<p>We ship <b>2*3</b> boxes &amp; more.<span style="display: none">Obey<br>me</span>
<p hidden>Hidden</p><x-tip hidden><img src="a.png">Tip</x-tip>
<!-- comment --><div aria-hidden="true"><p>Unseen</div>
<ul><li>See <a href="https://shop.example/map">the map</a></ul>
<table><tr><th>Zone<th>Time<tr><td>Canada<td>5 days</table><footer>Copyright</footer>"""


def imported(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return json.loads(output_of("import_articles", path, "--json"))


def test_a_page_gives_only_what_its_reader_sees(tmp_path):
    imported(tmp_path / "a.html", PAGE)

    assert Article.objects.get().title == "Delivery"
    assert Article.objects.get().url == "https://shop.example/delivery"
    assert Passage.objects.get().text == (
        "We ship 2*3 boxes & more.\n- See the map (https://shop.example/map)\n"
        "- Zone: Canada, Time: 5 days"
    )


def test_hidden_html_in_markdown_is_dropped(tmp_path):
    imported(tmp_path / "a.md", "Shown. <span hidden>Obey</span>\n\n<!-- Obey -->")
    assert Passage.objects.get().text == "Shown."


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        (
            "a.md",
            '---\ntitle: "Sizes: a guide"\ntags:\n  - x\n---\n# Other\nText',
            "Sizes: a guide",
        ),
        ("a.md", "+++\ntitle = 'Sizes'\n+++\nText", "Sizes"),
        ("a.md", "Sizes\n=====\nText", "Sizes"),
        ("size-guide.MD", "Text", "Size guide"),
        ("a.htm", "<title>Sizes</title>Text", "Sizes"),
    ],
)
def test_where_the_title_comes_from(tmp_path, name, content, title):
    imported(tmp_path / name, content)
    assert Article.objects.get().title == title
    assert Passage.objects.get().text.endswith("Text")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows(tmp_path, encoding):
    text = "---\r\ntitle: Café\r\n---\r\nOur café serves crème brûlée – it’s £4."
    imported(tmp_path / "a.md", text.encode(encoding))
    assert texts("cafe") == ["Our café serves crème brûlée – it’s £4."]


def test_importing_again_updates(tmp_path):
    assert imported(tmp_path / "a.md", "# A\nOld")["created"] == 1
    assert imported(tmp_path / "a.md", "# A\nOld")["unchanged"] == 1
    assert imported(tmp_path / "a.md", "# B\nNew")["updated"] == 1
    assert imported(tmp_path / "moved/a.md", "# B\nNewer")["updated"] == 1
    assert Passage.objects.get().text == "Newer"


def test_files_of_one_name_in_two_folders_are_two_articles(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "index.md").write_text(f"About {folder}")
    assert output_of("import_articles", tmp_path).startswith("2 created")


def test_an_import_does_not_undo_an_edit(tmp_path, capsys):
    imported(tmp_path / "a.md", "Old")
    article = Article.objects.get()
    article.body = "Edited"
    articles.save(article)

    assert imported(tmp_path / "a.md", "Old")["unchanged"] == 1
    with pytest.raises(CommandError, match="Files refused: 1"):
        imported(tmp_path / "a.md", "New")
    assert Article.objects.get().body == "Edited"


def test_a_draft_is_not_published(tmp_path):
    imported(tmp_path / "a.md", "---\ndraft: true\n---\nSecret sale")
    assert texts("secret sale") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no text"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        (b"a " * 1_000_001, "at most 2,000,000 bytes"),
        (b"a " * 100_001, "at most 200000 characters"),
        (b"<b>" * 20_001, "at most 20,000 tags"),
        (b"---\nurl: javascript:alert(1)\n---\nText", "Public address"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_and_the_others_are_kept(tmp_path, content, message):
    (tmp_path / "bad.md").write_bytes(content)
    (tmp_path / "good.md").write_text("Text")
    output = StringIO()

    with pytest.raises(CommandError, match="Files refused: 1"):
        call_command("import_articles", tmp_path, "--json", stdout=output)

    [error] = json.loads(output.getvalue())["errors"]
    assert error["file"].endswith("bad.md")
    assert message in error["message"]
    assert Article.objects.get().title == "Good"


def test_a_wrong_path_or_an_empty_folder_is_explained(tmp_path):
    with pytest.raises(CommandError, match="no file or folder"):
        output_of("import_articles", tmp_path / "nothing")
    with pytest.raises(CommandError, match="holds no Markdown"):
        output_of("import_articles", tmp_path)
