"""SE-VGG2, the 2018 baseline's extractor: VGGFace2's `senet50_ft`."""

from baseline.core.files import checksum
from baseline.extraction.crops import Crop2018, UprightCrop
from baseline.extraction.extractor import Extractor, Pixels
from baseline.extraction.se_vgg2.formats import read_network
from baseline.models.plugins import Builder, Request
from baseline.models.weights import Weights

MEAN = (91.4953, 103.8827, 131.0912)  # blue, green, red; the 2018 package subtracts it from RGB all the same
WEIGHTS = Weights(
    "se-vgg2",
    ("senet50_ft_weight.pkl", "senet50_ft_dag.pth", "senet50_ft.caffemodel"),
    publisher="https://github.com/cydonia999/VGGFace2-pytorch",
    url="https://github.com/pooya-mohammadi/deep_utils/releases/download/0.9.5/senet50_ft_weight.pkl",
    sha256="ad98acb4475df0949cc4357c971f68d0eb944f8323ecef387a0be5b10a2dbca0",
)


def build(request: Request) -> Extractor:
    settings, path = request.config.se_vgg2, request.weights or WEIGHTS.locate()
    crop = Crop2018() if settings.crop == "2018" else UprightCrop()
    pixels, version = Pixels(settings.channels, MEAN), f"se-vgg2 sha256:{checksum(path)}"
    return Extractor(read_network(path).fused(), crop, pixels, half=True, thread_safe=True, version=version)


builder = Builder(build, WEIGHTS)
