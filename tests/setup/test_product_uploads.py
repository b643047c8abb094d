import io
import json
from copy import deepcopy
from pathlib import Path

import pytest

from orders.importing import products
from orders.models import Product
from support_agent.console import uploads
from tests.console.reading import table, words
from tests.setup.reading import logged

EXPORT = Path(__file__).parents[1] / "orders" / "importing" / "products.csv"


def upload(admin, content):
    file = io.BytesIO(content)
    file.name = "products.csv"
    page = admin.post("/import", {"file": file, "kind": "products"}).url
    uploads.QUEUE.work_through()
    return page


def act(admin, page, **form):
    admin.post(page, form)
    uploads.QUEUE.work_through()
    return admin.get(page).text


def test_products_are_asked_about_previewed_and_imported(admin):
    page = upload(admin, EXPORT.read_bytes())
    assert "Needs an answer" in admin.get(page).text

    first, *_ = table(act(admin, page, act="check", currency="USD"))
    assert first["Product"] == "Rain jacket"
    assert first["Lowest price"] == "$80.00"
    assert not Product.objects.exists()

    assert "Created 3" in words(act(admin, page, act="import"))
    assert Product.objects.count() == 3
    assert logged("import.confirmed")[0]["kind"] == "products"


def test_each_kind_lists_its_own_uploads(admin):
    upload(admin, EXPORT.read_bytes())
    assert "products.csv" in admin.get("/import?kind=products").text
    assert "products.csv" not in admin.get("/import").text


def test_an_empty_file_fails_with_the_cause(admin):
    assert "The file is empty" in admin.get(upload(admin, b"")).text


def test_an_interrupted_import_goes_on_with_the_right_counts(db, monkeypatch):
    monkeypatch.setattr(products, "BATCH", 2)
    variants = [{"sku": "S", "price": "1.00"}]
    rows = [{"id": key, "name": "Mug", "currency": "USD", "variants": variants} for key in "aabcad"]
    content, saved = "\n".join(map(json.dumps, rows)).encode(), []

    def stop(report, share):
        saved.append(deepcopy(report))
        raise InterruptedError

    with pytest.raises(InterruptedError):
        products.import_products(io.BytesIO(content), progress=stop)
    report = products.import_products(io.BytesIO(content), resume=saved[0])

    assert report.created == 4
    assert report.unchanged == 0
    assert [error["row"] for error in report.errors] == [2, 5]


def test_refused_rows_are_paged(admin):
    rows = "".join(f"p{n},Product {n},free\n" for n in range(51))
    page = upload(admin, f"Handle,Title,Variant Price,Currency\n{rows}ok,Mug,5,USD\n".encode())

    def refused(query=""):
        return table(admin.get(page + query).text, "Refused rows")

    assert len(refused()) == 50
    assert "?list=refused&amp;page=2" in admin.get(page).text
    assert [row["Row"] for row in refused("?list=refused&page=2")] == ["52"]
    assert len(refused("?list=warnings&page=2")) == 50
