"""facenet-pytorch's InceptionResnetV1."""

from facenet_pytorch import InceptionResnetV1

from baseline.core.files import checksum
from baseline.extraction.crops import BoxCrop
from baseline.extraction.extractor import Extractor, Pixels
from baseline.models.checkpoints import load_strictly, read_state
from baseline.models.plugins import Builder, Request
from baseline.models.weights import Weights

WEIGHTS = Weights(
    "facenet",
    ("20180402-114759-vggface2.pt",),
    publisher="https://github.com/timesler/facenet-pytorch",
    url="https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/20180402-114759-vggface2.pt",
    sha256="281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
)


def build(request: Request) -> Extractor:
    path, network = request.weights or WEIGHTS.locate(), InceptionResnetV1()
    load_strictly(network, {key: value for key, value in read_state(path).items() if "logits." not in key}, path)
    crop, pixels, version = BoxCrop(160, stretch=True), Pixels("RGB", 127.5, 128), f"facenet sha256:{checksum(path)}"
    return Extractor(network, crop, pixels, half=True, thread_safe=True, version=version)


builder = Builder(build, WEIGHTS)
