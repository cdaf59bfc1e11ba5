"""What only large sets and small pictures take: long batches, fitting in blocks, and scoring on the workers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from threadpoolctl import threadpool_limits

import baseline
from baseline import Pipeline
from baseline.execution.order import in_order
from baseline.extraction.pca_lda import PcaLda
from baseline.imaging.frames import Frames
from baseline.imaging.sampling import resize_windows
from baseline.samples import portraits
from baseline.stages.engine import Engine


def test_fitting_in_blocks_gives_the_cosines_of_fitting_at_once():
    rng = np.random.default_rng(0)
    subjects = rng.integers(-2, 9, 600)
    features = (rng.normal(3, 1, (11, 40))[subjects] + rng.normal(size=(600, 40))) * 0.88 ** np.arange(40)
    blocks = zip(np.split(features, [50, 400]), np.split(subjects, [50, 400]), strict=True)
    whole, streamed = PcaLda()(features, subjects)(features), PcaLda().in_blocks(blocks)(features)
    np.testing.assert_allclose(streamed @ streamed.T, whole @ whole.T, atol=1e-5)


def test_the_size_of_blocks_does_not_change_the_scores(data, monkeypatch):
    def scores(name):
        path = baseline.score(data, Pipeline(extractor="lbphs"), output=name).files["scores"]
        shutil.rmtree("work/templates")
        return baseline.read_scores(path).rows

    whole = scores("whole.txt")
    monkeypatch.setattr("baseline.scoring.scorer.BLOCK", 20)
    monkeypatch.setattr("baseline.store.processed.BLOCK", 7)
    parts = scores("parts.txt")
    assert (parts.image == whole.image).all() and (parts.subjects == whole.subjects).all()
    np.testing.assert_allclose(parts.similarities, whole.similarities, atol=1e-4)


def test_small_pictures_share_batches_and_keep_their_rows(monkeypatch):
    monkeypatch.setattr("baseline.stages.process.LEAST_SHARDS", 1)
    Path("photos").mkdir()
    for number, picture in enumerate(portraits()[:6, 0]):
        Image.fromarray(picture).save(f"photos/{number}.png")
    shutil.copy("photos/0.png", "photos/copy.png")
    Path("photos/2 cut.png").write_bytes(Path("photos/2.png").read_bytes()[:900])
    analyse, lengths = Engine.analyse, []
    monkeypatch.setattr(Engine, "analyse", lambda *given: lengths.append(len(given[1])) or analyse(*given))

    def rows(name, **options):
        outcome = baseline.detect("photos", Pipeline(device="cpu", min_face=0.4, **options), output=name)
        assert list(outcome.failures) == ["photos/2 cut.png"]
        return Path(name).read_text()

    gathered = rows("gathered.txt")
    assert lengths == [7] and "copy.png" in gathered
    assert gathered == rows("reused.txt") == rows("singly.txt", batch_size=1, force=True)


def test_planes_are_sampled_like_interleaved_pixels():
    pictures = [torch.tensor(portraits()[number, 0, : 90 + number]) for number in range(3)]
    planar = [picture.permute(2, 0, 1).contiguous().permute(1, 2, 0) for picture in pictures]
    one, other = (Frames(images, torch.device("cpu")) for images in (pictures, planar))
    assert not other.rgbx(1).is_contiguous() and other.image(1).equal(pictures[1])
    windows = torch.tensor([2, 1]), torch.tensor([[-5, 3, 60, 60], [40, 50, 70, 70]])
    assert resize_windows(one, *windows, 24).equal(resize_windows(other, *windows, 24))


def test_texts_come_back_in_order(tmp_path):
    numbers = [1, 0, 2, 5, 4, 6, 3]
    assert list(in_order(((n, "é" * n) for n in numbers), tmp_path)) == ["é" * n for n in range(7)]


def test_workers_write_the_same_score_file(data, monkeypatch):
    class Constant:
        """An object with no values, whose repr differs in every process."""

        version = "1"

        def fit(self, gallery):
            return {"subjects": np.unique(gallery.subjects[gallery.subjects >= 0])}

        def score(self, fitted, faces):
            return np.full((len(faces), len(fitted["subjects"])), 0.125)

    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("baseline.store.processed.BLOCK", 7)
    with threadpool_limits(1, "blas"):
        here = baseline.score(data, Pipeline(extractor="lbphs"), output="here.txt").files["scores"]
    monkeypatch.setattr("baseline.stages.lines.TASKS_FROM", 0)
    monkeypatch.setattr("baseline.stages.lines.BLOCKS_PER_TASK", 2)
    lanes = baseline.score(data, Pipeline(extractor="lbphs"), output="lanes.txt").files["scores"]
    monkeypatch.setattr("baseline.stages.lines.Scoring.lines", None)  # in this process only
    with (
        distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        Pipeline(extractor="lbphs", client=client) as pipeline,
    ):
        client.run(exec, "from baseline.store import processed; processed.BLOCK = 7")
        there = baseline.score(data, pipeline, output="there.txt").files["scores"]
        with Pipeline(extractor="lbphs", scorer=Constant(), client=client) as own:
            constant = baseline.score(data, own, output="constant.txt").files["scores"]
    assert there.read_bytes() == lanes.read_bytes() == here.read_bytes()
    rows = [row for row in constant.read_text().splitlines() if not row.startswith("#")]
    assert rows and all(row.endswith(",0.125") for row in rows)
