"""Training the classifier: `python -m support_agent.llm.rules.training`.

It needs the `training` extra. The sentences in `examples/` are model-written.
"""

import gzip
import hashlib
import json
from pathlib import Path
from typing import Any

from support_agent.llm.rules import classifier, reading
from support_agent.llm.types import Json

EXAMPLES = Path(__file__).with_name("examples")
# Names of goods are left out, or "kettle" would count for the label that happens to have it most.
GOODS = Path(__file__).with_name("goods.txt")
FOLDS = 5
# How closely the weights may fit the examples. Cross-validation chose it.
FIT = 15


def examples() -> list[tuple[str, str]]:
    """Each sentence with its label, which is its file's name."""
    goods = set(GOODS.read_text("utf-8").split())

    def without_goods(line: str) -> str:
        return classifier.WORD.sub(lambda word: "_" if word[0].lower() in goods else word[0], line)

    return [
        (without_goods(line), file.stem)
        for file in sorted(EXAMPLES.glob("*.txt"))
        for line in file.read_text("utf-8").splitlines()
    ]


def digest() -> str:
    """Stored with the weights, to show whether they were made from today's examples."""
    made_from = [(sorted(classifier.features(line)), label) for line, label in examples()]
    return hashlib.sha256(json.dumps(made_from).encode()).hexdigest()


def main() -> None:
    # Only training needs scikit-learn, and the tests import this module without it.
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline

    sentences, labels = zip(*examples(), strict=True)
    vectorizer = TfidfVectorizer(analyzer=classifier.features, min_df=2, use_idf=False)
    regression = LogisticRegression(C=FIT, max_iter=1000)
    pipeline = make_pipeline(vectorizer, regression).fit(sentences, labels)
    weights = json.dumps(_weights(vectorizer, regression), separators=(",", ":"))
    classifier.WEIGHTS.write_bytes(gzip.compress(weights.encode(), mtime=0))

    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    held_out = cross_val_predict(pipeline, sentences, labels, cv=folds, method="predict_proba")
    read = [reading.label_of(dict(zip(regression.classes_, row, strict=True))) for row in held_out]
    sure = [(got, right) for got, right in zip(read, labels, strict=True) if got]
    print(f"{len(labels)} sentences. In {FOLDS}-fold cross-validation:")
    print(f"sure of {len(sure)}, and right about {sum(a == b for a, b in sure)} of those")


def _weights(vectorizer: Any, regression: Any) -> Json:
    def whole(values: Any) -> list[int]:
        return [round(value * classifier.SCALE) for value in values]

    rows = zip(vectorizer.get_feature_names_out(), regression.coef_.T, strict=True)
    return {
        "examples": digest(),
        "labels": list(regression.classes_),
        "bias": whole(regression.intercept_),
        "features": {name: whole(row) for name, row in rows},
    }


if __name__ == "__main__":
    main()
