"""InsightFace publishes its models inside zip packs."""

from baseline.models.weights import Weights

RELEASE = "https://github.com/deepinsight/insightface/releases/download/model-zoo"
CHECKSUMS = {
    "buffalo_sc.zip": "57d31b56b6ffa911c8a73cfc1707c73cab76efe7f13b675a05223bf42de47c72",
    "buffalo_m.zip": "d98264bd8f2dc75cbc2ddce2a14e636e02bb857b3051c234b737bf3b614edca9",
    "buffalo_l.zip": "80ffe37d8a5940d59a7384c201a2a38d4741f2f3c51eef46ebb28218a7b0ca2f",
}
TERMS = "for non-commercial research only"


def from_pack(model: str, pack: str, name: str, option: str = Weights.option) -> Weights:
    url = f"{RELEASE}/{pack}"
    return Weights(model, (name,), publisher=url, url=url, sha256=CHECKSUMS[pack], option=option, terms=TERMS)
