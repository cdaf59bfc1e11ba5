"""The report, as a file and in headless Chromium."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from score_files import lay_out, random_case, results, write_csv, write_rows

import baseline
from baseline.formats.rows import LABELLED, LANDMARKS
from baseline.report import pictures
from baseline.samples import portraits
from baseline.store.ledger import noted_outputs

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
A, B, FAR = (20, 20, 60, 60), (120, 20, 60, 60), (220, 20, 60, 60)
RED, GREEN, BLUE, GREY, WHITE = (200, 0, 0), (0, 200, 0), (0, 0, 200), (90, 90, 90), (250, 250, 250)
HOSTILE = "<img src=x onerror=alert(1)>'&$js.jpg"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=[*OFFLINE.split(), "--disable-sync"])


@pytest.fixture
def visit(browser):
    """Opens a page offline, and checks at the end that it raised nothing and asked for nothing."""
    page, faults = browser.new_page(offline=True), []
    page.set_default_timeout(120_000)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def open_page(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


def content(path="page.html"):
    return json.loads(re.search('type="application/json">(.*?)</script>', Path(path).read_text("utf-8"))[1])


def click(page, selector):
    page.locator(selector).dispatch_event("click")


def slide(page, threshold):
    """Steps the slider from its strict end to a threshold."""
    page.locator("#slider").press("Home")
    while (shown := page.inner_text("#threshold")) != threshold:
        assert shown != "below every score"
        page.keyboard.press("ArrowRight")


def counts(page):
    texts = page.locator("#correct, #missed, #false").all_inner_texts()
    return [int(text.replace(",", "")) for text in texts]


def picture(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def gallery(page, name):
    """The colour at the middle of each of a gallery's pictures."""
    urls = page.locator(f"#gallery-{name} img").evaluate_all("images => images.map(image => image.src)")
    middles = [np.array(picture(url).resize((9, 9)).getpixel((4, 4))) for url in urls]
    return [min(RED, GREEN, BLUE, GREY, WHITE, key=lambda colour: abs(seen - colour).sum()) for seen in middles]


def paint(path, *patches):
    """A grey JPEG with coloured boxes, stored on its side with EXIF that turns it upright and names a camera."""
    pixels = np.full((100, 300, 3), GREY, np.uint8)
    for (x, y, width, height), colour in patches:
        pixels[y : y + height, x : x + width] = colour
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x0110: "SECRET CAMERA"})
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rot90(pixels)).save(path, exif=exif)


@pytest.fixture(params=[2018, 2024])
def painted(request):
    """Subject 1 is red, 2 green and a stranger blue. The enrolled face of subject 2 is white, and that of 1 grey."""
    edition = request.param
    data = lay_out([(HOSTILE, 1, A), (HOSTILE, -1, B), ("b.jpg", 2, A), ("b.jpg", 1, B), ("c.jpg", 2, A)], edition)
    folder = data / ("validation" if edition == 2018 else "validation_images")
    paint(folder / HOSTILE, (A, RED), (B, BLUE))
    paint(folder / "b.jpg", (A, GREEN), (B, RED))
    paint(folder / "c.jpg", (A, GREEN))
    if edition == 2018:
        write_csv(data / "protocol/training.csv", [LABELLED, (1, "t.jpg", 2, *B), (2, "u.jpg", 1, *A)])
    else:
        marks = 140, 40, 160, 40, 150, 50, 142, 60, 158, 60
        write_csv(
            data / "gallery.csv", [("FILE", "SUBJECT_ID", *LANDMARKS), ("t.jpg", 2, *marks), ("u.jpg", 1, *marks)]
        )
    paint(data / ("training/t.jpg" if edition == 2018 else "gallery_images/0002/t.jpg"), (B, WHITE))
    paint(data / ("training/u.jpg" if edition == 2018 else "gallery_images/0001/u.jpg"))
    rows = [
        (HOSTILE, A, 0.9, {1: 0.9, 2: 0.1}),
        (HOSTILE, B, 0.8, {1: 0.1, 2: 0.7}),  # the stranger is taken for 2
        ("b.jpg", A, 0.4, {1: 0.1, 2: 0.5}),
        ("b.jpg", B, 0.7, {1: 0.1, 2: 0.6}),  # so is subject 1
        ("b.jpg", FAR, 0.6, {1: 0.1, 2: 0.2}),  # and the background
    ]
    return "report", "-d", data, "-o", "page.html", "-r", write_rows("s.txt", rows, edition)


@pytest.fixture(scope="module")
def compared(cli, tmp_path_factory):
    """The page of a weak and a strong system, and of four more."""
    folder, (faces, weak), (_, strong) = tmp_path_factory.mktemp("page"), random_case(90, 0, 1), random_case(90, 1, 3)
    for file in {face[0] for face in faces}:
        paint(folder / "validation" / file)
    files = [write_rows(folder / "weak.txt", weak), write_rows(folder / "strong.txt", strong)]
    systems = "-r", *files * 3, "-l", "weak", "strong", "the same again", "fourth", "fifth", "sixth"
    options = "-o", folder / "page.html", "--resamples", 200, "--work", folder / "work"
    cli("report", "-d", lay_out(faces, folder=folder), *systems, *options)
    return folder / "page.html"


@pytest.mark.parametrize("edition", [2018, 2024])
def test_counts_equal_the_evaluators_at_every_operating_point(cli, visit, edition):
    (faces, first), (_, second) = random_case(1200, subjects=8), random_case(1200, 1, 3, subjects=8)
    data = lay_out(faces, edition, excluded=[0, 7] * (edition == 2024))
    files = write_rows("first.txt", first, edition), write_rows("second.txt", second, edition)
    cli("report", "-d", data, "-r", *files, "-o", "page.html", "--resamples", 100)
    page = visit("page.html")
    assert page.is_hidden("#faces")
    assert "without the images" in page.inner_text("#galleries")
    for tab, kind in enumerate(["detection", "recognition"], 1):
        click(page, f"#kinds button:nth-child({tab})")
        assert page.locator("#chart .curve").count() == 2
        for column, result in enumerate(results(cli, kind, data, *files, "--resamples", 100), 2):
            for row, point in enumerate(result["operating_points"], 1):
                cell = f"#rates tr:nth-child({row}) td:nth-child({column}) button"
                click(page, cell)
                assert counts(page) == [point["correct"], result["total"] - point["correct"], point["false"]]
                assert page.inner_text("#threshold") == repr(point["threshold"] or "above every score").strip("'")
                numbers = [f"{number:.4f}" for number in (point["rate"], *(point["interval"] or ()))]
                assert re.findall(r"[\d.]+", page.inner_text(cell)) == numbers


def test_every_stop_is_exact_and_a_long_file_makes_a_small_page(cli):
    faces, rows = random_case(4000)
    data, file = lay_out(faces), write_rows("s.txt", rows)
    cli("report", "-d", data, "-r", file, "-o", "page.html", "-R", 2, "--resamples", 100)
    assert Path("page.html").stat().st_size < 400_000
    for section in content()["sections"]:
        [view], [curve] = section["views"], baseline.evaluate(section["kind"], data, file, rank=2)
        assert 500 < len(view["false"]) <= 1510 < len(curve.false)
        points = [curve.above(float(threshold)) for threshold in ("inf", *view["thresholds"][1:-1], "-inf")]
        assert (view["false"], view["correct"]) == ([p.false for p in points], [p.correct for p in points])
        assert np.sum([group["correct"] for group in view["size"]], 0).tolist() == view["correct"]
        assert sum(group["total"] for group in view["size"]) == curve.total


def test_the_slider_moves_counts_and_galleries(cli, visit, painted):
    cli(*painted)
    page = visit("page.html")
    assert page.locator("#faces").bounding_box()["y"] == 0
    click(page, "#kinds button:first-child")
    slide(page, "0.7")
    assert (counts(page), gallery(page, "missed"), gallery(page, "false")) == ([3, 2, 0], [GREEN, GREEN], [])
    slide(page, "0.4")
    assert (counts(page), gallery(page, "missed"), gallery(page, "false")) == ([4, 1, 1], [GREEN], [GREY])

    page.get_by_role("button", name="Identification").click()
    slide(page, "0.7")
    assert (counts(page), gallery(page, "false"), gallery(page, "confused")) == ([1, 3, 1], [BLUE, WHITE], [])
    assert page.locator("#pairs td").all_inner_texts() == ["1", "2", "0", "1"]
    slide(page, "0.2")
    assert (gallery(page, "false"), gallery(page, "confused")) == ([BLUE, WHITE, GREY, WHITE], [RED, WHITE, GREY])
    assert page.locator("#gallery-missed .outcome").all_inner_texts() == ["not within rank 1", "not detected"]
    assert page.locator("#pairs td, #named td").all_inner_texts() == ["1", "2", "1", "1", "2", "2", "2"]


def test_back_leaves_the_menu_over_its_own_counts(visit, compared):
    page = visit(compared)
    shown = {"weak": counts(page)}
    page.select_option("#system", "strong")
    shown["strong"] = counts(page)
    page.locator("#slider").press("End")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#correct")
    assert shown["weak"] != shown["strong"]
    assert counts(page) == shown[page.input_value("#system")]
    assert page.input_value("#slider") != page.get_attribute("#slider", "max")


def test_choosing_a_system_keeps_the_operating_point(visit, compared):
    page = visit(compared)
    weak, strong = baseline.evaluate(
        "recognition", compared.parent, [compared.with_name(f"{name}.txt") for name in ("weak", "strong")]
    )
    click(page, "#rates tr:nth-child(2) td:nth-child(2) button")
    page.select_option("#system", "strong")
    assert counts(page)[::2] == [strong.at(100).correct, strong.at(100).false]
    page.locator("#slider").fill("30")
    before = counts(page)
    page.select_option("#system", "weak")
    assert counts(page)[0] == weak.at(before[2]).correct != weak.at(100).correct
    page.select_option("#system", "strong")
    assert counts(page) == before


def test_rates_by_size_have_a_column_per_system(visit, compared):
    page = visit(compared)
    assert page.locator("#size th").all_inner_texts()[1:3] == ["weak", "strong"]
    for column, name in (2, "weak"), (3, "strong"):
        cells = page.locator(f"#size td:nth-child({column}) small").all_inner_texts()
        page.select_option("#system", name)
        assert sum(int(cell.split()[0]) for cell in cells) == counts(page)[0]


def test_the_page_opens_on_identification_and_explains_itself(visit, compared):
    page = visit(compared)
    assert page.inner_text("#title") == "Detection and identification rate (DIR) at rank 1"
    strong, same = page.locator("#verdicts p").all_inner_texts()[:2]
    assert strong.startswith("strong is significantly better than weak at")
    assert same == "the same again does not differ significantly from weak at any point."
    assert [page.locator(f"#differences td:nth-child({at}) strong").count() > 0 for at in (2, 3)] == [True, False]
    click(page, "#kinds button:first-child")
    assert page.inner_text("#title") == "Free-response receiver operating characteristic (FROC)"


def test_arrow_keys_move_on_from_a_clicked_rate(visit, compared):
    page = visit(compared)
    page.locator("#rates button").first.click()
    before = float(page.inner_text("#threshold"))
    page.keyboard.press("ArrowRight")
    assert float(page.inner_text("#threshold")) < before


def test_nothing_is_cut_off_on_a_phone(visit, compared):
    page = visit(compared)
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    edges = page.locator("td, td *, .tile").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
    assert 300 < max(edges) <= 390 == page.evaluate("document.documentElement.scrollWidth")


def test_print_keeps_captions_with_pictures_and_tables_with_headers(visit, compared):
    page = visit(compared)
    page.emulate_media(media="print")
    # Columns of one height break by the rules of pages, and the pieces can be counted.
    pieces = """height => {
      document.querySelector("main").style = `width: 700px; columns: 700px; column-fill: auto; height: ${height}px`;
      return [...document.querySelectorAll("figure, table:not([hidden])")].map(one => one.getClientRects().length);
    }"""
    assert page.locator("figure").count() > 20
    assert {count for height in (700, 830, 960) for count in page.evaluate(pieces, height)} == {1}


def test_an_error_opens_with_its_surroundings_and_both_gallery_faces(cli, visit, painted):
    cli(*painted)
    page = visit("page.html")
    slide(page, "0.2")
    figures = page.locator("#gallery-confused figure")
    places = [figure.locator("small").all_inner_texts() for figure in figures.all()]
    assert [file.split("/")[-1] for file, _ in places] == ["b.jpg", "t.jpg", "u.jpg"]
    assert places[0][1] == "box 120, 20, 60, 60"
    assert [figure.get_attribute("title") for figure in figures.all()] == [", ".join(place) for place in places]

    figures.first.locator("button").click()
    scene = page.locator("#enlarged .scene")
    assert scene.locator("img").bounding_box()["width"] > 400
    # The face to the left reaches into the picture, and its label's outline ends where its colour does.
    assert picture(scene.locator("img").get_attribute("src")).getpixel((15, 160)) == pytest.approx(GREEN, abs=20)
    frame, label = (scene.locator(part).last.bounding_box() for part in (".frame", ".label"))
    assert (label["x"] + label["width"] - frame["x"]) / frame["width"] == pytest.approx(20 / 180, abs=0.01)
    assert "subject 2, box 20, 20, 60, 60" in page.locator("#enlarged li").all_inner_texts()
    page.keyboard.press("Escape")
    assert page.is_hidden("#enlarged")


def test_a_forgotten_neighbour_is_blacked_out(cli, painted):
    def greens():
        cli(*painted)
        shown = [np.array(picture(url), int) for url in content()["pictures"].values()]
        return sum((abs(pixels - GREEN).sum(2) < 60).any() for pixels in shown)

    assert greens()
    Path("work").mkdir(exist_ok=True)
    cli("forget", "-d", "made", "-s", 2, "--yes")
    assert not greens()
    assert content()["pictures"]


def test_names_and_labels_stay_text(cli, visit, painted):
    label = "</script><script>alert(1)</script><!-- é 顔 $css"
    cli(*painted, "-l", label)
    page = visit("page.html")
    slide(page, "above every score")
    assert page.locator("#rates th").last.inner_text() == page.locator("#legend span").first.inner_text() == label
    assert HOSTILE in page.locator("figcaption small").all_inner_texts()


def test_a_page_with_faces_is_private_bare_and_noted(cli, painted):
    cli(*painted, "--work", "kept")
    assert Path("page.html").stat().st_mode & 0o077 == 0
    shown = [picture(url) for url in content()["pictures"].values()]
    assert shown
    assert all([name for name, _ in image.applist] == ["APP0"] for image in shown)
    assert str(Path.cwd()) not in Path("page.html").read_text("utf-8")
    [entry] = noted_outputs(Path("kept"))
    assert (entry["path"], entry["kind"], entry["set"]) == (str(Path("page.html").resolve()), "report", "validation")

    cli(*painted, "--no-images")
    assert "data:image" not in Path("page.html").read_text("utf-8")


def test_an_unreadable_image_is_named_and_the_rest_shown(cli, visit, painted):
    next(Path("made").glob("*/c.jpg")).write_text("broken")
    assert "c.jpg (not an image" in cli(*painted, status=1).stderr
    page = visit("page.html")
    click(page, "#kinds button:first-child")
    slide(page, "0.7")
    assert (counts(page), gallery(page, "missed")) == ([3, 2, 0], [GREEN])


def test_blurred_faces_are_grouped_whatever_their_contrast(cli):
    faces, rows = [], []
    Path("made/validation").mkdir(parents=True)
    for number, face in enumerate(portraits()[:, :3].reshape(36, 112, 92, 3)):
        blurred = number % 3 == 0
        pixels = (cv2.GaussianBlur(face, (0, 0), 3) if blurred else face) // (1 + number % 2)
        Image.fromarray(pixels).save(f"made/validation/{number}.png")
        faces.append((f"{number}.png", -1, (0, 0, 92, 112)))
        rows += [] if blurred else [(f"{number}.png", (0, 0, 92, 112), 1, {})]
    cli("report", "-d", lay_out(faces), "-r", write_rows("s.txt", rows), "-o", "page.html")
    [section] = content()["sections"]
    assert [(group["correct"][-1], group["total"]) for group in section["views"][0]["blur"]] == [
        (0, 12),
        *[(12, 12)] * 2,
    ]


def test_few_images_are_read_and_each_once(cli, monkeypatch):
    faces, rows = random_case(400)
    data, read, read_bytes = lay_out(faces), [], pictures.read_bytes
    for file in {face[0] for face in faces}:
        paint(data / "validation" / file)
    monkeypatch.setattr(pictures, "read_bytes", lambda path: read.append(path) or read_bytes(path))
    cli("report", "-d", data, "-r", write_rows("s.txt", rows), "-o", "page.html", "--blur-images", 20)
    assert 20 < len(read) == len(set(read)) <= 20 + 5 * 18
    assert sum(group["total"] for group in content()["sections"][0]["views"][0]["blur"]) == 2 * 20


@pytest.mark.parametrize("box", [(-30, -30, 60, 60), (5000, 0, 9, 9), (10, 10, 8, 8), (-1e12, -1e12, 3e12, 3e12)])
def test_a_box_may_leave_the_image(box):
    pixels = np.full((100, 100, 4), 255, np.uint8)
    shown = picture(pictures.thumbnail(pixels, np.array(box, float), 112)).convert("L")
    assert [shown.getpixel((at, at)) > 128 for at in (30, 80)] == [box[0] == 10, box[0] in (10, -30)]


def test_refusals(cli):
    faces, rows = random_case(5)
    command = "report", "-d", lay_out(faces), "-r", write_rows("s.txt", rows)
    assert "must end in .html" in cli(*command, "-o", "s.txt", status=1).stderr
    assert "1 to 10 score files" in cli(*command, *["s.txt"] * 10, "-o", "page.html", status=1).stderr


def test_run_and_demo_end_with_the_report(cli, finished_demo, tmp_path):
    folder = shutil.copytree(finished_demo, tmp_path / "demo", ignore=shutil.ignore_patterns("results", "outputs"))
    for command in (
        ["demo", "-o", folder],
        ["run", "-d", folder / "data", "--extractor", "lbphs", "--work", folder / "work"],
    ):
        kind, _, path = cli(*command).stdout.splitlines()[-1].partition(": ")
        assert kind == "report"
        assert [section["views"][0]["total"] for section in content(path)["sections"]] == [48, 28]
        assert content(path)["pictures"]
        assert str(Path(path).resolve()) in [entry["path"] for entry in noted_outputs(folder / "work")]
