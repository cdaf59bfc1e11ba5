"""DataFrames, scores from memory, pictures, and the example that uses them all."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from score_files import lay_out, random_case, write_rows

import baseline


def numbers(*arguments, **options):
    return baseline.evaluate(*arguments, **options)[0].as_json()["curve"]


def test_the_example_runs(finished_demo, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    shutil.copytree(finished_demo, "baseline-demo", ignore=shutil.ignore_patterns("outputs", "results"))
    made = runpy.run_path(Path(__file__).parents[1] / "examples/notebook.py")
    stock, large, nearest = made["curves"]
    assert 0 < large.end().correct < stock.end().correct
    [written] = baseline.evaluate("recognition", made["data"], "nearest.txt")
    assert written.end()[2:4] == nearest.end()[2:4]
    assert nearest.end().rate > 0.8
    assert all(Path(name).stat().st_size for name in ("faces.png", "curves.pdf", "rates.tex"))


@pytest.mark.parametrize("kind", ["detection", "recognition"])
@pytest.mark.parametrize("edition", [2018, 2024])
def test_scores_give_the_same_curve_from_a_file_a_dataframe_and_a_written_copy(edition, kind):
    faces, rows = random_case(60, subjects=12)
    data, file = lay_out(faces, edition), write_rows("s.txt", rows, edition)
    read = baseline.read_scores(file, edition, keep=None)
    frame = baseline.to_dataframe(read).sample(frac=1, random_state=0)
    if kind == "detection":
        frame = frame.iloc[:, :6]
    baseline.write_scores("copy.txt", frame, edition)
    expected = numbers(kind, data, file)
    for scores in read, frame, "copy.txt":
        assert numbers(kind, data, scores) == expected | {"threshold": pytest.approx(expected["threshold"])}


def test_a_2024_file_is_not_rated_or_written_without_the_subjects_that_reading_left_out():
    faces, rows = random_case(60, subjects=12)
    read = baseline.read_scores(write_rows("s.txt", rows, 2024), 2024, keep=3)
    with pytest.raises(baseline.BaselineError, match="keep=None"):
        baseline.evaluate("recognition", lay_out(faces, 2024), read, rank=5)
    with pytest.raises(baseline.BaselineError, match="every subject"):
        baseline.write_scores("copy.txt", baseline.to_dataframe(read), 2024)


def test_part_of_a_set_stays_partial_in_a_dataframe(data):
    frame = baseline.to_dataframe(baseline.read_scores(baseline.detect(data, limit=2).files["detections"]))
    with pytest.raises(baseline.BaselineError, match="is partial"):
        baseline.evaluate("detection", data, frame[frame.detection_score > 0.5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": [[0, 0, 9, 9]]}, "must be 2 x 4"),
        ({"detection_scores": [1, np.nan]}, "not finite, in row 1"),
        ({"subjects": [1, 2, 3]}, "a subject for each similarity"),
        ({"subjects": [1, 1]}, "named twice"),
        ({"subjects": [-2, 1]}, "from -1 on"),
        ({"subjects": None}, "or neither"),
        ({"files": ["a.jpg", "a.jpg"]}, "repeats row 0"),
    ],
)
def test_faulty_arrays_are_refused(change, message):
    arrays = {"files": ["a.jpg", "b.jpg"], "boxes": [[0, 0, 9, 9]] * 2, "detection_scores": [1, 1]}
    with pytest.raises(baseline.BaselineError, match=message):
        baseline.make_scores(**arrays | {"subjects": [1, 2], "similarities": np.ones((2, 2))} | change)


def test_predictions_are_rated_like_the_score_file_and_crops_give_the_features(data):
    pipeline, images = baseline.Pipeline(extractor="lbphs").fit(data), baseline.Protocol(data).validation.first(2)
    predictions = pipeline.predict(images)
    frame = baseline.to_dataframe(predictions, images.files)
    file = baseline.score(data, pipeline, limit=2).files["scores"]
    assert numbers("recognition", images, frame)["correct"] == numbers("recognition", images, file)["correct"]
    assert frame.subject.tolist() == [face.subject for faces in predictions for face in faces]

    picture = images.paths[0]
    faces, crops = pipeline.transform(picture), pipeline.crops(picture)
    assert (crops.dtype, crops.shape) == (np.uint8, (len(faces), 160, 128, 3))
    assert np.corrcoef(pipeline.extractor.embed(crops[:1])[0], faces.features[0])[0, 1] > 0.9
    paletted = Image.open(picture).convert("P")
    assert np.array_equal(pipeline.crops(paletted), pipeline.crops(np.array(paletted.convert("RGB"))))
    assert baseline.to_dataframe(faces).nose_y.tolist() == faces.landmarks[:, 2, 1].tolist()
    x, y, _, height = np.round(predictions[0][0].box).astype(int)
    for found in faces, predictions[0]:
        assert (np.array(baseline.draw(picture, found)) != baseline.read_image(picture))[
            y + height // 2, x - 1 : x + 2
        ].any()


def test_reprs_are_short(data):
    pipeline, images = baseline.Pipeline(extractor="lbphs").fit(data), baseline.Protocol(data).validation
    outcome = baseline.score(data, pipeline, output="s.txt")
    shown = [pipeline, pipeline.templates, pipeline.transform(images.paths[0]), images.labels, outcome]
    shown += [baseline.read_scores("s.txt"), baseline.load_features(data, pipeline)]
    shown += [
        *baseline.evaluate("detection", data, "s.txt"),
        *baseline.evaluate("detection", data, "s.txt", measure="ap"),
    ]
    assert [text for text in map(repr, shown) if len(text) > 100] == []


def test_the_reference_has_every_public_name():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    assert [name for name in baseline.__all__ if not re.search(rf"`{name}[`(]", page)] == []
