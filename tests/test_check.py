"""`baseline check`."""

from pathlib import Path


def test_clean_data_and_our_own_submission_pass(cli, finished_demo):
    [scores] = finished_demo.glob("results/*/validation-scores.txt")
    assert cli("check", "-d", finished_demo / "data", "-r", scores).stdout == "No faults found.\n"


def test_all_faults_come_at_once_with_their_lines(cli, data):
    (data / "test/nobody.jpg").unlink()
    (data / "training/training00.jpg").write_bytes((data / "training/training00.jpg").read_bytes()[:9000])
    with open(data / "protocol/validation.csv", "a") as protocol:
        protocol.write("61,validation01.jpg,1,5,5,9,9\n900,validation01.jpg,1,5000,5,9,9\n")
        protocol.write("901,validation01.jpg,99,5,5,9,9\n902,validation01.jpg,1,5,NA,-9,9\n")
    many = ",".join(f"{subject},0.5" for subject in range(1, 12))
    Path("a.txt").write_text(f"crowd.jpg,1,1,9,9,1,{many}\nother.jpg,1,1,9,9,1\ncrowd.jpg,1,1,0,9,1,3\n")
    faults = cli("check", "-d", data, "-r", "a.txt", status=1).stdout.splitlines()
    expected = [
        ("test.csv, line 3", "nobody.jpg: No such file"),
        ("training.csv, line 2", "training00.jpg: damaged or cut off"),
        ("validation.csv, line 50", "FACE_ID 61 is also on line 2"),
        ("validation.csv, line 51", "outside its image"),
        ("validation.csv, line 52", "subject 99 is not in the gallery"),
        ("validation.csv, line 52", "the same face is also on line 50"),
        ("validation.csv, line 53", "needs a number but has 'NA'"),
        ("validation.csv, line 53", "above zero"),
        ("a.txt, line 1", "more than 10 pairs"),
        ("a.txt, line 1", "not in the gallery: subject 8, 9, 10, 11"),
        ("a.txt, line 2", "other.jpg is not in the test set"),
        ("a.txt, line 3", "half a pair"),
        ("a.txt, line 3", "no area"),
    ]
    assert [pair for pair in expected if not any(pair[0] in fault and pair[1] in fault for fault in faults)] == []
    assert len(faults) == len(expected)
