"""Users' own scorers."""

from pathlib import Path

import numpy as np
import pytest

import baseline
from baseline import BaselineError, Pipeline

TOP_K = """
import numpy as np

class TopK:
    def __init__(self, k=1):
        self.k = k

    def fit(self, gallery):
        known = gallery.subjects > 0
        assert len(gallery.features) == len(gallery.lengths) == len(gallery.scores) == len(gallery.boxes)
        faces = gallery.features[known] / gallery.lengths[known, None]
        return {"subjects": np.unique(gallery.subjects[known]), "faces": faces, "owners": gallery.subjects[known]}

    def score(self, fitted, faces):
        cosines = faces.features / faces.lengths[:, None] @ fitted["faces"].T
        own = (np.sort(cosines[:, fitted["owners"] == subject])[:, -self.k :] for subject in fitted["subjects"])
        return np.column_stack([best.mean(1) for best in own])
"""


def test_a_scorer_from_a_file_takes_parameters_and_is_fitted_again_by_forget(cli, data):
    Path("mine.py").write_text(TOP_K)
    command = "score", "-d", data, "--extractor", "lbphs", "--scorer"
    cli(*command, "mine.py:TopK", "-w", "one.txt")
    cli(*command, "mine.py:TopK,k=3", "-w", "three.txt")
    one, three = (baseline.read_scores(name).rows.similarities[:, 0] for name in ("one.txt", "three.txt"))
    assert (one > three).all()
    assert baseline.evaluate("recognition", data, "one.txt")[0].at(100).rate > 0.9
    cli("enroll", *command[1:], "mine.py:TopK", "-w", "fitted.h5")
    assert "Not made again" not in cli("forget", "-d", data, "-s", 3, "--yes").stdout
    assert set(baseline.load_templates("fitted.h5").fitted["owners"]) == {1, 2, 4, 5, 6, 7}
    with pytest.raises(BaselineError, match="fitted by the scorer mine-TopK"):
        Pipeline(extractor="lbphs").load("fitted.h5")
    assert "belongs to the cosine" in cli(*command, "mine.py:TopK", "--template", "mine.py:TopK", status=1).stderr


@pytest.mark.parametrize(
    ("fitted", "columns", "message"),
    [
        ({"vectors": [1]}, 1, "with `subjects` among them"),
        ({"subjects": [2, 1]}, 2, "rising"),
        ({"subjects": [0, 1]}, 2, "ids that the gallery lacks"),
        ({"subjects": [1], "network": object()}, 1, "arrays of numbers"),
        ({"subjects": [1, 2]}, 3, "probes x templates"),
    ],
)
def test_a_faulty_scorer_gets_a_message(data, fitted, columns, message):
    class Faulty:
        def fit(self, gallery):
            return fitted

        def score(self, fitted, faces):
            return np.zeros((len(faces), columns))

    with pytest.raises(BaselineError, match=message):
        baseline.score(data, Pipeline(extractor="lbphs", scorer=Faulty()))
