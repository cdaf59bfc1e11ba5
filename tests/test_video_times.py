"""Videos as recorders write them: with longer sound, a start between key frames, or a varying rate."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from baseline.challenges.audience.estimates import read_estimates
from baseline.challenges.video.reader import open_video
from baseline.core.errors import BaselineError
from baseline.samples import portraits

MILLISECOND = Fraction(1, 1000)
OPTIONS = {"libx265": {"x265-params": "log-level=none:keyint=10:min-keyint=10:pools=none"}, "libx264": {"g": "10"}}


def film(path, times, pictures=None, codec="libx264", sound=None, sound_seconds=0):
    texture = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    pictures = pictures or [np.roll(texture, n, 1) for n in range(len(times))]
    with av.open(path, "w") as container:
        height, width = pictures[0].shape[:2]
        video = container.add_stream(codec, 25, OPTIONS.get(codec, {"g": "10", "bf": "2" if "mpeg" in codec else "0"}))
        video.codec_context.width, video.codec_context.height = width, height
        if codec == "libx264" and not path.endswith("avi"):
            video.codec_context.time_base = MILLISECOND
        audio = container.add_stream(sound, 44100, layout="mono", bit_rate=64_000) if sound else None
        for seconds, picture in zip(times, pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = round(seconds * 1000), MILLISECOND
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            tone = np.sin(np.arange(int(44100 * sound_seconds), dtype=np.float32) / 20)[None]
            frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            frame.sample_rate, frame.pts = 44100, 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return Path(path)


def shown(path):
    with open_video(Path(path)) as video:
        return [seconds for seconds, _ in video.frames()]


EVEN = np.arange(50) / 25


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("v.wmv", "wmv2", "wmav2"),
        ("v.mp4", "libx264", "aac"),
        ("v.mkv", "libx264", "aac"),
        ("v.flv", "libx264", "aac"),
        ("v.avi", "mpeg4", "mp2"),
        ("v.ts", "libx264", "aac"),
        ("v.mpg", "mpeg2video", "mp2"),
    ],
)
def test_sound_may_outlast_the_pictures(name, codec, sound):
    assert shown(film(name, EVEN, codec=codec, sound=sound, sound_seconds=2.5)) == pytest.approx(EVEN, abs=0.002)


@pytest.mark.parametrize("share", [0.7, 0.97])
def test_a_cut_off_wmv_is_refused(share):
    path = film("v.wmv", EVEN, codec="wmv2", sound="wmav2", sound_seconds=2.5)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(BaselineError, match="cut off after"):
        shown(path)


@pytest.mark.parametrize("codec", ["libx265", "libx264", "mpeg2video"])
def test_a_transport_stream_may_start_between_key_frames(codec):
    path = film("v.ts", EVEN, codec=codec)
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux(video=0)][4]
    whole = path.read_bytes()
    path.write_bytes(whole[: 3 * 188] + whole[start:])  # the first packets list the streams
    times = shown(path)
    assert 37 <= len(times) <= 42 and times == pytest.approx(EVEN[: len(times)], abs=0.002)


def test_metadata_need_not_be_utf_8():
    path = film("v.mkv", EVEN)
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert len(shown(path)) == len(EVEN)


def test_time_runs_on_where_two_recordings_are_joined():
    path = film("v.ts", EVEN)
    path.write_bytes(path.read_bytes() * 2)
    assert shown(path) == pytest.approx(np.arange(100) / 25, abs=0.002)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
@pytest.mark.parametrize(("away", "people"), [(3, 1), (10.5, 2)])
def test_audience_goes_by_the_frames_own_times(cli, name, away, people):
    empty = np.full((160, 160, 3), 60, np.uint8)
    face = empty.copy()
    face[24:136, 34:126] = portraits()[0, 0]
    times = [*EVEN[:6], *(away + 0.2 + EVEN[:5])]
    film(name, times, [face] * 5 + [empty] + [face] * 5)
    cli("audience", name, "-w", "v.csv", "--videos", "drawn.mp4")
    assert len(set(read_estimates(Path("v.csv")).people.ids)) == people
    assert shown("drawn.mp4") == pytest.approx(times, abs=0.002)


def test_a_face_is_followed_where_the_rate_drops_to_one_frame_per_second(cli):
    Path("mine.py").write_text("def face(rgb): return [[12, 10, 40, 44]], [1]")
    cli("audience", film("v.mkv", [0, 0.04, 0.08, 1, 2, 3, 4]), "-w", "v.csv", "--detector", "mine.py:face")
    people = read_estimates(Path("v.csv")).people
    assert people.image.tolist() == [1, 2, 3, 4, 5, 6] and set(people.ids) == {1}
