"""The benchmark of what each step of recognition adds."""

import re
from pathlib import Path

from PIL import Image

from baseline.samples import portraits


def test_it_makes_its_table_from_a_folder_like_lfw(cli):
    for person, count in enumerate([5, 5, 2, 1]):
        Path(f"lfw/{person}").mkdir(parents=True)
        for number in range(count):
            Image.fromarray(portraits()[person, number]).resize((250, 250)).save(f"lfw/{person}/{number}.jpg")
    Path("mine.py").write_text(
        "from baseline import BoxCrop, Extractor, Pixels\n"
        "pixels = Extractor(lambda x: x.flatten(1) - x.mean((1, 2, 3))[:, None], BoxCrop(16), Pixels('RGB'))"
    )
    Path("quick.toml").write_text('[detector]\nname = "labels"\n[extractor]\nname = "mine.py:pixels"')
    command = "benchmark-watchlist", "lfw", "-c", "quick.toml", "--seeds", 1, "--no-tune"
    heading, _, _, _, learned = cli(*command).stdout.splitlines()
    assert "| same camera | sharp gallery | all sharp | one picture each |" in heading
    assert learned.startswith("| 3. learned | 2 |") and len(re.findall(r"\d\.\d{3}, \+0\.000", learned)) == 4
    assert "choose from far-0" in cli(*command, "--tuned", "far-7", "mine.py", status=1).stderr
